"""Removing deleted bytes from the files. SQLite and Chroma both keep them until their files are written anew."""

import time
from dataclasses import dataclass, replace

from ..._core.policy import Policy
from ..._core.records import Receipt
from ..._core.thread_work import ThreadLosses, ThreadWork
from ..._core.times import SECOND, real_now, span
from ..._db import erasures, settings
from ..._db.base import Database
from ..._db.erasures import Erasure
from ..._index.chroma_sync import ChromaSync
from ..wakeup import Wakeup
from .threads import LazyThreads

_REST_FOR_EACH_SECOND = 40  # So purging, with Chroma's rebuild, takes well under a twentieth of the time.


@dataclass(frozen=True, kw_only=True)
class Purger:
    """Finishes deletions: first in the threads, and then in the files."""

    db: Database
    policy: Policy
    threads_db: Database
    threads: LazyThreads
    wakeup: Wakeup
    chroma_sync: ChromaSync

    def apply_to_threads(self, erasure: Erasure, *, dry_run: bool = False) -> ThreadLosses:
        """Do a deletion's work on its threads and on their copies, and say what went."""
        if erasure.work.is_empty:
            return ThreadLosses()
        work = self._with_copies(self._with_others(erasure.work), dry_run=dry_run)
        losses = self.threads().apply(work, dry_run=dry_run)
        if dry_run:
            return losses
        with self.db.write() as tx:
            if losses.unreadable:  # Done again in the others, it would take what has been said there since.
                erasures.threads_left(tx, erasure.id, work.left_in(losses.unreadable))
            else:
                erasures.threads_done(tx, erasure.id)
        return losses

    def _with_others(self, work: ThreadWork) -> ThreadWork:
        if work.others is None:
            return work
        with self.db.read(snapshot=False) as tx:
            return replace(work, scrub={name: [] for name in erasures.other_threads(tx, work.others)})

    def _with_copies(self, work: ThreadWork, *, dry_run: bool) -> ThreadWork:
        originals = self.threads().with_copies([*work.delete, *work.scrub])
        for name in work.finished:
            originals.pop(name, None)
        bound: set[str] = set()
        if work.delete:
            with self.db.read() as tx:  # A thread that has been bound since is a new one, or another scope's copy.
                bound = erasures.bound_among(tx, list(originals))
        if dry_run:  # It has not undone the bindings of those that it would delete.
            bound -= set(work.delete)
        delete = [name for name, original in originals.items() if original in work.delete and name not in bound]
        scrub = {name: work.scrub[original] for name, original in originals.items() if original in work.scrub}
        cut = {name: work.cut[original] for name, original in originals.items() if original in work.cut}
        found_by_search = [name for name, original in originals.items() if original in work.found_by_search]
        return replace(work, delete=delete, scrub=scrub, cut=cut, found_by_search=found_by_search)

    def is_due(self) -> bool:
        """Whether the worker should purge. It rests after each purge, so that a trickle of deletions costs little."""
        with self.db.read(snapshot=False) as tx:
            requested = erasures.oldest(tx)
            if requested is None:
                return False
            has_rested = real_now() >= (settings.get(tx, "purge_rests_until") or 0)
        waited = real_now() - requested
        return waited >= span(self.policy.purge_delay) and (has_rested or waited >= span(self.policy.max_purge_delay))

    def purge(self, *, wait: bool = True) -> bool:
        """Purge every deletion so far, and say whether that is done. Each step can be repeated after a crash."""
        with self.db.exclusive("purge", wait=wait) as has_lock:
            if not has_lock:
                return False
            with self.db.read(snapshot=False) as tx:
                pending = erasures.pending(tx)
            ready = [erasure.id for erasure in pending if self._finish_threads(erasure)]
            if ready:
                self._rewrite_files(ready)
            return len(ready) == len(pending)

    def _finish_threads(self, erasure: Erasure) -> bool:
        """If not, it stays queued for a process that has the threads' serde."""
        return not self.apply_to_threads(erasure).unreadable

    def _rewrite_files(self, erasure_ids: list[int]) -> None:
        started = time.monotonic()
        self.chroma_sync.purge()
        self.db.compact()
        self.threads_db.compact()
        cost = time.monotonic() - started + self.chroma_sync.seconds_to_catch_up()
        with self.db.write() as tx:
            erasures.done(tx, erasure_ids)
            settings.put(tx, "purge_rests_until", real_now() + int(cost * _REST_FOR_EACH_SECOND * SECOND))
        self.wakeup.records_changed()

    def purged(self, receipt: Receipt) -> Receipt:
        """For a tool, which has no worker to leave the purge to."""
        return replace(receipt, purged=self.purge())

    def limits(self) -> list[str]:
        """What no purge of ours reaches."""
        found = ["Backups, exports, traces, and whatever was sent to a model's or an embedder's provider."]
        if self.chroma_sync.chroma and not self.chroma_sync.chroma.embedded:
            found.append("The Chroma server's disk, where deleted vectors can stay until its collections are rebuilt.")
        if self.db.is_remote:
            found.append(
                "The database server's disk: dead rows until it vacuums, its write-ahead log, and its replicas."
            )
        return found
