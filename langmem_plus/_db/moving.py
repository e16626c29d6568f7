"""Copying a whole memory from a folder into Postgres, row for row."""

import hashlib
from collections.abc import Callable, Iterable
from itertools import islice
from typing import Any

from .._core.errors import InputError, StorageError
from . import migrations, settings
from .base import Tx, marks
from .location import Location

_BATCH = 2000


def move(source: Location, target: Location, report: Callable[[str], None]) -> dict[str, int]:
    """Returns each table's row count. Nothing is committed until every table has been read back and found equal."""
    if source.folder is None or target.folder is not None:
        raise InputError("A memory moves from a folder to a postgresql:// URL.")
    # The source is held for writing, so that nothing is added to it while it is copied.
    with source.records.write() as records, source.threads.write() as threads:  # noqa: SIM117
        with target.records.write() as new_records, target.threads.write() as new_threads:
            held = [new_records.one(f"SELECT 1 FROM {table} LIMIT 1") for table in ("scopes", "items", "threads")]
            if any(held):
                raise InputError(
                    "That database already holds a memory. Move into an empty one, or add ?schema=a_new_name."
                )
            new_records.run("DELETE FROM settings")
            counts = _copy("memory", records, new_records, report) | _copy("threads", threads, new_threads, report)
            settings.remove(new_records, "chroma_build")
            settings.put(new_records, "setup", (settings.get(new_records, "setup") or {}) | {"embedded": False})
    return counts


def _copy(part: migrations.Part, source: Tx, target: Tx, report: Callable[[str], None]) -> dict[str, int]:
    counts = {}
    for table in migrations.tables(part):
        report(table)
        columns = source.column("SELECT name FROM pragma_table_info(?)", table)
        select = f"SELECT {', '.join(columns)} FROM {table}"
        rows = source.stream(select)
        while batch := list(islice(rows, _BATCH)):
            target.many(f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({marks(len(columns))})", batch)
        counts[table], checksum = _checksum(source.stream(select))
        if _checksum(target.stream(select)) != (counts[table], checksum):
            raise StorageError(f"The table {table} did not read back as it was written. Nothing was moved.")
        if last := source.value("SELECT seq FROM sqlite_sequence WHERE name = ?", table):
            target.all("SELECT setval(pg_get_serial_sequence(?, ?), ?)", table, columns[0], last)
        target.run(f"ANALYZE {table}")
    return counts


def _checksum(rows: Iterable[Any]) -> tuple[int, int]:
    count = total = 0
    for row in rows:
        count, total = count + 1, total + int.from_bytes(hashlib.blake2b(repr(tuple(row)).encode()).digest())
    return count, total
