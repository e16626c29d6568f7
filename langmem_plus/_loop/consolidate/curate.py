"""Changes that a person makes to facts: correcting, rolling back, resolving a conflict, pinning, approving."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

from ..._core.clock import AppClock
from ..._core.errors import InputError
from ..._core.labels import Labels
from ..._core.policy import Policy
from ..._core.records import KINDS, Kind
from ..._core.redact import redact_field
from ..._core.rows import Citation, RecordRow
from ..._db import records, scopes
from ..._db.base import Database, Tx
from ..._db.scopes import ScopeRow
from ..wakeup import Wakeup
from .direct import DirectWrites
from .ledger import ENDED, HELD, Ledger
from .queue import JobQueue

_CERTAIN = 1.0  # The confidence of what a person has chosen or worded.
_PINNED_SUMMARY_IMPORTANCE = 1.0
_SUMMARY_IMPORTANCE = 0.5


@dataclass(frozen=True, kw_only=True)
class Curation:
    """Edits one fact, named by its id. Each edit is a transaction, and keeps the fact's earlier versions."""

    db: Database
    policy: Policy
    clock: AppClock
    wakeup: Wakeup
    queue: JobQueue
    direct_writes: DirectWrites

    def rollback(self, labels: Labels, fact_id: str) -> RecordRow:
        """Bring back the version before a current fact, or an ended version itself, as a new version."""
        with self._editing(labels, fact_id) as (tx, scope, fact):
            now = self.clock.time_of_write(labels)
            versions = [version for version in records.versions(tx, fact) if not version.expired(now)]
            wanted = fact if fact.state in ENDED else _version_before(fact, versions)
            if wanted is None:
                raise InputError(f"Fact {fact_id} has no earlier version. To remove it, call forget().")
            confidence = max(wanted.confidence or 0, self.policy.min_confidence)
            return Ledger(tx, scope, self.policy, now).reinstate(wanted, confidence=confidence, reason="rollback")

    def resolve(self, labels: Labels, fact_id: str) -> RecordRow:
        """End a conflict in favour of this side."""
        with self._editing(labels, fact_id) as (tx, scope, fact):
            disputed = any(version.state == "disputed" for version in records.versions(tx, fact))
            if fact.state not in (*HELD, "disputed") or not disputed:
                raise InputError(f"Fact {fact_id} is in no open conflict. Take the id from conflicts().")
            ledger = self._ledger(tx, scope)
            return ledger.reinstate(fact, confidence=_CERTAIN, reason="resolve")

    def update(self, labels: Labels, fact_id: str, text: str) -> RecordRow:
        """Make a person's wording the fact's next version, however little it differs."""
        with self._editing(labels, fact_id) as (tx, scope, fact):
            if fact.state in ("pending", "rejected"):
                raise InputError(f"Fact {fact_id} is {fact.state}. Approve it first, or remember() your own wording.")
            text = redact_field(fact.attribute, text, self.policy)
            described = self.direct_writes.describe(text, attribute=fact.attribute, multiple=not fact.single)
            claim = replace(
                described,
                entity=fact.entity or "user",
                category=fact.category or described.category,
                confidence=_CERTAIN,
                importance=fact.importance,
                matters=fact.matters,
            )
            ledger = self._ledger(tx, scope)
            citation = Citation.direct(text, ledger.now, "correction")
            return ledger.reword(fact, claim, citation._replace(metadata=fact.metadata))

    def approve(self, labels: Labels, record_id: str) -> RecordRow:
        """Let a pending record take effect from now on."""
        with self._editing(labels, record_id, kinds=KINDS) as (tx, scope, record):
            _require_pending(record)
            ledger = self._ledger(tx, scope)
            ledger.log("approved", "by the application", record)
            if record.kind != "fact":  # Only facts are merged.
                return ledger.update(record, state="live")
            return ledger.admit(record, Citation.direct(record.text, ledger.now, "approve"))

    def reject(self, labels: Labels, record_id: str) -> RecordRow:
        """Turn a pending record down. It is kept, so that its message stays out of what models are given."""
        with self._editing(labels, record_id, kinds=KINDS) as (tx, scope, record):
            _require_pending(record)
            ledger = self._ledger(tx, scope)
            return ledger.end(record, "rejected", ledger.now, "by the application")

    def pin(self, labels: Labels, fact_id: str, pinned: bool) -> RecordRow:
        """Pin or unpin a fact or a summary. Pinning wakes a dormant fact."""
        with self._editing(labels, fact_id, kinds=("fact", "summary")) as (tx, scope, record):
            if record.kind == "summary":
                importance = _PINNED_SUMMARY_IMPORTANCE if pinned else _SUMMARY_IMPORTANCE
                return records.update(tx, scope, record, pinned=int(pinned), importance=importance, state="live")
            if record.state not in HELD:
                raise InputError(f"Fact {fact_id} is {record.state}, so it can't be pinned. Roll it back first.")
            return records.update(tx, scope, record, pinned=int(pinned), state="live" if pinned else record.state)

    def _ledger(self, tx: Tx, scope: ScopeRow) -> Ledger:
        return Ledger(tx, scope, self.policy, self.clock.time_of_write(scope.labels))

    @contextmanager
    def _editing(
        self, labels: Labels, fact_id: str, *, kinds: Sequence[Kind] = ("fact",)
    ) -> Iterator[tuple[Tx, ScopeRow, RecordRow]]:
        """A transaction with the record in hand and its scope locked, after whatever was said before."""
        self.queue.consolidate_pending(labels)
        with self.db.write() as tx:
            scope, record = records.get(tx, labels, fact_id, self.clock.now(), lock=True)
            if record.kind not in kinds:
                raise InputError(f"{fact_id} is a record of kind {record.kind!r}, and only facts can be changed.")
            yield tx, scope, record
            scopes.renew_brief(tx, scope)
        self.wakeup.records_changed()


def _require_pending(record: RecordRow) -> None:
    if record.state != "pending":
        raise InputError(f"{record.id} is {record.state}, and does not wait for approval. Take the id from pending().")


def _version_before(fact: RecordRow, versions: list[RecordRow]) -> RecordRow | None:
    if fact.replaces is not None:
        return next((version for version in versions if version.id == fact.replaces), None)
    # It replaced nothing, but a late import may have put versions before it.
    earlier = [version for version in versions[: versions.index(fact)] if version.state == "superseded"]
    if any(version.digest == fact.digest for version in earlier):
        return None  # It is a first version that was brought back.
    return next((version for version in reversed(earlier) if version.valid_from != fact.valid_from), None)
