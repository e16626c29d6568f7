"""Scopes and their sessions."""

from typing import NamedTuple

from .._core import labels as names
from .._core.errors import ScopeError
from .._core.labels import Labels
from .._core.rows import new_id
from .base import Tx

_HEAD = "id, token, version, epoch, brief"
_SESSION = "id, name, thread, watermark, open_calls, brief_version, brief"


class ScopeRow(NamedTuple):
    """A scope's row at one moment."""

    labels: Labels
    id: int
    token: str
    version: int
    epoch: int
    brief: int
    has_jobs: bool = False


class SessionRow(NamedTuple):
    id: int
    name: str
    thread: int
    watermark: int
    open_calls: str | None
    brief_version: int | None
    brief: str | None


def find(tx: Tx, labels: Labels) -> ScopeRow | None:
    sql = f"SELECT {_HEAD}, EXISTS (SELECT 1 FROM jobs WHERE scope = scopes.id) FROM scopes WHERE labels = ?"
    row = tx.one(sql, names.encode(labels))
    return None if row is None else ScopeRow(labels, *row)


def lock(tx: Tx, labels: Labels) -> ScopeRow:
    """Begin a write to a scope, making it if need be."""
    key = names.encode(labels)
    row = tx.one(f"UPDATE scopes SET version = version + 1 WHERE labels = ? RETURNING {_HEAD}", key) or tx.one(
        "INSERT INTO scopes (labels, token) VALUES (?, ?) "
        f"ON CONFLICT (labels) DO UPDATE SET version = scopes.version + 1 RETURNING {_HEAD}",
        key,
        new_id(),
    )
    return ScopeRow(labels, *row)


def lock_id(tx: Tx, scope: int) -> ScopeRow | None:
    """Begin a write to a scope, unless it has been erased."""
    row = tx.one(f"UPDATE scopes SET version = version + 1 WHERE id = ? RETURNING labels, {_HEAD}", scope)
    return None if row is None else ScopeRow(names.decode(row[0]), *row[1:])


def by_id(tx: Tx, scope: int) -> ScopeRow | None:
    row = tx.one(f"SELECT labels, {_HEAD} FROM scopes WHERE id = ?", scope)
    return None if row is None else ScopeRow(names.decode(row[0]), *row[1:])


def hold_epoch(tx: Tx, scope: int) -> int | None:
    """The scope's epoch, which no deletion can raise until this transaction ends."""
    sql = "SELECT epoch FROM scopes WHERE id = ?" + (" FOR NO KEY UPDATE" if tx.postgres else "")
    epoch: int | None = tx.value(sql, scope)
    return epoch


def under(tx: Tx, prefix: Labels = ()) -> list[Labels]:
    """The scopes whose labels begin with the prefix, whole label by whole label."""
    start = names.encode(prefix)[:-1]
    stored = tx.column("SELECT labels FROM scopes WHERE labels >= ? AND labels < ?", start, start + "~")
    return sorted(found for found in map(names.decode, stored) if found[: len(prefix)] == prefix)


def renew_brief(tx: Tx, head: ScopeRow, *, except_for: int | None = None) -> None:
    """Outdate the scope's stored briefs, but for that of one session."""
    tx.run("UPDATE scopes SET brief = brief + 1 WHERE id = ?", head.id)
    if except_for is not None:
        tx.run("UPDATE sessions SET brief_version = brief_version + 1 WHERE id = ?", except_for)


def renew_epoch(tx: Tx, head: ScopeRow) -> None:
    """Outdate all that any process has cached of the scope."""
    tx.run("UPDATE scopes SET epoch = epoch + 1, brief = brief + 1 WHERE id = ?", head.id)
    tx.run("UPDATE sessions SET brief = NULL WHERE scope = ? AND brief IS NOT NULL", head.id)


def find_session(tx: Tx, scope: int, name: str) -> SessionRow | None:
    row = tx.one(f"SELECT {_SESSION} FROM sessions WHERE scope = ? AND name = ?", scope, name)
    return None if row is None else SessionRow(*row)


def session_by_id(tx: Tx, session: int) -> SessionRow | None:
    row = tx.one(f"SELECT {_SESSION} FROM sessions WHERE id = ?", session)
    return None if row is None else SessionRow(*row)


def sessions(tx: Tx, scope: int) -> list[SessionRow]:
    return [SessionRow(*row) for row in tx.all(f"SELECT {_SESSION} FROM sessions WHERE scope = ? ORDER BY id", scope)]


def open_session(tx: Tx, head: ScopeRow, name: str, *, thread: bool = False) -> SessionRow:
    """Find or make a session. With `thread`, also bind the name to this scope, or raise if another has it."""
    session = find_session(tx, head.id, name) or SessionRow(
        *tx.one(f"INSERT INTO sessions (scope, name) VALUES (?, ?) RETURNING {_SESSION}", head.id, name)
    )
    if not thread or session.thread:
        return session
    if tx.postgres:
        tx.all("SELECT pg_advisory_xact_lock(hashtextextended(?, 1))", name)
    refuse_if_bound(tx, name)
    tx.run("UPDATE sessions SET thread = 1 WHERE id = ?", session.id)
    return session._replace(thread=1)


def refuse_if_bound(tx: Tx, name: str) -> None:
    if thread_owner(tx, name) is not None:
        raise ScopeError(
            f"Thread {name!r} belongs to another scope. Give each user's conversation its own thread_id. A subagent "
            "inherits its caller's thread: to use another scope there, give it a thread_id of its own or capture=False."
        )


def thread_owner(tx: Tx, name: str) -> int | None:
    owner: int | None = tx.value("SELECT scope FROM sessions WHERE name = ? AND thread = 1", name)
    return owner


def update_session(tx: Tx, session: int, **columns: object) -> None:
    assignments = ", ".join(f"{column} = ?" for column in columns)
    tx.run(f"UPDATE sessions SET {assignments} WHERE id = ?", *columns.values(), session)


def windows(tx: Tx, session: int) -> dict[str, str]:
    """A session's running summaries, by the message that each comes before."""
    return dict(tx.all("SELECT marker, summary FROM windows WHERE session = ? ORDER BY id", session))


def add_window(tx: Tx, session: int, marker: str, summary: str, keep: int) -> None:
    tx.run(
        "INSERT INTO windows (session, marker, summary) SELECT id, ?, ? FROM sessions WHERE id = ?",
        marker,
        summary,
        session,
    )
    edge = "SELECT id FROM windows WHERE session = ? ORDER BY id DESC LIMIT 1 OFFSET ?"
    tx.run(f"DELETE FROM windows WHERE session = ? AND id <= ({edge})", session, session, keep)
