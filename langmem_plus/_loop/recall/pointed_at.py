"""The facts that a request points at, however little their words resemble it: an entity's, and the work left open."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from ..._core.clock import AppClock
from ..._core.entities import Entities, KnownEntity
from ..._core.filters import Filter
from ..._core.lru import Lru
from ..._core.process import PerProcess
from ..._core.rows import RecordRow
from ..._db import records
from ..._db.base import Tx
from ..._db.scopes import ScopeRow
from .. import entities
from ..consolidate.ledger import HELD
from .brief import Readable
from .query import Need, Query
from .ranked import Found

_CACHE_BYTES = 16 * 2**20
_BYTES_A_FACT = 1000
_OF_NAMED = 6
_OF_LINKED = 4
_SOURCES = 3
_OPEN_ITEMS = 30  # About as many as the default budget holds.


@dataclass(frozen=True, kw_only=True)
class PointedAt:
    clock: AppClock
    _cache: PerProcess[Lru[tuple[int, Entities]]] = field(
        default_factory=lambda: PerProcess(lambda: Lru(_CACHE_BYTES)), init=False
    )

    def facts(self, tx: Tx, query: Query, readable: Readable, ranked: Sequence[Found]) -> list[Found]:
        """In the order in which to give them. Each has a part that says why it is among them."""
        if query.need is Need.NOTHING:
            return []
        by_seq = {hit.row.seq: hit for hit in ranked}
        found: list[Found] = []
        if query.asks_open and readable.own:
            open_items = [fact for fact in records.open_items(tx, readable.own.id) if fact.passes(readable.where)]
            found += self._marked(readable.own, open_items[:_OPEN_ITEMS], "open", by_seq)
        for scope in readable.scopes:
            found += self._of_entities(tx, scope, query, readable, by_seq)
        return list({hit.row.seq: hit for hit in found}.values())

    def _of_entities(
        self, tx: Tx, scope: ScopeRow, query: Query, readable: Readable, by_seq: dict[int, Found]
    ) -> list[Found]:
        known = self._entities(tx, scope)
        named = known.named_in(query.focus)
        # In a shared scope "my daughter" is somebody else's.
        if scope not in (readable.own, readable.personal):
            named = [entity for entity in named if entity.bare_name in query.focus.casefold()]
        linked = [other for entity in named for other in known.linked_to(entity) if other not in named]
        of_named = _best_facts(tx, scope, named, by_seq, limit=_OF_NAMED, where=readable.where)
        of_linked = _best_facts(tx, scope, linked, by_seq, limit=_OF_LINKED, where=readable.where)
        found = self._marked(scope, of_named, "named", by_seq)
        found += self._marked(scope, of_linked, "linked", by_seq)
        if scope == readable.own:
            sources = [message for message in _messages_behind(tx, of_named) if message.passes(readable.where)]
            found += self._marked(scope, sources, "source", by_seq)
        return found

    def _entities(self, tx: Tx, scope: ScopeRow) -> Entities:
        """Every change to a scope's facts raises its `brief`."""
        cache = self._cache.get()
        version, known = cache.get(scope.token) or (None, None)
        if known is None or version != scope.brief:
            known = entities.read(tx, scope, self.clock.now())
            size = _BYTES_A_FACT * (1 + sum(len(entity.facts) for entity in known.all))
            cache.put(scope.token, (scope.brief, known), size)
        return known

    def _marked(self, scope: ScopeRow, facts: Sequence[RecordRow], why: str, ranked: dict[int, Found]) -> list[Found]:
        now = self.clock.now()
        hits = [ranked.get(fact.seq, Found(scope, fact, 0.0, {})) for fact in facts if not fact.expired(now)]
        return [hit._replace(parts=hit.parts | {why: 1.0}) for hit in hits]


def _messages_behind(tx: Tx, facts: Sequence[RecordRow]) -> list[RecordRow]:
    """The latest few. They often say more of the entity than became a fact: "... She loves horses."."""
    if not facts:
        return []
    cited = records.cited_messages(tx, records.citations_of(tx, [fact.seq for fact in facts])).values()
    said = [row for row in cited if row.scope == facts[0].scope and row.source == "user" and row.state != "superseded"]
    return sorted(said, key=lambda row: row.seq)[-_SOURCES:]


def _best_facts(
    tx: Tx, scope: ScopeRow, about: Sequence[KnownEntity], ranked: dict[int, Found], *, limit: int, where: Filter | None
) -> list[RecordRow]:
    """For each entity, those that rank best and then those that matter most, as the database has them now."""

    def worth(fact: RecordRow) -> tuple[float, float, int]:
        return ranked[fact.seq].score if fact.seq in ranked else 0.0, fact.importance, fact.seq

    seqs = []
    for entity in about[:limit]:
        passing = [fact for fact in entity.facts if fact.passes(where)]
        seqs += [fact.seq for fact in sorted(passing, key=worth, reverse=True)[:limit]]
    stored = records.by_seqs(tx, scope.id, seqs) if seqs else {}
    return [stored[seq] for seq in seqs if seq in stored and stored[seq].state in HELD][: 2 * limit]
