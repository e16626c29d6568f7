"""Content blocks as Claude's exports and Claude Code's transcripts have them."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any

from .common import ATTACHMENT, REASONING, Fields, Message, Skipped

_REASONING_TYPES = ("thinking", "redacted_thinking")
_ATTACHMENT_TYPES = ("image", "document")
_OTHER_BLOCK = "content block of another kind"


def as_blocks(content: Any) -> list[Fields]:
    listed = [content] if isinstance(content, str) else content or ()
    return [{"type": "text", "text": block} if isinstance(block, str) else block for block in listed]


def messages_in(blocks: list[Fields], *, role: str, id: str | None, skipped: Skipped) -> list[Message]:
    """A turn as messages. A tool's result is one of its own, since it is neither the user's words nor the model's."""
    messages = list(_split(blocks, role, skipped))
    if id:
        for index, message in enumerate(messages):
            message["id"] = f"{id}-{index}" if index else id
    return messages


def _split(blocks: list[Fields], role: str, skipped: Skipped) -> Iterator[Message]:
    for are_results, group in groupby(blocks, key=lambda block: block.get("type") == "tool_result"):
        run = list(group)
        if are_results:
            yield from (_result(block, skipped) for block in run)
            continue
        calls = [_call(block) for block in run if block.get("type") == "tool_use"]
        text = _text_of([block for block in run if block.get("type") != "tool_use"], skipped)
        if calls:
            yield {"role": role, "content": text, "tool_calls": calls}
        elif text:
            yield {"role": role, "content": text}


def _call(block: Fields) -> dict[str, Any]:
    function = {"name": block["name"], "arguments": block.get("input")}
    return {"id": block.get("id") or block["name"], "function": function}  # Older exports give calls no ids.


def _result(block: Fields, skipped: Skipped) -> Message:
    return {
        "role": "tool",
        "name": block.get("name"),
        "tool_call_id": block.get("tool_use_id") or block.get("name"),
        "content": _text_of(as_blocks(block.get("content")), skipped),
        "status": "error" if block.get("is_error") else "success",
    }


def _text_of(blocks: list[Fields], skipped: Skipped) -> str:
    texts = []
    for block in blocks:
        if block.get("type") in _REASONING_TYPES:
            skipped[REASONING] += 1
        elif block.get("type") in _ATTACHMENT_TYPES:
            skipped[ATTACHMENT] += 1
        elif isinstance(block.get("text"), str):
            texts.append(block["text"])
        else:
            skipped[_OTHER_BLOCK] += 1
    return "\n\n".join(text for text in texts if text.strip())
