"""Every change to the state of a scope's facts. All of it runs inside the caller's transaction."""

import json
from collections.abc import Sequence
from dataclasses import replace
from enum import Enum, auto
from typing import NamedTuple

from ..._core.attributes import OPPOSITES, entity_of, is_negated
from ..._core.policy import Policy
from ..._core.records import State, trust
from ..._core.rows import Citation, Claim, RecordRow, record_id, turn_after
from ..._core.terms import mentions
from ..._core.text import normalise
from ..._db import logs, records, scopes
from ..._db.base import Tx
from ..._db.scopes import ScopeRow
from ..indexing import store
from . import compare
from .compare import Order, Statement, Verdict

# A "disputed" fact is in neither group: it challenges a held one until the conflict is settled.
HELD = ("live", "dormant")
ENDED = ("superseded", "retracted")
_MESSAGE_CHARS = 20_000  # How much of a message is searched for dormant facts.


class Change(Enum):
    """What merging a statement did."""

    ADDED = auto()
    CONFIRMED = auto()
    SETTLED = auto()  # It confirmed one side of a conflict, and so ended the other.
    REPLACED = auto()
    RETRACTED = auto()
    DISPUTED = auto()
    HISTORY = auto()  # It was kept, but as something that no longer holds.
    NONE = auto()


class Merged(NamedTuple):
    change: Change
    fact: RecordRow


class Ledger:
    """The facts of one scope, which the transaction has locked."""

    def __init__(self, tx: Tx, scope: ScopeRow, policy: Policy, now: int) -> None:
        self._tx = tx
        self._scope = scope
        self._policy = policy
        self._now = now

    def present_turn(self) -> float:
        """The place in the order of capture of something done right now."""
        return turn_after(records.last_seq(self._tx))

    def merge(self, claim: Claim, citation: Citation) -> Merged:
        """Take a claim in. It retracts a fact, or repeats one, or else is set against those that it contradicts."""
        claim = replace(claim, entity=entity_of(claim.entity, citation.speaker, self._scope.labels))
        statement = Statement(claim=claim, citation=citation, turn=citation.episode or self.present_turn())
        related = self._related(claim)
        if claim.retracts:
            return self._retract(statement, related)

        same = [fact for fact in related if compare.is_same(claim, fact)]
        if held := _in_states(same, HELD):
            return self._confirm(statement, held[0])

        rivals = [fact for fact in related if fact not in same and compare.is_rival(claim, fact)]
        return self._contest(statement, same, rivals)

    def _related(self, claim: Claim) -> list[RecordRow]:
        """Every version of the entity's facts that has the claim's wording or attribute, or that it names."""
        scope_id = self._scope.id
        found = records.facts_worded(self._tx, scope_id, claim.entity, compare.wording_digest(claim.text))
        if claim.attribute:
            attributes = [claim.attribute, OPPOSITES.get(claim.attribute, "")]
            found += records.facts_on(self._tx, scope_id, claim.entity, attributes)
        if named := [fact_id for fact_id in (claim.replaces, claim.same_as) if fact_id]:
            found += [fact for fact in records.by_ids(self._tx, scope_id, named) if fact.entity == claim.entity]
        unexpired = {fact for fact in found if not fact.expired(self._now)}
        return sorted(unexpired, key=lambda fact: fact.seq, reverse=True)

    def _contest(self, statement: Statement, same: list[RecordRow], rivals: list[RecordRow]) -> Merged:
        """Place a statement that no held fact makes already."""
        held = _in_states(rivals, HELD)
        ended = _in_states(same + rivals, ENDED)
        verdicts = [compare.verdict(statement, fact, self._policy) for fact in held]

        # It arrives late, and a version that has since ended came after it.
        later = [fact for fact in ended if compare.order(statement, fact, self._policy) is Order.OLDER]
        if later and (not held or verdicts[0] is Verdict.LOSES):
            return self._file_in_history(statement, later[0], repeats_it=later[0] in same)
        if not held:
            return self._add(statement, kin=ended[0] if ended else None)
        if Verdict.LOSES in verdicts:
            return self._file_in_history(statement, held[verdicts.index(Verdict.LOSES)], repeats_it=False)
        if Verdict.TIES in verdicts:
            return self._dispute(statement, held[verdicts.index(Verdict.TIES)], same)
        return self._replace(statement, held)

    def _add(self, statement: Statement, *, kin: RecordRow | None) -> Merged:
        return Merged(Change.ADDED, self._insert(statement, self._draft(statement, "live", kin)))

    def _confirm(self, statement: Statement, fact: RecordRow) -> Merged:
        claim, citation, turn = statement
        is_new_source = self._cite(statement, fact)
        if not is_new_source and citation.episode:  # The same message, read again.
            return Merged(Change.NONE, fact)
        changes = _stronger_of_both(statement, fact)
        if is_new_source:
            changes["confidence"] = self._raised(max(fact.confidence or 0, claim.confidence))
        change = Change.CONFIRMED
        if compare.order(statement, fact, self._policy) is Order.NEWER:
            changes.update(state="live", confirmed_at=citation.at, turn=turn, faded_at=None)
            if self._close_disputes(fact, "the other value was confirmed"):
                change = Change.SETTLED
        return Merged(change, self._update(fact, **changes))

    def _replace(self, statement: Statement, held: Sequence[RecordRow]) -> Merged:
        old = held[0]
        confidence = statement.claim.confidence
        if trust(statement.citation.source) == trust(old.source):
            confidence = self._raised(confidence)
        start = max(statement.holds_from, old.valid_from or 0)
        draft = self._draft(statement, "live", old)._replace(
            confidence=confidence, pinned=int(old.pinned or statement.claim.pinned), valid_from=start, replaces=old.id
        )
        fact = self._insert(statement, draft)
        for rival in held:
            self.end(rival, "superseded", start, f"replaced by {fact.id}")
        self._close_disputes(fact, f"replaced by {fact.id}")
        return Merged(Change.REPLACED, fact)

    def _file_in_history(self, statement: Statement, winner: RecordRow, *, repeats_it: bool) -> Merged:
        """Keep a statement that lost. An old one takes its place in the timeline; a less trusted one never held."""
        if repeats_it and statement.citation.at >= (winner.valid_from or 0):
            self._cite(statement, winner)
            return Merged(Change.HISTORY, winner)
        until = statement.holds_from
        if compare.order(statement, winner, self._policy) is Order.OLDER:
            until = self._make_room(records.versions(self._tx, winner), statement.holds_from)
        fact = self._insert(statement, self._draft(statement, "superseded", winner)._replace(valid_to=until))
        self._log("filed", f"older or less trusted than {winner.id}", fact)
        return Merged(Change.HISTORY, fact)

    def _make_room(self, versions: Sequence[RecordRow], start: int) -> int:
        """Cut short the versions that held at `start`, and return when the gap ends: at `start`, if there is none."""
        spanning = [version for version in versions if _held_at(version, start)]
        if any(_was_confirmed_since(version, start) for version in spanning):
            return start
        for version in spanning:
            self._update(version, valid_to=start)
        later_starts = [version.valid_from for version in versions if (version.valid_from or 0) > start]
        old_ends = [version.valid_to for version in spanning]
        return min(filter(None, later_starts + old_ends), default=start)

    def _dispute(self, statement: Statement, fact: RecordRow, same: Sequence[RecordRow]) -> Merged:
        doubt = self._policy.conflict_confidence
        self._update(fact, confidence=doubt)
        if challengers := _in_states(same, ["disputed"]):  # The conflict is open already.
            self._cite(statement, challengers[0])
            return Merged(Change.NONE, challengers[0])
        draft = self._draft(statement, "disputed", fact)._replace(confidence=doubt, replaces=fact.id)
        challenger = self._insert(statement, draft)
        self._log("disputed", f"conflicts with {fact.id}", challenger)
        return Merged(Change.DISPUTED, challenger)

    def _retract(self, statement: Statement, related: Sequence[RecordRow]) -> Merged:
        meant = [fact for fact in related if compare.is_retracted_by(statement.claim, fact)]
        if not meant:
            return self._retract_unknown(statement)
        as_correction = statement._replace(claim=replace(statement.claim, correction=True))
        result = Merged(Change.NONE, meant[0])
        for fact in meant:
            if fact.state in ENDED or compare.verdict(as_correction, fact, self._policy) is Verdict.LOSES:
                continue
            self._cite(statement, fact)
            withdrawn = self.withdraw(fact, at=statement.citation.at, turn=statement.turn, reason="no longer true")
            result = Merged(Change.RETRACTED, withdrawn)
        return result

    def _retract_unknown(self, statement: Statement) -> Merged:
        """Something has ended that was never known. It is kept, so that a late import can't bring it in as current."""
        claim, citation, _ = statement
        if claim.attribute == "likes" and is_negated(claim.text):  # Having gone off something is itself a taste.
            return self.merge(replace(claim, attribute="dislikes", retracts=False), citation)
        draft = self._draft(statement, "retracted", None)._replace(valid_from=citation.at, valid_to=citation.at)
        return Merged(Change.HISTORY, self._insert(statement, draft))

    def end(self, fact: RecordRow, state: State, at: int, reason: str) -> RecordRow:
        """Supersede or retract a fact. A disputed one never held, so it ends where it began."""
        self._log(state, reason, fact)
        until = fact.valid_from if fact.state == "disputed" else max(at, fact.valid_from or at)
        return self._update(fact, state=state, valid_to=until)

    def withdraw(self, fact: RecordRow, *, at: int, turn: float, reason: str) -> RecordRow:
        """Retract a fact. If it was one side of a conflict, the other stands."""
        retracted = self.end(fact, "retracted", at, reason)
        retracted = self._update(retracted, confirmed_at=at, turn=turn)  # So that an older statement can't undo it.
        self.settle(fact)
        return retracted

    def settle(self, gone: RecordRow) -> None:
        """End the conflict, if any, that a retracted or deleted fact was one side of."""
        rest = [version for version in records.versions(self._tx, gone) if version.state not in ENDED]
        if len(rest) == 1 and "disputed" in (gone.state, rest[0].state):
            confidence = max(rest[0].confidence or 0, self._policy.min_confidence)
            self._update(rest[0], state="live", confidence=confidence)

    def reinstate(self, fact: RecordRow, *, confidence: float, reason: str) -> RecordRow:
        """Make a version the one that holds from now on. An ended one is copied, so that the timeline stays true."""
        for rival in self._open_rivals(fact):
            self.end(rival, "superseded", self._now, reason)
        citations = [Citation.direct(fact.text, self._now, reason)]
        if fact.state in ENDED:
            citations = [*records.citations_of(self._tx, [fact.seq]), *citations]
            fact = store(self._tx, self._scope, fact._replace(id=record_id(), valid_from=self._now, valid_to=None))
        fact = self._update(
            fact,
            state="live",
            valid_from=self._now if fact.state == "disputed" else fact.valid_from,
            confidence=confidence,
            confirmed_at=self._now,
            turn=self.present_turn(),
            faded_at=None,
        )
        records.add_citations(self._tx, [citation._replace(record=fact.seq) for citation in citations])
        return fact

    def _open_rivals(self, fact: RecordRow) -> list[RecordRow]:
        """The fact's other versions, and other values of its one-valued attribute, that have not ended."""
        found = records.versions(self._tx, fact)
        if fact.single and fact.attribute:
            same_attribute = records.facts_on(self._tx, self._scope.id, fact.entity or "", [fact.attribute])
            found += [other for other in same_attribute if other.single]
        return [other for other in dict.fromkeys(found) if other.state not in ENDED and other.id != fact.id]

    def message_edited(self, old: RecordRow, new: RecordRow) -> None:
        """Retire a message's old version, and the facts that only its removed words supported."""
        self._update(old, state="superseded", valid_to=new.at)
        citing = {citation.record for citation in records.citations_from(self._tx, [old.seq])}
        for record in records.by_seqs(self._tx, self._scope.id, citing).values():
            citations = [_carried_over(citation, old, new) for citation in records.citations_of(self._tx, [record.seq])]
            records.replace_citations(self._tx, record.seq, citations)
            unsupported = all(citation.episode == old.seq for citation in citations)
            if unsupported and record.kind == "fact" and record.state in HELD:
                self.end(record, "retracted", new.at, "its message was edited")
        scopes.renew_brief(self._tx, self._scope)

    def revive_mentioned(self, messages: Sequence[RecordRow]) -> None:
        """A dormant fact wakes when the user brings it up, though only saying it again confirms it."""
        user_text = " ".join(message.text[:_MESSAGE_CHARS] for message in messages if message.source == "user")
        confidence = max(self._policy.conflict_confidence, self._policy.dormant_below)
        for fact in records.facts_in(self._tx, self._scope.id, ["dormant"]):
            if mentions(user_text, fact.value or fact.text):
                self._update(fact, state="live", confidence=confidence, faded_at=self._now)
                self._log("revived", "the user mentioned it", fact)

    def _close_disputes(self, winner: RecordRow, reason: str) -> bool:
        """End the fact's challengers. Returns whether it had any."""
        losers = _in_states(records.versions(self._tx, winner), ["disputed"])
        for loser in losers:
            self.end(loser, "superseded", self._now, reason)
        return bool(losers)

    def _draft(self, statement: Statement, state: State, kin: RecordRow | None) -> RecordRow:
        """The row for a statement, as a version of the fact `kin` if there is one."""
        claim, citation, turn = statement
        own_id = record_id()
        return RecordRow(
            id=own_id,
            scope=self._scope.id,
            kind="fact",
            text=claim.text,
            source=citation.source,
            at=citation.at,
            state=state,
            session=citation.session,
            speaker=citation.speaker,
            digest=compare.wording_digest(claim.text),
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
            turn=turn,
        )

    def _insert(self, statement: Statement, draft: RecordRow) -> RecordRow:
        fact = store(self._tx, self._scope, draft)
        records.add_citations(self._tx, [statement.citation._replace(record=fact.seq)])
        return fact

    def _update(self, record: RecordRow, **columns: object) -> RecordRow:
        return records.update(self._tx, self._scope, record, **columns)

    def _cite(self, statement: Statement, fact: RecordRow) -> bool:
        """Add the statement to a fact's sources. Returns False if it is one already."""
        citation = statement.citation._replace(record=fact.seq)
        if any(_is_same_source(old, citation) for old in records.citations_of(self._tx, [fact.seq])):
            return False
        records.add_citations(self._tx, [citation])
        return True

    def _log(self, action: str, reason: str, fact: RecordRow) -> None:
        logs.add_event(
            self._tx,
            self._scope.id,
            at=self._now,
            action=action,
            reason=reason,
            session=fact.session,
            record_id=fact.id,
        )

    def _raised(self, confidence: float) -> float:
        return round(min(confidence + self._policy.confirmation_gain, 1), compare.CONFIDENCE_DIGITS)


def _in_states(facts: Sequence[RecordRow], states: Sequence[str]) -> list[RecordRow]:
    return [fact for fact in facts if fact.state in states]


def _stronger_of_both(statement: Statement, fact: RecordRow) -> dict[str, object]:
    """The columns in which a fact gains from being stated again."""
    claim = statement.claim
    expires_at = None  # If either has no end, the fact has none.
    if fact.expires_at is not None and claim.expires_at is not None:
        expires_at = max(fact.expires_at, claim.expires_at)
    changes: dict[str, object] = {
        "importance": max(fact.importance, claim.importance),
        "pinned": int(fact.pinned or claim.pinned),
        "source": max(fact.source, statement.citation.source, key=trust),
        "expires_at": expires_at,
    }
    if claim.attribute and not fact.attribute:
        changes.update(attribute=claim.attribute, value=claim.value or claim.text, single=int(claim.single))
    return changes


def _held_at(version: RecordRow, time: int) -> bool:
    has_begun = (version.valid_from or 0) <= time
    return has_begun and (not version.valid_to or time < version.valid_to)


def _was_confirmed_since(version: RecordRow, time: int) -> bool:
    """A retracted version's `confirmed_at` is the time of its retraction, which confirms nothing."""
    return version.state != "retracted" and (version.confirmed_at or 0) >= time


def _is_same_source(old: Citation, new: Citation) -> bool:
    if new.message_id:
        return (old.session, old.message_id) == (new.session, new.message_id)
    return old == new


def _carried_over(citation: Citation, old: RecordRow, new: RecordRow) -> Citation:
    """The citation, moved to the message's new version if its quote is still there."""
    if citation.episode == old.seq and normalise(citation.quote) in normalise(new.text):
        return citation._replace(episode=new.seq)
    return citation
