"""Whole rows of a thread's tables, by column name, for the work that treats all of those tables alike."""

from collections.abc import Iterable
from typing import Any

from . import checkpoints
from .base import Tx

ThreadRow = dict[str, Any]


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
