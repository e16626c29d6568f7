"""A scope's metadata as numbers, so that a filter is tried once for each distinct value, not for each record."""

import json
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._core import metadata
from .._core.filters import Filter, comparisons_in, json_type

Mask = NDArray[np.bool_]

_BYTES_A_CHAR = 10  # The text, its parsed form, and the numbers of its values.


class Verdicts(NamedTuple):
    """For each numbered column, whether some of its sources match, and whether all do."""

    some: Mask
    every: Mask


class _Key:
    """The values that the sources have under one key."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._numbers: dict[str, int] = {}  # By the JSON of each value.
        self._values: list[dict[str, Any]] = []  # Each is a source with this key alone, or with none.
        self._scalars: dict[type, dict[int, Any]] = {float: {}, str: {}}  # By type, and then by number.
        self._of_source = np.zeros(0, np.int32)

    def matching(self, sources: list[dict[str, Any]], where: Filter) -> Mask:
        """For each source, whether it meets the filter's condition on this key."""
        if new := sources[len(self._of_source) :]:
            self._of_source = np.append(self._of_source, [self._number(source) for source in new])
        matching: Mask = self._matching_values(where)[self._of_source]
        return matching

    def _matching_values(self, where: Filter) -> Mask:
        comparisons = comparisons_in(where.conditions[self._name])
        if not comparisons:
            return np.array([where.matches_on(self._name, value) for value in self._values])
        # The usual conditions are tried on all values at once. As objects, large integers stay exact.
        matching = np.ones(len(self._values), np.bool_)
        for compare, operand in comparisons:
            of_its_type = self._scalars[json_type(operand)]
            meets = np.zeros_like(matching)
            meets[list(of_its_type)] = compare(np.array(list(of_its_type.values()), object), np.array(operand, object))
            matching &= meets
        return matching

    def _number(self, source: dict[str, Any]) -> int:
        value = {self._name: source[self._name]} if self._name in source else {}
        number = self._numbers.setdefault(json.dumps(value), len(self._values))
        if number == len(self._values):
            self._values.append(value)
            held = value.get(self._name)
            if json_type(held) in self._scalars:
                self._scalars[json_type(held)][number] = held
        return number


class MetadataIndex:
    """Numbers each distinct `metadata` column. Nothing is parsed until a filter is used."""

    def __init__(self) -> None:
        self.nbytes = 0
        self._numbers: dict[str | None, int] = {}
        self._unparsed: list[str | None] = []
        self._sources: list[dict[str, Any]] = []
        self._starts = np.zeros(0, np.int64)  # Where each column's sources begin.
        self._keys: dict[str, _Key] = {}

    def number(self, column: str | None) -> int:
        if column not in self._numbers:
            self._numbers[column] = len(self._numbers)
            self._unparsed.append(column)
            self.nbytes += _BYTES_A_CHAR * len(column or "")
        return self._numbers[column]

    def verdicts(self, where: Filter) -> Verdicts:
        self._parse_new()
        matching = np.ones(len(self._sources), np.bool_)
        for name in where.conditions:
            matching &= self._keys.setdefault(name, _Key(name)).matching(self._sources, where)
        return Verdicts(
            some=np.logical_or.reduceat(matching, self._starts), every=np.logical_and.reduceat(matching, self._starts)
        )

    def _parse_new(self) -> None:
        starts = []
        for column in self._unparsed:
            starts.append(len(self._sources))
            self._sources += metadata.read(column)
        if starts:
            self._starts = np.append(self._starts, starts)
        self._unparsed = []
