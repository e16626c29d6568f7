"""The SQL of deleting: what records leave behind in other tables, and the queue of purges."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from .._core import labels as names
from .._core.labels import Labels
from .._core.rows import RecordRow
from .._core.thread_work import OtherThreads, ThreadWork
from .._core.times import real_now
from . import logs, records
from .base import Tx
from .codecs.thread_work import THREAD_WORK
from .scopes import ScopeRow, SessionRow

_AFTER_EVERY_RECORD = 2**62
_MESSAGES_A_THREAD = 5  # How far back to look for each thread that is wanted.
_USER_MESSAGES = "FROM records WHERE scope = ? AND session = ? AND kind = 'episode' AND source = 'user'"
_SUMMARIES = "kind <> 'episode' AND kind = 'summary'"  # The first half lets the partial index serve.


class Erasure(NamedTuple):
    """A deletion whose purge is still to come, and what it has yet to do to the threads."""

    id: int
    work: ThreadWork


class EventText(NamedTuple):
    seq: int
    record_id: str | None
    text: str


class JobFailure(NamedTuple):
    id: int
    session: str
    error: str


class Reply(NamedTuple):
    """Enough of what the assistant or a tool said to tell whether it repeats a fact."""

    seq: int
    text: str  # Empty for a tool, whose output is not its caller's doing.
    data: str | None  # A tool's only. It has the call's arguments.


class RunningSummary(NamedTuple):
    id: int
    session: str
    text: str


def request(tx: Tx, work: ThreadWork) -> Erasure:
    """Queue a purge. It keeps the deleted text only if there are threads to take it out of."""
    stored = None if work.is_empty else THREAD_WORK.encode(work)
    erasure_id = tx.value("INSERT INTO erasures (requested, threads) VALUES (?, ?) RETURNING id", real_now(), stored)
    return Erasure(id=erasure_id, work=work)


def pending(tx: Tx) -> list[Erasure]:
    return [
        Erasure(id=erasure_id, work=THREAD_WORK.decode(stored) if stored else ThreadWork())
        for erasure_id, stored in tx.all("SELECT id, threads FROM erasures ORDER BY id")
    ]


def oldest(tx: Tx) -> int | None:
    """When the purge that has waited longest was requested."""
    requested: int | None = tx.value("SELECT min(requested) FROM erasures")
    return requested


def threads_done(tx: Tx, erasure_id: int) -> None:
    tx.run("UPDATE erasures SET threads = NULL WHERE id = ?", erasure_id)


def threads_left(tx: Tx, erasure_id: int, work: ThreadWork) -> None:
    """Unless another process has done them all meanwhile."""
    tx.run("UPDATE erasures SET threads = ? WHERE id = ? AND threads IS NOT NULL", THREAD_WORK.encode(work), erasure_id)


def done(tx: Tx, ids: Sequence[int]) -> None:
    tx.run("DELETE FROM erasures WHERE id IN ??", list(ids))


def delete_scope(tx: Tx, scope_id: int) -> None:
    tx.run("DELETE FROM scopes WHERE id = ?", scope_id)


def delete_session(tx: Tx, scope_id: int, name: str) -> None:
    """Its job and its running summaries go with it."""
    tx.run("DELETE FROM sessions WHERE scope = ? AND name = ?", scope_id, name)


def clear_log(tx: Tx, log: Literal["injections", "events"], scope_id: int, session: str | None = None) -> int:
    """Delete a scope's entries, or those of one of its sessions, and count them."""
    if session is None:
        return tx.run(f"DELETE FROM {log} WHERE scope = ?", scope_id)
    return tx.run(f"DELETE FROM {log} WHERE scope = ? AND session = ?", scope_id, session)


def event_texts(tx: Tx, scope_id: int) -> list[EventText]:
    return [EventText(*row) for row in tx.all("SELECT seq, record_id, text FROM events WHERE scope = ?", scope_id)]


def delete_events(tx: Tx, seqs: Sequence[int]) -> None:
    tx.run("DELETE FROM events WHERE seq IN ??", list(seqs))


def running_summaries(tx: Tx, scope_id: int) -> list[RunningSummary]:
    sql = "SELECT w.id, s.name, w.summary FROM windows w JOIN sessions s ON s.id = w.session WHERE s.scope = ?"
    return [RunningSummary(*row) for row in tx.all(sql, scope_id)]


def delete_running_summaries(tx: Tx, ids: Sequence[int]) -> None:
    tx.run("DELETE FROM windows WHERE id IN ??", list(ids))


def summaries_with(tx: Tx, scope_id: int, words: Sequence[str]) -> list[RecordRow]:
    condition, patterns = logs.containing(tx, ["text"], words)
    return records.select(tx, scope_id, f"{_SUMMARIES} AND ({condition}) ORDER BY at, seq", *patterns)


def exchange(tx: Tx, message: RecordRow) -> list[RecordRow]:
    """Every version of a message, each with the replies that follow it before the user speaks again."""
    session = message.session or ""
    versions = records.by_message_ids(tx, message.scope, session, [message.message_id or ""]) or [message]
    rows: dict[int, RecordRow] = {}
    for version in versions:
        sql = f"SELECT seq {_USER_MESSAGES} AND seq > ? ORDER BY seq LIMIT 1"
        next_asked = tx.value(sql, message.scope, session, version.seq) or _AFTER_EVERY_RECORD
        between = "session = ? AND kind = 'episode' AND seq >= ? AND seq < ? ORDER BY seq"
        rows |= {row.seq: row for row in records.select(tx, message.scope, between, session, version.seq, next_asked)}
    return list(rows.values())


def replies_since(tx: Tx, scope_id: int, session: str, seq: int) -> list[Reply]:
    """Those of the turn that has this message, and of all later turns."""
    asked = tx.value(f"SELECT seq {_USER_MESSAGES} AND seq <= ? ORDER BY seq DESC LIMIT 1", scope_id, session, seq)
    sql = """
        SELECT seq, CASE WHEN source = 'tool' THEN '' ELSE text END, CASE WHEN source = 'tool' THEN data END
        FROM records WHERE scope = ? AND session = ? AND seq > ? AND kind = 'episode'
            AND source IN ('assistant', 'tool') ORDER BY seq
    """
    return list(map(Reply._make, tx.all(sql, scope_id, session, asked or 0)))


def user_texts(tx: Tx, scope_id: int, session: str) -> dict[int, str]:
    """What the user said in a session, by `seq`."""
    return dict(tx.all(f"SELECT seq, text {_USER_MESSAGES}", scope_id, session))


def first_injection_since(tx: Tx, scope_id: int, session: str, at: int) -> int | None:
    sql = "SELECT min(seq) FROM injections WHERE scope = ? AND session = ? AND at >= ?"
    seq: int | None = tx.value(sql, scope_id, session, at)
    return seq


def asking_message(tx: Tx, injection: int) -> list[str]:
    """The id of the user's message that an injection was made for, if it had one."""
    return tx.column("SELECT message_id FROM injections WHERE seq = ? AND message_id IS NOT NULL", injection)


def last_consolidated(tx: Tx, scope_id: int, session: SessionRow, limit: int) -> list[RecordRow]:
    """The current versions of the last messages that a session's summary covers, in the order said."""
    covered = "session = ? AND seq <= ? AND kind = 'episode' AND state <> 'superseded'"
    latest = f"SELECT seq FROM records WHERE scope = ? AND {covered} ORDER BY at DESC, seq DESC LIMIT ?"
    seqs = tx.column(latest, scope_id, session.name, session.watermark, limit)
    rows = records.by_seqs(tx, scope_id, seqs)
    return [rows[seq] for seq in reversed(seqs)]


def labels_of_sessions(tx: Tx, scope_id: int, sessions: Sequence[str]) -> list[str]:
    """Each distinct value of `metadata` among the sessions' records."""
    sql = "SELECT DISTINCT metadata FROM records WHERE scope = ? AND session IN ?? AND metadata IS NOT NULL"
    return tx.column(sql, scope_id, list(sessions))


def replace_labels(tx: Tx, scope: ScopeRow, sessions: Sequence[str], old: str, new: str | None) -> None:
    sql = "UPDATE records SET metadata = ?, changed = ? WHERE session IN ?? AND metadata = ? AND scope = ?"
    tx.run(sql, new, scope.version, list(sessions), old, scope.id)


def replace_cited_labels(tx: Tx, scope_ids: Sequence[int], sessions: Sequence[str], old: str, new: str | None) -> None:
    """In these scopes' sources that cite the sessions, and so in the records that inherit from those."""
    derived = "SELECT seq FROM records WHERE scope IN ?? AND kind <> 'episode'"
    sql = f"UPDATE sources SET metadata = ? WHERE session IN ?? AND metadata = ? AND record IN ({derived})"
    for record in set(tx.column(f"{sql} RETURNING record", new, list(sessions), old, list(scope_ids))):
        records.inherit_metadata(tx, record)


def profile_note(tx: Tx, scope_id: int) -> RecordRow | None:
    """The one summary that is of no session."""
    return next(iter(records.select(tx, scope_id, f"{_SUMMARIES} AND session IS NULL ORDER BY at, seq")), None)


def job_failures(tx: Tx, scope_id: int) -> list[JobFailure]:
    sql = "SELECT j.id, s.name, j.error FROM jobs j JOIN sessions s ON s.id = j.session WHERE j.scope = ?"
    return [JobFailure(*row) for row in tx.all(f"{sql} AND j.error IS NOT NULL", scope_id)]


def replace_job_errors(tx: Tx, ids: Sequence[int], error: str) -> None:
    tx.run("UPDATE jobs SET error = ? WHERE id IN ??", error, list(ids))


def bound_threads(tx: Tx, scope_id: int) -> list[str]:
    return tx.column("SELECT name FROM sessions WHERE scope = ? AND thread = 1 ORDER BY id", scope_id)


def some_bound_threads(tx: Tx, scope_id: int, limit: int) -> list[str]:
    return tx.column("SELECT name FROM sessions WHERE scope = ? AND thread = 1 LIMIT ?", scope_id, limit)


def threads_last_used(tx: Tx, scope_id: int, limit: int) -> list[str]:
    """Those of the scope's latest messages."""
    sql = "SELECT session FROM records WHERE scope = ? AND kind = 'episode' AND state = 'live'"
    latest = tx.column(f"{sql} ORDER BY changed DESC, seq DESC LIMIT ?", scope_id, limit * _MESSAGES_A_THREAD)
    sessions = list(dict.fromkeys(latest))[:limit]
    return tx.column("SELECT name FROM sessions WHERE scope = ? AND thread = 1 AND name IN ??", scope_id, sessions)


def last_session_id(tx: Tx) -> int:
    return int(tx.value("SELECT max(id) FROM sessions") or 0)


def other_threads(tx: Tx, others: OtherThreads) -> set[str]:
    sql = "SELECT name FROM sessions WHERE scope = (SELECT id FROM scopes WHERE token = ?) AND thread = 1 AND id <= ?"
    return set(tx.column(sql, others.scope_token, others.last_session)).difference(others.searched)


def bound_among(tx: Tx, threads: Sequence[str]) -> set[str]:
    """Those of the threads that are bound to any scope."""
    return set(tx.column("SELECT name FROM sessions WHERE thread = 1 AND name IN ??", list(threads)))


def scopes_given_to(tx: Tx, thread: str) -> list[Labels]:
    """The scopes whose memory a model was given in this thread."""
    recalled = "SELECT 1 FROM injections WHERE scope = scopes.id AND session = ?"
    return list(map(names.decode, tx.column(f"SELECT labels FROM scopes WHERE EXISTS ({recalled})", thread)))


def clear_open_calls(tx: Tx, scope_id: int) -> None:
    tx.run("UPDATE sessions SET open_calls = NULL WHERE scope = ? AND open_calls IS NOT NULL", scope_id)


def clear_readers_briefs(tx: Tx, token: str) -> None:
    """Drop the stored briefs of other scopes' sessions that read this scope."""
    tx.run("UPDATE sessions SET brief = NULL WHERE brief IS NOT NULL AND brief LIKE ?", f"%{token}%")
