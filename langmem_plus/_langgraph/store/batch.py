"""One batch of store operations. They run in order, in one transaction.

Whatever is slow or can be refused, that is checking and embedding, comes before the transaction.
"""

import json
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple, TypeVar

from langgraph.config import get_config
from langgraph.store.base import GetOp, Item, ListNamespacesOp, Op, PutOp, Result, SearchItem, SearchOp

from ..._core import checks
from ..._core.errors import InputError, NotFoundError
from ..._core.filters import Filter
from ..._core.json_values import json_copy
from ..._core.labels import Labels
from ..._core.namespaces import ROOT, scope_of
from ..._core.times import SECOND, moment
from ..._core.trouble import log
from ..._db import items
from ..._db.base import Tx
from ..._db.codecs.index_fields import INDEX_FIELDS
from ..._db.items import Stored
from ..._index.pieces import Floats
from ..choices import is_incognito
from .namespaces import check_namespace, list_namespaces
from .parts import StoreParts
from .scope_namespace import FactPut
from .semantic import SemanticIndex

T = TypeVar("T")

_MAX_TTL_MINUTES = 1e9
_SCOPES_PATH = items.path((ROOT,))


@dataclass(slots=True)
class _DocumentPut:
    item: Stored
    vectors: bytes | None = None


@dataclass(slots=True)
class _Delete:
    namespace: tuple[str, ...]
    key: str


@dataclass(slots=True)
class _Search:
    """`labels` is None for a search of plain documents, and empty for one of the root, where there is nothing."""

    op: SearchOp
    wanted: Filter
    labels: Labels | None
    query_vector: Floats | None = None


class _Match(NamedTuple):
    item: Stored
    score: float | None


# An operation that has been checked, with all that it needs to run.
_Step = GetOp | ListNamespacesOp | _Search | _DocumentPut | FactPut | _Delete


class StoreBatch:
    """Runs one batch, and is then thrown away."""

    def __init__(self, parts: StoreParts, index: SemanticIndex) -> None:
        self._parts = parts
        self._index = index
        self._now = parts.clock.now()
        self._writes = False
        self._writes_facts = False
        self._searches: dict[int, _Search] = {}  # By position in the batch.
        self._document_puts: list[_DocumentPut] = []
        self._ids_to_refresh: list[int] = []
        self._facts_to_forget: list[tuple[Labels, str]] = []

    def run(self, ops: Sequence[Op]) -> list[Result]:
        steps = [self._prepare(position, op) for position, op in enumerate(ops)]
        if self._searches or self._document_puts:
            self._embed()

        db = self._parts.db
        several_queries = len(steps) > 1 or bool(self._searches)
        with db.write() if self._writes else db.read(snapshot=several_queries) as tx:
            results = [None if step is None else self._apply(tx, step) for step in steps]
        self._after_commit()

        # Recall opens transactions of its own, so a search of facts comes last and sees the whole batch.
        for position, search in self._searches.items():
            if search.labels:
                facts = self._parts.scope_namespaces.search(search.labels, search.op, search.wanted)
                results[position] = _page(facts, search.op)
        return results

    def _prepare(self, position: int, op: Op) -> _Step | None:
        if not isinstance(op, (GetOp, PutOp, SearchOp, ListNamespacesOp)):
            raise InputError(f"A batch holds GetOp, PutOp, SearchOp and ListNamespacesOp, not {type(op).__name__}.")
        check_namespace(op)
        if isinstance(op, GetOp):
            if labels := scope_of(op.namespace):
                self._parts.scope_namespaces.prepare_get(labels)
            return op
        if isinstance(op, PutOp):
            if op.value is not None and _run_is_incognito():
                log.warning("A write to the store was skipped, because the run is incognito.")
                return None
            return self._prepare_write(op)

        checks.count(op.limit, "limit")
        checks.count(op.offset, "offset")
        if isinstance(op, ListNamespacesOp):
            return op
        wanted = Filter(op.filter, self._parts.policy.max_nesting)
        search = _Search(op=op, wanted=wanted, labels=scope_of(op.namespace_prefix))
        self._searches[position] = search
        return search

    def _prepare_write(self, op: PutOp) -> _DocumentPut | FactPut | _Delete:
        self._writes = True
        if op.value is None:
            return _Delete(namespace=op.namespace, key=str(op.key))
        item = self._item_of(op)
        if labels := scope_of(op.namespace):
            self._writes_facts = True
            return self._parts.scope_namespaces.prepare_put(labels, item)
        put = _DocumentPut(item)
        self._document_puts.append(put)
        return put

    def _item_of(self, op: PutOp) -> Stored:
        value = json_copy(op.value, self._parts.policy.max_nesting)
        if not isinstance(value, dict):
            raise InputError(f"A store value must be a dict, not {type(op.value).__name__}.")
        ttl = _ttl_micros(op.ttl)
        return Stored(
            namespace=items.path(op.namespace),
            key=str(op.key),
            created=self._now,
            updated=self._now,
            ttl=ttl,
            expires_at=None if ttl is None else self._now + ttl,
            fields=self._fields_to_embed(op.index),
            embedder=None,
            record_id=None,
            promoted=0,
            value=items.dumps(value),
        )

    def _fields_to_embed(self, index: object) -> str | None:
        """A put's `index` is None for the store's own fields, False for none, or a list of paths."""
        if index is None:
            return self._index.default_fields
        if index in (False, [], ()):
            return None
        if not isinstance(index, list | tuple) or not all(isinstance(path, str) for path in index):
            raise InputError(f"index must be a list of field paths, False or None, not {index!r}.")
        return INDEX_FIELDS.encode(index)

    def _embed(self) -> None:
        has_query = False
        for search in self._searches.values():
            if search.op.query and search.labels is None:
                has_query = True
                self._index.catch_up(items.path(search.op.namespace_prefix))
                search.query_vector = self._index.embed_query(search.op.query)
        # A query must find what was put earlier in its own batch.
        if self._index.embeds_on_put or has_query:
            self._embed_puts()

    def _embed_puts(self) -> None:
        embedder = self._index.embedder
        if embedder is None or not self._document_puts:
            return
        embedded = self._index.embed_items([put.item for put in self._document_puts])
        if embedded is None:
            return
        for put, vectors in zip(self._document_puts, embedded, strict=True):
            put.item = put.item._replace(embedder=embedder.name)
            put.vectors = vectors

    def _apply(self, tx: Tx, step: _Step) -> Result:
        if isinstance(step, GetOp):
            return self._get(tx, step)
        if isinstance(step, _Search):
            return self._search_documents(tx, step)
        if isinstance(step, ListNamespacesOp):
            return list_namespaces(tx, step, self._now)

        if isinstance(step, _DocumentPut):
            items.put(tx, step.item, step.vectors)
        elif isinstance(step, FactPut):
            self._parts.scope_namespaces.put(tx, step)
        else:
            self._delete(tx, step)
        return None

    def _get(self, tx: Tx, op: GetOp) -> Item | None:
        key = str(op.key)
        item = items.get(tx, items.path(op.namespace), key, self._now)
        may_be_a_fact = item is None or item.promoted
        if may_be_a_fact and (labels := scope_of(op.namespace)):
            facts = self._parts.scope_namespaces
            if item is None or facts.is_stale(tx, labels, item):
                return facts.get(tx, labels, key)
        if item is None:
            return None

        if op.refresh_ttl and item.ttl is not None:
            self._ids_to_refresh.append(item.id)
        return Item(
            value=json.loads(item.value),
            key=item.key,
            namespace=op.namespace,
            created_at=moment(item.created),
            updated_at=moment(item.updated),
        )

    def _delete(self, tx: Tx, step: _Delete) -> None:
        labels = scope_of(step.namespace)
        if not labels:
            items.delete(tx, items.path(step.namespace), step.key)
        elif fact_id := self._parts.scope_namespaces.delete(tx, labels, step.key):
            self._facts_to_forget.append((labels, fact_id))

    def _search_documents(self, tx: Tx, search: _Search) -> list[SearchItem]:
        if search.labels is not None:
            return []
        page = _page(self._matches(tx, search), search.op)
        if search.op.refresh_ttl:
            self._ids_to_refresh += [match.item.id for match in page if match.item.ttl is not None]
        return [_search_item(match) for match in page]

    def _matches(self, tx: Tx, search: _Search) -> Iterable[_Match]:
        """The best first for a query. Otherwise the newest first, read only as far as the caller goes."""
        query = search.query_vector
        rows = items.scan(
            tx,
            items.path(search.op.namespace_prefix),
            hidden=_SCOPES_PATH,
            hints=items.hints_of(search.wanted),
            now=self._now,
            vectors=query is not None,
        )
        if search.op.filter:
            rows = (row for row in rows if search.wanted.matches(json.loads(row.item.value)))
        if query is None:
            return (_Match(row.item, score=None) for row in rows)
        scored = [_Match(row.item, score=self._index.score(row.item, row.vectors, query)) for row in rows]
        return sorted(scored, key=_best_first)

    def _after_commit(self) -> None:
        for labels, fact_id in self._facts_to_forget:
            with suppress(NotFoundError):  # It went with a later version of itself.
                self._parts.deletion.forget(labels, fact_id)
        if self._ids_to_refresh:
            with self._parts.db.write() as tx:
                items.refresh(tx, self._ids_to_refresh, self._now)
        if self._writes_facts:
            self._parts.wakeup.records_changed()
        elif self._writes:
            self._parts.wakeup.in_use()


def _run_is_incognito() -> bool:
    try:
        config = get_config()
    except RuntimeError:  # No graph is running.
        return False
    return is_incognito(config)


def _ttl_micros(minutes: object) -> int | None:
    if minutes is None:
        return None
    if not isinstance(minutes, int | float) or not 0 <= minutes < _MAX_TTL_MINUTES:
        raise InputError(f"ttl must be a number of minutes or None, not {minutes!r}.")
    return int(minutes * 60 * SECOND)


def _page(found: Iterable[T], op: SearchOp) -> list[T]:
    return list(islice(found, op.offset, op.offset + op.limit))


def _best_first(match: _Match) -> float:
    """Items with no vector follow the ranked ones."""
    return float("inf") if match.score is None else -match.score


def _search_item(match: _Match) -> SearchItem:
    return SearchItem(
        namespace=items.labels(match.item.namespace),
        key=match.item.key,
        value=json.loads(match.item.value),
        created_at=moment(match.item.created),
        updated_at=moment(match.item.updated),
        score=match.score,
    )
