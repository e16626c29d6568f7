"""Threads, their checkpoints, values, pending writes and messages."""

from collections.abc import Iterable, Sequence
from functools import cache, lru_cache
from typing import Any, NamedTuple

from .._core.rows import new_id
from .._core.text import digest
from .base import Tx, marks

_THREAD = (
    "SELECT id, name, token, guarded, (SELECT coalesce(max(number), -1) + 1 FROM messages WHERE thread = threads.id) "
    "FROM threads WHERE name = ?"
)
_CHECKPOINT = "id, parent, run_id, at, meta_type, meta, type, body"
# Each table's columns after `thread`, and how many of them make up the rest of its key.
TABLES = {
    "checkpoints": (f"ns, {_CHECKPOINT}", 2),
    "channel_values": ("ns, name, refs, type, body", 2),
    "writes": ("ns, checkpoint, task, idx, task_path, channel, refs, type, body", 4),
    "messages": ("number, message_id, type, body", 1),
    "blanked": ("message_id", 1),
}
_ROWS_PER_STATEMENT = 24


class Thread(NamedTuple):
    id: int
    name: str
    token: str
    guarded: int
    next_number: int


class Saved(NamedTuple):
    id: str
    parent: str | None
    run_id: str | None
    at: int
    meta_type: str
    meta: bytes
    type: str
    body: bytes


class Value(NamedTuple):
    refs: str | None
    type: str
    body: bytes


class Rows(NamedTuple):
    """Rows for one of the thread's tables. An existing row stands, unless `replace`."""

    table: str
    rows: Sequence[Sequence[object]]
    replace: bool = False


def find(tx: Tx, name: str, *, lock: bool = False) -> Thread | None:
    if lock and tx.postgres:  # First, so that the next statement sees the messages of whoever held the lock.
        tx.run("SELECT 1 FROM threads WHERE name = ? FOR NO KEY UPDATE", name)
    row = tx.one(_THREAD, name)
    return None if row is None else Thread(*row)


def create(tx: Tx, name: str, copy_of: str | None = None) -> Thread:
    sql = "INSERT INTO threads (name, token, guarded, copy_of) VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING"
    tx.run(sql, name, new_id(), int(bool(dead(tx, name))), copy_of)
    return find(tx, name, lock=True) or create(tx, name, copy_of)


def names(tx: Tx) -> list[str]:
    return tx.column("SELECT name FROM threads ORDER BY id")


def existing(tx: Tx, wanted: Sequence[str]) -> list[str]:
    return tx.column("SELECT name FROM threads WHERE name IN ??", list(wanted))


def origin(tx: Tx, thread: int) -> str | None:
    copy_of: str | None = tx.value("SELECT copy_of FROM threads WHERE id = ?", thread)
    return copy_of


def copies_of(tx: Tx, originals: Sequence[str]) -> list[tuple[str, str]]:
    return tx.all("SELECT name, copy_of FROM threads WHERE copy_of IN ??", list(originals))


def renew_token(tx: Tx, thread: Thread) -> None:
    tx.run("UPDATE threads SET token = ? WHERE id = ?", new_id(), thread.id)


def delete(tx: Tx, thread: Thread) -> int:
    """Delete a thread and count its checkpoints. A run that is still under way can't bring it back."""
    count, newest = tx.one("SELECT count(*), max(id) FROM checkpoints WHERE thread = ?", thread.id)
    if newest is not None:
        mark_dead(tx, thread.name, newest, exact=False)
    tx.run("DELETE FROM threads WHERE id = ?", thread.id)
    return int(count)


def mark_dead(tx: Tx, name: str, checkpoint: str, *, exact: bool) -> None:
    tx.run("INSERT INTO dead_checkpoints VALUES (?, ?, ?) ON CONFLICT DO NOTHING", digest(name), checkpoint, int(exact))


def dead(tx: Tx, name: str) -> list[tuple[str, int]]:
    return tx.all("SELECT id, exact FROM dead_checkpoints WHERE thread_hash = ?", digest(name))


def forget_dead(tx: Tx, name: str) -> None:
    tx.run("DELETE FROM dead_checkpoints WHERE thread_hash = ?", digest(name))


def exists(tx: Tx, thread: int, checkpoint: str) -> bool:
    return tx.one("SELECT 1 FROM checkpoints WHERE thread = ? AND id = ? LIMIT 1", thread, checkpoint) is not None


def get(tx: Tx, thread: int, ns: str, checkpoint: str | None) -> Saved | None:
    sql = f"SELECT {_CHECKPOINT} FROM checkpoints WHERE thread = ? AND ns = ?"
    if checkpoint:
        row = tx.one(f"{sql} AND id = ?", thread, ns, checkpoint)
    else:
        row = tx.one(f"{sql} ORDER BY id DESC LIMIT 1", thread, ns)
    return None if row is None else Saved(*row)


def of_thread(tx: Tx, thread: int) -> list[tuple[str, Saved]]:
    sql = f"SELECT ns, {_CHECKPOINT} FROM checkpoints WHERE thread = ? ORDER BY id"
    return [(ns, Saved(*rest)) for ns, *rest in tx.all(sql, thread)]


def keys(
    tx: Tx, name: str | None, ns: str | None, checkpoint: str | None, before: str | None, limit: int | None
) -> list[tuple[str, str, str]]:
    """The thread, namespace and id of each matching checkpoint, newest first."""
    given = {"t.name = ?": name, "c.ns = ?": ns, "c.id = ?": checkpoint, "c.id < ?": before}
    given = {condition: value for condition, value in given.items() if value is not None}
    return tx.all(
        "SELECT t.name, c.ns, c.id FROM checkpoints c JOIN threads t ON t.id = c.thread "
        f"WHERE {' AND '.join(given) or '1 = 1'} ORDER BY c.id DESC LIMIT ?",
        *given.values(),
        2**62 if limit is None else limit,
    )


def threads_of_runs(tx: Tx, run_ids: Sequence[str]) -> list[str]:
    runs = "SELECT thread FROM checkpoints WHERE run_id IS NOT NULL AND run_id IN ??"
    return tx.column(f"SELECT name FROM threads WHERE id IN ({runs}) ORDER BY id", list(run_ids))


def threads_over(tx: Tx, count: int | None, before: int | None) -> list[str]:
    """Threads with more checkpoints than `count`, or with one saved before a time."""
    over = "SELECT thread FROM checkpoints GROUP BY thread HAVING count(*) > ? OR min(at) < ?"
    return tx.column(
        f"SELECT name FROM threads WHERE id IN ({over})", count or 2**62, -(2**62) if before is None else before
    )


def insert(tx: Tx, table: str, thread: int, rows: Iterable[Sequence[object]], *, replace: bool = False) -> None:
    if full := [(thread, *row) for row in rows]:
        tx.many(_insertion(table, replace), full)


def append_if_unchanged(tx: Tx, thread: Thread, messages: Sequence[Sequence[object]], rest: Sequence[Rows]) -> bool:
    """Add rows in one Postgres statement, if the thread is unguarded, has this token, and has no newer messages.

    Otherwise at most some of the messages are added, where a later write will find them.
    """
    groups = Rows("messages", messages), *rest
    if sum(len(group.rows) for group in groups) > _ROWS_PER_STATEMENT:
        return False
    shape = tuple((table, replace) for table, rows, replace in rest for _ in rows)
    given = (value for group in groups for row in group.rows for value in row)
    return tx.one(_appending(len(messages), shape), thread.id, thread.token, *given) is not None


@lru_cache(maxsize=256)
def _appending(messages: int, shape: tuple[tuple[str, bool], ...]) -> str:
    steps = ["m0 AS (SELECT id AS thread FROM threads WHERE id = ? AND token = ? AND guarded = 0 FOR NO KEY UPDATE)"]
    steps += (f"m{n + 1} AS ({_insertion('messages', False, f'm{n}')} RETURNING thread)" for n in range(messages))
    steps += (f"r{n} AS ({_insertion(table, replace, f'm{messages}')})" for n, (table, replace) in enumerate(shape))
    return f"WITH {', '.join(steps)} SELECT thread FROM m{messages}"


@cache
def _insertion(table: str, replace: bool, thread_from: str | None = None) -> str:
    columns, key_length = TABLES[table]
    listed = columns.split(", ")
    updates = ", ".join(f"{column} = excluded.{column}" for column in listed[key_length:])
    conflict = f"(thread, {', '.join(listed[:key_length])}) DO UPDATE SET {updates}" if replace else "DO NOTHING"
    row = (
        f"SELECT thread, {marks(len(listed))} FROM {thread_from}"
        if thread_from
        else f"VALUES (?, {marks(len(listed))})"
    )
    return f"INSERT INTO {table} (thread, {columns}) {row} ON CONFLICT {conflict}"


def rows(tx: Tx, table: str, thread: int) -> list[Any]:
    return tx.all(f"SELECT {TABLES[table][0]} FROM {table} WHERE thread = ?", thread)


def values(tx: Tx, thread: int, ns: str, wanted: Sequence[str]) -> dict[str, Value]:
    sql = "SELECT name, refs, type, body FROM channel_values WHERE thread = ? AND ns = ? AND name IN ??"
    return {name: Value(*rest) for name, *rest in tx.all(sql, thread, ns, list(wanted))}


def value_names(tx: Tx, thread: int) -> set[tuple[str, str]]:
    return set(map(tuple, tx.all("SELECT ns, name FROM channel_values WHERE thread = ?", thread)))


def writes(tx: Tx, thread: int, ns: str, checkpoint: str) -> list[tuple[str, str, Value]]:
    """The task, channel and value of each pending write, in the order in which the use_cases applies them."""
    found = tx.all(
        "SELECT task_path, task, idx, channel, refs, type, body FROM writes "
        "WHERE thread = ? AND ns = ? AND checkpoint = ?",
        thread,
        ns,
        checkpoint,
    )
    return [(row[1], row[3], Value(*row[4:])) for row in sorted(found, key=lambda row: row[:3])]


def messages(tx: Tx, thread: int, numbers: Sequence[int]) -> list[tuple[int, str, bytes]]:
    return tx.all("SELECT number, type, body FROM messages WHERE thread = ? AND number IN ??", thread, list(numbers))


def messages_by_id(tx: Tx, thread: int, ids: Sequence[str]) -> list[tuple[int, str, bytes]]:
    return tx.all("SELECT number, type, body FROM messages WHERE thread = ? AND message_id IN ??", thread, list(ids))


def blanked(tx: Tx, thread: int) -> set[str]:
    return set(tx.column("SELECT message_id FROM blanked WHERE thread = ?", thread))


def add_blanked(tx: Tx, thread: int, ids: Iterable[str]) -> None:
    insert(tx, "blanked", thread, [(message_id,) for message_id in ids])
    tx.run("UPDATE threads SET guarded = 1 WHERE id = ?", thread)


def delete_checkpoints(tx: Tx, thread: int, gone: Sequence[tuple[str, str]]) -> None:
    """Delete checkpoints, each named by namespace and id, with their pending writes."""
    for table, column in (("checkpoints", "id"), ("writes", "checkpoint")):
        tx.many(f"DELETE FROM {table} WHERE thread = ? AND ns = ? AND {column} = ?", [(thread, *key) for key in gone])


def delete_values(tx: Tx, thread: int, gone: Iterable[tuple[str, str]]) -> None:
    tx.many("DELETE FROM channel_values WHERE thread = ? AND ns = ? AND name = ?", [(thread, *key) for key in gone])


def all_refs(tx: Tx, thread: int) -> list[str]:
    each = "SELECT refs FROM {} WHERE thread = ? AND refs IS NOT NULL"
    return tx.column(f"{each.format('channel_values')} UNION {each.format('writes')}", thread, thread)


def keep_messages(tx: Tx, thread: int, used: set[int]) -> None:
    stored = tx.column("SELECT number FROM messages WHERE thread = ?", thread)
    tx.run("DELETE FROM messages WHERE thread = ? AND number IN ??", thread, sorted(set(stored) - used))
