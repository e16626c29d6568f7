"""How much a message matters before its session is consolidated, and whether that can wait."""

from typing import NamedTuple

from ..._core.attributes import STANDING, entity_of, gist, when_it_matters
from ..._core.rows import NOTABLE, Claim
from ..._core.terms import terms
from ..._db import records
from ..._db.base import Tx
from ..._db.scopes import ScopeRow
from ..._extraction.base import FirstLook
from ..consolidate.ledger import HELD
from .messages import IncomingMessage

_BY_SOURCE = {"user": 0.5, "assistant": 0.3, "tool": 0.2}
_ABOUT_HEALTH = 0.8
_COMPARED_CHARS = 5000
_IN_ANY_FACT = frozenset(terms("user like use"))


class Weight(NamedTuple):
    importance: float  # The message serves by this until facts have been made of it.
    urgent: bool = False  # Whether it must count from the next turn on.
    matters: str | None = None


def by_source(message: IncomingMessage) -> Weight:
    return Weight(_BY_SOURCE[message.source])


def by_meaning(tx: Tx, scope: ScopeRow, session: str, message: IncomingMessage, look: FirstLook) -> Weight:
    """The weight of a user's message, from the extractor's first look at it."""
    if _is_urgent(tx, scope, session, message, look):
        return Weight(NOTABLE, urgent=True)
    categories = {claim.category for claim in look.claims if not claim.hold_reason}
    if not categories.isdisjoint(STANDING):
        return Weight(NOTABLE)
    if vital := next((claim for claim in look.claims if claim.category == "health"), None):
        return Weight(_ABOUT_HEALTH, matters=when_it_matters(vital.attribute, vital.category, vital.value))
    return by_source(message)


def _is_urgent(tx: Tx, scope: ScopeRow, session: str, message: IncomingMessage, look: FirstLook) -> bool:
    if look.urgent:
        return True
    entity = entity_of("user", message.speaker, scope.labels)
    if any(_contradicts(tx, scope, entity, claim) for claim in look.claims):
        return True
    return look.may_correct and _fact_is_in_play(tx, scope, session, message.text)


def _contradicts(tx: Tx, scope: ScopeRow, entity: str, claim: Claim) -> bool:
    if not (claim.single and claim.attribute):
        return False
    claimed = gist(claim.value or "")
    facts = records.facts_on(tx, scope.id, [entity], [claim.attribute])
    return any(fact.state == "live" and gist(fact.value or "") != claimed for fact in facts)


def _fact_is_in_play(tx: Tx, scope: ScopeRow, session: str, text: str) -> bool:
    """Whether this message or the one before it touches on a fact. If not, "that's wrong" is about the task."""
    previous = records.last_said(tx, scope.id, session)
    previous_text = previous.text if previous else ""
    words = set(terms(f"{text[:_COMPARED_CHARS]} {previous_text[:_COMPARED_CHARS]}")) - _IN_ANY_FACT
    for fact in records.facts_in(tx, scope.id, HELD):
        fact_words = terms(f"{fact.value or fact.text} {fact.attribute or ''}")
        if not words.isdisjoint(fact_words):
            return True
    return False
