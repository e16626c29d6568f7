"""Facts as CSV, with any common delimiter, as spreadsheets save it."""

import csv
import itertools
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple
from unicodedata import normalize

from ..._core.errors import InputError
from ..files import Text, lines
from .common import FactRow, Skipped, unknown_format

# A heading, without case, spaces or punctuation, and the column that it stands for.
_COLUMNS = {
    **dict.fromkeys(("text", "fact", "memory", "content"), "text"),
    **dict.fromkeys(("at", "date", "time", "timestamp", "createdat"), "at"),
    "userid": "user",
    **{name: name for name in ("attribute", "value", "entity", "category", "confidence", "importance", "pinned")},
}
_VERBATIM_COLUMNS = ("text", "value", "user")
_ABSENT = ("n/a", "#n/a", "na", "null", "none", "nan", "-")
_DELIMITERS = ",;\t|"
_PADDING = " \t\r\n\xa0\ufeff\u200b\x1a"
_CODE_FENCE = ["```"]  # The last row of a table that was copied from a chat.
_HEADER_WITHIN_LINES = 20
_HEADER_CHARS = 100_000


class _Header(NamedTuple):
    line: int
    delimiter: str
    columns: list[str]  # An unknown column is named "".


def rows(text: Text, _skipped: Skipped) -> Iterator[FactRow]:
    remaining = lines(text)
    header = _read_header(remaining)
    reader = csv.reader(remaining, delimiter=header.delimiter, skipinitialspace=header.delimiter != "\t", strict=True)
    line = header.line + 1  # Where the row begins: a quoted cell can span lines.
    try:
        for row in reader:
            if cells := _cells_of(row, header, line):
                yield FactRow(line, cells)
            line = header.line + reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"line {line}: {error}") from error


def _read_header(text: Iterator[str]) -> _Header:
    """Read up to the header, past any title."""
    for number, line in enumerate(itertools.islice(text, _HEADER_WITHIN_LINES), 1):
        readings = [
            _Header(number, delimiter, _columns(line[:_HEADER_CHARS].split(delimiter))) for delimiter in _DELIMITERS
        ]
        header = max(readings, key=lambda reading: len(_known_columns(reading)))
        known = _known_columns(header)
        if "text" in known or {"attribute", "value"} <= set(known):
            if repeated := [name for name in known if known.count(name) > 1]:
                raise InputError(f"line {number}: two columns both give the {repeated[0]}. Remove or rename one.")
            return header
    raise unknown_format("line 1: no header was found. Name a column 'text', or two columns 'attribute' and 'value'.")


def _known_columns(header: _Header) -> list[str]:
    return [name for name in header.columns if name]


def _columns(headings: Iterable[str]) -> list[str]:
    bare = (re.sub(r"[\W_]", "", normalize("NFKC", heading).casefold()) for heading in headings)
    return [_COLUMNS.get(heading, "") for heading in bare]


def _cells_of(row: list[str], header: _Header, line: int) -> dict[str, str] | None:
    """A row's cells by column. None for an empty row, the header once more, or a code fence."""
    cells = [cell.strip(_PADDING).replace("\r\n", "\n").replace("\xa0", " ") for cell in row]
    if any(cells[len(header.columns) :]):
        raise InputError(
            f"line {line}: there are more cells than columns. Put quotes round text that has a {header.delimiter!r}."
        )
    if not any(cells) or _columns(cells) == header.columns or cells == _CODE_FENCE:
        return None
    by_column = {"text": ""}
    for column, cell in zip(header.columns, cells, strict=False):
        if column in _VERBATIM_COLUMNS:  # "None" can be a real value, and "Nan" a real user.
            by_column[column] = cell
        elif cell.lower() not in _ABSENT:
            by_column[column] = normalize("NFKC", cell)
    return by_column
