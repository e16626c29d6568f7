"""Facts that the application writes, or that the model writes on the user's word."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..._core.clock import AppClock
from ..._core.labels import Labels
from ..._core.policy import Policy
from ..._core.rows import Citation, Claim, RecordRow
from ..._db import scopes
from ..._db.base import Database, Tx
from ..._db.scopes import ScopeRow
from ..._extraction.base import Extractor
from ..vectors import Vectors
from ..wakeup import Wakeup
from .ledger import ENDED, Ledger
from .queue import JobQueue


@dataclass(frozen=True, kw_only=True)
class DirectWrites:
    """Writes and withdraws single facts at once, without a job."""

    db: Database
    policy: Policy
    clock: AppClock
    wakeup: Wakeup
    vectors: Vectors
    extractor: Extractor
    queue: JobQueue

    def describe(
        self, text: str, attribute: str | None = None, value: str | None = None, multiple: bool | None = None
    ) -> Claim:
        """A claim for a fact's text. What the caller leaves open is taken from the text, where it can be read."""
        return self.extractor.describe(text, attribute, value, multiple)

    def supported(
        self, text: str, messages: Sequence[RecordRow], known: Sequence[RecordRow]
    ) -> tuple[list[Claim], RecordRow]:
        """The claims for a fact that a model asks for, and the latest user message that bears them out."""
        return self.extractor.supported(text, messages, known, self.policy)

    def remember(self, labels: Labels, claim: Claim, citation: Citation) -> RecordRow:
        """Write a fact in a transaction of its own, after whatever was said before it."""
        self.queue.consolidate_pending(labels)
        self.vectors.verify()
        with self.db.write() as tx:
            fact = self.write(tx, scopes.lock(tx, labels), claim, citation)
        self.wakeup.records_changed()
        return fact

    def write(self, tx: Tx, scope: ScopeRow, claim: Claim, citation: Citation) -> RecordRow:
        """Write a fact in the caller's transaction, which has locked the scope."""
        merged = Ledger(tx, scope, self.policy, self.clock.now()).merge(claim, citation)
        scopes.renew_brief(tx, scope)
        return merged.fact

    def retract(self, tx: Tx, scope: ScopeRow, fact: RecordRow, reason: str) -> RecordRow:
        """Withdraw a fact in a way that `rollback` can undo."""
        scopes.renew_brief(tx, scope)
        if fact.state in ENDED:
            return fact
        now = self.clock.time_of_write(scope.labels)
        ledger = Ledger(tx, scope, self.policy, now)
        return ledger.withdraw(fact, at=now, turn=ledger.present_turn(), reason=reason)
