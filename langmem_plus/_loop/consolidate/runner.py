"""Attempts at consolidation jobs: which is next, its lease, and what follows a failure."""

import logging
import time
from contextlib import suppress
from dataclasses import dataclass, field, replace

from ..._core.errors import JobError, LangMemError, ModelError, StorageError
from ..._core.policy import Policy
from ..._core.times import SECOND, real_now, span
from ..._core.trouble import log
from ..._db import jobs, scopes
from ..._db.base import Database, Tx
from ..._db.jobs import Job
from ..._extraction.base import Extractor
from ..._models.chat import MOST_CALLS_PER_REPLY
from ..._models.failures import Failure, FailureKind, classify
from ..backoff import Backoff
from ..wakeup import Wakeup
from . import outage as outages
from .leases import LeaseWatch, is_free, this_owner
from .outage import Outage
from .session import Consolidator

POLL_SECONDS = 0.02
_JOBS_READ = 64  # Beyond those that this process's own lanes may hold.
_LEASE_WITHOUT_MODEL = 30 * SECOND
_LEASE_MARGIN = 10 * SECOND
_PROVIDERS_FAULT = (FailureKind.PASSING, FailureKind.CREDENTIALS)  # Any other job would have failed too.
_WRONG_KEY = "The provider refuses the API key or the account. Mend that, and restart."


class HeldBackError(JobError):
    """A job was not tried, because the provider has just failed another."""

    def __init__(self, outage: Outage) -> None:
        super().__init__(f"Consolidation waits for the chat model. {outage.error}")
        self.outage = outage


@dataclass(kw_only=True)
class _Attempt:
    job: Job
    owner: str
    began_at: int
    is_probe: bool  # Until the provider has answered.


@dataclass(frozen=True, kw_only=True)
class JobRunner:
    """Runs jobs under a lease. No job is ever dropped: one that fails is given a time to be tried again."""

    db: Database
    policy: Policy
    wakeup: Wakeup
    extractor: Extractor
    consolidator: Consolidator
    backoff: Backoff
    _opened_at: int = field(init=False, default_factory=real_now)

    def next_job(self) -> Job | None:
        """The job that the worker should take next. Its `due` may be yet to come."""
        limit = _JOBS_READ + self.policy.concurrent_jobs
        with self.db.read(snapshot=False) as tx:
            outage = outages.current(tx) if self.extractor.uses_model else None
            with_model = self.extractor.uses_model and outage is None
            corrections = jobs.due_corrections(tx, now=real_now(), with_model=with_model, limit=limit)
            job = _first_free(corrections) or _first_free(jobs.upcoming(tx, with_model=with_model, limit=limit))
            probe = self._next_probe(tx, outage, limit) if outage else None
        if job is None or probe is None:
            return job or probe
        return probe if probe.due < job.due else job

    def retry_resting(self) -> None:
        """Make the jobs that have used up their attempts due, since a restart may have mended the cause."""
        with self.db.read(snapshot=False) as tx:
            ids = jobs.resting(tx, max_attempts=self.policy.max_attempts, now=real_now())
        if ids:  # The usual start takes no write lock.
            with self.db.write() as tx:
                jobs.make_due(tx, ids, real_now())

    def run_if_due(self, job: Job) -> None:
        """Make one attempt for the worker, unless someone else has come first. Raises JobError if it fails."""
        with self.db.write() as tx:
            outage = outages.lock(tx) if job.needs_model else None
            if outage and real_now() < self._probe_time(outage):
                return
            attempt = self._claim(tx, job.id, outage, only_if_due=True)
        if attempt:
            self._run(attempt)

    def complete(self, job_id: int, *, asked_at: int) -> None:
        """See a job through now, whatever its due time, waiting for anyone who is at it. Raises JobError if it fails.

        In an outage it is tried as a probe, unless a call that began after `asked_at` has failed already. So all who
        ask at one time share one probe.
        """
        watch = LeaseWatch()
        while True:
            with self.db.read(snapshot=False) as tx:
                job = jobs.get(tx, job_id)
                if job is None:
                    return
                if job.needs_model and not self.extractor.uses_model:
                    return  # It is left for a process that has the model.
                outage = outages.current(tx) if job.needs_model else None
                must_wait = not is_free(job) or (outage is not None and outage.is_being_probed(tx))
            _raise_if_tried_since(outage, asked_at)
            if not must_wait and self._run_now(job, asked_at):
                return
            if job.owner and watch.has_run_out(job, longest=self._lease_length(job)):
                with self.db.write() as tx:
                    jobs.release(tx, job.id, job.owner)
            time.sleep(POLL_SECONDS)

    def _run_now(self, job: Job, asked_at: int) -> bool:
        """Returns False if someone else has come first."""
        with self.db.write() as tx:
            outage = outages.lock(tx) if job.needs_model else None
            _raise_if_tried_since(outage, asked_at)
            attempt = self._claim(tx, job.id, outage, only_if_due=False)
        if attempt:
            self._run(attempt)
        return attempt is not None

    def _next_probe(self, tx: Tx, outage: Outage, limit: int) -> Job | None:
        """The job to probe with, its `due` put off until a probe is allowed."""
        if outage.is_being_probed(tx):
            return None
        probe_time = self._probe_time(outage)
        job = _first_free(jobs.probe_candidates(tx, due_by=max(probe_time, real_now()), limit=limit))
        return job._replace(due=max(job.due, probe_time)) if job else None

    def _probe_time(self, outage: Outage) -> int:
        if outage.wrong_key and outage.tried_at < self._opened_at:  # This memory may have been given a new key.
            return self._opened_at
        return outage.probe_at

    def _claim(self, tx: Tx, job_id: int, outage: Outage | None, *, only_if_due: bool) -> _Attempt | None:
        """Take the job's lease, and in an outage the turn to probe.

        A lease only saves paid calls. What keeps a result from doubling is the check of the watermark at commit.
        """
        job = jobs.get(tx, job_id)  # Another thread may have tried it since it was chosen.
        if job is None or not is_free(job):
            return None
        now = real_now()
        if only_if_due and job.due_as_of(now) > now:
            return None
        if outage and outage.is_being_probed(tx):
            return None
        owner = this_owner()
        if not jobs.claim(tx, job, owner, self._lease_end(job)):
            return None
        if outage:
            outages.save(tx, replace(outage, probe_job=job.id))
        return _Attempt(job=job, owner=owner, began_at=real_now(), is_probe=outage is not None)

    def _lease_end(self, job: Job) -> int:
        return real_now() + self._lease_length(job)

    def _lease_length(self, job: Job) -> int:
        """Enough for one batch."""
        if not job.needs_model:
            return _LEASE_WITHOUT_MODEL
        return MOST_CALLS_PER_REPLY * span(self.policy.model_timeout) + _LEASE_MARGIN

    def _run(self, attempt: _Attempt) -> None:
        try:
            self._consolidate_batches(attempt)
        except Exception as error:
            raise self._record_failure(attempt, error) from error
        except BaseException:  # An interrupt is no failure of the job's, and another process may take it at once.
            with suppress(StorageError), self.db.write() as tx:
                jobs.release(tx, attempt.job.id, attempt.owner)
            raise
        self.wakeup.records_changed()

    def _consolidate_batches(self, attempt: _Attempt) -> None:
        calls_made = 0
        while True:
            is_done = self.consolidator.consolidate_next(attempt.job, calls_made)
            self._note_answer(attempt)
            if is_done:
                return
            calls_made += 1
            with self.db.write() as tx:
                jobs.renew(tx, attempt.job.id, attempt.owner, self._lease_end(attempt.job))
            attempt.job = attempt.job._replace(attempts=0)  # Each batch has its own attempts.

    def _note_answer(self, attempt: _Attempt) -> None:
        """Only a probe ends an outage: an answer to a call from before it says nothing of the present."""
        if not attempt.is_probe:
            return
        with self.db.write() as tx:
            outages.end(tx)
        attempt.is_probe = False
        log.info("The chat model answers again.")
        self.wakeup.job_due()

    def _record_failure(self, attempt: _Attempt, error: Exception) -> JobError:
        # Only our own errors are sure not to repeat a user's words.
        reason = str(error) if isinstance(error, LangMemError) else type(error).__name__
        cause = classify(error) if isinstance(error, ModelError) else None
        wrong_key = cause is not None and cause.kind is FailureKind.CREDENTIALS
        if wrong_key:
            reason = f"{_WRONG_KEY} {reason}"
        if cause and cause.kind in _PROVIDERS_FAULT:
            self._blame_provider(attempt, reason, cause)
            what_happened = "waits for the chat model"
        else:
            if cause:  # A refusal or a useless reply is an answer too.
                self._note_answer(attempt)
            self._blame_job(attempt, reason)
            what_happened = f"failed on attempt {attempt.job.attempts + 1}"
        message = f"{self._describe(attempt.job)} {what_happened}: {reason}"
        log.log(logging.ERROR if wrong_key else logging.WARNING, "%s", message)
        return JobError(message)

    def _blame_job(self, attempt: _Attempt, reason: str) -> None:
        failures = attempt.job.attempts + 1
        is_out_of_attempts = failures >= self.policy.max_attempts
        pause = self.backoff.longest() if is_out_of_attempts else self.backoff.pause(failures)
        with self.db.write() as tx:
            jobs.fail(tx, attempt.job.id, attempt.owner, reason, due=_in(pause))

    def _blame_provider(self, attempt: _Attempt, reason: str, cause: Failure) -> None:
        with self.db.write() as tx:
            outages.save(tx, self._outage_after(attempt, reason, cause, earlier=outages.lock(tx)))
            jobs.hold_back(tx, attempt.job.id, attempt.owner, reason, now=real_now())

    def _outage_after(self, attempt: _Attempt, reason: str, cause: Failure, *, earlier: Outage | None) -> Outage:
        failures = earlier.failures if earlier else 1
        if earlier and attempt.is_probe:  # Calls that were under way together count as one failure.
            failures += 1
        outage = Outage(
            error=reason,
            wrong_key=cause.kind is FailureKind.CREDENTIALS,
            asked_to_wait=bool(cause.retry_after),
            failures=failures,
            tried_at=attempt.began_at,
            probe_at=_in(self.backoff.pause(failures, cause)),
        )
        if earlier is None or attempt.is_probe:
            return outage
        # A call from before the outage neither shortens the wait nor disturbs a probe.
        return replace(
            outage,
            asked_to_wait=earlier.asked_to_wait or outage.asked_to_wait,
            tried_at=max(earlier.tried_at, outage.tried_at),
            probe_at=max(earlier.probe_at, outage.probe_at),
            probe_job=earlier.probe_job,
        )

    def _describe(self, job: Job) -> str:
        with self.db.read(snapshot=False) as tx:
            scope = scopes.by_id(tx, job.scope)
        whose = scope.labels if scope else job.scope
        return f"Job {job.id} (scope {whose}, thread {job.session_name!r})"


def _first_free(candidates: list[Job]) -> Job | None:
    return next(filter(is_free, candidates), None)


def _raise_if_tried_since(outage: Outage | None, asked_at: int) -> None:
    # A call that seems to lie in the future was made before the system clock stepped back.
    if outage and asked_at <= outage.tried_at <= real_now():
        raise HeldBackError(outage)


def _in(seconds: float) -> int:
    return real_now() + round(seconds * SECOND)
