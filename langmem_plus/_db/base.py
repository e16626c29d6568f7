"""What the rest of the library needs from a database.

SQL is written once, for both dialects: `?` binds a value, and `IN ??` binds a list.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any, TypeVar

from .._core.errors import InputError, StorageError

T = TypeVar("T")


class Tx(ABC):
    """One transaction."""

    postgres = False

    @abstractmethod
    def _execute(self, sql: str, params: Sequence[object]) -> Any: ...

    @abstractmethod
    def many(self, sql: str, rows: Iterable[Sequence[object]]) -> None:
        """Execute a statement once for each row of values."""

    @abstractmethod
    def run_verbatim(self, sql: str) -> None:
        """Execute a statement that binds nothing, and so may have `?` or `%` in its literals."""

    def key(self, column: str) -> str:
        """What is indexed of a column whose text may have any length. On Postgres, that is its hash."""
        return column

    def equals(self, column: str) -> str:
        """`column = ?`, in the form that the index on such a `key` serves."""
        return f"{column} = ?"

    def among(self, column: str) -> str:
        """The same for `column IN ??`."""
        return f"{column} IN ??"

    def run(self, sql: str, *params: object) -> int:
        """Execute a statement and count the rows that it changed."""
        return int(self._execute(sql, params).rowcount)

    def all(self, sql: str, *params: object) -> list[Any]:
        rows: list[Any] = self._execute(sql, params).fetchall()
        return rows

    def one(self, sql: str, *params: object) -> Any:
        """The first row, or None."""
        rows = self.all(sql, *params)
        return rows[0] if rows else None

    def value(self, sql: str, *params: object) -> Any:
        """The first column of the first row, or None."""
        row = self.one(sql, *params)
        return None if row is None else row[0]

    def stream(self, sql: str) -> Iterator[Any]:
        """The rows of a whole table, without holding them all."""
        yield from self._execute(sql, ())

    def column(self, sql: str, *params: object) -> list[Any]:
        return [row[0] for row in self.all(sql, *params)]


class Database(ABC):
    """A pool of connections to one part of a memory: its records, or its threads."""

    is_remote = False

    @abstractmethod
    def read(self, *, snapshot: bool = True) -> AbstractContextManager[Tx]:
        """A read. Without `snapshot`, which costs a little, each statement sees the latest commit."""

    @abstractmethod
    def write(self) -> AbstractContextManager[Tx]:
        """A transaction that commits on success and leaves no trace otherwise."""

    def write_together(self, work: Callable[[Tx], T]) -> T:
        """A write that may share its commit with other threads' writes. `work` may be run more than once."""
        with self.write() as tx:
            return work(tx)

    @abstractmethod
    def exclusive(self, name: str, *, wait: bool = True) -> AbstractContextManager[bool]:
        """A lock among all processes, which dies with its holder. Yields whether it was taken."""

    @abstractmethod
    def compact(self) -> None:
        """Rewrite the storage so that deleted rows leave no bytes behind, as far as the database allows."""

    def damage(self) -> list[str]:
        """What the database's own checks find wrong."""
        return []

    @abstractmethod
    def close(self) -> None: ...


def marks(count: int) -> str:
    """Placeholders for this many values."""
    return ", ".join("?" * count)


def refuse_newer(found: int, known: int, where: object) -> None:
    if found > known:
        raise StorageError(
            f"{where} has schema version {found}, written by a newer langmem-plus; this one knows up to {known}. "
            "Upgrade langmem-plus. Nothing was changed."
        )


def closed_error() -> StorageError:
    return StorageError("This Memory is closed. Make a new Memory for the same location to go on.")


def surrogate_error() -> InputError:
    return InputError("An id or key holds a lone surrogate, which can't be stored. Pass valid Unicode.")
