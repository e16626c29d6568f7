"""Checking a memory's health, and mending what can be mended."""

from dataclasses import dataclass
from typing import NamedTuple

from .._core.errors import StorageError
from .._core.times import real_now
from .._db import erasures, jobs, pieces, settings
from .._db.base import Database, Tx
from .._db.pieces import Indexed
from .._index import analyser
from .._index.chroma import Chroma, collection_of
from .._index.chroma_sync import ChromaSync
from .._index.pieces import unpack
from .._loop.consolidate import outage as outages

_SAMPLE = 25
_NEIGHBOURS = 200  # How many hits a sampled vector must be among when it is itself the query.


class Check(NamedTuple):
    name: str
    ok: bool
    detail: str


@dataclass(frozen=True, kw_only=True)
class Doctor:
    """Reports on the databases, on Chroma, and on the work that is waiting."""

    db: Database
    threads_db: Database
    chroma_sync: ChromaSync

    def examine(self) -> list[Check]:
        damage = [*self.db.damage(), *self.threads_db.damage()]
        if damage:
            return [Check("integrity", ok=False, detail=damage[0])]
        with self.db.read() as tx:
            backlogs = [_check_jobs(tx), _check_vectors(tx), _check_analyser(tx), _check_purges(tx)]
        return [Check("integrity", ok=True, detail="sound"), self._check_index(), *backlogs]

    def repair(self) -> None:
        """Set up the mending. A flush then carries it out."""
        if not self._check_index().ok:
            self.chroma_sync.rebuild()
        with self.db.write() as tx:
            jobs.revive(tx, real_now())
            pieces.forgive_failures(tx)

    def _check_index(self) -> Check:
        chroma = self.chroma_sync.chroma
        if chroma is None:
            return Check("index", ok=True, detail="Chroma is not in use here")
        with self.db.exclusive("chroma"):
            with self.db.read() as tx:
                build = settings.get(tx, "chroma_build")
                waiting = pieces.outbox_size(tx)
                stored = pieces.count_embedded(tx)
                sample = pieces.sample_indexed(tx, _SAMPLE)
            if build is None or not stored:
                return Check("index", ok=True, detail=f"not built yet, {waiting} vectors waiting")
            try:
                if not chroma.is_current(build):
                    return Check("index", ok=False, detail="Chroma's files are missing or incomplete")
                count = chroma.count(build)
                # A damaged index can count right and still lose vectors.
                lost = sum(_is_lost(chroma, build, piece) for piece in sample)
            except StorageError as error:
                return Check("index", ok=False, detail=str(error))
        counts_agree = abs(count - stored) <= waiting
        few_are_lost = lost <= len(sample) // 10  # The search is approximate, even in a sound index.
        detail = f"Chroma has {count} of {stored} vectors, {waiting} waiting; {lost} of {len(sample)} sampled are lost"
        return Check("index", ok=counts_agree and few_are_lost, detail=detail)


def _is_lost(chroma: Chroma, build: str, piece: Indexed) -> bool:
    vector = unpack([piece.vector])[0]
    return piece.id not in chroma.query(build, piece.token, [collection_of(piece.kind)], vector, _NEIGHBOURS)


def _check_jobs(tx: Tx) -> Check:
    queued = jobs.everything(tx)
    failed = [job for job in queued if job.error]
    detail = f"{len(queued)} queued, {len(failed)} failed"
    outage = outages.current(tx)
    if outage and any(job.needs_model for job in queued):
        return Check("jobs", ok=False, detail=f"{detail}; waiting for the chat model: {outage.error}")
    if failed:
        first = failed[0]
        detail += f"; job {first.id}, thread {first.session_name!r}: {first.error}"
    return Check("jobs", ok=not failed, detail=detail)


def _check_vectors(tx: Tx) -> Check:
    refused = pieces.count_refused(tx)
    detail = f"{pieces.count_unembedded(tx)} pieces have none yet, {refused} were refused by the embedder"
    return Check("vectors", ok=not refused, detail=detail)


def _check_analyser(tx: Tx) -> Check:
    outdated = pieces.count_outdated(tx, analyser.ANALYSER_VERSION)
    detail = f"version {analyser.ANALYSER_VERSION}, {outdated} records to re-index"
    if outdated:
        detail += "; the worker or flush() does it, given the memory's embedder"
    return Check("analyser", ok=True, detail=detail)


def _check_purges(tx: Tx) -> Check:
    return Check("purges", ok=True, detail=f"{len(erasures.pending(tx))} pending")
