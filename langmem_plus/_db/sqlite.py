"""The SQLite dialect: one file in WAL mode, shared by any number of threads and processes."""

import json
import os
import sqlite3
import threading
import time
import weakref
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from .._core.errors import InputError, StorageError
from . import migrations
from .base import Database, Tx, closed_error, refuse_newer

_APPLICATION_ID = 0x4C4D454D
_PATIENCE = 300  # seconds that a writer waits for another; long enough for a purge of a very large file
_IDLE_CONNECTIONS = 8
_TYPES = {
    "serial": "INTEGER PRIMARY KEY AUTOINCREMENT",
    "int": "INTEGER",
    "real": "REAL",
    "text": "TEXT",
    "blob": "BLOB",
    "clustered": "WITHOUT ROWID",
}
_FIXES = {
    "SQLITE_NOTADB": "It is not a langmem_plus database: choose another folder, or move that file away.",
    "SQLITE_CORRUPT": "The file is damaged: restore it from a backup.",
    "SQLITE_FULL": "The disk is full: free some space and try again. What was saved earlier is intact.",
    "SQLITE_IOERR": "Check that the disk has space and is healthy, then try again. What was saved earlier is intact.",
    "SQLITE_READONLY": "Make the folder and its files writable, or choose another folder.",
    "SQLITE_CANTOPEN": "Check that the folder exists and is writable, or choose another folder.",
    "SQLITE_BUSY": f"Another program has held it for over {_PATIENCE} s: close that program and try again.",
}


@lru_cache(maxsize=1024)
def _translate(sql: str) -> str:
    return sql.replace("IN ??", "IN (SELECT value FROM json_each(?))")


class _SqliteTx(Tx):
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection

    def _execute(self, sql: str, params: Sequence[object]) -> Any:
        if "??" in sql:
            sql, params = _translate(sql), [json.dumps(p) if isinstance(p, list) else p for p in params]
        return self._connection.execute(sql, params)

    def many(self, sql: str, rows: Iterable[Sequence[object]]) -> None:
        self._connection.executemany(sql, rows)


class Sqlite(Database):
    def __init__(self, path: Path, part: migrations.Part) -> None:
        self.path = path
        self._part = part
        self._closed = False
        self._idle: list[sqlite3.Connection] = []
        self._writer = threading.Lock()  # Threads queue here; SQLite's own wait polls, and is unfair.
        weakref.finalize(self, _close_all, self._idle)
        _forks.watch(self)

    def is_current(self) -> bool:
        """Whether the schema is in place. Raises, without writing, if the file is foreign or newer."""
        if not self.path.exists():
            return False
        with _forks, self._errors(), closing(sqlite3.connect(self.path, timeout=_PATIENCE)) as connection:
            application, version, tables = connection.execute(
                "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
            ).fetchone()
        if tables and application != _APPLICATION_ID:
            raise StorageError(f"{self.path} belongs to another program. {_FIXES['SQLITE_NOTADB']}")
        refuse_newer(version, migrations.latest(self._part), self.path)
        return bool(version == migrations.latest(self._part))

    def migrate(self) -> None:
        with self.exclusive("migrate"):
            with self._errors(), suppress(FileExistsError):
                self.path.touch(0o600, exist_ok=False)
            with self.read(snapshot=False) as tx:
                tx.all("PRAGMA journal_mode = WAL")
            with self.write() as tx:
                for statement in migrations.statements(self._part, tx.value("PRAGMA user_version"), _TYPES):
                    tx.run(statement)
                tx.run(f"PRAGMA application_id = {_APPLICATION_ID}")
                tx.run(f"PRAGMA user_version = {migrations.latest(self._part)}")

    def read(self, *, snapshot: bool = True) -> AbstractContextManager[Tx]:
        return self._transaction("BEGIN" if snapshot else None)

    @contextmanager
    def write(self) -> Iterator[Tx]:
        with self._writer, self._transaction("BEGIN IMMEDIATE") as tx:
            yield tx

    @contextmanager
    def exclusive(self, name: str, *, wait: bool = True) -> Iterator[bool]:
        if self._closed:
            raise closed_error()
        lock = FileLock(self.path.with_name(f".{name}.lock"), mode=0o600)
        with self._errors(), suppress(Timeout):
            lock.acquire(blocking=wait, poll_interval=0.01)
        try:
            yield lock.is_locked
        finally:
            lock.release()

    def compact(self) -> None:
        # secure_delete alone leaves stale copies of rows in rebalanced pages, and the log keeps old pages.
        with self._writer, self.read(snapshot=False) as tx:
            tx.run("VACUUM")
        deadline = time.monotonic() + _PATIENCE
        while not self._truncate_log():
            if time.monotonic() > deadline:
                raise StorageError(f"Can't clear the log of {self.path}. {_FIXES['SQLITE_BUSY']}")
            time.sleep(0.05)

    def _truncate_log(self) -> bool:
        with self.read(snapshot=False) as tx:
            tx.all("PRAGMA wal_checkpoint(PASSIVE)")  # The bulk of the copying, while writers go on.
            tx.all("PRAGMA busy_timeout = 200")  # Writers wait while this waits for readers.
            try:
                return not tx.value("PRAGMA wal_checkpoint(TRUNCATE)")
            finally:
                tx.all(f"PRAGMA busy_timeout = {_PATIENCE * 1000}")

    def close(self) -> None:
        self._closed = True
        with _forks:
            _close_all(self._idle)

    @contextmanager
    def _transaction(self, begin: str | None) -> Iterator[Tx]:
        with _forks:
            connection = self._take()
            try:
                if begin:
                    connection.execute(begin)
                yield _SqliteTx(connection)
                if begin:
                    connection.commit()
            except (sqlite3.Error, UnicodeEncodeError) as error:
                raise self._translated(error) from error
            finally:
                if connection.in_transaction or self._closed or len(self._idle) >= _IDLE_CONNECTIONS:
                    connection.close()  # Closing rolls back, and can't leave a transaction open.
                else:
                    self._idle.append(connection)

    def _take(self) -> sqlite3.Connection:
        if self._closed:
            raise closed_error()
        with suppress(IndexError):
            return self._idle.pop()
        with self._errors():
            connection = sqlite3.connect(
                f"{self.path.as_uri()}?mode=rw",
                uri=True,
                timeout=_PATIENCE,
                isolation_level=None,
                check_same_thread=False,
                cached_statements=256,
            )
            connection.executescript(
                "PRAGMA synchronous = FULL; PRAGMA secure_delete = ON; PRAGMA foreign_keys = ON;"
                "PRAGMA journal_size_limit = 8000000; PRAGMA cache_size = -8000"
            )
            return connection

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            raise self._translated(error) from error

    def _translated(self, error: Exception) -> Exception:
        if isinstance(error, UnicodeEncodeError):
            return InputError("An id or key holds a lone surrogate, which can't be stored. Pass valid Unicode.")
        code = "_".join(getattr(error, "sqlite_errorname", "SQLITE_CANTOPEN").split("_")[:2])
        return StorageError(f"Can't use {self.path}: {error}. {_FIXES.get(code, '')}".rstrip())


def _close_all(idle: list[sqlite3.Connection]) -> None:
    with suppress(IndexError):
        while True:
            idle.pop().close()


class _ForkGate:
    """Lets a fork through only while no connection is open.

    SQLite keeps a process-wide table of the file locks it holds. A child would inherit the table but not the locks,
    and could then corrupt the file, even through new connections.
    """

    def __init__(self) -> None:
        self._databases: weakref.WeakSet[Sqlite] = weakref.WeakSet()
        self._reset()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(before=self._drain, after_in_parent=self._reopen, after_in_child=self._reset)

    def watch(self, database: Sqlite) -> None:
        with self._changed:
            self._databases.add(database)

    def __enter__(self) -> None:
        me = threading.get_ident()
        with self._changed:
            while self._forking and me not in self._inside:
                self._changed.wait()
            self._inside.append(me)

    def __exit__(self, *_: object) -> None:
        with self._changed, suppress(ValueError):
            self._inside.remove(threading.get_ident())
            if self._forking:
                self._changed.notify_all()

    def _drain(self) -> None:
        with self._changed:
            self._forking += 1
            self._changed.wait_for(lambda: set(self._inside) <= {threading.get_ident()})
            for database in self._databases:
                _close_all(database._idle)

    def _reopen(self) -> None:
        with self._changed:
            self._forking -= 1
            self._changed.notify_all()

    def _reset(self) -> None:
        self._changed = threading.Condition()
        self._inside: list[int] = []
        self._forking = 0
        for database in self._databases:
            database._writer = threading.Lock()


_forks = _ForkGate()
