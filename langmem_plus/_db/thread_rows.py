"""Whole rows of a thread's tables, by column name, for the work that treats all of those tables alike."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from .._core.text import digest
from . import checkpoints
from .base import Tx
from .checkpoints import Saved, Thread

ThreadRow = dict[str, Any]

# For each table, the columns of a serde's type and of its bytes.
_BODY = ("type", "body")
_SERIALISED = {
    "messages": [_BODY],
    "channel_values": [_BODY],
    "writes": [_BODY],
    "checkpoints": [_BODY, ("meta_type", "meta")],
}

LONGEST_NAME = 300  # Of a stored value. At four bytes a character, it leaves room in a row of a Postgres index.


def short_name(name: str) -> str:
    """What a value is stored under if its name is longer than that. This is part of the format."""
    return f"{name[:200]}:{digest(name)}"


def read(tx: Tx, table: str, thread_id: int) -> Iterator[ThreadRow]:
    """Each row is made when it is reached. Many objects that live long would set off a full garbage collection."""
    columns = _columns(table)
    return (dict(zip(columns, row, strict=True)) for row in checkpoints.rows(tx, table, thread_id))


def checkpoints_in_order(tx: Tx, thread_id: int) -> Iterator[tuple[str, Saved]]:
    """Each with its namespace, oldest first."""
    sql = f"SELECT ns, {', '.join(Saved._fields)} FROM checkpoints WHERE thread = ? ORDER BY id"
    return ((ns, Saved(*rest)) for ns, *rest in tx.all(sql, thread_id))


def refs_by_value(tx: Tx, thread_id: int) -> dict[tuple[str, str], str]:
    """The `refs` of each channel value that holds messages, by its namespace and name."""
    sql = "SELECT ns, name, refs FROM channel_values WHERE thread = ? AND refs IS NOT NULL"
    return {(ns, name): refs for ns, name, refs in tx.all(sql, thread_id)}


def write(tx: Tx, table: str, thread_id: int, rows: Iterable[ThreadRow], *, replace: bool = False) -> None:
    columns = _columns(table)
    cells = [[row[column] for column in columns] for row in rows]
    checkpoints.insert(tx, table, thread_id, cells, replace=replace)


def _columns(table: str) -> list[str]:
    columns, _ = checkpoints.TABLES[table]
    return columns.split(", ")


def count_checkpoints(tx: Tx, thread_id: int) -> int:
    return int(tx.value("SELECT count(*) FROM checkpoints WHERE thread = ?", thread_id))


def fingerprint(tx: Tx, thread: Thread) -> tuple[object, ...]:
    """It changes with any write to the thread. A rewrite renews the token, and all else adds a row or replaces one."""
    sizes = "SELECT count(*), sum(length(body)) FROM {} WHERE thread = ?"
    return (thread, *(tuple(tx.one(sizes.format(table), thread.id)) for table in ("checkpoints", "writes")))


def holding(tx: Tx, names: Sequence[str], clues: Sequence[str]) -> set[str]:
    """Those of the threads that have one of these strings in their bytes, or whose serde may hide its text."""
    has_clue = "position(? IN {column}) > 0" if tx.postgres else "instr({column}, ?) > 0"
    test = " OR ".join(["{kind} NOT IN ('msgpack', 'null')", *[has_clue] * len(clues)])
    found, params = [], []
    for table, columns in _SERIALISED.items():
        tests = " OR ".join(test.format(kind=kind, column=column) for kind, column in columns)
        found.append(f"EXISTS (SELECT 1 FROM {table} WHERE thread = threads.id AND ({tests}))")
        params += [clue.encode() for clue in clues] * len(columns)
    return set(tx.column(f"SELECT name FROM threads WHERE name IN ?? AND ({' OR '.join(found)})", list(names), *params))


def outer_metadata(tx: Tx, name: str) -> list[tuple[str, bytes]]:
    """The type and bytes of the metadata of a thread's first checkpoint, and of its latest."""
    sql = (
        "SELECT meta_type, meta FROM checkpoints WHERE thread = (SELECT id FROM threads WHERE name = ?) AND ns = ? "
        "ORDER BY id {} LIMIT 1"
    )
    return [row for order in ("ASC", "DESC") for row in tx.all(sql.format(order), name, checkpoints.ROOT_NS)]
