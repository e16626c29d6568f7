"""The library's values as JSON, as rows for a table, and as HTML for notebooks."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from html import escape
from itertools import chain
from typing import Any, TypeVar

T = TypeVar("T")
_HTML_ROWS = 200


class Shown:
    """A value that can give itself as rows. Jupyter shows them as a table."""

    __slots__ = ()

    def _rows(self) -> list[dict[str, Any]]:
        return [{"name": name, "value": value} for name, value in _leaves(as_json(self))]

    def _repr_html_(self) -> str:
        return _html_table(self._rows())


class Listing(list[T], Shown):
    """A plain list that also displays as a table."""

    def _rows(self) -> list[dict[str, Any]]:
        return [row for item in self if isinstance(item, Shown) for row in item._rows()]


def as_json(value: Any) -> Any:
    if dataclasses.is_dataclass(value):
        return {field.name: as_json(getattr(value, field.name)) for field in dataclasses.fields(value)}
    if isinstance(value, Mapping):
        return {key: as_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [as_json(item) for item in value]
    if isinstance(value, datetime):
        return value.isoformat()
    return value


def cell(value: object) -> str:
    """A value as a table shows it."""
    if value is None:
        return ""
    if isinstance(value, datetime):
        return f"{value:%Y-%m-%d %H:%M}"
    if isinstance(value, float):
        return f"{value:.2f}"
    return str(value)


def _leaves(value: Any, path: Sequence[str] = ()) -> Iterator[tuple[str, Any]]:
    """Each plain value in nested JSON, named by the keys that lead to it."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _leaves(item, [*path, key.replace("_", " ")])
    elif isinstance(value, list):
        for item in value:
            yield from _leaves(item, path)
    else:
        yield ": ".join(path), value


def _html_table(rows: list[dict[str, Any]]) -> str:
    columns = list(dict.fromkeys(chain.from_iterable(rows)))
    header = "".join(f"<th>{escape(column)}</th>" for column in columns)
    body = "".join(_html_row(row, columns) for row in rows[:_HTML_ROWS])
    # The classes keep Jupyter from reading dollar signs as mathematics.
    table = f'<table class="tex2jax_ignore mathjax_ignore"><tr>{header}</tr>{body}</table>'
    if not rows:
        return f"{table}<p>Nothing.</p>"
    if len(rows) > _HTML_ROWS:
        return f"{table}<p>{len(rows) - _HTML_ROWS} more</p>"
    return table


def _html_row(row: dict[str, Any], columns: Sequence[str]) -> str:
    cells = "".join(f'<td style="text-align:left">{escape(cell(row.get(column)))}</td>' for column in columns)
    return f"<tr>{cells}</tr>"


def rows_of(value: Shown) -> list[dict[str, Any]]:
    """For the command line. The method is private only to keep it out of the results' public API."""
    return value._rows()
