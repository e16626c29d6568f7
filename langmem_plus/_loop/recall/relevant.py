"""The part of what an agent is given that depends on the query: hits that pass the gate, under hard caps."""

from collections.abc import Container, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ..._core.clock import AppClock
from ..._core.policy import Policy
from ..._core.records import Considered
from ..._core.rows import NOTABLE, Citation, RecordRow
from ..._core.terms import mentions, terms
from ..._db import records
from ..._db.base import Database
from ..._db.scopes import ScopeRow
from ..consolidate.summary import is_empty
from . import render
from .brief import Brief, fact_line
from .gate import Gate
from .outdated import Outdated
from .query import Filters, Query
from .search import Found, Searcher

_DEPTH = 20
_LOGGED_DROPS = 12


class Visible(NamedTuple):
    """What the model sees anyway: a session from one of its records on, and the texts of the request's messages."""

    session: str
    first_seq: int
    texts: Container[str]


class Relevant(NamedTuple):
    text: str
    kept: list[tuple[ScopeRow, Found]]
    considered: list[Considered]


class _Read(NamedTuple):
    found: list[Found]
    fresh: dict[int, RecordRow]
    citations: list[Citation]
    outdated: Outdated


class _Candidate(NamedTuple):
    head: ScopeRow
    found: Found
    verdict: str
    quotes: Sequence[tuple[int | None, str]] = ()


@dataclass(frozen=True, kw_only=True)
class Selection:
    db: Database
    policy: Policy
    clock: AppClock
    gate: Gate
    searcher: Searcher

    def look_up(
        self, heads: Sequence[ScopeRow], query: Query, brief: Brief, window: Visible | None, tokens: int
    ) -> Relevant:
        policy, now = self.policy, self.clock.now()
        vector = self.searcher.embed_query(query) if heads and policy.max_hits else None
        weighed: list[_Candidate] = []
        for index, head in enumerate(heads if policy.max_hits else ()):
            filters = Filters(injectable=True, window=window[:2] if window else None)
            if not policy.max_excerpts and not head.has_jobs:
                filters = Filters(("fact", "summary"), injectable=True, window=filters.window)
            ranked = self.searcher.rank(head, query, vector, filters, _DEPTH)
            with self.db.read() as tx:
                found = self.searcher.load(tx, head, ranked, filters)
                # Until a session is consolidated, its messages stand in for the facts that will come of them.
                waiting = records.unconsolidated(tx, head.id, 200) if head.has_jobs and index == 0 else []
                facts = [each.row.seq for each in found if each.row.kind == "fact"]
                citations = records.citations_of(tx, facts) if facts else []
                read = _Read(found, {row.seq: row for row in waiting}, citations, Outdated(tx, head.id))
            weighed += self._weigh(head, query, read, window, has_vectors=vector is not None)
        weighed.sort(
            key=lambda each: (
                each.found.row.kind != "fact",
                not self.gate.is_vital(query, each.found),
                -each.found.parts["gate"],
            )
        )

        block, kept, considered = render.Block(tokens), list[tuple[ScopeRow, Found]](), list[Considered]()
        in_brief = {item.id for item in brief.considered if item.verdict == "brief"}
        told: list[_Candidate] = []
        excerpts = 0
        for each in weighed:
            row, verdict = each.found.row, each.verdict
            if row.id in in_brief:
                told.append(each)
                continue
            if verdict in ("kept", "fresh"):
                limit = max(policy.max_excerpts, 3 * (verdict == "fresh"))
                room = len(kept) < policy.max_hits and (row.kind != "episode" or excerpts < limit)
                if room and any(_repeats(each, other) for other in told):
                    verdict = "repeat"
                else:
                    verdict = "kept" if room and block.add(_line(each.found, policy, now)) else "cap"
            if verdict == "kept":
                kept.append((each.head, each.found))
                told.append(each)
                excerpts += row.kind == "episode"
            considered.append(Considered(row.id, verdict, each.found.score, each.found.parts))
        considered.sort(key=lambda item: (item.verdict != "kept", -item.parts["gate"]))
        return Relevant(block.text, kept, considered[: len(kept) + _LOGGED_DROPS])

    def _weigh(
        self, head: ScopeRow, query: Query, read: _Read, window: Visible | None, *, has_vectors: bool
    ) -> list[_Candidate]:
        found, fresh, citations, outdated = read
        just_said = {row.seq for row, *_ in found if window and _is_seen(row.session, row.turn, window)}
        strengths = self.gate.strengths(query, found, fresh, just_said, vectors=has_vectors)
        strengths = self.gate.judged(head.id, query, found, strengths)
        weighed = {each.row.seq: (each, strength) for each, strength in zip(found, strengths, strict=True)}
        for row in fresh.values():
            if (
                row.importance >= NOTABLE
                and not (window and _is_seen(row.session, row.seq, window))
                and not row.expired(self.clock.now())
            ):
                weighed[row.seq] = (
                    weighed.get(row.seq, (Found(row, 0, {}, row.text, 0),))[0],
                    max(1.0, self.policy.gate),
                )
        result = []
        for each, strength in weighed.values():
            row = each.row
            sources = [citation for citation in citations if citation.record == row.seq]
            if strength < self.policy.gate or (is_empty(row) and not query.by_time):
                verdict = "gate"
            elif window and (row.text in window.texts or any(_is_seen(s.session, s.episode, window) for s in sources)):
                verdict = "in the window"
            elif row.kind == "fact":
                verdict = "disputed" if any(other.lineage == row.lineage for other in outdated.disputed) else "kept"
            else:
                verdict = "outdated" if outdated.covers(row, each.passage) else "fresh" if row.seq in fresh else "kept"
            each = each._replace(parts=each.parts | {"gate": round(strength, 4)})
            result.append(_Candidate(head, each, verdict, [(citation.episode, citation.quote) for citation in sources]))
        return result


def _is_seen(session: str | None, episode: float | None, window: Visible) -> bool:
    return session == window.session and episode is not None and episode >= window.first_seq


def _repeats(new: _Candidate, told: _Candidate) -> bool:
    """Whether a message or a summary adds little to a line that is already there."""
    row, other = new.found.row, told.found.row
    if row.kind == "fact":
        return False
    quotes = " ".join(quote for episode, quote in told.quotes if episode == row.seq)
    if quotes or (other.kind == "fact" and row.source == "assistant" and mentions(row.text, other.value or "")):
        return not quotes or len(set(terms(row.text)) - set(terms(quotes))) <= 4
    return mentions(told.found.passage, new.found.passage)


def _line(found: Found, policy: Policy, now: int) -> str:
    return fact_line(found.row, policy, now) if found.row.kind == "fact" else render.line(found.row, found.passage)
