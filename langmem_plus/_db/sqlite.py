"""The SQLite dialect: one file in WAL mode, shared by any number of threads and processes."""

import json
import sqlite3
import threading
import time
import weakref
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar, cast

from filelock import FileLock, Timeout

from .._core.errors import StorageError
from .._core.process import PerProcess
from . import migrations
from .base import Database, Tx, closed_error, refuse_newer, surrogate_error
from .forks import forks
from .sqlite_statistics import describe_indexes

_APPLICATION_ID = 0x4C4D454D
_PATIENCE = 300  # seconds that a writer waits for another; long enough for a purge of a very large file
_IDLE_CONNECTIONS = 8
_FAULTS_SHOWN = 5
_WRITE = "BEGIN IMMEDIATE"
T = TypeVar("T")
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
    """Holds a pooled connection while it is entered. Without `begin`, each statement commits by itself."""

    def __init__(self, database: "Sqlite", begin: str | None) -> None:
        self._database = database
        self._begin = begin
        self._writer = database._writer if begin is _WRITE else None
        self._connection: Any = None

    def __enter__(self) -> Tx:
        if self._writer:
            self._writer.acquire()
        try:
            forks.enter()
            self._connection = self._database._take()
            if self._begin:
                self._connection.execute(self._begin)
        except BaseException as error:
            self.__exit__(type(error), error, None)
            raise
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        try:
            if error is None and self._begin:
                self._connection.commit()
        except sqlite3.Error as failure:
            error = failure
        finally:
            if self._connection is not None:
                self._database._give_back(self._connection)
            forks.leave()
            if self._writer:
                self._writer.release()
        if isinstance(error, sqlite3.Error | UnicodeEncodeError):
            raise self._database._translated(error) from error

    def _execute(self, sql: str, params: Sequence[object]) -> Any:
        if "??" in sql:
            sql = _translate(sql)
            params = [json.dumps(param) if isinstance(param, list) else param for param in params]
        return self._connection.execute(sql, params)

    def run_verbatim(self, sql: str) -> None:
        self._connection.execute(sql)

    def many(self, sql: str, rows: Iterable[Sequence[object]]) -> None:
        self._connection.executemany(sql, rows)


@dataclass(slots=True)
class _Queued:
    """One thread's write, waiting to share a commit."""

    work: Callable[[Tx], object]
    done: bool = False
    result: object = None
    error: BaseException | None = None


class Sqlite(Database):
    """One database file, with a few idle connections kept for reuse."""

    def __init__(self, path: Path, part: migrations.Part) -> None:
        self.path = path
        self._part = part
        self._closed = False
        self._idle: list[sqlite3.Connection] = []
        self._writer = threading.Lock()  # Threads queue here; SQLite's own wait polls, and is unfair.
        weakref.finalize(self, _close_all, self._idle)
        self._together: PerProcess[tuple[deque[_Queued], threading.Lock]] = PerProcess(
            lambda: (deque(), threading.Lock())
        )
        forks.watch(self)

    def before_fork(self) -> None:
        _close_all(self._idle)

    def after_fork(self) -> None:
        self._writer = threading.Lock()

    def is_current(self) -> bool:
        """Whether the schema is in place. Raises, without writing, if the file is foreign or newer."""
        if not self.path.exists():
            return False
        with forks, self._errors(), closing(sqlite3.connect(self.path, timeout=_PATIENCE)) as connection:
            journal = connection.execute("PRAGMA journal_mode").fetchone()[0]  # A backup is not yet in WAL mode.
            application, version, tables = connection.execute(
                "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
            ).fetchone()
        if tables and application != _APPLICATION_ID:
            raise StorageError(f"{self.path} belongs to another program. {_FIXES['SQLITE_NOTADB']}")
        refuse_newer(version, migrations.latest(self._part), self.path)
        return bool(version == migrations.latest(self._part) and journal == "wal")

    def migrate(self) -> None:
        with self.exclusive("migrate"):
            with self._errors(), suppress(FileExistsError):
                self.path.touch(0o600, exist_ok=False)
            with self.read(snapshot=False) as tx:
                tx.all("PRAGMA journal_mode = WAL")
            with self.write() as tx:
                migrations.apply(tx, self._part, after=tx.value("PRAGMA user_version"), types=_TYPES)
                describe_indexes(tx)
                tx.run(f"PRAGMA application_id = {_APPLICATION_ID}")
                tx.run(f"PRAGMA user_version = {migrations.latest(self._part)}")
        with forks:
            _close_all(self._idle)  # A connection reads the statistics when it opens.

    def read(self, *, snapshot: bool = True) -> AbstractContextManager[Tx]:
        return _SqliteTx(self, "BEGIN" if snapshot else None)

    def write(self) -> AbstractContextManager[Tx]:
        return _SqliteTx(self, _WRITE)

    def write_together(self, work: Callable[[Tx], T]) -> T:
        # Whoever gets to commit next takes along all the work that has queued up, so that one sync serves it all.
        mine = _Queued(work)
        queue, turn = self._together.get()
        queue.append(mine)
        with turn:
            if not mine.done:
                self._commit_together([queue.popleft() for _ in range(len(queue))])
        if mine.error is not None:
            raise mine.error
        return cast(T, mine.result)

    def _commit_together(self, group: Sequence[_Queued]) -> None:
        try:
            with self.write() as tx:
                for queued in group:
                    queued.result = queued.work(tx)
        except BaseException as error:  # noqa: BLE001 - raised again by whoever queued the work
            can_retry_alone = len(group) > 1 and isinstance(error, Exception)  # Then only the culprit fails.
            for queued in group:
                if can_retry_alone:
                    self._commit_together([queued])
                else:
                    queued.error = error
        for queued in group:
            queued.done = True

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

    def damage(self) -> list[str]:
        try:
            with self.read() as tx:
                found = [line for line in tx.column(f"PRAGMA integrity_check({_FAULTS_SHOWN})") if line != "ok"]
                orphaned = tx.column("PRAGMA foreign_key_check")[:_FAULTS_SHOWN]
                found += [f"a row of {table} has lost its owner" for table in orphaned]
        except StorageError as error:
            return [str(error)]
        return [f"{self.path.name}: {line}" for line in found]

    def copy_to(self, folder: Path) -> None:
        (folder / self.path.name).touch(0o600)
        with self.read(snapshot=False) as tx:
            tx.run("VACUUM INTO ?", str(folder / self.path.name))

    def close(self) -> None:
        self._closed = True
        with forks:
            _close_all(self._idle)

    def _give_back(self, connection: sqlite3.Connection) -> None:
        if connection.in_transaction:
            with suppress(sqlite3.Error):
                connection.rollback()
        if connection.in_transaction or self._closed or len(self._idle) >= _IDLE_CONNECTIONS:
            connection.close()
        else:
            self._idle.append(connection)

    def _take(self) -> sqlite3.Connection:
        if self._closed:
            raise closed_error()
        try:
            return self._idle.pop()
        except IndexError:
            return self._connect()

    def _connect(self) -> sqlite3.Connection:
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
            return surrogate_error()
        # An extended code, such as SQLITE_IOERR_WRITE, has the fix of its first two words.
        code = "_".join(getattr(error, "sqlite_errorname", "SQLITE_CANTOPEN").split("_")[:2])
        return StorageError(f"Can't use {self.path}: {error}. {_FIXES.get(code, '')}".rstrip())


def _close_all(idle: list[sqlite3.Connection]) -> None:
    with suppress(IndexError):  # Other threads may be taking connections too.
        while True:
            idle.pop().close()
