"""Cutting a record's text into the pieces that are searched, and the stored forms of their terms and vectors.

A change to what `cut` returns needs a new `analyser.ANALYSER_VERSION`.
"""

import re
import zlib
from array import array
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from .._core.terms import terms
from .._core.text import sentence_spans
from .._core.topics import topics
from .._db.pieces import KEYWORD_ONLY, Piece

Floats = NDArray[np.float32]
Ints = NDArray[np.int64]

PIECE_CHARS = 500
# A piece's `traits` has these bits, and from `TOPIC_SHIFT` up one for each topic. They stay plain integers for numpy.
QUESTION = 1
FIRST_PERSON = 2
DATED = 4
TOPIC_SHIFT = 8
_TRAITS = {
    QUESTION: re.compile(r"[?？]\W{0,8}$"),
    FIRST_PERSON: re.compile(r"\b(?:I|[Mm]y|[Ww]e|[Oo]ur)\b"),
    DATED: re.compile(
        r"\b(?:yesterday|today|tomorrow|tonight|ago|recently|since|(?:19|20)\d\d|\w{3,6}day"
        r"|(?:last|next|this) (?:week|month|year|night|summer|winter|spring|fall|autumn|mon|tue|wed|thu|fri|sat|sun)\w*"
        r"|years|months|weeks)\b",
        re.IGNORECASE,
    ),
}


def term_hashes(text_terms: Iterable[str]) -> list[int]:
    return [zlib.crc32(term.encode()) for term in text_terms]


def cut(text: str, *, embed_first: int, keys: str = "") -> list[Piece]:
    """Pieces of whole sentences. `keys` are further words to find them by. Those past `embed_first` get no vector."""
    pieces: list[Piece] = []
    for start, stop in _spans(text):
        passage = text[start:stop]
        found = terms(f"{passage} {keys}")
        gets_vector = len(pieces) < embed_first and not passage.isspace()
        piece = Piece(
            start=start,
            stop=stop,
            traits=_traits(passage, found),
            terms=array("I", term_hashes(found)).tobytes(),
            vector=None if gets_vector else KEYWORD_ONLY,
        )
        pieces.append(piece)
    return pieces


def _traits(passage: str, passage_terms: list[str]) -> int:
    traits = topics(passage_terms, stated=True) << TOPIC_SHIFT
    for bit, pattern in _TRAITS.items():
        if pattern.search(passage):
            traits |= bit
    return traits


def _spans(text: str) -> Iterator[tuple[int, int]]:
    """Spans that cover the text, of at most `PIECE_CHARS` each."""
    start = 0
    sentences = sentence_spans(text) if len(text) > PIECE_CHARS else ()
    for sentence_start, sentence_stop in sentences:
        overflows = sentence_stop - start > PIECE_CHARS
        can_stand_alone = sentence_start - start > PIECE_CHARS // 4
        if overflows and can_stand_alone:
            yield start, sentence_start
            start = sentence_start
        while sentence_stop - start > PIECE_CHARS:
            stop = _break_in_sentence(text, start)
            yield start, stop
            start = stop
    if start < len(text):
        yield start, len(text)


def _break_in_sentence(text: str, start: int) -> int:
    """Where to end a piece inside a long sentence: after its last space, unless that would halve it."""
    limit = start + PIECE_CHARS
    space = text.rfind(" ", start + PIECE_CHARS // 2, limit)
    return limit if space < 0 else space + 1


def pack(vector: Floats) -> bytes:
    return vector.astype("<f2").tobytes()


def unpack(stored: Sequence[bytes]) -> Floats:
    return np.frombuffer(b"".join(stored), "<f2").reshape(len(stored), -1).astype(np.float32)
