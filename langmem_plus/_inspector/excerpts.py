"""The part of a long text that a list shows."""

import re

from .._core.text import clip, one_line

_CHARS = 260
_LEAD_CHARS = 60


def excerpt(text: str, typed: str) -> str:
    """The text's beginning or, if it lies further on, the place of the longest word that was searched for."""
    start = 0
    for word in sorted(re.findall(r"[^\W_]+", typed), key=len, reverse=True):
        if found := re.search(re.escape(word), text, re.IGNORECASE):
            start = 0 if found.end() <= _CHARS // 2 else max(found.start() - _LEAD_CHARS, 0)
            break
    shown = clip(one_line(text[start : start + 4 * _CHARS]), _CHARS)
    return f"…{shown}" if start else shown
