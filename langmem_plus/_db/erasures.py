"""The SQL of deleting: what records leave behind in other tables, and the queue of purges."""

from collections.abc import Sequence
from typing import NamedTuple

from .._core.times import real_now
from .base import Tx


class Erasure(NamedTuple):
    id: int
    requested: int
    threads: str | None


def request(tx: Tx, threads: str | None) -> int:
    return int(tx.value("INSERT INTO erasures (requested, threads) VALUES (?, ?) RETURNING id", real_now(), threads))


def pending(tx: Tx) -> list[Erasure]:
    return [Erasure(*row) for row in tx.all("SELECT id, requested, threads FROM erasures ORDER BY id")]


def oldest(tx: Tx) -> int | None:
    requested: int | None = tx.value("SELECT min(requested) FROM erasures")
    return requested


def threads_done(tx: Tx, erasure: int) -> None:
    tx.run("UPDATE erasures SET threads = NULL WHERE id = ?", erasure)


def done(tx: Tx, ids: Sequence[int]) -> None:
    tx.run("DELETE FROM erasures WHERE id IN ??", list(ids))


def delete_scope(tx: Tx, scope: int) -> None:
    tx.run("DELETE FROM scopes WHERE id = ?", scope)


def delete_session(tx: Tx, scope: int, name: str) -> int:
    """Delete a session with its job, running summaries and logs, and count its logged injections."""
    tx.run("DELETE FROM sessions WHERE scope = ? AND name = ?", scope, name)
    tx.run("DELETE FROM events WHERE scope = ? AND session = ?", scope, name)
    return tx.run("DELETE FROM injections WHERE scope = ? AND session = ?", scope, name)


def event_texts(tx: Tx, scope: int) -> list[tuple[int, str | None, str]]:
    return tx.all("SELECT seq, record_id, text FROM events WHERE scope = ?", scope)


def delete_events(tx: Tx, seqs: Sequence[int]) -> None:
    tx.run("DELETE FROM events WHERE seq IN ??", list(seqs))


def running_summaries(tx: Tx, scope: int) -> list[tuple[int, str, str]]:
    sql = "SELECT w.id, s.name, w.summary FROM windows w JOIN sessions s ON s.id = w.session WHERE s.scope = ?"
    return tx.all(sql, scope)


def delete_running_summaries(tx: Tx, ids: Sequence[int]) -> None:
    tx.run("DELETE FROM windows WHERE id IN ??", list(ids))


def clear_open_calls(tx: Tx, scope: int) -> None:
    tx.run("UPDATE sessions SET open_calls = NULL WHERE scope = ? AND open_calls IS NOT NULL", scope)


def clear_readers_briefs(tx: Tx, token: str) -> None:
    """Drop the stored briefs of other scopes' sessions that read this scope."""
    tx.run("UPDATE sessions SET brief = NULL WHERE brief LIKE ?", f"%{token}%")


def scopes_due(tx: Tx, now: int, said_before: int, faded_before: int) -> list[int]:
    """The scopes on which a lifetime may have work to do."""
    return tx.column(
        "SELECT DISTINCT scope FROM records WHERE expires_at <= ? OR (kind <> 'fact' AND at <= ?) "
        "OR (kind = 'fact' AND state = 'live' AND coalesce(faded_at, confirmed_at) <= ?) ORDER BY scope",
        now,
        said_before,
        faded_before,
    )
