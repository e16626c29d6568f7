"""What a tool's result says of its call: whether it worked, and whether a reviewer changed it before it ran."""

import json
import re
from typing import NamedTuple

from langchain_core.messages import BaseMessage, ToolMessage

from ..._core.blocks import ORIGIN
from ..._core.outcomes import has_failed
from ..._core.policy import Policy
from ..._core.records import Outcome
from ..._core.trouble import log
from ..._db.codecs.open_calls import ToolCall

EXECUTED = "executed_tool_call"  # The middleware's key in a result's `response_metadata`, for an edited call.
# How LangChain's human-in-the-loop middleware begins the result of an edited call.
_NOTICE = re.compile(r"(?P<note>[^\n]{0,500}) Executed instead: (?P<name>\S+) with arguments (?P<arguments>\{.*\})\.")
_USUAL_NOTE = "Note: a human reviewer replaced this tool call"
_DECISION = "hitl_interrupt_decision"
_RESPONSE = "Tool response:"
_OFFLOADED = "Tool result too large"
_NUMBERED_LINE = re.compile(r"^ *\d+[\t ]+(.*)", re.MULTILINE)


class Result(NamedTuple):
    output: str  # The tool's own, without a reviewer's notice.
    executed: ToolCall | None  # The call that ran, if it is not the one that the model made.


def is_reviewer_s_answer(message: BaseMessage) -> bool:
    """Whether it stands for the result of a call that a reviewer rejected, or answered in the tool's place."""
    return message.type == "tool" and message.additional_kwargs.get(ORIGIN) == _DECISION


def read_result(message: BaseMessage, text: str) -> Result:
    noted = message.response_metadata.get(EXECUTED)
    executed = ToolCall(noted["name"], noted["args"]) if isinstance(noted, dict) else None
    notice = _NOTICE.match(text)
    if notice is None or not (executed or notice["note"].startswith(_USUAL_NOTE)):
        return Result(text, executed)
    try:
        executed = executed or ToolCall(notice["name"], json.loads(notice["arguments"]))
    except (ValueError, RecursionError):
        return Result(text, None)
    return Result(text[notice.end() :].lstrip().removeprefix(_RESPONSE).lstrip(), executed)


def outcome_of(message: BaseMessage, output: str, policy: Policy) -> Outcome:
    succeeded = _application_s_verdict(message, output, policy)
    if succeeded is None:
        succeeded = getattr(message, "status", None) != "error" and not has_failed(_preview_in(output) or output)
    return "success" if succeeded else "failure"


def _preview_in(output: str) -> str:
    """The first and last lines of a result that Deep Agents has moved to a file."""
    return "\n".join(_NUMBERED_LINE.findall(output)) if output.startswith(_OFFLOADED) else ""


def _application_s_verdict(message: BaseMessage, output: str, policy: Policy) -> bool | None:
    if policy.tool_succeeded is None or not isinstance(message, ToolMessage):
        return None
    if output != message.text and _NOTICE.match(message.text):
        message = message.model_copy(update={"content": output})
    try:
        return policy.tool_succeeded(message)
    except Exception:  # noqa: BLE001  A tool can return anything, and its message must not be lost for that.
        log.warning("Policy.tool_succeeded raised, so the built-in judge serves.", exc_info=True)
        return None
