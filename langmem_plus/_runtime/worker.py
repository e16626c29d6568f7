"""The background threads, and `flush`, which does the same work at once in the caller's."""

import atexit
import threading
import time
import weakref
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from .._core.errors import JobError, LangMemError, ModelError
from .._core.policy import Policy
from .._core.process import PerProcess
from .._core.times import SECOND, real_now, span
from .._core.trouble import log
from .._db import erasures, jobs, pieces
from .._db.base import Database
from .._extraction.base import Extractor
from .._index import chroma_sync
from .._index.chroma_sync import ChromaSync
from .._loop.consolidate import queue
from .._loop.consolidate.queue import JobQueue
from .._loop.forget.lifetimes import Lifetimes
from .._loop.forget.purge import Purger
from .._loop.recall.usage import UseCounter
from .._loop.vectors import Vectors
from .._loop.wakeup import Reason

_POLL = 5.0  # seconds between looks for work that other processes left
_GATHER = 0.25  # seconds for which new pieces gather before they are embedded, well clear of the turn that made them
_CHROMA_LAG = 15.0  # Searches read the outbox too, so Chroma can be fed in batches.
_MODEL_THREADS = 4
_SERVE_POLL = 0.5
_EXIT_WAIT = 2.0

Report = Callable[[int], None]  # Told how many pieces are still to be embedded.
Step = Callable[["Worker"], float]


class _Lane:
    """A thread that repeats one step. It holds its worker weakly, and so ends when the Memory is dropped."""

    def __init__(self, worker: "Worker", step: Step, gather: float) -> None:
        self.woken = threading.Event()
        self.stopped = threading.Event()
        self.working = threading.Lock()
        self.thread = threading.Thread(
            target=self._run, args=(weakref.ref(worker), step, gather), name="langmem_plus-worker", daemon=True
        )

    def _run(self, owner: "weakref.ref[Worker]", step: Step, gather: float) -> None:
        pause, failures = gather, 0
        while True:
            if failures:
                self.stopped.wait(pause)
            elif pause and self.woken.wait(pause):
                self.stopped.wait(gather)
            self.woken.clear()
            with self.working:
                worker = owner()
                if worker is None or self.stopped.is_set():
                    return
                try:
                    pause, failures = step(worker), 0
                except Exception as error:  # noqa: BLE001 - the thread must outlive any one failure
                    if not failures and not self.stopped.is_set() and not isinstance(error, ModelError):
                        reason = error if isinstance(error, LangMemError) else type(error).__name__
                        log.warning("Background work failed and will be tried again: %s", reason)
                    delay = worker.policy.retry_delay.total_seconds()
                    pause, failures = min(max(delay, 0.05) * 2 ** min(failures, 10), 300), failures + 1
                del worker


class Worker:
    def __init__(
        self,
        *,
        db: Database,
        policy: Policy,
        vectors: Vectors,
        chroma_sync: ChromaSync,
        extractor: Extractor,
        queue: JobQueue,
        use_counter: UseCounter,
        purger: Purger,
        lifetimes: Lifetimes,
        background: bool,
    ) -> None:
        self.db = db
        self.policy = policy
        self.vectors = vectors
        self.chroma_sync = chroma_sync
        self.extractor = extractor
        self.queue = queue
        self.use_counter = use_counter
        self.purger = purger
        self.lifetimes = lifetimes
        self._background = background
        self._lanes: PerProcess[list[_Lane]] = PerProcess(list)
        self._starting = PerProcess(threading.Lock)
        self._stopped = False
        self._outbox_since: float | None = None
        waits = (self.policy.purge_delay, self.policy.maintain_every)
        self._chore_pause = max(min(_POLL, *(wait.total_seconds() for wait in waits if wait is not None)), 0.05)
        self._next_chores = time.monotonic() + self._chore_pause
        _workers.add(self)

    def wake(self, reason: Reason = Reason.RECORDS_CHANGED) -> None:
        """Start the threads if need be. With `work` there are pieces to index, and with `jobs` a job may be due."""
        lanes = self._lanes.get()
        if not lanes and self._background and not self._stopped:
            self._start(lanes)
        for lane in lanes[
            : len(lanes)
            if reason is Reason.JOB_DUE or not self.policy.idle_after
            else 2 * (reason is Reason.RECORDS_CHANGED)
        ]:
            lane.woken.set()

    def serve(self) -> None:
        """Do other processes' background work, until interrupted. They can't wake this one, so it looks often."""
        self._background = True
        while not self._stopped:
            self.wake(Reason.JOB_DUE)
            time.sleep(_SERVE_POLL)

    def stop(self) -> None:
        """Let the threads end. One that waits on a model is left behind: its job is still in the queue."""
        self._stopped = True
        lanes = self._lanes.get()
        for lane in lanes:
            lane.stopped.set()
            lane.woken.set()
        deadline = time.monotonic() + _EXIT_WAIT
        for lane in lanes:
            if lane.working.acquire(timeout=max(deadline - time.monotonic(), 0)):
                lane.working.release()

    def flush(self, report: Report | None = None) -> None:
        failures = list[LangMemError]()
        with self.db.read(snapshot=False) as tx:
            queued = jobs.everything(tx)
        self.wake()
        steps: list[Callable[[], object]] = [partial(self.queue.complete, job.id) for job in queued]
        steps += [partial(self._embed_all, report), self._count_uses, self._purge, self.chroma_sync.catch_up]
        for step in steps:
            try:
                step()
            except (JobError, ModelError) as error:
                failures.append(error)
        if failures:
            more = f" (and {len(failures) - 1} more)" if len(failures) > 1 else ""
            raise JobError(
                f"{str(failures[0]).rstrip('.')}{more}. Nothing is lost: mend the cause and call flush() again."
            ) from failures[0]

    def _purge(self) -> None:
        if not self.purger.purge():
            raise JobError(
                "A deletion waits on checkpoints that this process can't read. Pass the serde= that wrote them"
            )

    def _chores(self) -> None:
        self._count_uses()
        with self.db.read(snapshot=False) as tx:
            requested = erasures.oldest(tx)
        if requested is not None and real_now() - requested >= span(self.policy.purge_delay):
            self.purger.purge(wait=False)
        if self.lifetimes.is_due():
            with self.db.exclusive("maintain", wait=False) as mine:
                if mine:
                    self.lifetimes.maintain(dry_run=False)

    def _count_uses(self) -> None:
        while self.use_counter.count_uses() and not self._stopped:
            pass

    def _embed_all(self, report: Report | None) -> None:
        vectors = self.vectors
        if vectors.embedder is None:
            return
        with self.db.write() as tx:
            pieces.forgive_failures(tx)
        try:
            while vectors.embed_next():
                self.wake()
                if report:
                    with self.db.read(snapshot=False) as tx:
                        report(pieces.count_unembedded(tx))
        except ModelError as error:
            if not vectors.embedder.is_local:
                raise
            vectors.degrade(error)  # The default model can't be fetched: that is to be lived with, not mended.
            return
        with self.db.read(snapshot=False) as tx:
            if refused := pieces.count_refused(tx):
                raise ModelError(f"The embedder refuses {refused} texts, which can be found by keyword only")

    def _start(self, lanes: list[_Lane]) -> None:
        with self._starting.get():
            if not lanes:
                made = [_Lane(self, Worker._embed, _GATHER), _Lane(self, Worker._tend, _GATHER)]
                made += (
                    _Lane(self, Worker._run_job, 0) for _ in range(_MODEL_THREADS if self.extractor.uses_model else 1)
                )
                for lane in made:
                    with suppress(RuntimeError):  # The interpreter is shutting down, and the queue will keep.
                        lane.thread.start()
                lanes += made

    def _run_job(self) -> float:
        with self.db.read(snapshot=False) as tx:
            upcoming = jobs.upcoming(
                tx, with_model=self.extractor.uses_model, max_attempts=self.policy.max_attempts, limit=64
            )
        for job in filter(queue.is_free, upcoming):
            if job.due > real_now():
                return min(max((job.due - real_now()) / SECOND, 0.001), _POLL)
            with suppress(JobError):
                self.queue.run(job)
            return 0
        return min(max(self.policy.idle_after.total_seconds(), 0.1), _POLL)

    def _embed(self) -> float:
        vectors = self.vectors
        try:
            vectors.retry()
            with self.db.exclusive("embed", wait=False) as mine:
                embedded = mine and vectors.embed_next()
        except ModelError as error:
            vectors.note_failure(error)
            raise
        if embedded:
            self._lanes.get()[1].woken.set()
        return 0 if embedded else _POLL

    def _tend(self) -> float:
        if time.monotonic() >= self._next_chores:
            self._next_chores = time.monotonic() + self._chore_pause
            self._chores()
        with self.db.read(snapshot=False) as tx:
            waiting = pieces.outbox_size(tx, chroma_sync.BATCH) if self.chroma_sync.chroma else 0
        self._outbox_since = (self._outbox_since or time.monotonic()) if waiting else None
        overdue = self._outbox_since is not None and time.monotonic() - self._outbox_since > _CHROMA_LAG
        if (waiting >= chroma_sync.BATCH // 4 or overdue or self.chroma_sync.suspect) and self.chroma_sync.drain(
            wait=False
        ):
            self._outbox_since = None
            return 0
        return self._chore_pause


_workers: weakref.WeakSet[Worker] = weakref.WeakSet()


@atexit.register
def _stop_all() -> None:
    # A daemon thread that is inside ONNX Runtime when the interpreter ends would abort the process.
    for worker in list(_workers):
        worker.stop()
