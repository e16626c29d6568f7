"""A ranking's numbers and verdicts, put into words."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from .._core.policy import Policy
from .._core.records import Considered, Hit, Injection, Record
from .._core.terms import terms

Parts = Mapping[str, float]

# On the scale of `parts["semantic"]`, where a typical related pair has about 1.
_CLOSE, _RELATED = 0.9, 0.45
_NAMED_WORDS = 4
_SAME_SCORE = 0.005

_DROPPED = {
    "cap": "There was no room: what came before it used up the tokens or the hits that the policy allows.",
    "repeat": "It only repeats something else that was given.",
    "in the window": "The model could already see it in the conversation.",
    "outdated": "What it says has since been changed or withdrawn.",
    "disputed": "Another value disputes it, so the model was asked to find out which is right.",
}
# The parts that put a record in whatever its rank.
_POINTED_AT = {
    "named": "It is about someone or something that the request names, so it goes before the ranked hits.",
    "linked": "It is one fact away from someone or something that the request names.",
    "source": "It is the message behind a fact about someone or something that the request names.",
    "open": "It is still to do, and the request asks what is.",
    "answered": "It is the question that another hit answers.",
}
_LOWER = {"relevance": "it matches the request less well", "recency": "it is older", "importance": "it matters less"}


class _Placed(NamedTuple):
    """A hit, as far as its place can be explained."""

    parts: Parts
    text: str
    record: Record | None  # None once it has been forgotten.

    @property
    def is_ranked(self) -> bool:
        return "relevance" in self.parts and _POINTED_AT.keys().isdisjoint(self.parts)


def for_hits(hits: Sequence[Hit], query: str, policy: Policy) -> list[str]:
    placed = [_Placed(hit.parts, hit.passage, hit.record) for hit in hits]
    return [_given(hit, query, placed[:place], policy) for place, hit in enumerate(placed)]


def for_injection(injection: Injection, records: Mapping[str, Record], policy: Policy) -> dict[str, str]:
    """By record id."""
    reasons = {item.id: _dropped(item, policy) for item in injection.dropped}
    above: list[_Placed] = []
    for item in injection.kept:
        record = records.get(item.id)
        if item.verdict == "brief":
            reasons[item.id] = in_brief(record)
        else:
            hit = _Placed(item.parts, record.text if record else "", record)
            reasons[item.id] = _given(hit, injection.query, above, policy)
            above.append(hit)
    return reasons


def in_brief(record: Record | None) -> str:
    if record and record.pinned:
        return "It is pinned, so it is given whatever the request."
    if record and record.kind == "summary":
        return "It says where the last session left off."
    return "It is part of the brief, which is given whatever the request."


def _given(hit: _Placed, query: str, above: Sequence[_Placed], policy: Policy) -> str:
    for part, reason in _POINTED_AT.items():
        if part in hit.parts:
            return reason
    if not hit.parts:
        return "It is a lesson on the tool that had just failed."
    if "relevance" not in hit.parts:
        return "It was said a moment ago, and changes who the user is or how to answer, so it needs no ranking."
    ranked_above = [each for each in above if each.is_ranked]
    if ranked_above:
        place = _place(hit.parts, ranked_above[-1], policy)
    else:
        place = "It is the first of the ranked hits." if above else "It ranks first."
    if hit.record is None:  # Its words are gone, so what it had in common with the request can't be told.
        return place
    return f"{_match(hit.parts, hit.text, query)} {place}"


def _match(parts: Parts, text: str, query: str) -> str:
    """What the record has in common with the request."""
    common = []
    if parts.get("semantic", 0) >= _CLOSE:
        common.append("is close in meaning")
    elif parts.get("semantic", 0) >= _RELATED:
        common.append("is related in meaning")
    if shared := _shared_words(query, text):
        common.append("shares " + ", ".join(f"“{word}”" for word in shared) + " with the request")
    elif parts.get("keyword", 0) > 0:
        common.append("is indexed under a topic of the request")
    if common:
        return f"It {' and '.join(common)}."
    if parts.get("context", 0) > 0:
        return "It does not match by itself, but the messages around it do."
    return "It shares no words with the request, and is at most loosely related in meaning."


def _shared_words(query: str, text: str) -> list[str]:
    held = set(terms(text))
    words = dict.fromkeys(re.findall(r"\w+", query))
    return [word for word in words if held.intersection(terms(word))][:_NAMED_WORDS]


def _place(parts: Parts, above: _Placed, policy: Policy) -> str:
    """Which part of the score puts it below the hit before it."""
    weights = {
        "relevance": policy.relevance_weight,
        "recency": policy.recency_weight,
        "importance": policy.importance_weight,
    }
    gaps = {name: weight * (above.parts.get(name, 0) - parts.get(name, 0)) for name, weight in weights.items()}
    lead = sum(gaps.values())
    if lead < -_SAME_SCORE:
        if "rerank" in parts:
            return "The reranker put it below the one above."
        if above.record and above.record.importance >= policy.important_from:
            return "It outscores the one above, but a fact as important as that one always goes first."
        return "It outscores the one above, which took the place of the message that it was drawn from."
    if not any(gaps.values()):
        return "It ties with the one above."
    return f"It is below the one above because {_LOWER[max(gaps, key=lambda name: gaps[name])]}."


def _dropped(item: Considered, policy: Policy) -> str:
    if item.verdict != "gate":
        return _DROPPED.get(item.verdict, f"The verdict was “{item.verdict}”.")
    strength = item.parts.get("gate", 0)
    if strength >= policy.gate:
        return "It is small talk or only a similar request, or else the gate was stricter at the time."
    shown = min(strength, max(policy.gate - 0.01, 0))  # Rounding must not make it look as if it had passed.
    return f"It has too little to do with the request: its strength is {shown:.2f}, and {policy.gate:.2f} is needed."
