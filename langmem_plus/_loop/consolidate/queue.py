"""What a request asks of the queued jobs: those that a read must see first, and the end of a session."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

from ..._core.clock import AppClock
from ..._core.errors import LangMemError
from ..._core.labels import Labels
from ..._core.policy import Policy
from ..._core.times import SECOND, real_now
from ..._core.trouble import Trouble
from ..._db import jobs, scopes
from ..._db.base import Database, Tx
from ..._db.jobs import Job
from ..._db.scopes import ScopeRow
from ..._extraction.base import Extractor
from ..wakeup import Wakeup
from . import outage
from .ledger import Ledger
from .runner import POLL_SECONDS, JobRunner
from .session import Consolidator

_JOBS_IN_A_HURRY = 200  # about a third of a second


@dataclass(frozen=True, kw_only=True)
class JobQueue:
    """Runs the jobs that capture queues, for requests that can't leave them to the worker."""

    db: Database
    policy: Policy
    clock: AppClock
    trouble: Trouble
    wakeup: Wakeup
    extractor: Extractor
    consolidator: Consolidator
    runner: JobRunner

    def end_session(self, labels: Labels, session: str, *, wait: bool) -> None:
        """Make the session's job due now, and see it through if asked to wait."""
        asked_at = real_now()
        with self.db.write() as tx:
            scope = scopes.find(tx, labels)
            queued = jobs.of_scope(tx, scope.id) if scope else []
            job_ids = [job.id for job in queued if job.session_name == session]
            jobs.hasten(tx, job_ids, real_now())
        self.wakeup.job_due()
        if wait:
            for job_id in job_ids:
                self.runner.complete(job_id, asked_at=asked_at)

    def consolidate_pending(
        self, labels: Labels, current: str | None = None, *, hurry: bool = False
    ) -> ScopeRow | None:
        """Turn queued messages into facts, so that the next read sees them. Returns the scope as it then is.

        Rule-based jobs run here, except that of the `current` session. Model jobs stay with the worker, but a
        correction is waited for briefly. A search is in a `hurry`, and leaves the older part of a large backlog.
        """
        with self.db.read(snapshot=False) as tx:
            scope = scopes.find(tx, labels)
            queued = jobs.writing_to(tx, scope.id) if scope and scope.has_jobs else []
        is_behind = scope is not None and scope.is_behind(self.clock.now())
        if not self.consolidate_owed(scope, queued, current, hurry=hurry) and not is_behind:
            return scope
        return self.up_to_date(labels)

    def up_to_date(self, labels: Labels) -> ScopeRow | None:
        """The scope, once the facts whose time has come have begun or ended."""
        with self.db.read(snapshot=False) as tx:
            scope = scopes.find(tx, labels)
        if scope is None or not scope.is_behind(self.clock.now()):
            return scope
        with self.db.write() as tx:
            self.catch_up(tx, [scope])
            return scopes.find(tx, labels)

    def catch_up(self, tx: Tx, found: Sequence[ScopeRow]) -> bool:
        """`up_to_date` inside a write. Returns whether any scope was behind, and so must be read again."""
        now = self.clock.now()
        behind = sorted(scope.id for scope in found if scope.is_behind(now))
        for scope_id in behind:
            if scope := scopes.lock_id(tx, scope_id):
                Ledger(tx, scope, self.policy, now).catch_up()
        return bool(behind)

    def consolidate_owed(
        self, scope: ScopeRow | None, queued: Sequence[Job], current: str | None = None, *, hurry: bool = False
    ) -> bool:
        """`consolidate_pending` for a caller that has read the scope and its jobs, and holds no transaction.

        Returns whether anything was owed, in which case the caller must read again. If not, no transaction is opened.
        """
        self.wakeup.in_use()
        if scope is None:
            return False
        owed = self.owed(queued, current)
        quick = [job for job in owed if not job.needs_model]
        if hurry:
            quick = quick[-_JOBS_IN_A_HURRY:]
        awaited = [job for job in owed if self._is_worth_waiting_for(job)]
        if not quick and not awaited:
            return False
        self._run_quick(quick)
        deadlines = [self._deadline(job) for job in awaited]
        for job, deadline in zip(awaited, deadlines, strict=True):
            self._await(job, deadline)
        self.wakeup.records_changed()
        return True

    def owed(self, queued: Sequence[Job], current: str | None) -> list[Job]:
        """The jobs that a read runs or waits for."""
        due = [job for job in queued if _is_owed(job, current)]
        return [job for job in due if not job.needs_model or self._is_worth_waiting_for(job)]

    def _is_worth_waiting_for(self, job: Job) -> bool:
        return bool(job.needs_model and job.urgent and self.extractor.uses_model)

    def _run_quick(self, quick: Sequence[Job]) -> None:
        """These take no lease: doing one twice costs nothing, and only one of the two commits."""
        try:
            for job in quick:
                self.consolidator.consolidate_next(job)
        except LangMemError as error:
            self.trouble.degrade("Reading without the latest facts", error)

    def _deadline(self, job: Job) -> float:
        """The `time.monotonic()` up to which a correction is waited for."""
        age = max(real_now() - job.due, 0) / SECOND  # It seems yet to be made if the system clock has stepped back.
        return time.monotonic() + self.policy.correction_wait.total_seconds() - age

    def _await(self, job: Job, deadline: float) -> None:
        """Wait until the worker has read the job's urgent messages, or has failed to, or the time is up."""
        while time.monotonic() < deadline:
            with self.db.read(snapshot=False) as tx:
                if outage.current(tx):  # No answer is to be expected.
                    return
                current = jobs.get(tx, job.id)
            if current is None or current.attempts or not current.urgent:
                return
            time.sleep(POLL_SECONDS)


def _is_owed(job: Job, current_session: str | None) -> bool:
    """Whether a read should see the job's result. The current session's ordinary messages are still in its window."""
    if job.attempts:  # It has failed, and is backing off.
        return False
    return job.urgent or job.session_name != current_session
