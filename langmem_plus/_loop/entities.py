"""Reading a scope's entities from its facts."""

from collections.abc import Sequence
from dataclasses import dataclass

from .._core.clock import AppClock
from .._core.entities import NAMING_ATTRIBUTES, Entities, KnownEntity
from .._core.labels import Labels
from .._core.records import Entity
from .._core.text import digest
from .._db import records
from .._db.base import Database, Tx
from .._db.scopes import ScopeRow
from .consolidate.queue import JobQueue

_ID_PREFIX = "entity-"


def read(tx: Tx, scope: ScopeRow, now: int) -> Entities:
    facts = records.facts_about_others(tx, scope.id, NAMING_ATTRIBUTES)
    return Entities(fact for fact in facts if not fact.expired(now))


def by_id(tx: Tx, scope: ScopeRow, entity_id: object, now: int) -> tuple[KnownEntity, Sequence[KnownEntity]] | None:
    """The entity and all the others, or None if this is not an entity's id."""
    if not (isinstance(entity_id, str) and entity_id.startswith(_ID_PREFIX)):
        return None
    known = read(tx, scope, now).all
    for entity in known:
        if id_of(entity, scope) == entity_id:
            return entity, [other for other in known if other is not entity]
    return None


def id_of(entity: KnownEntity, scope: ScopeRow) -> str:
    return _ID_PREFIX + digest(scope.token, entity.key)


@dataclass(frozen=True, kw_only=True)
class EntityList:
    """Lists entities for a person or an application."""

    db: Database
    clock: AppClock
    queue: JobQueue

    def of(self, labels: Labels) -> list[Entity]:
        scope = self.queue.consolidate_pending(labels)
        if scope is None:
            return []
        with self.db.read() as tx:
            entities = read(tx, scope, self.clock.now())
            return [
                Entity(
                    id=id_of(entity, scope),
                    name=entity.name,
                    other_names=tuple(entity.other_names),
                    facts=records.publish(tx, scope, sorted(entity.facts, key=lambda fact: fact.seq)),
                    links=tuple(other.name for other in entities.linked_to(entity)),
                )
                for entity in entities.all
            ]
