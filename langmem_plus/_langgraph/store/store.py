"""`BaseStore` on our database. A batch runs in order, in one transaction."""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any

from langgraph.store.base import (
    BaseStore,
    GetOp,
    IndexConfig,
    InvalidNamespaceError,
    Item,
    ListNamespacesOp,
    MatchCondition,
    Op,
    PutOp,
    Result,
    SearchItem,
    SearchOp,
    TTLConfig,
    validate_op_namespace,
)

from ..._core import checks
from ..._core.errors import InputError, NotFoundError
from ..._core.labels import Labels
from ..._core.namespaces import ROOT, namespace_of, scope_of
from ..._core.process import memory_pool
from ..._core.times import SECOND, moment
from ..._db import items
from ..._db.base import Tx
from ..._db.items import Stored
from ..._index.pieces import Floats
from ..._use_cases import UseCases
from . import scope_namespace
from .filters import Filter, plain
from .semantic import Semantic


class NamespaceError(InputError, InvalidNamespaceError):
    """In both trees, so that code written for other stores still catches it."""


class Store(BaseStore):
    supports_ttl = True

    def __init__(self, use_cases: UseCases, index: IndexConfig | None, ttl: TTLConfig | None) -> None:
        if not isinstance(ttl, dict | None):
            raise InputError(f"store_ttl takes a dict such as {{'default_ttl': 60}}, in minutes, not {ttl!r}.")
        self.ttl_config = ttl
        self._use_cases = use_cases
        self._semantic = Semantic(use_cases, index)

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        return _Batch(self._use_cases, self._semantic, list(ops)).run()

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        return await memory_pool.run(self.batch, list(ops))


class _Batch:
    """Everything that can fail or is slow, checks and embedding, comes before the transaction."""

    def __init__(self, use_cases: UseCases, semantic: Semantic, ops: Sequence[Op]) -> None:
        self._use_cases, self._semantic, self._ops, self._now = use_cases, semantic, ops, use_cases.clock.now()
        self._filters: dict[int, Filter] = {}
        self._puts: dict[int, Stored] = {}
        self._entries: dict[int, scope_namespace.Entry] = {}
        self._vectors: dict[int, bytes] = {}
        self._queries: dict[int, Floats | None] = {}
        self._read: list[int] = []
        self._deleted: list[tuple[Labels, str]] = []
        for index, op in enumerate(ops):
            self._check(index, op)

    def run(self) -> list[Result]:
        db, writes = self._use_cases.db, any(isinstance(op, PutOp) for op in self._ops)
        if self._filters or self._puts:
            self._embed()
        with db.write() if writes else db.read(snapshot=len(self._ops) > 1 or bool(self._filters)) as tx:
            results = [self._apply(tx, index, op) for index, op in enumerate(self._ops)]
        for deleted in self._deleted:
            with suppress(NotFoundError):  # It went with a later version of itself.
                self._use_cases.deletion.forget(*deleted)
        if self._read:
            with db.write() as tx:
                items.refresh(tx, self._read, self._now)
        if writes:
            if self._entries:
                self._use_cases.wakeup.records_changed()
            else:
                self._use_cases.wakeup.in_use()
        for index, wanted in self._filters.items():  # Recall reads for itself, so it sees the whole batch.
            op = self._ops[index]
            if isinstance(op, SearchOp) and (scope := scope_of(op.namespace_prefix)):
                results[index] = list(
                    islice(scope_namespace.search(self._use_cases, scope, op, wanted), op.offset, op.offset + op.limit)
                )
        return results

    def _check(self, index: int, op: Op) -> None:
        if not isinstance(op, (GetOp, PutOp, SearchOp, ListNamespacesOp)):
            raise InputError(f"A batch holds GetOp, PutOp, SearchOp and ListNamespacesOp, not {type(op).__name__}.")
        _check_namespace(op)
        if isinstance(op, GetOp):
            return
        if isinstance(op, SearchOp | ListNamespacesOp):
            checks.count(op.limit, "limit")
            checks.count(op.offset, "offset")
        if isinstance(op, SearchOp):
            self._filters[index] = Filter(op.filter, self._use_cases.policy.max_nesting)
        elif isinstance(op, PutOp) and op.value is not None:
            item = self._item(op)
            if scope := scope_of(op.namespace):
                self._entries[index] = scope_namespace.weigh(self._use_cases, scope, item)
            else:
                self._puts[index] = item

    def _item(self, op: PutOp) -> Stored:
        value = plain(op.value, self._use_cases.policy.max_nesting)
        if not isinstance(value, dict):
            raise InputError(f"A store value must be a dict, not {type(op.value).__name__}.")
        if op.ttl is not None and not (isinstance(op.ttl, int | float) and 0 <= op.ttl < 1e9):
            raise InputError(f"ttl must be a number of minutes or None, not {op.ttl!r}.")
        if op.index not in (None, False) and not (isinstance(op.index, list | tuple) and all(map(_is_text, op.index))):
            raise InputError(f"index must be a list of field paths, False or None, not {op.index!r}.")
        ttl = None if op.ttl is None else int(op.ttl * 60 * SECOND)
        times = self._now, self._now, ttl, None if ttl is None else self._now + ttl
        fields = self._semantic.fields if op.index is None else json.dumps(op.index) if op.index else None
        return Stored(items.path(op.namespace), str(op.key), *times, fields, None, None, 0, items.dumps(value))

    def _embed(self) -> None:
        for index in self._filters:
            op = self._ops[index]
            if isinstance(op, SearchOp) and op.query and scope_of(op.namespace_prefix) is None:
                self._semantic.catch_up(items.path(op.namespace_prefix))
                self._queries[index] = self._semantic.query(op.query)
        embedder = self._semantic.embedder
        if embedder and self._puts and (self._semantic.eager or self._queries):
            vectors = self._semantic.embed(list(self._puts.values()))
            if vectors is not None:
                self._vectors = dict(zip(self._puts, vectors, strict=True))
                self._puts = {index: item._replace(embedder=embedder.name) for index, item in self._puts.items()}

    def _apply(self, tx: Tx, index: int, op: Op) -> Result:
        if isinstance(op, GetOp):
            return self._get(tx, op)
        if isinstance(op, SearchOp):
            return self._search(tx, index, op) if scope_of(op.namespace_prefix) is None else list[SearchItem]()
        if isinstance(op, ListNamespacesOp):
            return self._namespaces(tx, op)
        if index in self._puts:
            items.put(tx, self._puts[index], self._vectors.get(index))
        elif index in self._entries:
            scope_namespace.put(self._use_cases, tx, self._entries[index])
        elif scope := scope_of(op.namespace):
            self._deleted += scope_namespace.delete(self._use_cases, tx, scope, str(op.key))
        else:
            items.delete(tx, items.path(op.namespace), str(op.key))
        return None

    def _get(self, tx: Tx, op: GetOp) -> Item | None:
        item = items.get(tx, items.path(op.namespace), str(op.key), self._now)
        scope = scope_of(op.namespace) if item is None or item.promoted else None
        if scope and (item is None or scope_namespace.is_stale(self._use_cases, tx, scope, item)):
            return scope_namespace.get(self._use_cases, tx, scope, str(op.key))
        if item is None:
            return None
        if op.refresh_ttl and item.ttl is not None:
            self._read.append(item.id)
        created, updated = moment(item.created), moment(item.updated)
        return Item(
            value=json.loads(item.value), key=item.key, namespace=op.namespace, created_at=created, updated_at=updated
        )

    def _search(self, tx: Tx, index: int, op: SearchOp) -> list[SearchItem]:
        wanted, query = self._filters[index], self._queries.get(index)
        place = items.path(op.namespace_prefix), items.path((ROOT,))
        rows = items.scan(tx, *place, wanted.hints, self._now, vectors=query is not None)
        found: Iterator[tuple[Stored, float | None]] = (
            (item, None if query is None else self._semantic.score(item, vectors, query))
            for item, vectors in rows
            if not op.filter or wanted.matches(json.loads(item.value))
        )
        if query is not None:  # Items with no vector follow the ranked ones.
            found = iter(sorted(found, key=lambda each: 2 if each[1] is None else -each[1]))
        page = list(islice(found, op.offset, op.offset + op.limit))
        self._read += (item.id for item, _ in page if op.refresh_ttl and item.ttl is not None)
        return [
            SearchItem(
                items.labels(i.namespace), i.key, json.loads(i.value), moment(i.created), moment(i.updated), score
            )
            for i, score in page
        ]

    def _namespaces(self, tx: Tx, op: ListNamespacesOp) -> list[tuple[str, ...]]:
        conditions = op.match_conditions or ()
        for condition in conditions:
            checks.choice(condition.match_type, "match_type", ("prefix", "suffix"))
        prefix = next((tuple(each.path) for each in conditions if each.match_type == "prefix"), ())
        fixed = prefix[: prefix.index("*")] if "*" in prefix else prefix
        found = {
            namespace[: op.max_depth]
            for namespace in map(items.labels, items.namespaces(tx, items.path(fixed), self._now))
            if (namespace[0] != ROOT or fixed) and all(_fits(namespace, condition) for condition in conditions)
        }
        return sorted(found)[op.offset : op.offset + op.limit]


def _is_text(value: Any) -> bool:
    return isinstance(value, str)


def _fits(namespace: tuple[str, ...], condition: MatchCondition) -> bool:
    size = len(condition.path)
    part = namespace[:size] if condition.match_type == "prefix" else namespace[len(namespace) - size :]
    return len(namespace) >= size and all(want in ("*", have) for want, have in zip(condition.path, part, strict=True))


def _check_namespace(op: Op) -> None:
    namespace = () if isinstance(op, ListNamespacesOp) else op[0]
    if isinstance(namespace, str):
        raise NamespaceError(f"A namespace is a tuple of labels, not a string. Pass ({namespace!r},).")
    try:
        validate_op_namespace(op)
    except InvalidNamespaceError as error:
        raise NamespaceError(f"{error} For a scope's memories, use Scope.namespace.") from None
    scope = scope_of(tuple(namespace))
    if scope and namespace_of(scope) != tuple(namespace):
        raise NamespaceError(f"{namespace} is not a scope's namespace, because of a '%'. Use Scope.namespace.")
    if isinstance(op, PutOp) and op.value is not None and (not namespace or namespace[0] == "langgraph" or scope == ()):
        raise NamespaceError(f"Items can't be put in the namespace {tuple(namespace)}. Give it a label of your own.")
