"""Keeping a superseded or retracted fact from coming back through a message or a summary that still says it."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple

from ..._core.lru import Lru
from ..._core.process import PerProcess
from ..._core.rows import Citation, RecordRow
from ..._core.terms import terms
from ..._core.text import normalise
from ..._db import records
from ..._db.base import Tx
from ..._db.scopes import ScopeRow
from .unapproved import Unapproved

_ENDED_OR_DOUBTED = ("superseded", "retracted", "disputed")
_UNAPPROVED = ("pending", "rejected")
_CACHE_BYTES = 16 * 2**20
_BYTES_A_FACT = 2000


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
        self._found_by = _by_message_and_term(self._ended.values())

    def __len__(self) -> int:
        return len(self._ended)

    @property
    def has_unapproved(self) -> bool:
        return bool(self._unapproved)

    def of_fact(self, fact: RecordRow) -> Standing:
        return self._ended[fact.seq].standing if fact.seq in self._ended else Standing.CURRENT

    def of_passage(self, row: RecordRow, passage: str) -> Standing:
        """The standing of a part of a message or of a summary."""
        if row in self._unapproved:
            return Standing.WITHDRAWN
        if not self._ended:
            return Standing.CURRENT
        said = set(terms(passage))
        keys: list[int | str] = [row.seq, *said]
        suspects = [ended for key in keys for ended in self._found_by.get(key, ())]
        stating = (ended.standing for ended in suspects if _states(ended, row, passage, said))
        return max(stating, default=Standing.CURRENT)


@dataclass(frozen=True, kw_only=True)
class OutdatedCache:
    """Ended facts pile up over the years, so they are read again only when the scope's `brief` has been raised."""

    _cache: PerProcess[Lru[tuple[object, Outdated]]] = field(
        default_factory=lambda: PerProcess(lambda: Lru(_CACHE_BYTES)), init=False
    )

    def of(self, tx: Tx, scope: ScopeRow, personal: ScopeRow | None) -> Outdated:
        cache = self._cache.get()
        version = scope.brief, personal and (personal.token, personal.brief)
        cached_version, outdated = cache.get(scope.token) or (None, None)
        # The replies to an unapproved order are withheld too, and a new reply changes no fact.
        if outdated is None or cached_version != version or outdated.has_unapproved:
            outdated = Outdated(tx, scope.id, personal)
            cache.put(scope.token, (version, outdated), _BYTES_A_FACT * (1 + len(outdated)))
        return outdated


def _by_message_and_term(facts: Iterable[_Ended]) -> dict[int | str | None, list[_Ended]]:
    """A passage can state a fact only if the fact cites its message, or it has every term of the fact's value."""
    found_by: dict[int | str | None, list[_Ended]] = defaultdict(list)
    for ended in facts:
        for key in {min(ended.value_terms, default=None), *(citation.episode for citation in ended.citations)}:
            found_by[key].append(ended)
    return found_by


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
