"""The library's values as JSON, as rows for a table, and as HTML for notebooks."""

import dataclasses
from collections.abc import Mapping, Sequence
from datetime import datetime
from html import escape
from typing import Any, TypeVar

T = TypeVar("T")
_HTML_ROWS = 200


class Shown:
    """A value that can give itself as rows. Jupyter shows them as a table."""

    __slots__ = ()

    def _rows(self) -> list[dict[str, Any]]:
        return [{"name": name, "value": value} for name, value in _flat(as_json(self))]

    def _repr_html_(self) -> str:
        rows = self._rows()
        names = list(dict.fromkeys(name for row in rows for name in row))
        head = "".join(f"<th>{escape(name)}</th>" for name in names)
        body = "".join(
            "<tr>" + "".join(f'<td style="text-align:left">{escape(cell(row.get(n)))}</td>' for n in names) + "</tr>"
            for row in rows[:_HTML_ROWS]
        )
        note = f"<p>{len(rows) - _HTML_ROWS} more</p>" if len(rows) > _HTML_ROWS else "" if rows else "<p>Nothing.</p>"
        # The classes keep Jupyter from reading dollar signs as mathematics.
        return f'<table class="tex2jax_ignore mathjax_ignore"><tr>{head}</tr>{body}</table>{note}'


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
    return value.isoformat() if isinstance(value, datetime) else value


def cell(value: object) -> str:
    if isinstance(value, datetime):
        return f"{value:%Y-%m-%d %H:%M}"
    return "" if value is None else f"{value:.2f}" if isinstance(value, float) else str(value)


def _flat(value: Any, path: Sequence[str] = ()) -> list[tuple[str, Any]]:
    if isinstance(value, dict):
        return [pair for key, item in value.items() for pair in _flat(item, [*path, key.replace("_", " ")])]
    return (
        [pair for item in value for pair in _flat(item, path)]
        if isinstance(value, list)
        else [(": ".join(path), value)]
    )
