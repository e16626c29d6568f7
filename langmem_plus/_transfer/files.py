"""Reading files as people save them: zipped or not, in a common encoding, as one JSON array or as JSON Lines."""

import gzip
import io
import json
import math
import re
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import IO, Any, NamedTuple, TextIO, cast

import charset_normalizer
import ijson

from .._core.errors import InputError

_GZIP_SIGNATURE = b"\x1f\x8b"
_ZIP_SIGNATURE = b"PK\x03\x04"
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
# Nearly any bytes decode as Windows-1252. A word of accented letters alone, or UTF-8's pairs, show that they are not.
_NOT_WESTERN = re.compile("[À-ÿ]{3}|[ÂÃ][\xa0-\xbf]")
_CHUNK_CHARS = 1 << 16

# ijson's C backend garbles half of a surrogate pair, which is how a log ends a message that was cut inside an emoji.
_IJSON = ijson.get_backend("python")
# Space, a byte-order mark, DOS's end-of-file mark, and the record separator of JSON text sequences.
_GAP = r"[\s\ufeff\x1a\x1e]*"
_ONE_GAP = re.compile(_GAP)
_GAP_AFTER_VALUE = re.compile(rf"{_GAP}(?:,{_GAP})?")
# A list that fills its line and is followed by another is the first of JSON Lines, and not an array of the whole file.
_ARRAY_START = re.compile(rf"{_GAP}\[(?![^\r\n]*\][ \t]*[\r\n]\s*\[)")


class Numbered(NamedTuple):
    line: int  # Where the value begins.
    value: Any


@contextmanager
def open_text(path: Path) -> Iterator[TextIO]:
    """A file's text, with its line ends as they are. Errors raised while it is read come out naming the file."""
    try:
        with ExitStack() as stack:
            raw = _open_bytes(path, stack)
            encoding = _encoding_of(raw.read())
            raw.seek(0)
            yield stack.enter_context(io.TextIOWrapper(raw, encoding, newline=""))
    except (OSError, EOFError, UnicodeError, zipfile.BadZipFile) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"Can't read {path}: {reason}.") from error
    except InputError as error:
        raise InputError(f"{path.name}: {error}") from error


def _open_bytes(path: Path, stack: ExitStack) -> IO[bytes]:
    raw = stack.enter_context(path.open("rb"))
    signature = raw.read(len(_ZIP_SIGNATURE))
    raw.seek(0)
    if signature.startswith(_GZIP_SIGNATURE):
        return cast(IO[bytes], stack.enter_context(gzip.GzipFile(fileobj=raw)))
    if signature == _ZIP_SIGNATURE:
        archive = stack.enter_context(zipfile.ZipFile(raw))
        return stack.enter_context(archive.open(_member_to_read(archive)))
    return raw


def _member_to_read(archive: zipfile.ZipFile) -> str:
    """The conversations of ChatGPT's export, or else the archive's only file."""
    files = [name for name in archive.namelist() if not name.endswith("/") and not name.startswith("__MACOSX")]
    conversations = [name for name in files if Path(name).name == "conversations.json"]
    candidates = conversations or files
    if len(candidates) != 1:
        raise InputError(
            "this archive has no conversations.json. Unpack it, or save a workbook as CSV, and pass one file."
        )
    return candidates[0]


def _encoding_of(content: bytes) -> str:
    # Judging how natural the text looks misreads short files, such as UTF-8 "£5" as Windows-1252. With next to no
    # sample and no threshold, what decides is the byte-order mark and which encoding decodes the whole file.
    match = charset_normalizer.from_bytes(
        content, cp_isolation=_ENCODINGS, steps=1, chunk_size=1, threshold=math.inf, preemptive_behaviour=False
    ).best()
    if match is None or (match.encoding == "cp1252" and _NOT_WESTERN.search(str(match))):
        before_the_fault = content.decode(errors="replace").partition("\ufffd")[0]
        line = 1 + _count_lines(before_the_fault)
        raise InputError(f"line {line} is not UTF-8, and its encoding is unclear. Save the file as UTF-8.")
    if content[:4].count(0) == 2 and not match.bom:  # UTF-16 without its mark, which the library takes for UTF-8.
        return "utf_16_le" if content[0] else "utf_16_be"
    return "utf_8_sig" if match.encoding == "utf_8" else match.encoding  # That codec drops a byte-order mark.


def json_values(text: TextIO) -> Iterator[Numbered]:
    """Each item of a top-level array, or each value of JSON Lines or of values that follow one another."""
    array_start = _ARRAY_START.match(text.read(_CHUNK_CHARS))
    given = 0
    if array_start:
        text.seek(0)
        # ijson takes only strict JSON, and its errors name no line. What it refuses is left to the lenient reader.
        with suppress(ijson.JSONError, ValueError):
            for item in _array_items(text):
                yield item
                given += 1
            return
    text.seek(0)
    reader = _LenientReader(text.read())
    values = reader.array_items(array_start.end()) if array_start else reader.values()
    yield from islice(values, given, None)


def _array_items(text: TextIO) -> Iterator[Numbered]:
    """The items of a strict JSON array, one at a time."""
    depth = 0
    first_line = 0
    item = ijson.ObjectBuilder()
    for line, event, value in _events(text):
        if event in ("end_map", "end_array"):
            depth -= 1
        elif depth == 1:  # Directly inside the array, so an item begins.
            item = ijson.ObjectBuilder()
            first_line = line
        is_of_an_item = depth > 0
        if event in ("start_map", "start_array"):
            depth += 1
        if is_of_an_item:
            item.event(event, value)
            if depth == 1:
                yield Numbered(first_line, item.value)


def _events(text: TextIO) -> Iterator[tuple[int, str, Any]]:
    """ijson's events, each with its line. The parser is fed by lines, since it does not count them itself."""
    events = ijson.sendable_list()
    parser = _IJSON.basic_parse_coro(events, use_float=True)
    try:
        for number, line in enumerate(text, 1):
            for start in range(0, len(line), _CHUNK_CHARS):  # A whole export may be on one line.
                parser.send(line[start : start + _CHUNK_CHARS].encode())
                for event, value in events:
                    yield number, event, value
                events.clear()
        parser.close()  # Raises if the array is unfinished.
    finally:
        with suppress(ijson.JSONError):  # A caller that stops early leaves it unfinished too, which is no fault.
            parser.close()


class _LenientReader:
    """Reads JSON as logs have it: values in a row, with commas or without, and with NaN or raw tabs in them."""

    def __init__(self, content: str) -> None:
        self._content = content
        self._decoder = json.JSONDecoder(strict=False)
        self._position = 0
        self._line = 1

    def values(self) -> Iterator[Numbered]:
        self._skip(_ONE_GAP)
        while not self._is_at_end():
            yield self._next_value()

    def array_items(self, after_bracket: int) -> Iterator[Numbered]:
        """The array's items, and then any values that were appended to the file."""
        self._move_to(after_bracket)
        self._skip(_ONE_GAP)
        while not self._content.startswith("]", self._position):
            if self._is_at_end():
                raise InputError(f"line {self._line}: the file ends inside a list. It may have been cut short.")
            yield self._next_value()
        self._move_to(self._position + 1)
        yield from self.values()

    def _next_value(self) -> Numbered:
        try:
            value, end = self._decoder.raw_decode(self._content, self._position)
        except (ValueError, RecursionError) as error:
            self._move_to(getattr(error, "pos", self._position))
            reason = getattr(error, "msg", "nested too deeply")
            raise InputError(f"line {self._line} is not valid JSON ({reason}).") from None
        found = Numbered(self._line, value)
        self._move_to(end)
        self._skip(_GAP_AFTER_VALUE)
        return found

    def _skip(self, gap: re.Pattern[str]) -> None:
        if match := gap.match(self._content, self._position):
            self._move_to(match.end())

    def _move_to(self, position: int) -> None:
        self._line += _count_lines(self._content[self._position : position])
        self._position = position

    def _is_at_end(self) -> bool:
        return self._position == len(self._content)


def _count_lines(text: str) -> int:
    """The number of line ends, of any system's kind."""
    return text.count("\n") + text.count("\r") - text.count("\r\n")
