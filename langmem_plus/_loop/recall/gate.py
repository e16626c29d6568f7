"""Which of the ranked hits are worth a model's attention.

The ranking says which are best. The gate says whether the best are any good, on an absolute scale, and how far down
the ranking to go. Both depend on what the request needs.
"""

import math
from collections.abc import Container, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ..._core.errors import ModelError
from ..._core.policy import Policy
from ..._core.search_terms import weight_of
from ..._core.trouble import Trouble
from ..._db.base import Database
from ..._index.analyser import hint_of
from ..._models.chat import Chat, Usage
from ..._models.judge import relevant_notes
from ..lessons import lesson
from ..model_usage import count_usage
from .candidates import Search
from .occasions import named_share
from .query import Need, Query
from .ranked import Found


class _Bars(NamedTuple):
    """The least evidence that passes at the default `Policy.gate`, and the least share of the best hit's score.

    There are far more messages than facts, so far more of them look related by chance.
    """

    vital: float
    fact: float
    excerpt: float
    near_best_fact: float
    near_best_excerpt: float


_BARS = {
    Need.KNOWLEDGE: _Bars(vital=0.8, fact=1.3, excerpt=2.0, near_best_fact=0.7, near_best_excerpt=0.7),
    Need.STATEMENT: _Bars(vital=0.6, fact=1.1, excerpt=1.7, near_best_fact=0.7, near_best_excerpt=0.6),
    Need.UNCLEAR: _Bars(vital=0.6, fact=0.75, excerpt=1.25, near_best_fact=0.65, near_best_excerpt=0.55),
    Need.PERSONAL: _Bars(vital=0.56, fact=0.6, excerpt=1.4, near_best_fact=0.55, near_best_excerpt=0.6),
    Need.PAST: _Bars(vital=0.6, fact=0.6, excerpt=0.65, near_best_fact=0.6, near_best_excerpt=0.42),
}
_DEFAULT_GATE = Policy().gate
_KEYWORDS_ALONE = 2.8  # What keywords count for when they are the only evidence.
_NAMED_OCCASION = 0.7
_IN_THE_PERIOD = 1.0
_NEAR_BEST_SUMMARY = 0.8
_LOOSE_FACT = 0.9
_DORMANT = 2  # A fact that has faded needs this many times the evidence.
_LESSON = 1.5  # The least evidence for a lesson, whatever the request needs.
_JUDGED = 24


@dataclass(frozen=True, kw_only=True)
class Gate:
    db: Database
    policy: Policy
    trouble: Trouble
    gate_model: Chat | None

    def strengths(self, search: Search, need: Need, found: Sequence[Found], fresh: Container[int]) -> list[float]:
        """How surely each hit bears on the request. `Policy.gate` is the least that passes.

        `fresh` messages have yet to be consolidated, and are judged as the facts that they may hold. So is
        a standing instruction.
        """
        if search.query.by_time or not found:
            return [0.0 if hit.row.kind == "lesson" else 1.0 + hit.score for hit in found]
        if search.query.asks_all_facts:
            return [1.0 + hit.row.importance if hit.row.kind == "fact" else 0.0 for hit in found]
        bars = _BARS[need]
        best = _Best.of(found, search, bars, need)
        ratios = []
        for hit in found:
            is_like_a_fact = hit.row.seq in fresh or (hit.is_standing and need >= Need.PERSONAL)
            ratios.append(self._ratio(hit, _evidence(hit, search), best, is_like_a_fact=is_like_a_fact))
        return self._judged(search.query, found, [_DEFAULT_GATE * ratio for ratio in ratios])

    def _ratio(self, hit: Found, evidence: float, best: "_Best", *, is_like_a_fact: bool) -> float:
        if hit.row.kind == "lesson":
            return lesson.weight(hit.row) * evidence / _LESSON
        ratio = best.as_excerpt(hit, evidence) if hit.row.kind != "fact" else 0.0
        if hit.row.kind != "fact" and not is_like_a_fact:
            return ratio
        ratio = max(ratio, best.as_fact(hit, evidence))
        if self.is_vital(hit):  # An allergy bears on dinner, however much better another hit fits.
            return max(ratio, evidence / best.bars.vital)
        return ratio

    def is_vital(self, hit: Found) -> bool:
        return hit.row.importance >= self.policy.important_from

    def _judged(self, query: Query, found: Sequence[Found], strengths: list[float]) -> list[float]:
        """The strengths as the gate model, if any, corrects them. It sees the likeliest hits, passing or not."""
        if self.gate_model is None or not found:
            return strengths
        shown = sorted(range(len(found)), key=lambda index: -strengths[index])[:_JUDGED]
        usage = Usage()
        try:
            chosen = relevant_notes(self.gate_model, query.focus, [found[index].passage for index in shown], usage)
        except ModelError as error:
            self.trouble.degrade("The built-in gate serves instead of the model", error)
            return strengths
        finally:
            count_usage(self.db, found[0].scope.id, usage)
        kept = {shown[number] for number in chosen}
        return [max(value, self.policy.gate) if index in kept else 0.0 for index, value in enumerate(strengths)]


class _Best(NamedTuple):
    """What each hit is measured against. A ratio of 1 or more passes.

    Excerpts are compared only with each other, so that a fact does not keep out the message that tells more.
    """

    bars: _Bars
    fact_score: float
    excerpt_score: float
    carried: float  # Where the past is asked about, one good excerpt vouches for those that rank near it.

    @classmethod
    def of(cls, found: Sequence[Found], search: Search, bars: _Bars, need: Need) -> "_Best":
        excerpts = [hit for hit in found if hit.row.kind not in ("fact", "lesson")]
        facts = [hit for hit in found if hit.row.kind == "fact"]
        rivals_of_facts = [*facts, *excerpts] if need is Need.PAST else facts
        strongest = max((_evidence(hit, search) for hit in excerpts), default=0.0)
        return cls(
            bars=bars,
            fact_score=max((hit.score for hit in rivals_of_facts), default=0.0),
            excerpt_score=max((hit.score for hit in excerpts), default=0.0),
            carried=strongest / bars.excerpt if need is Need.PAST else 0.0,
        )

    def as_fact(self, hit: Found, evidence: float) -> float:
        best = self.fact_score if hit.row.kind == "fact" else max(self.fact_score, self.excerpt_score)
        near = _nearness(hit.score, best, self.bars.near_best_fact)
        if self.carried >= 1 and not hit.parts["keyword"]:  # Loosely related facts must not push out the messages.
            near = min(near, _nearness(hit.score, self.excerpt_score, _LOOSE_FACT))
        own = evidence / self.bars.fact / (_DORMANT if hit.row.state == "dormant" else 1)
        return own if near >= 1 else min(own, near)

    def as_excerpt(self, hit: Found, evidence: float) -> float:
        share = _NEAR_BEST_SUMMARY if hit.row.kind == "summary" else self.bars.near_best_excerpt
        near = _nearness(hit.score, self.excerpt_score, share)
        own = max(evidence / self.bars.excerpt, min(self.carried, near))
        return own if near >= 1 else min(own, near)


def _nearness(score: float, best: float, share: float) -> float:
    return score / (share * best) if best else 1.0


def _evidence(hit: Found, search: Search) -> float:
    """On a scale that does not depend on the other hits: about 1 for a typical related pair."""
    query = search.query
    # The keyword score is a share of the query, and a share of a long query says more.
    length = sum(map(weight_of, query.keys)) if search.by_keywords else len(query.keys)
    keyword = hit.parts["keyword"] * math.sqrt(length) / 2
    evidence = _KEYWORDS_ALONE * keyword if search.by_keywords else hit.parts["semantic"] + keyword
    if search.by_keywords or query.need is Need.UNCLEAR:  # Multilingual vectors, too, miss many occasions.
        evidence += _NAMED_OCCASION * named_share(hint_of(hit.row), query.keys)
    # "I was charged twice this month, how do I get a refund?" names a time, but does not ask what was said in it.
    if query.period and not query.asks_advice and query.period.start <= hit.row.at < query.period.end:
        # When a fact was told says little by itself, so it can only add to other evidence.
        evidence += min(evidence, _IN_THE_PERIOD) if hit.row.kind == "fact" else _IN_THE_PERIOD
    return evidence
