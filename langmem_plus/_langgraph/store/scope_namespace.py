"""A scope's namespace in the store: `search` finds its facts, and `put` adds one.

What was put is kept as an item too, which ties its key to the fact. A key may also be a fact's id.
"""

import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from langchain_core.runnables import ensure_config
from langgraph.store.base import Item, SearchItem, SearchOp

from ..._core.clock import AppClock
from ..._core.errors import InputError
from ..._core.filters import Filter
from ..._core.labels import Labels
from ..._core.namespaces import namespace_of
from ..._core.policy import Policy
from ..._core.records import Hit, Record
from ..._core.redact import redact_value
from ..._core.rows import Citation, Claim, RecordRow
from ..._core.text import text_of
from ..._db import items, logs, records, scopes
from ..._db.base import Database, Tx
from ..._db.items import Stored
from ..._db.scopes import ScopeRow
from ..._extraction.guards import Refusal
from ..._loop.audit import Audit
from ..._loop.backed_facts import BackedFacts, Backing, text_to_log
from ..._loop.consolidate.direct import DirectWrites
from ..._loop.consolidate.ledger import HELD
from ..._loop.consolidate.queue import JobQueue
from ..._loop.recall.query import Filters
from ..._loop.recall.search import Searcher
from ..on_trust import conversation_of
from ..run import in_graph

_EXTRACTOR = "store"


@dataclass(frozen=True, kw_only=True)
class FactPut:
    """A put that is ready to write. `basis` is the application's claim, the user's backing, or why it has neither."""

    labels: Labels
    item: Stored
    text: str
    basis: Claim | Backing | Refusal


@dataclass(frozen=True, kw_only=True)
class ScopeNamespaces:
    """The store's operations on the facts of scopes. Inside a graph, a put or a delete is taken to be the model's."""

    db: Database
    policy: Policy
    clock: AppClock
    queue: JobQueue
    searcher: Searcher
    audit: Audit
    direct_writes: DirectWrites
    backed_facts: BackedFacts

    def prepare_get(self, labels: Labels) -> None:
        """Let the facts whose time has come begin or end, before the batch's transaction opens."""
        self.queue.up_to_date(labels)

    def prepare_put(self, labels: Labels, item: Stored) -> FactPut:
        """Redact the value and find what it stands on. This is slow, so it comes before the transaction."""
        value = redact_value(json.loads(item.value), self.policy)
        text = text_of(value)
        if not text.strip():
            raise InputError("A memory needs some text. Put a value such as {'content': 'Prefers tea.'}.")

        basis: Claim | Backing | Refusal
        if in_graph(ensure_config()):
            basis = self._users_backing(labels, item.key, text)
        else:
            basis = self._applications_claim(labels, text, value.get("attribute"))
        # It is the fact that is embedded, not the item, and reading a fact does not prolong its life.
        item = item._replace(value=items.dumps(value), fields=None, ttl=None)
        return FactPut(labels=labels, item=item, text=text, basis=basis)

    def put(self, tx: Tx, put: FactPut) -> None:
        """Write the fact. The item is stored even if the fact is refused, so that `get` returns what was put."""
        scope = scopes.lock(tx, put.labels)
        previous = self._unshared_fact_at(tx, put.labels, put.item.key)
        previous_id = previous.id if previous else None
        try:
            fact = self._write_fact(tx, scope, put, previous_id)
        except Refusal as refusal:
            logs.add_event(
                tx,
                scope.id,
                at=put.item.updated,
                action="refused",
                reason=str(refusal),
                session=None,
                record_id=None,
                text=text_to_log(put.text, refusal),
            )
            items.put(tx, put.item._replace(record_id=previous_id))
        else:
            items.put(tx, put.item._replace(record_id=fact.id, promoted=int(fact.state in HELD)))

    def delete(self, tx: Tx, labels: Labels, key: str) -> str | None:
        """Retract the key's fact. If it is the application that asks, returns its id, to forget after the commit."""
        fact = self._unshared_fact_at(tx, labels, key, or_ended=True)
        if fact:
            self.direct_writes.retract(tx, scopes.lock(tx, labels), fact, "deleted through the store")
        items.delete(tx, _path(labels), key)
        if fact is None or in_graph(ensure_config()):
            return None
        return fact.id

    def is_stale(self, tx: Tx, labels: Labels, item: Stored) -> bool:
        """Whether the fact that an item became has since been changed or withdrawn by another route."""
        if not item.promoted:
            return False
        fact = self._fact_at(tx, labels, item.key)
        current_id = fact.id if fact else None
        return current_id != item.record_id

    def get(self, tx: Tx, labels: Labels, key: str) -> Item | None:
        """A fact by its id, or the current version of a key's. The store itself finds what was put."""
        scope = scopes.find(tx, labels)
        row = self._fact_at(tx, labels, key)
        if scope is None or row is None:
            return None
        [fact] = records.publish(tx, scope, [row])
        return Item(
            value=_as_value(fact), key=key, namespace=namespace_of(labels), created_at=fact.at, updated_at=fact.at
        )

    def search(self, labels: Labels, op: SearchOp, wanted: Filter) -> Iterator[SearchItem]:
        """The facts that match, each under the key and with the value that it was put with, if it was."""
        ranked = self._ranked_facts(labels, op)
        with self.db.read(snapshot=False) as tx:
            items_by_fact = {item.record_id: item for item in items.in_namespace(tx, _path(labels))}
        for fact, score in ranked:
            item = items_by_fact.get(fact.id)
            value = json.loads(item.value) if item and item.promoted else _as_value(fact)
            if wanted.matches(value):
                yield SearchItem(
                    namespace=op.namespace_prefix,
                    key=item.key if item else fact.id,
                    value=value,
                    created_at=fact.at,
                    updated_at=fact.confirmed_at or fact.at,
                    score=score,
                )

    def _applications_claim(self, labels: Labels, text: str, attribute: object) -> Claim:
        self.queue.consolidate_pending(labels)  # What was said earlier must not supersede this later.
        named = attribute if isinstance(attribute, str) else None
        return self.direct_writes.describe(text, attribute=named, value=None, multiple=None)

    def _users_backing(self, labels: Labels, key: str, text: str) -> Backing | Refusal:
        with self.db.read() as tx:
            previous = self._unshared_fact_at(tx, labels, key)
        conversation = conversation_of(ensure_config(), labels, self.policy)
        try:
            return self.backed_facts.find_backing(conversation, text, replaces=previous)
        except Refusal as refusal:
            return refusal

    def _write_fact(self, tx: Tx, scope: ScopeRow, put: FactPut, previous_id: str | None) -> RecordRow:
        if isinstance(put.basis, Refusal):
            raise put.basis
        if isinstance(put.basis, Claim):
            claim = replace(put.basis, confidence=1.0, expires_at=put.item.expires_at, replaces=previous_id)
            citation = Citation.direct(put.text, self.clock.time_of_write(put.labels), _EXTRACTOR)
            return self.direct_writes.write(tx, scope, claim, citation)

        claims = [replace(claim, expires_at=put.item.expires_at) for claim in put.basis.claims]
        fact = self.backed_facts.write(tx, scope, replace(put.basis, claims=claims), extractor=_EXTRACTOR)
        # The new fact supersedes the key's old one only if it is on the same subject.
        left_behind = self._unshared_fact_at(tx, put.labels, put.item.key)
        if left_behind and left_behind.id != fact.id:
            self.direct_writes.retract(tx, scope, left_behind, "its key in the store was given another fact")
        return fact

    def _ranked_facts(self, labels: Labels, op: SearchOp) -> list[tuple[Record, float | None]]:
        """Live facts with their scores: the best first for a query, and otherwise the newest."""
        facts = self.audit.facts(labels, None)
        if not op.query or not facts:
            return [(fact, None) for fact in reversed(facts)]
        # A filter is applied afterwards, and may leave out any number of the best.
        depth = len(facts) if op.filter else op.offset + op.limit
        return [(hit.record, hit.score) for hit in self._recall_facts(labels, op.query, depth)]

    def _recall_facts(self, labels: Labels, text: str, depth: int) -> list[Hit]:
        self.searcher.check_query(text)
        if depth == 0:
            return []
        scope = self.queue.consolidate_pending(labels, hurry=True)
        if scope is None:
            return []
        return self.searcher.hits(self.searcher.best(scope, text, Filters(kinds=("fact",)), depth))

    def _unshared_fact_at(self, tx: Tx, labels: Labels, key: str, *, or_ended: bool = False) -> RecordRow | None:
        """The key's fact, unless another key stands for it too: a write to one key must leave the others alone."""
        fact = self._fact_at(tx, labels, key, or_ended=or_ended)
        if fact is None or key == fact.id:
            return fact
        other_keys = set(items.keys_for(tx, _path(labels), fact.id)) - {key}
        return None if other_keys else fact

    def _fact_at(self, tx: Tx, labels: Labels, key: str, *, or_ended: bool = False) -> RecordRow | None:
        """The version of the key's fact that holds now. With `or_ended`, the item's own will do if none does."""
        now = self.clock.now()
        item = items.get(tx, _path(labels), key, now)
        if item is None:
            return _first_that_holds(_facts_with_id(tx, labels, key), now)

        own = _facts_with_id(tx, labels, item.record_id or key)
        if not own:
            return None
        # A key follows its fact through corrections, but only if it was the key's value that became the fact.
        versions = records.versions(tx, own[0]) if item.promoted else own
        current = _first_that_holds(versions, now)
        if current is None and or_ended:
            return own[0]
        return current


def _path(labels: Labels) -> str:
    return items.path(namespace_of(labels))


def _facts_with_id(tx: Tx, labels: Labels, fact_id: str) -> list[RecordRow]:
    """One fact or none."""
    scope = scopes.find(tx, labels)
    if scope is None:
        return []
    return [row for row in records.by_ids(tx, scope.id, [fact_id]) if row.kind == "fact"]


def _first_that_holds(versions: list[RecordRow], now: int) -> RecordRow | None:
    for version in versions:
        if version.state in HELD and not version.expired(now):
            return version
    return None


def _as_value(fact: Record) -> dict[str, Any]:
    return {
        "content": fact.text,
        "entity": fact.entity,
        "attribute": fact.attribute,
        "value": fact.value,
        "category": fact.category,
        "confidence": fact.confidence,
        "source": fact.source,
        "session": fact.session,
        "message_ids": list(fact.message_ids),
    }
