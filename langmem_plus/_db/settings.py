"""Small JSON values that belong to the memory as a whole."""

import json
from typing import Any

from .base import Tx

_SELECT = "SELECT value FROM settings WHERE name = ?"


def get(tx: Tx, name: str) -> Any:
    return _decoded(tx.value(_SELECT, name))


def put(tx: Tx, name: str, value: object) -> None:
    sql = "INSERT INTO settings VALUES (?, ?) ON CONFLICT (name) DO UPDATE SET value = excluded.value"
    tx.run(sql, name, json.dumps(value))


def put_first(tx: Tx, name: str, value: object) -> Any:
    """Store the value unless there is one, and return the one that stands."""
    tx.run("INSERT INTO settings VALUES (?, ?) ON CONFLICT DO NOTHING", name, json.dumps(value))
    return get(tx, name)


def hold(tx: Tx, name: str) -> Any:
    """Read a value and keep others from changing it until this transaction ends."""
    sql = f"{_SELECT} FOR SHARE" if tx.postgres else _SELECT  # SQLite has one writer at a time anyway.
    return _decoded(tx.value(sql, name))


def lock(tx: Tx, name: str) -> Any:
    """Read a value in order to change it. Others who would do so wait until this transaction ends."""
    sql = f"{_SELECT} FOR UPDATE" if tx.postgres else _SELECT
    return _decoded(tx.value(sql, name))


def remove(tx: Tx, name: str, *, if_value: object = None) -> None:
    if if_value is None:
        tx.run("DELETE FROM settings WHERE name = ?", name)
    else:
        tx.run("DELETE FROM settings WHERE name = ? AND value = ?", name, json.dumps(if_value))


def _decoded(stored: str | None) -> Any:
    return None if stored is None else json.loads(stored)
