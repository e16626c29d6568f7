"""A scope's namespace in the store: `search` finds its facts, and `put` adds one."""

import json
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from langchain_core.runnables import ensure_config
from langgraph.store.base import Item, SearchItem, SearchOp

from ..._core.errors import InputError
from ..._core.labels import Labels
from ..._core.namespaces import namespace_of
from ..._core.records import Record
from ..._core.redact import redact_value
from ..._core.rows import Citation, Claim, RecordRow
from ..._core.text import clip, text_of
from ..._db import items, logs, records, scopes
from ..._db.base import Tx
from ..._db.items import Stored
from ..._extraction.guards import Refusal
from ..._loop.consolidate import direct
from ..._loop.consolidate.ledger import HELD
from ..._scope import Scope
from ..._use_cases import UseCases
from .. import on_trust
from ..run import in_graph
from .filters import Filter

_EXTRACTOR = "store"


class Entry(NamedTuple):
    """A put, weighed before the transaction: the application's claim, the user's backing, or why it has neither."""

    scope: Labels
    item: Stored
    text: str
    basis: Claim | on_trust.Backed | Refusal


def weigh(use_cases: UseCases, scope: Labels, item: Stored) -> Entry:
    value = redact_value(json.loads(item.value), use_cases.policy)
    item, text = item._replace(value=items.dumps(value), fields=None), text_of(value)
    if not text.strip():
        raise InputError("A memory needs some text. Put a value such as {'content': 'Prefers tea.'}.")
    config = ensure_config()
    if not in_graph(config):
        use_cases.queue.consolidate_pending(scope)
        given = value.get("attribute")
        return Entry(scope, item, text, direct.describe(text, given if isinstance(given, str) else None, None, None))
    with use_cases.db.read() as tx:
        old = _own_fact_at(use_cases, tx, scope, item.key)
    try:
        return Entry(scope, item, text, on_trust.back(use_cases, scope, config, text, [old] if old else []))
    except Refusal as refusal:
        return Entry(scope, item, text, refusal)


def put(use_cases: UseCases, tx: Tx, entry: Entry) -> None:
    head, (_, item, text, basis) = scopes.lock(tx, entry.scope), entry
    old = _own_fact_at(use_cases, tx, entry.scope, item.key)
    try:
        if isinstance(basis, Refusal):
            raise basis
        if isinstance(basis, Claim):
            claim = replace(basis, confidence=1.0, expires_at=item.expires_at, replaces=old.id if old else None)
            citation = Citation.direct(text, item.updated, _EXTRACTOR)
            fact = use_cases.direct_writes.write(tx, head, claim, citation)
        else:
            claims = [replace(claim, expires_at=item.expires_at) for claim in basis.claims]
            fact = on_trust.promote(use_cases, tx, head, basis._replace(claims=claims), _EXTRACTOR)
            if (stale := _own_fact_at(use_cases, tx, entry.scope, item.key)) and stale.id != fact.id:
                use_cases.direct_writes.retract(tx, head, stale, "its key in the store was given another fact")
    except Refusal as refusal:
        logs.add_event(tx, head.id, item.updated, "refused", str(refusal), None, None, clip(text, 300))
        items.put(tx, item._replace(record_id=old.id if old else None, ttl=None))
    else:
        items.put(tx, item._replace(record_id=fact.id, promoted=int(fact.state in HELD), ttl=None))


def delete(use_cases: UseCases, tx: Tx, scope: Labels, key: str) -> list[tuple[Labels, str]]:
    """Retract the key's fact. If it is the application that asks, returns it, to be forgotten after the commit."""
    if fact := _own_fact_at(use_cases, tx, scope, key, ended=True):
        use_cases.direct_writes.retract(tx, scopes.lock(tx, scope), fact, "deleted through the store")
    items.delete(tx, items.path(namespace_of(scope)), key)
    return [(scope, fact.id)] if fact and not in_graph(ensure_config()) else []


def is_stale(use_cases: UseCases, tx: Tx, scope: Labels, item: Stored) -> bool:
    """Whether the fact that an item became has since been changed or withdrawn by another route."""
    return bool(item.promoted) and getattr(_fact_at(use_cases, tx, scope, item.key), "id", None) != item.record_id


def get(use_cases: UseCases, tx: Tx, scope: Labels, key: str) -> Item | None:
    """A fact by its id, or the current version of a key's. The store itself finds what was put."""
    head, fact = scopes.find(tx, scope), _fact_at(use_cases, tx, scope, key)
    if head is None or fact is None:
        return None
    [record] = records.publish(tx, head, [fact])
    return Item(
        value=_value(record), key=key, namespace=namespace_of(scope), created_at=record.at, updated_at=record.at
    )


def search(use_cases: UseCases, scope: Labels, op: SearchOp, wanted: Filter) -> Iterator[SearchItem]:
    memory = Scope(use_cases, scope)
    found: list[tuple[Record, float | None]] = [(fact, None) for fact in reversed(memory.facts())]
    if op.query and found:
        depth = len(found) if op.filter else op.offset + op.limit
        found = [(hit.record, hit.score) for hit in memory.recall(op.query, k=depth, kinds=["fact"])]
    with use_cases.db.read(snapshot=False) as tx:
        keyed = {item.record_id: item for item in items.in_namespace(tx, items.path(namespace_of(scope)))}
    for fact, score in found:
        item = keyed.get(fact.id)
        value = json.loads(item.value) if item and item.promoted else _value(fact)
        if wanted.matches(value):
            updated = fact.confirmed_at or fact.at
            yield SearchItem(op.namespace_prefix, item.key if item else fact.id, value, fact.at, updated, score)


def _own_fact_at(use_cases: UseCases, tx: Tx, scope: Labels, key: str, *, ended: bool = False) -> RecordRow | None:
    """The key's fact, unless another key stands for it too."""
    fact = _fact_at(use_cases, tx, scope, key, ended=ended)
    others = items.keys_for(tx, items.path(namespace_of(scope)), fact.id) if fact and key != fact.id else []
    return None if set(others) - {key} else fact


def _fact_at(use_cases: UseCases, tx: Tx, scope: Labels, key: str, *, ended: bool = False) -> RecordRow | None:
    """The version of the key's fact that holds now. With `ended`, the key's own will do if none does."""
    head, item = scopes.find(tx, scope), items.get(tx, items.path(namespace_of(scope)), key, use_cases.clock.now())
    rows = records.by_ids(tx, head.id, [item.record_id if item and item.record_id else key]) if head else []
    rows = [row for row in rows if row.kind == "fact"]
    versions = records.versions(tx, rows[0]) if rows and item and item.promoted else rows
    held = [row for row in versions if row.state in HELD and not row.expired(use_cases.clock.now())]
    return next(iter(held or (rows if ended and item else ())), None)


def _value(fact: Record) -> dict[str, Any]:
    names = ("entity", "attribute", "value", "category", "confidence", "source", "session")
    return {"content": fact.text, **{name: getattr(fact, name) for name in names}, "message_ids": [*fact.message_ids]}
