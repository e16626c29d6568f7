"""A file's text as JSON values or as lines. Only one of them is in memory at a time, so a file may be of any size."""

import io
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from .._core.errors import InputError
from .archives import Member, open_contents
from .decoding import as_text, count_lines, pieces_of

Text = Iterator[str]  # A file's text in pieces, with its line ends as they are.

MAX_ITEM_CHARS = 50_000_000  # Of one JSON value or one line. It keeps a small archive from filling the memory.
_LOOKAHEAD_CHARS = 1 << 16
_LONGEST_TOKEN = 16  # A fault this near the end of what was read may be only a word or an escape that was cut in two.
# Space, a byte-order mark, DOS's end-of-file mark, and the record separator of JSON text sequences.
_GAP = r"[\s\ufeff\x1a\x1e]*+"
_ONE_GAP = re.compile(_GAP)
_GAP_AFTER_VALUE = re.compile(rf"{_GAP}(?:,{_GAP})?")
# A list that fills its line and is followed by another is the first of JSON Lines, and not an array of the whole file.
_ARRAY_START = re.compile(r"\[(?![^\r\n]*\][ \t]*[\r\n]\s*\[)")


class Numbered(NamedTuple):
    line: int  # Where the value begins.
    value: Any


@contextmanager
def open_text(path: Path) -> Iterator[Text]:
    """The text of a path that holds one file. Errors raised while it is read come out naming the path."""
    with open_only_member(path) as member, text_of(member) as text:
        yield text


@contextmanager
def open_only_member(path: Path) -> Iterator[Member]:
    with open_contents(path) as contents:
        if len(contents.members) > 1:
            raise InputError("this holds several files. Pass one of them.")
        yield contents.members[0]


@contextmanager
def text_of(member: Member) -> Iterator[Text]:
    with member.open() as raw, as_text(raw) as text:
        yield pieces_of(text)


def lines(text: Text) -> Iterator[str]:
    """Each line, with its end."""
    number = 1
    line = io.StringIO(newline="")
    for piece in text:
        for part in io.StringIO(piece, newline=""):
            line.write(part)
            if line.tell() > MAX_ITEM_CHARS:
                raise _too_long(number)
            if part.endswith(("\n", "\r")):
                yield line.getvalue()
                line = io.StringIO(newline="")
                number += 1
    if line.tell():
        yield line.getvalue()


def json_values(text: Text) -> Iterator[Numbered]:
    """Each item of a top-level array, or each value of JSON Lines or of values that follow one another."""
    return _JsonReader(text).values()


class NotJsonError(InputError):
    """The text is not JSON, or stops being so."""


def _too_long(line: int) -> InputError:
    return InputError(
        f"line {line}: one conversation, value or line is longer than the limit of {MAX_ITEM_CHARS:,} characters. "
        "Split it, or save the file as a JSON list or as JSON Lines of shorter ones."
    )


class _JsonReader:
    """Reads JSON as logs have it: values in a row, with commas or without, and with NaN or raw tabs in them."""

    def __init__(self, text: Text) -> None:
        self._text = text
        self._decoder = json.JSONDecoder(strict=False)
        self._buffer = ""
        self._position = 0
        self._line = 1

    def values(self) -> Iterator[Numbered]:
        self._skip(_ONE_GAP)
        self._read_more()
        if _ARRAY_START.match(self._buffer, self._position):
            yield from self._array_items()
        while not self._is_at_end():  # After an array, these were appended to the file.
            yield self._next_value()

    def _array_items(self) -> Iterator[Numbered]:
        self._move_to(self._position + 1)
        self._skip(_ONE_GAP)
        while not self._buffer.startswith("]", self._position):
            if self._is_at_end():
                raise InputError(f"line {self._line}: the file ends inside a list. It may have been cut short.")
            yield self._next_value()
        self._move_to(self._position + 1)
        self._skip(_ONE_GAP)

    def _next_value(self) -> Numbered:
        value, end = self._decode()
        found = Numbered(self._line, value)
        self._move_to(end)
        self._skip(_GAP_AFTER_VALUE)
        return found

    def _decode(self) -> tuple[Any, int]:
        """The next value and where it ends, reading on until the buffer holds all of it."""
        while True:
            try:
                value, end = self._decoder.raw_decode(self._buffer, self._position)
            except json.JSONDecodeError as error:
                may_be_cut = error.msg.startswith("Unterminated string") or self._is_near_end(error.pos)
                if may_be_cut and self._read_more():
                    continue
                self._move_to(error.pos)
                raise NotJsonError(f"line {self._line} is not valid JSON ({error.msg}).") from None
            except (ValueError, RecursionError):
                raise NotJsonError(f"line {self._line} is not valid JSON (too deep, or too long a number).") from None
            number_may_go_on = isinstance(value, int | float) and self._is_near_end(end)
            if not (number_may_go_on and self._read_more()):
                return value, end

    def _skip(self, gap: re.Pattern[str]) -> None:
        while match := gap.match(self._buffer, self._position):
            if match.end() < len(self._buffer) or not self._read_more():
                self._move_to(match.end())
                return

    def _read_more(self) -> bool:
        """Double the unread text, so that a long value is parsed only a few times. False if the file has no more."""
        unread = self._buffer[self._position :]
        if len(unread) > MAX_ITEM_CHARS:
            raise _too_long(self._line)
        wanted = min(2 * len(unread) + _LOOKAHEAD_CHARS, MAX_ITEM_CHARS)
        pieces = [unread]
        size = len(unread)
        for piece in self._text:
            pieces.append(piece)
            size += len(piece)
            if size > wanted:
                break
        if size == len(unread):
            return False
        self._buffer = "".join(pieces)
        self._position = 0
        return True

    def _move_to(self, position: int) -> None:
        self._line += count_lines(self._buffer[self._position : position])
        self._position = position

    def _is_near_end(self, position: int) -> bool:
        return len(self._buffer) - position < _LONGEST_TOKEN

    def _is_at_end(self) -> bool:
        return self._position == len(self._buffer)
