"""What a request asks for, read from its words and from the turns before it."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from enum import IntEnum, auto
from typing import NamedTuple

from ..._core.dates import Period, find_period
from ..._core.filters import Filter
from ..._core.records import KINDS, Kind
from ..._core.search_terms import query_keys
from ..._core.terms import STOP_WORDS, looks_english, terms
from ..._core.text import sentences
from ..._core.times import micros
from . import cues

_LONG_CHARS = 300  # A longer request is searched by its questions.
_READ_CHARS = 10_000
_FOCUS_CHARS = 1500
_EARLIER_TURNS = 3
_FOLLOW_UP_TERMS = 2
_REFERRING_TERMS = 4
_STATEMENT_TERMS = 2
_SUBJECT_CHARS = 200
_BARE_REQUEST_CHARS = 60
_SUBJECT_NAMES = 3
_NAME = re.compile(r"\b[^\W\d_a-z][^\W\d_]{2,}")
_NO_SUBJECT = STOP_WORDS | cues.ABOUT_TALK | cues.PLEASANTRIES
_NO_SUBSTANCE = STOP_WORDS | cues.PLEASANTRIES | cues.POLITE
_WORD = re.compile(r"[^\W\d_]+")


class Need(IntEnum):
    """How likely a request is to need what is remembered, from the least to the most."""

    NOTHING = auto()  # Small talk.
    KNOWLEDGE = auto()  # It is a question about the world, and could come from anyone.
    STATEMENT = auto()  # It is a plain statement or order, with nothing of the user in it.
    UNCLEAR = auto()  # It is in a language whose cues are not known, or is only a few keywords.
    PERSONAL = auto()  # It asks for advice or a task, or tells of the user. Their circumstances may bear on it.
    PAST = auto()  # It asks about the user's own life, or about what was said.


class Exchange(NamedTuple):
    """An earlier turn of the conversation."""

    asked: str
    answered: str


def exchanges(latest_first: Iterable[tuple[bool, str]]) -> list[Exchange]:
    """The latest turns, from messages given as whether each is the user's, and its text."""
    found: list[Exchange] = []
    answer = ""
    for is_users, text in latest_first:
        if not is_users:
            answer = answer or text
            continue
        found.append(Exchange(text[-_READ_CHARS:], answer[:_READ_CHARS]))
        answer = ""
        if len(found) == _EARLIER_TURNS:
            break
    return found


class Visible(NamedTuple):
    """What the model sees anyway: a session from one of its records on, and the texts of the request's messages."""

    session: str
    first_seq: int
    texts: frozenset[str] = frozenset()

    def shows(self, session: str | None, seq: float | None) -> bool:
        return session == self.session and seq is not None and seq >= self.first_seq


@dataclass(frozen=True, kw_only=True)
class Filters:
    """What a search may return."""

    kinds: Sequence[Kind] = KINDS
    since: int | None = None
    until: int | None = None
    as_of: int | None = None
    entities: Sequence[str] = ()  # If there are any, only the facts about these.
    for_model: bool = False  # Tool output is left out, and earlier values are let in if the query asks for them.
    visible: Visible | None = None
    where: Filter | None = None  # On metadata.


@dataclass(frozen=True, kw_only=True)
class Query:
    text: str  # As it was asked.
    focus: str  # What is searched for: the question in it, with the subject that it refers back to.
    keys: list[str]
    need: Need
    is_follow_up: bool
    period: Period | None  # The time that it asks about, if it looks back.
    last_session: bool
    by_time: bool  # It names nothing but a time.
    asks_advice: bool
    asks_when: bool
    asks_present: bool
    asks_earlier: bool  # It asks for a value that may have changed since.
    asks_assistant: bool
    asks_overview: bool
    asks_open: bool  # It asks where things stand, or what is left to do.
    asks_all_facts: bool  # "What do you know about me?" resembles none of them.

    @classmethod
    def read(cls, text: str, now: datetime) -> "Query":
        asked = _questions_in(_without_small_talk(text))
        time = _Time.named_in(asked, now)
        keys = _subject_keys(time.rest)
        need = _need(asked, time)
        return cls(
            text=text,
            focus=asked,
            keys=list(dict.fromkeys(keys or query_keys(asked))),
            need=need,
            is_follow_up=need is not Need.NOTHING and not time.stands_alone and _is_follow_up(asked, keys),
            period=time.period,
            last_session=time.last_session,
            by_time=time.stands_alone,
            asks_advice=bool(cues.ADVICE.search(asked)) and not cues.WHAT_YOU_SAID.search(asked),
            asks_when=bool(cues.WHEN.search(asked)),
            asks_present=_asks_present(asked, time),
            asks_earlier=need is Need.PAST and bool(cues.EARLIER.search(asked)),
            asks_assistant=bool(cues.WHAT_YOU_SAID.search(asked)),
            asks_all_facts=need is Need.PAST and bool(cues.ABOUT_ME.search(asked)),
            asks_open=bool(cues.LEFT_OFF.search(asked)),
            asks_overview=bool(cues.OVERVIEW.search(asked)),
        )

    def following(self, earlier: Sequence[Exchange]) -> "Query":
        """The query with the subject of the turns before it, which come latest first."""
        subject = _subject(earlier)
        if not subject:
            return self
        keys = [*_subject_keys(subject), *_subject_keys(self.focus)]
        need = max(self.need, _need(subject, _Time(rest=subject)))
        return replace(self, focus=f"{subject} {self.focus}", keys=list(dict.fromkeys(keys)), need=need)


@dataclass(frozen=True, kw_only=True)
class _Time:
    """The time that a request looks back on."""

    rest: str  # The request without the words that name it.
    period: Period | None = None
    last_session: bool = False

    @classmethod
    def named_in(cls, text: str, now: datetime) -> "_Time":
        last_session = cues.LAST_SESSION.search(text) is not None
        period = find_period(text, now)
        if period is None:
            return cls(rest=text, last_session=last_session)
        rest = re.sub(re.escape(period.phrase), " ", text, flags=re.IGNORECASE)
        # "What should I cook today?" names a time, but does not ask what was said in it.
        looks_back = period.end <= micros(now) or cues.PAST.search(text) or cues.OVERVIEW.search(text)
        if not looks_back and not cues.ABOUT_TALK.intersection(terms(rest)):
            return cls(rest=rest, last_session=last_session)
        # A date may also be what was talked about, so its words stay.
        return cls(
            rest=rest if cues.ABOUT_A_TIME.issuperset(terms(rest)) else text, period=period, last_session=last_session
        )

    @property
    def is_named(self) -> bool:
        return self.last_session or self.period is not None

    @property
    def stands_alone(self) -> bool:
        return self.is_named and (cues.ABOUT_A_TIME | cues.PLEASANTRIES).issuperset(terms(self.rest))


def _without_small_talk(text: str) -> str:
    """Greetings and thanks resemble those of every earlier session."""
    said = sentences(text) if len(text) <= _LONG_CHARS else []
    if len(said) < 2:
        return text
    return " ".join(sentence for sentence in said if not is_small_talk(sentence)) or text


def _questions_in(text: str) -> str:
    """All of a short request. Of a long one, its questions, each with the sentence that it leans on."""
    if len(text) <= _LONG_CHARS:
        return text
    half = _READ_CHARS // 2
    said = sentences(text if len(text) <= _READ_CHARS else f"{text[:half]}\n{text[-half:]}")
    kept: dict[int, str] = {}
    for index, sentence in enumerate(said):
        if not cues.ASKS.search(sentence):
            continue
        if index and _is_follow_up(sentence, _subject_keys(sentence)):
            kept[index - 1] = said[index - 1]
        kept[index] = sentence
    return " ".join(kept.values() or said)[-_FOCUS_CHARS:]


def _subject_keys(text: str) -> list[str]:
    return [key for key in query_keys(text) if key not in _NO_SUBJECT]


def _need(text: str, time: _Time) -> Need:
    text = cues.FRAMING.sub(" ", text)
    asks = cues.ASKS.search(text)
    if time.stands_alone or (asks and _is_about_the_past(text, time)):
        return Need.PAST
    if is_small_talk(text):
        return Need.NOTHING
    if cues.OWN.search(text) or cues.ADVICE.search(text) or cues.TASK.match(text):
        return Need.PERSONAL
    if not looks_english(_WORD.findall(text)):
        return Need.UNCLEAR
    return Need.KNOWLEDGE if asks else Need.STATEMENT


def _is_about_the_past(question: str, time: _Time) -> bool:
    """A question about oneself is, unless it asks for advice."""
    if cues.WHAT_YOU_SAID.search(question) or cues.ABOUT_ME.search(question):
        return True
    wants_advice = cues.ADVICE.search(question)
    if time.is_named and not wants_advice:
        return True
    looks_back = cues.PAST.search(question) or cues.OVERVIEW.search(question)
    return bool(cues.OWN.search(question) and (looks_back or not wants_advice))


def is_small_talk(text: str) -> bool:
    """Whether it has no word of substance, and asks nothing about the user ("Who am I?")."""
    text = cues.FRAMING.sub(" ", text)
    if cues.ASKS.search(text) and (cues.OWN.search(text) or cues.REFERS_BACK.match(text)):
        return False
    return _NO_SUBSTANCE.issuperset(query_keys(text))


def is_statement(sentence: str) -> bool:
    """Whether it says something of something, and asks for nothing."""
    has_substance = len(set(query_keys(sentence)) - _NO_SUBSTANCE) >= _STATEMENT_TERMS
    return has_substance and not cues.ASKS.search(sentence) and not is_bare_request(sentence)


def is_bare_request(text: str) -> bool:
    """Whether it only asks for something, and tells nothing: no name, no figure, and nothing of the user."""
    if len(text) > _BARE_REQUEST_CHARS or len(sentences(text)) != 1:
        return False
    tells_something = re.search(r"\d|\bI\b", text) or any(not _is_a_day(name) for name in _NAME.findall(text, 1))
    asks = cues.TASK.match(text) or cues.ADVICE.match(text)
    return bool(asks) and not tells_something


def _is_a_day(name: str) -> bool:
    return name.endswith("day")


def _is_follow_up(text: str, keys: Sequence[str]) -> bool:
    """Whether it leans on what came before: it is very short, or it is short and has a pronoun."""
    if len(keys) <= _REFERRING_TERMS and cues.REFERS_BACK.search(text):
        return True
    names_its_subject = cues.OWN.search(text) or re.search(r"\bthe\b|\d", text) or _NAME.search(text, 1)
    return len(keys) <= _FOLLOW_UP_TERMS and not names_its_subject


def _subject(earlier: Sequence[Exchange]) -> str:
    """The latest request that stood on its own, and the names in the latest answer."""
    if not earlier:
        return ""
    answer = earlier[0].answered[:_SUBJECT_CHARS]
    names = [name for name in dict.fromkeys(_NAME.findall(answer)) if _subject_keys(name)]
    asked: list[str] = []
    for exchange in earlier:
        question = _questions_in(exchange.asked)[-_SUBJECT_CHARS:]
        if keys := _subject_keys(question):
            asked.insert(0, question)
            if not _is_follow_up(question, keys):
                break
    return " ".join([*asked, *names[:_SUBJECT_NAMES]])


def _asks_present(text: str, time: _Time) -> bool:
    if cues.NOW.search(text):
        return True
    looks_back = time.period or cues.NOT_NOW.search(text) or cues.EARLIER.search(text)
    return bool(cues.OWN.search(text)) and not looks_back
