"""Copying a whole memory from a folder into Postgres, row for row."""

import hashlib
from collections.abc import Callable, Iterable
from itertools import islice
from typing import Any, NamedTuple

from .._core.errors import InputError, StorageError
from . import places, settings
from .base import Tx, marks
from .location import Location
from .places import Place

_BATCH = 2000


class _Checksum(NamedTuple):
    rows: int
    total: int  # The sum of the rows' hashes, so that their order does not matter.


def move(source: Location, target: Location, report: Callable[[str], None]) -> dict[str, int]:
    """Returns each table's row count. Nothing is committed until every table has been read back and found equal."""
    if source.folder is None or target.folder is not None:
        raise InputError("A memory moves from a folder to a postgresql:// URL.")
    counts = {}
    with (
        source.records.write() as records,  # Held for writing, so that nothing is added while it is copied.
        source.threads.write() as threads,
        target.records.write() as new_records,
        target.threads.write() as new_threads,
    ):
        _require_empty(new_records)
        new_records.run("DELETE FROM settings")
        ends = {"memory": (records, new_records), "threads": (threads, new_threads)}
        for place in places.PLACES:
            report(place.table)
            counts[place.table] = _copy(place, *ends[place.part])
        _detach_from_embedded_chroma(new_records)
    return counts


def _require_empty(target: Tx) -> None:
    for table in ("scopes", "items", "threads"):
        if target.one(f"SELECT 1 FROM {table} LIMIT 1"):
            raise InputError("That database already holds a memory. Move into an empty one, or add ?schema=a_new_name.")


def _copy(place: Place, source: Tx, target: Tx) -> int:
    """Copy one table, check it, and count its rows."""
    table, columns = place.table, ", ".join(place.columns)
    select = f"SELECT {columns} FROM {table}"
    rows = source.stream(select)
    while batch := list(islice(rows, _BATCH)):
        target.many(f"INSERT INTO {table} ({columns}) VALUES ({marks(len(place.columns))})", batch)
    written = _checksum(source.stream(select))
    if _checksum(target.stream(select)) != written:
        raise StorageError(f"The table {table} did not read back as it was written. Nothing was moved.")
    _continue_numbering(table, source, target)
    target.run(f"ANALYZE {table}")
    return written.rows


def _continue_numbering(table: str, source: Tx, target: Tx) -> None:
    """Have new rows numbered from where the folder left off, so that no deleted row's number is used again."""
    if last := source.value("SELECT seq FROM sqlite_sequence WHERE name = ?", table):
        key = source.value("SELECT name FROM pragma_table_info(?) WHERE pk = 1", table)
        target.all("SELECT setval(pg_get_serial_sequence(?, ?), ?)", table, key, last)


def _detach_from_embedded_chroma(target: Tx) -> None:
    """The folder's own Chroma stays behind."""
    settings.remove(target, "chroma_build")
    setup = settings.get(target, "setup") or {}
    settings.put(target, "setup", setup | {"embedded": False})


def _checksum(rows: Iterable[Any]) -> _Checksum:
    count = total = 0
    for row in rows:
        count += 1
        total += int.from_bytes(hashlib.blake2b(repr(tuple(row)).encode()).digest())
    return _Checksum(rows=count, total=total)
