"""The second stage of a search: each candidate's relevance, blended with its recency and importance."""

import numpy as np

from ..._core.policy import Policy
from ..._core.times import DAY, span
from ..._index.pieces import DATED, FIRST_PERSON, QUESTION, Floats, Ints
from ..._index.table import code
from .candidates import Pool

# Fitted by benchmarks/fit_ranking.py, but for two that are set: "match" is high, so that a message outranks its
# neighbours, and "trust" is above zero, so that the user's words outrank the assistant's echo of them.
WEIGHTS = {
    "match": 1.5,
    "before": 0.48,
    "answer": 0.37,
    "after": 0.12,
    "earlier": 0.32,
    "session": 0.71,
    "window": 3.88,
    "length": 0.46,
    "first_person": 0.33,
    "trust": 0.3,
    "speaker": 1.29,
    "dated": 1.37,
    "period": 2.89,
}
_FULL = 16  # The weighted sum that counts as a relevance of 1.
_WEAK_KEYWORD = 0.35  # Keyword scores are taken relative to the best, unless even that covers little of the query.
_RETOLD = 7 * DAY  # People tell of an event for some days after it.
_SUMMARY_SHARE = 0.75
_CONTENDER = 0.65
_UNUSED_AFTER = 180 * DAY


def signals(pool: Pool) -> dict[str, Floats]:
    """What conversation offers on each candidate. Traits only scale evidence: they can't make something of nothing."""
    table, here, query = pool.table, pool.positions, pool.query
    scale = 1 / max(float(pool.keyword[here].max()), _WEAK_KEYWORD)
    match = pool.semantic[here] + scale * pool.keyword[here]
    derived = table["kind"][here] != code("episode")

    def step(link: str, start: Ints) -> Ints:
        return np.where(start >= 0, table[link][start], -1)

    def of(places: Ints) -> Floats:  # Where there is no neighbour, a record stands in for it at a discount.
        return np.where(places >= 0, pool.semantic[places] + scale * pool.keyword[places], 0.5 * match)

    before, after = table["before"][here], table["after"][here]
    earlier, later = step("before", before), step("after", after)
    sessions = table["session"][here]
    best = np.zeros(sessions.max() + 1, np.float32)
    np.maximum.at(best, sessions, match)
    terms = pool.terms_held[here]
    for places in (before, after, earlier, later):
        terms = terms | np.where(places >= 0, pool.terms_held[places], 0)
    found = {"match": match, "before": of(before), "after": of(after), "earlier": of(earlier)}
    found["answer"] = found["before"] * np.where(before >= 0, table["traits"][before] & QUESTION != 0, derived)
    found["session"] = np.where(derived, match, best[sessions])
    found["window"] = ((terms[:, None] >> np.arange(len(pool.term_shares))) & 1) @ pool.term_shares
    evidence = np.minimum(np.maximum(match, 0.7 * np.maximum(found["before"], found["after"])), 1.5)
    traits, at = table["traits"][here], table["at"][here]
    named = np.isin(table["speaker"][here], pool.speakers) if len(pool.speakers) == 1 else False
    if query.period and not query.last_session:
        timely = (at >= query.period.start) & (at < query.period.end + _RETOLD)
    else:
        timely = False if pool.in_time is None else pool.in_time[here]
    scaled = {
        "length": np.where(derived, 1, np.log1p(np.minimum(table.keywords.lengths[here], 30)) - 2.3),
        "first_person": derived | (traits & FIRST_PERSON != 0),
        "trust": table["source"][here] >= code("user"),
        "speaker": named,
        "dated": query.asks_when and traits & DATED != 0,
        "period": query.looks_back and timely,
    }
    return found | {name: evidence * trait for name, trait in scaled.items()}


def score(pool: Pool, policy: Policy, now: int) -> tuple[Floats, dict[str, Floats]]:
    table, here = pool.table, pool.positions
    kind, found = table["kind"][here], signals(pool)
    total = np.maximum(np.array([WEIGHTS[name] for name in found]) @ np.array(list(found.values())), 0)
    total *= np.where(kind == code("summary"), _SUMMARY_SHARE, 1)
    if pool.query.by_time:  # The period's summaries, and then its messages from the last one back.
        order = table["record"][here] / table["record"][here].max()
        total = _FULL * (0.7 + 0.2 * (kind == code("summary")) + 0.1 * order)
    elif pool.query.asks_present:
        total += _latest_word(pool, total, found["match"])
    half_life = np.where(kind == code("fact"), span(policy.fact_half_life), span(policy.episode_half_life))
    age = np.maximum(now - table["confirmed"][here], 0)
    idle = np.maximum(now - np.maximum(table["confirmed"][here], table["used"][here]), 0)
    parts = {
        "relevance": total / max(_FULL, total.max()),
        "recency": 0.5 ** (age / half_life),
        "importance": table["importance"][here] * (0.5 + 0.5 ** (1 + idle / _UNUSED_AFTER)),
    }
    blend = (
        policy.relevance_weight * parts["relevance"]
        + policy.recency_weight * parts["recency"]
        + policy.importance_weight * parts["importance"]
    )
    return blend, parts | {"semantic": pool.semantic[here], "keyword": pool.keyword[here], "context": found["window"]}


def _latest_word(pool: Pool, total: Floats, match: Floats) -> Floats:
    """If its speaker later answered nearly as well as in the best message, the later answer is lifted above it."""
    table, here, top = pool.table, pool.positions, int(total.argmax())
    lift = np.zeros_like(total)
    later = (
        (total >= _CONTENDER * total[top])
        & (match >= _CONTENDER * match[top])
        & (table["at"][here] > table["at"][here[top]])
    )
    for column in ("kind", "source", "speaker"):
        later &= table[column][here] == table[column][here[top]]
    if later.any() and total[top] > 0 and table["kind"][here[top]] == code("episode"):
        rival = np.where(later, total, -1).argmax()
        lift[rival] = 1.001 * total[top] - total[rival]
    return lift
