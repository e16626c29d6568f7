"""Claims for a fact that is handed over as text, by the application or by an agent."""

from collections.abc import Sequence
from dataclasses import replace

from .._core.attributes import KNOWN, OPPOSITES, canonical, is_negated
from .._core.policy import Policy
from .._core.redact import redact
from .._core.rows import Claim, RecordRow
from .._core.terms import looks_english, mentions
from .._core.text import sentences
from . import guards, holds
from .base import Proposal
from .english import rules, vetting
from .english.speech import MAX_CHARS, assertions, own_words
from .pasted import Layout

_DEFAULT_IMPORTANCE = 0.6
_CONFIDENCE = 0.95  # The user has said it, and the agent thought it worth keeping.


def describe(text: str, attribute: str | None = None, value: str | None = None, multiple: bool | None = None) -> Claim:
    """See `Extractor.describe`."""
    claim = _read(text, canonical(attribute) if attribute else None)
    if value:
        claim.value = value
    if multiple is not None:
        claim.single = not multiple
    return claim


def _read(text: str, attribute: str | None) -> Claim:
    found = rules.classify(text)
    if found and not found.retracts and attribute in (None, found.attribute):
        return replace(found, text=text, quote=text, correction=False)
    claim = Claim(
        text=text, quote=text, attribute=attribute, single=attribute is not None, importance=_DEFAULT_IMPORTANCE
    )
    if attribute in KNOWN:
        usual = KNOWN[attribute]
        return replace(claim, category=usual.category, single=usual.single, importance=usual.importance)
    return claim


def supported(
    text: str, messages: Sequence[RecordRow], known: Sequence[RecordRow], policy: Policy
) -> tuple[list[Claim], RecordRow]:
    """See `Extractor.supported`."""
    text = redact(text, policy)
    target = known[0] if known else None
    wanted = replace(describe(text), confidence=_CONFIDENCE)
    if target:
        wanted = replace(wanted, replaces=target.id, correction=True)
    last_refusal = guards.Refusal("the user has not said so in this thread")
    for message in reversed(messages):
        # The built-in extractor will find these too, so using its form avoids a duplicate.
        if stated := _as_the_rules_state_it(wanted, message, policy):
            return stated, message
        for quote in _possible_quotes(text, message):
            try:
                claim = vetting.vet(replace(wanted, quote=quote), message, target, policy)
            except guards.Refusal as refusal:
                last_refusal = refusal
            else:
                return [replace(claim, hold_reason=claim.hold_reason or _reason_to_hold(claim, message))], message
    raise last_refusal


def _reason_to_hold(claim: Claim, message: RecordRow) -> str | None:
    """English cues can't tell what is pasted, or an order, in another language. There the layout decides."""
    if looks_english(f"{message.text[:MAX_CHARS]} {claim.text}".split()):
        return None
    return holds.reason_to_hold(Proposal(claim), message, Layout(message.text, claim.quote))


def _as_the_rules_state_it(wanted: Claim, message: RecordRow, policy: Policy) -> list[Claim]:
    """The rules' claims for the message, if together they say what is wanted."""
    stated = [claim for claim in rules.extract(message.text) if claim.value and mentions(wanted.text, claim.value)]
    together = " ".join(f"{claim.text} {claim.quote}" for claim in stated)
    if not vetting.supports(together, wanted.text):
        return []
    for claim in stated:
        vetting.check_content(claim, policy)
    if any(_contradicts(claim, wanted) for claim in stated):
        return []
    return [
        replace(claim, confidence=_CONFIDENCE, correction=claim.correction or wanted.correction) for claim in stated
    ]


def _contradicts(claim: Claim, wanted: Claim) -> bool:
    is_opposite = (claim.attribute, wanted.attribute) in OPPOSITES.items()
    return is_opposite or is_negated(claim.text) != is_negated(wanted.text)


def _possible_quotes(text: str, message: RecordRow) -> list[str]:
    """The message's clauses, and then its whole sentences, that say what the text does."""
    beginning = message.text[:MAX_CHARS]
    clauses = [clause for sentence in assertions(beginning) for clause in sentence]
    return [quote for quote in (*clauses, *sentences(own_words(beginning))) if vetting.supports(quote, text)]
