"""Reading files as people save them: any common encoding, zipped or not, a piece at a time."""

import codecs
import gzip
import io
import json
import re
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any, TextIO, cast

from .._core.errors import InputError

_CHUNK = 1 << 16
_GAP = re.compile(r"[\s\ufeff\x1a\x1e]*")
_MARKS = [(codecs.BOM_UTF32_LE, "utf-32"), (codecs.BOM_UTF16_LE, "utf-16"), (codecs.BOM_UTF16_BE, "utf-16")]


@contextmanager
def open_text(path: Path) -> Iterator[TextIO]:
    """Errors raised while the file is read come out naming it."""
    try:
        with ExitStack() as stack:
            raw = _open_bytes(path, stack)
            encoding = _encoding(raw)
            raw.seek(0)
            yield stack.enter_context(io.TextIOWrapper(raw, encoding, newline=""))
    except (OSError, EOFError, UnicodeError, zipfile.BadZipFile) as error:
        raise InputError(f"Can't read {path}: {getattr(error, 'strerror', None) or error}.") from error
    except InputError as error:
        raise InputError(f"{path.name}: {error}") from error


def _open_bytes(path: Path, stack: ExitStack) -> IO[bytes]:
    raw = stack.enter_context(path.open("rb"))
    start = raw.read(4)
    raw.seek(0)
    if start.startswith(b"\x1f\x8b"):
        return cast(IO[bytes], stack.enter_context(gzip.GzipFile(fileobj=raw)))
    if start != b"PK\x03\x04":
        return raw
    archive = stack.enter_context(zipfile.ZipFile(raw))
    names = [name for name in archive.namelist() if not name.endswith("/") and not name.startswith("__MACOSX")]
    names = [name for name in names if Path(name).name == "conversations.json"] or names
    if len(names) != 1:
        raise InputError(
            "this archive has no conversations.json. Unpack it, or save a workbook as CSV, and pass one file."
        )
    return stack.enter_context(archive.open(names[0]))


def _encoding(raw: IO[bytes]) -> str:
    start = raw.read(4)
    for mark, name in _MARKS:
        if start.startswith(mark):
            return name
    if len(start) == 4 and start.count(0) == 2:
        return "utf-16-le" if start[1] == 0 else "utf-16-be"
    raw.seek(0)
    western = unicode = None
    for number, line in enumerate(raw, 1):
        try:
            unicode = unicode or (not line.decode().isascii() and number)
        except UnicodeDecodeError:
            western = western or number
            if re.search(rb"[\x80-\xff]{3}|[\x81\x8d\x8f\x90\x9d]", line):  # Western text has only the odd high byte.
                unicode = number
        if western and unicode:
            raise InputError(f"line {western} is not UTF-8, and its encoding is unclear. Save the file as UTF-8.")
    return "cp1252" if western else "utf-8-sig"


def json_values(text: TextIO) -> Iterator[tuple[int, Any]]:
    """Each value and its line, from JSON Lines, from values one after another, or from inside a top-level array."""
    decoder, buffer, line, place, in_array = json.JSONDecoder(strict=False), "", 1, 0, None
    after_value = False
    while True:
        start = _GAP.match(buffer, place).end()  # type: ignore[union-attr]
        line, place = line + _lines(buffer[place:start]), start
        if place == len(buffer):
            buffer, place = _more(text, _CHUNK), 0
            if buffer:
                continue
            if in_array:
                raise InputError(f"line {line}: the file ends inside a list. It may have been cut short.")
            return
        if in_array is None:
            in_array = buffer[place] == "[" and not _is_line_of_many(buffer, place)
            place += in_array
        elif (buffer[place] == "," and after_value) or (in_array and buffer[place] == "]"):
            in_array, place, after_value = in_array and buffer[place] == ",", place + 1, False
        else:
            try:
                value, end = decoder.raw_decode(buffer, place)
            except (ValueError, RecursionError) as error:
                position = getattr(error, "pos", place)
                unfinished = position >= len(buffer) - 8 or "Unterminated" in str(error)
                if unfinished and (more := _more(text, max(len(buffer) - place, _CHUNK))):
                    buffer, place = buffer[place:] + more, 0
                    continue
                reason = getattr(error, "msg", "nested too deeply")
                raise InputError(
                    f"line {line + _lines(buffer[place:position])} is not valid JSON ({reason})."
                ) from None
            yield line, value
            line, place, after_value = line + _lines(buffer[place:end]), end, True


def _more(text: TextIO, size: int) -> str:
    chunk = text.read(size)
    return chunk + text.read(1) if chunk.endswith("\r") else chunk


def _lines(text: str) -> int:
    return text.count("\n") + text.count("\r") - text.count("\r\n")


def _is_line_of_many(buffer: str, place: int) -> bool:
    """Whether this is JSON Lines with a list on each line, rather than one list."""
    return re.match(r"\[[^\r\n]*\][ \t]*[\r\n]\s*\[", buffer[place:]) is not None
