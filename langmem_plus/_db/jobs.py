"""Consolidation jobs, their leases, and the count of model calls."""

from enum import IntEnum
from typing import Any, NamedTuple

from .base import Tx

_SELECT = (
    "SELECT j.id, j.scope, j.session, s.name, j.due, j.needs_model, j.urgent, j.attempts, j.error, j.owner, "
    "j.leased_until FROM jobs j JOIN sessions s ON s.id = j.session"
)


class Urgency(IntEnum):
    """The column `urgent`. Each value has the bits of the one before, so SQL's `|` keeps the higher of two."""

    ORDINARY = 0
    URGENT = 1  # The session holds a correction or a request to remember.
    URGENT_AND_ENDED = 3  # The session has ended too, so none of it may be put off.


class Job(NamedTuple):
    """A session with messages that are yet to be consolidated."""

    id: int
    scope: int
    session: int
    session_name: str
    due: int
    needs_model: int
    urgency: Urgency
    attempts: int  # How often it has failed in a row, not counting failures that were the provider's.
    error: str | None
    owner: str | None  # Who holds the lease, as host:process:thread.
    leased_until: int

    @property
    def urgent(self) -> bool:
        return self.urgency is not Urgency.ORDINARY

    def due_as_of(self, now: int) -> int:
        """A correction is due from the start, even if the clock has stepped back since, or its host's runs ahead."""
        return min(self.due, now) if self.urgent and not self.attempts else self.due


class UsageTotals(NamedTuple):
    calls: int
    input_tokens: int
    output_tokens: int


def _select(tx: Tx, clauses: str, *params: object) -> list[Job]:
    return [_job(row) for row in tx.all(f"{_SELECT} {clauses}", *params)]


def _job(row: Any) -> Job:
    job = Job._make(row)
    return job._replace(urgency=Urgency(job.urgency))


def writing_to(tx: Tx, scope_id: int) -> list[Job]:
    """The scope's own jobs, after those of the projects' sessions that keep their personal facts in it."""
    return _select(tx, "WHERE s.personal = ? ORDER BY j.due, j.id", scope_id) + of_scope(tx, scope_id)


def enqueue(tx: Tx, scope_id: int, session_id: int, due: int, *, needs_model: bool, urgent: bool) -> None:
    """Queue a session, or put its job off until `due`. An urgent job, and one that is backing off, keep their time."""
    sql = (
        "INSERT INTO jobs (scope, session, due, needs_model, urgent) VALUES (?, ?, ?, ?, ?) "
        "ON CONFLICT (session) DO UPDATE SET "
        f"due = CASE WHEN jobs.urgent <> {Urgency.ORDINARY} OR jobs.attempts > 0 THEN jobs.due ELSE excluded.due END, "
        "urgent = jobs.urgent | excluded.urgent, needs_model = jobs.needs_model | excluded.needs_model"
    )
    urgency = Urgency.URGENT if urgent else Urgency.ORDINARY
    values = (scope_id, session_id, due, int(needs_model), urgency.value)
    tx.run(sql, *values)


def hasten(tx: Tx, ids: list[int], now: int) -> None:
    """Make these jobs due, as their sessions have ended. One that is backing off keeps its time."""
    tx.run("UPDATE jobs SET due = ? WHERE id IN ?? AND attempts = 0 AND due > ?", now, ids, now)
    tx.run(f"UPDATE jobs SET urgent = {Urgency.URGENT_AND_ENDED} WHERE id IN ?? AND urgent = {Urgency.URGENT}", ids)


def of_scope(tx: Tx, scope_id: int) -> list[Job]:
    return _select(tx, "WHERE j.scope = ? ORDER BY j.id", scope_id)


def everything(tx: Tx) -> list[Job]:
    return _select(tx, "ORDER BY j.id")


def get(tx: Tx, job_id: int) -> Job | None:
    found = _select(tx, "WHERE j.id = ?", job_id)
    return found[0] if found else None


def upcoming(tx: Tx, *, with_model: bool, limit: int) -> list[Job]:
    """The jobs that this process could run, soonest first."""
    return _select(tx, "WHERE j.needs_model <= ? ORDER BY j.due, j.id LIMIT ?", int(with_model), limit)


def due_corrections(tx: Tx, *, now: int, with_model: bool, limit: int) -> list[Job]:
    """The urgent jobs that this process could run now, oldest first."""
    is_due = f"j.urgent <> {Urgency.ORDINARY} AND (j.attempts = 0 OR j.due <= ?)"
    clauses = f"WHERE {is_due} AND j.needs_model <= ? ORDER BY j.due, j.id LIMIT ?"
    return [job._replace(due=job.due_as_of(now)) for job in _select(tx, clauses, now, int(with_model), limit)]


def probe_candidates(tx: Tx, *, due_by: int, limit: int) -> list[Job]:
    """The jobs that need a model, in the order in which to try them in an outage.

    Of those that are due, the untried come first, and then the one tried longest ago. So the jobs take turns, and one
    that always times out can't pass for an outage.
    """
    rank = (
        "CASE WHEN j.due > ? THEN 3 WHEN j.error IS NOT NULL THEN 2 "
        f"WHEN j.urgent = {Urgency.ORDINARY} THEN 1 ELSE 0 END"
    )
    return _select(tx, f"WHERE j.needs_model = 1 ORDER BY {rank}, j.due, j.id LIMIT ?", due_by, limit)


def claim(tx: Tx, job: Job, owner: str, until: int) -> bool:
    """Take a job, unless someone else has taken or renewed it since it was read."""
    unchanged = "SELECT id FROM jobs WHERE id = ? AND leased_until = ?"
    if tx.postgres:
        unchanged += " FOR UPDATE SKIP LOCKED"
    sql = f"UPDATE jobs SET owner = ?, leased_until = ? WHERE id = ({unchanged})"
    return tx.run(sql, owner, until, job.id, job.leased_until) == 1


def renew(tx: Tx, job_id: int, owner: str, until: int) -> None:
    """Extend the lease of a job that is making progress, and clear its earlier failures."""
    sql = "UPDATE jobs SET leased_until = ?, attempts = 0, error = NULL WHERE id = ? AND owner = ?"
    tx.run(sql, until, job_id, owner)


def release(tx: Tx, job_id: int, owner: str) -> None:
    tx.run("UPDATE jobs SET owner = NULL, leased_until = 0 WHERE id = ? AND owner = ?", job_id, owner)


def fail(tx: Tx, job_id: int, owner: str, error: str, due: int) -> None:
    """Count a failed attempt, and give the job up until `due`."""
    sql = "UPDATE jobs SET attempts = attempts + 1, error = ?, due = ? WHERE id = ? AND owner = ?"
    tx.run(sql, error, due, job_id, owner)
    release(tx, job_id, owner)


def hold_back(tx: Tx, job_id: int, owner: str, error: str, *, now: int) -> None:
    """Note a failure that was the provider's. It costs no attempt, and the job goes to the back of those due."""
    tx.run("UPDATE jobs SET error = ?, due = ? WHERE id = ? AND owner = ?", error, now, job_id, owner)
    release(tx, job_id, owner)


def put_off(tx: Tx, job_id: int, due: int) -> bool:
    """Give up an urgent job until `due`, unless it has been hastened meanwhile."""
    changes = f"due = ?, urgent = {Urgency.ORDINARY}, attempts = 0, error = NULL, owner = NULL, leased_until = 0"
    return tx.run(f"UPDATE jobs SET {changes} WHERE id = ? AND urgent = {Urgency.URGENT}", due, job_id) == 1


def finish(tx: Tx, job_id: int) -> None:
    tx.run("DELETE FROM jobs WHERE id = ?", job_id)


def revive(tx: Tx, now: int) -> int:
    """Give failed jobs a fresh set of attempts."""
    return tx.run("UPDATE jobs SET attempts = 0, due = ? WHERE attempts > 0", now)


def resting(tx: Tx, *, max_attempts: int, now: int) -> list[int]:
    """The ids of the jobs that have used up their attempts, and wait for a slow retry."""
    return tx.column("SELECT id FROM jobs WHERE attempts >= ? AND due > ?", max_attempts, now)


def make_due(tx: Tx, ids: list[int], now: int) -> None:
    tx.run("UPDATE jobs SET due = ? WHERE id IN ??", now, ids)


def count_usage(tx: Tx, scope_id: int, day: int, used: UsageTotals) -> None:
    """Add to a day's count. Selecting from `scopes` skips a scope that was deleted during the call."""
    sql = (
        "INSERT INTO model_usage SELECT id, ?, ?, ?, ? FROM scopes WHERE id = ? ON CONFLICT (scope, day) DO UPDATE SET "
        "calls = model_usage.calls + excluded.calls, input_tokens = model_usage.input_tokens + excluded.input_tokens, "
        "output_tokens = model_usage.output_tokens + excluded.output_tokens"
    )
    values = (day, used.calls, used.input_tokens, used.output_tokens, scope_id)
    tx.run(sql, *values)


def usage(tx: Tx, scope_id: int, since_day: int = 0) -> UsageTotals:
    sql = "SELECT sum(calls), sum(input_tokens), sum(output_tokens) FROM model_usage WHERE scope = ? AND day >= ?"
    return UsageTotals._make(int(total or 0) for total in tx.one(sql, scope_id, since_day))
