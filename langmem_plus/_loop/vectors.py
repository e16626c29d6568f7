"""Embedding queries and stored pieces with the one embedder that the data was made with."""

import logging
import threading
import time
from collections import defaultdict
from collections.abc import Sequence

from .._core.errors import EmbedderMismatchError, ModelError
from .._core.process import PerProcess
from .._core.text import digest
from .._db import pieces, scopes, settings
from .._db.base import Database, Tx
from .._db.pieces import Unembedded
from .._index.pieces import Floats, pack
from .._models.embedder import Embedder, Profile

log = logging.getLogger("langmem_plus")

_BATCH = 64
_QUERY_CHARS = 1500
_REST_SECONDS = 30


class Vectors:
    def __init__(self, db: Database, embedder: Embedder | None, *, strict: bool) -> None:
        self.embedder = embedder
        self.profile: Profile | None = None
        self._db = db
        self._strict = strict
        self._edition = ""
        self._failing = False
        self._resting_until = 0.0
        self._batch_lock = PerProcess(threading.Lock)

    def check_name(self) -> None:
        """Refuse another embedder at once where its name gives it away. Otherwise its first vector will."""
        with self._db.read(snapshot=False) as tx:
            stored = settings.get(tx, "embedder")
        if self.embedder and stored and Profile(*stored).name != self.embedder.name:
            try:
                self._prepare(self.embedder)
            except ModelError as error:
                raise _mismatch(Profile(*stored), self.embedder) from error

    def verify(self) -> None:
        """Before a write: record which embedder this is, or refuse it if the data was made by another."""
        if self.embedder and time.monotonic() >= self._resting_until:
            try:
                self._prepare(self.embedder)
            except ModelError as error:
                self.degrade(error)

    def is_current(self, tx: Tx, *, hold: bool = False) -> bool:
        """False once another process has moved the memory to a new embedder."""
        return self.profile is None or (settings.hold if hold else settings.get)(tx, "edition") == self._edition

    def query(self, text: str) -> Floats | None:
        """The query's vector, or None if search has to do with keywords."""
        if self.embedder is None or time.monotonic() < self._resting_until:
            return None
        if len(text) > _QUERY_CHARS:
            text = f"{text[: _QUERY_CHARS // 2]} {text[-_QUERY_CHARS // 2 :]}"
        try:
            profile = self._prepare(self.embedder)
            vector = self.embedder.query(text)
            if len(vector) != len(profile.fingerprint):
                raise _mismatch(profile, self.embedder)
        except ModelError as error:
            self.degrade(error)
            return None
        self._failing = False
        return vector

    def embed_now(self, piece_ids: Sequence[int]) -> None:
        """Embed pieces that a request needs, if the embedder is up."""
        if self.embedder is None or time.monotonic() < self._resting_until:
            return
        with self._db.read() as tx:
            batch = pieces.unembedded(tx, len(piece_ids), piece_ids)
        try:
            self._embed(self.embedder, batch)
        except ModelError as error:
            self.degrade(error)

    def embed_next(self) -> int:
        """Embed one batch of the backlog and count it. A text that the embedder refuses holds up no other."""
        if self.embedder is None:
            return 0
        with self._batch_lock.get():
            with self._db.read() as tx:
                batch = pieces.unembedded(tx, _BATCH)
            try:
                self._embed(self.embedder, batch)
            except ModelError as error:
                if self.profile is None or isinstance(error.__cause__, TimeoutError):
                    raise
                self.embedder.fingerprint()  # Raises if the embedder is down, and the texts are not to blame.
                self._embed_singly(self.embedder, batch)
            return len(batch)

    def change(self, embedder: Embedder) -> None:
        """Move to another embedder and drop the old vectors, unless the memory already uses it."""
        with self._batch_lock.get():
            with self._db.read(snapshot=False) as tx:
                stored = settings.get(tx, "embedder")
            if stored is None or not embedder.matches(Profile(*stored)):
                profile = embedder.profile()
                with self._db.write() as tx:
                    settings.put(tx, "embedder", profile)
                    settings.put(tx, "edition", digest(profile))
                    settings.remove(tx, "chroma_build")
                    pieces.clear_vectors(tx)
            self.embedder, self.profile, self._resting_until = embedder, None, 0

    def degrade(self, error: ModelError) -> None:
        if self._strict:
            raise error
        self.note_failure(error)

    def note_failure(self, error: ModelError) -> None:
        """Warn once per outage, and keep requests from waiting on a hung embedder or a missing download again."""
        if self.embedder and self.embedder.is_local and not self._strict:
            self._resting_until = float("inf")
        elif isinstance(error.__cause__, TimeoutError) and not self._strict:
            self._resting_until = time.monotonic() + _REST_SECONDS
        if not self._failing:
            self._failing = True
            log.warning("%s. Searching by keyword for now; nothing is lost, and it will be embedded later.", error)

    def retry(self) -> None:
        """See whether a resting embedder is back."""
        if self.embedder and self._resting_until:
            self.embedder.fingerprint()
            self._resting_until = 0

    def _prepare(self, embedder: Embedder) -> Profile:
        if self.profile is None:
            with self._db.read(snapshot=False) as tx:
                stored = settings.get(tx, "embedder")
            if stored and not embedder.matches(Profile(*stored)):
                raise _mismatch(Profile(*stored), embedder)
            if not stored:
                mine = embedder.profile()
                with self._db.write() as tx:
                    stored = settings.put_first(tx, "embedder", mine)
                    settings.put_first(tx, "edition", digest(stored))
                if stored != list(mine):
                    return self._prepare(embedder)
            self._edition, self.profile = digest(stored), Profile(*stored)
        return self.profile

    def _embed(self, embedder: Embedder, batch: Sequence[Unembedded]) -> None:
        if not batch:
            return
        profile = self._prepare(embedder)
        matrix = embedder.documents([piece.text for piece in batch])
        if matrix.shape[1] != len(profile.fingerprint):
            raise _mismatch(profile, embedder)
        by_scope = defaultdict(list)
        for piece, vector in zip(batch, matrix, strict=True):
            by_scope[piece.scope].append((piece, pack(vector)))
        with self._db.write() as tx:
            if not self.is_current(tx, hold=True):
                raise _mismatch(Profile(*settings.get(tx, "embedder")), embedder)
            for scope in sorted(by_scope):
                if head := scopes.lock_id(tx, scope):
                    pieces.set_vectors(tx, head, by_scope[scope])
        self._failing, self._resting_until = False, 0

    def _embed_singly(self, embedder: Embedder, batch: Sequence[Unembedded]) -> None:
        for piece in batch:
            try:
                self._embed(embedder, [piece])
            except ModelError:
                embedder.fingerprint()
                with self._db.write() as tx:
                    pieces.note_failure(tx, [piece.id])


def _mismatch(stored: Profile, embedder: Embedder) -> EmbedderMismatchError:
    return EmbedderMismatchError(
        f"This memory's vectors were made by the embedder {stored.name}, and {embedder.name} makes different ones. "
        "Pass the original as embeddings=, or switch with Memory(location, embeddings=None).reembed(new_embedder)."
    )
