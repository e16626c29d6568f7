"""What a query asks for, read from its words."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from ..._core.dates import Period, find_period
from ..._core.records import KINDS, Kind
from ..._core.terms import STOP_WORDS, terms
from ..._core.times import micros
from ..._core.topics import topics

_LAST_SESSION = re.compile(
    r"\b(?:(?:last|previous|earlier) (?:session|conversation|chat|time we|time\W*$)|where (?:did we|were we|we)"
    r"(?: (?:leave|left) off| stop\w*|\W*$))",
    re.IGNORECASE,
)
_DID = re.compile(r"\b(?:did|was|were|have (?:I|we))\b", re.IGNORECASE)
_WHEN = re.compile(r"\b(?:when|how long|what (?:date|day|month|year)|which (?:day|month|year))\b", re.IGNORECASE)
_NOW = re.compile(r"\b(?:now|current\w*|latest|most recent\w*|so far|these days|still)\b", re.IGNORECASE)
_OWN = re.compile(r"\b(?:I|my|we|our)\b", re.IGNORECASE)
_PAST = re.compile(r"\b(?:did|when|first|before|previous\w*|original\w*|initial\w*|earl\w+|used to)\b", re.IGNORECASE)
# A query that has only these besides its time is answered by time alone.
_ABOUT_TALK = STOP_WORDS | frozenset(
    terms(
        "discuss talk say tell speak chat conversation session happen leave time last previous earlier stop remind "
        "remember recap summarise summarize summary cover work ask mention go continue pick let us please back hi hey "
        "anything everything thing topic"
    )
)


@dataclass(frozen=True)
class Filters:
    """What a search may return. `window` names the session and the first record that the model already sees."""

    kinds: Sequence[Kind] = KINDS
    since: int | None = None
    until: int | None = None
    as_of: int | None = None
    entity: str | None = None
    injectable: bool = False
    with_tools: bool = True
    window: tuple[str, int] | None = None


@dataclass(frozen=True)
class Query:
    text: str
    terms: list[str]
    topics: int
    period: Period | None
    last_session: bool
    by_time: bool
    asks_when: bool
    asks_present: bool
    looks_back: bool

    @classmethod
    def read(cls, text: str, now: datetime) -> "Query":
        period = find_period(text[:2000], now)
        last_session = _LAST_SESSION.search(text[:2000]) is not None
        found = terms(text)
        rest = terms(text.lower().replace(period.phrase, " ")) if period else found
        is_over = period is not None and period.end <= micros(now)
        by_time = (last_session or _recalls_period(text, period, is_over)) and _ABOUT_TALK.issuperset(rest)
        # "What should I cook today?" names a time, but does not ask what was said in it.
        looks_back = last_session or by_time or is_over or bool(period and _DID.search(text))
        found = found if looks_back else rest or found
        return cls(
            text=text,
            terms=found,
            topics=topics(found),
            period=period,
            last_session=last_session,
            by_time=by_time,
            asks_when=bool(_WHEN.search(text)),
            asks_present=_asks_present(text, period),
            looks_back=looks_back,
        )


def _recalls_period(text: str, period: Period | None, is_over: bool) -> bool:
    if period is None:
        return False
    stands_alone = is_over and len(text) < len(period.phrase) + 8
    return stands_alone or bool(re.search(r"\b(?:did|discuss|talked|recap|remind|summar|happened|said)", text, re.I))


def _asks_present(text: str, period: Period | None) -> bool:
    return bool(_NOW.search(text) or (_OWN.search(text) and not period and not _PAST.search(text)))
