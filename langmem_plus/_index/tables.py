"""The search tables of a process, kept in step with the database by each scope's version."""

from collections.abc import Iterator
from contextlib import contextmanager

from .._core.lru import Lru
from .._core.policy import Policy
from .._core.process import PerProcess
from .._db import pieces, scopes, settings
from .._db.base import Database
from .._db.scopes import ScopeRow
from .table import NEVER, Table


class Tables:
    """The tables of recently searched scopes, within `Policy.cache_bytes`."""

    def __init__(self, db: Database, policy: Policy, *, has_chroma: bool) -> None:
        self._db = db
        self._exact_limit = policy.exact_search_limit if has_chroma else NEVER
        self._cache: PerProcess[Lru[Table]] = PerProcess(lambda: Lru(policy.cache_bytes))

    @contextmanager
    def open(self, scope: ScopeRow, dimensions: int) -> Iterator[Table]:
        """The scope's table, at least as new as `scope` and locked while in use. It has vectors only if they fit."""
        cache = self._cache.get()
        piece_bytes = 5 * dimensions + 500  # With room to grow.
        max_vectors = min(self._exact_limit, cache.limit // piece_bytes) if dimensions else 0
        table = cache.get(scope.token)
        if table is None or _is_outdated(table, scope, dimensions) or _is_worn_out(table, max_vectors):
            table = Table(scope.epoch, dimensions)
        with table.lock:
            if table.version < scope.version:
                self._refresh(table, scope, max_vectors)
                cache.put(scope.token, table, table.nbytes)
            yield table

    def clear(self) -> None:
        self._cache.reset()

    def _refresh(self, table: Table, scope: ScopeRow, max_vectors: int) -> None:
        with self._db.read() as tx:
            current = scopes.by_id(tx, scope.id) or scope
            table.edition = settings.get(tx, "edition")
            if not table.size:
                table.with_vectors = max_vectors > 0 and pieces.count(tx, scope.id) <= max_vectors
            rows = pieces.changed_since(tx, scope.id, table.version, vectors=table.with_vectors)
        if rows:
            table.absorb(rows)
        table.version = current.version


def _is_outdated(table: Table, scope: ScopeRow, dimensions: int) -> bool:
    """Whether something was deleted since the table was made, or it was made before the embedder was ready."""
    has_new_embedder = dimensions not in (0, table.dimensions)
    return table.epoch < scope.epoch or has_new_embedder


def _is_worn_out(table: Table, max_vectors: int) -> bool:
    """Whether a table has outgrown the room for its vectors, or holds many pieces that are gone."""
    outgrown = table.with_vectors and table.pieces.size > max_vectors
    return outgrown or table.retired > 50 + table.size // 4
