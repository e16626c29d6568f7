"""The store's items and their vectors."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from .._core.times import real_now
from .base import Tx, marks

_LIVE = "(expires_at IS NULL OR expires_at > ?)"
_COMPARISONS = {"$eq": "=", "$gt": ">=", "$gte": ">=", "$lt": "<=", "$lte": "<="}


class Stored(NamedTuple):
    namespace: str
    key: str
    created: int
    updated: int
    ttl: int | None
    expires_at: int | None
    fields: str | None
    embedder: str | None
    record_id: str | None
    promoted: int
    value: str
    id: int = 0


_COLUMNS = ", ".join(Stored._fields)
_UPSERT = (
    f"INSERT INTO items ({', '.join(Stored._fields[:-1])}, touched) VALUES ({marks(len(Stored._fields))}) "
    "ON CONFLICT (namespace, key) DO UPDATE SET "
    "created = CASE WHEN items.expires_at <= excluded.updated THEN excluded.created ELSE items.created END, "
    f"{', '.join(f'{name} = excluded.{name}' for name in (*Stored._fields[3:-1], 'touched'))}"
)
_PAGE = 32
_ENCODER = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":"))


def path(namespace: Sequence[str]) -> str:
    return ".".join((*namespace, ""))


def labels(stored: str) -> tuple[str, ...]:
    return tuple(stored.split(".")[:-1])


def dumps(value: object) -> str:
    return _ENCODER.encode(value)


def _under(prefix: str) -> tuple[str, tuple[str, ...]]:
    # "/" follows "." in byte order, so this range matches whole labels and has no wildcards.
    return ("namespace >= ? AND namespace < ?", (prefix, prefix[:-1] + "/")) if prefix else ("1 = 1", ())


def get(tx: Tx, namespace: str, key: str, now: int) -> Stored | None:
    row = tx.one(f"SELECT {_COLUMNS} FROM items WHERE namespace = ? AND key = ? AND {_LIVE}", namespace, key, now)
    return None if row is None else Stored._make(row)


def in_namespace(tx: Tx, namespace: str) -> list[Stored]:
    return [
        Stored._make(row) for row in tx.all(f"SELECT {_COLUMNS} FROM items WHERE namespace = ? ORDER BY id", namespace)
    ]


def keys_for(tx: Tx, namespace: str, record_id: str) -> list[str]:
    return tx.column("SELECT key FROM items WHERE namespace = ? AND record_id = ?", namespace, record_id)


def put(tx: Tx, item: Stored, vectors: bytes | None = None) -> None:
    """Replace an item and its vectors. It keeps its time of creation, unless it had expired."""
    place = item.namespace, item.key
    tx.run(_UPSERT, *item[:-1], real_now())  # RETURNING would cost SQLite more than the look-ups below.
    tx.run("DELETE FROM item_vectors WHERE item = (SELECT id FROM items WHERE namespace = ? AND key = ?)", *place)
    if vectors:
        tx.run("INSERT INTO item_vectors SELECT id, ? FROM items WHERE namespace = ? AND key = ?", vectors, *place)


def delete(tx: Tx, namespace: str, key: str) -> None:
    tx.run("DELETE FROM items WHERE namespace = ? AND key = ?", namespace, key)


def delete_ids(tx: Tx, ids: Sequence[int]) -> int:
    return tx.run("DELETE FROM items WHERE id IN ??", list(ids))


def delete_under(tx: Tx, prefix: str) -> int:
    condition, params = _under(prefix)
    return tx.run(f"DELETE FROM items WHERE {condition}", *params)


def expired(tx: Tx, now: int) -> list[int]:
    return tx.column("SELECT id FROM items WHERE expires_at IS NOT NULL AND expires_at <= ?", now)


def refresh(tx: Tx, ids: Sequence[int], now: int) -> None:
    tx.run("UPDATE items SET expires_at = ? + ttl WHERE id IN ??", now, list(ids))


def scan(
    tx: Tx, prefix: str, hidden: str, hints: Sequence[tuple[str, str, Any]], now: int, *, vectors: bool = False
) -> Iterator[tuple[Stored, bytes | None]]:
    """Live items under a prefix but not under `hidden`, newest first.

    `hints` are a filter's (key, operator, operand). They only spare the caller rows that can't match.
    """
    under, params = _under(prefix)
    conditions = [under if prefix else f"NOT ({_under(hidden)[0]})", _LIVE]
    values: list[object] = [*(params or _under(hidden)[1]), now]
    for key, operator, operand in hints:
        if operator == "$eq" and isinstance(operand, str | bool):
            conditions.append(f"{'strpos' if tx.postgres else 'instr'}(value, ?) > 0")
            values.append(dumps({key: operand})[1:-1])
        elif not tx.postgres and operator in _COMPARISONS and re.fullmatch(r"\w+", key) and _compares_alike(operand):
            conditions.append(f"json_extract(value, ?) {_COMPARISONS[operator]} ?")
            values += [f'$."{key}"', operand]
    joined = "vectors FROM items LEFT JOIN item_vectors ON item = id" if vectors else "NULL FROM items"
    ids = tx.column(f"SELECT id FROM items WHERE {' AND '.join(conditions)} ORDER BY touched DESC, id DESC", *values)
    start, size = 0, _PAGE
    while page := ids[start : start + size]:
        rows = {row[-2]: row for row in tx.all(f"SELECT {_COLUMNS}, {joined} WHERE id IN ??", page)}
        yield from ((Stored._make(rows[each][:-1]), rows[each][-1]) for each in page if each in rows)
        start, size = start + size, min(2 * size, 2048)


def _compares_alike(operand: object) -> bool:
    """Whether SQLite orders this against stored JSON exactly as Python does."""
    if isinstance(operand, str):
        return "\0" not in operand
    return isinstance(operand, int | float) and abs(operand) < 2**53 and float(operand * 1024).is_integer()


def unembedded(tx: Tx, prefix: str, embedder: str, after: int, limit: int) -> list[Stored]:
    under, params = _under(prefix)
    stale = "fields IS NOT NULL AND (embedder IS NULL OR embedder <> ?)"
    sql = f"SELECT {_COLUMNS} FROM items WHERE {under} AND {stale} AND id > ? ORDER BY id LIMIT ?"
    return [Stored._make(row) for row in tx.all(sql, *params, embedder, after, limit)]


def set_vectors(tx: Tx, item: Stored, embedder: str, vectors: bytes) -> None:
    if tx.run(
        "UPDATE items SET embedder = ? WHERE id = ? AND value = ? AND fields = ?",
        embedder,
        item.id,
        item.value,
        item.fields,
    ):
        tx.run("DELETE FROM item_vectors WHERE item = ?", item.id)
        tx.run("INSERT INTO item_vectors VALUES (?, ?)", item.id, vectors)


def namespaces(tx: Tx, prefix: str, now: int) -> list[str]:
    under, params = _under(prefix)
    return tx.column(f"SELECT DISTINCT namespace FROM items WHERE {under} AND {_LIVE}", *params, now)
