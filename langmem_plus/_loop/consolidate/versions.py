"""The versions of a scope's facts: writing one, ending one, and bringing one back."""

import json

from ..._core.metadata import NO_SAY
from ..._core.policy import Policy
from ..._core.records import State
from ..._core.rows import Citation, Claim, RecordRow, record_id, turn_after
from ..._core.wording import wording_digest
from ..._db import logs, records
from ..._db.base import Tx
from ..._db.scopes import ScopeRow
from ..indexing import store
from .compare import Statement

HELD = ("live", "dormant")
ENDED = ("superseded", "retracted")
# A "disputed" fact challenges a held one until the conflict is settled.
_IN_PLAY = (*HELD, "disputed")
# What a message can still change: besides those, a change that lies ahead, a past plan, and what awaits approval.
OPEN = (*_IN_PLAY, "scheduled", "archived", "pending")
# What is decided when a record that has been waiting is merged.
_PLACEMENT = ("state", "lineage", "replaces", "resumes", "valid_from", "valid_to", "confirmed_at", "turn", "pinned")


class Versions:
    """The facts of one scope, which the transaction has locked. `Ledger` decides which of these steps to take."""

    def __init__(self, tx: Tx, scope: ScopeRow, policy: Policy, now: int) -> None:
        self.tx = tx
        self.scope = scope
        self.policy = policy
        self.now = now

    def present_turn(self) -> float:
        """The place in the order of capture of something done right now."""
        return turn_after(records.last_seq(self.tx))

    def end(self, fact: RecordRow, state: State, at: int, reason: str) -> RecordRow:
        """Supersede or retract a fact. One that never held ends where it began, and a pending one is rejected."""
        if fact.state == "pending":
            state = "rejected"
        self.log(state, reason, fact)
        until = max(at, fact.valid_from or at) if fact.state in (*HELD, "archived") else fact.valid_from
        return self.update(fact, state=state, valid_to=until)

    def withdraw(self, fact: RecordRow, *, at: int, turn: float, reason: str) -> RecordRow:
        """Retract a fact. If it was one side of a conflict, the other stands. So does what it had suspended."""
        retracted = self.end(fact, "retracted", at, reason)
        retracted = self.update(retracted, confirmed_at=at, turn=turn)  # So that an older statement can't undo it.
        self.settle(fact)
        if fact.state in HELD:
            self.resume(fact.resumes, at, "the temporary state is over")
        return retracted

    def resume(self, fact_id: str | None, at: int, reason: str) -> None:
        """Let a superseded fact hold again from `at`, unless it has run out or another has taken its place."""
        for fact in records.by_ids(self.tx, self.scope.id, [fact_id] if fact_id else []):
            if fact.state != "superseded" or fact.expired(self.now) or self._open_rivals(fact):
                return
            if fact.ends_at is not None and fact.ends_at <= at:
                self.resume(fact.resumes, at, reason)
            else:
                self.log("resumed", reason, self.copy(fact, valid_from=at))

    def copy(self, fact: RecordRow, *, valid_from: int) -> RecordRow:
        """A live version with an ended one's words and sources."""
        draft = fact._replace(id=record_id(), state="live", valid_from=valid_from, valid_to=None)
        copied = store(self.tx, self.scope, draft)
        self.share_sources(fact, copied)
        return copied

    def share_sources(self, giver: RecordRow, taker: RecordRow) -> None:
        citations = records.citations_of(self.tx, [giver.seq])
        records.add_citations(self.tx, [citation._replace(record=taker.seq) for citation in citations])

    def settle(self, gone: RecordRow) -> None:
        """End the conflict, if any, that a retracted or deleted fact was one side of."""
        rest = [version for version in records.versions(self.tx, gone) if version.state in _IN_PLAY]
        if len(rest) == 1 and "disputed" in (gone.state, rest[0].state):
            confidence = max(rest[0].confidence or 0, self.policy.min_confidence)
            self.update(rest[0], state="live", confidence=confidence)

    def reinstate(self, fact: RecordRow, *, confidence: float, reason: str) -> RecordRow:
        """Make a version the one that holds from now on. An ended one is copied, so that the timeline stays true."""
        for rival in self._open_rivals(fact):
            self.end(rival, "superseded", self.now, reason)
        if fact.state in ENDED:
            fact = self.copy(fact, valid_from=self.now)
        if fact.ends_at is not None and fact.ends_at <= self.now:  # It would end again at once.
            fact = self.update(fact, ends_at=None, resumes=None)
        fact = self.update(
            fact,
            state="live",
            valid_from=self.now if fact.state == "disputed" else fact.valid_from,
            confidence=confidence,
            confirmed_at=self.now,
            turn=self.present_turn(),
            faded_at=None,
        )
        decision = Citation.direct(fact.text, self.now, reason)
        records.add_citations(self.tx, [decision._replace(record=fact.seq, metadata=NO_SAY)])
        return fact

    def reword(self, fact: RecordRow, claim: Claim, citation: Citation) -> RecordRow:
        """Make the claim the fact's next version, without comparing them. It keeps the fact's pin and dates."""
        statement = Statement(claim, citation, self.present_turn())
        if fact.state == "scheduled":
            old, outgoing = fact, [fact]
        else:
            outgoing = self._open_rivals(fact)
            if fact.state not in ENDED:
                outgoing.insert(0, fact)
            old = outgoing[0] if outgoing else fact
        draft = self.draft(statement, "live", fact)._replace(replaces=old.id, pinned=old.pinned)
        if old.state in HELD:
            draft = draft._replace(valid_from=max(citation.at, old.valid_from or 0))
        if old.state == "scheduled":
            draft = draft._replace(state="scheduled", valid_from=old.valid_from, replaces=old.replaces)
        if old.state in (*HELD, "scheduled"):
            draft = draft._replace(ends_at=old.ends_at, resumes=old.resumes, due=old.due, expires_at=old.expires_at)
        reworded = self.insert(statement, draft)
        for version in outgoing:
            self.end(version, "superseded", reworded.valid_from or citation.at, f"replaced by {reworded.id}")
        return reworded

    def _open_rivals(self, fact: RecordRow) -> list[RecordRow]:
        """The fact's other versions, and other values of its one-valued attribute, that have not ended."""
        found = records.versions(self.tx, fact)
        if fact.single and fact.attribute:
            same_attribute = records.facts_on(self.tx, self.scope.id, [fact.entity or ""], [fact.attribute])
            found += [other for other in same_attribute if other.single]
        return [other for other in dict.fromkeys(found) if other.state in _IN_PLAY and other.id != fact.id]

    def draft(self, statement: Statement, state: State, kin: RecordRow | None) -> RecordRow:
        """The row for a statement, as a version of the fact `kin` if there is one."""
        claim, citation = statement.claim, statement.citation
        own_id = record_id()
        return RecordRow(
            id=own_id,
            scope=self.scope.id,
            kind="fact",
            text=claim.text,
            source=citation.source,
            at=citation.at,
            state=state,
            session=citation.session,
            speaker=citation.speaker,
            digest=wording_digest(claim.text),
            importance=claim.importance,
            matters=claim.matters,
            expires_at=claim.expires_at,
            data=json.dumps(claim.data, ensure_ascii=False) if claim.data else None,
            entity=claim.entity,
            attribute=claim.attribute,
            value=claim.value or claim.text,
            category=claim.category,
            confidence=claim.confidence,
            single=int(claim.single),
            pinned=int(claim.pinned),
            lineage=kin.lineage if kin else own_id,
            valid_from=statement.holds_from,
            confirmed_at=citation.at,
            turn=statement.turn,
            ends_at=claim.valid_until,
            due=claim.due,
            metadata=citation.metadata,
        )

    def insert(self, statement: Statement, draft: RecordRow) -> RecordRow:
        """Store a draft. A record that has been waiting takes the draft's place, and so keeps its id and sources."""
        if waiting := statement.waiting:
            if draft.lineage == draft.id:
                draft = draft._replace(lineage=waiting.lineage)
            return self.update(waiting, **{column: getattr(draft, column) for column in _PLACEMENT})
        fact = store(self.tx, self.scope, draft)
        records.add_citations(self.tx, [statement.citation._replace(record=fact.seq)])
        return fact

    def update(self, record: RecordRow, **columns: object) -> RecordRow:
        return records.update(self.tx, self.scope, record, **columns)

    def cite(self, statement: Statement, fact: RecordRow) -> bool:
        """Add the statement to a fact's sources. Returns False if it is one already."""
        if statement.waiting:
            self.share_sources(statement.waiting, fact)
            return True
        citation = statement.citation._replace(record=fact.seq)
        if any(_is_same_source(old, citation) for old in records.citations_of(self.tx, [fact.seq])):
            return False
        records.add_citations(self.tx, [citation])
        return True

    def log(self, action: str, reason: str, fact: RecordRow) -> None:
        logs.add_event(
            self.tx,
            self.scope.id,
            at=self.now,
            action=action,
            reason=reason,
            session=fact.session,
            record_id=fact.id,
        )


def _is_same_source(old: Citation, new: Citation) -> bool:
    if new.message_id:
        return (old.session, old.message_id) == (new.session, new.message_id)
    return old == new
