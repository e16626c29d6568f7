"""A scope's metadata as numbers, so that a filter is tried once for each distinct value, not for each record."""

import json
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._core import metadata
from .._core.filters import Filter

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
        self._of_source = np.zeros(0, np.int32)

    def matching(self, sources: list[dict[str, Any]], where: Filter) -> Mask:
        """For each source, whether it meets the filter's condition on this key."""
        if new := sources[len(self._of_source) :]:
            self._of_source = np.append(self._of_source, [self._number(source) for source in new])
        wanted = where.conditions[self._name]
        matching: Mask
        if isinstance(wanted, str):  # The usual filter, which costs the same however many values there are.
            matching = self._of_source == self._numbers.get(json.dumps({self._name: wanted}), -1)
        else:
            matching = np.array([where.matches_on(self._name, value) for value in self._values])[self._of_source]
        return matching

    def _number(self, source: dict[str, Any]) -> int:
        value = {self._name: source[self._name]} if self._name in source else {}
        number = self._numbers.setdefault(json.dumps(value), len(self._values))
        if number == len(self._values):
            self._values.append(value)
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
