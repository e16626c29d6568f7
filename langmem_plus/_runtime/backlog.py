"""Running every queued job for a flush, several at once."""

import threading
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from .._core.errors import JobError
from .._core.policy import Policy
from .._core.times import real_now
from .._db import jobs
from .._db.base import Database
from .._db.jobs import Job
from .._extraction.base import Extractor
from .._loop.consolidate.runner import HeldBackError, JobRunner


@dataclass(kw_only=True)
class _Round:
    """One go at some jobs, shared by the threads that make it."""

    asked_at: int = field(default_factory=real_now)
    failures: dict[Job, JobError] = field(default_factory=dict)
    held_back: dict[Job, HeldBackError] = field(default_factory=dict)
    abandoned: threading.Event = field(default_factory=threading.Event)

    def deserves_second_opinion(self) -> bool:
        """Whether jobs were held back by what may be one job's own trouble, such as a prompt that always times out."""
        outages = [error.outage for error in self.held_back.values()]
        return bool(outages) and not any(outage.wrong_key or outage.asked_to_wait for outage in outages)


@dataclass(frozen=True, kw_only=True)
class Backlog:
    """Scopes go side by side. One scope's sessions go in order, so that each is read against the earlier facts."""

    db: Database
    policy: Policy
    extractor: Extractor
    runner: JobRunner

    def run_all(self) -> list[JobError]:
        """Returns the failures. Jobs that an outage kept from being tried add none of their own."""
        with self.db.read(snapshot=False) as tx:
            queued = jobs.everything(tx)
        last = self._run_round(queued)
        failures = last.failures
        if last.deserves_second_opinion():
            last = self._run_round(sorted(last.held_back))
            failures |= last.failures
        errors = [failures[job] for job in sorted(failures)]
        if last.held_back and not errors:  # It was the worker's call that failed, or another process's.
            errors.append(last.held_back[min(last.held_back)])
        return errors

    def _run_round(self, queued: Sequence[Job]) -> _Round:
        this_round = _Round()
        by_scope = _by_scope(queued)
        # Only waiting for a model gains from threads.
        threads = min(self.policy.concurrent_jobs, len(by_scope)) if self.extractor.uses_model else 1
        if threads <= 1:
            for of_scope in by_scope:
                self._run_in_order(of_scope, this_round)
            return this_round
        pool = ThreadPoolExecutor(threads, thread_name_prefix="langmem_plus-flush")
        try:
            for running in [pool.submit(self._run_in_order, of_scope, this_round) for of_scope in by_scope]:
                running.result()
        except BaseException:  # After an interrupt no further job is begun, and no call is waited for.
            this_round.abandoned.set()
            pool.shutdown(wait=False)
            raise
        pool.shutdown()
        return this_round

    def _run_in_order(self, queued: Sequence[Job], this_round: _Round) -> None:
        for job in queued:
            if this_round.abandoned.is_set():
                return
            try:
                self.runner.complete(job.id, asked_at=this_round.asked_at)
            except HeldBackError as error:
                this_round.held_back[job] = error
            except JobError as error:
                this_round.failures[job] = error


def _by_scope(queued: Sequence[Job]) -> list[list[Job]]:
    """Each scope's jobs, the scopes with a correction first."""
    groups = defaultdict(list)
    for job in queued:
        groups[job.scope].append(job)
    return sorted(groups.values(), key=lambda group: not any(job.urgent for job in group))
