"""A conversation in ChatGPT's export: a tree, with a branch for each edit and each regenerated answer."""

from collections.abc import Mapping
from typing import Any

from .._core.errors import InputError


def is_conversation(fields: Mapping[str, Any]) -> bool:
    return isinstance(fields.get("mapping"), Mapping)


def last_shown(conversation: Mapping[str, Any]) -> list[dict[str, Any]]:
    """The messages of the branch that was last shown, as OpenAI-style dicts."""
    try:
        messages = [_visible_message(node) for node in _branch(conversation)]
    except (KeyError, TypeError, AttributeError) as error:
        raise InputError(
            f"this is not a conversation as ChatGPT exports it ({type(error).__name__}: {error})."
        ) from None
    return [message for message in messages if message is not None]


def _branch(conversation: Mapping[str, Any]) -> list[Any]:
    """The nodes from the root to the current one."""
    nodes = dict(conversation["mapping"])
    node_id = conversation.get("current_node") or next(reversed(nodes), None)
    branch = []
    while node := nodes.pop(node_id, None):  # Taking each node out ends the walk even if the parents form a loop.
        branch.append(node)
        node_id = node.get("parent")
    return branch[::-1]


def _visible_message(node: Mapping[str, Any]) -> dict[str, Any] | None:
    message = node.get("message") or {}
    content = message.get("content") or {}
    metadata = message.get("metadata") or {}
    texts = [part for part in content.get("parts") or () if isinstance(part, str)]
    if not texts or metadata.get("is_visually_hidden_from_conversation"):
        return None
    role = message["author"]["role"]
    if role not in ("user", "assistant"):
        return None
    return {"role": role, "id": message.get("id"), "at": message.get("create_time"), "content": "\n".join(texts)}
