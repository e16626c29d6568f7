"""From the `location` that a user gives to open, migrated databases."""

import os
from contextlib import ExitStack, closing
from pathlib import Path
from typing import NamedTuple

from .._core.errors import InputError, StorageError
from . import rekeying
from .addresses import Address, is_postgres, refuse_as_folder
from .base import Database
from .cipher import Key
from .sqlite import Sqlite


class Location(NamedTuple):
    """A memory's two databases. `folder` is None on Postgres."""

    records: Database
    threads: Database
    folder: Path | None
    name: str  # The folder, or the URL without its password.

    def backup(self, target: Path) -> None:
        """Each database is copied as of one moment. Chroma is left out, since it is rebuilt from the vectors."""
        if not isinstance(self.records, Sqlite) or not isinstance(self.threads, Sqlite):
            raise InputError("This memory is in Postgres. Back it up with: pg_dump --schema=langmem_plus")
        if target.resolve().is_relative_to(self.records.path.parent.resolve()):
            raise InputError(f"{target} is inside the memory's folder, where erasure would miss it. Name one outside.")
        try:
            target.mkdir(0o700, parents=True, exist_ok=True)
            if any(target.iterdir()):
                raise InputError(f"{target} is not empty. Name a new folder for the backup.")
            self.threads.copy_to(target)
            self.records.copy_to(target)
        except OSError as error:
            raise StorageError(f"Can't write a backup to {target}: {error.strerror}.") from error

    def close(self) -> None:
        self.records.close()
        self.threads.close()


def open_location(location: str | os.PathLike[str], *, create: bool = True, key: Key | None = None) -> Location:
    if is_postgres(location):
        if key:
            raise InputError(
                "A key encrypts a folder, and this memory is in Postgres. Give no key: encrypt the server's storage, "
                "and connect with sslmode=verify-full."
            )
        return _open_postgres(str(location), create=create)
    return _open_folder(folder_of(location), create=create, key=key)


def folder_of(location: str | os.PathLike[str]) -> Path:
    path = os.fspath(location) if isinstance(location, str | os.PathLike) else ""
    if not path:
        raise InputError("The location must be a folder's path, such as './memory', or a postgresql:// URL.")
    if not os.path.isdir(path):  # noqa: PTH112 - Path.is_dir can raise, with the path in its message
        refuse_as_folder(path)
    if location == ":memory:":
        raise InputError("A memory is kept in a folder. For one that does not last, use Memory.temporary().")
    return Path(location).expanduser()


def _open_folder(folder: Path, *, create: bool, key: Key | None) -> Location:
    with ExitStack() as on_failure:
        try:
            folder = folder.resolve()
            records = on_failure.enter_context(closing(Sqlite(folder / rekeying.RECORDS, "memory", key)))
            threads = on_failure.enter_context(closing(Sqlite(folder / rekeying.THREADS, "threads", key)))
            rekeying.settle(folder)
            # Both are checked before either is written, so that a foreign or newer file leaves the folder as it was.
            outdated = [database for database in (records, threads) if not database.is_current()]
            if outdated:
                _require_both_or_neither(records, threads)
            if not create and not records.path.exists():
                raise StorageError(f"There is no memory in {folder}. Check the path.")
            folder.mkdir(0o700, parents=True, exist_ok=True)
            if not os.access(folder, os.W_OK | os.X_OK):
                raise PermissionError(0, "it is not writable")
        except (OSError, ValueError) as error:
            reason = "it is a file" if isinstance(error, FileExistsError) else getattr(error, "strerror", error)
            message = f"Can't keep a memory in {folder}: {reason}. Choose a folder that you can write."
            raise StorageError(message) from error
        for database in outdated:
            database.migrate()
        on_failure.pop_all()
    return Location(records=records, threads=threads, folder=folder, name=str(folder))


def _require_both_or_neither(records: Sqlite, threads: Sqlite) -> None:
    """Refuse half a memory. Without the records no thread has an owner, and anyone could take it.

    A new memory gets its records' tables, then its threads' file, and then its first rows. Each test looks at the later
    step first, so a making that is under way in another process, or was killed, passes.
    """
    if threads.path.exists() and records.is_blank():
        raise _half_error(records, f"move {threads.path.name} away, which starts an empty memory")
    if _has_been_used(records) and threads.is_blank():
        raise _half_error(threads, f"copy in the {threads.path.name} of a new memory, which has no threads")


def _has_been_used(records: Sqlite) -> bool:
    if records.is_blank():
        return False
    with records.read(snapshot=False) as tx:
        return bool(tx.value("SELECT EXISTS (SELECT 1 FROM settings) OR EXISTS (SELECT 1 FROM scopes)"))


def _half_error(lost: Sqlite, last_resort: str) -> StorageError:
    return StorageError(
        f"{lost.path} is {'empty' if lost.path.exists() else 'missing'}, but the memory's other file is there. "
        f"Put it back, or restore the folder from a backup. Failing that, {last_resort}. Nothing was changed."
    )


def _open_postgres(url: str, *, create: bool) -> Location:
    try:
        from .postgres import Postgres
    except ImportError as error:
        raise InputError("Postgres needs the postgres extra: install langmem-plus[postgres].") from error

    address = Address(url)
    records = Postgres(address, "memory")
    threads = Postgres(address, "threads")
    location = Location(records=records, threads=threads, folder=None, name=str(address))
    try:
        if not create and not records.exists():
            raise StorageError(f"There is no memory in {address}. Check the URL.")
        outdated = [database for database in (records, threads) if not database.is_current()]
        for database in outdated:
            database.migrate()
    except BaseException:
        location.close()
        raise
    return location
