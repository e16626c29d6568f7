"""Which hits are worth an agent's attention. The scale is absolute, so the best of a bad lot does not pass."""

import math
from collections.abc import Container, Sequence
from dataclasses import dataclass

from ..._core.errors import ModelError
from ..._core.policy import Policy
from ..._core.terms import terms
from ..._core.trouble import Trouble
from ..._db.base import Database
from ..._models.chat import Chat, Usage
from ..._models.judge import relevant_notes
from ..model_usage import count_usage
from .query import Query
from .search import Found

_TOPIC = 0.45
_KEYWORDS_ALONE = 1.3
_EXCERPT = 0.45  # There are far more messages than facts, so far more of them look related by chance.
_NEAR_BEST = 0.7
_BEST_AT_MOST = 2.2
_JUDGED = 16
_SMALL_TALK = 30  # characters


@dataclass(frozen=True, kw_only=True)
class Gate:
    db: Database
    policy: Policy
    trouble: Trouble
    gate_model: Chat | None

    def strengths(
        self, query: Query, found: Sequence[Found], fresh: Container[int], seen: Container[int], *, vectors: bool
    ) -> list[float]:
        """How surely each hit bears on the query; `Policy.gate` is the least that passes.

        `fresh` messages have yet to be consolidated, and are judged as the facts that they may hold.
        `seen` hits are in the window and will not be injected, so they raise the bar for no other.
        """
        if query.by_time:
            return [1.0 + each.score for each in found]
        policy, raw = self.policy, list[float]()
        for row, _, parts, passage, topics in found:
            as_fact = row.kind == "fact" or row.seq in fresh
            evidence = parts["semantic"] + parts["keyword"] * math.sqrt(len(set(query.terms))) / 2
            evidence += _TOPIC * bool(topics & query.topics and row.source != "assistant")
            evidence *= 1 if vectors else _KEYWORDS_ALONE
            raw.append(
                evidence if as_fact else evidence * _EXCERPT * (len(passage) > _SMALL_TALK or len(terms(passage)) > 1)
            )
        best = max((value for value, each in zip(raw, found, strict=True) if each.row.seq not in seen), default=0)
        bar = _NEAR_BEST * min(best, _BEST_AT_MOST)
        return [
            value if value >= bar or self.is_vital(query, each) else min(value, policy.gate) * value / bar
            for value, each in zip(raw, found, strict=True)
        ]

    def is_vital(self, query: Query, found: Found) -> bool:
        """An allergy bears on any question about food, however much better another hit fits."""
        return found.row.importance >= self.policy.important_from and bool(found.topics & query.topics)

    def judged(self, scope: int, query: Query, found: Sequence[Found], strengths: list[float]) -> list[float]:
        """The strengths as the gate model, if any, corrects them. It sees the likeliest hits, passing or not."""
        if self.gate_model is None or not found or query.by_time:
            return strengths
        shown, usage = sorted(range(len(found)), key=lambda index: -strengths[index])[:_JUDGED], Usage()
        try:
            chosen = relevant_notes(self.gate_model, query.text, [found[index].passage for index in shown], usage)
        except ModelError as error:
            self.trouble.degrade("The built-in gate serves instead of the model", error)
            return strengths
        finally:
            count_usage(self.db, scope, usage)
        kept = {shown[number] for number in chosen}
        return [max(value, self.policy.gate) if index in kept else 0.0 for index, value in enumerate(strengths)]
