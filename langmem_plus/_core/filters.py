"""Filters on store values and on metadata. Comparisons are typed: true is not 1, and text is not a number."""

import json
import operator
from collections.abc import Callable, Mapping
from typing import Any

from .errors import InputError
from .json_values import json_copy
from .text import digest

_MISSING = object()  # What a value holds under a key that it lacks. It equals null, but $ne never matches it.
_RANGES: dict[str, Callable[[Any, Any], bool]] = {
    "$gt": operator.gt,
    "$gte": operator.ge,
    "$lt": operator.lt,
    "$lte": operator.le,
}
_OPERATORS = ("$eq", "$ne", *_RANGES)


class Filter:
    """Conditions on top-level keys, all of which must hold. A key is literal; nest a dict to go deeper."""

    def __init__(self, given: object, max_depth: int) -> None:
        if not isinstance(given, Mapping | None):
            raise InputError(f"A filter must be a dict, not {type(given).__name__}.")
        self._conditions: dict[str, Any] = json_copy(given or {}, max_depth, "the filter")
        for key in self._conditions:
            if key.startswith("$"):
                raise InputError(f"Unsupported filter {key!r}. Operators go under a key: {{'age': {{'$gt': 3}}}}.")
        _check(self._conditions)

    @property
    def conditions(self) -> Mapping[str, Any]:
        return self._conditions

    @property
    def fingerprint(self) -> str:
        """The same for equal filters, and it shows none of their values."""
        return digest(json.dumps(self._conditions, sort_keys=True))

    def matches(self, value: dict[str, Any]) -> bool:
        return _matches(value, self._conditions)

    def matches_on(self, key: str, value: dict[str, Any]) -> bool:
        """Whether the condition on this one key holds."""
        return _matches(value.get(key, _MISSING), self._conditions[key])


def comparisons_in(condition: object) -> list[tuple[Callable[[Any, Any], Any], Any]]:
    """One key's condition as operators and operands, if only a number or a string can meet it. Otherwise nothing."""
    if json_type(condition) in (float, str):
        return [(operator.eq, condition)]
    if isinstance(condition, dict) and condition.keys() <= _RANGES.keys():
        return [(_RANGES[name], operand) for name, operand in condition.items()]
    return []


def _has_operators(wanted: dict[str, Any]) -> bool:
    return any(key.startswith("$") for key in wanted)


def _check(wanted: object) -> None:
    if not isinstance(wanted, dict):
        return
    if not _has_operators(wanted):
        for nested in wanted.values():
            _check(nested)
        return
    for name, operand in wanted.items():
        if name not in _OPERATORS:
            raise InputError(f"Unsupported filter operator {name!r}. Use $eq, $ne, $gt, $gte, $lt or $lte.")
        if name in _RANGES and json_type(operand) not in (float, str):
            raise InputError(f"The filter operator {name} needs a number or a string, not {operand!r}.")


def json_type(value: object) -> type:
    """JSON has one type of number, for which `float` stands here, and a boolean is not one."""
    if isinstance(value, bool):
        return bool
    if isinstance(value, int):
        return float
    return type(value)


def _matches(value: Any, wanted: Any) -> bool:
    if not isinstance(wanted, dict):
        return _equal(value, wanted)
    if _has_operators(wanted):
        return all(_compare(value, name, operand) for name, operand in wanted.items())
    if not isinstance(value, dict):
        return False
    return all(_matches(value.get(key, _MISSING), nested) for key, nested in wanted.items())


def _compare(value: Any, name: str, operand: Any) -> bool:
    if name == "$eq":
        return _equal(value, operand)
    if name == "$ne":
        return value is not _MISSING and not _equal(value, operand)
    return json_type(value) is json_type(operand) and _RANGES[name](value, operand)


def _equal(value: Any, wanted: Any) -> bool:
    if value is _MISSING:
        return wanted is None
    if isinstance(value, dict) and isinstance(wanted, dict):
        return value.keys() == wanted.keys() and all(_equal(value[key], wanted[key]) for key in value)
    if isinstance(value, list) and isinstance(wanted, list):
        return len(value) == len(wanted) and all(map(_equal, value, wanted))
    if isinstance(value, bool) != isinstance(wanted, bool):  # In Python, True == 1.
        return False
    return bool(value == wanted)
