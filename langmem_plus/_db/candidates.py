"""The few facts of an attribute that a plain statement can repeat or contradict, however many it has."""

from collections.abc import Sequence

from .._core.rows import RecordRow
from .._core.wording import wording_digest
from . import records
from .base import Tx

_OPEN = ["live", "dormant", "disputed", "scheduled", "archived", "pending"]
_LATEST = 3


def with_value(tx: Tx, scope_id: int, entities: list[str], attributes: list[str], value: str) -> list[RecordRow]:
    """Those whose value may be the same. What format 1 stored has no key, and so is always among them."""
    wanted = f"attribute IS NOT NULL AND {tx.among('attribute')} AND entity IN ??"
    keyed = records.select(tx, scope_id, f"{wanted} AND value_key = ?", attributes, entities, wording_digest(value))
    return keyed + records.select(tx, scope_id, f"{wanted} AND value_key IS NULL", attributes, entities)


def one_valued(tx: Tx, scope_id: int, entities: list[str], attribute: str, said_at: int) -> Sequence[RecordRow]:
    """The values that have not ended, the latest that have, and the latest that were stated after `said_at`."""
    wanted = f"attribute IS NOT NULL AND {tx.equals('attribute')} AND single = 1 AND entity IN ??"
    found = records.select(tx, scope_id, f"{wanted} AND state IN ??", attribute, entities, _OPEN)
    for state in ("superseded", "retracted"):
        latest = f"{wanted} AND state = ? ORDER BY seq DESC LIMIT {_LATEST}"
        ended = records.select(tx, scope_id, latest, attribute, entities, state)
        found += ended
        is_late = any((fact.confirmed_at or 0) > said_at for fact in found)
        if is_late and len(ended) == _LATEST:
            later = f"{wanted} AND state = ? AND confirmed_at > ? ORDER BY seq DESC LIMIT {_LATEST}"
            found += records.select(tx, scope_id, later, attribute, entities, state, said_at)
    return found


def challengers(tx: Tx, fact: RecordRow) -> list[RecordRow]:
    """The fact's disputed versions."""
    return records.select(tx, fact.scope, "state = 'disputed' AND lineage = ?", fact.lineage)
