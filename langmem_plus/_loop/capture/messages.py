"""Reading LangChain messages and OpenAI-style dicts into what is worth keeping of them."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, ChatMessage, ToolMessage, convert_to_messages

from ..._core import labels
from ..._core.blocks import ORIGIN, strip_blocks
from ..._core.errors import InputError
from ..._core.policy import Policy
from ..._core.records import Outcome, Source
from ..._core.redact import redact, redact_value
from ..._core.text import clean, clip, digest
from ..._core.times import optional_micros
from ..._core.trouble import log
from .results import is_reviewer_s_answer, outcome_of, read_result

MEMORY_TOOLS = ("search_memory", "remember", "forget_memory", "manage_memory")  # Their results are recalled text.
_ROLES: dict[str, Source] = {
    **dict.fromkeys(("human", "user", "HumanMessageChunk"), "user"),
    **dict.fromkeys(("ai", "assistant", "AIMessageChunk"), "assistant"),
    **dict.fromkeys(("tool", "function", "ToolMessageChunk"), "tool"),
}
_TEXT_BLOCKS = ("text", "input_text", "output_text")
_ARGUMENT_CHARS = 4000
_SPEAKER_CHARS = 200


@dataclass(slots=True)
class IncomingMessage:
    """One message. Without `text` it is not stored, though its tool `calls` are noted for their results."""

    source: Source
    text: str
    id: str | None
    speaker: str | None = None
    at: int | None = None
    calls: dict[str, dict[str, Any]] = field(default_factory=dict)  # Each call's `action`, by its id.
    answers: str | None = None  # For a tool's result, the id of its call.
    outcome: Outcome | None = None
    data: dict[str, Any] | None = None
    output: str = ""  # Of a tool's result, the part that the tool wrote.
    executed: dict[str, Any] | None = None  # The `action` that ran, if a reviewer changed the call.
    metadata: str | None = None  # As it is stored, if it has its own.

    @property
    def digest(self) -> str:
        return digest(self.source == "tool", self.text)


def read(messages: object, policy: Policy) -> list[IncomingMessage]:
    found = (read_one(message, policy) for message in as_messages(messages))
    return [message for message in found if message is not None]


def as_messages(messages: object) -> list[BaseMessage]:
    if isinstance(messages, str | Mapping | BaseMessage):
        messages = [messages]
    if not isinstance(messages, Iterable) or isinstance(messages, bytes):
        raise InputError(f"messages must be a list of LangChain messages or dicts, not {type(messages).__name__}.")
    return [as_message(item, index) for index, item in enumerate(messages)]


def as_message(item: Any, index: int = 0) -> BaseMessage:
    if isinstance(item, BaseMessage):
        return item
    try:
        if isinstance(item, Mapping):
            item = _normalised(item)
        return convert_to_messages([item])[0]
    except (ValueError, TypeError, KeyError, AttributeError, NotImplementedError, RecursionError) as error:
        raise InputError(
            f"Message {index} can't be read ({type(error).__name__}). Pass a LangChain message, or a dict with a "
            "'role' of user, assistant, tool or system and a 'content' of text or blocks."
        ) from error


def _normalised(message: Mapping[str, Any]) -> dict[str, Any]:
    """A dict as logs and SDKs write it, in the stricter form that LangChain reads."""
    fields = {key: value for key, value in message.items() if value is not None}
    fields.setdefault("content", "")
    if "id" in fields:
        fields["id"] = str(fields["id"])
    if "tool_calls" in fields:
        fields["tool_calls"] = [_tool_call(call) for call in fields["tool_calls"]]
    if fields.get("role") in ("tool", "function"):
        fields["role"] = "tool"
        fields.setdefault("tool_call_id", "")
    return fields


def _tool_call(call: Mapping[str, Any]) -> Mapping[str, Any]:
    """An OpenAI tool call in LangChain's form."""
    if "function" not in call:
        return call
    arguments = call["function"].get("arguments") or {}
    if isinstance(arguments, str):
        try:
            arguments = json.loads(arguments)
        except ValueError:  # Models do write broken JSON, and logs keep it.
            arguments = [arguments]
    if not isinstance(arguments, dict):
        arguments = {"input": arguments}
    return {"name": call["function"]["name"], "args": arguments, "id": call.get("id")}


def spoken(message: BaseMessage) -> str:
    """A message's text. A user's blocks are separate texts, where a model's may break off in mid-sentence."""
    if isinstance(message.content, str):
        return message.content
    texts = [text for text in map(_text_of, message.content) if text is not None]
    if _ROLES.get(message.type) == "user":
        return _kept_apart(texts)
    return "".join(texts)


def _text_of(block: str | Mapping[str, Any]) -> str | None:
    if isinstance(block, str):
        return block
    text = block.get("text")
    return text if block.get("type") in _TEXT_BLOCKS and isinstance(text, str) else None


def _kept_apart(texts: list[str]) -> str:
    """The texts joined, with a line break wherever two would otherwise touch."""
    parts = texts[:1]
    for before, after in pairwise(texts):
        if before[-1:].strip() and after[:1].strip():
            parts.append("\n")
        parts.append(after)
    return "".join(parts)


def read_one(message: BaseMessage, policy: Policy) -> IncomingMessage | None:
    """None for what is never captured: system prompts, and text that a program put in a human's role."""
    role = message.role if isinstance(message, ChatMessage) else message.type
    source = _ROLES.get(role)
    if source is None or (message.additional_kwargs.get(ORIGIN) and not is_reviewer_s_answer(message)):
        return None
    incoming = IncomingMessage(
        source=source,
        text=_storable_text(message, policy),
        id=labels.name(message.id, "A message's id") if message.id else None,
        speaker=clip(clean(message.name), _SPEAKER_CHARS) if message.name else None,
        at=optional_micros(message.additional_kwargs.get("at"), "A message's 'at'"),
        calls=_calls(message, policy),
    )
    return _as_tool_result(incoming, message, policy) if source == "tool" else incoming


def _storable_text(message: BaseMessage, policy: Policy) -> str:
    """The message's text less recalled blocks and secrets, or nothing if that leaves it blank."""
    text = spoken(message)
    if len(text) > policy.max_message_chars:
        raise InputError(
            f"A message has {len(text):,} characters and the limit is {policy.max_message_chars:,}. "
            "Split it, or raise Policy.max_message_chars."
        )
    text = redact(strip_blocks(text), policy)
    return text if text.strip() else ""


def _calls(message: BaseMessage, policy: Policy) -> dict[str, dict[str, Any]]:
    if not isinstance(message, AIMessage):
        return {}
    return {call["id"] or "": action(call["name"], call["args"], policy) for call in message.tool_calls}


def _as_tool_result(incoming: IncomingMessage, message: BaseMessage, policy: Policy) -> IncomingMessage:
    output, executed = read_result(message, incoming.text)
    return replace(
        incoming,
        text=incoming.text or "(no output)",
        outcome=outcome_of(message, output, policy),
        output=output,
        executed=action(executed.name, executed.arguments, policy) if executed else None,
        answers=message.tool_call_id if isinstance(message, ToolMessage) else None,
    )


def read_leniently(message: BaseMessage, policy: Policy) -> IncomingMessage | None:
    """For a graph's messages: a model's or a tool's output is not the application's mistake."""
    if len(text := spoken(message)) > policy.max_message_chars:
        message = message.model_copy(update={"content": text[: policy.max_message_chars]})
    try:
        return read_one(message, policy)
    except InputError as error:
        log.warning("Message %s was not captured: %s", message.id, error)
        return None


def action(name: str, arguments: object, policy: Policy) -> dict[str, Any]:
    """What is kept of a tool call: the `data` of its result's record."""
    kept = redact_value(arguments, policy)
    written = json.dumps(kept, ensure_ascii=False)
    if len(written) > _ARGUMENT_CHARS:
        kept = clip(written, _ARGUMENT_CHARS)
    return {"action": clean(name), "arguments": kept}
