"""The library's values as JSON, as rows for a table, as HTML for notebooks, and as pandas tables."""

import dataclasses
import json
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from html import escape
from importlib import import_module
from itertools import chain
from typing import Any, SupportsIndex, TypeVar, overload

T = TypeVar("T")
_HTML_ROWS = 200


class Shown:
    """A value that can give itself as rows. Jupyter shows them as a table."""

    __slots__ = ()

    def _rows(self) -> list[dict[str, Any]]:
        return [{"name": name, "value": value} for name, value in _leaves(as_json(self))]

    def _flat_rows(self) -> list[dict[str, Any]]:
        """Rows for analysis. `_rows` picks what a reader needs, and these have every field."""
        return [flat_row(self)]

    def _repr_html_(self) -> str:
        return _html_table(self._rows())

    def to_pandas(self) -> Any:
        """A `pandas.DataFrame` with one plain value in each cell, and columns such as "metadata.tier"."""
        try:
            pandas = import_module("pandas")
        except ImportError as error:
            raise ImportError("to_pandas() needs pandas. Run `pip install pandas`.") from error
        return pandas.DataFrame(self._flat_rows())


class Listing(list[T], Shown):
    """A plain list that also displays as a table."""

    def _rows(self) -> list[dict[str, Any]]:
        return [row for item in self if isinstance(item, Shown) for row in item._rows()]

    def _flat_rows(self) -> list[dict[str, Any]]:
        return [row for item in self if isinstance(item, Shown) for row in item._flat_rows()]

    @overload
    def __getitem__(self, index: SupportsIndex) -> T: ...
    @overload
    def __getitem__(self, index: slice) -> "Listing[T]": ...
    def __getitem__(self, index: SupportsIndex | slice) -> "T | Listing[T]":
        if isinstance(index, slice):  # A part of a table is a table too.
            return Listing(super().__getitem__(index))
        return super().__getitem__(index)


def flat_row(value: Any, *, without: Sequence[str] = (), **replaced: object) -> dict[str, Any]:
    """A dataclass as one row of plain values, less the fields in `without`, and with `replaced` in place of others."""
    fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    wanted = {name: item for name, item in (fields | replaced).items() if name not in without}
    return dict(_flat_cells(wanted))


def _flat_cells(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in values.items():
        column = f"{prefix}{key}"
        if isinstance(value, Mapping):
            yield from _flat_cells(value, f"{column}.")
        elif isinstance(value, list | tuple):
            yield column, json.dumps(as_json(value), ensure_ascii=False)
        else:
            yield column, value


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
