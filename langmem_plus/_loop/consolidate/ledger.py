"""Merging statements into a scope's facts. All of it runs inside the caller's transaction."""

import json
from collections.abc import Sequence
from dataclasses import replace
from enum import Enum, auto
from typing import NamedTuple

from ..._core.attributes import KNOWN, OPPOSITES, entity_of, is_negated
from ..._core.entities import NAMES, USER, KnownEntity, names_of
from ..._core.records import trust
from ..._core.rows import Citation, Claim, RecordRow
from ..._core.terms import mentions
from ..._core.wording import says_the_same, wording_digest
from ..._db import candidates, records, scopes
from . import compare, timeline, waiting
from .compare import Order, Statement, Verdict
from .versions import ENDED, HELD, OPEN, Versions

__all__ = ["ENDED", "HELD", "Change", "Ledger", "Merged"]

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
    SCHEDULED = auto()  # It takes effect on a later date.
    PENDING = auto()  # It waits for approval.
    NONE = auto()


class Merged(NamedTuple):
    change: Change
    fact: RecordRow


class Ledger(Versions):
    """The facts of one scope, which the transaction has locked."""

    def merge(self, claim: Claim, citation: Citation) -> Merged:
        """Take a claim in. It waits, or retracts a fact, or repeats one, or is set against those it contradicts."""
        self.catch_up()
        claim = replace(claim, entity=self._known(self._entity(claim, citation), claim.data.get(NAMES, ())).key)
        merged = self._place(Statement(claim=claim, citation=citation, turn=citation.episode or self.present_turn()))
        # What is read late may have begun, or be over, already.
        return merged._replace(fact=self._reread(merged.fact)) if self.catch_up() else merged

    def catch_up(self) -> bool:
        """Make the changes whose time has come, in their order. Returns whether there were any."""
        changed = False
        while fact := records.next_to_change(self.tx, self.scope.id, self.now):
            changed = True
            if fact.state == "scheduled":
                start = Citation.direct(fact.text, fact.valid_from or fact.at, "schedule")._replace(source=fact.source)
                self.log("began", "its date has come", fact)
                self.admit(fact, start)
            else:
                timeline.run_out(self, fact)
        if changed:
            scopes.renew_brief(self.tx, self.scope)
        return changed

    def admit(self, record: RecordRow, citation: Citation) -> RecordRow:
        """Merge a scheduled or pending fact as if it were stated with this citation. Returns what came of it."""
        statement = Statement(waiting.claim_of(record), citation, turn=self.present_turn(), waiting=record)
        merged = self._place(statement)
        if merged.fact.id != record.id:  # It repeated or retracted another fact, which now has its sources.
            self.update(record, state="retracted", valid_to=record.valid_from)
        return merged.fact

    def _reread(self, fact: RecordRow) -> RecordRow:
        return records.by_seqs(self.tx, self.scope.id, [fact.seq])[fact.seq]

    def _entity(self, claim: Claim, citation: Citation) -> str:
        speaker = None if citation.source == "tool" else citation.speaker  # A tool reports on others.
        entity = entity_of(claim.entity, speaker, self.scope.labels)
        if entity in (label.casefold() for label in self.scope.labels):
            # A label may name a project. It names the user if that is what they are known to be called.
            names = _in_states(records.facts_on(self.tx, self.scope.id, [USER], ["name", "nickname"]), HELD)
            if any(mentions(name.value or "", entity) for name in names):
                return "user"
        return entity

    def _known(self, entity: str, other_names: Sequence[str] = ()) -> KnownEntity:
        if entity == USER:
            return KnownEntity(key=USER)
        return records.named_entities(self.tx, self.scope.id).resolve(entity, other_names)

    def _place(self, statement: Statement) -> Merged:
        claim = statement.claim
        related = self._related(statement)
        same = [fact for fact in related if compare.is_same(claim, fact)]
        rivals = [fact for fact in related if fact not in same and compare.is_rival(claim, fact)]
        rivals = rivals or _only_value_corrected(claim, related, same)
        held = _in_states(same, HELD)

        if waiting.must_wait(statement, same):
            return Merged(Change.PENDING, waiting.hold(self, statement, same))
        if claim.retracts:
            return self._retract(statement, related)
        if statement.lies_ahead and not held:
            return Merged(Change.SCHEDULED, timeline.schedule(self, statement, same, rivals))
        for fact in _in_states(rivals, ["scheduled"]):
            if fact.id == claim.replaces:
                self.end(fact, "retracted", statement.citation.at, "called off before it began")
        if held:
            return self._confirm_in_place_of(statement, held[0], _in_states(rivals, HELD))
        return self._contest(statement, same, rivals)

    def _related(self, statement: Statement) -> list[RecordRow]:
        """Every version of the entity's facts that has the claim's wording or attribute, and the facts it names."""
        claim, scope_id = statement.claim, self.scope.id
        found = records.facts_worded(self.tx, scope_id, claim.entity, wording_digest(claim.text))
        if claim.attribute:
            found += self._of_attribute(statement, claim.attribute)
        if named := [fact_id for fact_id in (claim.replaces, claim.same_as) if fact_id]:
            found += [fact for fact in records.by_ids(self.tx, scope_id, named) if compare.may_name(statement, fact)]
        unexpired = {fact for fact in found if not fact.expired(self.now) and fact != statement.waiting}
        return sorted(unexpired, key=lambda fact: fact.seq, reverse=True)

    def _of_attribute(self, statement: Statement, attribute: str) -> list[RecordRow]:
        claim, scope_id = statement.claim, self.scope.id
        entities = self._known(claim.entity).spellings
        attributes = [attribute, OPPOSITES.get(attribute, "")]
        if claim.retracts or claim.correction:  # These may mean a value that they give in part, or not at all.
            return records.facts_on(self.tx, scope_id, entities, attributes)
        found = candidates.with_value(self.tx, scope_id, entities, attributes, claim.value or claim.text)
        if claim.single:
            found += candidates.one_valued(self.tx, scope_id, entities, attribute, statement.citation.at)
        return found

    def _confirm_in_place_of(self, statement: Statement, fact: RecordRow, rivals: Sequence[RecordRow]) -> Merged:
        """The new value may be known already, and the fact that it replaces must end all the same."""
        merged = self._confirm(statement, fact)
        for rival in rivals:
            if rival.id == statement.claim.replaces and compare.verdict(statement, rival, self.policy) is Verdict.WINS:
                self.end(rival, "superseded", statement.holds_from, f"replaced by {fact.id}")
                merged = merged._replace(change=Change.REPLACED)
        return merged

    def _contest(self, statement: Statement, same: list[RecordRow], rivals: list[RecordRow]) -> Merged:
        """Place a statement that no held fact makes already."""
        held = _in_states(rivals, HELD)
        ended = _in_states(same + rivals, ENDED)
        verdicts = [compare.verdict(statement, fact, self.policy) for fact in held]

        # It arrives late, and a version that has since ended came after it.
        later = [fact for fact in ended if compare.order(statement, fact, self.policy) is Order.OLDER]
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
        return Merged(Change.ADDED, self.insert(statement, self.draft(statement, "live", kin)))

    def _confirm(self, statement: Statement, fact: RecordRow) -> Merged:
        claim, citation = statement.claim, statement.citation
        is_new_source = self.cite(statement, fact)
        if not is_new_source and citation.episode:  # The same message, read again.
            return Merged(Change.NONE, fact)
        changes = _stronger_of_both(statement, fact)
        if is_new_source:
            changes["confidence"] = self._raised(max(fact.confidence or 0, claim.confidence))
        if not says_the_same(claim.text, fact.text):
            self.log("merged", "it was said again in other words, which why() shows", fact)
        change = Change.CONFIRMED
        if compare.order(statement, fact, self.policy) is Order.NEWER:
            changes.update(state="live", confirmed_at=citation.at, turn=statement.turn, faded_at=None)
            changes.update(timeline.new_dates(claim, fact))
            if self._close_disputes(fact, "the other value was confirmed"):
                change = Change.SETTLED
        return Merged(change, self.update(fact, **changes))

    def _replace(self, statement: Statement, held: Sequence[RecordRow]) -> Merged:
        old = held[0]
        confidence = statement.claim.confidence
        if trust(statement.citation.source) == trust(old.source):
            confidence = self._raised(confidence)
        start = max(statement.holds_from, old.valid_from or 0)
        draft = self.draft(statement, "live", old)._replace(
            confidence=confidence, pinned=int(old.pinned or statement.claim.pinned), valid_from=start, replaces=old.id
        )
        if statement.claim.valid_until is not None:
            draft = draft._replace(resumes=timeline.suspended_by(statement.claim, old))
        fact = self.insert(statement, draft)
        for rival in held:
            self.end(rival, "superseded", start, f"replaced by {fact.id}")
        self._close_disputes(fact, f"replaced by {fact.id}")
        return Merged(Change.REPLACED, fact)

    def _file_in_history(self, statement: Statement, winner: RecordRow, *, repeats_it: bool) -> Merged:
        """Keep a statement that lost. An old one takes its place in the timeline; a less trusted one never held."""
        if repeats_it and statement.citation.at >= (winner.valid_from or 0):
            self.cite(statement, winner)
            return Merged(Change.HISTORY, winner)
        until = statement.holds_from
        if compare.order(statement, winner, self.policy) is Order.OLDER:
            until = self._make_room(records.versions(self.tx, winner), statement.holds_from)
        fact = self.insert(statement, self.draft(statement, "superseded", winner)._replace(valid_to=until))
        self.log("filed", f"older or less trusted than {winner.id}", fact)
        return Merged(Change.HISTORY, fact)

    def _make_room(self, versions: Sequence[RecordRow], start: int) -> int:
        """Cut short the versions that held at `start`, and return when the gap ends: at `start`, if there is none."""
        spanning = [version for version in versions if _held_at(version, start)]
        if any(_was_confirmed_since(version, start) for version in spanning):
            return start
        for version in spanning:
            self.update(version, valid_to=start)
        later_starts = [version.valid_from for version in versions if (version.valid_from or 0) > start]
        old_ends = [version.valid_to for version in spanning]
        return min(filter(None, later_starts + old_ends), default=start)

    def _dispute(self, statement: Statement, fact: RecordRow, same: Sequence[RecordRow]) -> Merged:
        doubt = self.policy.conflict_confidence
        self.update(fact, confidence=doubt)
        if challengers := _in_states(same, ["disputed"]):  # The conflict is open already.
            self.cite(statement, challengers[0])
            return Merged(Change.NONE, challengers[0])
        draft = self.draft(statement, "disputed", fact)._replace(confidence=doubt, replaces=fact.id)
        challenger = self.insert(statement, draft)
        self.log("disputed", f"conflicts with {fact.id}", challenger)
        return Merged(Change.DISPUTED, challenger)

    def _retract(self, statement: Statement, related: Sequence[RecordRow]) -> Merged:
        meant = [fact for fact in related if compare.is_retracted_by(statement.claim, fact)]
        if not meant:
            return self._retract_unknown(statement)
        as_correction = statement._replace(claim=replace(statement.claim, correction=True))
        result = Merged(Change.NONE, meant[0])
        for fact in meant:
            if compare.verdict(as_correction, fact, self.policy) is Verdict.LOSES:
                continue
            if fact.state not in OPEN:
                timeline.keep_from_resuming(self, fact)
                continue
            self.cite(statement, fact)
            if statement.lies_ahead and fact.state in HELD:
                result = Merged(Change.SCHEDULED, timeline.schedule_end(self, fact, statement.holds_from))
                continue
            if statement.claim.valid_until is not None and fact.state in HELD:
                result = Merged(Change.RETRACTED, timeline.pause(self, fact, statement))
                continue
            withdrawn = self.withdraw(fact, at=statement.citation.at, turn=statement.turn, reason="no longer true")
            result = Merged(Change.RETRACTED, withdrawn)
        return result

    def _retract_unknown(self, statement: Statement) -> Merged:
        """Something has ended that was never known. It is kept, so that a late import can't bring it in as current."""
        claim, citation = statement.claim, statement.citation
        if claim.attribute == "likes" and is_negated(claim.text):  # Having gone off something is itself a taste.
            return self._place(statement._replace(claim=replace(claim, attribute="dislikes", retracts=False)))
        draft = self.draft(statement, "retracted", None)._replace(valid_from=citation.at, valid_to=citation.at)
        return Merged(Change.HISTORY, self.insert(statement, draft))

    def revive_mentioned(self, messages: Sequence[RecordRow]) -> None:
        """A dormant fact wakes when the user brings it up, though only saying it again confirms it."""
        user_text = " ".join(message.text[:_MESSAGE_CHARS] for message in messages if message.source == "user")
        confidence = max(self.policy.conflict_confidence, self.policy.dormant_below)
        for fact in records.facts_in(self.tx, self.scope.id, ["dormant"]):
            if mentions(user_text, fact.value or fact.text):
                self.update(fact, state="live", confidence=confidence, faded_at=self.now)
                self.log("revived", "the user mentioned it", fact)

    def _close_disputes(self, winner: RecordRow, reason: str) -> bool:
        """End the fact's challengers. Returns whether it had any."""
        losers = candidates.challengers(self.tx, winner)
        for loser in losers:
            self.end(loser, "superseded", self.now, reason)
        return bool(losers)

    def _raised(self, confidence: float) -> float:
        return round(min(confidence + self.policy.confirmation_gain, 1), compare.CONFIDENCE_DIGITS)


def _in_states(facts: Sequence[RecordRow], states: Sequence[str]) -> list[RecordRow]:
    return [fact for fact in facts if fact.state in states]


def _only_value_corrected(claim: Claim, related: Sequence[RecordRow], same: Sequence[RecordRow]) -> list[RecordRow]:
    """A correction that names no fact means the attribute's value, if there is just one and it is not a known list."""
    if not claim.correction or claim.replaces or not claim.attribute or claim.attribute in KNOWN:
        return []
    values = [fact for fact in _in_states(related, HELD) if fact.attribute == claim.attribute]
    return values if len(values) == 1 and values[0] not in same else []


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
    if statement.waiting:  # Approving or beginning is not the application's own statement.
        del changes["source"]
    if new_names := [name for name in claim.data.get(NAMES, ()) if name not in names_of(fact)]:
        changes["data"] = json.dumps(fact.details | {NAMES: [*names_of(fact), *new_names]}, ensure_ascii=False)
    if claim.attribute and not fact.attribute:
        changes.update(attribute=claim.attribute, value=claim.value or claim.text, single=int(claim.single))
    return changes


def _held_at(version: RecordRow, time: int) -> bool:
    has_begun = (version.valid_from or 0) <= time
    return has_begun and (not version.valid_to or time < version.valid_to)


def _was_confirmed_since(version: RecordRow, time: int) -> bool:
    """A retracted version's `confirmed_at` is the time of its retraction, which confirms nothing."""
    return version.state != "retracted" and (version.confirmed_at or 0) >= time
