"""Keeping a superseded or retracted fact from coming back through a message or a summary that still says it."""

from collections import defaultdict
from enum import IntEnum
from typing import NamedTuple

from ..._core.rows import Citation, RecordRow
from ..._core.terms import terms
from ..._core.text import normalise
from ..._db import records
from ..._db.base import Tx
from ..._db.scopes import ScopeRow
from .unapproved import Unapproved

_ENDED_OR_DOUBTED = ("superseded", "retracted", "disputed")
_UNAPPROVED = ("pending", "rejected")


class Standing(IntEnum):
    """How far something that was said still holds. The higher, the less."""

    CURRENT = 0
    CHANGED = 1  # It once held. It is given only on request, and marked.
    WITHDRAWN = 2  # It was disputed, edited away, withdrawn or not approved. It is never given.


class _Ended(NamedTuple):
    fact: RecordRow
    standing: Standing
    value_terms: set[str]
    citations: list[Citation]


class Outdated:
    """A scope's facts that no longer hold, with those of the personal scope that its messages also speak of."""

    def __init__(self, tx: Tx, scope_id: int, personal: ScopeRow | None = None) -> None:
        facts = records.facts_in(tx, scope_id, (*_ENDED_OR_DOUBTED, *_UNAPPROVED))
        if personal and personal.id != scope_id:
            facts += records.facts_in(tx, personal.id, _ENDED_OR_DOUBTED)
        self.disputed = [fact for fact in facts if fact.state == "disputed"]
        self._unapproved = Unapproved(tx, scope_id, [fact for fact in facts if fact.state in _UNAPPROVED])
        citations = defaultdict(list)
        for citation in records.citations_of(tx, [fact.seq for fact in facts]) if facts else ():
            citations[citation.record].append(citation)
        self._ended = {
            fact.seq: _Ended(
                fact=fact,
                standing=_standing(fact, citations[fact.seq]),
                value_terms=set(terms(fact.value or fact.text)),
                citations=citations[fact.seq],
            )
            for fact in facts
        }

    def __bool__(self) -> bool:
        return bool(self._ended)

    def of_fact(self, fact: RecordRow) -> Standing:
        return self._ended[fact.seq].standing if fact.seq in self._ended else Standing.CURRENT

    def of_passage(self, row: RecordRow, passage: str) -> Standing:
        """The standing of a part of a message or of a summary."""
        if row in self._unapproved:
            return Standing.WITHDRAWN
        said = set(terms(passage)) if self._ended else set()
        stating = (ended.standing for ended in self._ended.values() if _states(ended, row, passage, said))
        return max(stating, default=Standing.CURRENT)


def _standing(fact: RecordRow, citations: list[Citation]) -> Standing:
    # When the user says that something has ended, their words are cited at that moment.
    said_to_have_ended = len(citations) > 1 and citations[-1].at == fact.valid_to and citations[-1].episode is not None
    has_changed = fact.state == "superseded" or (fact.state == "retracted" and said_to_have_ended)
    return Standing.CHANGED if has_changed else Standing.WITHDRAWN


def _states(ended: _Ended, row: RecordRow, passage: str, said: set[str]) -> bool:
    """Whether a passage is quoted by the fact, or names its value in its time or in one of its sessions."""
    for citation in ended.citations:
        if citation.episode == row.seq and _overlap(normalise(citation.quote), normalise(passage)):
            return True
    if not ended.value_terms or not ended.value_terms <= said:
        return False
    until = ended.fact.valid_to
    return until is None or row.at <= until or any(citation.session == row.session for citation in ended.citations)


def _overlap(quote: str, passage: str) -> bool:
    return quote in passage or passage in quote
