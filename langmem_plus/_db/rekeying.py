"""Encrypting a folder, changing its key, or decrypting it, so that a kill leaves both files under one key.

Copies under the new key are written to a draft folder. One rename of that folder decides the change. Whoever opens the
memory next discards a draft, or puts decided copies in place, and needs no key for either.
"""

import json
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock

from .._core.errors import StorageError
from . import cipher, sqlite_errors
from .cipher import Key
from .forks import forks
from .sqlite_file import SUCCESSORS, users_of

RECORDS = "memory.sqlite3"
THREADS = "threads.sqlite3"
_DRAFT = ".new-key-draft"
_WAIT_SECONDS = 1  # For a program that is just closing the memory.


def settle(folder: Path) -> None:
    """Wait for a change of key that is under way, or clear up after one that was killed."""
    if (folder / _DRAFT).exists() or (folder / SUCCESSORS).exists():
        with _lock(folder):
            _finish(folder)


def is_encrypted(folder: Path) -> bool:
    """For a folder that this process does not have open."""
    if users_of(folder / RECORDS):
        raise _in_use(folder)
    with forks:
        return cipher.salt_of(folder / RECORDS) is not None


def change_key(folder: Path, old: Key | None, new: Key | None, remove_chroma: Callable[[], None]) -> None:
    """`old` is known to open the memory. `remove_chroma` is called if it is being encrypted for the first time."""
    with _lock(folder):
        _finish(folder)
        try:
            with forks, ExitStack() as held:
                sources = {name: held.enter_context(_alone_with(folder / name, old)) for name in (RECORDS, THREADS)}
                (folder / _DRAFT).mkdir(0o700)
                for name, source in sources.items():
                    _copy(source, folder / name, new, leave_chroma=old is None and name == RECORDS)
                if old is None:
                    remove_chroma()
                _sync(folder / _DRAFT)
                (folder / _DRAFT).rename(folder / SUCCESSORS)
                _sync(folder)
        finally:
            _finish(folder)


def _lock(folder: Path) -> FileLock:
    return FileLock(folder / ".migrate.lock", mode=0o600, poll_interval=0.01)  # No migration runs meanwhile either.


@contextmanager
def _alone_with(path: Path, key: Key | None) -> Iterator[Any]:
    """A connection that shuts out all others. It can't be had while any other is open, even an idle one."""
    driver = cipher.driver()
    with closing(driver.connect(path, timeout=_WAIT_SECONDS, isolation_level=None)) as connection:
        try:
            if key:
                cipher.unlock(connection, key.literal(cipher.salt_of(path)))
            connection.executescript(
                "PRAGMA main.locking_mode = EXCLUSIVE; PRAGMA temp_store = MEMORY; BEGIN EXCLUSIVE; COMMIT;"
                "PRAGMA wal_checkpoint(TRUNCATE)"
            )
        except driver.Error as error:
            if sqlite_errors.code_of(error) == "SQLITE_BUSY":
                raise _in_use(path.parent) from None
            raise sqlite_errors.translated(error, path, encrypted=key is not None) from None
        yield connection


def _copy(source: Any, path: Path, key: Key | None, *, leave_chroma: bool) -> None:
    """Write the draft of the file at `path`, and check it."""
    draft = path.parent / _DRAFT / path.name
    draft.touch(0o600)
    try:
        source.execute("ATTACH ? AS draft KEY ?", (str(draft), key.literal() if key else ""))
        source.executescript("PRAGMA draft.journal_mode = OFF; PRAGMA draft.synchronous = OFF")  # Synced once, below.
        source.execute("SELECT sqlcipher_export('draft')").fetchall()
        for pragma in ("application_id", "user_version"):
            value = source.execute(f"PRAGMA main.{pragma}").fetchone()[0]
            source.execute(f"PRAGMA draft.{pragma} = {value}")
        if leave_chroma:
            _turn_off_embedded_chroma(source)
        is_sound = source.execute("PRAGMA draft.quick_check(1)").fetchone()[0] == "ok"
        is_whole = _row_counts(source, "draft") == _row_counts(source, "main")
        source.execute("DETACH draft")
    except (cipher.driver().Error, UnicodeDecodeError) as error:
        raise sqlite_errors.translated(error, path, encrypted=True) from None
    if not (is_sound and is_whole):
        raise StorageError(f"The copy of {path} did not read back whole. The key is unchanged. Run `doctor` on it.")
    _sync(draft)


def _turn_off_embedded_chroma(source: Any) -> None:
    """The command line follows this setting, and would write the vectors out in the clear again."""
    for (stored,) in source.execute("SELECT value FROM draft.settings WHERE name = 'setup'").fetchall():
        setup = json.loads(stored) | {"embedded": False}
        source.execute("UPDATE draft.settings SET value = ? WHERE name = 'setup'", (json.dumps(setup),))


def _row_counts(source: Any, schema: str) -> dict[str, int]:
    listing = f"SELECT name FROM {schema}.sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite%'"
    tables = [name for (name,) in source.execute(listing)]
    return {table: source.execute(f'SELECT count(*) FROM {schema}."{table}"').fetchone()[0] for table in tables}


def _finish(folder: Path) -> None:
    """Each step can be repeated."""
    if (folder / _DRAFT).exists():
        shutil.rmtree(folder / _DRAFT)
    if not (folder / SUCCESSORS).exists():
        return
    for name in (RECORDS, THREADS):
        successor = folder / SUCCESSORS / name
        if successor.exists():
            for suffix in ("-wal", "-shm", "-journal"):  # The old file's must not be applied to the new one.
                (folder / f"{name}{suffix}").unlink(missing_ok=True)
            successor.replace(folder / name)
    _sync(folder)
    shutil.rmtree(folder / SUCCESSORS)


def _sync(path: Path) -> None:
    """Have a file's bytes, or a folder's list of names, survive a power cut."""
    if os.name == "nt" and path.is_dir():  # Windows can't open a folder.
        return
    descriptor = os.open(path, os.O_RDONLY if path.is_dir() else os.O_RDWR)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _in_use(folder: Path) -> StorageError:
    return StorageError(f"The memory in {folder} is open. Stop all that use it, then try again. Nothing was changed.")
