"""Removing deleted bytes from the files. SQLite and Chroma both keep them until their files are written anew."""

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, replace

from ..._core.errors import UnreadableError
from ..._core.records import Receipt
from ..._db import erasures, scopes
from ..._db.base import Database
from ..._index.chroma_sync import ChromaSync
from ..wakeup import Wakeup
from .threads import LazyThreads, ThreadWork


@dataclass(frozen=True, kw_only=True)
class Purger:
    db: Database
    threads_db: Database
    threads: LazyThreads
    wakeup: Wakeup
    chroma_sync: ChromaSync

    def apply_to_threads(self, erasure: int, work: ThreadWork) -> Counter[str]:
        if work.encode() is None:
            return Counter()
        threads = self.threads()
        family = threads.with_copies([*work.delete, *work.scrub])
        with self.db.read() as tx:  # A thread that has been bound since is a new one, or another scope's copy.
            bound = {name for name in family if scopes.thread_owner(tx, name) is not None}
        delete = [name for name, original in family.items() if original in work.delete and name not in bound]
        scrub = {name: work.scrub[original] for name, original in family.items() if original in work.scrub}
        removed = threads.apply(replace(work, delete=delete, scrub=scrub))
        with self.db.write() as tx:
            erasures.threads_done(tx, erasure)
        return removed

    def purge(self, *, wait: bool = True) -> bool:
        """Purge every deletion so far, and say whether that is done. Each step can be repeated, so a crash only delays."""
        with self.db.exclusive("purge", wait=wait) as mine:
            with self.db.read(snapshot=False) as tx:
                pending = erasures.pending(tx) if mine else []
            done = []
            for erasure in pending:
                with suppress(UnreadableError):
                    if erasure.threads:
                        self.apply_to_threads(erasure.id, ThreadWork.decode(erasure.threads))
                    done.append(erasure.id)
            if done:
                self.chroma_sync.purge()
                for database in (self.db, self.threads_db):
                    database.compact()
                with self.db.write() as tx:
                    erasures.done(tx, done)
                self.wakeup.records_changed()
            return mine and len(done) == len(pending)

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
