"""A scope in numbers."""

from collections import Counter

from .._core.labels import Labels
from .._core.records import KINDS, FailedJob, Stats
from .._db import jobs, pieces, records, scopes
from .consolidate.queue import settled
from .engine import Engine


def stats(engine: Engine, labels: Labels) -> Stats:
    head = settled(engine, labels)
    scope = head.id if head else 0
    states: dict[str, Counter[str]] = {kind: Counter() for kind in KINDS}
    outcomes = Counter[str]()
    with engine.db.read() as tx:
        for kind, state, outcome, count in records.counts(tx, scope, engine.now()):
            states[kind][state] += count
            outcomes.update({outcome: count} if outcome else {})
        queued = jobs.of_scope(tx, scope)
        return Stats(
            {kind: counts.total() - counts["superseded"] - counts["retracted"] for kind, counts in states.items()},
            {kind: dict(counts) for kind, counts in states.items()},
            dict(outcomes),
            len(scopes.sessions(tx, scope)),
            len(queued),
            [
                FailedJob(job.id, job.session_name, job.attempts, job.attempts >= engine.policy.max_attempts, job.error)
                for job in queued
                if job.error
            ],
            pieces.count_unembedded(tx, scope),
            *jobs.usage(tx, scope),
        )
