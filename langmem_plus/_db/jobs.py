"""Consolidation jobs, their leases, and the count of model calls."""

from typing import NamedTuple

from .base import Tx

_SELECT = (
    "SELECT j.id, j.scope, j.session, s.name, j.due, j.needs_model, j.urgent, j.attempts, j.error, j.owner, "
    "j.leased_until FROM jobs j JOIN sessions s ON s.id = j.session"
)


class Job(NamedTuple):
    id: int
    scope: int
    session: int
    session_name: str
    due: int
    needs_model: int
    urgent: int
    attempts: int
    error: str | None
    owner: str | None
    leased_until: int


def enqueue(tx: Tx, scope: int, session: int, due: int, *, needs_model: bool, urgent: bool) -> None:
    """Queue a session, or put its job off until `due`. An urgent job, and one that is backing off, keep their time."""
    tx.run(
        "INSERT INTO jobs (scope, session, due, needs_model, urgent) VALUES (?, ?, ?, ?, ?) "
        "ON CONFLICT (session) DO UPDATE SET "
        "due = CASE WHEN jobs.urgent > 0 OR jobs.attempts > 0 THEN jobs.due ELSE excluded.due END, "
        "urgent = jobs.urgent | excluded.urgent, needs_model = jobs.needs_model | excluded.needs_model",
        scope,
        session,
        due,
        int(needs_model),
        int(urgent),
    )


def hasten(tx: Tx, ids: list[int], now: int) -> None:
    tx.run("UPDATE jobs SET due = ? WHERE id IN ?? AND attempts = 0 AND due > ?", now, ids, now)
    tx.run("UPDATE jobs SET urgent = 3 WHERE id IN ?? AND urgent = 1", ids)


def of_scope(tx: Tx, scope: int) -> list[Job]:
    return [Job(*row) for row in tx.all(f"{_SELECT} WHERE j.scope = ? ORDER BY j.id", scope)]


def everything(tx: Tx) -> list[Job]:
    return [Job(*row) for row in tx.all(f"{_SELECT} ORDER BY j.id")]


def get(tx: Tx, job: int) -> Job | None:
    row = tx.one(f"{_SELECT} WHERE j.id = ?", job)
    return None if row is None else Job(*row)


def upcoming(tx: Tx, *, with_model: bool, max_attempts: int, limit: int) -> list[Job]:
    """The jobs that this process could run, soonest first."""
    sql = f"{_SELECT} WHERE j.needs_model <= ? AND j.attempts < ? ORDER BY j.due, j.id LIMIT ?"
    return [Job(*row) for row in tx.all(sql, int(with_model), max_attempts, limit)]


def claim(tx: Tx, job: Job, owner: str, until: int) -> bool:
    """Take a job, unless someone else has taken or renewed it since it was read."""
    free = "SELECT id FROM jobs WHERE id = ? AND leased_until = ?" + (" FOR UPDATE SKIP LOCKED" if tx.postgres else "")
    sql = f"UPDATE jobs SET owner = ?, leased_until = ? WHERE id = ({free})"
    return tx.run(sql, owner, until, job.id, job.leased_until) == 1


def renew(tx: Tx, job: int, owner: str, until: int) -> None:
    tx.run("UPDATE jobs SET leased_until = ?, attempts = 0, error = NULL WHERE id = ? AND owner = ?", until, job, owner)


def release(tx: Tx, job: int, owner: str) -> None:
    tx.run("UPDATE jobs SET owner = NULL, leased_until = 0 WHERE id = ? AND owner = ?", job, owner)


def fail(tx: Tx, job: int, owner: str, error: str, due: int) -> None:
    sql = "UPDATE jobs SET attempts = attempts + 1, error = ?, due = ? WHERE id = ? AND owner = ?"
    tx.run(sql, error, due, job, owner)
    release(tx, job, owner)


def put_off(tx: Tx, job: int, due: int) -> bool:
    """Give up an urgent job until `due`, unless it has been hastened meanwhile."""
    changes = "due = ?, urgent = 0, attempts = 0, error = NULL, owner = NULL, leased_until = 0"
    return tx.run(f"UPDATE jobs SET {changes} WHERE id = ? AND urgent = 1", due, job) == 1


def finish(tx: Tx, job: int) -> None:
    tx.run("DELETE FROM jobs WHERE id = ?", job)


def revive(tx: Tx, now: int) -> int:
    """Give failed jobs a fresh set of attempts."""
    return tx.run("UPDATE jobs SET attempts = 0, due = ? WHERE attempts > 0", now)


def count_usage(tx: Tx, scope: int, day: int, calls: int, input_tokens: int, output_tokens: int) -> None:
    tx.run(
        "INSERT INTO model_usage SELECT id, ?, ?, ?, ? FROM scopes WHERE id = ? ON CONFLICT (scope, day) DO UPDATE SET "
        "calls = model_usage.calls + excluded.calls, input_tokens = model_usage.input_tokens + excluded.input_tokens, "
        "output_tokens = model_usage.output_tokens + excluded.output_tokens",
        day,
        calls,
        input_tokens,
        output_tokens,
        scope,
    )


def usage(tx: Tx, scope: int, since_day: int = 0) -> tuple[int, int, int]:
    """Calls, input tokens and output tokens."""
    sql = "SELECT sum(calls), sum(input_tokens), sum(output_tokens) FROM model_usage WHERE scope = ? AND day >= ?"
    calls, input_tokens, output_tokens = (int(total or 0) for total in tx.one(sql, scope, since_day))
    return calls, input_tokens, output_tokens
