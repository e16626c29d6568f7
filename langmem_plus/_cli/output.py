"""Tables for people and JSON for programs. Stored text is only ever text: no markup, no escape sequences."""

import json
import re
from itertools import chain
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from .._core.display import Shown, as_json, cell, rows_of

Row = dict[str, Any]

# Exit codes.
FAILURE = 1
MISUSE = 2

SHORT_ID_CHARS = 8
_CELL_CHARS = 2000
# What could steer a terminal, reverse the text's direction, or fail to encode.
_CONTROL = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_PROSE = ("text", "quote", "query", "current", "challenger", "value", "detail")
_PIPED_WIDTH = 200


def plain(text: str, style: str = "") -> Text:
    """Text with its control characters written out as escapes."""
    return Text(_CONTROL.sub(lambda match: ascii(match[0])[1:-1], text), style)


def console(*, stderr: bool = False) -> Console:
    made = Console(stderr=stderr, highlight=False)
    return made if made.is_terminal else Console(stderr=stderr, highlight=False, width=_PIPED_WIDTH)


def say(text: str, style: str = "", *, stderr: bool = False) -> None:
    console(stderr=stderr).print(plain(text, style), soft_wrap=True)


def show(value: Any, json_wanted: bool, rows: list[Row] | None = None) -> None:
    """Print a result as JSON or as a table. `rows` is the table, for a value that has none of its own."""
    if json_wanted:
        print(json.dumps(as_json(value), indent=2))
        return
    if rows is None and isinstance(value, Shown):
        rows = rows_of(value)
    if rows:
        console().print(_table(rows))
    else:
        say("Nothing.", "dim")


def _table(rows: list[Row]) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    columns = _filled_columns(rows)
    for column in columns:
        style = "" if column in _PROSE else "dim"
        min_width = SHORT_ID_CHARS if column == "id" else None
        table.add_column(column, overflow="fold", style=style, min_width=min_width)
    for row in rows:
        table.add_row(*(_cell_text(row, column) for column in columns))
    return table


def _filled_columns(rows: list[Row]) -> list[str]:
    """The columns in which some row has a value, in the order first seen."""
    columns = dict.fromkeys(chain.from_iterable(rows))
    return [column for column in columns if any(row.get(column) is not None for row in rows)]


def _cell_text(row: Row, column: str) -> Text:
    limit = SHORT_ID_CHARS if column == "id" else _CELL_CHARS
    return plain(cell(row.get(column))[:limit])
