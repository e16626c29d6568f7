"""Merging a statement into a scope's facts. All of it runs inside the caller's transaction."""

import json
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

from ..._core.attributes import OPPOSITES, gist, is_negated
from ..._core.labels import Labels
from ..._core.policy import Policy
from ..._core.records import State, trust
from ..._core.rows import Citation, Claim, RecordRow, record_id
from ..._core.terms import mentions
from ..._core.text import digest, normalise, one_line
from ..._core.times import DAY, span
from ..._db import logs, records, scopes
from ..._db.base import Tx
from ..._db.scopes import ScopeRow
from ..indexing import store

HELD = ("live", "dormant")
ENDED = ("superseded", "retracted")
_EXACT = ("location", "allergy", "avoids", "uses")
Order = Literal["newer", "older", "unclear"]
_IN_A_YEAR = re.compile(r"\bin (?:\w+ )?(?:19|20)\d\d\b(?!.{0,80}\b(?:still|since)\b)")
_LONG_AGO = 2 * 365 * DAY
Change = Literal["added", "confirmed", "replaced", "retracted", "disputed", "settled", "history", "none"]


class Merged(NamedTuple):
    change: Change
    fact: RecordRow


class _Statement(NamedTuple):
    claim: Claim
    citation: Citation
    turn: float


def entity_of(entity: str, speaker: str | None, scope: Labels) -> str:
    """Whom a fact is about. "user" is the speaker, who keeps their own name where a scope has several."""
    name = one_line(entity).casefold()
    if name in ("user", "the user", "i", "me", ""):
        name = (speaker or "user").casefold()
    return "user" if name == scope[-1].casefold() else name


class Ledger:
    def __init__(self, tx: Tx, head: ScopeRow, policy: Policy, now: int) -> None:
        self._policy, self._now, self._tx, self._head = policy, now, tx, head

    def present(self) -> float:
        """The place in the order of capture of something done right now."""
        return records.last_seq(self._tx) + 0.5

    def merge(self, claim: Claim, citation: Citation) -> Merged:
        claim = replace(claim, entity=entity_of(claim.entity, citation.speaker, self._head.labels))
        said = _Statement(claim, citation, citation.episode or self.present())
        related = self._related(claim)
        if claim.retracts:
            return self._retract(said, related)
        same = [fact for fact in related if _is_same(claim, fact)]
        rivals = [fact for fact in related if fact not in same and _is_rival(claim, fact)]
        held = [fact for fact in rivals if fact.state in HELD]
        if standing := next((fact for fact in same if fact.state in HELD), None):
            return self._confirm(said, standing)
        overtaken = [fact for fact in same + rivals if fact.state in ENDED and self._order(said, fact) == "older"]
        if overtaken and (not held or self._verdict(said, held[0]) == "loses"):
            return self._file(said, next((fact for fact in overtaken if fact in same), overtaken[0]), same)
        if not held:
            ended = next((fact for fact in same + rivals if fact.state in ENDED), None)
            return Merged("added", self._insert(said, "live", ended))
        verdicts = [self._verdict(said, fact) for fact in held]
        if "loses" in verdicts:
            return self._file(said, held[verdicts.index("loses")], [])
        if "ties" in verdicts:
            return self._dispute(said, held[verdicts.index("ties")], same)
        return self._replace(said, held)

    def end(self, fact: RecordRow, state: State, at: int, reason: str) -> RecordRow:
        self.note(state, reason, fact)
        until = fact.valid_from if fact.state == "disputed" else max(at, fact.valid_from or at)
        return records.update(self._tx, self._head, fact, state=state, valid_to=until)

    def close_disputes(self, winner: RecordRow, reason: str) -> bool:
        losers = [each for each in records.versions(self._tx, winner) if each.state == "disputed"]
        for loser in losers:
            self.end(loser, "superseded", self._now, reason)
        return bool(losers)

    def message_edited(self, old: RecordRow, new: RecordRow) -> None:
        """Retire a message's old version, and the facts that only its removed words supported."""
        records.update(self._tx, self._head, old, state="superseded", valid_to=new.at)
        cited = records.citations_from(self._tx, [old.seq])
        for fact in records.by_seqs(self._tx, self._head.id, {citation.record for citation in cited}).values():
            citations = [
                citation._replace(episode=new.seq)
                if citation.episode == old.seq and normalise(citation.quote) in normalise(new.text)
                else citation
                for citation in records.citations_of(self._tx, [fact.seq])
            ]
            records.replace_citations(self._tx, fact.seq, citations)
            if (
                fact.kind == "fact"
                and fact.state in HELD
                and all(citation.episode == old.seq for citation in citations)
            ):
                self.end(fact, "retracted", new.at, "its message was edited")
        scopes.renew_brief(self._tx, self._head)

    def note(self, action: str, reason: str, fact: RecordRow) -> None:
        logs.add_event(self._tx, self._head.id, self._now, action, reason, fact.session, fact.id)

    def _related(self, claim: Claim) -> list[RecordRow]:
        tx, scope = self._tx, self._head.id
        found = records.facts_worded(tx, scope, claim.entity, digest(gist(claim.text)))
        if claim.attribute:
            found += records.facts_on(tx, scope, claim.entity, [claim.attribute, OPPOSITES.get(claim.attribute, "")])
        if named := [name for name in (claim.replaces, claim.same_as) if name]:
            found += (fact for fact in records.by_ids(tx, scope, named) if fact.entity == claim.entity)
        return sorted({fact for fact in found if not fact.expired(self._now)}, key=lambda fact: -fact.seq)

    def _order(self, said: _Statement, fact: RecordRow) -> Order:
        at, then, turn = said.citation.at, fact.confirmed_at or fact.at, fact.turn or 0
        if said.turn == turn and said.citation.episode:  # One message says both.
            return "newer" if said.claim.correction else "unclear"
        if (
            not _is_same(said.claim, fact)
            and _IN_A_YEAR.search(said.claim.quote)
            and (said.claim.valid_from or at) < then - _LONG_AGO
        ):
            return "older"  # "I moved to Porto in 2010" is history, if the user has lived elsewhere since.
        if (at, said.turn) >= (then, turn):
            return "newer"
        # Dated earlier but captured later, and by so little that two clocks could simply differ.
        return "unclear" if said.turn >= turn and then - at <= span(self._policy.order_tolerance) else "older"

    def _verdict(self, said: _Statement, fact: RecordRow) -> Literal["wins", "loses", "ties"]:
        mine, theirs = trust(said.citation.source), trust(fact.source)
        if said.claim.correction and said.citation.source == "user":
            mine = max(mine, theirs)  # The user may correct what the application wrote.
        if mine != theirs:
            return "wins" if mine > theirs else "loses"
        order = self._order(said, fact)
        if order != "unclear":
            return "wins" if order == "newer" else "loses"
        stronger = round((fact.confidence or 0) - said.claim.confidence, 6) > self._policy.conflict_margin
        return "loses" if stronger else "ties"

    def _insert(self, said: _Statement, state: State, kin: RecordRow | None, **columns: object) -> RecordRow:
        claim, citation, turn = said
        own_id = record_id()
        row = RecordRow(
            id=own_id,
            scope=self._head.id,
            kind="fact",
            text=claim.text,
            source=citation.source,
            at=citation.at,
            state=state,
            session=citation.session,
            speaker=citation.speaker,
            digest=digest(gist(claim.text)),
            importance=claim.importance,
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
            valid_from=min(claim.valid_from or citation.at, citation.at),
            confirmed_at=citation.at,
            turn=turn,
        )
        row = store(self._tx, self._head, RecordRow(**{**row._asdict(), **columns}))
        records.add_citations(self._tx, [citation._replace(record=row.seq)])
        return row

    def _cite(self, said: _Statement, fact: RecordRow) -> bool:
        """Add the statement to a fact's sources, unless it is one already."""
        citation = said.citation._replace(record=fact.seq)
        for old in records.citations_of(self._tx, [fact.seq]):
            if old == citation or (
                citation.message_id and (old.session, old.message_id) == (citation.session, citation.message_id)
            ):
                return False
        records.add_citations(self._tx, [citation])
        return True

    def _confirm(self, said: _Statement, fact: RecordRow) -> Merged:
        claim, citation, turn = said
        fresh = self._cite(said, fact)
        if not fresh and citation.episode:
            return Merged("none", fact)
        changes: dict[str, object] = {
            "confidence": self._raised(max(fact.confidence or 0, claim.confidence)) if fresh else fact.confidence,
            "importance": max(fact.importance, claim.importance),
            "pinned": int(fact.pinned or claim.pinned),
            "source": max(fact.source, citation.source, key=trust),
            "expires_at": fact.expires_at and claim.expires_at and max(fact.expires_at, claim.expires_at),
        }
        if claim.attribute and not fact.attribute:
            changes |= {"attribute": claim.attribute, "value": claim.value or claim.text, "single": int(claim.single)}
        settled = False
        if self._order(said, fact) == "newer":
            changes |= {"state": "live", "confirmed_at": citation.at, "turn": turn, "faded_at": None}
            settled = self.close_disputes(fact, "the other value was confirmed")
        return Merged("settled" if settled else "confirmed", records.update(self._tx, self._head, fact, **changes))

    def _replace(self, said: _Statement, held: Sequence[RecordRow]) -> Merged:
        old = held[0]
        equal_trust = trust(said.citation.source) == trust(old.source)
        start = max(min(said.claim.valid_from or said.citation.at, said.citation.at), old.valid_from or 0)
        fact = self._insert(
            said,
            "live",
            old,
            confidence=self._raised(said.claim.confidence) if equal_trust else said.claim.confidence,
            pinned=int(old.pinned or said.claim.pinned),
            valid_from=start,
            replaces=old.id,
        )
        for rival in held:
            self.end(rival, "superseded", start, f"replaced by {fact.id}")
        self.close_disputes(fact, f"replaced by {fact.id}")
        return Merged("replaced", fact)

    def _file(self, said: _Statement, winner: RecordRow, same: Sequence[RecordRow]) -> Merged:
        """Put a statement that lost into history. An old one takes its place in the timeline."""
        if winner in same and said.citation.at >= (winner.valid_from or 0):
            self._cite(said, winner)
            return Merged("history", winner)
        start = stop = min(said.claim.valid_from or said.citation.at, said.citation.at)
        if self._order(said, winner) == "older":
            versions = records.versions(self._tx, winner)
            spanning = [each for each in versions if (each.valid_from or 0) <= start < (each.valid_to or start + 1)]
            if all((each.confirmed_at or 0) < start or each.state == "retracted" for each in spanning):
                later = [each.valid_from for each in versions if (each.valid_from or 0) > start]
                stop = min(filter(None, later + [each.valid_to for each in spanning]), default=start)
                for each in spanning:
                    records.update(self._tx, self._head, each, valid_to=start)
        fact = self._insert(said, "superseded", winner, valid_to=stop)
        self.note("filed", f"older or less trusted than {winner.id}", fact)
        return Merged("history", fact)

    def _dispute(self, said: _Statement, fact: RecordRow, same: Sequence[RecordRow]) -> Merged:
        doubt = self._policy.conflict_confidence
        records.update(self._tx, self._head, fact, confidence=doubt)
        if challenger := next((each for each in same if each.state == "disputed"), None):
            self._cite(said, challenger)
            return Merged("none", challenger)
        challenger = self._insert(said, "disputed", fact, confidence=doubt, replaces=fact.id)
        self.note("disputed", f"conflicts with {fact.id}", challenger)
        return Merged("disputed", challenger)

    def _retract(self, said: _Statement, related: Sequence[RecordRow]) -> Merged:
        claim, citation, turn = said
        meant = [
            fact
            for fact in related
            if fact.id == claim.replaces or (fact.attribute == claim.attribute and _is_meant(claim, fact))
        ]
        result = Merged("none", meant[0]) if meant else self._note_ending(said)
        firmly = said._replace(claim=replace(claim, correction=True))
        for fact in meant:
            if fact.state not in ENDED and self._verdict(firmly, fact) != "loses":
                self._cite(said, fact)
                result = Merged("retracted", self.withdraw(fact, citation.at, turn, "no longer true"))
        return result

    def withdraw(self, fact: RecordRow, at: int, turn: float, reason: str) -> RecordRow:
        """Retract a fact. If it was one side of a conflict, the other stands."""
        retracted = records.update(
            self._tx, self._head, self.end(fact, "retracted", at, reason), confirmed_at=at, turn=turn
        )
        self.settle(fact)
        return retracted

    def settle(self, gone: RecordRow) -> None:
        """End the conflict, if any, that a retracted or deleted fact was one side of."""
        rest = [each for each in records.versions(self._tx, gone) if each.state not in ENDED]
        if len(rest) == 1 and "disputed" in (gone.state, rest[0].state):
            confidence = max(rest[0].confidence or 0, self._policy.min_confidence)
            records.update(self._tx, self._head, rest[0], state="live", confidence=confidence)

    def revive_mentioned(self, messages: Sequence[RecordRow]) -> None:
        """A dormant fact wakes when the user brings it up, though only saying it again confirms it."""
        said = " ".join(message.text[:20_000] for message in messages if message.source == "user")
        for fact in records.facts_in(self._tx, self._head.id, ["dormant"]):
            if mentions(said, fact.value or fact.text):
                confidence = max(self._policy.conflict_confidence, self._policy.dormant_below)
                records.update(self._tx, self._head, fact, state="live", confidence=confidence, faded_at=self._now)
                self.note("revived", "the user mentioned it", fact)

    def _note_ending(self, said: _Statement) -> Merged:
        """Something has ended that was never known. It is kept, so that a late import can't bring it in as current."""
        claim = said.claim
        if claim.attribute == "likes" and is_negated(claim.text):  # Having gone off something is itself a taste.
            return self.merge(replace(claim, attribute="dislikes", retracts=False), said.citation)
        return Merged(
            "history", self._insert(said, "retracted", None, valid_from=said.citation.at, valid_to=said.citation.at)
        )

    def _raised(self, confidence: float) -> float:
        return round(min(confidence + self._policy.confirmation_gain, 1), 6)


def _is_same(claim: Claim, fact: RecordRow) -> bool:
    value = claim.value or claim.text
    if fact.attribute == claim.attribute and gist(fact.value or "") == gist(value):
        return True
    if fact.id == claim.same_as:  # The model's word is taken for a paraphrase, but not where a slot's value differs.
        differs = fact.single and not (mentions(fact.text, value) or mentions(claim.text, fact.value or ""))
        figures = re.findall(r"\d+", value) == re.findall(r"\d+", fact.value or "")
        return figures and not differs and is_negated(fact.text) == is_negated(claim.text)
    return fact.digest == digest(gist(claim.text)) and (
        not claim.attribute or fact.attribute in (None, claim.attribute)
    )


def _is_rival(claim: Claim, fact: RecordRow) -> bool:
    if fact.id == claim.replaces:
        return True
    if fact.attribute == OPPOSITES.get(claim.attribute or "", ""):
        return gist(fact.value or "") == gist(claim.value or "")
    return bool(claim.attribute and fact.attribute == claim.attribute and claim.single and fact.single)


def _is_meant(retraction: Claim, fact: RecordRow) -> bool:
    """Part of a value will do ("cat" for "a cat named Tom"), except where it is another thing ("York", "oil")."""
    value = retraction.value or retraction.text
    if fact.attribute in _EXACT and fact.value != fact.text:
        return gist(fact.value or "") == gist(value)
    return mentions(fact.value or "", value)
