"""Running consolidation jobs: leases, retries, and what a read must see first."""

import os
import socket
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from ..._core.errors import JobError, LangMemError, StorageError
from ..._core.labels import Labels
from ..._core.policy import Policy
from ..._core.times import SECOND, real_now, span
from ..._core.trouble import Trouble, log
from ..._db import jobs, scopes
from ..._db.base import Database
from ..._db.jobs import Job
from ..._db.scopes import ScopeRow
from ..._extraction.base import Extractor
from ..._models.chat import MOST_CALLS_PER_REPLY
from ..wakeup import Wakeup
from .session import Consolidator

_JOBS_IN_A_HURRY = 200  # about a third of a second
_POLL_SECONDS = 0.02
_LEASE_WITHOUT_MODEL = 30 * SECOND
_LEASE_MARGIN = 10 * SECOND
_BACKOFF_FACTOR = 4
_MOST_BACKOFF_STEPS = 6


def is_free(job: Job) -> bool:
    """Whether nobody is at work on the job: its lease has run out, or its holder was a process here that has died."""
    if job.owner is None or job.leased_until < real_now():
        return True
    return _has_died(job.owner)


def _this_owner() -> str:
    return f"{socket.gethostname()}:{os.getpid()}:{threading.get_ident()}"


def _has_died(owner: str) -> bool:
    host, pid, _thread = owner.rsplit(":", 2)
    if host != socket.gethostname() or os.name != "posix":
        return False  # There is no way to ask, so the lease must run out.
    try:
        os.kill(int(pid), 0)  # Signal 0 only asks whether the process exists.
    except ProcessLookupError:
        return True
    except PermissionError:  # It does, and is another user's.
        return False
    return False


@dataclass(frozen=True, kw_only=True)
class JobQueue:
    """Runs the jobs that capture queues, for the worker and for reads that can't wait for it."""

    db: Database
    policy: Policy
    trouble: Trouble
    wakeup: Wakeup
    extractor: Extractor
    consolidator: Consolidator

    def run(self, job: Job) -> bool:
        """Make one attempt at a job. Returns False if someone else has it, and raises JobError if it fails.

        A lease only saves paid calls. What keeps a result from doubling is the check of the watermark at commit.
        """
        owner = _this_owner()
        with self.db.write() as tx:
            if not is_free(job) or not jobs.claim(tx, job, owner, self._lease_end(job)):
                return False
        try:
            self._consolidate_batches(job, owner)
        except Exception as error:
            raise self._record_failure(job, owner, error) from error
        except BaseException:  # An interrupt is no failure of the job's, and another process may take it at once.
            with suppress(StorageError), self.db.write() as tx:
                jobs.release(tx, job.id, owner)
            raise
        self.wakeup.records_changed()
        return True

    def _consolidate_batches(self, job: Job, owner: str) -> None:
        calls_made = 0
        while not self.consolidator.consolidate_next(job, calls_made):
            calls_made += 1
            with self.db.write() as tx:
                jobs.renew(tx, job.id, owner, self._lease_end(job))

    def _lease_end(self, job: Job) -> int:
        """Far enough off for one batch."""
        if not job.needs_model:
            return real_now() + _LEASE_WITHOUT_MODEL
        return real_now() + MOST_CALLS_PER_REPLY * span(self.policy.model_timeout) + _LEASE_MARGIN

    def _record_failure(self, job: Job, owner: str, error: Exception) -> JobError:
        # Only our own errors are sure not to repeat a user's words.
        reason = str(error) if isinstance(error, LangMemError) else type(error).__name__
        delay = span(self.policy.retry_delay) * _BACKOFF_FACTOR ** min(job.attempts, _MOST_BACKOFF_STEPS)
        with self.db.write() as tx:
            jobs.fail(tx, job.id, owner, reason, due=real_now() + delay)
            scope = scopes.by_id(tx, job.scope)
        whose = scope.labels if scope else job.scope
        message = f"Job {job.id} (scope {whose}, thread {job.session_name!r}) failed on attempt {job.attempts + 1}"
        log.warning("%s: %s", message, reason)
        return JobError(f"{message}: {reason}")

    def complete(self, job_id: int) -> None:
        """See a job through now, whatever its due time, waiting for anyone who is at it."""
        while job := self._read(job_id):
            if job.needs_model and not self.extractor.uses_model:
                return  # It is left for a process that has the model.
            if is_free(job) and self.run(job):
                return
            time.sleep(_POLL_SECONDS)

    def end_session(self, labels: Labels, session: str, *, wait: bool) -> None:
        """Make the session's job due now, and see it through if asked to wait."""
        with self.db.write() as tx:
            scope = scopes.find(tx, labels)
            queued = jobs.of_scope(tx, scope.id) if scope else []
            job_ids = [job.id for job in queued if job.session_name == session]
            jobs.hasten(tx, job_ids, real_now())
        self.wakeup.job_due()
        if wait:
            for job_id in job_ids:
                self.complete(job_id)

    def consolidate_pending(
        self, labels: Labels, current: str | None = None, *, hurry: bool = False
    ) -> ScopeRow | None:
        """Turn queued messages into facts, so that the next read sees them. Returns the scope as it then is.

        Rule-based jobs run here, except that of the `current` session. Model jobs stay with the worker, but a
        correction is waited for briefly. A search is in a `hurry`, and leaves the older part of a large backlog.
        """
        with self.db.read(snapshot=False) as tx:
            scope = scopes.find(tx, labels)
            queued = jobs.of_scope(tx, scope.id) if scope and scope.has_jobs else []
        if not self.consolidate_owed(scope, queued, current, hurry=hurry):
            return scope
        with self.db.read(snapshot=False) as tx:
            return scopes.find(tx, labels)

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
        for job in awaited:
            self._await(job)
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

    def _await(self, job: Job) -> None:
        """Wait until the worker has read the job's urgent messages, or has failed to, or the time is up."""
        while real_now() < job.due + span(self.policy.correction_wait):
            current = self._read(job.id)
            if current is None or current.attempts or not current.urgent:
                return
            time.sleep(_POLL_SECONDS)

    def _read(self, job_id: int) -> Job | None:
        with self.db.read(snapshot=False) as tx:
            return jobs.get(tx, job_id)


def _is_owed(job: Job, current_session: str | None) -> bool:
    """Whether a read should see the job's result. The current session's ordinary messages are still in its window."""
    if job.attempts:  # It has failed, and is backing off.
        return False
    return job.urgent or job.session_name != current_session
