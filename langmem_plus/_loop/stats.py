"""A scope in numbers, and the verdicts that its quality report rests on."""

import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from .._core.clock import AppClock
from .._core.errors import InputError, NotFoundError
from .._core.labels import Labels
from .._core.policy import Policy
from .._core.records import KINDS, FailedJob, Stats
from .._core.times import span
from .._db import jobs, logs, pieces, records, scopes
from .._db.base import Database
from .consolidate.queue import JobQueue


@dataclass(frozen=True, kw_only=True)
class Reports:
    db: Database
    policy: Policy
    clock: AppClock
    queue: JobQueue

    def stats(self, labels: Labels) -> Stats:
        head = self.queue.consolidate_pending(labels)
        scope = head.id if head else 0
        states: dict[str, Counter[str]] = {kind: Counter() for kind in KINDS}
        outcomes = Counter[str]()
        with self.db.read() as tx:
            for kind, state, outcome, count in records.counts(tx, scope, self.clock.now()):
                states[kind][state] += count
                outcomes.update({outcome: count} if outcome else {})
            queued = jobs.of_scope(tx, scope)
            live = [fact for fact in records.facts_in(tx, scope, ["live"]) if not fact.expired(self.clock.now())]
            doubted = {fact.lineage for fact in records.facts_in(tx, scope, ["disputed"])}
            logged = {
                item.id
                for entry in logs.injections(tx, scope)
                for item in entry.records
                if item.verdict in logs.INJECTED
            }
            injected, fresh_from = (
                [f for f in live if f.used_at or f.id in logged],
                self.clock.now() - span(self.policy.stale_after),
            )
            verdicts = logs.feedback(tx, scope)
            return Stats(
                {kind: counts.total() - counts["superseded"] - counts["retracted"] for kind, counts in states.items()},
                {kind: dict(counts) for kind, counts in states.items()},
                dict(outcomes),
                len(scopes.sessions(tx, scope)),
                len(queued),
                [
                    FailedJob(
                        job.id, job.session_name, job.attempts, job.attempts >= self.policy.max_attempts, job.error
                    )
                    for job in queued
                    if job.error
                ],
                pieces.count_unembedded(tx, scope),
                *jobs.usage(tx, scope),
                _share([(fact.confirmed_at or fact.at) < fresh_from for fact in injected]),
                _share([fact.lineage in doubted for fact in live]),
                _share([good for _, injection, good in verdicts if injection]),
                _share([good for _, injection, good in verdicts if not injection]),
            )

    def rate(self, labels: Labels, injection: str, record_id: str | None, useful: bool) -> None:
        with self.db.write() as tx:
            head = scopes.find(tx, labels)
            entry = logs.injection_for(tx, head.id, injection) if head else None
            if head is None or entry is None:
                raise NotFoundError(
                    f"This scope has no logged injection for {injection!r}. Take the id from injections()."
                )
            given = entry.public().kept
            ids = [item.id for item in given if (item.verdict == "kept" if record_id is None else item.id == record_id)]
            if record_id is not None and not ids:
                raise InputError(f"Record {record_id} was not in that injection. Take the id from its `kept`.")
            for row in records.by_ids(tx, head.id, ids):
                logs.add_feedback(tx, row.seq, entry.id, useful)

    def review(self, labels: Labels, fact_id: str, correct: bool) -> None:
        with self.db.write() as tx:
            _, fact = records.get(tx, labels, fact_id, self.clock.now(), lock=True)
            if fact.kind != "fact":
                raise InputError(f"{fact_id} is a record of kind {fact.kind!r}, and only facts are reviewed.")
            logs.add_feedback(tx, fact.seq, "", correct)

    def sample(self, labels: Labels, size: int) -> list[str]:
        """The ids of random live facts that nobody has reviewed."""
        if (head := self.queue.consolidate_pending(labels)) is None:
            return []
        with self.db.read() as tx:
            reviewed = {record for record, injection, _ in logs.feedback(tx, head.id) if not injection}
            live = records.facts_in(tx, head.id, ["live"])
        ids = [fact.id for fact in live if fact.seq not in reviewed and not fact.expired(self.clock.now())]
        return random.sample(ids, min(size, len(ids)))


def _share(flags: Sequence[int]) -> float | None:
    return sum(flags) / len(flags) if flags else None
