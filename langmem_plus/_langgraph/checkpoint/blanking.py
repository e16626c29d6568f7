"""Taking forgotten text out of stored values, in a way that leaves the thread valid."""

import copy
import dataclasses
import re
from collections.abc import Container, Iterable, Iterator, Sequence
from typing import Any, TypeVar

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage
from langgraph.types import Interrupt, Send
from pydantic import BaseModel

from ..._core.blocks import holds_recalled
from ..._core.deleted_text import MARK, DeletedText, as_text
from ..._core.terms import terms
from ..._core.text import sentences
from ..._loop.capture.messages import MEMORY_TOOLS, spoken
from ..._loop.capture.results import EXECUTED
from ..._loop.conversation import is_user_message
from ..private import INTERRUPT_CHANNEL
from .giving_way import giving_way
from .metadata import is_applications

T = TypeVar("T")
_STRUCTURED_RESPONSE = "structured_response"
_CALL_FIELDS = ("name", "args", "id", "type")
_WAS_CUT = "langmem_plus_cut"
_EXCERPT = re.compile(r"(?:user|assistant|tool[^:]{0,80}): ")  # How a line of an extractive summary begins.


def blank(message: BaseMessage) -> BaseMessage:
    """A guarded message as it may be saved: blank, unless it is the version from which a deletion cut what told."""
    return message if message.response_metadata.get(_WAS_CUT) else _emptied(message)


def _emptied(message: BaseMessage) -> BaseMessage:
    """The message with its place, id and tool-call ids, and nothing that was said."""
    if message.type == "remove":
        return message
    changes: dict[str, Any] = {"content": MARK, "additional_kwargs": {}, "response_metadata": {}}
    if isinstance(message, AIMessage):
        changes["tool_calls"] = [{**call, "args": {}} for call in message.tool_calls]
        changes["invalid_tool_calls"] = []
        if hasattr(message, "tool_call_chunks"):
            changes["tool_call_chunks"] = []
    if isinstance(message, ToolMessage):
        changes["artifact"] = None
    return message.model_copy(update=changes)


class Scrubber:
    """Takes deleted text, and the messages with these `ids`, out of one thread's values.

    The messages in `cut` stay, less the sentences that tell.

    Each method returns the very object it was given if there is nothing to take out of it.
    """

    def __init__(
        self,
        ids: Container[str | None],
        deleted_text: DeletedText,
        blanked: Sequence[BaseMessage],
        cut: Sequence[BaseMessage] = (),
    ) -> None:
        self._ids = ids
        self._cut_ids = {message.id for message in cut}
        self._saw_it = bool(blanked or cut)  # Whether the thread is known to have seen what is deleted.
        self._deleted = _with_more_texts(deleted_text, blanked, cut)
        self._arguments = [arguments for message in blanked for arguments in _arguments(message)]
        self._attachments = [block for message in blanked for block in _attachments(message)]
        self._words = _words_told(blanked)
        self._cut_texts = _rest_by_text(cut, self._deleted)

    def passages_cut(self) -> list[str]:
        return [
            sentence for text, rest in self._cut_texts.items() for sentence in sentences(text) if sentence not in rest
        ]

    def metadata(self, metadata: dict[str, Any]) -> dict[str, Any]:
        """A checkpoint's. Where the thread did not see what is deleted, a value may be there by chance, and stays."""
        own = {key: value for key, value in metadata.items() if is_applications(key)}
        scrubbed = self._deleted.without_telling_strings(own) if self._saw_it else self.value(own)
        return metadata if scrubbed == own else metadata | scrubbed

    def channel(self, name: str, value: Any, *, of_exchange: bool) -> Any:
        """A channel's value. `of_exchange` says that it was first saved during a forgotten exchange."""
        if isinstance(value, str) and " " in value and value not in self._cut_texts:
            return _same_or(value, self._prose(name, value) or MARK)
        is_answer = name == _STRUCTURED_RESPONSE and (of_exchange or self._saw_it)
        # A later interrupt stays but for its calls' arguments, since a reviewer may yet have to read it.
        return self.value(value, derived=is_answer or (name == INTERRUPT_CHANNEL and of_exchange))

    def value(self, value: Any, *, derived: bool = False) -> Any:
        """Any value. In one `derived` from a forgotten exchange, a string goes if it so much as names a value."""
        if isinstance(value, str):
            return self._string(value, derived=derived)
        if derived and type(value) in (int, float):
            return MARK if self._deleted.names_value(str(value)) else value
        if isinstance(value, BaseMessage):
            return self._message(value, derived=derived)
        if isinstance(value, dict):
            return self._dict(value, derived=derived)
        if isinstance(value, list | tuple | set | frozenset):
            return self._collection(value, derived=derived)
        return self._object(value, derived=derived)

    def _prose(self, channel: str, text: str) -> str:
        """Prose, such as a running summary, also loses the lines that name a forgotten value."""
        if holds_recalled(text):
            text = self._deleted.without_copies(self._deleted.without_blocks(text))
        else:
            text = self._deleted.without_lines(self._deleted.without_copies(text))
        if self._words and "summary" in channel.lower():
            text = "\n".join(map(self._without_echoes, text.split("\n"))).strip()
        return text

    def _without_echoes(self, line: str) -> str:
        """A model's summary words things anew, so each sentence goes that shares a word with what was forgotten."""
        if _EXCERPT.match(line) or self._words.isdisjoint(terms(line)):
            return line
        return " ".join(sentence for sentence in sentences(line) if self._words.isdisjoint(terms(sentence)))

    def _string(self, text: str, *, derived: bool) -> str:
        if text in self._cut_texts:
            return self._cut_texts[text]
        if derived and self._deleted.repeats(text):
            return MARK
        return _same_or(text, self._deleted.without_copies(self._deleted.without_blocks(text)))

    def _dict(self, value: dict[Any, Any], *, derived: bool) -> dict[Any, Any]:
        if value in self._arguments:
            return {}
        if value in self._attachments:
            return {"type": "text", "text": MARK}
        if self._saw_it and "name" in value and "args" in value:  # A call, as it is put to a reviewer or edited.
            value = self._call(value)
        scrubbed = {key: self.value(item, derived=derived) for key, item in value.items()}
        return value if _unchanged(value.values(), scrubbed.values()) else scrubbed

    def _call(self, call: dict[Any, Any]) -> dict[Any, Any]:
        """If its arguments tell, so may what was made of them, such as the description that a reviewer is shown."""
        arguments = self._call_arguments(call["args"])
        if arguments is call["args"]:
            return call
        made = {key: item for key, item in call.items() if key not in _CALL_FIELDS and isinstance(item, str)}
        cut = {key: self._deleted.without_sentences(text, repeating=True) for key, text in made.items()}
        return call | cut | {"args": arguments}

    def _call_arguments(self, arguments: Any) -> Any:
        """Those of a call made after the model saw what is deleted. One that has it as a key goes whole."""
        scrubbed = self.value(arguments, derived=True)
        if not isinstance(scrubbed, dict):
            return scrubbed
        nested = {name: item for name, item in scrubbed.items() if isinstance(item, dict | list)}
        telling = [name for name, item in nested.items() if self._deleted.names_value(as_text(item))]
        return scrubbed | dict.fromkeys(telling, MARK) if telling else scrubbed

    def _collection(self, value: Any, *, derived: bool) -> Any:
        scrubbed = [self.value(item, derived=derived) for item in value]
        if _unchanged(value, scrubbed):
            return value
        rebuild = getattr(type(value), "_make", type(value))  # A named tuple has `_make`.
        return rebuild(scrubbed)

    def _object(self, value: Any, *, derived: bool) -> Any:
        old = {name: getattr(value, name) for name in _field_names(value)}
        new = {name: self.value(item, derived=derived) for name, item in old.items()}
        if _unchanged(old.values(), new.values()):
            return value
        scrubbed = copy.copy(value)
        for name, item in new.items():
            object.__setattr__(scrubbed, name, item)  # It may be frozen.
        return scrubbed

    def _message(self, message: BaseMessage, *, derived: bool) -> BaseMessage:
        if self._is_forgotten(message):
            return _same_or(message, _emptied(message))
        if message.id in self._cut_ids and (cut := self._cut(message)) is not message:
            return cut
        if self._calls_tell(message, derived=derived):
            return _same_or(message, _emptied(message))
        if message.id is None and self._cut_texts.keys() & _texts(message):
            return self._cut(message)
        if message.type == "human" and not is_user_message(message):
            return self._summary(message)
        return self._result(message) if isinstance(message, ToolMessage) else message

    def _summary(self, message: BaseMessage) -> BaseMessage:
        """What a middleware has put in place of the thread's earlier messages."""
        rest = self._prose("summary", message.text) or MARK
        if rest in (message.text, message.text.strip()):
            return message
        return message.model_copy(update={"content": rest, "response_metadata": {_WAS_CUT: True}})

    def _result(self, message: ToolMessage) -> BaseMessage:
        if self.value(edited := _edited_call(message)) is not edited:
            return _emptied(message)
        if holds_recalled(message.text):
            return _same_or(message, message.model_copy(update={"content": self._deleted.without_blocks(message.text)}))
        if message.name in MEMORY_TOOLS and self._deleted.found_in(message.text):
            return _same_or(message, _emptied(message))
        return message

    def _cut(self, message: BaseMessage) -> BaseMessage:
        """The message less what tells. Reasoning and a provider's own copies of the text can't be cut, so they go."""
        calls = [call | {"args": self._call_arguments(call["args"])} for call in _tool_calls(message)]
        texts = _texts(message)
        rest = [self._cut_texts.get(text, text) for text in texts]
        if message.type == "human":
            is_unchanged = rest == texts
        else:
            is_unchanged = not self._deleted.repeats(_all_said(message)) and rest == texts
        if is_unchanged:
            return message
        changes: dict[str, Any] = {"content": "\n".join(rest) or MARK, "response_metadata": {_WAS_CUT: True}}
        if message.type == "human" and not isinstance(message.content, str):
            changes["content"] = self.value(message.content)  # Its attachments stay.
        if calls:
            changes["tool_calls"] = calls
        return _emptied(message).model_copy(update=changes)

    def _is_forgotten(self, message: BaseMessage) -> bool:
        if message.id is None:  # As it was passed in, before the graph gave it an id.
            return spoken(message) in self._deleted.texts
        return message.id in self._ids

    def _calls_tell(self, message: BaseMessage, *, derived: bool) -> bool:
        """Whether the message passes deleted text to a tool, or names a deleted value to one of ours."""
        calls = _tool_calls(message)
        if any(self.value(call["args"], derived=derived) is not call["args"] for call in calls):
            return True
        to_memory = [call["args"] for call in calls if call["name"] in MEMORY_TOOLS]
        return bool(to_memory) and self._deleted.names_value(as_text(to_memory))


def _with_more_texts(deleted: DeletedText, blanked: Sequence[BaseMessage], cut: Sequence[BaseMessage]) -> DeletedText:
    """With what the thread has and memory never did."""
    # A message was also saved as it was passed in: as a string or a dict, in blocks, and with its secrets.
    as_passed = {text for message in blanked for text in _texts(message)} - {MARK}
    # A tool may have put its arguments into the state, as Deep Agents' does with a file. One word is no sure copy.
    arguments = [call["args"] for message in (*blanked, *cut) for call in _tool_calls(message)]
    written = {line for line in giving_way(_lines_in(arguments)) if " " in line and deleted.repeats(line)}
    return dataclasses.replace(deleted, texts=sorted({*deleted.texts, *as_passed, *written}, key=len, reverse=True))


def _lines_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield from map(str.strip, value.splitlines())
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _lines_in(item)


def _rest_by_text(cut: Sequence[BaseMessage], deleted: DeletedText) -> dict[str, str]:
    """What stays of each text that loses a sentence.

    Of the user's words, only the very sentences go that memory lost: another may back a fact that stays.
    """
    rest_by_text = {}
    for message in giving_way(cut):
        for text in _texts(message):
            rest = deleted.without_sentences(text, repeating=message.type != "human")
            if rest != text:
                rest_by_text[text] = rest
    return rest_by_text


def _arguments(message: BaseMessage) -> list[Any]:
    """Those of its tool calls, and of the edited call that it answers."""
    calls = [*_tool_calls(message), _edited_call(message)]
    return [call["args"] for call in calls if call.get("args")]


def _tool_calls(message: BaseMessage) -> Sequence[Any]:
    return getattr(message, "tool_calls", ())


def _edited_call(message: BaseMessage) -> dict[str, Any]:
    """The call that a result answers, if it is not the one that the model made."""
    edited: dict[str, Any] = message.response_metadata.get(EXECUTED) or {}
    return edited


def _all_said(message: BaseMessage) -> str:
    """An answer's text, reasoning and arguments."""
    calls = [*_tool_calls(message), *getattr(message, "invalid_tool_calls", ())]
    return as_text([message.content, message.additional_kwargs, [call["args"] for call in calls]])


def _texts(message: BaseMessage) -> list[str]:
    blocks = [message.content] if isinstance(message.content, str) else message.content
    texts = (block if isinstance(block, str) else block.get("text") for block in blocks)
    return [text for text in texts if text]


def _attachments(message: BaseMessage) -> list[dict[Any, Any]]:
    if isinstance(message.content, str):
        return []
    return [block for block in message.content if isinstance(block, dict) and "text" not in block]


def _words_told(blanked: Sequence[BaseMessage]) -> set[str]:
    """The words of what the user said, or of all the messages if none is the user's, less any summary's own words."""
    told = [message for message in blanked if message.type == "human"] or blanked
    return {term for message in told for term in terms(spoken(message))} - set(terms(f"user {MARK}"))


def _field_names(value: Any) -> list[str]:
    """The attributes in which an object can carry text."""
    if isinstance(value, BaseModel):
        return list(type(value).model_fields)
    if isinstance(value, Send):
        return ["arg"]
    if isinstance(value, Interrupt):
        return ["value"]
    if dataclasses.is_dataclass(value):
        return [field.name for field in dataclasses.fields(value)]
    return []


def _same_or(old: T, new: T) -> T:
    return old if new == old else new


def _unchanged(old: Iterable[Any], new: Iterable[Any]) -> bool:
    return all(one is other for one, other in zip(old, new, strict=True))
