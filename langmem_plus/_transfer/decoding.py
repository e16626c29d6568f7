"""Bytes to text, a piece at a time, in whichever common encoding they are."""

import codecs
import re
from collections.abc import Iterator
from typing import IO

from .._core.errors import InputError

_CHUNK_BYTES = 1 << 16
_MARKS = {  # UTF-32's come first, since one of them begins with UTF-16's.
    codecs.BOM_UTF32_LE: "utf_32",
    codecs.BOM_UTF32_BE: "utf_32",
    codecs.BOM_UTF16_LE: "utf_16",
    codecs.BOM_UTF16_BE: "utf_16",
    codecs.BOM_UTF8: "utf_8_sig",
}
_WESTERN = "cp1252"
# Nearly any bytes decode as Windows-1252. A word of accented letters alone, or UTF-8's pairs, show that they are not.
_NOT_WESTERN = re.compile("[À-ÿ]{3}|[ÂÃ][\xa0-\xbf]")


def decoded(raw: IO[bytes]) -> Iterator[str]:
    """The text in pieces, none empty. No piece ends between the two characters of a Windows line end."""
    chunk = raw.read(_CHUNK_BYTES)
    decoder = _Decoder(_declared_encoding(chunk))
    line = 1
    held_back = ""
    while chunk:
        following = raw.read(_CHUNK_BYTES)
        try:
            text = held_back + decoder.decode(chunk, following)
        except UnicodeError:
            line += count_lines(held_back + chunk.decode(errors="replace").partition("\ufffd")[0])
            raise InputError(
                f"line {line} is not UTF-8, and its encoding is unclear. Save the file as UTF-8."
            ) from None
        held_back = "\r" if following and text.endswith("\r") else ""
        text = text.removesuffix(held_back)
        line += count_lines(text)
        if text:
            yield text
        chunk = following


def count_lines(text: str) -> int:
    """The number of line ends, of any system's kind."""
    return text.count("\n") + text.count("\r") - text.count("\r\n")


def _declared_encoding(start: bytes) -> str | None:
    for mark, encoding in _MARKS.items():
        if start.startswith(mark):
            return encoding
    if start[:4].count(0) == 2:  # UTF-16 without its mark.
        return "utf_16_le" if start[0] else "utf_16_be"
    return None


class _Decoder:
    """Without a byte-order mark, the first bytes beyond ASCII decide between UTF-8 and Windows-1252."""

    def __init__(self, encoding: str | None) -> None:
        self._encoding = encoding
        self._decoder: codecs.IncrementalDecoder | None = None

    def decode(self, chunk: bytes, following: bytes) -> str:
        if self._encoding is None and chunk.isascii():
            return chunk.decode()
        if self._decoder is None:
            self._encoding = self._encoding or _utf_8_or_western(chunk + following)
            self._decoder = codecs.getincrementaldecoder(self._encoding)()
        text = self._decoder.decode(chunk, final=not following)
        if self._encoding == _WESTERN and _NOT_WESTERN.search(text):
            raise UnicodeError
        return text


def _utf_8_or_western(sample: bytes) -> str:
    is_end_of_file = len(sample) < 2 * _CHUNK_BYTES  # Otherwise the sample may stop inside a character.
    try:
        codecs.getincrementaldecoder("utf_8")().decode(sample, final=is_end_of_file)
    except UnicodeError:
        return _WESTERN
    return "utf_8"
