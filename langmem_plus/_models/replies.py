"""Reading a chat model's reply: whether it is whole, and which part of it is the answer."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from langchain_core.messages import AIMessage

from .._core.text import clean
from .failures import CutOffReplyError, RefusedReplyError, UnusableReplyError

# Where OpenAI and Gemini, Anthropic, Bedrock and Ollama say why a reply ended, and what they say there.
_STOP_FIELDS = ("finish_reason", "stop_reason", "stopReason", "done_reason")
_CUT_OFF = {"length", "max_tokens", "max_output_tokens", "model_length", "model_context_window_exceeded"}
_REFUSED = {
    "refusal",
    "content_filter",
    "content_filtered",
    "guardrail_intervened",
    "safety",
    "recitation",
    "blocklist",
    "prohibited_content",
    "spii",
}

_REASONING = re.compile(r"<(think|thinking)>.*?</\1>", re.DOTALL)
_REASONING_START = re.compile(r"<think(?:ing)?>")
_REASONING_END = re.compile(r"</think(?:ing)?>")
_OBJECT_START = re.compile(r'\{\s*["}]')
_DECODER = json.JSONDecoder(strict=False)


def check_whole(reply: AIMessage) -> None:
    """Raise if the reply was cut off or withheld, however complete it looks."""
    for reason in _stop_reasons(reply.response_metadata):
        if reason in _CUT_OFF:
            raise CutOffReplyError(f"The chat model's reply was cut off ({reason}). Check its limit on output tokens.")
        if reason in _REFUSED:
            raise RefusedReplyError(f"The chat model refused, or its reply was filtered ({reason}).")
    if _holds_refusal(reply):
        raise RefusedReplyError("The chat model refused to answer.")
    if _prompt_was_blocked(reply.response_metadata):
        raise RefusedReplyError("The chat model's provider blocked the prompt with a filter.")


def read_text(reply: AIMessage) -> str:
    if text := clean(without_reasoning(reply.text)).strip():
        return text
    raise UnusableReplyError("The chat model's reply held no answer.")


def read_object(reply: AIMessage) -> dict[str, Any]:
    """The reply's JSON object, wherever the model put it."""
    if reply.tool_calls:
        return reply.tool_calls[0]["args"]
    with suppress(ValueError, RecursionError):
        # In a reply that is JSON from end to end, a tag is something quoted.
        if isinstance(whole := _DECODER.decode(reply.text), dict):
            return whole
    text = without_reasoning(reply.text)
    if start := _OBJECT_START.search(text):
        with suppress(ValueError, RecursionError):
            found: dict[str, Any] = _DECODER.raw_decode(text, start.start())[0]
            return found
    raise UnusableReplyError("The chat model's reply held no complete JSON object.")


def without_reasoning(text: str) -> str:
    """The text less what a reasoning model wrote to itself."""
    text = _REASONING.sub("", text)
    text = _REASONING_END.split(text)[-1]  # Some chat templates put the opening tag in the prompt.
    return _REASONING_START.split(text)[0]  # Reasoning that is never closed runs to the end.


def _stop_reasons(metadata: Mapping[str, Any]) -> list[str]:
    reasons = [metadata.get(field) for field in _STOP_FIELDS]
    reasons.append((metadata.get("incomplete_details") or {}).get("reason"))  # OpenAI's Responses API
    return [reason.lower() for reason in reasons if isinstance(reason, str)]


def _holds_refusal(reply: AIMessage) -> bool:
    if reply.additional_kwargs.get("refusal"):
        return True
    return any(isinstance(block, dict) and block.get("type") == "refusal" for block in reply.content)


def _prompt_was_blocked(metadata: Mapping[str, Any]) -> bool:
    """Gemini then gives no reply, and so no reason why it ended."""
    reason = (metadata.get("prompt_feedback") or {}).get("block_reason")
    return bool(reason) and "UNSPECIFIED" not in str(reason)
