"""`BaseStore` on our database."""

from collections.abc import Iterable

from langgraph.store.base import BaseStore, IndexConfig, Op, Result, TTLConfig

from ..._core.errors import InputError
from ..._core.process import memory_pool
from .batch import StoreBatch
from .parts import StoreParts
from .semantic import SemanticIndex


class Store(BaseStore):
    """Plain documents in any namespace, and a scope's facts in `Scope.namespace`."""

    supports_ttl = True

    def __init__(self, parts: StoreParts, index: IndexConfig | None, ttl: TTLConfig | None) -> None:
        if not isinstance(ttl, dict | None):
            raise InputError(f"store_ttl takes a dict such as {{'default_ttl': 60}}, in minutes, not {ttl!r}.")
        self.ttl_config = ttl
        self._parts = parts
        self._index = SemanticIndex(self._parts, index)

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        return StoreBatch(self._parts, self._index).run(list(ops))

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        return await memory_pool.run(self.batch, list(ops))
