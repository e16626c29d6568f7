"""Vectors for the store's plain documents."""

import json
from collections.abc import Sequence

import numpy as np
from langgraph.store.base import IndexConfig, ensure_embeddings, get_text_at_path

from ..._core.errors import InputError, ModelError
from ..._core.redact import redact
from ..._db import items
from ..._db.items import Stored
from ..._index.pieces import Floats, pack, unpack
from ..._models.embedder import Embedder
from ..._use_cases import UseCases

_BATCH = 128


class Semantic:
    """With an index configured, a put embeds. Without one, the first query does, so a plain store never pays."""

    def __init__(self, use_cases: UseCases, index: IndexConfig | None) -> None:
        if unknown := set(index or {}) - {"dims", "embed", "fields"}:
            raise InputError(f"store_index takes 'embed', 'fields' and 'dims', not {sorted(unknown)}.")
        self.eager = index is not None
        fields: list[str] | str = (index or {}).get("fields") or ["$"]
        self.fields = json.dumps([fields] if isinstance(fields, str) else list(fields))
        self._use_cases = use_cases
        self._own: Embedder | None = None
        if embed := (index or {}).get("embed"):
            embeddings = embed if isinstance(embed, str) else ensure_embeddings(embed)
            self._own = Embedder(embeddings, use_cases.policy.embedder_timeout.total_seconds())

    @property
    def embedder(self) -> Embedder | None:
        return self._own or self._use_cases.vectors.embedder

    def query(self, text: str) -> Floats | None:
        try:
            return self.embedder.query(redact(text, self._use_cases.policy)) if self.embedder else None
        except ModelError as error:
            self._use_cases.trouble.degrade("The store's results are not ranked by the query", error)
            return None

    def embed(self, stored: Sequence[Stored]) -> list[bytes] | None:
        """Each item's vectors, one per text at its fields. None if they have to wait."""
        texts = [self._texts(item) for item in stored]
        distinct = list(dict.fromkeys(text for each in texts for text in each))
        if self.embedder is None:
            return None
        try:
            vectors = dict(zip(distinct, map(pack, self.embedder.documents(distinct)), strict=True)) if distinct else {}
        except ModelError as error:
            self._use_cases.trouble.degrade("Store items will be embedded by a later search", error)
            return None
        return [b"".join(vectors[text] for text in each) for each in texts]

    def catch_up(self, prefix: str) -> None:
        """Embed what has no vectors under a prefix, or has those of another embedder."""
        after = 0
        while embedder := self.embedder:
            with self._use_cases.db.read(snapshot=False) as tx:
                waiting = items.unembedded(tx, prefix, embedder.name, after, _BATCH)
            if not waiting or (vectors := self.embed(waiting)) is None:
                return
            with self._use_cases.db.write() as tx:
                for item, own in zip(waiting, vectors, strict=True):
                    items.set_vectors(tx, item, embedder.name, own)
            after = waiting[-1].id

    def score(self, item: Stored, vectors: bytes | None, query: Floats) -> float | None:
        """The cosine of the item's best text."""
        if (
            not vectors
            or self.embedder is None
            or item.embedder != self.embedder.name
            or len(vectors) % (2 * len(query))
        ):
            return None
        return float(np.max(unpack([vectors]).reshape(-1, len(query)) @ query))

    def _texts(self, item: Stored) -> list[str]:
        value = json.loads(item.value)
        found = (text for path in json.loads(item.fields or "[]") for text in get_text_at_path(value, path))
        return [redact(text, self._use_cases.policy) for text in found if text.strip()]
