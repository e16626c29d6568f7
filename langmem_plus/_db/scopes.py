"""Scopes and their sessions."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from .._core import labels as names
from .._core.errors import ScopeError
from .._core.labels import Labels
from .._core.rows import new_id
from .base import Tx

_SCOPE = "id, token, version, epoch, brief"
_SESSION = "id, name, thread, watermark, open_calls, brief_version, brief, personal, was_incognito"
# The facts that will begin or end by themselves, in the very words of the index `records_timed`, and when they will.
TIMED = "(state = 'scheduled' OR (state IN ('live', 'dormant') AND coalesce(ends_at, due) IS NOT NULL))"
CHANGES_AT = "(CASE WHEN state = 'scheduled' THEN valid_from ELSE coalesce(ends_at, due) END)"
UNAPPROVED = "state IN ('pending', 'rejected')"  # In the words of the index `records_unapproved`.


class ScopeRow(NamedTuple):
    """A scope's row at one moment."""

    labels: Labels
    id: int
    token: str  # The opaque key that Chroma sees.
    version: int  # Raised by every write.
    epoch: int  # Raised by every deletion.
    brief: int  # Raised whenever the stored briefs become outdated.
    has_jobs: bool = False  # Only `find` reads this and what follows.
    next_change: int | None = None  # When a fact will next begin or end by itself.
    has_unapproved: bool = False

    def is_behind(self, now: int) -> bool:
        return self.next_change is not None and self.next_change <= now


class SessionRow(NamedTuple):
    """A session's row at one moment."""

    id: int
    name: str
    thread: int  # Whether it is a graph's thread, which can belong to only one scope.
    watermark: int  # The last of its records that has been consolidated.
    open_calls: str | None  # See codecs.open_calls.
    brief_version: int | None  # The scope's `brief` when this session's was made.
    brief: str | None  # See codecs.stored_brief.
    personal: int | None  # The id of the scope that takes its facts about the user.
    was_incognito: int  # Whether any of its runs was.


def find(tx: Tx, labels: Labels) -> ScopeRow | None:
    has_jobs = (
        "(EXISTS (SELECT 1 FROM jobs WHERE scope = scopes.id) OR "
        "EXISTS (SELECT 1 FROM sessions s JOIN jobs j ON j.session = s.id WHERE s.personal = scopes.id))"
    )
    next_change = f"(SELECT min({CHANGES_AT}) FROM records WHERE scope = scopes.id AND {TIMED})"
    has_unapproved = f"EXISTS (SELECT 1 FROM records WHERE scope = scopes.id AND {UNAPPROVED})"
    sql = f"SELECT {_SCOPE}, {has_jobs}, {next_change}, {has_unapproved} FROM scopes WHERE {tx.equals('labels')}"
    row = tx.one(sql, names.encode(labels))
    return None if row is None else ScopeRow(labels, *row)


def lock(tx: Tx, labels: Labels) -> ScopeRow:
    """Begin a write to a scope, making it if need be."""
    key = names.encode(labels)
    row = tx.one(f"UPDATE scopes SET version = version + 1 WHERE {tx.equals('labels')} RETURNING {_SCOPE}", key)
    if row is None:  # Another writer may make it first, hence the conflict clause.
        row = tx.one(
            "INSERT INTO scopes (labels, token) VALUES (?, ?) "
            f"ON CONFLICT ({tx.key('labels')}) DO UPDATE SET version = scopes.version + 1 RETURNING {_SCOPE}",
            key,
            new_id(),
        )
    return ScopeRow(labels, *row)


def lock_id(tx: Tx, scope_id: int) -> ScopeRow | None:
    """Begin a write to a scope, unless it has been erased."""
    row = tx.one(f"UPDATE scopes SET version = version + 1 WHERE id = ? RETURNING labels, {_SCOPE}", scope_id)
    return _with_labels(row)


def by_id(tx: Tx, scope_id: int) -> ScopeRow | None:
    row = tx.one(f"SELECT labels, {_SCOPE} FROM scopes WHERE id = ?", scope_id)
    return _with_labels(row)


def ids_of_tokens(tx: Tx, tokens: set[str]) -> list[int]:
    return tx.column("SELECT id FROM scopes WHERE token IN ?? ORDER BY id", list(tokens)) if tokens else []


def _with_labels(row: Any) -> ScopeRow | None:
    if row is None:
        return None
    stored_labels, *columns = row
    return ScopeRow(names.decode(stored_labels), *columns)


def hold_epoch(tx: Tx, scope_id: int) -> int | None:
    """The scope's epoch, which no deletion can raise until this transaction ends."""
    sql = "SELECT epoch FROM scopes WHERE id = ?"
    if tx.postgres:  # SQLite has only one writer at a time.
        sql += " FOR NO KEY UPDATE"
    epoch: int | None = tx.value(sql, scope_id)
    return epoch


def under(tx: Tx, prefix: Labels = ()) -> list[Labels]:
    """The scopes whose labels begin with the prefix, whole label by whole label."""
    start = names.encode(prefix)[:-1]  # Less its last character, this is how the stored form of each begins.
    stored = tx.column("SELECT labels FROM scopes WHERE labels >= ? AND labels < ?", start, start + "~")
    return sorted(found for found in map(names.decode, stored) if found[: len(prefix)] == prefix)


def renew_brief(tx: Tx, scope: ScopeRow, *, except_for: int | None = None) -> None:
    """Outdate the scope's stored briefs, but for that of one session."""
    tx.run("UPDATE scopes SET brief = brief + 1 WHERE id = ?", scope.id)
    if except_for is not None:
        tx.run("UPDATE sessions SET brief_version = brief_version + 1 WHERE id = ?", except_for)


def renew_epoch(tx: Tx, scope: ScopeRow) -> None:
    """Outdate all that any process has cached of the scope."""
    tx.run("UPDATE scopes SET epoch = epoch + 1, brief = brief + 1 WHERE id = ?", scope.id)
    tx.run("UPDATE sessions SET brief = NULL WHERE scope = ? AND brief IS NOT NULL", scope.id)


def find_session(tx: Tx, scope_id: int, name: str) -> SessionRow | None:
    row = tx.one(f"SELECT {_SESSION} FROM sessions WHERE scope = ? AND name = ?", scope_id, name)
    return None if row is None else SessionRow(*row)


def find_with_session(tx: Tx, labels: Labels, name: str) -> tuple[ScopeRow | None, SessionRow | None]:
    found = find(tx, labels)
    if found is None:
        return None, None
    return found, find_session(tx, found.id, name)


def session_by_id(tx: Tx, session_id: int) -> SessionRow | None:
    row = tx.one(f"SELECT {_SESSION} FROM sessions WHERE id = ?", session_id)
    return None if row is None else SessionRow(*row)


def sessions(tx: Tx, scope_id: int) -> list[SessionRow]:
    return [
        SessionRow(*row) for row in tx.all(f"SELECT {_SESSION} FROM sessions WHERE scope = ? ORDER BY id", scope_id)
    ]


def personal_scopes_of(tx: Tx, project_id: int) -> dict[int, set[str]]:
    """The ids of the personal scopes that a project writes to, each with the names of the sessions that do."""
    return _names_by_scope(
        tx, "SELECT personal, name FROM sessions WHERE scope = ? AND personal IS NOT NULL", project_id
    )


def projects_of(tx: Tx, personal_id: int) -> dict[int, set[str]]:
    """The reverse of `personal_scopes_of`."""
    return _names_by_scope(tx, "SELECT scope, name FROM sessions WHERE personal = ?", personal_id)


def _names_by_scope(tx: Tx, sql: str, scope_id: int) -> dict[int, set[str]]:
    found: dict[int, set[str]] = {}
    for linked_id, name in sorted(tx.all(sql, scope_id)):
        found.setdefault(linked_id, set()).add(name)
    return found


def open_session(tx: Tx, scope: ScopeRow, name: str, *, thread: bool = False) -> SessionRow:
    """Find or make a session. With `thread`, also bind the name to this scope, or raise if another has it."""
    session = find_session(tx, scope.id, name)
    if session is None:
        row = tx.one(f"INSERT INTO sessions (scope, name) VALUES (?, ?) RETURNING {_SESSION}", scope.id, name)
        session = SessionRow(*row)
    if not thread or session.thread:
        return session
    if tx.postgres:  # Two scopes that claim one thread hold different rows, so they queue on its name.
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
    """The id of the scope that a thread is bound to."""
    owner: int | None = tx.value("SELECT scope FROM sessions WHERE name = ? AND thread = 1", name)
    return owner


def update_session(tx: Tx, session_id: int, **columns: object) -> None:
    assignments = ", ".join(f"{column} = ?" for column in columns)
    tx.run(f"UPDATE sessions SET {assignments} WHERE id = ?", *columns.values(), session_id)


def windows(tx: Tx, session_id: int) -> dict[str, str]:
    """A session's running summaries, by the message that each comes before."""
    return dict(tx.all("SELECT marker, summary FROM windows WHERE session = ? ORDER BY id", session_id))


def add_window(tx: Tx, session_id: int, marker: str, summary: str, keep: int) -> None:
    """Store a running summary, unless its session is gone, and drop all but the latest `keep`."""
    tx.run(
        "INSERT INTO windows (session, marker, summary) SELECT id, ?, ? FROM sessions WHERE id = ?",
        marker,
        summary,
        session_id,
    )
    edge = "SELECT id FROM windows WHERE session = ? ORDER BY id DESC LIMIT 1 OFFSET ?"
    tx.run(f"DELETE FROM windows WHERE session = ? AND id <= ({edge})", session_id, session_id, keep)


def add_unrecorded(tx: Tx, session_id: int, marks: Iterable[str]) -> None:
    """Note that the session has had an incognito run, and the marks of its messages."""
    tx.run("UPDATE sessions SET was_incognito = 1 WHERE id = ? AND was_incognito = 0", session_id)
    tx.many("INSERT INTO unrecorded VALUES (?, ?) ON CONFLICT DO NOTHING", [(session_id, mark) for mark in marks])


def unrecorded(tx: Tx, session_id: int) -> set[str]:
    return set(tx.column("SELECT mark FROM unrecorded WHERE session = ?", session_id))
