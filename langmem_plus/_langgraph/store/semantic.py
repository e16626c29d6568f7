"""Vectors for the store's plain documents."""

import json
from collections.abc import Sequence
from itertools import chain

import numpy as np
from langgraph.store.base import IndexConfig, ensure_embeddings, get_text_at_path

from ..._core.errors import InputError, ModelError
from ..._core.redact import redact
from ..._db import items
from ..._db.codecs.index_fields import INDEX_FIELDS
from ..._db.items import Stored
from ..._index.pieces import Floats, pack, unpack
from ..._models.embedder import Embedder
from ..._models.outage import is_outage
from .parts import StoreParts

_ITEMS_PER_CALL = 128
_BYTES_PER_DIMENSION = 2
_WHOLE_VALUE = "$"


class SemanticIndex:
    """With an index configured, a put embeds. Without one, the first query does, so a plain store never pays."""

    def __init__(self, parts: StoreParts, config: IndexConfig | None) -> None:
        self.embeds_on_put = config is not None
        config = config or {}
        if unknown := set(config) - {"dims", "embed", "fields"}:
            raise InputError(f"store_index takes 'embed', 'fields' and 'dims', not {sorted(unknown)}.")

        fields: list[str] | str = config.get("fields") or _WHOLE_VALUE
        self.default_fields = INDEX_FIELDS.encode([fields] if isinstance(fields, str) else fields)
        self._parts = parts
        self._own_embedder: Embedder | None = None
        if embed := config.get("embed"):
            embeddings = embed if isinstance(embed, str) else ensure_embeddings(embed)
            self._own_embedder = Embedder(embeddings, parts.policy.embedder_timeout.total_seconds())

    @property
    def embedder(self) -> Embedder | None:
        return self._own_embedder or self._parts.vectors.embedder

    def embed_query(self, text: str) -> Floats | None:
        embedder = self.embedder
        if embedder is None or embedder.rest.is_on:
            return None
        try:
            return embedder.query(redact(text, self._parts.policy))
        except ModelError as error:
            self._degrade(embedder, "The store's results are not ranked by the query", error)
            return None

    def embed_items(self, stored: Sequence[Stored]) -> list[bytes] | None:
        """Each item's vectors, one per text at its fields that the embedder takes. None if they have to wait."""
        embedder = self.embedder
        if embedder is None or embedder.rest.is_on:
            return None
        texts_by_item = [self._texts(item) for item in stored]
        distinct = list(dict.fromkeys(chain.from_iterable(texts_by_item)))
        try:
            vectors = embedder.documents(distinct)
        except ModelError as error:
            self._degrade(embedder, "Store items will be embedded by a later search", error)
            return None
        if refused := len(distinct) - len(vectors):
            refusal = ModelError(f"The embedder {embedder.name} refuses {refused} texts")
            self._parts.trouble.degrade("Some store items are not ranked by all of their text", refusal)
        return [b"".join(pack(vectors[text]) for text in texts if text in vectors) for texts in texts_by_item]

    def catch_up(self, prefix: str) -> None:
        """Embed what has no vectors under a prefix, or has those of another embedder."""
        last_id = 0
        while embedder := self.embedder:
            with self._parts.db.read(snapshot=False) as tx:
                waiting = items.unembedded(tx, prefix, embedder.name, after=last_id, limit=_ITEMS_PER_CALL)
            if not waiting:
                return
            embedded = self.embed_items(waiting)
            if embedded is None:
                return
            with self._parts.db.write() as tx:
                for item, vectors in zip(waiting, embedded, strict=True):
                    items.set_vectors(tx, item, embedder.name, vectors)
            last_id = waiting[-1].id

    def score(self, item: Stored, vectors: bytes | None, query: Floats) -> float | None:
        """The cosine of the item's best text, if it has vectors that can be compared with the query's."""
        if not vectors or self.embedder is None:
            return None
        same_embedder = item.embedder == self.embedder.name
        same_size = len(vectors) % (_BYTES_PER_DIMENSION * len(query)) == 0
        if not (same_embedder and same_size):
            return None
        one_row_per_text = unpack([vectors]).reshape(-1, len(query))
        return float(np.max(one_row_per_text @ query))

    def _degrade(self, embedder: Embedder, what: str, error: ModelError) -> None:
        self._parts.trouble.degrade(what, error)
        if is_outage(error):
            embedder.rest_after(error)

    def _texts(self, item: Stored) -> list[str]:
        if not item.fields:
            return []
        value = json.loads(item.value)
        texts = [text for path in INDEX_FIELDS.decode(item.fields) for text in get_text_at_path(value, path)]
        return [redact(text, self._parts.policy) for text in texts if text.strip()]
