"""The application's own labels on records, and which records a filter on them lets through.

A message has one set of labels. What is drawn from several has one for each, so a list is stored, the latest last.
"""

import json
from collections.abc import Iterable, Mapping
from typing import Any

from .errors import InputError
from .filters import Filter
from .json_values import json_copy
from .policy import Policy
from .records import Kind
from .redact import redact_value

Metadata = Mapping[str, Any]

NO_SAY = "[]"  # For a citation that notes a decision about a fact, and does not state it.
_MAX_CHARS = 4000


def stored(given: object, policy: Policy) -> str | None:
    """A caller's metadata, checked and redacted, as a column holds it."""
    if given is None:
        return None
    if not isinstance(given, Mapping):
        raise InputError(f"metadata must be a dict, such as {{'ticket': 'T-1'}}, not {type(given).__name__}.")
    written = _write([redact_value(json_copy(given, policy.max_nesting, "metadata"), policy)])
    if written and len(written) > _MAX_CHARS:
        raise InputError(f"metadata has {len(written):,} characters as JSON and the limit is {_MAX_CHARS:,}.")
    return written


def checked_filter(where: object, policy: Policy) -> Filter | None:
    """A caller's `where`, or None if it sets no condition."""
    wanted = Filter(where, policy.max_nesting)
    return wanted if wanted.conditions else None


def read(column: str | None) -> list[dict[str, Any]]:
    return [{}] if column is None else json.loads(column)


def check_column(column: str | None) -> None:
    """For one that comes from an export."""
    sources = read(column)
    if not (isinstance(sources, list) and sources and all(isinstance(labels, dict) for labels in sources)):
        raise InputError("metadata must hold a JSON list of objects.")


def combined(columns: Iterable[str | None]) -> str | None:
    """The column of a record whose sources have these, the latest last."""
    distinct: dict[str | None, dict[str, Any]] = {}
    for column in columns:
        for labels in read(column):
            key = _write([labels])
            distinct.pop(key, None)
            distinct[key] = labels
    return _write(list(distinct.values()))


def shown(kind: Kind, column: str | None) -> dict[str, Any]:
    """As `Record.metadata`: what a summary's messages all have, and otherwise that of the latest source with any."""
    sources = read(column)
    if kind != "summary":
        return next((labels for labels in reversed(sources) if labels), {})
    first, *rest = sources
    return {key: value for key, value in first.items() if all(key in other and other[key] == value for other in rest)}


def passes(where: Filter | None, kind: Kind, column: str | None) -> bool:
    """Each source of a fact states all of it, so one that matches is enough. A summary tells of all its sources."""
    if where is None:
        return True
    verdicts = map(where.matches, read(column))
    return all(verdicts) if kind == "summary" else any(verdicts)


def _write(sources: list[dict[str, Any]]) -> str | None:
    if not any(sources):
        return None
    return json.dumps(sources, sort_keys=True, ensure_ascii=False, separators=(",", ":"))
