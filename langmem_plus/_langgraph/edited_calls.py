"""Noting on a tool's result that the call which ran is not the one in the model's message."""

from collections.abc import Mapping

from langchain.agents.middleware import ToolCallRequest
from langchain_core.messages import AIMessage, ToolMessage
from langgraph.types import Command

from .._loop.capture.results import EXECUTED
from .private import reviewer_edit


def note_edit(request: ToolCallRequest, outcome: object) -> None:
    """Middleware before ours has edited the request already, and a reviewer's after ours has left word in the state."""
    call_id = request.tool_call["id"]
    ran = reviewer_edit(request.state, call_id) or request.tool_call
    asking = next((message for message in reversed(request.state["messages"]) if isinstance(message, AIMessage)), None)
    proposed = next((call for call in asking.tool_calls if call["id"] == call_id), None) if asking else None
    if proposed is None or (proposed["name"], proposed["args"]) == (ran["name"], ran["args"]):
        return
    results = [outcome]
    if isinstance(outcome, Command) and isinstance(outcome.update, Mapping):
        results = outcome.update.get("messages", [])
    for result in results:
        if isinstance(result, ToolMessage) and result.tool_call_id == call_id:
            result.response_metadata[EXECUTED] = {"name": ran["name"], "args": ran["args"]}
