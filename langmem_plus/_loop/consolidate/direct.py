"""Facts that the application writes, or that the model writes on the user's word."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from ..._core.attributes import KNOWN, canonical, is_negated
from ..._core.clock import AppClock
from ..._core.labels import Labels
from ..._core.policy import Policy
from ..._core.redact import redact
from ..._core.rows import Citation, Claim, RecordRow
from ..._core.terms import mentions
from ..._core.text import sentences
from ..._db import scopes
from ..._db.base import Database, Tx
from ..._db.scopes import ScopeRow
from ..._extraction import guards
from ..._extraction.english import rules
from ..._extraction.english.speech import assertions, own_words
from ..vectors import Vectors
from ..wakeup import Wakeup
from .ledger import ENDED, Ledger
from .queue import JobQueue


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


@dataclass(frozen=True, kw_only=True)
class DirectWrites:
    db: Database
    policy: Policy
    clock: AppClock
    wakeup: Wakeup
    vectors: Vectors
    queue: JobQueue

    def write(self, tx: Tx, head: ScopeRow, claim: Claim, citation: Citation) -> RecordRow:
        fact = Ledger(tx, head, self.policy, self.clock.now()).merge(claim, citation).fact
        scopes.renew_brief(tx, head)
        return fact

    def remember(self, labels: Labels, claim: Claim, citation: Citation) -> RecordRow:
        self.queue.consolidate_pending(labels)
        self.vectors.verify()
        with self.db.write() as tx:
            fact = self.write(tx, scopes.lock(tx, labels), claim, citation)
        self.wakeup.records_changed()
        return fact

    def retract(self, tx: Tx, head: ScopeRow, fact: RecordRow, reason: str) -> RecordRow:
        """Withdraw a fact in a way that `rollback` can undo."""
        scopes.renew_brief(tx, head)
        ledger = Ledger(tx, head, self.policy, self.clock.now())
        return fact if fact.state in ENDED else ledger.withdraw(fact, self.clock.now(), ledger.present(), reason)


def supported(
    text: str, messages: Sequence[RecordRow], known: Sequence[RecordRow], policy: Policy
) -> tuple[list[Claim], RecordRow]:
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
