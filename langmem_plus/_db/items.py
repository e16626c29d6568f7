"""The store's items and their vectors."""

import json
import re
from collections.abc import Iterator, Sequence
from operator import attrgetter
from typing import Any, NamedTuple

from .._core.filters import Filter
from .._core.times import real_now
from .base import Tx


class Stored(NamedTuple):
    """A row of `items`. `namespace` is a `path`, and `value` is JSON.

    `fields` names the texts to embed, and `embedder` what has embedded them. In a scope's namespace, `record_id` is
    the fact that the key stands for, and `promoted` is true if this value is what became that fact.
    """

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


class Hint(NamedTuple):
    """One comparison of a filter, on a top-level key of the value."""

    key: str
    operator: str
    operand: Any


def hints_of(wanted: Filter) -> list[Hint]:
    """A filter's conditions in a form with which the database can skip rows. `matches` still has the last word."""
    hints = []
    for key, condition in wanted.conditions.items():
        comparisons = condition if isinstance(condition, dict) else {"$eq": condition}
        hints += [Hint(key=key, operator=name, operand=operand) for name, operand in comparisons.items()]
    return hints


class Scanned(NamedTuple):
    item: Stored
    vectors: bytes | None


class _Condition(NamedTuple):
    sql: str
    params: Sequence[object] = ()


# In the order of `Stored`'s fields.
_COLUMNS = "namespace, key, created, updated, ttl, expires_at, fields, embedder, record_id, promoted, value, id"
_UPSERT = """
    INSERT INTO items
        (namespace, key, created, updated, ttl, expires_at, fields, embedder, record_id, promoted, value, touched)
    VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)
    ON CONFLICT ({namespace}, {key}) DO UPDATE SET
        created = CASE WHEN items.expires_at <= excluded.updated THEN excluded.created ELSE items.created END,
        updated = excluded.updated, ttl = excluded.ttl, expires_at = excluded.expires_at, fields = excluded.fields,
        embedder = excluded.embedder, record_id = excluded.record_id, promoted = excluded.promoted,
        value = excluded.value, touched = excluded.touched
"""
_upsert_values = attrgetter(
    "namespace",
    "key",
    "created",
    "updated",
    "ttl",
    "expires_at",
    "fields",
    "embedder",
    "record_id",
    "promoted",
    "value",
)
_LIVE = "(expires_at IS NULL OR expires_at > ?)"
# A strict comparison is loosened, because a hint may let too much through but never too little.
_COMPARISONS = {"$eq": "=", "$gt": ">=", "$gte": ">=", "$lt": "<=", "$lte": "<="}
_FIRST_PAGE = 32
_LARGEST_PAGE = 2048
_ENCODER = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":"))


def path(namespace: Sequence[str]) -> str:
    """A namespace as it is stored: each label followed by a dot."""
    return ".".join((*namespace, ""))


def labels(stored: str) -> tuple[str, ...]:
    """The namespace that a `path` stands for."""
    return tuple(stored.split(".")[:-1])


def dumps(value: object) -> str:
    return _ENCODER.encode(value)


def _under(prefix: str) -> _Condition:
    if not prefix:
        return _Condition("1 = 1")
    # "/" follows "." in byte order, so this range matches whole labels and has no wildcards.
    return _Condition("namespace >= ? AND namespace < ?", (prefix, prefix.removesuffix(".") + "/"))


def _at_key(tx: Tx) -> str:
    return f"{tx.equals('namespace')} AND {tx.equals('key')}"


def get(tx: Tx, namespace: str, key: str, now: int) -> Stored | None:
    row = tx.one(f"SELECT {_COLUMNS} FROM items WHERE {_at_key(tx)} AND {_LIVE}", namespace, key, now)
    return None if row is None else Stored._make(row)


def in_namespace(tx: Tx, namespace: str) -> list[Stored]:
    rows = tx.all(f"SELECT {_COLUMNS} FROM items WHERE namespace = ? ORDER BY id", namespace)
    return [Stored._make(row) for row in rows]


def keys_for(tx: Tx, namespace: str, record_id: str) -> list[str]:
    return tx.column("SELECT key FROM items WHERE namespace = ? AND record_id = ?", namespace, record_id)


def put(tx: Tx, item: Stored, vectors: bytes | None = None) -> None:
    """Replace an item and its vectors. It keeps its time of creation, unless it had expired."""
    place = item.namespace, item.key
    upsert = _UPSERT.format(namespace=tx.key("namespace"), key=tx.key("key"))
    tx.run(upsert, *_upsert_values(item), real_now())  # RETURNING would cost SQLite more than the look-ups below.
    tx.run(f"DELETE FROM item_vectors WHERE item = (SELECT id FROM items WHERE {_at_key(tx)})", *place)
    if vectors:
        tx.run(f"INSERT INTO item_vectors SELECT id, ? FROM items WHERE {_at_key(tx)}", vectors, *place)


def delete(tx: Tx, namespace: str, key: str) -> None:
    tx.run(f"DELETE FROM items WHERE {_at_key(tx)}", namespace, key)


def delete_ids(tx: Tx, ids: Sequence[int]) -> int:
    return tx.run("DELETE FROM items WHERE id IN ??", list(ids))


def delete_under(tx: Tx, prefix: str) -> int:
    under = _under(prefix)
    return tx.run(f"DELETE FROM items WHERE {under.sql}", *under.params)


def expired(tx: Tx, now: int) -> list[int]:
    return tx.column("SELECT id FROM items WHERE expires_at IS NOT NULL AND expires_at <= ?", now)


def refresh(tx: Tx, ids: Sequence[int], now: int) -> None:
    """Start these items' lifetimes again."""
    tx.run("UPDATE items SET expires_at = ? + ttl WHERE id IN ??", now, list(ids))


def scan(
    tx: Tx, prefix: str, *, hidden: str, hints: Sequence[Hint], now: int, vectors: bool = False
) -> Iterator[Scanned]:
    """Live items under a prefix, newest first. With no prefix, all but those under `hidden`.

    `hints` only spare the caller rows that can't match.
    """
    conditions = [_under(prefix) if prefix else _not(_under(hidden)), _Condition(_LIVE, (now,))]
    for hint in hints:
        if condition := _hint_condition(tx, hint):
            conditions.append(condition)
    where = _all_of(conditions)
    ids = tx.column(f"SELECT id FROM items WHERE {where.sql} ORDER BY touched DESC, id DESC", *where.params)

    # Most callers stop after a few items, so the values are read in pages that start small.
    start, size = 0, _FIRST_PAGE
    while page := ids[start : start + size]:
        yield from _read_page(tx, page, vectors=vectors)
        start += size
        size = min(2 * size, _LARGEST_PAGE)


def _read_page(tx: Tx, ids: list[int], *, vectors: bool) -> list[Scanned]:
    """The items that still exist, in the order of their ids as given."""
    if vectors:
        sql = f"SELECT vectors, {_COLUMNS} FROM items LEFT JOIN item_vectors ON item = id WHERE id IN ??"
    else:
        sql = f"SELECT NULL, {_COLUMNS} FROM items WHERE id IN ??"
    found = {}
    for packed, *columns in tx.all(sql, ids):
        item = Stored._make(columns)
        found[item.id] = Scanned(item, packed)
    return [found[item_id] for item_id in ids if item_id in found]


def _not(condition: _Condition) -> _Condition:
    return _Condition(f"NOT ({condition.sql})", condition.params)


def _all_of(conditions: Sequence[_Condition]) -> _Condition:
    sql = " AND ".join(condition.sql for condition in conditions)
    return _Condition(sql, [param for condition in conditions for param in condition.params])


def _hint_condition(tx: Tx, hint: Hint) -> _Condition | None:
    """SQL that every match passes, if this database has any."""
    if hint.operator == "$eq" and isinstance(hint.operand, str | bool):
        # Every value is written by `dumps`, so a match holds this very text.
        pair = dumps({hint.key: hint.operand}).removeprefix("{").removesuffix("}")
        position = "strpos" if tx.postgres else "instr"
        return _Condition(f"{position}(value, ?) > 0", (pair,))
    if tx.postgres or hint.operator not in _COMPARISONS:
        return None
    needs_no_escaping = re.fullmatch(r"\w+", hint.key)
    if needs_no_escaping and _compares_alike(hint.operand):
        return _Condition(f"json_extract(value, ?) {_COMPARISONS[hint.operator]} ?", (f'$."{hint.key}"', hint.operand))
    return None


def _compares_alike(operand: object) -> bool:
    """Whether SQLite orders this against stored JSON exactly as Python does."""
    if isinstance(operand, str):
        return "\0" not in operand
    if not isinstance(operand, int | float):
        return False
    # A multiple of 1/1024 within a float's whole numbers is exact, so no parser can round it differently.
    return abs(operand) < 2**53 and float(operand * 1024).is_integer()


def unembedded(tx: Tx, prefix: str, embedder: str, after: int, limit: int) -> list[Stored]:
    """Items with an id above `after` that should have vectors, and have none of this embedder's."""
    under = _under(prefix)
    stale = "fields IS NOT NULL AND (embedder IS NULL OR embedder <> ?)"
    sql = f"SELECT {_COLUMNS} FROM items WHERE {under.sql} AND {stale} AND id > ? ORDER BY id LIMIT ?"
    return [Stored._make(row) for row in tx.all(sql, *under.params, embedder, after, limit)]


def set_vectors(tx: Tx, item: Stored, embedder: str, vectors: bytes) -> None:
    """Store an item's vectors, unless it was changed while they were being made."""
    sql = "UPDATE items SET embedder = ? WHERE id = ? AND value = ? AND fields = ?"
    unchanged = tx.run(sql, embedder, item.id, item.value, item.fields)
    if unchanged:
        tx.run("DELETE FROM item_vectors WHERE item = ?", item.id)
        tx.run("INSERT INTO item_vectors VALUES (?, ?)", item.id, vectors)


def namespaces(tx: Tx, prefix: str, now: int) -> list[str]:
    under = _under(prefix)
    return tx.column(f"SELECT DISTINCT namespace FROM items WHERE {under.sql} AND {_LIVE}", *under.params, now)
