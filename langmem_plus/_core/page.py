"""The part of a listing that a caller asks for."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

from .filters import Filter
from .records import Kind, Outcome

T = TypeVar("T")

_NO_LIMIT = 2**62


@dataclass(frozen=True, kw_only=True)
class Page:
    where: Filter | None = None
    limit: int | None = None
    offset: int = 0

    @property
    def bounds(self) -> tuple[int, int]:
        """The values for `LIMIT ? OFFSET ?`."""
        limit = _NO_LIMIT if self.limit is None else min(self.limit, _NO_LIMIT)
        return limit, min(self.offset, _NO_LIMIT)

    def of(self, items: Sequence[T]) -> list[T]:
        """For a listing that the database can't work out."""
        return list(items[self.offset :][: self.limit])


EVERYTHING = Page()


class Wanted(NamedTuple):
    """Which records to list. What is left out sets no condition."""

    kinds: Sequence[Kind]
    states: Sequence[str] = ()  # With none, all but versions that have been superseded.
    session: str | None = None
    entities: Sequence[str] = ()
    attribute: str | None = None
    category: str | None = None
    outcomes: Sequence[Outcome] = ()
    since: int | None = None
    until: int | None = None
