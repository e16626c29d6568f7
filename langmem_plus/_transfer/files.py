"""A file's text in pieces or as lines. Only one of them is in memory at a time, so a file may be of any size."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .._core.errors import InputError
from .archives import Member, open_contents
from .decoding import as_text, pieces_of

Text = Iterator[str]  # A file's text in pieces, with its line ends as they are.

MAX_ITEM_CHARS = 50_000_000  # Of one JSON value or one line. It keeps a small archive from filling the memory.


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
                raise too_long(number, f"{MAX_ITEM_CHARS:,} characters")
            if part.endswith(("\n", "\r")):
                yield line.getvalue()
                line = io.StringIO(newline="")
                number += 1
    if line.tell():
        yield line.getvalue()


def too_long(line: int, limit: str) -> InputError:
    return InputError(
        f"line {line}: one conversation, value or line is longer than the limit of {limit}. "
        "Split it, or save the file as a JSON list or as JSON Lines of shorter ones."
    )
