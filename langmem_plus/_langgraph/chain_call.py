"""Finding the messages in a wrapped chain's input, and the answer in its output."""

import json
from collections.abc import Mapping, Sequence
from copy import copy
from functools import reduce
from operator import add
from typing import Any

from langchain_core.documents import Document
from langchain_core.messages import AIMessage, BaseMessage, BaseMessageChunk, message_chunk_to_message
from langchain_core.prompt_values import PromptValue
from langchain_core.runnables import AddableDict
from pydantic_core import to_jsonable_python

from .._core.blocks import BETWEEN
from .._core.errors import InputError
from .._core.rows import record_id
from .._loop.capture.messages import as_message

_ANSWER_KEYS = ("answer", "output", "raw")


class ChainCall:
    """One call's input: text, messages, a prompt's value, or a dict that holds one of those under `key`."""

    def __init__(self, given: Any, key: str) -> None:
        if isinstance(given, Mapping) and key not in given:
            raise InputError(
                f"The input has no key {key!r}, only {list(given)}. Name the one that holds the messages or the "
                "user's text with messages_key=, or pass a list of messages."
            )
        self._given = given
        self._key = key
        self._said = given[key] if isinstance(given, Mapping) else given
        self.messages = _messages_in(self._said)

    def input_with(self, request: Sequence[BaseMessage], *, for_model: bool) -> Any:
        """The input, with the request in place of its messages. For a chain text stays text, as a template needs."""
        sent: str | list[BaseMessage] = list(request)
        if isinstance(self._said, str) and not for_model:
            sent = BETWEEN.join(message.text for message in request)
        return {**self._given, self._key: sent} if isinstance(self._given, Mapping) else sent

    def without_recalled(self, output: Any, sent: Any) -> Any:
        """A chain may hand its input back. The caller gets their own, so that no recalled text joins their history."""
        if not (isinstance(output, dict) and isinstance(sent, dict) and self._key in output):
            return output
        returned, request = output[self._key], sent[self._key]
        restored = copy(output)
        if returned == request:
            restored[self._key] = self._said
        elif isinstance(returned, list) and returned[: len(request)] == request:
            restored[self._key] = [*self.messages, *returned[len(request) :]]
        return restored

    def answer_in(self, chunks: Sequence[Any]) -> BaseMessage | None:
        """The output as a message, or None if there was none."""
        answer = _whole(chunks) if chunks else None
        if isinstance(answer, Mapping):
            answer = self._answer_among(answer)
        if answer is None:
            return None
        if not isinstance(answer, BaseMessage):
            return AIMessage(_as_text(answer), id=record_id())
        answer.id = answer.id or record_id()
        return message_chunk_to_message(answer)

    def _answer_among(self, output: Mapping[str, Any]) -> object:
        """What the chain was given, or has retrieved, is not what the assistant said."""
        for key in _ANSWER_KEYS:
            if key in output:
                return output[key]
        thread = output.get(self._key)
        if isinstance(thread, list) and len(thread) > len(self.messages) and isinstance(thread[-1], AIMessage):
            return thread[-1]
        given = self._given if isinstance(self._given, Mapping) else {}
        made = {key: value for key, value in output.items() if key not in given and not _is_retrieved(value)}
        replies = [value for value in made.values() if isinstance(value, AIMessage)]
        if replies:
            return replies[-1]
        has_other_keys = len(made) < len(output)
        if has_other_keys and len(made) == 1:
            return next(iter(made.values()))
        return made or None


def _messages_in(said: Any) -> list[BaseMessage]:
    if isinstance(said, PromptValue):
        said = said.to_messages()
    is_role_and_text = isinstance(said, tuple) and bool(said) and isinstance(said[0], str)
    listed = said if isinstance(said, list | tuple) and not is_role_and_text else [said]
    # A caller who streams has each earlier answer as a sum of chunks.
    return [message_chunk_to_message(as_message(item, index)) for index, item in enumerate(listed)]


def _whole(chunks: Sequence[Any]) -> Any:
    """Text, messages and a chain's dicts stream in parts. A parser streams its object whole each time."""
    if isinstance(chunks[-1], str | BaseMessageChunk):
        return reduce(add, chunks)
    if isinstance(chunks[-1], AddableDict):
        keys = dict.fromkeys(key for chunk in chunks for key in chunk)
        return {key: _whole([chunk[key] for chunk in chunks if key in chunk]) for key in keys}
    return chunks[-1]


def _is_retrieved(value: object) -> bool:
    return isinstance(value, list) and any(isinstance(item, Document) for item in value)


def _as_text(answer: object) -> str:
    if isinstance(answer, str):
        return answer
    plain = to_jsonable_python(answer, fallback=str, bytes_mode="base64")
    return json.dumps(plain, ensure_ascii=False)
