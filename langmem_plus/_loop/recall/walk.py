"""Filling a block from hits in their order, with a verdict on each."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from ..._core.policy import Policy
from ..._core.records import Considered
from ..._core.rows import Citation, RecordRow
from ..._core.terms import mentions, terms
from ..._core.text import normalise, sentences
from ..._core.trouble import log
from ..consolidate.summary import is_empty
from ..lessons.skills import Skill
from .excerpts import excerpt, lead_in
from .outdated import Outdated, Standing
from .query import Query, Visible, is_bare_request, is_small_talk, is_statement
from .ranked import Found
from .render import Block

# The best excerpts are shown at length, since the answer may lie beside the words that match.
_LEADING = 3
_LEADING_CHARS = 500
_ANSWER_CHARS = 1100  # For the best of the assistant's, when the request asks what it said.
_EXCERPT_CHARS = 170
_SHORT_REPLY_CHARS = 80  # Such a reply means little without its question.

_EXCERPTS_IN_PASSING = 6  # For a request that does not ask about the past.
_FRESH_EXCERPTS = 3  # These are given even where the policy allows no excerpts.
_RESULTS_ON_REQUEST = 12
_LESSONS = 2
_MISSES = 4  # The block counts as full once this many have not fitted.
_LOGGED_DROPS = 12
_TERMS_BEYOND_QUOTES = 4  # A message with no more than these adds nothing to its facts.


class Verdict(StrEnum):
    """As `Considered.verdict` has them."""

    KEPT = "kept"
    GATE = "gate"
    CAP = "cap"
    REPEAT = "repeat"
    IN_THE_WINDOW = "in the window"
    OUTDATED = "outdated"
    DISPUTED = "disputed"


@dataclass(kw_only=True)
class Walk:
    policy: Policy
    query: Query
    now: datetime
    max_tokens: int
    given: Container[str]
    visible: Visible | None
    outdated: Mapping[int, Outdated]
    citations: Mapping[int, Sequence[Citation]]
    fresh: Container[int]
    on_request: bool
    asks_about_past: bool

    def __post_init__(self) -> None:
        self.kept: list[Found] = []
        self.shown: list[str] = []
        self._dropped: list[Considered] = []
        self._block = Block(self.max_tokens, self.policy, self.now)
        self._facts: list[RecordRow] = []  # Those that the model has, or is about to be given.
        self._said: set[str] = set()
        self._passing: set[int] = set()
        self._excerpts = 0
        self._misses = 0

    @property
    def text(self) -> str:
        return self._block.text

    @property
    def considered(self) -> list[Considered]:
        kept = [Considered(hit.row.id, Verdict.KEPT.value, hit.score, hit.parts) for hit in self.kept]
        return kept + self._dropped[:_LOGGED_DROPS]

    def take_skills(self, skills: Sequence[Skill]) -> None:
        for skill in skills:
            if not self._block.add_line(skill.label, skill.text):
                log.warning("The procedure %r did not fit. Shorten it, or raise Policy.max_context_tokens.", skill.name)

    def take(self, hits: Sequence[Found]) -> None:
        self._facts = [hit.row for hit in hits if hit.row.kind == "fact" and hit.row.id in self.given]
        self._passing = {hit.row.seq for hit in hits if hit.parts["gate"] >= self.policy.gate}
        for hit in _facts_before_their_sources(hits, self.citations):
            if hit.row.id in self.given:
                continue
            verdict = self._offer(hit)
            if verdict is not Verdict.KEPT:
                self._dropped.append(Considered(hit.row.id, verdict.value, hit.score, hit.parts))

    def _offer(self, hit: Found) -> Verdict:
        row = hit.row
        if hit.parts["gate"] < self.policy.gate or (_says_nothing(row) and not self.query.by_time):
            return Verdict.GATE
        if row.kind == "episode" and row.source == "user" and not self.asks_about_past and is_bare_request(row.text):
            return Verdict.GATE  # It resembles this request, and adds nothing to it.
        if self._is_in_window(row):
            return Verdict.IN_THE_WINDOW
        if not self._has_room_for(row):
            return Verdict.CAP
        if row.kind == "lesson":
            return self._offer_lesson(hit)
        return self._offer_fact(hit) if row.kind == "fact" else self._offer_said(hit)

    def _is_in_window(self, row: RecordRow) -> bool:
        if self.visible is None:
            return False
        sources = self.citations.get(row.seq, ())
        return row.text in self.visible.texts or any(self.visible.shows(at.session, at.episode) for at in sources)

    def _has_room_for(self, row: RecordRow) -> bool:
        if self._misses >= _MISSES:
            return False
        if self.on_request:
            return len(self.kept) < _RESULTS_ON_REQUEST
        limit = (
            self.policy.max_excerpts if self.asks_about_past else min(self.policy.max_excerpts, _EXCERPTS_IN_PASSING)
        )
        if row.seq in self.fresh:
            limit = max(limit, _FRESH_EXCERPTS * (not self.policy.max_excerpts))
        return len(self.kept) < self.policy.max_hits and (row.kind != "episode" or self._excerpts < limit)

    def _offer_fact(self, hit: Found) -> Verdict:
        fact, outdated = hit.row, self.outdated[hit.scope.id]
        if not self.on_request and any(rival.lineage == fact.lineage for rival in outdated.disputed):
            return Verdict.DISPUTED  # The brief asks which is right.
        if outdated.of_fact(fact) is Standing.WITHDRAWN:
            return Verdict.OUTDATED
        fitted = self._block.add_fact(fact, with_id=self.on_request)
        if fitted:
            self._facts.append(fact)
        return self._record(hit, hit.passage, fitted=fitted)

    def _offer_lesson(self, hit: Found) -> Verdict:
        shown = [kept.row.text for kept in self.kept if kept.row.kind == "lesson"]
        if hit.row.text in shown:  # A shared copy, beside its original.
            return Verdict.REPEAT
        if len(shown) >= _LESSONS:
            return Verdict.CAP
        return self._record(hit, hit.row.text, fitted=self._block.add_lesson(hit.row))

    def _offer_said(self, hit: Found) -> Verdict:
        row, outdated = hit.row, self.outdated[hit.scope.id]
        if not row.is_note and self._only_repeats_facts(row):
            return Verdict.REPEAT
        may_show = (lambda sentence: self._may_show(row, sentence)) if outdated else None
        text = excerpt(hit, self.query.keys, self._allowance(row), may_show)
        if not text:
            return Verdict.OUTDATED
        if self._is_said_already(row, text):
            return Verdict.REPEAT
        if row.kind == "summary":
            return self._record(hit, text, fitted=self._block.add_summary(row, text))
        changed = outdated.of_passage(row, text) is not Standing.CURRENT
        if row.is_note:
            fitted = self._block.add_note(row, text, changed=changed, with_id=self.on_request)
            return self._record(hit, text, fitted=fitted)
        verdict = self._record(hit, text, fitted=self._block.add_excerpt(row, text, changed=changed))
        needs_question = len(row.text) <= _SHORT_REPLY_CHARS or self._excerpts <= _LEADING
        if verdict is Verdict.KEPT and needs_question:
            self._add_question(hit)
        return verdict

    def _add_question(self, reply: Found) -> None:
        """Show the turn that a reply answers, unless that is a hit of its own."""
        asked = reply.answers
        if asked is None or asked.seq in self._passing or asked.id in self.given or not self._has_room_for(asked):
            return
        text = lead_in(asked.text)
        is_current = self.outdated[asked.scope].of_passage(asked, text) is Standing.CURRENT
        if is_current and self._block.add_excerpt(asked, text):
            question = Found(reply.scope, asked, reply.score, {"gate": reply.parts["gate"], "answered": 1.0})
            self._record(question, text, fitted=True)

    def _may_show(self, row: RecordRow, passage: str) -> bool:
        """What has changed is shown only where it was asked for, and only in a message, whose line can say so."""
        wants_changed = row.kind == "episode" and (self.query.asks_earlier or self.query.period or self.on_request)
        return self.outdated[row.scope].of_passage(row, passage) <= (
            Standing.CHANGED if wants_changed else Standing.CURRENT
        )

    def _allowance(self, row: RecordRow) -> int:
        if row.source == "assistant" and row.kind == "episode":
            is_first = not any(hit.row.source == "assistant" for hit in self.kept)
            if self.query.asks_assistant and is_first:
                return _ANSWER_CHARS
        if row.kind == "summary" and (self.query.by_time or self.query.asks_overview):
            return _LEADING_CHARS
        return _LEADING_CHARS if self._excerpts < _LEADING and row.kind == "episode" else _EXCERPT_CHARS

    def _only_repeats_facts(self, row: RecordRow) -> bool:
        """Whether a message says little besides the facts that were drawn from it, or is the assistant's echo."""
        quotes = [at.quote for fact in self._facts for at in self.citations.get(fact.seq, ()) if at.episode == row.seq]
        if quotes:
            return not _tells_more(row.text, quoted=set(terms(" ".join(quotes))))
        is_short_answer = row.source == "assistant" and len(row.text) <= _EXCERPT_CHARS
        return is_short_answer and any(mentions(row.text, fact.value or "") for fact in self._facts)

    def _is_said_already(self, row: RecordRow, text: str) -> bool:
        if row.kind == "summary":  # Without a model it is made of the messages' own sentences.
            return any(hit.row.session == row.session and hit.row.kind == "episode" for hit in self.kept)
        return f"{row.speaker} {normalise(text)}" in self._said

    def _record(self, hit: Found, text: str, *, fitted: bool) -> Verdict:
        if not fitted:
            self._misses += 1
            return Verdict.CAP
        self.kept.append(hit)
        self.shown.append(text)
        self._said.add(f"{hit.row.speaker} {normalise(text)}")
        self._excerpts += hit.row.kind == "episode"
        return Verdict.KEPT


def _tells_more(message: str, *, quoted: set[str]) -> bool:
    """Whether it has many terms beyond its facts' quotes, or a statement of its own: "... She collects vinyl."."""
    if len(set(terms(message)) - quoted) > _TERMS_BEYOND_QUOTES:
        return True
    unquoted = [sentence for sentence in sentences(message) if quoted.isdisjoint(terms(sentence))]
    return any(map(is_statement, unquoted))


def _says_nothing(row: RecordRow) -> bool:
    """An empty summary, or the assistant's "Noted.", which ranks by the message before it."""
    return is_empty(row) or (row.kind == "episode" and row.source == "assistant" and is_small_talk(row.text[:200]))


def _facts_before_their_sources(hits: Sequence[Found], citations: Mapping[int, Sequence[Citation]]) -> list[Found]:
    """The same order, but that a fact moves up to its message, which may then have nothing to add."""
    places = {hit.row.seq: place for place, hit in enumerate(hits)}

    def place_of(hit: Found) -> tuple[int, bool]:
        sources = [places.get(citation.episode or 0, len(hits)) for citation in citations.get(hit.row.seq, ())]
        return min([places[hit.row.seq], *sources]), hit.row.kind != "fact"

    return sorted(hits, key=place_of)
