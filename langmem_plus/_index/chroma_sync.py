"""Keeping Chroma in step with the database, through the outbox."""

import time
from collections import defaultdict
from collections.abc import Sequence

from .._core.errors import StorageError
from .._core.rows import new_id
from .._db import pieces, settings
from .._db.base import Database, Tx
from .._db.pieces import Change, Indexed
from .chroma import Chroma, Entries, collection_of
from .embedded import EmbeddedChroma
from .pieces import Floats, unpack

BATCH = 1000
_TOO_FAR_BEHIND = 2 * BATCH  # With more of a scope's pieces in the outbox, Chroma is of no help to a search.
_REST_SECONDS = 5
_USUAL_SECONDS_A_VECTOR = 0.002
_SECONDS_TO_START = 2
_SMALL_OUTBOX = 10 * BATCH


class ChromaSync:
    """Feeds Chroma and asks it. `suspect` is set when a query fails, so that the worker checks the index."""

    def __init__(self, db: Database, chroma: Chroma | None, embedded: EmbeddedChroma | None) -> None:
        """`embedded` is the folder's own Chroma, which a purge must clear even if this process does not use it."""
        self._embedded = embedded
        self.chroma = chroma
        self.suspect = False
        self._db = db
        self._resting_until = 0.0
        self._seconds_a_vector = _USUAL_SECONDS_A_VECTOR

    def drain(self, *, wait: bool) -> int:
        """Apply one batch of the outbox and count it, first starting a rebuild if Chroma is missing or damaged."""
        if self.chroma is None:
            return 0
        with self._db.exclusive("chroma", wait=wait) as mine:
            if not mine:
                return 0
            with self._db.read(snapshot=False) as tx:
                build = settings.get(tx, "chroma_build")
            if not self.chroma.is_current(build or self._memory_id()):
                build = self._restart(self.chroma)
            self.suspect = False
            with self._db.read() as tx:
                changes = pieces.outbox(tx, BATCH)
            if changes:
                started = time.monotonic()
                _send(self.chroma, build, changes)
                if len(changes) == BATCH:
                    self._seconds_a_vector = (time.monotonic() - started) / BATCH
                with self._db.write() as tx:
                    pieces.clear_outbox(tx, [change.id for change in changes])
            self._resting_until = 0
            return len(changes)

    def catch_up(self) -> None:
        """Apply the whole outbox."""
        self.bound_outbox()
        try:
            self._drain_all()
        except StorageError:
            self._drain_all()  # Damage often shows only on use, and the second try rebuilds.

    def seconds_to_catch_up(self) -> float:
        """An estimate, by how long the last full batch took."""
        if self.chroma is None:
            return 0
        with self._db.read(snapshot=False) as tx:
            waiting = pieces.outbox_size(tx)
        return _SECONDS_TO_START + waiting * self._seconds_a_vector if waiting else 0

    def bound_outbox(self) -> None:
        """With no Chroma here, drop an outbox that no other process could use. A Chroma that comes later is rebuilt."""
        if self.chroma is not None:
            return
        with self._db.read(snapshot=False) as tx:
            if not _is_useless(tx):
                return
        with self._db.exclusive("chroma", wait=False) as mine:
            if mine:
                with self._db.write() as tx:
                    if _is_useless(tx):
                        settings.put(tx, "chroma_build", None)
                        pieces.empty_outbox(tx)

    def rebuild(self) -> None:
        """Empty Chroma and queue every vector again. Nothing is embedded again."""
        if self.chroma is not None:
            with self._db.exclusive("chroma"):
                self.chroma.is_current(self._memory_id())  # Raises rather than empty another memory's collections.
                self._restart(self.chroma)

    def purge(self) -> None:
        """Take deleted vectors off the disk. Chroma never overwrites them, so its own files start anew."""
        if self._embedded:
            with self._db.exclusive("chroma"):
                if self.chroma is self._embedded:
                    self._restart(self._embedded)
                else:
                    self._embedded.reset(None)
        if self.chroma and not self.chroma.embedded:
            self.catch_up()

    def query(self, scope_id: int, token: str, kinds: Sequence[str], vector: Floats, count: int) -> list[int] | None:
        """Ids of pieces near the vector, and of those that Chroma has yet to get. None if it can't serve just now."""
        if self.chroma is None or time.monotonic() < self._resting_until:
            return None
        with self._db.read() as tx:
            build = settings.get(tx, "chroma_build")
            waiting = pieces.outbox_of(tx, scope_id)
        if build is None or len(waiting) > _TOO_FAR_BEHIND:
            return None
        collections = sorted({collection_of(kind) for kind in kinds})
        try:
            near = self.chroma.query(build, token, collections, vector, count)
        except StorageError:
            self.suspect = True
            self._resting_until = time.monotonic() + _REST_SECONDS
            raise
        return [*near, *waiting]

    def _drain_all(self) -> None:
        while self.drain(wait=True) == BATCH:
            pass

    def _memory_id(self) -> str:
        with self._db.write() as tx:
            return str(settings.put_first(tx, "id", new_id()))

    def _restart(self, chroma: Chroma) -> str:
        build = f"{self._memory_id()}-{new_id()}"
        with self._db.write() as tx:
            settings.put(tx, "chroma_build", build)
            pieces.refill_outbox(tx)
        chroma.reset(build)
        return build


def _is_useless(tx: Tx) -> bool:
    """Whether the outbox has entries, and either no Chroma has been built or a rebuild would be less work."""
    waiting = pieces.outbox_size(tx, _SMALL_OUTBOX)
    if settings.get(tx, "chroma_build") is None:
        return waiting > 0
    return waiting == _SMALL_OUTBOX and pieces.outbox_size(tx) > 2 * pieces.count_embedded(tx)


def _send(chroma: Chroma, build: str, changes: Sequence[Change]) -> None:
    latest = {change.piece: change.indexed for change in changes}
    by_collection: dict[str, list[Indexed]] = defaultdict(list)
    gone = []
    for piece_id, indexed in latest.items():
        if indexed is None:
            gone.append(piece_id)
        else:
            by_collection[collection_of(indexed.kind)].append(indexed)
    entries = [_entries(collection, members) for collection, members in by_collection.items()]
    chroma.apply(build, entries, gone)


def _entries(collection: str, members: Sequence[Indexed]) -> Entries:
    return Entries(
        collection=collection,
        pieces=[piece.id for piece in members],
        scopes=[piece.token for piece in members],
        vectors=unpack([piece.vector for piece in members]),
    )
