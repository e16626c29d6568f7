"""Cutting a record's text into the pieces that are searched, and the stored forms of their terms and vectors."""

import re
import zlib
from array import array
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from .._core.terms import terms
from .._core.text import sentence_spans
from .._core.topics import topics
from .._db.pieces import Piece

Floats = NDArray[np.float32]
Ints = NDArray[np.int64]

PIECE_CHARS = 500
QUESTION, FIRST_PERSON, DATED = 1, 2, 4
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
        part = text[start:stop]
        found = terms(f"{part} {keys}")
        traits = sum(bit for bit, pattern in _TRAITS.items() if pattern.search(part))
        traits |= topics(found, stated=True) << TOPIC_SHIFT
        wanted = len(pieces) < embed_first and not part.isspace()
        pieces.append(Piece(start, stop, traits, array("I", term_hashes(found)).tobytes(), None if wanted else b""))
    return pieces


def _spans(text: str) -> Iterator[tuple[int, int]]:
    start = 0
    if len(text) > PIECE_CHARS:
        for first, last in sentence_spans(text):
            if last - start > PIECE_CHARS and first - start > PIECE_CHARS // 4:
                yield start, first
                start = first
            while last - start > PIECE_CHARS:
                stop = text.rfind(" ", start + PIECE_CHARS // 2, start + PIECE_CHARS) + 1 or start + PIECE_CHARS
                yield start, stop
                start = stop
    if start < len(text):
        yield start, len(text)


def pack(vector: Floats) -> bytes:
    return vector.astype("<f2").tobytes()


def unpack(stored: Sequence[bytes]) -> Floats:
    return np.frombuffer(b"".join(stored), "<f2").reshape(len(stored), -1).astype(np.float32)
