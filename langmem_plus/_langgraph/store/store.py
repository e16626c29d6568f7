"""`BaseStore` on our database."""

from collections.abc import Iterable

from langgraph.store.base import BaseStore, IndexConfig, Op, Result, TTLConfig

from ..._core.errors import InputError
from ..._core.process import memory_pool
from ..._use_cases import UseCases
from .batch import StoreBatch
from .parts import StoreParts
from .scope_namespace import ScopeNamespaces
from .semantic import SemanticIndex


class Store(BaseStore):
    """Plain documents in any namespace, and a scope's facts in `Scope.namespace`."""

    supports_ttl = True

    def __init__(self, parts: StoreParts | UseCases, index: IndexConfig | None, ttl: TTLConfig | None) -> None:
        if not isinstance(ttl, dict | None):
            raise InputError(f"store_ttl takes a dict such as {{'default_ttl': 60}}, in minutes, not {ttl!r}.")
        self.ttl_config = ttl
        self._owner = parts  # A temporary memory's folder is removed when nothing holds its use cases.
        self._parts = parts if isinstance(parts, StoreParts) else _parts_of(parts)
        self._index = SemanticIndex(self._parts, index)

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        return StoreBatch(self._parts, self._index).run(list(ops))

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        return await memory_pool.run(self.batch, list(ops))


def _parts_of(use_cases: UseCases) -> StoreParts:
    scope_namespaces = ScopeNamespaces(
        db=use_cases.db,
        policy=use_cases.policy,
        clock=use_cases.clock,
        queue=use_cases.queue,
        searcher=use_cases.searcher,
        audit=use_cases.audit,
        direct_writes=use_cases.direct_writes,
        backed_facts=use_cases.backed_facts,
    )
    return StoreParts(
        db=use_cases.db,
        policy=use_cases.policy,
        clock=use_cases.clock,
        trouble=use_cases.trouble,
        wakeup=use_cases.wakeup,
        vectors=use_cases.vectors,
        deletion=use_cases.deletion,
        scope_namespaces=scope_namespaces,
    )
