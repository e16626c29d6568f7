"""Reasoning that a provider has signed, and takes back only after the very messages that the model saw.

While a thread's requests only grow at the end, it is sent as it is. Once anything earlier has changed, all that there
is so far is left out, then and in every later request.
"""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage

from .._core.seal import Seal
from .._core.text import digest

_PROVIDERS_FORMS = ("thinking", "redacted_thinking", "reasoning_content")
_SIGNATURES = ("signature", "redacted_content")
_NO_REPLY = "(no reply)"  # Providers refuse an empty message.


def reasoning_digest(messages: Sequence[BaseMessage]) -> str | None:
    """Names the latest signed reasoning in the messages, if there is any, whatever id its message has by now."""
    index = last_reasoned_index(messages)
    return None if index is None else _digest(_signed_blocks(messages[index]))


def last_reasoned_index(messages: Sequence[BaseMessage]) -> int | None:
    for index in reversed(range(len(messages))):
        is_plain_text = isinstance(messages[index].content, str)  # As nearly all of a long thread is.
        if not is_plain_text and _signed_blocks(messages[index]):
            return index
    return None


def seal(request: Sequence[BaseMessage], preamble: str, stripped: int) -> Seal:
    """`request` still has all its reasoning, and `preamble` is a digest."""
    return Seal(length=len(request), messages=_messages_digest(request), preamble=preamble, stripped=stripped)


def count_to_strip(request: Sequence[BaseMessage], preamble: str, earlier: Seal | None) -> int:
    """How many messages must go without their reasoning: as many as in the earlier request, if this one extends it."""
    if last_reasoned_index(request) is None:
        return 0
    if earlier is None or earlier.preamble != preamble:
        return len(request)
    if earlier.messages != _messages_digest(request[: earlier.length]):
        return len(request)
    return earlier.stripped


def without_reasoning(request: Sequence[BaseMessage], count: int) -> list[BaseMessage]:
    """The request, with copies that lack signed reasoning in place of its first `count` messages."""
    return [*map(_stripped, request[:count]), *request[count:]]


def _stripped(message: BaseMessage) -> BaseMessage:
    if not _signed_blocks(message):
        return message
    rest = [block for block in message.content if not _is_signed(block)]
    if rest:
        return message.model_copy(update={"content": rest})
    has_calls = isinstance(message, AIMessage) and bool(message.tool_calls)
    return message.model_copy(update={"content": "" if has_calls else _NO_REPLY})


def _signed_blocks(message: BaseMessage) -> list[Any]:
    if not isinstance(message, AIMessage) or isinstance(message.content, str):
        return []
    return list(filter(_is_signed, message.content))


def _is_signed(block: object) -> bool:
    if not isinstance(block, Mapping):
        return False
    kind = block.get("type")
    if kind == "non_standard":  # LangChain's wrapper for a provider's own block.
        return _is_signed(block.get("value"))
    if kind == "reasoning":
        # OpenAI's has no signature, and must stay: it is bound to the items after it, and not to those before.
        fields = {**block, **(block.get("extras") or {})}
        return any(fields.get(name) for name in _SIGNATURES)
    return kind in _PROVIDERS_FORMS


def _messages_digest(messages: Sequence[BaseMessage]) -> str:
    """Of what a provider is sent. Messages' ids are left out: without a checkpointer they change."""
    return _digest([(message.type, message.content, _calls(message)) for message in messages])


def _calls(message: BaseMessage) -> list[object]:
    return [(call["id"], call["name"], call["args"]) for call in getattr(message, "tool_calls", ())]


def _digest(value: object) -> str:
    return digest(json.dumps(value, default=repr))
