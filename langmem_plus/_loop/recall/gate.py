"""Which hits are worth an agent's attention. Scores here are absolute: the best of a bad lot does not pass."""

from collections.abc import Sequence

from ..._core.policy import Policy
from .query import Query
from .search import Found


def strengths(query: Query, found: Sequence[Found], *, has_vectors: bool) -> list[float]:
    """For each hit, how surely it bears on the query. `Policy.gate` is the least that passes."""
    return [
        1.0
        if query.by_time
        else 0.6 * each.parts["semantic"] + each.parts["keyword"] + 0.5 * bool(each.topics & query.topics)
        for each in found
    ]


def passes(strength: float, policy: Policy) -> bool:
    return strength >= policy.gate
