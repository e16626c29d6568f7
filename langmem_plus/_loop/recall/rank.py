"""The second stage of a search: each candidate's relevance, blended with its recency and importance."""

import numpy as np

from ..._core.policy import Policy
from ..._core.times import span
from ..._index.pieces import Floats
from ..._index.table import code
from .candidates import Pool


def relevance(pool: Pool) -> dict[str, Floats]:
    semantic, keyword = pool.semantic[pool.positions], pool.keyword[pool.positions]
    blend = semantic / max(semantic.max(), 1e-6) + keyword / max(keyword.max(), 1e-6)
    return {"relevance": blend / 2, "semantic": semantic, "keyword": keyword}


def score(pool: Pool, policy: Policy, now: int) -> tuple[Floats, dict[str, Floats]]:
    table, positions = pool.table, pool.positions
    parts = relevance(pool)
    is_fact = table["kind"][positions] == code("fact")
    half_life = np.where(is_fact, span(policy.fact_half_life), span(policy.episode_half_life))
    parts["recency"] = 0.5 ** (np.maximum(now - table["confirmed"][positions], 0) / half_life)
    parts["importance"] = table["importance"][positions]
    total = (
        policy.relevance_weight * parts["relevance"]
        + policy.recency_weight * parts["recency"]
        + policy.importance_weight * parts["importance"]
    )
    return total, parts
