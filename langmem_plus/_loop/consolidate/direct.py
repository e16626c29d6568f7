"""Facts that the application writes, or that the model writes on the user's word."""

from collections.abc import Sequence
from dataclasses import replace

from ..._core.attributes import KNOWN, canonical, is_negated
from ..._core.labels import Labels
from ..._core.policy import Policy
from ..._core.redact import redact
from ..._core.rows import Claim, Link, Row
from ..._core.terms import mentions
from ..._core.text import sentences
from ..._db import scopes
from ..._db.base import Tx
from ..._db.scopes import Head
from ..._models import rules
from ..._models.speech import assertions, own_words
from ..engine import Engine
from . import guards
from .ledger import ENDED, Ledger
from .queue import settled


def describe(text: str, attribute: str | None, value: str | None, multiple: bool | None) -> Claim:
    """A claim for a fact's text. What the caller leaves open is taken from the text, where the rules can read it."""
    attribute = canonical(attribute) if attribute else None
    read = rules.classify(text)
    claim = Claim(text, text, attribute, single=attribute is not None, importance=0.6)
    if read and not read.retracts and attribute in (None, read.attribute):
        claim = replace(read, text=text, quote=text, correction=False)
    elif attribute in KNOWN:
        claim.category, claim.single, claim.importance = KNOWN[attribute][:3]
    claim.value = value or claim.value
    claim.single = claim.single if multiple is None else not multiple
    return claim


def write(engine: Engine, tx: Tx, head: Head, claim: Claim, link: Link) -> Row:
    fact = Ledger(engine, tx, head).merge(claim, link).fact
    scopes.renew_brief(tx, head)
    return fact


def remember(engine: Engine, labels: Labels, claim: Claim, link: Link) -> Row:
    settled(engine, labels)
    engine.vectors.verify()
    with engine.db.write() as tx:
        fact = write(engine, tx, scopes.lock(tx, labels), claim, link)
    engine.wake()
    return fact


def supported(text: str, messages: Sequence[Row], known: Sequence[Row], policy: Policy) -> tuple[list[Claim], Row]:
    """The claims for a fact that a model asks for, and the latest user message that bears them out."""
    refusal = guards.Refusal("the user has not said so in this thread")
    text = redact(text, policy)
    wanted = describe(text, None, None, None)
    wanted.replaces, wanted.correction = (known[0].id, True) if known else (None, False)
    for message in reversed(messages):
        stated = [claim for claim in rules.extract(message.text) if claim.value and mentions(text, claim.value)]
        if stated and guards.supports(" ".join(f"{claim.text} {claim.quote}" for claim in stated), text):
            for claim in stated:  # The built-in extractor will find these too, so its form avoids a duplicate.
                guards.check_content(claim, policy)
            if all(is_negated(text) == is_negated(claim.text) for claim in stated):
                return [
                    replace(claim, confidence=0.95, correction=claim.correction or bool(known)) for claim in stated
                ], message
        clauses = [clause for each in assertions(message.text[:20_000]) for clause in each]
        for quote in (*clauses, *sentences(own_words(message.text[:20_000]))):
            if guards.supports(quote, text):
                try:
                    claim, _ = guards.vet(replace(wanted, quote=quote, confidence=0.95), [message], known, policy)
                except guards.Refusal as reason:
                    refusal = reason
                else:
                    return [claim], message
    raise refusal


def retract(engine: Engine, tx: Tx, head: Head, fact: Row, reason: str) -> Row:
    """Withdraw a fact in a way that `rollback` can undo."""
    scopes.renew_brief(tx, head)
    ledger = Ledger(engine, tx, head)
    return fact if fact.state in ENDED else ledger.withdraw(fact, engine.now(), ledger.present(), reason)
