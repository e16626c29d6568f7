"""Checks on what a quote means, by English cues, for claims that no extraction model has judged."""

import re
from collections.abc import Sequence
from dataclasses import replace

from ..._core.attributes import OPPOSITES, is_negated
from ..._core.dates import NUMBERS
from ..._core.policy import Policy
from ..._core.rows import Claim, RecordRow
from ..._core.terms import mentions, terms
from ..._core.text import normalise
from .. import guards
from ..guards import Refusal
from . import orders
from .speech import assertions, is_directive, own_words

_MAX_CHARS = 20_000
_MAX_FACT_CHARS = 500
_MAX_VALUE_WORDS = 20
_NOT_ATTRIBUTES = ("question", "request", "text", "message", "description", "summary", "greeting")
_TOOL_FIELD_CHARS = 200
_FRAME = frozenset(terms("user person someone name called named prefer like want"))  # A restatement may add these.
_NEGATIVE = re.compile(r"\b(?:dislik|hate|avoid|allerg|intoleran|free\b|refus|unable|stopp|quit|former|avers)", re.I)
_LOVES = re.compile(r"\b(?:love|like|enjoy|adore)$", re.I)
_HATES = re.compile(r"\b(?:hate|dislike|detest|loathe)$", re.I)
_AVERSIONS = ("allergy", "avoids", "dislikes")
_FIGURES = {terms(word)[0]: str(n) for n, word in enumerate(NUMBERS, 1)}
_OTHERS = re.compile(
    r"\b(?:[Hh]e|[Ss]he|[Tt]hey|[Mm]y (?:\w+ )?(?:wife|husband|partner|friend|sister|brother|mother|mom|mum|father|dad"
    r"|son|daughter|boss|colleague|coworker|neighbou?r|cousin|aunt|uncle|roommate|girlfriend|boyfriend))\b"
)
_REQUEST = re.compile(r"(?:please )?(?:find|book|show|give|get|suggest|recommend|order|search|list|plan)\b", re.I)
_PERSONAL = ("name", "location", "origin", "employer", "occupation", "diet", "allergy", "condition", "age", *OPPOSITES)


def check_content(claim: Claim, policy: Policy) -> None:
    guards.check_content(claim, policy)
    is_plain_rule = orders.standing_order(claim.value or "") and not orders.hold_reason(f"{claim.text} {claim.quote}")
    if claim.hold_reason or is_plain_rule:
        return
    if is_directive(claim.text) or is_directive(claim.quote):
        raise Refusal("an instruction, not a fact")


def vet(
    claim: Claim, messages: Sequence[RecordRow], known: Sequence[RecordRow], policy: Policy
) -> tuple[Claim, RecordRow]:
    """A model's claim, cut down to what its quote supports, and the message that holds the quote."""
    message, quote = guards.locate(claim, messages, policy)
    claim = replace(claim, quote=quote)
    check_content(claim, policy)
    clause = _clause_stating(claim, message)
    target = next((fact for fact in known if fact.id == claim.replaces), None)
    _check_support(claim, message, target)
    if not claim.retracts and _is_denied(claim, clause):
        raise Refusal("the quote denies it")
    if target and not _may_replace(claim, target, message):
        if claim.retracts:
            raise Refusal("the quote is not about the fact that it retracts")
        claim = replace(claim, replaces=None)
    return replace(claim, text=claim.text if _is_faithful(claim, message, target) else quote), message


def _clause_stating(claim: Claim, message: RecordRow) -> str:
    """The words that state the claim: a field of a tool's result, or a clause of the user's."""
    if message.source == "tool":
        if len(claim.quote) > _TOOL_FIELD_CHARS or not claim.attribute or not claim.value or _is_raw(claim, message):
            raise Refusal("raw tool output, not a field")
        return claim.quote
    clause = _stated_in(message, claim)
    _check_subject(claim, clause)
    too_long = len((claim.value or "").split()) > _MAX_VALUE_WORDS
    if claim.attribute and (claim.attribute in _NOT_ATTRIBUTES or too_long):
        raise Refusal("a message repeated, not a fact")
    return clause


def _check_support(claim: Claim, message: RecordRow, target: RecordRow | None) -> None:
    names_what_it_retracts = claim.retracts and target and _names(claim.quote, target)
    if not supports(claim.quote, claim.value or claim.text) and not names_what_it_retracts:
        raise Refusal("the quote does not support the value")
    if not all(supports(message.text, str(value)) for value in _field_values(claim.data.get("fields"))):
        raise Refusal("the message does not support a field")


def _stated_in(message: RecordRow, claim: Claim) -> str:
    """The clause in which the user asserts the claim."""
    text = message.text[:_MAX_CHARS]
    quote = normalise(claim.quote)
    if quote not in normalise(own_words(text)):
        raise Refusal("the quote is from pasted or quoted text")
    overlapping = [clause for clauses in assertions(text) for clause in clauses if _overlaps(quote, clause)]
    carrying = [clause for clause in overlapping if _terms(clause) & _terms(claim.value or claim.text)]
    if not (overlapping if claim.retracts or not supports(quote, claim.value or claim.text) else carrying):
        raise Refusal("a question or a supposition")
    return (carrying or overlapping)[-1]


def _overlaps(quote: str, clause: str) -> bool:
    return quote in normalise(clause) or normalise(clause).strip(".! ") in quote or mentions(quote, clause)


def _check_subject(claim: Claim, clause: str) -> None:
    """A personal fact about the user must come from a clause about the user."""
    if claim.entity.casefold() == "user" and claim.attribute in _PERSONAL:
        subject = _OTHERS.search(clause)
        if subject and not re.search(r"\b(?:I|me|we)\b", clause, re.IGNORECASE):
            raise Refusal("said of someone else")
        if _REQUEST.match(clause) and not re.search(r"\b(?:I|my|we|our|as an?)\b", clause, re.IGNORECASE):
            raise Refusal("a request, not a statement")


def supports(quote: str, value: str) -> bool:
    """Most of the value's words, and all of its figures, are in the quote."""
    have, wanted = _terms(quote), _terms(value)
    wanted = wanted - _FRAME or wanted
    missing = {term for term in wanted - have if not (len(term) > 4 and any(_is_inflection(term, t) for t in have))}
    figures = any(character.isdigit() for term in wanted - have for character in term)
    return bool(wanted) and not figures and len(missing) <= len(wanted) // 3


def _terms(text: str) -> set[str]:
    """With "two" and "2nd" as "2"."""
    return {_FIGURES.get(term) or re.sub(r"(?<=\d)(?:st|nd|rd|th)$", "", term) for term in terms(text)}


def _is_denied(claim: Claim, clause: str) -> bool:
    clause = re.sub(r"\b(?:can['’]?t|cannot) (?:live|do|go) without\b|\b(?:am|['’]m) used to\b", "love", clause)
    wanted = set(terms(claim.value or claim.text))
    before: list[str] = []
    for word in clause.split():
        if wanted & set(terms(word)):
            break
        before.append(word)
    lead = re.split(r"[,;]", " ".join(before[-6:]))[-1]
    negative = is_negated(claim.text) or _NEGATIVE.search(f"{claim.text} {claim.attribute}")
    undone = is_negated(lead) and _NEGATIVE.search(lead) and not is_negated(claim.text)  # "not allergic to"
    return bool(undone or _is_reversed(claim, clause, lead) or "used to" in lead or (is_negated(lead) and not negative))


def _is_reversed(claim: Claim, clause: str, lead: str) -> bool:
    """Only a verb right before the value is about it: "I hate cooking but love sushi"."""
    if is_negated(clause):
        return False
    if claim.attribute in _AVERSIONS:
        return bool(_LOVES.search(lead)) and not _NEGATIVE.search(clause) and " but " not in clause
    return bool(_HATES.search(lead)) and claim.attribute == "likes"


def _names(text: str, fact: RecordRow) -> bool:
    return bool(set(terms(text)) & (set(terms(f"{fact.text} {fact.attribute or ''}")) - _FRAME))


def _may_replace(claim: Claim, target: RecordRow, message: RecordRow) -> bool:
    """A model may point at the same one-valued attribute, or at a fact that the message itself brings up."""
    if target.attribute == claim.attribute and target.single and not claim.retracts:
        return True
    if target.attribute is None:
        return _names(message.text, target)
    related = claim.retracts or target.attribute in (claim.attribute, OPPOSITES.get(claim.attribute or ""))
    return related and supports(message.text, target.value or target.text)


def _is_faithful(claim: Claim, message: RecordRow, target: RecordRow | None) -> bool:
    """Whether the model's sentence may stand for the quote: it names the value, and adds no name, figure or story."""
    said = _terms(f"{message.text[:_MAX_CHARS]} {message.speaker or ''} {target.text if target else ''}") | _FRAME
    specifics = " ".join(re.findall(r"(?<= )[A-Z][\w'-]+|\S*[\d@/]\S*", claim.text))
    added = _terms(claim.text) - said - set(terms(claim.attribute or ""))
    honest = not added & _terms(specifics) and len(added) <= 2
    return honest and len(claim.text) <= _MAX_FACT_CHARS and supports(claim.text, claim.value or claim.text)


def _is_raw(claim: Claim, message: RecordRow) -> bool:
    return normalise(claim.value or "") == normalise(message.text) and len(message.text) > 40


def _field_values(value: object) -> list[object]:
    if isinstance(value, dict | list):
        return [leaf for item in (value.values() if isinstance(value, dict) else value) for leaf in _field_values(item)]
    return [] if value is None or value == "" or isinstance(value, bool) else [value]


def _is_inflection(one: str, other: str) -> bool:
    """Only English is stemmed, so elsewhere the last letters of a word may differ."""
    shared = max(len(one), len(other)) - 1
    return one[:shared] == other[:shared]
