"""One database file: connecting to it, with its key if it has one, and noticing when it has gone."""

import os
import sqlite3
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from .._core.errors import StorageError
from . import cipher, sqlite_errors
from .cipher import Key
from .sqlite_errors import PATIENCE

# A folder beside the file. While it exists, it holds the files that a change of key is about to put in place.
SUCCESSORS = ".new-key-ready"
_OLDEST_SQLITE = (3, 35)  # The first with RETURNING.
_SETTINGS = (
    "PRAGMA synchronous = FULL; PRAGMA secure_delete = ON; PRAGMA foreign_keys = ON;"
    "PRAGMA journal_size_limit = 8000000; PRAGMA cache_size = -8000"
)

_in_use: "weakref.WeakValueDictionary[int, SqliteFile]" = weakref.WeakValueDictionary()


class SqliteFile:
    """Once connected, it stands for that very file, and not for whatever has its name later."""

    def __init__(self, path: Path, key: Key | None) -> None:
        self.path = path
        self._name = os.fspath(path)  # Every transaction looks it up, and a Path takes twice as long.
        self.key = key
        self._driver: Any = cipher.driver() if key else sqlite3
        # The driver raises UnicodeDecodeError when SQLite's message quotes damaged bytes.
        self.failures: tuple[type[Exception], ...] = (self._driver.Error, UnicodeDecodeError)
        self._identity: os.stat_result | None = None
        if self._driver.sqlite_version_info < _OLDEST_SQLITE:
            raise StorageError(
                f"langmem-plus needs SQLite 3.35 or later, and this Python has {self._driver.sqlite_version}. "
                "Use a Python that is built with a newer SQLite, or keep the memory in Postgres."
            )

    def is_empty(self) -> bool:
        """Whether it is missing, or has no bytes."""
        return not self.path.exists() or self.path.stat().st_size == 0

    def connect(self) -> sqlite3.Connection:
        self.check_in_place()
        with self.errors():
            identity = self._identity or self.path.stat()
            self._check_key_against_other_users()
            connection = self._open()
        self._identity = identity
        _in_use[id(self)] = self
        try:
            # The connection may have waited for a change of key, and then it has the old file.
            if (self.path.parent / SUCCESSORS).exists():
                raise sqlite_errors.replaced(self.path)
            self.check_in_place()
        except BaseException:
            connection.close()
            raise
        return connection

    def check_in_place(self) -> None:
        """SQLite goes on writing to a file that has been deleted, and those writes are lost."""
        if self._identity is not None and not self._is_in_place():
            raise sqlite_errors.replaced(self.path)

    def release(self) -> None:
        """Say that its connections are closed for good."""
        _in_use.pop(id(self), None)

    @contextmanager
    def errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise self.translated(error) from error
        except self.failures as error:
            raise self.translated(error) from None

    def translated(self, error: BaseException) -> StorageError:
        return sqlite_errors.translated(error, self.path, encrypted=self.key is not None)

    def _open(self) -> sqlite3.Connection:
        connection: sqlite3.Connection = self._driver.connect(
            f"{self.path.as_uri()}?mode=rw",
            uri=True,
            timeout=PATIENCE,
            isolation_level=None,
            check_same_thread=False,
            cached_statements=256,
        )
        try:
            if self.key:
                cipher.unlock(connection, self.key.literal(self._salt()))
            connection.executescript(_SETTINGS)
        except BaseException:
            connection.close()
            raise
        return connection

    def _salt(self) -> bytes | None:
        if self.is_empty():
            return None
        salt = cipher.salt_of(self.path)
        if salt is None:
            raise sqlite_errors.not_encrypted(self.path)
        return salt

    def _check_key_against_other_users(self) -> None:
        """Refuse without opening the file: SQLite and SQLCipher in one process would drop each other's locks on it."""
        for other in users_of(self.path):
            if self.key and not other.key:
                raise sqlite_errors.not_encrypted(self.path)
            if other.key and not self.key:
                raise sqlite_errors.unreadable(self.path, has_key=False)

    def _is_in_place(self) -> bool:
        try:
            return self._identity is not None and os.path.samestat(self._identity, os.stat(self._name))  # noqa: PTH116
        except (FileNotFoundError, NotADirectoryError):
            return False
        except OSError as error:
            raise self.translated(error) from None


def users_of(path: Path) -> list[SqliteFile]:
    """Those in this process that have the file open."""
    files = [reference() for reference in _in_use.valuerefs()]
    return [file for file in files if file and file.path == path and file._is_in_place()]
