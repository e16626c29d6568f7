"""Choosing the sentences of a message that matter to a request."""

import re
from collections.abc import Callable, Sequence

from ..._core.terms import terms
from ..._core.text import clip, sentence_spans, sentences
from .ranked import Found, Passage

_GAP = " … "
_NEAR_BEST = 0.5  # A passage that matches less than this share of the best is left out.
_LEAD_CHARS = 140
_STATEMENT_WORDS = 5
_FRAGMENT = re.compile(r"[\W\d]*(?:[A-Za-z]{1,12}\W*)?")  # A list's number, markup, or a lone word.


def excerpt(hit: Found, keys: Sequence[str], max_chars: int, may_show: Callable[[str], bool] | None) -> str:
    """The whole text if it is short. Otherwise its best sentences in their order, with a mark where some are left out.

    `may_show` is asked of each sentence. The best one may run over `max_chars`, rather than be cut short.
    """
    text = hit.row.text
    if len(text) <= max_chars and (may_show is None or may_show(text)):
        return text
    chosen: list[Passage] = []
    room = max_chars
    for sentence in _best_first(hit, set(keys), max_chars):
        length = sentence.stop - sentence.start
        fits = length <= room or not chosen
        if (
            fits
            and text[sentence.start : sentence.stop].strip()
            and (may_show is None or may_show(text[sentence.start : sentence.stop].strip()))
        ):
            chosen.append(sentence)
            room -= length
    return _joined(text, chosen)


def lead_in(text: str) -> str:
    """The end of the message that a reply answers."""
    return clip(sentences(text[-4 * _LEAD_CHARS :])[-1], _LEAD_CHARS)


def _best_first(hit: Found, keys: set[str], max_chars: int) -> list[Passage]:
    """The sentences of the passages that match well. Those of one passage differ by the query's terms in them."""
    text = hit.row.text
    passages = hit.passages or [Passage(1.0, 0, min(len(text), max_chars))]
    scored = []
    covered = 0
    for passage in passages:
        is_weak = passage.match < _NEAR_BEST * passages[0].match and len(text) > max_chars
        if is_weak or covered > 2 * max_chars:
            break
        covered += passage.stop - passage.start
        for start, stop in sentence_spans(text[passage.start : passage.stop]):
            sentence = text[passage.start + start : passage.start + stop]
            if _FRAGMENT.fullmatch(sentence) is None or len(text) <= max_chars:
                match = passage.match * _worth(sentence, keys)
                scored.append(Passage(match, passage.start + start, passage.start + stop))
    return sorted(scored or passages[:1], key=lambda sentence: -sentence.match)


def _worth(sentence: str, keys: set[str]) -> float:
    """A heading or a greeting says little, even where it has the query's words."""
    fullness = min(len(sentence.split()) / _STATEMENT_WORDS, 1) if sentence.isascii() else 1
    return (1 + 0.3 * len(keys.intersection(terms(sentence)))) * fullness**2


def _joined(text: str, chosen: Sequence[Passage]) -> str:
    joined, end = "", None
    for _, start, stop in sorted(chosen, key=lambda sentence: sentence.start):
        if end is not None:
            joined += _GAP if text[end:start].strip() else " "
        joined += text[start:stop].strip()
        end = stop
    return joined
