"""Changes that a person makes to facts: correcting, rolling back, resolving a conflict, pinning."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from ..._core.clock import AppClock
from ..._core.errors import InputError
from ..._core.labels import Labels
from ..._core.policy import Policy
from ..._core.redact import redact
from ..._core.rows import Citation, RecordRow, record_id
from ..._db import records, scopes
from ..._db.base import Database, Tx
from ..._db.scopes import ScopeRow
from ..indexing import store
from ..wakeup import Wakeup
from . import direct
from .direct import DirectWrites
from .ledger import ENDED, HELD, Ledger
from .queue import JobQueue


@dataclass(frozen=True, kw_only=True)
class Curation:
    db: Database
    policy: Policy
    clock: AppClock
    wakeup: Wakeup
    queue: JobQueue
    direct_writes: DirectWrites

    @contextmanager
    def _editing(self, labels: Labels, fact_id: str, *also: str) -> Iterator[tuple[Tx, ScopeRow, RecordRow]]:
        self.queue.consolidate_pending(labels)
        with self.db.write() as tx:
            head, fact = records.get(tx, labels, fact_id, self.clock.now(), lock=True)
            if fact.kind not in ("fact", *also):
                raise InputError(f"{fact_id} is a record of kind {fact.kind!r}, and only facts can be changed.")
            yield tx, head, fact
            scopes.renew_brief(tx, head)
        self.wakeup.records_changed()

    def rollback(self, labels: Labels, fact_id: str) -> RecordRow:
        """Bring back the version before a current fact, or an ended version itself, as a new version."""
        with self._editing(labels, fact_id) as (tx, head, fact):
            versions = [each for each in records.versions(tx, fact) if not each.expired(self.clock.now())]
            earlier = [each for each in versions[: versions.index(fact)] if each.state == "superseded"]
            replaced = [each for each in versions if each.id == fact.replaces]
            first = [each for each in earlier if each.digest != fact.digest and each.valid_from != fact.valid_from][-1:]
            unrelated = fact.replaces is None and not any(each.digest == fact.digest for each in earlier)
            wanted = [fact] if fact.state in ENDED else replaced or (first if unrelated else [])
            if not wanted:
                raise InputError(f"Fact {fact_id} has no earlier version. To remove it, call forget().")
            return self._reinstate(tx, head, wanted[0], "rollback")

    def resolve(self, labels: Labels, fact_id: str) -> RecordRow:
        with self._editing(labels, fact_id) as (tx, head, fact):
            if fact.state in ENDED or all(each.state != "disputed" for each in records.versions(tx, fact)):
                raise InputError(f"Fact {fact_id} is in no open conflict. Take the id from conflicts().")
            return self._reinstate(tx, head, fact, "resolve")

    def correct(self, labels: Labels, fact_id: str, text: str) -> RecordRow:
        """Supersede one fact by a person's wording of it, whether or not it has an attribute."""
        with self._editing(labels, fact_id) as (tx, head, fact):
            text = redact(text, self.policy)
            claim = direct.describe(text, fact.attribute, None, not fact.single)
            claim.entity, claim.category = fact.entity or "user", fact.category or claim.category
            claim.replaces, claim.confidence, claim.importance = fact.id, 1.0, fact.importance
            return self.direct_writes.write(tx, head, claim, Citation.direct(text, self.clock.now(), "correction"))

    def pin(self, labels: Labels, fact_id: str, pinned: bool) -> RecordRow:
        with self._editing(labels, fact_id, "summary") as (tx, head, fact):
            if fact.kind == "summary":
                return records.update(
                    tx, head, fact, pinned=int(pinned), importance=1.0 if pinned else 0.5, state="live"
                )
            if fact.state not in HELD:
                raise InputError(f"Fact {fact_id} is {fact.state}, so it can't be pinned. Roll it back first.")
            return records.update(tx, head, fact, pinned=int(pinned), state="live" if pinned else fact.state)

    def _reinstate(self, tx: Tx, head: ScopeRow, fact: RecordRow, how: str) -> RecordRow:
        """Make a version the one that holds from now on. An ended one is copied, so that the timeline stays true."""
        ledger, now = Ledger(tx, head, self.policy, self.clock.now()), self.clock.now()
        slot = (
            records.facts_on(tx, head.id, fact.entity or "", [fact.attribute]) if fact.single and fact.attribute else []
        )
        for rival in {*records.versions(tx, fact), *(each for each in slot if each.single)}:
            if rival.state not in ENDED and rival.id != fact.id:
                ledger.end(rival, "superseded", now, how)
        citations = records.citations_of(tx, [fact.seq]) if fact.state in ENDED else []
        if fact.state in ENDED:
            fact = store(tx, head, fact._replace(id=record_id(), valid_from=now, valid_to=None))
        confidence = max(fact.confidence or 0, self.policy.min_confidence) if how == "rollback" else 1.0
        changes = {"confidence": confidence, "confirmed_at": now, "turn": ledger.present(), "faded_at": None}
        fact = records.update(
            tx, head, fact, state="live", valid_from=now if fact.state == "disputed" else fact.valid_from, **changes
        )
        citations.append(Citation.direct(fact.text, now, how))
        records.add_citations(tx, (citation._replace(record=fact.seq) for citation in citations))
        return fact
