"""A session's tool calls that have no result yet, by the id of the call and oldest first."""

from typing import Any, NamedTuple

from .base import Codec


class ToolCall(NamedTuple):
    name: str
    arguments: object


def _write(calls: dict[str, ToolCall]) -> object:
    return {call_id: {"action": call.name, "arguments": call.arguments} for call_id, call in calls.items()}


def _read_version_1(stored: Any) -> dict[str, ToolCall]:
    return {call_id: ToolCall(name=call["action"], arguments=call["arguments"]) for call_id, call in stored.items()}


OPEN_CALLS = Codec(name="list of open tool calls", write=_write, readers=[_read_version_1])
