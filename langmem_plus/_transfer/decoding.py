"""Bytes to text, a piece at a time, in whichever common encoding they are."""

import io
import math
import re
from collections.abc import Iterator
from typing import IO, TextIO

import charset_normalizer

from .._core.errors import InputError

_CHUNK_CHARS = 1 << 20
_SAMPLE_BYTES = 1 << 20
_MAX_SAMPLES = 64  # A file that is ASCII this far is taken for UTF-8.
_BEYOND_ASCII = bytes(range(128, 256))
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
_UNDECODED = re.compile("[\udc80-\udcff]")
# Nearly any bytes decode as Windows-1252. This is how another code page, or a line of UTF-8, looks when they do.
_GARBLED = re.compile("[\udc80-\udcff]|[¡-ÿ]{3}|[ÂÃ][^\0-\x7fÀ-ÿ]|â€")


def as_text(raw: IO[bytes]) -> TextIO:
    encoding = _encoding_of(_sample(raw))
    raw.seek(0)
    return io.TextIOWrapper(raw, encoding, errors="surrogateescape", newline="")


def pieces_of(text: TextIO) -> Iterator[str]:
    """None is empty, or ends between the two characters of a Windows line end."""
    misread = _GARBLED if text.encoding == "cp1252" else _UNDECODED
    line = 1
    while piece := text.read(_CHUNK_CHARS):
        if piece.endswith("\r"):
            piece += text.readline(1)
        if fault := misread.search(piece):
            line += _count_lines(piece[: fault.start()])
            raise InputError(f"line {line} is not UTF-8, and its encoding is unclear. Save the file as UTF-8.")
        line += _count_lines(piece)
        yield piece


def _count_lines(text: str) -> int:
    return text.count("\n") + text.count("\r") - text.count("\r\n")


def _sample(raw: IO[bytes]) -> bytes:
    """The first stretch that is not plain ASCII, with no character cut in two at its end."""
    for _ in range(_MAX_SAMPLES):
        sample = raw.read(_SAMPLE_BYTES)
        if len(sample) < _SAMPLE_BYTES or b"\0" in sample:
            return sample
        if not sample.isascii():
            return sample.rstrip(_BEYOND_ASCII)
    return b""


def _encoding_of(sample: bytes) -> str:
    """Where that is unclear it is UTF-8, so that reading stops at the line that is not."""
    # Judging how natural the text looks misreads short files, such as UTF-8 "£5" as Windows-1252. With next to no
    # sample and no threshold, what decides is the byte-order mark and which encoding decodes all the bytes.
    match = charset_normalizer.from_bytes(
        sample, cp_isolation=_ENCODINGS, steps=1, chunk_size=1, threshold=math.inf, preemptive_behaviour=False
    ).best()
    encoding = match.encoding if match else "utf_8"
    if sample[:4].count(0) == 2 and encoding in ("utf_8", "cp1252"):  # The library knows UTF-16 here only by its mark.
        return "utf_16_le" if sample[0] else "utf_16_be"
    return "utf_8_sig" if encoding == "utf_8" else encoding  # That codec drops a byte-order mark.
