"""A project's link to its user's own scope, which takes the facts about the user from the project's sessions."""

from .._core.attributes import OF_PEOPLE, OF_THE_WORK, entity_of
from .._core.entities import USER
from .._core.errors import ScopeError
from .._core.labels import Labels
from .._core.rows import Citation, Claim
from .._db import records, scopes
from .._db.base import Tx
from .._db.scopes import ScopeRow, SessionRow


def link(tx: Tx, session: SessionRow, personal: Labels) -> None:
    """Name the scope that takes the session's personal facts. Like its owner, that never changes."""
    if session.personal is None:
        scopes.update_session(tx, session.id, personal=scopes.lock(tx, personal).id)
        return
    linked = scopes.by_id(tx, session.personal)
    if linked is None or linked.labels != personal:
        raise ScopeError(
            f"Thread {session.name!r} keeps its personal facts in another scope. "
            "Give each user's conversation its own thread_id."
        )


def lock_linked(tx: Tx, session: SessionRow | None) -> ScopeRow | None:
    """Begin a write to the session's personal scope, if it has one. A project is always locked before it."""
    return scopes.lock_id(tx, session.personal) if session and session.personal else None


def takes(tx: Tx, personal: ScopeRow, claim: Claim, citation: Citation) -> bool:
    """Whether a claim goes to the personal scope, and not to the project's."""
    if claim.hold_reason:  # Approving an order in one project must not make it hold in all.
        return False
    if named := claim.replaces or claim.same_as:
        return bool(records.by_ids(tx, personal.id, [named]))
    if claim.category in OF_THE_WORK or claim.is_collective:
        return False
    speaker = None if citation.source == "tool" else citation.speaker
    entity = entity_of(claim.entity, speaker, personal.labels)
    if entity == USER or claim.category in OF_PEOPLE:
        return True
    known = records.named_entities(tx, personal.id).called(entity)
    return bool(known) or records.has_entity(tx, personal.id, entity)
