"""Doing all that the worker would do, at once, while the caller waits."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

from .._core.errors import JobError, LangMemError, ModelError
from .._db import pieces
from .._db.base import Database
from .._index.chroma_sync import ChromaSync
from .._loop.forget.purge import Purger
from .._loop.recall.usage import UseCounter
from .._loop.reindexing import Pass, Reindexer
from .._loop.vectors import Vectors
from .._loop.wakeup import Wakeup
from .backlog import Backlog

Report = Callable[[int], None]  # Told how many pieces are still to be embedded.


@dataclass(frozen=True, kw_only=True)
class Flusher:
    """Runs each kind of background work to its end. One that fails holds up no other."""

    db: Database
    wakeup: Wakeup
    vectors: Vectors
    chroma_sync: ChromaSync
    backlog: Backlog
    reindexer: Reindexer
    use_counter: UseCounter
    purger: Purger

    def flush(self, report: Report | None = None) -> None:
        self.wakeup.records_changed()
        failures: list[LangMemError] = [*self.backlog.run_all()]
        steps: list[Callable[[], object]] = [
            self._reindex,
            partial(self._embed_backlog, report),
            self._count_uses,
            self._purge,
            self.chroma_sync.catch_up,
        ]
        for step in steps:
            try:
                step()
            except (JobError, ModelError) as error:
                failures.append(error)
        if failures:
            raise _summary_of(failures) from failures[0]

    def _reindex(self) -> None:
        with self._tolerating_local_model():
            # A record that changes under a pass is skipped by it, so the last pass must find nothing to do.
            while self.reindexer.is_needed():
                walk = Pass()
                while self.reindexer.advance(walk):
                    self.wakeup.records_changed()
                if not walk.left_behind:
                    continue
                if self.vectors.embedder is None:
                    return
                raise ModelError(
                    f"The embedder refuses parts of {walk.left_behind} records, which keep their old index"
                )

    def _embed_backlog(self, report: Report | None) -> None:
        if self.vectors.embedder is None:
            return
        with self.db.write() as tx:
            pieces.forgive_failures(tx)
        with self._tolerating_local_model():
            while self.vectors.embed_next():
                self.wakeup.records_changed()
                if report:
                    with self.db.read(snapshot=False) as tx:
                        report(pieces.count_unembedded(tx))
        with self.db.read(snapshot=False) as tx:
            refused = pieces.count_refused(tx)
        if refused:
            raise ModelError(f"The embedder refuses {refused} texts, which can be found by keyword only")

    def _count_uses(self) -> None:
        while self.use_counter.count_uses():
            pass

    def _purge(self) -> None:
        if not self.purger.purge():
            raise JobError(
                "A deletion waits on checkpoints that this process can't read. Pass the serde= that wrote them"
            )

    @contextmanager
    def _tolerating_local_model(self) -> Iterator[None]:
        """If the default model can't be fetched, that is to be lived with, not mended."""
        try:
            yield
        except ModelError as error:
            embedder = self.vectors.embedder
            if embedder is None or not embedder.is_local:
                raise
            self.vectors.degrade(error)


def _summary_of(failures: list[LangMemError]) -> JobError:
    message = str(failures[0]).rstrip(".")
    if len(failures) > 1:
        message += f" (and {len(failures) - 1} more)"
    return JobError(f"{message}. Nothing is lost: mend the cause and call flush() again.")
