"""How a new statement stands to a stored fact: whether they say the same, which came later, and which prevails."""

import re
from enum import Enum, auto
from typing import NamedTuple

from ..._core.attributes import KNOWN, OPPOSITES
from ..._core.policy import Policy
from ..._core.records import trust
from ..._core.rows import Citation, Claim, RecordRow
from ..._core.text import one_line
from ..._core.times import DAY, span
from ..._core.wording import includes, is_negated, marks, says_more, says_the_same

CONFIDENCE_DIGITS = 6  # Confidences are rounded, so that 0.9 - 0.7 is not more than 0.2.
_WHOLE_VALUE_ATTRIBUTES = ("location", "allergy", "avoids", "uses")
_IN_A_YEAR = re.compile(r"\bin (?:\w+ )?(?:19|20)\d\d\b(?!.{0,80}\b(?:still|since)\b)")
_LONG_AGO = 2 * 365 * DAY


class Statement(NamedTuple):
    """A claim, with who made it and when."""

    claim: Claim
    citation: Citation
    turn: float  # Its place in the order of capture.
    waiting: RecordRow | None = None  # The scheduled or pending record that it stands for.

    @property
    def lies_ahead(self) -> bool:
        """Whether it tells of a change that is yet to come. A plan is a plan from the moment that it is made."""
        claim = self.claim
        is_plan = claim.category == "plan" or (claim.due is not None and not claim.single)
        return not is_plan and claim.valid_from is not None and claim.valid_from > self.citation.at

    @property
    def holds_from(self) -> int:
        stated_at = self.citation.at
        if self.waiting and not self.lies_ahead:
            return stated_at
        start = self.claim.valid_from or stated_at
        return start if self.lies_ahead else min(start, stated_at)


class Order(Enum):
    """When a statement was made, compared with a fact."""

    NEWER = auto()
    OLDER = auto()
    UNCLEAR = auto()


class Verdict(Enum):
    """How a statement fares against a fact that it contradicts."""

    WINS = auto()
    LOSES = auto()
    TIES = auto()


def order(statement: Statement, fact: RecordRow, policy: Policy) -> Order:
    stated_at = statement.citation.at
    fact_at = fact.confirmed_at or fact.at
    fact_turn = fact.turn or 0
    if statement.turn == fact_turn and statement.citation.episode:  # One message says both.
        return Order.NEWER if statement.claim.correction else Order.UNCLEAR
    if _tells_of_long_before(statement, fact_at) and not is_same(statement.claim, fact):
        return Order.OLDER
    if (stated_at, statement.turn) >= (fact_at, fact_turn):
        return Order.NEWER
    # Dated earlier but captured later, and by so little that two clocks could simply differ.
    if statement.turn >= fact_turn and fact_at - stated_at <= span(policy.order_tolerance):
        return Order.UNCLEAR
    return Order.OLDER


def _tells_of_long_before(statement: Statement, fact_at: int) -> bool:
    """A statement like "I moved to Porto in 2010" is history, if the user has lived elsewhere since."""
    since = statement.claim.valid_from or statement.citation.at
    return since < fact_at - _LONG_AGO and _IN_A_YEAR.search(statement.claim.quote) is not None


def verdict(statement: Statement, fact: RecordRow, policy: Policy) -> Verdict:
    """Trust decides first, then order, then a clear lead in confidence."""
    statement_trust = trust(statement.citation.source)
    fact_trust = trust(fact.source)
    if statement.claim.correction and statement.citation.source == "user":
        statement_trust = max(statement_trust, fact_trust)  # The user may correct what the application wrote.
    if statement_trust != fact_trust:
        return Verdict.WINS if statement_trust > fact_trust else Verdict.LOSES

    when = order(statement, fact, policy)
    if when is Order.NEWER:
        return Verdict.WINS
    if when is Order.OLDER:
        return Verdict.LOSES

    lead = round((fact.confidence or 0) - statement.claim.confidence, CONFIDENCE_DIGITS)
    return Verdict.LOSES if lead > policy.conflict_margin else Verdict.TIES


def may_name(statement: Statement, fact: RecordRow) -> bool:
    """A claim may replace a fact that is filed under another entity, but not what another speaker said."""
    claim, citation = statement.claim, statement.citation
    if fact.kind != "fact":
        return False
    if fact.entity == claim.entity:
        return True
    is_anothers = fact.source == "user" and fact.speaker != citation.speaker and not statement.waiting
    return fact.id == claim.replaces and not is_anothers


def is_same(claim: Claim, fact: RecordRow) -> bool:
    if fact.id == claim.replaces and not claim.retracts:  # A replacement in new words is never a confirmation.
        return one_line(fact.text) == one_line(claim.text)
    same_text = says_the_same(fact.text, claim.text)
    if _has_same_value(claim, fact):
        if _sentences_disagree(claim, fact) or _adds_to(claim, fact):
            return False
        return same_text or not claim.correction or claim.replaces is not None
    if fact.id == claim.same_as:
        return _is_paraphrase(claim, fact)
    if claim.attribute and fact.attribute not in (None, claim.attribute):
        return False
    if claim.value and fact.attribute and marks(claim.value) != marks(fact.value or "") and fact.value != fact.text:
        return False
    return same_text


def _has_same_value(claim: Claim, fact: RecordRow) -> bool:
    return fact.attribute == claim.attribute and says_the_same(fact.value or "", claim.value or claim.text)


def _sentences_disagree(claim: Claim, fact: RecordRow) -> bool:
    """The value may be "metformin" both times, while 500 mg becomes 850 mg, or "takes" becomes "does not take"."""
    if claim.retracts:
        return False
    new, old = _figures(claim.text), _figures(fact.text)
    changes_a_figure = bool(new - old and old - new)
    # A common attribute gives the sense itself: "can't eat nuts" repeats an allergy.
    changes_the_sense = claim.attribute not in KNOWN and is_negated(claim.text) != is_negated(fact.text)
    return changes_a_figure or changes_the_sense


def _adds_to(claim: Claim, fact: RecordRow) -> bool:
    """A fuller sentence, such as "allergic to peanuts, and carries an EpiPen", is the next version."""
    is_offered_as_a_repeat = claim.retracts or fact.id == claim.same_as
    return not is_offered_as_a_repeat and says_more(claim.text, fact.text)


def _figures(text: str) -> set[str]:
    return set(re.findall(r"\d+", text))


def _is_paraphrase(claim: Claim, fact: RecordRow) -> bool:
    """A model's word is taken for a paraphrase, unless a mark or a denial differs, or a slip would cost much."""
    claim_value = claim.value or claim.text
    fact_value = fact.value or ""
    if marks(claim_value) != marks(fact_value):
        return False
    if is_negated(fact.text) != is_negated(claim.text):
        return False
    if fact.single or fact.category == "health":
        return includes(fact.text, claim_value) or includes(claim.text, fact_value)
    return True


def is_rival(claim: Claim, fact: RecordRow) -> bool:
    """Whether the two can't both hold, given that they are not the same."""
    if fact.id == claim.replaces or _has_same_value(claim, fact):  # The second is a correction of its wording.
        return True
    if not claim.attribute:
        return False
    if claim.attribute in OPPOSITES and fact.attribute == OPPOSITES[claim.attribute]:
        return says_the_same(fact.value or "", claim.value or "")
    holds_one = fact.single and (claim.single or (claim.correction and not claim.replaces))
    return fact.attribute == claim.attribute and bool(holds_one)


def is_retracted_by(retraction: Claim, fact: RecordRow) -> bool:
    """Part of a value will do ("cat" for "a cat named Tom"), except where it is another thing ("York", "oil")."""
    if fact.id == retraction.replaces:
        return True
    if fact.attribute != retraction.attribute:
        return False
    if fact.attribute and fact.single and not retraction.value and not retraction.replaces:
        return True  # It gives no value, and there is only one that it can mean.
    value = retraction.value or retraction.text
    has_own_value = fact.value != fact.text
    if fact.attribute in _WHOLE_VALUE_ATTRIBUTES and has_own_value:
        return says_the_same(fact.value or "", value)
    return includes(fact.value or "", value)
