"""Claims that wait for a person's approval, and turning a record that has waited back into a claim."""

from collections.abc import Sequence
from dataclasses import replace

from ..._core.rows import Claim, RecordRow
from .compare import Statement
from .versions import HELD, Versions

# Keys of a pending record's `data`.
_REASON = "hold_reason"
_RETRACTS = "retracts"


def must_wait(statement: Statement, same: Sequence[RecordRow]) -> bool:
    """What was approved once needs no second approval. Saying a pending thing again is no way round the first."""
    claim = statement.claim
    if claim.retracts:
        return bool(claim.hold_reason)
    if statement.waiting or any(fact.state in HELD for fact in same):
        return False
    is_pending = any(fact.state == "pending" for fact in same)
    return bool(claim.hold_reason) or (is_pending and statement.citation.source != "application")


def hold(versions: Versions, statement: Statement, same: Sequence[RecordRow]) -> RecordRow:
    """Keep a statement as a pending record, or as one more source of the record that says it already."""
    claim = statement.claim
    for record in same:
        if record.state == "pending" and record.details.get(_RETRACTS, False) == claim.retracts:
            versions.cite(statement, record)
            return record
    data = {**claim.data, _REASON: claim.hold_reason}
    if claim.retracts:
        data[_RETRACTS] = True
    # It has a lineage of its own, so that nothing that is done to the fact it would replace reaches it.
    draft = versions.draft(statement._replace(claim=replace(claim, data=data)), "pending", None)
    record = versions.insert(statement, draft._replace(replaces=claim.replaces))
    versions.log("held", claim.hold_reason or "it needs approval", record)
    return record


def claim_of(record: RecordRow) -> Claim:
    """What a pending or scheduled fact says."""
    return Claim(
        text=record.text,
        quote=record.text,
        attribute=record.attribute,
        value=record.value,
        entity=record.entity or "user",
        category=record.category or "other",
        single=bool(record.single),
        confidence=record.confidence or 0,
        importance=record.importance,
        retracts=record.state == "pending" and bool(record.details.get(_RETRACTS)),
        correction=record.replaces is not None,
        pinned=bool(record.pinned),
        valid_from=record.valid_from,
        valid_until=record.ends_at,
        due=record.due,
        expires_at=record.expires_at,
        replaces=record.replaces,
    )
