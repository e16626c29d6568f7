"""What a deletion must know of the several names of one entity."""

import json
from collections.abc import Sequence

from ..._core.entities import NAMES, NAMING_ATTRIBUTES, UNNAMED_PROJECT, USER, KnownEntity, names_of
from ..._core.rows import RecordRow
from ..._core.wording import says_the_same
from ..._db import records
from ..._db.base import Tx
from ..._db.scopes import ScopeRow


def same_fact(tx: Tx, fact: RecordRow) -> list[RecordRow]:
    """The fact as it was stated under its entity's other names, before they were known to be one."""
    if fact.entity in (None, USER) or not fact.attribute:
        return []
    entity = records.named_entities(tx, fact.scope).resolve(fact.entity or "")
    others = [spelling for spelling in entity.spellings if spelling != fact.entity]
    found = records.facts_on(tx, fact.scope, others, [fact.attribute])
    return [other for other in found if says_the_same(other.value or "", fact.value or "")]


def unlink(tx: Tx, scope: ScopeRow, gone: RecordRow) -> None:
    """If a fact said who someone is, the entity's other facts must not go on saying it."""
    if gone.attribute not in NAMING_ATTRIBUTES:
        return
    for fact in records.naming_facts(tx, scope.id, ()):
        kept = [name for name in names_of(fact) if name not in names_of(gone)]
        if fact.entity == gone.entity and kept != names_of(fact):
            records.update(tx, scope, fact, data=json.dumps(fact.details | {NAMES: kept}, ensure_ascii=False))


def own_names(entity: KnownEntity, others: Sequence[KnownEntity]) -> KnownEntity:
    """The entity with only the names that no other has."""
    taken = {name.casefold() for other in others for name in (other.bare_name, *other.other_names)}
    names = [name for name in (entity.bare_name, *entity.other_names) if name.casefold() not in taken]
    return KnownEntity(key=names[0] if names else UNNAMED_PROJECT, other_names=names[1:])
