"""A conversation in ChatGPT's export: a tree, with a branch for each edit and each regenerated answer."""

from collections.abc import Mapping
from typing import Any

from .common import (
    ATTACHMENT,
    EMPTY,
    OTHER_BRANCH,
    PROGRAM_TEXT,
    REASONING,
    Fields,
    Message,
    Skipped,
    branch_to,
    expecting,
)

_TOOL_TRAFFIC = "message to or from ChatGPT's tools"
_REASONING_TYPES = ("thoughts", "reasoning_recap")


def is_conversation(fields: Fields) -> bool:
    return isinstance(fields.get("mapping"), Mapping)


def conversation(fields: Fields, skipped: Skipped) -> Fields:
    """The conversation with the messages of the branch that was last shown."""
    with expecting("a conversation as ChatGPT exports it"):
        nodes = fields["mapping"]
        current = fields.get("current_node")
        if current not in nodes:
            current = next(reversed(nodes), None)
        branch = branch_to(current, {id: node.get("parent") for id, node in nodes.items()})
        shown = [nodes[id]["message"] for id in branch if nodes[id].get("message")]
        skipped[OTHER_BRANCH] += sum(bool(node.get("message")) for node in nodes.values()) - len(shown)
        messages = [_plain(message, skipped) for message in shown]
    return {**fields, "messages": [message for message in messages if message is not None]}


def _plain(message: Fields, skipped: Skipped) -> Message | None:
    if reason := _reason_to_skip(message):
        skipped[reason] += 1
        return None
    parts = [_text_of(part) for part in (message.get("content") or {}).get("parts") or ()]
    skipped[ATTACHMENT] += parts.count(None)
    text = "\n".join(part for part in parts if part is not None)
    if not text.strip():
        skipped[EMPTY] += 1
        return None
    role = message["author"]["role"]
    return {"role": role, "id": message.get("id"), "at": message.get("create_time"), "content": text}


def _reason_to_skip(message: Fields) -> str | None:
    role = message["author"]["role"]
    if role == "tool" or message.get("recipient") not in (None, "all"):
        return _TOOL_TRAFFIC
    is_hidden = (message.get("metadata") or {}).get("is_visually_hidden_from_conversation")
    if is_hidden or role not in ("user", "assistant"):
        return PROGRAM_TEXT
    if (message.get("content") or {}).get("content_type") in _REASONING_TYPES:
        return REASONING
    return None


def _text_of(part: Any) -> str | None:
    """A typed part is a string, and a spoken one an object with its transcript. None for an image or a sound."""
    if isinstance(part, str):
        return part
    if isinstance(part, Mapping) and isinstance(part.get("text"), str):
        return str(part["text"])
    return None
