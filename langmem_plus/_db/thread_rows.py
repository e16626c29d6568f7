"""Whole rows of a thread's tables, by column name, for the work that treats all of those tables alike."""

from collections.abc import Iterable, Sequence
from typing import Any

from . import checkpoints
from .base import Tx
from .checkpoints import Thread

ThreadRow = dict[str, Any]

# For each table, the columns of a serde's type and of its bytes.
_BODY = ("type", "body")
_SERIALISED = {
    "messages": [_BODY],
    "channel_values": [_BODY],
    "writes": [_BODY],
    "checkpoints": [_BODY, ("meta_type", "meta")],
}


def read(tx: Tx, table: str, thread_id: int) -> list[ThreadRow]:
    columns = _columns(table)
    return [dict(zip(columns, row, strict=True)) for row in checkpoints.rows(tx, table, thread_id)]


def write(tx: Tx, table: str, thread_id: int, rows: Iterable[ThreadRow], *, replace: bool = False) -> None:
    columns = _columns(table)
    cells = [[row[column] for column in columns] for row in rows]
    checkpoints.insert(tx, table, thread_id, cells, replace=replace)


def _columns(table: str) -> list[str]:
    columns, _ = checkpoints.TABLES[table]
    return columns.split(", ")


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
