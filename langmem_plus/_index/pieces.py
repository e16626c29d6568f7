"""Cutting a record's text into the pieces that are searched, and the stored forms of their terms and vectors.

A change to what `cut` returns needs a new `analyser.ANALYSER_VERSION`.
"""

import re
import zlib
from array import array
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from .._core.search_terms import index_keys
from .._core.text import sentence_spans
from .._db.pieces import KEYWORD_ONLY, Piece

Floats = NDArray[np.float32]
Ints = NDArray[np.int64]

PIECE_CHARS = 500
_SENTENCE_PIECE_CHARS = 60  # A shorter sentence means little alone, and shares a piece with the next.
_LAST_SENTENCE_CHARS = 40

# A piece's `traits` has these bits. They stay plain integers for numpy. Version 1 used the bits from 256 up.
QUESTION = 1
FIRST_PERSON = 2
DATED = 4
SPECIFIC = 8  # It has a name or a figure.
STANDING = 16  # It says how things are always to be done.
HINT = 32  # It is no part of the text, but says when the record matters.
_TRAITS = {
    QUESTION: re.compile(r"[?？؟]\W{0,8}$"),
    FIRST_PERSON: re.compile(r"\b(?:I|i|[Mm]y|[Ww]e|[Oo]ur)\b"),
    DATED: re.compile(
        r"\b(?:yesterday|today|tomorrow|tonight|ago|recently|since|(?:19|20)\d\d|\w{3,6}day"
        r"|(?:last|next|this) (?:week|month|year|night|summer|winter|spring|fall|autumn|mon|tue|wed|thu|fri|sat|sun)\w*"
        r"|years|months|weeks)\b",
        re.IGNORECASE,
    ),
    # A name after a comma, or before a "!", is mostly that of the person spoken to.
    SPECIFIC: re.compile(r"[a-z] [\"“$€£]?(?:\d|[A-Z]\w++(?![!,]))"),
    STANDING: re.compile(r"(?:^|[.!] )\s{0,3}(?:please )?(?:always|never|from now on)\b|\bI prefer\b", re.IGNORECASE),
}


def term_hashes(keys: Iterable[str]) -> list[int]:
    return [zlib.crc32(key.encode()) for key in keys]


def cut(text: str, *, embedded_chars: int, by_sentence_chars: int = 0, keys: str = "") -> list[Piece]:
    """Pieces of whole sentences. `keys` are further words to find them by.

    Pieces that start within `embedded_chars` get a vector. Those within `by_sentence_chars` are a sentence or two.
    """
    pieces = []
    for start, stop in _spans(text, by_sentence_chars):
        passage = text[start:stop]
        gets_vector = start < embedded_chars and not passage.isspace()
        piece = Piece(
            start=start,
            stop=stop,
            traits=sum(bit for bit, pattern in _TRAITS.items() if pattern.search(passage)),
            terms=_stored_terms(f"{passage} {keys}"),
            vector=None if gets_vector else KEYWORD_ONLY,
        )
        pieces.append(piece)
    return pieces


def hint_piece(hint: str) -> Piece:
    """Its span is empty, since it stands for none of the text."""
    return Piece(start=0, stop=0, traits=HINT, terms=_stored_terms(hint), vector=None)


def _stored_terms(text: str) -> bytes:
    return array("I", term_hashes(index_keys(text))).tobytes()


def _spans(text: str, by_sentence_chars: int) -> Iterator[tuple[int, int]]:
    for start, stop in _passage_spans(text):
        if start < by_sentence_chars:
            yield from _sentence_groups(text, start, stop)
        else:
            yield start, stop


def _sentence_groups(text: str, start: int, stop: int) -> Iterator[tuple[int, int]]:
    first = start
    for _, length in sentence_spans(text[start:stop]):
        end = start + length
        if end - first >= _SENTENCE_PIECE_CHARS and stop - end >= _LAST_SENTENCE_CHARS:
            yield first, end
            first = end
    yield first, stop


def _passage_spans(text: str) -> Iterator[tuple[int, int]]:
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
