"""Tables for people and JSON for programs. Stored text is only ever text: no markup, no escape sequences."""

import json
import re
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from .._core.display import Shown, as_json, cell

_CONTROL = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_PROSE = ("text", "quote", "query", "current", "challenger", "value", "detail")
_PIPED_WIDTH = 200


def plain(text: str, style: str = "") -> Text:
    return Text(_CONTROL.sub(lambda match: ascii(match[0])[1:-1], text), style)


def console(*, stderr: bool = False) -> Console:
    made = Console(stderr=stderr, highlight=False)
    return made if made.is_terminal else Console(stderr=stderr, highlight=False, width=_PIPED_WIDTH)


def say(text: str, style: str = "", *, stderr: bool = False) -> None:
    console(stderr=stderr).print(plain(text, style), soft_wrap=True)


def show(value: Any, json_wanted: bool, rows: list[dict[str, Any]] | None = None) -> None:
    if json_wanted:
        print(json.dumps(as_json(value), indent=2))
        return
    rows = value._rows() if rows is None and isinstance(value, Shown) else rows
    if not rows:
        say("Nothing.", "dim")
        return
    names = [
        name
        for name in dict.fromkeys(name for row in rows for name in row)
        if any(row.get(name) is not None for row in rows)
    ]
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for name in names:
        table.add_column(
            name, overflow="fold", style="" if name in _PROSE else "dim", min_width=8 if name == "id" else None
        )
    for row in rows:
        table.add_row(*(plain(cell(row.get(name))[: 8 if name == "id" else 2000]) for name in names))
    console().print(table)
