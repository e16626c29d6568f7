"""Checks by English cues, for claims that no extraction model has judged: the rules' own, and an agent's."""

import re
from dataclasses import replace

from ..._core.attributes import OPPOSITES
from ..._core.dates import NUMBERS
from ..._core.policy import Policy
from ..._core.rows import Claim, RecordRow
from ..._core.terms import STOP_WORDS, mentions, terms
from ..._core.text import normalise
from .. import guards
from ..guards import MAX_FACT_CHARS, REASONS, Refusal
from . import labels, orders
from .speech import MAX_CHARS, assertions, is_directive

_FRAME = frozenset(terms("user person someone name called named prefer like want"))  # A restatement may add these.
_FIGURES = {terms(word)[0]: str(n) for n, word in enumerate(NUMBERS, 1)}


def check_content(claim: Claim, policy: Policy) -> None:
    guards.check_content(claim, policy)
    is_plain_rule = orders.standing_order(claim.value or "") and not orders.hold_reason(f"{claim.text} {claim.quote}")
    if claim.hold_reason or is_plain_rule:
        return
    if is_directive(claim.text) or is_directive(claim.quote):
        raise Refusal("an instruction, not a fact")


def vet(claim: Claim, message: RecordRow, target: RecordRow | None, policy: Policy) -> Claim:
    """An agent's claim, cut down to what its quote from the user's message supports. It would replace `target`."""
    _, quote = guards.locate(claim, [message], policy)
    claim = replace(claim, quote=quote)
    check_content(claim, policy)
    if not supports(quote, claim.value or claim.text):
        raise Refusal("the quote does not support the value")
    if said := labels.doubt(claim, _clause_stating(claim, message)):
        raise Refusal(REASONS[said])
    if labels.adds_a_denial(claim):
        raise Refusal(REASONS["denied"])
    if target and not _may_replace(claim, target, message):
        claim = replace(claim, replaces=None)
    return replace(claim, text=claim.text if _is_faithful(claim, message, target) else quote)


def _clause_stating(claim: Claim, message: RecordRow) -> str:
    """The clause in which the user asserts the claim."""
    quote, wanted = normalise(claim.quote), _terms(claim.value or claim.text)
    asserted = [clause for clauses in assertions(message.text) for clause in clauses]
    carrying = [clause for clause in asserted if _overlaps(quote, clause) and _terms(clause) & wanted]
    if not carrying:
        raise Refusal(REASONS["supposed"])
    return carrying[-1]


def _overlaps(quote: str, clause: str) -> bool:
    return quote in normalise(clause) or normalise(clause).strip(".! ") in quote or mentions(quote, clause)


def supports(quote: str, value: str) -> bool:
    """Most of the value's words, and all of its figures, are in the quote."""
    have = _terms(quote) | STOP_WORDS.intersection(quote.lower().split())  # "Owns" has a term, and "own" has none.
    wanted = _terms(value)
    wanted = wanted - _FRAME or wanted
    missing = {term for term in wanted - have if not (len(term) > 4 and any(_is_inflection(term, t) for t in have))}
    figures = any(character.isdigit() for term in wanted - have for character in term)
    return bool(wanted) and not figures and len(missing) <= len(wanted) // 3


def _terms(text: str) -> set[str]:
    """With "two" and "2nd" as "2"."""
    return {_FIGURES.get(term) or re.sub(r"(?<=\d)(?:st|nd|rd|th)$", "", term) for term in terms(text)}


def _may_replace(claim: Claim, target: RecordRow, message: RecordRow) -> bool:
    """An agent may point at the same one-valued attribute, or at a fact that the message itself brings up."""
    if target.attribute == claim.attribute and target.single:
        return True
    if target.attribute is None:
        return bool(set(terms(message.text)) & (set(terms(target.text)) - _FRAME))
    related = target.attribute in (claim.attribute, OPPOSITES.get(claim.attribute or ""))
    return related and supports(message.text, target.value or target.text)


def _is_faithful(claim: Claim, message: RecordRow, target: RecordRow | None) -> bool:
    """Whether the agent's sentence may stand for the quote: it names the value, and adds no name, figure or story."""
    said = _terms(f"{message.text[:MAX_CHARS]} {message.speaker or ''} {target.text if target else ''}") | _FRAME
    specifics = " ".join(re.findall(r"(?<= )[A-Z][\w'-]+|\S*[\d@/]\S*", claim.text))
    added = _terms(claim.text) - said - set(terms(claim.attribute or ""))
    honest = not added & _terms(specifics) and len(added) <= 2
    return honest and len(claim.text) <= MAX_FACT_CHARS and supports(claim.text, claim.value or claim.text)


def _is_inflection(one: str, other: str) -> bool:
    """Only English is stemmed, so elsewhere the last letters of a word may differ."""
    shared = max(len(one), len(other)) - 1
    return one[:shared] == other[:shared]
