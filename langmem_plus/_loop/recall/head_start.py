"""Embedding a turn's query on a spare core, while the turn stores its message and reads its state."""

import threading
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import NamedTuple

from ..._core.process import PerProcess
from ..vectors import QueryVector, Vectors
from .query import Exchange, Query


class EarlyQuery(NamedTuple):
    """A request as it reads without the database, and its vector, which is on its way."""

    text: str
    earlier: Sequence[Exchange]
    query: Query
    vector: Future[QueryVector | None] | None

    def serves(self, text: str, earlier: Sequence[Exchange]) -> bool:
        """A period, such as "yesterday", has to be read again in the user's time zone."""
        return (self.text, self.earlier) == (text, earlier) and self.query.period is None


class _SpareThread:
    def __init__(self) -> None:
        self.pool = ThreadPoolExecutor(1, "langmem_plus-query")
        self.in_use = threading.Lock()


@dataclass(frozen=True, kw_only=True)
class HeadStart:
    vectors: Vectors
    _spare: PerProcess[_SpareThread] = field(default_factory=lambda: PerProcess(_SpareThread), init=False)

    @property
    def is_possible(self) -> bool:
        """The turn may find that it needs no search, so only an embedder that costs no money starts early."""
        embedder = self.vectors.embedder
        return embedder is not None and embedder.is_local and self.vectors.profile is not None

    def embed(self, text: str) -> Future[QueryVector | None] | None:
        """None if another turn has the spare thread. Waiting for it would gain nothing."""
        spare = self._spare.get()
        if not spare.in_use.acquire(blocking=False):
            return None
        try:
            vector = spare.pool.submit(self.vectors.query, text)
        except RuntimeError:  # The interpreter is shutting down.
            return None
        vector.add_done_callback(lambda _: spare.in_use.release())
        return vector
