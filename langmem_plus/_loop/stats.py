"""A scope in numbers, and the verdicts that its quality report rests on."""

import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from .._core.clock import AppClock
from .._core.errors import InputError, NotFoundError
from .._core.labels import Labels
from .._core.policy import Policy
from .._core.records import USUAL_KINDS, FailedJob, Injection, Stats
from .._core.rows import RecordRow
from .._core.times import real_now, span
from .._db import jobs, logs, pieces, records, scopes
from .._db.base import Database, Tx
from .consolidate import outage as outages
from .consolidate.queue import JobQueue

_REVIEW = ""  # In place of an injection's id, this marks a verdict on the fact itself.

_COUNTED = ("live", "archived", "dormant", "disputed")


class _Counts(NamedTuple):
    kinds: dict[str, int]  # Without versions that have ended.
    states: dict[str, dict[str, int]]
    outcomes: dict[str, int]


@dataclass(frozen=True, kw_only=True)
class Reports:
    """Counts what a scope holds, and takes people's verdicts on its facts and injections."""

    db: Database
    policy: Policy
    clock: AppClock
    queue: JobQueue

    def stats(self, labels: Labels) -> Stats:
        scope = self.queue.consolidate_pending(labels)
        return self._stats_of([scope.id] if scope else [])

    def stats_under(self, prefix: Labels) -> Stats:
        """Summed over the scopes whose labels begin so. A rate is over all their facts or verdicts together."""
        with self.db.read() as tx:
            under = scopes.under(tx, prefix)
        found = map(self.queue.consolidate_pending, under)
        return self._stats_of([scope.id for scope in found if scope])

    def _stats_of(self, ids: Sequence[int]) -> Stats:
        with self.db.read() as tx:
            counts = _count_records(tx, ids, self.clock.now())
            queued = [job for scope_id in ids for job in jobs.of_scope(tx, scope_id)]
            usages = [jobs.usage(tx, scope_id) for scope_id in ids]
            verdicts = [verdict for scope_id in ids for verdict in logs.feedback(tx, scope_id)]
            stale, contradicted = [], []
            for scope_id in ids:
                live = self._live_facts(tx, scope_id)
                stale += self._which_are_stale(tx, scope_id, live)
                contradicted += _which_are_contradicted(tx, scope_id, live)
            return Stats(
                kinds=counts.kinds,
                states=counts.states,
                outcomes=counts.outcomes,
                sessions=sum(len(scopes.sessions(tx, scope_id)) for scope_id in ids),
                pending_jobs=len(queued),
                failed_jobs=self._failed(tx, queued),
                unembedded=sum(pieces.count_unembedded(tx, scope_id) for scope_id in ids),
                model_calls=sum(usage.calls for usage in usages),
                input_tokens=sum(usage.input_tokens for usage in usages),
                output_tokens=sum(usage.output_tokens for usage in usages),
                stale_rate=_share(stale),
                contradiction_rate=_share(contradicted),
                retrieval_precision=_share(_marks(verdicts, of_reviews=False)),
                fact_accuracy=_share(_marks(verdicts, of_reviews=True)),
            )

    def rate(self, labels: Labels, injection_id: str, *, record_id: str | None, useful: bool) -> None:
        """Note a verdict on one record of an injection, or on all of its hits."""
        with self.db.write() as tx:
            scope = scopes.find(tx, labels)
            entry = logs.injection_for(tx, scope.id, injection_id) if scope else None
            if scope is None or entry is None:
                raise NotFoundError(
                    f"This scope has no logged injection for {injection_id!r}. Take the id from injections()."
                )
            rated = _ids_to_rate(entry.public(), record_id)
            others = scopes.ids_of_tokens(tx, set(entry.shared.split())) if entry.shared else []
            for holder in (scope.id, *others):  # A shared or a personal scope may hold the record.
                for row in records.by_ids(tx, holder, rated):
                    logs.add_feedback(tx, row.seq, entry.id, useful)

    def review(self, labels: Labels, fact_id: str, correct: bool) -> None:
        with self.db.write() as tx:
            _, fact = records.get(tx, labels, fact_id, self.clock.now(), lock=True)
            if fact.kind != "fact":
                raise InputError(f"{fact_id} is a record of kind {fact.kind!r}, and only facts are reviewed.")
            logs.add_feedback(tx, fact.seq, _REVIEW, correct)

    def sample(self, labels: Labels, size: int) -> list[str]:
        """The ids of random live facts that nobody has reviewed."""
        scope = self.queue.consolidate_pending(labels)
        if scope is None:
            return []
        with self.db.read() as tx:
            reviewed = {verdict.record for verdict in logs.feedback(tx, scope.id) if verdict.injection == _REVIEW}
            ids = [fact.id for fact in self._live_facts(tx, scope.id) if fact.seq not in reviewed]
        return random.sample(ids, min(size, len(ids)))

    def _live_facts(self, tx: Tx, scope_id: int) -> list[RecordRow]:
        now = self.clock.now()
        return [fact for fact in records.facts_in(tx, scope_id, ["live"]) if not fact.expired(now)]

    def _failed(self, tx: Tx, queued: Sequence[jobs.Job]) -> list[FailedJob]:
        outage = outages.current(tx)
        failed = []
        for job in queued:
            if job.error:
                # The provider's failures are not counted, so however many there were, they show as one.
                error, attempts = job.error, max(job.attempts, 1)
            elif outage and outage.wrong_key and job.needs_model and job.due <= real_now():
                # It won't be tried until someone mends the key, and this scope's reader should know.
                error, attempts = outage.error, 0
            else:
                continue
            gave_up = job.attempts >= self.policy.max_attempts
            failed.append(
                FailedJob(id=job.id, session=job.session_name, attempts=attempts, gave_up=gave_up, error=error)
            )
        return failed

    def _which_are_stale(self, tx: Tx, scope_id: int, live: Sequence[RecordRow]) -> list[bool]:
        """For each live fact that a model has been given, whether nobody has confirmed it for long."""
        # The worker sets `used_at` some time after an injection, so the log is read too.
        logged = {item.id for entry in logs.injections(tx, scope_id) for item in entry.public().kept}
        injected = [fact for fact in live if fact.used_at or fact.id in logged]
        fresh_from = self.clock.now() - span(self.policy.stale_after)
        return [(fact.confirmed_at or fact.at) < fresh_from for fact in injected]


def _count_records(tx: Tx, scope_ids: Sequence[int], now: int) -> _Counts:
    states: dict[str, Counter[str]] = {kind: Counter() for kind in USUAL_KINDS}
    outcomes = Counter[str]()
    rows = (row for scope_id in scope_ids for row in records.counts(tx, scope_id, now))
    for kind, state, outcome, count in rows:
        states.setdefault(kind, Counter())[state] += count
        if outcome:
            outcomes[outcome] += count
    return _Counts(
        kinds={kind: sum(counts[state] for state in _COUNTED) for kind, counts in states.items()},
        states={kind: dict(counts) for kind, counts in states.items()},
        outcomes=dict(outcomes),
    )


def _which_are_contradicted(tx: Tx, scope_id: int, live: Sequence[RecordRow]) -> list[bool]:
    disputed = {fact.lineage for fact in records.facts_in(tx, scope_id, ["disputed"])}
    return [fact.lineage in disputed for fact in live]


def _ids_to_rate(injection: Injection, record_id: str | None) -> list[str]:
    if record_id is None:  # The brief is left out: it is given whatever the question.
        return [item.id for item in injection.kept if item.verdict == "kept"]
    if record_id not in [item.id for item in injection.kept]:
        raise InputError(f"Record {record_id} was not in that injection. Take the id from its `kept`.")
    return [record_id]


def _share(flags: Sequence[int]) -> float | None:
    """The share that is true, or None if there are none."""
    return sum(flags) / len(flags) if flags else None


def _marks(verdicts: Sequence[logs.Feedback], *, of_reviews: bool) -> list[int]:
    """The marks that people gave to facts in a review, or else to what an answer was given."""
    return [verdict.good for verdict in verdicts if (verdict.injection == _REVIEW) == of_reviews]
