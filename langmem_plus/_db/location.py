"""From the `location` that a user gives to open, migrated databases."""

import os
from pathlib import Path
from typing import NamedTuple

from .._core.errors import InputError, StorageError
from .base import Database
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


def is_postgres(location: object) -> bool:
    return isinstance(location, str) and location.startswith(("postgresql://", "postgres://"))


def open_location(location: str | os.PathLike[str], *, create: bool = True) -> Location:
    if is_postgres(location):
        return _open_postgres(str(location), create=create)
    path = os.fspath(location) if isinstance(location, str | os.PathLike) else ""
    if not path or "://" in path:
        raise InputError("The location must be a folder's path, such as './memory', or a postgresql:// URL.")
    if location == ":memory:":
        raise InputError("A memory is kept in a folder. For one that does not last, use Memory.temporary().")
    return _open_folder(Path(location).expanduser(), create=create)


def _open_folder(folder: Path, *, create: bool) -> Location:
    try:
        folder = folder.resolve()
        records = Sqlite(folder / "memory.sqlite3", "memory")
        threads = Sqlite(folder / "threads.sqlite3", "threads")
        if not create and not records.path.exists():
            raise StorageError(f"There is no memory in {folder}. Check the path.")
        # Both are checked before either is written, so that a foreign or newer file leaves the folder as it was.
        outdated = [database for database in (records, threads) if not database.is_current()]
        folder.mkdir(0o700, parents=True, exist_ok=True)
        if not os.access(folder, os.W_OK | os.X_OK):
            raise PermissionError(0, "it is not writable")
    except (OSError, ValueError) as error:
        reason = "it is a file" if isinstance(error, FileExistsError) else getattr(error, "strerror", error)
        raise StorageError(f"Can't keep a memory in {folder}: {reason}. Choose a folder that you can write.") from error
    for database in outdated:
        database.migrate()
    return Location(records=records, threads=threads, folder=folder, name=str(folder))


def _open_postgres(url: str, *, create: bool) -> Location:
    try:
        from .postgres import Address, Postgres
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
