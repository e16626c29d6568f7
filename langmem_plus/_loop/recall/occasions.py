"""Whether a request names one of the occasions on which a fact matters, where vectors are no good guide.

A keyword score is a share of the whole request, so one telling word among many counts for little. But the line on
when a fact matters ("cook, dinner, restaurant") was written to be matched, and one of its items is enough.
"""

import re
from collections.abc import Sequence

from ..._core.search_terms import is_same_word, weight_of
from ..._core.terms import terms

_BETWEEN_ITEMS = re.compile(r"[,;/、，；،]")


def named_share(line: str, keys: Sequence[str]) -> float:
    """From 0 to 1: how much of an item the request's keys name, for the item of which they name most."""
    return max(_share(terms(item), keys) for item in _BETWEEN_ITEMS.split(line))


def _share(item: Sequence[str], keys: Sequence[str]) -> float:
    named = [term for term in item if any(is_same_word(term, key) for key in keys)]
    return sum(map(weight_of, named)) / sum(map(weight_of, item)) if named else 0.0
