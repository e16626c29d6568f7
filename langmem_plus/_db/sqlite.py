"""The SQLite dialect: one file in WAL mode, shared by any number of threads and processes."""

import json
import sqlite3
import threading
import time
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar, cast

from filelock import FileLock, Timeout

from .._core.errors import StorageError
from .._core.process import PerProcess
from . import migrations, places
from .base import Database, Tx, closed_error, marks, refuse_newer, surrogate_error
from .cipher import Key
from .commit_queue import CommitQueue
from .forks import forks
from .sqlite_errors import BUSY, DAMAGED, FOREIGN, PATIENCE
from .sqlite_file import SqliteFile
from .sqlite_statistics import describe_indexes

_APPLICATION_ID = 0x4C4D454D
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


@lru_cache(maxsize=1024)
def _translate(sql: str) -> str:
    return sql.replace("IN ??", "IN (SELECT value FROM json_each(?))")


def _with_lists(sql: str, params: Sequence[object]) -> tuple[str, Sequence[object]]:
    """Bind each list as JSON. Older SQLites cut a JSON string at a NUL, so lists that have one are spelled out."""
    as_json = {place: json.dumps(param) for place, param in enumerate(params) if isinstance(param, list)}
    if not any(r"\u0000" in text for text in as_json.values()):
        return _translate(sql), [as_json.get(place, param) for place, param in enumerate(params)]
    values: list[object] = []
    for param in params:
        if isinstance(param, list):
            sql = sql.replace("??", f"({marks(len(param))})", 1)
            values += param
        else:
            values.append(param)
    return sql, values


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
        file = self._database.file
        try:
            if error is None and self._begin:
                self._connection.commit()
        except file.failures as failure:
            error = failure
        finally:
            if self._connection is not None:
                self._database._give_back(self._connection)
            forks.leave()
            if self._writer:
                self._writer.release()
        if isinstance(error, UnicodeEncodeError):
            raise surrogate_error() from error
        if isinstance(error, file.failures):
            raise file.translated(error) from None
        if error is None and self._writer:
            file.check_in_place()  # A write is acknowledged only if the file was still there when it ended.

    def _execute(self, sql: str, params: Sequence[object]) -> Any:
        if "??" in sql:
            sql, params = _with_lists(sql, params)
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

    def __init__(self, path: Path, part: migrations.Part, key: Key | None = None) -> None:
        self.path = path
        self.file = SqliteFile(path, key)
        self._part = part
        self._closed = False
        self._idle: list[sqlite3.Connection] = []
        self._writer = threading.Lock()  # Threads queue here; SQLite's own wait polls, and is unfair.
        weakref.finalize(self, _close_all, self._idle)
        self._together = PerProcess(CommitQueue[_Queued])
        forks.watch(self)

    def before_fork(self) -> None:
        _close_all(self._idle)

    def after_fork(self) -> None:
        self._writer = threading.Lock()

    def is_blank(self) -> bool:
        """Whether the file is missing or holds no tables."""
        if self.file.is_empty():
            return True
        with self.read(snapshot=False) as tx:
            return not tx.value("SELECT count(*) FROM sqlite_master")

    def is_current(self) -> bool:
        """Whether the schema is in place. Raises, without writing, if the file is foreign or newer."""
        if self.file.is_empty():
            return False
        with self.read(snapshot=False) as tx:
            journal = tx.value("PRAGMA journal_mode")  # A backup is not yet in WAL mode.
            application, version, tables = tx.one(
                "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
            )
        if tables and application != _APPLICATION_ID:
            raise StorageError(f"{self.path} belongs to another program. {FOREIGN}")
        refuse_newer(version, migrations.latest(self._part), self.path)
        return bool(version == migrations.latest(self._part) and journal == "wal")

    def migrate(self) -> None:
        with self.exclusive("migrate"):
            with self.file.errors(), suppress(FileExistsError):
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
            self._give_back(self._take())  # An open connection keeps a change of key from starting.

    def read(self, *, snapshot: bool = True) -> AbstractContextManager[Tx]:
        return _SqliteTx(self, "BEGIN" if snapshot else None)

    def write(self) -> AbstractContextManager[Tx]:
        return _SqliteTx(self, _WRITE)

    def write_together(self, work: Callable[[Tx], T]) -> T:
        # Whoever gets to commit next takes along all the work that has queued up, so that one sync serves it all.
        mine = _Queued(work)
        self._together.get().join(mine, commit=self._commit_together)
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
        self.file.check_in_place()  # Taking the lock would make a deleted folder anew.
        lock = FileLock(self.path.with_name(f".{name}.lock"), mode=0o600)
        with self.file.errors(), suppress(Timeout):
            lock.acquire(blocking=wait, poll_interval=0.01)
        try:
            yield lock.is_locked
        finally:
            lock.release()

    def compact(self) -> None:
        # secure_delete alone leaves stale copies of rows in rebalanced pages, and the log keeps old pages.
        with self._writer, self.read(snapshot=False) as tx:
            tx.run("VACUUM")
        deadline = time.monotonic() + PATIENCE
        while not self._truncate_log():
            if time.monotonic() > deadline:
                raise StorageError(f"Can't clear the log of {self.path}. {BUSY}")
            time.sleep(0.05)

    def _truncate_log(self) -> bool:
        with self.read(snapshot=False) as tx:
            tx.all("PRAGMA wal_checkpoint(PASSIVE)")  # The bulk of the copying, while writers go on.
            tx.all("PRAGMA busy_timeout = 200")  # Writers wait while this waits for readers.
            try:
                return not tx.value("PRAGMA wal_checkpoint(TRUNCATE)")
            finally:
                tx.all(f"PRAGMA busy_timeout = {PATIENCE * 1000}")

    def damage(self) -> list[str]:
        try:
            with self.read() as tx:
                found = [line for line in tx.column(f"PRAGMA integrity_check({_FAULTS_SHOWN})") if line != "ok"]
                orphaned = tx.column("PRAGMA foreign_key_check")[:_FAULTS_SHOWN]
                found += [f"a row of {table} has lost its owner" for table in orphaned]
                if not found:
                    _read_every_row(tx, self._part)
        except StorageError as error:
            return [str(error)]
        return [f"{self.path.name}: {line}. {DAMAGED}" for line in found]

    def copy_to(self, folder: Path) -> None:
        (folder / self.path.name).touch(0o600)
        with self.read(snapshot=False) as tx:
            tx.run("VACUUM INTO ?", str(folder / self.path.name))

    def close(self) -> None:
        self._closed = True
        with forks:
            _close_all(self._idle)
        self.file.release()

    def _give_back(self, connection: sqlite3.Connection) -> None:
        if connection.in_transaction:
            with suppress(*self.file.failures):
                connection.rollback()
        if connection.in_transaction or self._closed or len(self._idle) >= _IDLE_CONNECTIONS:
            connection.close()
        else:
            self._idle.append(connection)

    def _take(self) -> sqlite3.Connection:
        if self._closed:
            raise closed_error()
        self.file.check_in_place()
        with suppress(IndexError):
            return self._idle.pop()
        return self.file.connect()


def _read_every_row(tx: Tx, part: migrations.Part) -> None:
    """SQLite's own check passes over text and column names that damage has changed. Reading them raises."""
    for place in places.PLACES:
        if place.part == part:
            for _ in tx.stream(f"SELECT {', '.join(place.columns)} FROM {place.table}"):
                pass


def _close_all(idle: list[sqlite3.Connection]) -> None:
    with suppress(IndexError):  # Other threads may be taking connections too.
        while True:
            idle.pop().close()
