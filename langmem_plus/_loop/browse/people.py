"""A scope's entities, a page at a time. Finding links compares every pair, so it is done only for those shown."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..._core.clock import AppClock
from ..._core.entities import Entities, KnownEntity
from ..._core.errors import NotFoundError
from ..._core.labels import Labels
from ..._core.page import Page
from ..._core.records import Record
from ..._db import records
from ..._db.base import Database
from ..._db.scopes import ScopeRow
from ..._db.word_search import has_all, words_of
from .. import entities
from ..consolidate.queue import JobQueue
from ..entities import id_of
from .paging import Paged, page_of, paged


@dataclass(frozen=True, kw_only=True)
class Node:
    id: str
    name: str
    other_names: list[str]
    fact_count: int
    links: list[str]  # The ids of those, among the nodes that come with it, that are one fact away.


@dataclass(frozen=True, kw_only=True)
class Profile:
    entity: Node
    linked: list[Node]
    facts: Paged[Record]


@dataclass(frozen=True, kw_only=True)
class People:
    db: Database
    clock: AppClock
    queue: JobQueue

    def search(self, labels: Labels, typed: str, page: Page) -> Paged[Node]:
        """Those with these words in their names. The ones with most facts come first."""
        scope = self.queue.consolidate_pending(labels)
        if scope is None:
            return page_of([], page)
        with self.db.read() as tx:
            known = entities.read(tx, scope, self.clock.now()).all
        words = words_of(typed)
        found = [each for each in known if has_all(" ".join([each.key, *each.other_names]), words)]
        found.sort(key=lambda each: (-len(each.facts), each.key))
        return paged(len(found), page, lambda part: _nodes(part.of(found), scope))

    def profile(self, labels: Labels, entity_id: str, page: Page) -> Profile:
        """One entity with a page of its facts, the latest first, and as many of its links."""
        scope = self.queue.consolidate_pending(labels)
        with self.db.read() as tx:
            found = entities.by_id(tx, scope, entity_id, self.clock.now()) if scope else None
            if scope is None or found is None:
                raise NotFoundError("This scope has no such entity. It may have been forgotten.")
            entity, others = found
            rows = sorted(entity.facts, key=lambda fact: -fact.seq)
            facts = paged(len(rows), page, lambda part: records.publish(tx, scope, part.of(rows)))
        linked = _among(others).linked_to(entity)[: page.limit]
        node, *neighbours = _nodes([entity, *linked], scope)
        return Profile(entity=node, linked=neighbours, facts=facts)


def _among(some: Sequence[KnownEntity]) -> Entities:
    among = Entities([])
    among.all = list(some)
    return among


def _nodes(shown: Sequence[KnownEntity], scope: ScopeRow) -> list[Node]:
    among = _among(shown)
    return [
        Node(
            id=id_of(entity, scope),
            name=entity.name,
            other_names=entity.other_names,
            fact_count=len(entity.facts),
            links=[id_of(other, scope) for other in among.linked_to(entity)],
        )
        for entity in shown
    ]
