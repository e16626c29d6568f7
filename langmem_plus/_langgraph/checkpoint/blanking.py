"""Taking forgotten text out of stored values, in a way that leaves the thread valid."""

import copy
import dataclasses
import json
import re
from collections.abc import Container, Sequence
from typing import Any, TypeVar

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage
from langgraph.types import Interrupt, Send
from pydantic import BaseModel

from ..._core.blocks import RECALLED
from ..._core.deleted_text import MARK, DeletedText
from ..._core.terms import terms
from ..._core.text import sentences
from ..._loop.capture.messages import MEMORY_TOOLS, spoken

T = TypeVar("T")
_DERIVED_CHANNELS = ("__interrupt__", "structured_response")  # Made from a tool call, and of no use to later turns.
_EXCERPT = re.compile(r"(?:user|assistant|tool[^:]{0,80}): ")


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


class Scrubber:
    """Each method returns the very object it was given if there is nothing to take out of it."""

    def __init__(self, ids: Container[str | None], deleted_text: DeletedText, blanked: Sequence[BaseMessage]) -> None:
        # A message was also saved as it was passed in: as a string or a dict, in blocks, and with its secrets.
        raw = [text for message in blanked for text in _strings(message) if text != MARK]
        self._ids = ids
        self._traces = DeletedText(
            sorted({*deleted_text.texts, *raw}, key=len, reverse=True), deleted_text.values, deleted_text.summaries
        )
        self._arguments = [call["args"] for each in blanked for call in getattr(each, "tool_calls", ()) if call["args"]]
        blocks = (block for each in blanked if isinstance(each.content, list) for block in each.content)
        self._attachments = [block for block in blocks if isinstance(block, dict) and "text" not in block]
        told = [each for each in blanked if each.type == "human"] or blanked
        self._words = {term for each in told for term in terms(spoken(each))} - set(terms(f"user {MARK}"))
        self._loosely = False

    def channel(self, name: str, value: Any, *, of_exchange: bool) -> Any:
        """A channel that is prose, such as a running summary, also loses the lines that name a forgotten value."""
        if isinstance(value, str) and " " in value:
            text = self._traces.without_lines(self._traces.without_copies(value))
            return _same_or(value, (self._without_echoes(text) if "summary" in name.lower() else text) or MARK)
        self._loosely = of_exchange and name in _DERIVED_CHANNELS
        try:
            return self.value(value)
        finally:
            self._loosely = False

    def _without_echoes(self, summary: str) -> str:
        """A model's summary words things anew, so each sentence goes that shares a word with what was forgotten."""

        def kept(line: str) -> str:
            if _EXCERPT.match(line) or self._words.isdisjoint(terms(line)):
                return line
            return " ".join(each for each in sentences(line) if self._words.isdisjoint(terms(each)))

        return "\n".join(map(kept, summary.split("\n"))).strip() if self._words else summary

    def value(self, value: Any) -> Any:
        if isinstance(value, str):
            if self._loosely and self._traces.names_value(value):
                return MARK
            text = self._traces.without_lines(value) if f"<{RECALLED}>" in value else value
            return _same_or(value, self._traces.without_copies(text))
        if isinstance(value, BaseMessage):
            return self._message(value)
        if isinstance(value, dict):
            if value in self._arguments:
                return {}
            if value in self._attachments:
                return {"type": "text", "text": MARK}
            scrubbed = {key: self.value(item) for key, item in value.items()}
            return value if _unchanged(value.values(), scrubbed.values()) else scrubbed
        if isinstance(value, list | tuple | set | frozenset):
            items = [self.value(item) for item in value]
            return value if _unchanged(value, items) else getattr(type(value), "_make", type(value))(items)
        return self._object(value)

    def _message(self, message: BaseMessage) -> BaseMessage:
        asked = [call["args"] for call in getattr(message, "tool_calls", ()) if call["name"] in MEMORY_TOOLS]
        if any(self.value(call["args"]) is not call["args"] for call in getattr(message, "tool_calls", ())):
            return _same_or(message, blank(message))
        unnamed = message.id is None and spoken(message) in self._traces.texts
        if (
            message.id in self._ids
            or unnamed
            or (asked and self._traces.names_value(json.dumps(asked, ensure_ascii=False)))
        ):
            return _same_or(message, blank(message))
        if message.type == "tool" and f"<{RECALLED}>" in message.text:
            return _same_or(message, message.model_copy(update={"content": self._traces.without_lines(message.text)}))
        if message.type == "tool" and message.name in MEMORY_TOOLS and self._traces.found_in(message.text):
            return _same_or(message, blank(message))
        return message

    def _object(self, value: Any) -> Any:
        if isinstance(value, BaseModel):
            names = list(type(value).model_fields)
        elif isinstance(value, Send | Interrupt):
            names = ["arg" if isinstance(value, Send) else "value"]
        else:
            names = [field.name for field in dataclasses.fields(value)] if dataclasses.is_dataclass(value) else []
        old = [getattr(value, name) for name in names]
        new = [self.value(item) for item in old]
        if _unchanged(old, new):
            return value
        value = copy.copy(value)
        for name, item in zip(names, new, strict=True):
            object.__setattr__(value, name, item)
        return value


def _strings(message: BaseMessage) -> list[str]:
    blocks = [message.content] if isinstance(message.content, str) else message.content
    return [text for block in blocks if (text := block if isinstance(block, str) else block.get("text"))]


def _same_or(old: T, new: T) -> T:
    return old if new == old else new


def _unchanged(old: Any, new: Any) -> bool:
    return all(one is other for one, other in zip(old, new, strict=True))
