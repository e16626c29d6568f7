"""The background threads: a lane for each kind of slow work, and one step of each."""

import atexit
import os
import threading
import time
import weakref
from contextlib import suppress
from dataclasses import dataclass

from .._core.errors import JobError, ModelError
from .._core.policy import Policy
from .._core.process import PerProcess
from .._core.times import SECOND, real_now
from .._db import erasures, jobs, pieces
from .._db.base import Database
from .._extraction.base import Extractor
from .._index.chroma_sync import BATCH as CHROMA_BATCH
from .._index.chroma_sync import ChromaSync
from .._loop.backoff import Backoff
from .._loop.consolidate.runner import JobRunner
from .._loop.forget.lifetimes import Lifetimes
from .._loop.forget.purge import Purger
from .._loop.recall.usage import UseCounter
from .._loop.reindexing import Pass, Reindexer
from .._loop.vectors import Vectors
from .._loop.wakeup import Reason
from .flush import Flusher, Report
from .lane import Lane, Step

# All times are in seconds.
_AT_ONCE = 0.0
_POLL = 5.0  # between looks for work that other processes left
_GATHER = 0.25  # for which new pieces gather before they are embedded, well clear of the turn that made them
_CHROMA_LAG = 15.0  # Searches read the outbox too, so Chroma can be fed in batches.
_SHORTEST_CHORE_PAUSE = 0.05
_SHORTEST_JOB_POLL = 0.1
_SHORTEST_JOB_WAIT = 0.001
_REINDEX_BREAK = 0.02  # between batches, so that other processes get their turn to write
_REINDEX_POLL = 60.0
_REINDEX_RETRY = 3600.0  # before another pass over records that the last one had to leave
_SERVE_POLL = 0.5
_EXIT_WAIT = 2.0
_WARM_UP = 5.0  # after opening, within which a fork waits for the lanes' first steps


@dataclass(frozen=True, kw_only=True)
class _Lanes:
    embedding: Lane
    upkeep: Lane
    reindexing: Lane
    consolidation: list[Lane]

    def all(self) -> list[Lane]:
        return [self.embedding, self.upkeep, self.reindexing, *self.consolidation]


@dataclass(kw_only=True)
class _Threads:
    """One process's lanes, which are made at the first use of the memory, or on opening if work is queued."""

    starting: threading.Lock
    lanes: _Lanes | None = None
    warm_by: float = 0.0  # A `time.monotonic()`, set if they were started on opening.


@dataclass(kw_only=True, eq=False)
class Worker:
    """Starts, wakes and stops the lanes. Without `background` it starts none, unless told to `serve`."""

    db: Database
    policy: Policy
    vectors: Vectors
    chroma_sync: ChromaSync
    extractor: Extractor
    runner: JobRunner
    backoff: Backoff
    reindexer: Reindexer
    use_counter: UseCounter
    purger: Purger
    lifetimes: Lifetimes
    flusher: Flusher
    background: bool

    def __post_init__(self) -> None:
        self._threads = PerProcess(lambda: _Threads(starting=threading.Lock()))
        self._stopped = False
        self._outbox_since: float | None = None
        self._reindex_pass = Pass()
        self._chore_pause = _chore_pause(self.policy)
        self._next_chores = time.monotonic() + self._chore_pause
        _workers.add(self)

    def resume(self) -> None:
        """On opening: start the threads if an earlier run left work for them."""
        if self.background and self._has_queued_work():
            self.runner.retry_resting()
            self._threads.get().warm_by = time.monotonic() + _WARM_UP
            self.wake(Reason.JOB_DUE)

    def wait_for_warm_up(self) -> None:
        """Before a fork: let lanes that started on opening finish their first steps.

        Those import modules and load models, and a child that was forked meanwhile would find them locked for ever.
        """
        threads = self._threads.get()
        if threads.lanes is not None:
            for lane in threads.lanes.all():
                lane.wait_for_first_step(threads.warm_by)

    def wake(self, reason: Reason) -> None:
        """Start the threads if need be, and wake those that may have work."""
        lanes = self._threads.get().lanes or self._start()
        if lanes is None:
            return
        # With no idle time to wait for, a job is due as soon as it is queued.
        job_may_be_due = reason is Reason.JOB_DUE or not self.policy.idle_after
        if job_may_be_due or reason is Reason.RECORDS_CHANGED:
            lanes.embedding.wake()
            lanes.upkeep.wake()
        if job_may_be_due:
            for lane in lanes.consolidation:
                lane.wake()

    def serve(self) -> None:
        """Do other processes' background work, until interrupted. They can't wake this one, so it looks often."""
        self.background = True
        while not self._stopped:
            self.wake(Reason.JOB_DUE)
            time.sleep(_SERVE_POLL)

    def stop(self) -> None:
        """Let the threads end. One that waits on a model is left behind: its job is still in the queue."""
        self._stopped = True
        lanes = self._threads.get().lanes
        if lanes is None:
            return
        for lane in lanes.all():
            lane.stop()
        deadline = time.monotonic() + _EXIT_WAIT
        for lane in lanes.all():
            lane.wait_until_idle(deadline)

    def flush(self, report: Report | None = None) -> None:
        self.flusher.flush(report)

    def _has_queued_work(self) -> bool:
        """Whether there is any that this process could do, by one look-up for each kind."""
        with self.db.read(snapshot=False) as tx:
            if jobs.upcoming(tx, with_model=self.extractor.uses_model, limit=1):
                return True
            if self.vectors.embedder is not None and pieces.unembedded(tx, 1):
                return True
            if erasures.oldest(tx) is not None:
                return True
        return self.reindexer.is_needed()

    def _start(self) -> _Lanes | None:
        if not self.background or self._stopped:
            return None
        threads = self._threads.get()
        with threads.starting:
            if threads.lanes is None:
                job_threads = self.policy.concurrent_jobs if self.extractor.uses_model else 1
                threads.lanes = _Lanes(
                    embedding=self._lane(self._embed, gather=_GATHER),
                    upkeep=self._lane(self._keep_up, gather=_GATHER),
                    reindexing=self._lane(self._reindex, gather=_GATHER),
                    consolidation=[self._lane(self._consolidate, gather=0) for _ in range(job_threads)],
                )
                for lane in threads.lanes.all():
                    lane.start()
            return threads.lanes

    def _lane(self, step: Step, *, gather: float) -> Lane:
        return Lane(step, gather=gather, backoff=self.backoff)

    def _consolidate(self) -> float:
        """Run the first job that no one else has, or wait until it is due."""
        job = self.runner.next_job()
        if job is None:
            return _within_poll(self.policy.idle_after.total_seconds(), at_least=_SHORTEST_JOB_POLL)
        due_in = (job.due - real_now()) / SECOND
        if due_in > 0:
            return _within_poll(due_in, at_least=_SHORTEST_JOB_WAIT)
        with suppress(JobError):  # The runner has noted the failure, and when to try again.
            self.runner.run_if_due(job)
        return _AT_ONCE

    def _embed(self) -> float:
        """Embed a batch of the backlog, unless another process is at it."""
        try:
            self.vectors.retry()
            if not self.vectors.has_backlog():  # Behind a pooler, taking the lock is a write.
                return _POLL
            with self.db.exclusive("embed", wait=False) as mine:
                embedded = self.vectors.embed_next() if mine else 0
        except ModelError as error:
            self.vectors.note_failure(error)
            raise
        if not embedded:
            return _POLL
        if lanes := self._threads.get().lanes:
            lanes.upkeep.wake()  # The new vectors are in Chroma's outbox.
        # After a short batch new pieces gather again. Chasing each would compete with the turns that make them.
        embedder = self.vectors.embedder
        return _AT_ONCE if embedder and embedded >= embedder.batch_size else _GATHER

    def _reindex(self) -> float:
        """Re-index a batch of what an older analyser indexed, unless another process is at it."""
        if not self.reindexer.is_needed():
            self._reindex_pass = Pass()
            return _REINDEX_POLL
        try:
            with self.db.exclusive("reindex", wait=False) as mine:
                if not mine:
                    return _POLL
                advanced = self.reindexer.advance(self._reindex_pass)
        except ModelError as error:
            self.vectors.note_failure(error)
            raise
        if advanced:
            self.wake(Reason.RECORDS_CHANGED)
            return _REINDEX_BREAK
        ended, self._reindex_pass = self._reindex_pass, Pass()
        return _REINDEX_RETRY if ended.left_behind else _POLL

    def _keep_up(self) -> float:
        """Do the chores when their time has come, and feed Chroma."""
        if time.monotonic() >= self._next_chores:
            self._next_chores = time.monotonic() + self._chore_pause
            self._do_chores()
        if self._chroma_is_due() and self.chroma_sync.drain(wait=False):
            self._outbox_since = None
            return _AT_ONCE
        return self._chore_pause

    def _do_chores(self) -> None:
        while self.use_counter.count_uses() and not self._stopped:
            pass
        if self.purger.is_due():
            self.purger.purge(wait=False)
        self.chroma_sync.bound_outbox()
        if self.lifetimes.is_due():
            with self.db.exclusive("maintain", wait=False) as mine:
                if mine:
                    self.lifetimes.maintain_on_schedule()

    def _chroma_is_due(self) -> bool:
        """Whether Chroma may be damaged, or its outbox has grown large or waited long."""
        if self.chroma_sync.chroma is None:
            return False
        if self.chroma_sync.suspect:
            return True
        with self.db.read(snapshot=False) as tx:
            waiting = pieces.outbox_size(tx, CHROMA_BATCH)
        if not waiting:
            self._outbox_since = None
            return False
        if self._outbox_since is None:
            self._outbox_since = time.monotonic()
        return waiting >= CHROMA_BATCH // 4 or time.monotonic() - self._outbox_since > _CHROMA_LAG


def _chore_pause(policy: Policy) -> float:
    periods = [period for period in (policy.purge_delay, policy.maintain_every) if period is not None]
    return _within_poll(min(periods).total_seconds(), at_least=_SHORTEST_CHORE_PAUSE)


def _within_poll(seconds: float, *, at_least: float) -> float:
    return min(max(seconds, at_least), _POLL)


_workers: weakref.WeakSet[Worker] = weakref.WeakSet()


def _wait_for_warm_ups() -> None:
    for worker in list(_workers):
        worker.wait_for_warm_up()


if hasattr(os, "register_at_fork"):
    # Hooks run last-registered first, so this comes before the one that stops all transactions for the fork.
    os.register_at_fork(before=_wait_for_warm_ups)


@atexit.register
def _stop_all() -> None:
    # A daemon thread that is inside ONNX Runtime when the interpreter ends would abort the process.
    for worker in list(_workers):
        worker.stop()
