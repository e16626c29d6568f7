"""A channel's value as a skeleton and the messages in it, so that each message can be stored once.

In the skeleton a placeholder stands for each message or list of messages: a dict whose one key is a marker, and whose
value is the ranges of the messages' numbers.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from langchain_core.messages import BaseMessage
from langgraph.types import Send

from ..._core.errors import InputError
from ..._db.codecs.message_ranges import Ranges
from .. import private
from .frozen import ContentKey, content_keys

_LIST_MARKER = "\0messages"
_SINGLE_MARKER = "\0message"
_MAX_DEPTH = 4  # A message that lies deeper is stored within its value.
_ATOMS = frozenset((str, int, float, bool, type(None)))


class Placeholder(NamedTuple):
    ranges: Ranges  # The very list that is in the skeleton. It is filled in once the messages have numbers.
    messages: list[BaseMessage]
    keys: list[ContentKey]


class _HasMarker(Exception):
    """The value itself has a key that is one of our markers, so it is stored whole."""


class Snapshot:
    """A value with its messages frozen. It is taken before any wait for the database, since nodes edit in place."""

    def __init__(self, value: object) -> None:
        self.skeleton = value
        self.placeholders: list[Placeholder] = []
        if type(value) in _ATOMS:
            return
        if isinstance(value, private.TRANSCRIPT_TYPES):
            raise InputError(
                "This checkpointer does not store TranscriptChannel, and has no need to: it already stores each "
                "message once. Declare the key with add_messages instead."
            )
        try:
            self.skeleton = _walk(value, self._take_messages, _MAX_DEPTH)
        except _HasMarker:
            self.placeholders = []

    def _take_messages(self, item: Any) -> Any:
        if isinstance(item, BaseMessage):
            return {_SINGLE_MARKER: self._hold([item])}
        if type(item) is list and _holds_only_messages(item):
            return {_LIST_MARKER: self._hold(list(item))}
        if type(item) is dict and (_SINGLE_MARKER in item or _LIST_MARKER in item):
            raise _HasMarker
        return item

    def _hold(self, messages: list[BaseMessage]) -> Ranges:
        ranges: Ranges = []
        self.placeholders.append(Placeholder(ranges, messages, content_keys(messages)))
        return ranges


def restore(skeleton: object, messages_at: Callable[[Ranges], list[Any]]) -> Any:
    """The value that a skeleton stands for. It is the skeleton itself if that is of a type which can't be entered."""

    def put_back(item: Any) -> Any:
        if type(item) is not dict:
            return item
        if _LIST_MARKER in item:
            return messages_at(item[_LIST_MARKER])
        if _SINGLE_MARKER in item:
            return messages_at(item[_SINGLE_MARKER])[0]
        return item

    return _walk(skeleton, put_back, _MAX_DEPTH)


def _holds_only_messages(items: list[Any]) -> bool:
    # A long list has few classes, so those are checked and not its items.
    return bool(items) and all(issubclass(item_class, BaseMessage) for item_class in set(map(type, items)))


def _walk(value: Any, swap: Callable[[Any], Any], depth: int) -> Any:
    """A copy of the containers in which LangGraph passes messages around, with `swap` applied on the way down."""
    swapped = swap(value)
    if swapped is not value or depth == 0:
        return swapped
    value_class, below = type(value), depth - 1
    if value_class is dict:
        return {key: item if type(item) in _ATOMS else _walk(item, swap, below) for key, item in value.items()}
    if value_class is list:
        return [item if type(item) in _ATOMS else _walk(item, swap, below) for item in value]
    if value_class is private.DELTA_SNAPSHOT:
        return value_class(_walk(value.value, swap, below))
    if value_class is Send:
        return Send(value.node, _walk(value.arg, swap, below), timeout=value.timeout)
    return value
