"""Checking a memory's health, and mending what can be mended."""

from dataclasses import dataclass
from typing import NamedTuple

from .._core.errors import StorageError
from .._core.times import real_now
from .._db import erasures, jobs, pieces, settings
from .._db.base import Database
from .._index.chroma import collection_of
from .._index.chroma_sync import ChromaSync
from .._index.pieces import unpack

_SAMPLE = 25


class Check(NamedTuple):
    name: str
    ok: bool
    detail: str


@dataclass(frozen=True, kw_only=True)
class Doctor:
    db: Database
    threads_db: Database
    chroma_sync: ChromaSync

    def examine(self) -> list[Check]:
        damage = [*self.db.damage(), *self.threads_db.damage()]
        if damage:
            return [Check("integrity", False, f"{damage[0]}. Restore a backup.")]
        with self.db.read() as tx:
            queued, purges = jobs.everything(tx), len(erasures.pending(tx))
            waiting, refused = pieces.count_unembedded(tx), pieces.count_refused(tx)
        failed = [job for job in queued if job.error]
        first = f"; job {failed[0].id}, thread {failed[0].session_name!r}: {failed[0].error}" if failed else ""
        return [
            Check("integrity", True, "sound"),
            self._drift(),
            Check("jobs", not failed, f"{len(queued)} queued, {len(failed)} failed{first}"),
            Check("vectors", not refused, f"{waiting} pieces have none yet, {refused} were refused by the embedder"),
            Check("purges", True, f"{purges} pending"),
        ]

    def repair(self) -> None:
        """Set up the mending. A flush then carries it out."""
        if not self._drift().ok:
            self.chroma_sync.rebuild()
        with self.db.write() as tx:
            jobs.revive(tx, real_now())
            pieces.forgive_failures(tx)

    def _drift(self) -> Check:
        """A damaged index can count right and still lose vectors, so a sample must also be found by its own."""
        if (chroma := self.chroma_sync.chroma) is None:
            return Check("index", True, "Chroma is not in use here")
        with self.db.exclusive("chroma"):
            with self.db.read() as tx:
                build, waiting = settings.get(tx, "chroma_build"), pieces.outbox_size(tx)
                stored, sample = pieces.count_embedded(tx), pieces.sample_indexed(tx, _SAMPLE)
            if build is None or not stored:
                return Check("index", True, f"not built yet, {waiting} vectors waiting")
            try:
                if not chroma.is_current(build):
                    return Check("index", False, "Chroma's files are missing or incomplete")
                count = chroma.count(build)
                lost = sum(
                    piece not in chroma.query(build, token, [collection_of(kind)], unpack([vector])[0], 200)
                    for piece, token, kind, vector in sample
                )
            except StorageError as error:
                return Check("index", False, str(error))
        ok = abs(count - stored) <= waiting and lost <= len(sample) // 10
        return Check(
            "index",
            ok,
            f"Chroma has {count} of {stored} vectors, {waiting} waiting; {lost} of {len(sample)} sampled are lost",
        )
