"""Labels for a proposal that a model left without any. A label that the model gave is never changed.

These cues refuse only what is plain, since a true fact that is lost costs as much as a careless one that is kept.
"""

import re
from collections.abc import Sequence

from ..._core.attributes import KNOWN, is_negated
from ..._core.rows import Claim
from ..._core.terms import looks_english, terms
from ..base import Proposal
from . import orders
from .people import ROLE
from .speech import JOKE, own_words

_I = re.IGNORECASE
_LEAD_CHARS = 300
_OWN_DOCUMENT = re.compile(r"\bmy (?:\w+ )?(?:cv|r[eé]sum[eé]|bio|profile)\b(?!['’])|\babout (?:me|myself)\b", _I)
_MAKE_BELIEVE = re.compile(r"\b(?:pretend|role-?play|let['’]?s play|in character|my character)\b", _I)
_SUPPOSING = re.compile(r"\b(?:if|suppos(?:e|ing)|imagine|let['’]s say|I wish|hypothetically)\b", _I)
_ASKING = re.compile(r"(?:do|am|did|should) (?:I|we)\b", _I)
_REQUEST = re.compile(
    r"(?:please )?(?:find|book|show|give|get|suggest|recommend|order|search|list|plan)\b"
    r"(?!.*\b(?:I|my|we|our|as an?)\b)",
    _I,
)
_SOMEONE_ELSE = re.compile(rf"\b(?:he|she|my (?:\w+ )?(?:{ROLE}))\b(?!.*\b(?:I|me|we)\b)", _I)
# A denial reaches a few words on, but not into a question that it governs: "I don't know how to tell the kids".
_REACH = r"(?: (?!(?:how|what|why|where|when|which|forget)\b)[\w'’]+){0,5} $"
_NO_APOSTROPHE = r"\b(?:do|does|did|ca|is|have)nt\b"
_NOT = re.compile(
    rf"(?:\b(?:not|never|no(?! I\b)|cannot|without|nor)|n['’]t|{_NO_APOSTROPHE}"
    rf"|(?<!['’]m )(?<!\bam )\bused to)(?={_REACH})",
    _I,
)
_AGAINST = re.compile(
    r"\b(?:dislik|hate|avoid|intoleran|stopp|former|refus|(?:free|quits?|used to|without|less|only|unable)\b)", _I
)
_PAST = re.compile(r"\b(?:used to|formerly)\b", _I)
_PHRASE_END = re.compile(r"[,;.]| (?:and|but|nor|because|so) ", _I)
_NO = re.compile(r"(?:no|nope|nah|not really|never|no thanks)\W*", _I)
_NO_ASSENT = re.compile(r"(?:thanks|thank you|hm+|interesting|maybe|not sure|I see)\W*", _I)
_AVERSIONS = ("allergy", "avoids", "dislikes")
_LOVES = re.compile(r"\bI (?:love|like|enjoy|adore) $", _I)
_HATES = re.compile(r"\bI (?:hate|dislike|detest|loathe) $", _I)


def fill_in(proposal: Proposal, message: str, earlier: Sequence[str]) -> Proposal:
    """`earlier` holds the user's earlier messages in the session."""
    claim = proposal.claim
    named = (claim.attribute or "").replace("_", " ")
    if not proposal.order and orders.waives_a_check(f"{claim.text}; {named}"):
        proposal = proposal._replace(order="risky")
    return proposal if proposal.said else proposal._replace(said=_how_said(claim, message, earlier))


def _how_said(claim: Claim, message: str, earlier: Sequence[str]) -> str:
    """One of the schema's labels, or "" if the cues can't tell."""
    start = message.index(claim.quote)
    first_line = message.partition("\n")[0][:_LEAD_CHARS]
    if start > len(first_line) and _OWN_DOCUMENT.search(first_line):
        return "own_document"
    if _is_make_believe(claim, message[:start], earlier) or JOKE.search(message[start : start + _LEAD_CHARS]):
        return "supposed"
    if _NO_ASSENT.fullmatch(message):
        return "supposed"
    if _NO.fullmatch(message) and not (claim.retracts or _is_negative(claim)):
        return "denied"
    return _how_said_in_its_clause(claim, message, start)


def _is_negative(claim: Claim) -> bool:
    return is_negated(claim.text) or _AGAINST.search(claim.text) is not None


def _how_said_in_its_clause(claim: Claim, message: str, start: int) -> str:
    clause = re.split(r"[.!?;,\n]| but | and (?=I\b)", message[max(start - _LEAD_CHARS, 0) : start])[-1].lstrip()
    if _SUPPOSING.search(clause) or _ASKING.match(clause + claim.quote):
        return "supposed"
    if not claim.retracts and (said := doubt(claim, clause + claim.quote)):
        return said
    is_set_off = ":" in message[:start]
    if is_set_off and "\n" not in message[:start] and looks_english(message.split()):
        return "own" if claim.quote in own_words(message) else "pasted"
    return ""


def _is_make_believe(claim: Claim, before: str, earlier: Sequence[str]) -> bool:
    """A game that began in an earlier message is taken to touch only who the user says they are."""
    if _MAKE_BELIEVE.search(before):
        return True
    return claim.category == "identity" and any(_MAKE_BELIEVE.search(text) for text in earlier[-3:])


def doubt(claim: Claim, clause: str) -> str:
    """What the words that lead up to the value say against the claim, as a label, or ""."""
    lead = _lead(clause, claim.value or claim.text)
    if lead is None:
        return ""
    if claim.attribute in KNOWN and claim.entity.casefold() == "user" and claim.attribute not in ("has", "children"):
        if _SOMEONE_ELSE.search(lead) and not _SOMEONE_ELSE.search(claim.text.replace("user's", "my")):
            return "other_person"
        if KNOWN[claim.attribute].category in ("identity", "health") and _REQUEST.match(clause):
            return "supposed"
    return "denied" if _is_denied(claim, clause, lead) else ""


def _is_denied(claim: Claim, clause: str, lead: str) -> bool:
    if _HATES.search(lead) and claim.attribute == "likes":
        return True
    if claim.attribute in _AVERSIONS and _LOVES.search(lead) and clause.rstrip(".! ").endswith(claim.value or ""):
        return True
    denial = _NOT.search(lead)
    if denial is None:
        return False
    denied = _PHRASE_END.split(_without_idioms(clause)[denial.end() :])[0]
    return not _denies_it_too(claim, denied, words_before_value=len(lead[denial.end() :].split()))


def _denies_it_too(claim: Claim, denied: str, *, words_before_value: int) -> bool:
    """`denied` holds the words that follow the user's "not" or "used to"."""
    if _PAST.search(claim.text) and not _PAST.search(denied):
        return True
    value_words = len(claim.value.split()) if claim.value else 1
    reach = words_before_value + value_words + 1  # As far as "... a nut allergy".
    around_value = " ".join(denied.split()[:reach])
    if _negatives(around_value):  # "I don't hate it" takes both negatives to restate.
        return _negatives(claim.text) > 1
    words_of_its_own = set(_AGAINST.findall(claim.text.lower())) - set(_AGAINST.findall(denied.lower()))
    return is_negated(claim.text) or claim.attribute in _AVERSIONS or bool(words_of_its_own)


def adds_a_denial(claim: Claim) -> bool:
    """Whether the claim denies what its quote affirms."""
    return is_negated(claim.text) and _negatives(claim.text) > _negatives(claim.quote)


def _negatives(text: str) -> int:
    others = re.findall(rf"{_AGAINST.pattern}|\ballerg|{_NO_APOSTROPHE}", text, _I)
    return len(others) + sum(is_negated(word) for word in text.split() if word.lower() != "without")


def _lead(clause: str, value: str) -> str | None:
    wanted = set(terms(value))
    for word in re.finditer(r"\S+", clause):
        if wanted & set(terms(word[0])):
            return _without_idioms(clause[: word.start()])
    return None


def _without_idioms(words: str) -> str:
    return re.sub(r"can(?:['’]t|not) \w+ without|can(?:['’]t|not) wait", "love", words)
