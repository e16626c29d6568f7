"""Embedding queries and stored pieces with the one embedder that the data was made with."""

import logging
import threading
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from .._core.embedder_profile import Profile
from .._core.errors import EmbedderMismatchError, ModelError
from .._core.process import PerProcess
from .._core.text import digest
from .._db import pieces, records, scopes, settings
from .._db.base import Database, Tx
from .._db.codecs.embedder_profile import EMBEDDER_PROFILE
from .._db.pieces import Unembedded
from .._index.analyser import embedded_text
from .._index.pieces import Floats, pack
from .._models.embedder import Embedder
from .._models.outage import RestingError

log = logging.getLogger("langmem_plus")

_QUERY_CHARS = 1500


class Embedded(NamedTuple):
    """Packed vectors by their text, and the edition that they belong to. A refused text has none."""

    vectors: dict[str, bytes]
    edition: str


class QueryVector(NamedTuple):
    values: Floats
    understood: bool  # Whether the embedder knows the query's language.


class Vectors:
    """The memory's embedder: checked against the stored profile, and rested while it is down."""

    def __init__(self, db: Database, embedder: Embedder | None, *, strict: bool) -> None:
        self.embedder = embedder
        self.profile: Profile | None = None  # None until the embedder has been checked, at its first use.
        self._db = db
        self._strict = strict
        self._edition = ""
        self._failing = False
        self._batch_lock = PerProcess(threading.Lock)

    @property
    def edition(self) -> str:
        """The setting "edition" as it was when the embedder was checked. It means nothing while `profile` is None."""
        return self._edition

    def check_name(self) -> None:
        """Refuse another embedder at once where its name gives it away. Otherwise its first vector will."""
        if self.embedder is None:
            return
        stored = self._stored_profile()
        if stored is None or stored.name == self.embedder.name:
            return
        try:
            self.embedder.wait_for_model()
            self._prepare(self.embedder)
        except ModelError as error:
            raise _mismatch(stored, self.embedder) from error

    def verify(self) -> None:
        """Before a write: record which embedder this is, or refuse it if the data was made by another."""
        if embedder := self._awake_embedder():
            try:
                self._prepare(embedder)
            except ModelError as error:
                self.degrade(error)

    def hold_edition(self, tx: Tx, embedded: Embedded) -> None:
        """Before storing vectors: keep the memory from moving to a new embedder, or raise if it has."""
        if self.embedder is None or not embedded.vectors:
            return
        if settings.hold(tx, "edition") != embedded.edition:
            raise _mismatch(EMBEDDER_PROFILE.from_json(settings.get(tx, "embedder")), self.embedder)

    def query(self, text: str) -> QueryVector | None:
        """The query's vector, or None if search has to do with keywords."""
        embedder = self._awake_embedder()
        if embedder is None:
            return None
        if len(text) > _QUERY_CHARS:
            half = _QUERY_CHARS // 2
            text = f"{text[:half]} {text[-half:]}"
        try:
            profile = self._prepare(embedder)
            vector = embedder.query(text)
        except ModelError as error:
            self.degrade(error)
            return None
        if len(vector) != len(profile.fingerprint):
            raise _mismatch(profile, embedder)
        self._failing = False
        return QueryVector(vector, understood=embedder.understands(text))

    def embed_now(self, piece_ids: Sequence[int]) -> None:
        """Embed pieces that a request needs, if the embedder is up."""
        embedder = self._awake_embedder()
        if embedder is None:
            return
        with self._db.read() as tx:
            texts = _texts_of(tx, pieces.unembedded(tx, len(piece_ids), piece_ids))
        if not texts:
            return
        try:
            self._store(texts, self._embed(embedder, list(texts.values())))
        except ModelError as error:
            self.degrade(error)

    def embed_next(self) -> int:
        """Embed one batch of the backlog and count it."""
        if self.embedder is None or not self.has_backlog():
            return 0
        self.embedder.wait_for_model()  # Outside the lock, so that a hung download can't hold up a change of embedder.
        with self._batch_lock.get():
            with self._db.read() as tx:
                # One request's worth, so that a rate limit loses no vector that was paid for.
                texts = _texts_of(tx, pieces.unembedded(tx, self.embedder.batch_size))
            if texts:
                self._store(texts, self._embed(self.embedder, list(texts.values())))
            return len(texts)

    def embed_texts(self, texts: Sequence[str]) -> Embedded:
        """Vectors for the texts, if there is an embedder. One that it refuses holds up no other.

        It waits for the default model's download, so it is not for requests. Raises ModelError if the embedder is down.
        """
        embedder = self.embedder
        if embedder is None or not texts:
            return Embedded(vectors={}, edition=self._edition)
        embedder.wait_for_model()
        return self._embed(embedder, texts)

    def change(self, embedder: Embedder) -> None:
        """Move to another embedder and drop the old vectors, unless the memory already uses it."""
        embedder.wait_for_model()
        with self._batch_lock.get():
            stored = self._stored_profile()
            if stored is None or not embedder.matches(stored):
                written = EMBEDDER_PROFILE.to_json(embedder.profile())
                with self._db.write() as tx:
                    settings.put(tx, "embedder", written)
                    settings.put(tx, "edition", digest(written))
                    settings.remove(tx, "chroma_build")
                    pieces.clear_vectors(tx)
            self.embedder = embedder
            self.profile = None

    def degrade(self, error: ModelError) -> None:
        """Go on by keyword, or raise in a strict memory."""
        if self._strict:
            raise error
        self.note_failure(error)

    def note_failure(self, error: ModelError) -> None:
        """Warn once per outage, and keep requests from waiting on the embedder again for a while."""
        if self.embedder and not self._strict:
            self.embedder.rest_after(error)
        if not self._failing:
            self._failing = True
            log.warning("%s. Searching by keyword for now; nothing is lost, and it will be embedded later.", error)

    def retry(self) -> None:
        """See whether a resting embedder is back. Raises ModelError if it is not, or may not be asked yet."""
        embedder = self.embedder
        if embedder is None or not embedder.rest.is_on:
            return
        if embedder.rest.is_asked_for:
            raise RestingError(f"The provider of the embedder {embedder.name} asked for a pause")
        embedder.fingerprint()
        embedder.rest.end()

    def _awake_embedder(self) -> Embedder | None:
        """The embedder, if a request may wait for it."""
        embedder = self.embedder
        return None if embedder is None or embedder.rest.is_on else embedder

    def has_backlog(self) -> bool:
        with self._db.read(snapshot=False) as tx:
            return bool(pieces.unembedded(tx, 1))

    def _stored_profile(self) -> Profile | None:
        with self._db.read(snapshot=False) as tx:
            stored = settings.get(tx, "embedder")
        return EMBEDDER_PROFILE.from_json(stored) if stored else None

    def _prepare(self, embedder: Embedder) -> Profile:
        """Check the embedder against the stored profile, once. A new memory takes this embedder's."""
        if self.profile is not None:
            return self.profile
        with self._db.read(snapshot=False) as tx:
            stored = settings.get(tx, "embedder")
        own = None
        if not stored:
            own = EMBEDDER_PROFILE.to_json(embedder.profile())
            with self._db.write() as tx:
                stored = settings.put_first(tx, "embedder", own)  # Another process may have come first.
                settings.put_first(tx, "edition", digest(stored))
        profile = EMBEDDER_PROFILE.from_json(stored)
        if stored != own and not embedder.matches(profile):
            raise _mismatch(profile, embedder)
        self._edition = digest(stored)
        self.profile = profile
        return profile

    def _embed(self, embedder: Embedder, texts: Sequence[str]) -> Embedded:
        profile = self._prepare(embedder)
        edition = self._edition
        vectors = embedder.documents(texts)
        if any(len(vector) != len(profile.fingerprint) for vector in vectors.values()):
            raise _mismatch(profile, embedder)
        self._failing = False
        embedder.rest.end()
        return Embedded(vectors={text: pack(vector) for text, vector in vectors.items()}, edition=edition)

    def _store(self, texts: dict[Unembedded, str], embedded: Embedded) -> None:
        """Give the pieces their vectors, and count a failure against those that have none."""
        by_scope = defaultdict(list)
        refused = []
        for piece, text in texts.items():
            if text in embedded.vectors:
                by_scope[piece.scope_id].append((piece, embedded.vectors[text]))
            else:
                refused.append(piece.id)
        if by_scope:
            with self._db.write() as tx:
                self.hold_edition(tx, embedded)
                for scope_id in sorted(by_scope):  # Locks are always taken in this order.
                    if scope := scopes.lock_id(tx, scope_id):
                        pieces.set_vectors(tx, scope, by_scope[scope_id])
        if refused:
            with self._db.write() as tx:
                pieces.note_failure(tx, refused)


def _texts_of(tx: Tx, batch: Sequence[Unembedded]) -> dict[Unembedded, str]:
    seqs_by_scope = defaultdict(set)
    for waiting in batch:
        seqs_by_scope[waiting.scope_id].add(waiting.record)
    rows = {}
    for scope_id, seqs in seqs_by_scope.items():
        rows.update(records.by_seqs(tx, scope_id, seqs))
    return {waiting: embedded_text(rows[waiting.record], waiting.span, version=waiting.analyser) for waiting in batch}


def _mismatch(stored: Profile, embedder: Embedder) -> EmbedderMismatchError:
    return EmbedderMismatchError(
        f"This memory's vectors were made by the embedder {stored.name}, and {embedder.name} makes different ones. "
        "Pass the original as embeddings=, or switch with Memory(location, embeddings=None).reembed(new_embedder)."
    )
