"""Taking forgotten text out of stored values, in a way that leaves the thread valid."""

from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage

MARK = "[forgotten]"


def blank(message: BaseMessage) -> BaseMessage:
    """The message with its place, id and tool-call ids, and nothing that was said."""
    if message.type == "remove":
        return message
    changes: dict[str, Any] = {"content": MARK, "additional_kwargs": {}, "response_metadata": {}}
    if isinstance(message, AIMessage):
        changes |= {"tool_calls": [{**call, "args": {}} for call in message.tool_calls], "invalid_tool_calls": []}
        changes |= {"tool_call_chunks": []} if hasattr(message, "tool_call_chunks") else {}
    if isinstance(message, ToolMessage):
        changes["artifact"] = None
    return message.model_copy(update=changes)
