"""The second stage of a search: each candidate's relevance, blended with its recency and importance."""

import numpy as np
from numpy.typing import NDArray

from ..._core.policy import Policy
from ..._core.search_terms import is_identifier
from ..._core.times import DAY, span
from ..._index.pieces import DATED, FIRST_PERSON, PIECE_CHARS, QUESTION, SPECIFIC, STANDING, Floats, Ints
from ..._index.table import NOBODY, code
from .candidates import Mask, Pool

# Fitted by benchmarks/fit_ranking.py. `signals` says what each is.
WEIGHTS = {
    "semantic": 1.66,
    "keyword": 2.41,
    "coverage": 1.97,
    "before": 0.44,
    "answer": 0.22,
    "earlier": 0.34,
    "window": 2.75,
    "prompt": 0.66,
    "session": 0.88,
    "session_coverage": 1.3,
    "first_person": 0.41,
    "specific": 0.32,
    "standing": 1.71,
    "novelty": 1.16,
    "assistant": -1.54,
    "speaker": 1.33,
    "dated": 0.89,
    "period": 1.12,
    "retold": 2.37,
    "opening": 0.24,
}
_FULL = 16  # The weighted sum that counts as a relevance of 1.
_WEAK_KEYWORD = 0.35  # Keyword scores are taken relative to the best, unless even that covers little of the query.
_MAX_EVIDENCE = 1.5
_STAND_IN = 0.5  # Where there is no neighbour, a record stands in for it at this discount.
_SOON_AFTER, _RETOLD = 2 * DAY, 7 * DAY  # People tell of an event for some days after it.
_FACT_MEANING, _FACT_WORDS = 2.2, 0.3
_TYPICAL_NOVELTY = 0.4
_SUMMARY_SHARE = 0.7
_CONTENDER = 0.65
_SAME_SESSION_AGAIN = 0.96
_UNUSED_AFTER = 180 * DAY


class _Neighbourhood:
    """How well each candidate and the two messages to either side of it match. Each array has a row for each."""

    def __init__(self, pool: Pool) -> None:
        table, here = pool.table, pool.rows
        before, after = table["before"][here], table["after"][here]
        earlier = np.where(before == NOBODY, NOBODY, table["before"][before])
        later = np.where(after == NOBODY, NOBODY, table["after"][after])
        rows = np.stack([here, before, earlier, after, later])
        exists = rows != NOBODY

        self.before = before
        scale = 1 / max(float(pool.keyword[here].max()), _WEAK_KEYWORD)
        self.keyword = scale * pool.keyword[here]
        matches = pool.semantic[rows] + scale * pool.keyword[rows]
        self.match, self.match_before, self.match_earlier, self.match_after, _ = np.where(
            exists, matches, _STAND_IN * matches[0]
        )
        self.terms_of_all = np.zeros(table.size, np.int32)
        holding = np.flatnonzero(pool.piece_keywords.held)
        np.bitwise_or.at(self.terms_of_all, table.pieces["row"][holding], pool.piece_keywords.held[holding])
        self.terms = self.terms_of_all[here]
        self.terms_around = np.bitwise_or.reduce(self.terms_of_all[rows] * exists)


def signals(pool: Pool) -> dict[str, Floats]:
    """What conversation offers on each candidate."""
    around = _Neighbourhood(pool)
    # Traits only scale this: they can't make something of nothing.
    neighbours = np.maximum(around.match_before, around.match_after)
    evidence = np.minimum(np.maximum(around.match, 0.7 * neighbours), _MAX_EVIDENCE)
    scaled = {name: evidence * trait for name, trait in _traits(pool).items()}
    return _matches(pool, around) | _from_neighbours(pool, around) | scaled | _timeliness(pool)


def _coverage(pool: Pool, terms: NDArray[np.int32]) -> Floats:
    """The share of the query's weight that these sets of its terms hold."""
    shares = pool.piece_keywords.shares
    bits = np.unpackbits(
        terms.astype("<i4").view(np.uint8).reshape(-1, 4), axis=1, count=len(shares), bitorder="little"
    )
    covered: Floats = bits @ shares
    return covered


def _matches(pool: Pool, around: _Neighbourhood) -> dict[str, Floats]:
    """How well the record itself matches, and the best of its session."""
    table, here = pool.table, pool.rows
    is_message = table["kind"][here] == code("episode")
    pieces, starts = table.pieces_of(here)
    # Several sentences on the subject count for more than one, but not in proportion.
    whole = np.add.reduceat(pool.piece_semantic[pieces], starts) / table["piece_count"][here] ** 0.8
    best_piece = pool.semantic[here]

    sessions = table["session"][here]
    best_of_session = np.zeros(len(table.sessions), np.float32)
    np.maximum.at(best_of_session, sessions, around.match)
    holding = np.flatnonzero(around.terms_of_all)
    terms_of_session = np.zeros(len(table.sessions), np.int32)
    np.bitwise_or.at(terms_of_session, table["session"][holding], around.terms_of_all[holding])
    semantic = np.where(is_message, (best_piece + np.minimum(whole, 1.3 * best_piece)) / 2, best_piece)
    # A fact is one plain sentence: its vector says more than a message's does, and a shared word less.
    needs_words = pool.search.by_keywords or any(map(is_identifier, pool.search.query.keys))
    leans_on_meaning = (table["kind"][here] == code("fact")) & (not needs_words)
    on_words = np.where(leans_on_meaning, _FACT_WORDS, 1)
    return {
        "semantic": semantic * np.where(leans_on_meaning, _FACT_MEANING, 1),
        "keyword": around.keyword * on_words,
        "coverage": _coverage(pool, around.terms) * on_words,
        "session": np.where(is_message, best_of_session[sessions], around.match),
        "session_coverage": _coverage(pool, np.where(is_message, terms_of_session[sessions], around.terms)),
    }


def _from_neighbours(pool: Pool, around: _Neighbourhood) -> dict[str, Floats]:
    """Short messages take their meaning from those around them. A long one stands alone, but for its prompt."""
    table, here, before = pool.table, pool.rows, around.before
    has_before = before != NOBODY
    in_quick_exchange = has_before & (np.maximum(table["chars"][here], table["chars"][before]) <= PIECE_CHARS)
    answers_question = has_before & (table["traits"][before] & QUESTION != 0)
    is_assistants = has_before & (table["source"][here] == code("assistant"))
    gain = around.match_before - around.match
    return {
        "before": in_quick_exchange * gain,
        "answer": answers_question * around.match_before,
        "earlier": around.match_earlier,
        "window": in_quick_exchange * _coverage(pool, around.terms_around & ~around.terms),
        "prompt": (is_assistants & ~in_quick_exchange) * gain,
    }


def _traits(pool: Pool) -> dict[str, Mask | Floats]:
    table, here, query = pool.table, pool.rows, pool.search.query
    traits, source = table["traits"][here], table["source"][here]
    is_fact = table["kind"][here] == code("fact")
    is_message = table["kind"][here] == code("episode")
    before = table["before"][here]
    is_trusted = source >= code("user")
    only_speaker = table.names[pool.speakers[0]] if len(pool.speakers) == 1 else -1
    is_named = table["speaker"][here] == only_speaker
    return {
        "first_person": is_fact | (is_trusted & (traits & FIRST_PERSON != 0)),
        "specific": is_trusted & (traits & SPECIFIC != 0),
        "standing": is_message & is_trusted & (traits & STANDING != 0),
        # A subject's first mention tends to be the one that tells of it.
        "novelty": np.where(is_message, table["novelty"][here], _TYPICAL_NOVELTY * is_fact),
        # Its turns are held back, or put forward if the request asks what it said.
        "assistant": (is_message & (source == code("assistant")) & ~is_named) * (-1 if query.asks_assistant else 1),
        "speaker": is_named,
        # People open a session with what is on their mind.
        "opening": is_message & ((before == NOBODY) | (table["before"][before] == NOBODY)),
        "dated": (traits & DATED != 0) & query.asks_when,
    }


def _timeliness(pool: Pool) -> dict[str, Floats]:
    """Being from the time that is asked about is evidence in itself, whatever the words."""
    period, at = pool.search.query.period, pool.table["at"][pool.rows]
    if period is None or pool.search.query.last_session:
        within = np.zeros(len(at), np.bool_) if pool.in_time is None else pool.in_time[pool.rows]
        return {"period": np.zeros(len(at), np.float32), "retold": within.astype(np.float32)}
    since_end = np.where(at >= period.start, at - period.end, _RETOLD)
    closeness = np.where(since_end < 0, 1, 0.7 * (since_end < _SOON_AFTER))
    return {"period": closeness.astype(np.float32), "retold": (since_end < _RETOLD).astype(np.float32)}


def score(pool: Pool, policy: Policy, now: int) -> tuple[Floats, dict[str, Floats]]:
    """Each candidate's score, and the parts of it that `Hit.parts` shows."""
    table, here = pool.table, pool.rows
    found = signals(pool)
    total = _relevance(pool, found)
    is_fact = table["kind"][here] == code("fact")
    half_life = np.where(is_fact, span(policy.fact_half_life), span(policy.episode_half_life))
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
    shown = {"semantic": pool.semantic[here], "keyword": pool.keyword[here]}
    return blend, parts | shown | {"context": found["coverage"] + found["window"]}


def _relevance(pool: Pool, found: dict[str, Floats]) -> Floats:
    table, here, query = pool.table, pool.rows, pool.search.query
    is_summary = table["kind"][here] == code("summary")
    if query.by_time:  # The period's summaries, and then its messages from the last one back.
        order = table["record"][here] / table["record"][here].max()
        by_time: Floats = _FULL * (0.7 + 0.2 * is_summary + 0.1 * order)
        return by_time
    total: Floats = np.maximum(np.array([WEIGHTS[name] for name in found]) @ np.array(list(found.values())), 0)
    if query.asks_overview:
        return _spread_over_sessions(table["session"][here], total)
    total[is_summary] *= _SUMMARY_SHARE
    if query.asks_present:
        _lift_latest_word(pool, total, found["semantic"] + found["keyword"])
    return total


def _spread_over_sessions(sessions: Ints, total: Floats) -> Floats:
    """Each further hit from one session counts for a little less."""
    order = np.lexsort((-total, sessions))
    place = np.arange(len(order)) - np.searchsorted(sessions[order], sessions[order])
    total[order] *= _SAME_SESSION_AGAIN ** np.minimum(place, 8)
    return total


def _lift_latest_word(pool: Pool, total: Floats, match: Floats) -> None:
    """If its speaker later answered nearly as well as in the best message, the later answer is lifted above it."""
    table, here, top = pool.table, pool.rows, int(total.argmax())
    if table["kind"][here[top]] != code("episode"):
        return
    contends = (total >= _CONTENDER * total[top]) & (match >= _CONTENDER * match[top])
    contends &= table["at"][here] > table["at"][here[top]]
    for column in ("kind", "source", "speaker"):
        contends &= table[column][here] == table[column][here[top]]
    if contends.any():
        total[np.where(contends, total, -1).argmax()] = 1.001 * total[top]
