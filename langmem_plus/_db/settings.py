"""Small JSON values that belong to the memory as a whole."""

import json
from typing import Any

from .base import Tx


def get(tx: Tx, name: str) -> Any:
    stored = tx.value("SELECT value FROM settings WHERE name = ?", name)
    return None if stored is None else json.loads(stored)


def put(tx: Tx, name: str, value: object) -> None:
    sql = "INSERT INTO settings VALUES (?, ?) ON CONFLICT (name) DO UPDATE SET value = excluded.value"
    tx.run(sql, name, json.dumps(value))


def put_first(tx: Tx, name: str, value: object) -> Any:
    """Store the value unless there is one, and return the one that stands."""
    tx.run("INSERT INTO settings VALUES (?, ?) ON CONFLICT DO NOTHING", name, json.dumps(value))
    return get(tx, name)


def hold(tx: Tx, name: str) -> Any:
    """Read a value and keep others from changing it until this transaction ends."""
    stored = tx.value("SELECT value FROM settings WHERE name = ?" + (" FOR SHARE" if tx.postgres else ""), name)
    return None if stored is None else json.loads(stored)


def remove(tx: Tx, name: str, *, if_value: object = None) -> None:
    if if_value is None:
        tx.run("DELETE FROM settings WHERE name = ?", name)
    else:
        tx.run("DELETE FROM settings WHERE name = ? AND value = ?", name, json.dumps(if_value))
