"""The values of a JSON or JSON Lines file of any size, one at a time, each with its line and within a limit."""

import io
import re
from collections.abc import Iterator
from decimal import Decimal
from itertools import chain
from typing import Any, NamedTuple

import ijson

from .._core.errors import InputError
from . import files
from .files import Text
from .formats.common import CHAT_LIST_KEYS, MEMORY_LIST_KEYS
from .json_mending import GAP, mended

_Event = tuple[str, Any]  # As ijson gives it, such as ("map_key", "role").

_MAX_ITEM_PARTS = 5_000_000  # Keys, values and brackets. Tiny ones fill the memory within the limit on characters.
_MAX_DEPTH = 500
_FED_CHARS = 1 << 20  # The most that ijson is given at once, since all the events in it are held.
_DEPTH_CHANGE = {"start_map": 1, "start_array": 1, "end_map": -1, "end_array": -1}
_WRAPPER_KEYS = (*CHAT_LIST_KEYS, *MEMORY_LIST_KEYS)
# A list that fills its line and is followed by another is the first of JSON Lines, and not a list of the whole file.
_WHOLE_LIST = re.compile(rf"{GAP}\[(?![^\r\n]*\][ \t]*[\r\n]\s*\[)")
# The file's values are read as one list. Its first item is there so that the gap before the file's first is mended.
_BEFORE, _AFTER = "[[]", "]"
_EVENTS_BEFORE = 3
_NOT_JSON = re.compile(rf"({GAP})[^\[{{]")


class Numbered(NamedTuple):
    line: int  # Where the value begins.
    value: Any


class NotJsonError(InputError):
    """The text is not JSON, or stops being so."""

    def __init__(self, line: int, reason: str) -> None:
        super().__init__(f"line {line} is not valid JSON ({reason}).")


def json_values(text: Text) -> Iterator[Numbered]:
    """Each item of a top-level array, or each value of JSON Lines or of values that follow one another."""
    start = next(text, "")
    if found := _NOT_JSON.match(start):
        raise NotJsonError(len(found[0].splitlines()), "an object or a list must begin there")
    return _Reader(chain([start], text)).values(is_list=bool(_WHOLE_LIST.match(start)))


class _Position(NamedTuple):
    line: int
    chars: int
    parts: int


class _Reader:
    def __init__(self, text: Text) -> None:
        self._line = 1
        self._chars = 0
        self._parts = 0
        self._is_at_end = False
        self._value_start = self._position()
        self._events = self._parse(text)

    def values(self, *, is_list: bool) -> Iterator[Numbered]:
        for _ in range(_EVENTS_BEFORE):
            next(self._events)
        if is_list:
            next(self._events)
            yield from self._items()
        for event in self._item_starts():  # After a list, these were appended to the file.
            if event[0] == "start_map":
                yield from self._object()
            else:
                yield Numbered(self._line, self._build(event))
        if not self._is_at_end:
            raise NotJsonError(self._line, "a bracket too many")

    def _item_starts(self) -> Iterator[_Event]:
        while (event := next(self._events))[0] != "end_array":
            self._value_start = self._position()
            yield event

    def _items(self) -> Iterator[Numbered]:
        return (Numbered(self._line, self._build(event)) for event in self._item_starts())

    def _object(self) -> Iterator[Numbered]:
        """The object. If a list makes it too long to hold, as in {"conversations": [...]}, that list's items."""
        start = self._position()
        fields = {}
        while (key := next(self._events)[1]) is not None:
            event = next(self._events)
            if event[0] != "start_array" or key.strip().lower() not in _WRAPPER_KEYS:
                fields[key] = self._build(event)
                continue
            items = self._items()
            held = self._as_many_as_fit(items, start)
            if self._limit_passed(start):
                yield from held
                held.clear()
                yield from items
                self._build(("start_map", None))  # Reads past the object's other fields.
                return
            fields[key] = [item.value for item in held]
        yield Numbered(start.line, fields)

    def _as_many_as_fit(self, items: Iterator[Numbered], start: _Position) -> list[Numbered]:
        held = []
        for item in items:
            held.append(item)
            if self._limit_passed(start):
                break
        return held

    def _build(self, first: _Event) -> Any:
        """The value that begins with this event."""
        builder = ijson.ObjectBuilder()
        depth = 0
        for name, value in chain([first], self._events):
            # Asked for floats, ijson refuses an integer of over 64 bits.
            builder.event(name, float(value) if type(value) is Decimal else value)
            depth += _DEPTH_CHANGE.get(name, 0)
            if depth == 0:
                break
            if depth > _MAX_DEPTH:
                raise NotJsonError(self._line, "too deep")
        return builder.value

    def _parse(self, text: Text) -> Iterator[_Event]:
        """ijson is given a line at a time, since it doesn't say where it is."""
        events = ijson.sendable_list()
        parser = ijson.basic_parse_coro(events)
        for part in _in_lines(mended(chain([_BEFORE], self._counted(text)))):
            self._check_limits()
            try:
                parser.send(part.encode())
            except (ijson.JSONError, ValueError, ArithmeticError) as error:
                raise NotJsonError(self._line, _reason_of(error)) from None
            self._parts += len(events)
            yield from events
            events.clear()
            self._line += part.endswith("\n")
        try:
            parser.send(_AFTER.encode())
            parser.close()
        except ijson.JSONError:
            raise InputError(
                f"line {self._value_start.line}: the file ends inside a list or a value. It may have been cut short."
            ) from None
        self._is_at_end = True
        yield from events

    def _counted(self, text: Text) -> Text:
        for piece in text:
            self._check_limits()
            self._chars += len(piece)
            yield piece

    def _position(self) -> _Position:
        return _Position(self._line, self._chars, self._parts)

    def _check_limits(self) -> None:
        if limit := self._limit_passed(self._value_start):
            raise files.too_long(self._value_start.line, limit)

    def _limit_passed(self, start: _Position) -> str | None:
        if self._chars - start.chars > files.MAX_ITEM_CHARS:
            return f"{files.MAX_ITEM_CHARS:,} characters"
        if self._parts - start.parts > _MAX_ITEM_PARTS:
            return f"{_MAX_ITEM_PARTS:,} keys and values"
        return None


def _in_lines(text: Text) -> Text:
    """A long line comes in several parts."""
    for piece in text:
        lines = io.StringIO(piece, newline=None)
        while part := lines.readline(_FED_CHARS):
            yield part


def _reason_of(error: Exception) -> str:
    """The first line of ijson's message. The rest quotes the file, and comes as bytes if that cuts a character."""
    message = error.args[0]
    text = message.decode(errors="replace") if isinstance(message, bytes) else str(message)
    return text.partition("\n")[0].rstrip(".")
