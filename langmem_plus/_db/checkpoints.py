"""Threads, their checkpoints, values, pending writes and messages."""

from collections.abc import Iterable, Sequence
from functools import cache, lru_cache
from itertools import chain
from typing import Any, NamedTuple

from .._core.rows import new_id
from .._core.text import digest
from .base import Tx, marks

ROOT_NS = ""  # The checkpoint namespace of the outermost graph.

_SELECT_THREAD = (
    "SELECT id, name, token, guarded, (SELECT coalesce(max(number), -1) + 1 FROM messages WHERE thread = threads.id) "
    "FROM threads WHERE name = ?"
)
_CHECKPOINT_COLUMNS = "id, parent, run_id, at, meta_type, meta, type, body"
_MAX_ROWS_PER_STATEMENT = 24
_UNBOUNDED = 2**62  # Beyond any count or time, and within both databases' integers.


class Table(NamedTuple):
    columns: str  # Those after `thread`.
    key_length: int  # How many of them make up the rest of the primary key.


TABLES = {
    "checkpoints": Table(f"ns, {_CHECKPOINT_COLUMNS}", key_length=2),
    "channel_values": Table("ns, name, refs, type, body", key_length=2),
    "writes": Table("ns, checkpoint, task, idx, task_path, channel, refs, type, body", key_length=4),
    "messages": Table("number, message_id, type, body", key_length=1),
    "blanked": Table("message_id", key_length=1),
}


class Thread(NamedTuple):
    id: int
    name: str
    token: str  # Renewed when rows are rewritten or removed, which tells every process to drop what it has cached.
    guarded: int  # Whether a write must be checked: messages were blanked, or a thread of this name was deleted.
    next_number: int  # Of the next message to be stored.


class Saved(NamedTuple):
    """A checkpoint's row. Its metadata and its body are each a serde's type and bytes."""

    id: str
    parent: str | None
    run_id: str | None
    at: int
    meta_type: str
    meta: bytes
    type: str
    body: bytes


class Value(NamedTuple):
    """A channel's value or a pending write. `refs` has the ranges of the messages that were taken out of it."""

    refs: str | None
    type: str
    body: bytes


class Rows(NamedTuple):
    """Rows for one of the thread's tables. An existing row stands, unless `replace`."""

    table: str
    rows: Sequence[Sequence[object]]
    replace: bool = False


class DeadMark(NamedTuple):
    """A checkpoint of a deleted thread. Unless `exact`, it stands for all earlier ones too: ids grow with time."""

    checkpoint_id: str
    exact: bool

    def covers(self, checkpoint_id: str) -> bool:
        if self.exact:
            return checkpoint_id == self.checkpoint_id
        return checkpoint_id <= self.checkpoint_id


def find(tx: Tx, name: str, *, lock: bool = False) -> Thread | None:
    if lock and tx.postgres:  # First, so that the next statement sees the messages of whoever held the lock.
        tx.run("SELECT 1 FROM threads WHERE name = ? FOR NO KEY UPDATE", name)
    row = tx.one(_SELECT_THREAD, name)
    return None if row is None else Thread(*row)


def create(tx: Tx, name: str, copy_of: str | None = None) -> Thread:
    sql = "INSERT INTO threads (name, token, guarded, copy_of) VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING"
    reuses_deleted_name = bool(dead(tx, name))
    tx.run(sql, name, new_id(), int(reuses_deleted_name), copy_of)
    # Another process may have created it first, and may even have deleted it again.
    return find(tx, name, lock=True) or create(tx, name, copy_of)


def names(tx: Tx) -> list[str]:
    return tx.column("SELECT name FROM threads ORDER BY id")


def existing(tx: Tx, wanted: Sequence[str]) -> list[str]:
    return tx.column("SELECT name FROM threads WHERE name IN ??", list(wanted))


def origin(tx: Tx, thread_id: int) -> str | None:
    """The name of the thread that this one is a copy of."""
    copy_of: str | None = tx.value("SELECT copy_of FROM threads WHERE id = ?", thread_id)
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


def mark_dead(tx: Tx, name: str, checkpoint_id: str, *, exact: bool) -> None:
    tx.run(
        "INSERT INTO dead_checkpoints VALUES (?, ?, ?) ON CONFLICT DO NOTHING", digest(name), checkpoint_id, int(exact)
    )


def dead(tx: Tx, name: str) -> list[DeadMark]:
    found = tx.all("SELECT id, exact FROM dead_checkpoints WHERE thread_hash = ?", digest(name))
    return [DeadMark(checkpoint_id, exact=bool(exact)) for checkpoint_id, exact in found]


def forget_dead(tx: Tx, name: str) -> None:
    tx.run("DELETE FROM dead_checkpoints WHERE thread_hash = ?", digest(name))


def exists(tx: Tx, thread_id: int, checkpoint_id: str) -> bool:
    return tx.one("SELECT 1 FROM checkpoints WHERE thread = ? AND id = ? LIMIT 1", thread_id, checkpoint_id) is not None


def get(tx: Tx, thread_id: int, ns: str, checkpoint_id: str | None) -> Saved | None:
    """The checkpoint with this id, or with no id the namespace's latest."""
    sql = f"SELECT {_CHECKPOINT_COLUMNS} FROM checkpoints WHERE thread = ? AND ns = ?"
    if checkpoint_id:
        row = tx.one(f"{sql} AND id = ?", thread_id, ns, checkpoint_id)
    else:
        row = tx.one(f"{sql} ORDER BY id DESC LIMIT 1", thread_id, ns)
    return None if row is None else Saved(*row)


def keys(
    tx: Tx, *, name: str | None, ns: str | None, checkpoint_id: str | None, before_id: str | None, limit: int | None
) -> list[tuple[str, str, str]]:
    """The thread, namespace and id of each matching checkpoint, newest first. None matches anything."""
    possible = {"t.name = ?": name, "c.ns = ?": ns, "c.id = ?": checkpoint_id, "c.id < ?": before_id}
    conditions = {condition: value for condition, value in possible.items() if value is not None}
    where = " AND ".join(conditions) or "1 = 1"
    return tx.all(
        "SELECT t.name, c.ns, c.id FROM checkpoints c JOIN threads t ON t.id = c.thread "
        f"WHERE {where} ORDER BY c.id DESC LIMIT ?",
        *conditions.values(),
        _UNBOUNDED if limit is None else limit,
    )


def threads_of_runs(tx: Tx, run_ids: Sequence[str]) -> list[str]:
    runs = "SELECT thread FROM checkpoints WHERE run_id IS NOT NULL AND run_id IN ??"
    return tx.column(f"SELECT name FROM threads WHERE id IN ({runs}) ORDER BY id", list(run_ids))


def threads_over(tx: Tx, count: int | None, before: int | None) -> list[str]:
    """Threads with more checkpoints than `count`, or with one saved before a time."""
    over = "SELECT thread FROM checkpoints GROUP BY thread HAVING count(*) > ? OR min(at) < ?"
    max_count = count or _UNBOUNDED
    oldest_allowed = -_UNBOUNDED if before is None else before
    return tx.column(f"SELECT name FROM threads WHERE id IN ({over})", max_count, oldest_allowed)


def insert(tx: Tx, table: str, thread_id: int, rows: Iterable[Sequence[object]], *, replace: bool = False) -> None:
    full_rows = [(thread_id, *row) for row in rows]
    if full_rows:
        tx.many(_insert_sql(table, replace=replace), full_rows)


def append_if_unchanged(tx: Tx, thread: Thread, messages: Sequence[Sequence[object]], rest: Sequence[Rows]) -> bool:
    """Add rows in one Postgres statement, if the thread is unguarded, has this token, and has no newer messages.

    Otherwise at most some of the messages are added, where a later write will find them.
    """
    all_rows = list(messages)
    other_inserts: list[tuple[str, bool]] = []
    for group in rest:
        all_rows += group.rows
        other_inserts += [(group.table, group.replace)] * len(group.rows)
    if len(all_rows) > _MAX_ROWS_PER_STATEMENT:
        return False
    sql = _append_sql(len(messages), tuple(other_inserts))
    return tx.one(sql, thread.id, thread.token, *chain.from_iterable(all_rows)) is not None


@lru_cache(maxsize=256)
def _append_sql(message_count: int, other_inserts: tuple[tuple[str, bool], ...]) -> str:
    """A chain of steps, each of which takes the thread's id from the one before.

    A changed thread, or a message whose number is taken, gives no id, so that nothing after it is inserted.
    """
    steps = ["m0 AS (SELECT id AS thread FROM threads WHERE id = ? AND token = ? AND guarded = 0 FOR NO KEY UPDATE)"]
    last_step = "m0"
    for position in range(1, message_count + 1):
        sql = _insert_sql("messages", replace=False, thread_from=last_step)
        last_step = f"m{position}"
        steps.append(f"{last_step} AS ({sql} RETURNING thread)")
    for position, (table, replace) in enumerate(other_inserts):
        sql = _insert_sql(table, replace=replace, thread_from=last_step)
        steps.append(f"r{position} AS ({sql})")
    return f"WITH {', '.join(steps)} SELECT thread FROM {last_step}"


@cache
def _insert_sql(table: str, *, replace: bool, thread_from: str | None = None) -> str:
    """Inserts one row. The thread's id is the first parameter, or comes from the step named `thread_from`."""
    columns, key_length = TABLES[table]
    column_names = columns.split(", ")
    parameters = marks(len(column_names))
    row = f"SELECT thread, {parameters} FROM {thread_from}" if thread_from else f"VALUES (?, {parameters})"
    on_conflict = "DO NOTHING"
    if replace:
        key = ", ".join(column_names[:key_length])
        updates = ", ".join(f"{column} = excluded.{column}" for column in column_names[key_length:])
        on_conflict = f"(thread, {key}) DO UPDATE SET {updates}"
    return f"INSERT INTO {table} (thread, {columns}) {row} ON CONFLICT {on_conflict}"


def rows(tx: Tx, table: str, thread_id: int) -> list[Any]:
    return tx.all(f"SELECT {TABLES[table].columns} FROM {table} WHERE thread = ?", thread_id)


def values(tx: Tx, thread_id: int, ns: str, wanted: Sequence[str]) -> dict[str, Value]:
    sql = "SELECT name, refs, type, body FROM channel_values WHERE thread = ? AND ns = ? AND name IN ??"
    return {name: Value(*rest) for name, *rest in tx.all(sql, thread_id, ns, list(wanted))}


def value_names(tx: Tx, thread_id: int) -> set[tuple[str, str]]:
    return set(map(tuple, tx.all("SELECT ns, name FROM channel_values WHERE thread = ?", thread_id)))


def writes(tx: Tx, thread_id: int, ns: str, checkpoint_id: str) -> list[tuple[str, str, Value]]:
    """The task, channel and value of each pending write, in the order in which LangGraph applies them."""
    sql = (
        "SELECT task_path, task, idx, channel, refs, type, body FROM writes "
        "WHERE thread = ? AND ns = ? AND checkpoint = ?"
    )
    # By path, task and index, which are unique together. Postgres would sort text by its locale.
    found = sorted(tx.all(sql, thread_id, ns, checkpoint_id))
    return [(task, channel, Value(*value)) for _path, task, _index, channel, *value in found]


def messages(tx: Tx, thread_id: int, numbers: Sequence[int]) -> dict[int, tuple[str, bytes]]:
    """The type and body of each message, by its number."""
    found = tx.all(
        "SELECT number, type, body FROM messages WHERE thread = ? AND number IN ??", thread_id, list(numbers)
    )
    return {number: (kind, body) for number, kind, body in found}


def messages_by_id(tx: Tx, thread_id: int, ids: Sequence[str]) -> list[tuple[int, str, bytes]]:
    return tx.all("SELECT number, type, body FROM messages WHERE thread = ? AND message_id IN ??", thread_id, list(ids))


def blanked(tx: Tx, thread_id: int) -> set[str]:
    return set(tx.column("SELECT message_id FROM blanked WHERE thread = ?", thread_id))


def add_blanked(tx: Tx, thread_id: int, ids: Iterable[str]) -> None:
    """From now on, messages with these ids are saved without their words."""
    insert(tx, "blanked", thread_id, [(message_id,) for message_id in ids])
    tx.run("UPDATE threads SET guarded = 1 WHERE id = ?", thread_id)


def delete_checkpoints(tx: Tx, thread_id: int, gone: Sequence[tuple[str, str]]) -> None:
    """Delete checkpoints, each named by namespace and id, with their pending writes."""
    for table, column in (("checkpoints", "id"), ("writes", "checkpoint")):
        tx.many(
            f"DELETE FROM {table} WHERE thread = ? AND ns = ? AND {column} = ?", [(thread_id, *key) for key in gone]
        )


def delete_values(tx: Tx, thread_id: int, gone: Iterable[tuple[str, str]]) -> None:
    tx.many("DELETE FROM channel_values WHERE thread = ? AND ns = ? AND name = ?", [(thread_id, *key) for key in gone])


def all_refs(tx: Tx, thread_id: int) -> list[str]:
    """Every distinct list of message ranges in the thread's values and pending writes."""
    select = "SELECT refs FROM {} WHERE thread = ? AND refs IS NOT NULL"
    return tx.column(f"{select.format('channel_values')} UNION {select.format('writes')}", thread_id, thread_id)


def keep_messages(tx: Tx, thread_id: int, used: set[int]) -> None:
    """Delete the messages whose numbers are not among these."""
    stored = tx.column("SELECT number FROM messages WHERE thread = ?", thread_id)
    tx.run("DELETE FROM messages WHERE thread = ? AND number IN ??", thread_id, sorted(set(stored) - used))
