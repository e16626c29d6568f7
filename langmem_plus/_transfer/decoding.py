"""Bytes to text, a piece at a time, in whichever common encoding they are."""

import io
import math
import re
from collections.abc import Iterator
from typing import IO, TextIO

import charset_normalizer

from .._core.errors import InputError

_CHUNK_CHARS = 1 << 16
_SAMPLE_BYTES = 1 << 20
_MAX_SAMPLES = 64  # A file that is ASCII this far is taken for UTF-8.
_BEYOND_ASCII = bytes(range(128, 256))
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
# Nearly any bytes decode as Windows-1252. A word of accented letters alone, or UTF-8's pairs, show that they are not.
_NOT_WESTERN = re.compile("[À-ÿ]{3}|[ÂÃ][\xa0-\xbf]")
_UNDECODED = re.compile("[\udc80-\udcff]")


def as_text(raw: IO[bytes]) -> TextIO:
    encoding = _encoding_of(_sample(raw))
    raw.seek(0)
    return io.TextIOWrapper(raw, encoding, errors="surrogateescape", newline="")


def pieces_of(text: TextIO) -> Iterator[str]:
    """None is empty, or ends between the two characters of a Windows line end."""
    line = 1
    while piece := text.read(_CHUNK_CHARS):
        if piece.endswith("\r"):
            piece += text.readline(1)
        if fault := _UNDECODED.search(piece):
            line += count_lines(piece[: fault.start()])
            raise InputError(f"line {line} is not UTF-8, and its encoding is unclear. Save the file as UTF-8.")
        line += count_lines(piece)
        yield piece


def count_lines(text: str) -> int:
    """The number of line ends, of any system's kind."""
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
    if match is None or (match.encoding == "cp1252" and _NOT_WESTERN.search(str(match))):
        return "utf_8_sig"
    if sample[:4].count(0) == 2 and not match.bom:  # UTF-16 without its mark, which the library takes for UTF-8.
        return "utf_16_le" if sample[0] else "utf_16_be"
    return "utf_8_sig" if match.encoding == "utf_8" else match.encoding  # That codec drops a byte-order mark.
