"""The store's JSON values, and filters on them. Comparisons are typed: true is not 1, and text is not a number."""

import math
import operator
from collections.abc import Callable, Mapping
from typing import Any

from ..._core.errors import InputError
from ..._core.text import clean

_MISSING = object()
_RANGES: dict[str, Callable[[Any, Any], bool]] = {
    "$gt": operator.gt,
    "$gte": operator.ge,
    "$lt": operator.lt,
    "$lte": operator.le,
}


def plain(value: object, depth: int, where: str = "value") -> Any:
    """A copy made of JSON's types alone, or an error that points at what is not."""
    if depth < 0:
        raise InputError("A store value or filter is nested too deeply. Flatten it, or raise Policy.max_nesting.")
    if type(value) is int or (type(value) is str and clean(value) == value):
        return value
    if isinstance(value, Mapping):
        if not all(isinstance(key, str) and clean(key) == key for key in value):
            raise InputError(f"The keys of {where} must be strings.")
        return {key: plain(item, depth - 1, f"{where}[{key!r}]") for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item, depth - 1, where) for item in value]
    valid = clean(value) == value if isinstance(value, str) else not isinstance(value, float) or math.isfinite(value)
    if not valid or not (value is None or isinstance(value, str | int | float)):
        raise InputError(
            f"{where} holds a {type(value).__name__} that is not valid JSON. Convert it to text or a number."
        )
    return value


class Filter:
    """Conditions on top-level keys, all of which must hold. A key is literal; nest a dict to go deeper."""

    def __init__(self, given: object, depth: int) -> None:
        if given is not None and not isinstance(given, Mapping):
            raise InputError(f"A filter must be a dict, not {type(given).__name__}.")
        self._given = plain(given or {}, depth, "the filter")
        if operators := [key for key in self._given if key.startswith("$")]:
            raise InputError(f"Unsupported filter {operators[0]!r}. Operators go under a key: {{'age': {{'$gt': 3}}}}.")
        _check(self._given)

    @property
    def hints(self) -> list[tuple[str, str, Any]]:
        return [
            (key, name, operand)
            for key, wanted in self._given.items()
            for name, operand in (wanted if isinstance(wanted, dict) else {"$eq": wanted}).items()
        ]

    def matches(self, value: dict[str, Any]) -> bool:
        return _matches(value, self._given)


def _has_operators(wanted: dict[str, Any]) -> bool:
    return any(key.startswith("$") for key in wanted)


def _check(wanted: object) -> None:
    if not isinstance(wanted, dict):
        return
    for name, operand in wanted.items():
        if not _has_operators(wanted):
            _check(operand)
        elif name not in ("$eq", "$ne", *_RANGES):
            raise InputError(f"Unsupported filter operator {name!r}. Use $eq, $ne, $gt, $gte, $lt or $lte.")
        elif name in _RANGES and _family(operand) not in (float, str):
            raise InputError(f"The filter operator {name} needs a number or a string, not {operand!r}.")


def _family(value: object) -> type:
    return bool if isinstance(value, bool) else float if isinstance(value, int) else type(value)


def _equal(left: Any, right: Any) -> bool:
    if isinstance(left, dict) and isinstance(right, dict):
        return left.keys() == right.keys() and all(_equal(item, right[key]) for key, item in left.items())
    if isinstance(left, list) and isinstance(right, list):
        return len(left) == len(right) and all(map(_equal, left, right))
    return isinstance(left, bool) == isinstance(right, bool) and bool((None if left is _MISSING else left) == right)


def _matches(value: Any, wanted: Any) -> bool:
    if not isinstance(wanted, dict):
        return _equal(value, wanted)
    if not _has_operators(wanted):
        return isinstance(value, dict) and all(_matches(value.get(key, _MISSING), each) for key, each in wanted.items())
    return all(_compare(value, name, operand) for name, operand in wanted.items())


def _compare(value: Any, name: str, operand: Any) -> bool:
    if name in _RANGES:
        return _family(value) is _family(operand) and _RANGES[name](value, operand)
    return _equal(value, operand) if name == "$eq" else value is not _MISSING and not _equal(value, operand)
