"""Keeping Chroma in step with the database, through the outbox."""

import time
from collections.abc import Sequence

from .._core.errors import StorageError
from .._core.rows import new_id
from .._db import pieces, settings
from .._db.base import Database
from .._db.pieces import Change
from .chroma import COLLECTIONS, Chroma, Entries, collection_of
from .embedded import EmbeddedChroma
from .pieces import Floats, unpack

BATCH = 1000
_REST_SECONDS = 5


class ChromaSync:
    def __init__(self, db: Database, chroma: Chroma | None, embedded: EmbeddedChroma | None) -> None:
        """`embedded` is the folder's own Chroma, which a purge must clear even if this process does not use it."""
        self._embedded = embedded
        self.chroma = chroma
        self.suspect = False
        self._db = db
        self._resting_until = 0.0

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
                self.chroma.apply(build, *_sorted(changes))
                with self._db.write() as tx:
                    pieces.clear_outbox(tx, [change.id for change in changes])
            self._resting_until = 0
            return len(changes)

    def catch_up(self) -> None:
        for second_try in (False, True):  # Damage often shows only on use, and the second try rebuilds.
            try:
                while self.drain(wait=True) == BATCH:
                    pass
            except StorageError:
                if second_try:
                    raise
            else:
                return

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

    def query(self, scope: int, token: str, kinds: Sequence[str], vector: Floats, count: int) -> list[int] | None:
        """Ids of pieces near the vector, and of those that Chroma has yet to get. None if it can't serve just now."""
        if self.chroma is None or time.monotonic() < self._resting_until:
            return None
        with self._db.read() as tx:
            build, waiting = settings.get(tx, "chroma_build"), pieces.outbox_of(tx, scope)
        if build is None or len(waiting) > 2 * BATCH:
            return None
        try:
            return [*self.chroma.query(build, token, sorted(set(map(collection_of, kinds))), vector, count), *waiting]
        except StorageError:
            self.suspect, self._resting_until = True, time.monotonic() + _REST_SECONDS
            raise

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


def _sorted(changes: Sequence[Change]) -> tuple[list[Entries], list[int]]:
    latest = {change.piece: change for change in changes}.values()
    entries = []
    for collection in COLLECTIONS:
        if found := [each for each in latest if each.vector and collection_of(each.kind or "") == collection]:
            ids, tokens = [each.piece for each in found], [each.token or "" for each in found]
            entries.append(Entries(collection, ids, tokens, unpack([each.vector or b"" for each in found])))
    return entries, [change.piece for change in latest if not change.vector]
