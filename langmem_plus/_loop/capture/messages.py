"""Reading LangChain messages and OpenAI-style dicts into what is worth keeping of them."""

import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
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

MEMORY_TOOLS = ("search_memory", "remember", "forget_memory", "manage_memory")  # Their results are recalled text.
_ROLES: dict[str, Source] = {
    **dict.fromkeys(("human", "user", "HumanMessageChunk"), "user"),
    **dict.fromkeys(("ai", "assistant", "AIMessageChunk"), "assistant"),
    **dict.fromkeys(("tool", "function", "ToolMessageChunk"), "tool"),
}
_FAILED = re.compile(r"\W{0,3}(?:error|exception|traceback|failed)\b(?!\W{1,4}(?:null|none|false))", re.IGNORECASE)
_TEXT_BLOCKS = ("text", "input_text", "output_text")
_ARGUMENT_CHARS = 4000


@dataclass(slots=True)
class IncomingMessage:
    """One message. Without `text` it is not stored, though its tool `calls` are noted for their results."""

    source: Source
    text: str
    id: str | None
    speaker: str | None = None
    at: int | None = None
    calls: dict[str, dict[str, Any]] = field(default_factory=dict)
    answers: str | None = None
    outcome: Outcome | None = None
    data: dict[str, Any] | None = None

    @property
    def digest(self) -> str:
        return digest(self.source == "tool", self.text)


def read(messages: object, policy: Policy) -> list[IncomingMessage]:
    if isinstance(messages, str | Mapping | BaseMessage):
        messages = [messages]
    if not isinstance(messages, Iterable) or isinstance(messages, bytes):
        raise InputError(f"messages must be a list of LangChain messages or dicts, not {type(messages).__name__}.")
    found = (read_one(as_message(item, index), policy) for index, item in enumerate(messages))
    return [said for said in found if said is not None]


def as_message(item: Any, index: int = 0) -> BaseMessage:
    if isinstance(item, BaseMessage):
        return item
    try:
        if isinstance(item, Mapping):
            item = {"content": "", **{key: value for key, value in item.items() if value is not None}}
            if "id" in item:
                item["id"] = str(item["id"])
            if "tool_calls" in item:
                item["tool_calls"] = [_tool_call(call) for call in item["tool_calls"]]
            if item.get("role") in ("tool", "function"):
                item = {"tool_call_id": "", **item, "role": "tool"}
        return convert_to_messages([item])[0]
    except (ValueError, TypeError, KeyError, AttributeError, NotImplementedError, RecursionError) as error:
        raise InputError(
            f"Message {index} can't be read ({type(error).__name__}). Pass a LangChain message, or a dict with a "
            "'role' of user, assistant, tool or system and a 'content' of text or blocks."
        ) from error


def _tool_call(call: Mapping[str, Any]) -> Mapping[str, Any]:
    if "function" not in call:
        return call
    arguments = call["function"].get("arguments") or {}
    try:
        arguments = json.loads(arguments) if isinstance(arguments, str) else arguments
    except ValueError:  # Models do write broken JSON, and logs keep it.
        arguments = [arguments]
    arguments = arguments if isinstance(arguments, dict) else {"input": arguments}
    return {"name": call["function"]["name"], "args": arguments, "id": call.get("id")}


def spoken(message: BaseMessage) -> str:
    """A message's text. A user's blocks are separate texts, where a model's may break off in mid-sentence."""
    if isinstance(message.content, str):
        return message.content
    texts = [
        block if isinstance(block, str) else block["text"]
        for block in message.content
        if isinstance(block, str) or (block.get("type") in _TEXT_BLOCKS and isinstance(block.get("text"), str))
    ]
    if _ROLES.get(message.type) == "user":
        touching = (one[-1:].strip() and other[:1].strip() for one, other in pairwise([*texts, ""]))
        texts = [text + "\n" * bool(touches) for text, touches in zip(texts, touching, strict=True)]
    return "".join(texts)


def read_one(message: BaseMessage, policy: Policy) -> IncomingMessage | None:
    """None for what is never captured: system prompts, and text that a program put in a human's role."""
    source = _ROLES.get(message.role if isinstance(message, ChatMessage) else message.type)
    if source is None or message.additional_kwargs.get(ORIGIN):
        return None
    text = spoken(message)
    if len(text) > policy.max_message_chars:
        raise InputError(
            f"A message has {len(text):,} characters and the limit is {policy.max_message_chars:,}. "
            "Split it, or raise Policy.max_message_chars."
        )
    text = redact(strip_blocks(text), policy)
    said = IncomingMessage(
        source,
        text if text.strip() else "",
        labels.name(message.id, "A message's id") if message.id else None,
        clip(clean(message.name), 200) if message.name else None,
        optional_micros(message.additional_kwargs.get("at"), "A message's 'at'"),
    )
    if isinstance(message, AIMessage):
        said.calls = {call["id"] or "": action(call["name"], call["args"], policy) for call in message.tool_calls}
    if source == "tool":
        failed = getattr(message, "status", None) == "error" or _FAILED.match(text)
        said.text = said.text or "(no output)"
        said.outcome = "failure" if failed else "success"
        said.answers = message.tool_call_id if isinstance(message, ToolMessage) else None
    return said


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
    kept = redact_value(arguments, policy)
    written = json.dumps(kept, ensure_ascii=False)
    return {
        "action": clean(name),
        "arguments": kept if len(written) <= _ARGUMENT_CHARS else clip(written, _ARGUMENT_CHARS),
    }
