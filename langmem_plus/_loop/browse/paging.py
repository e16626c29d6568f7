"""A page of a list, with the size of the whole."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from ..._core.page import Page

T = TypeVar("T")


@dataclass(frozen=True, kw_only=True)
class Paged(Generic[T]):
    total: int
    size: int
    offset: int
    items: Sequence[T]


def paged(total: int, page: Page, read: Callable[[Page], Sequence[T]]) -> Paged[T]:
    """A list can shrink while it is looked at, so a page past its end becomes its last."""
    size = page.limit or max(total, 1)
    offset = page.offset if page.offset < total else max(total - 1, 0) // size * size
    items = read(Page(limit=size, offset=offset)) if total else []
    return Paged(total=total, size=size, offset=offset, items=items)


def page_of(items: Sequence[T], page: Page) -> Paged[T]:
    """For a list that the database can't work out."""
    return paged(len(items), page, lambda part: part.of(items))
