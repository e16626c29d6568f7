"""JSON as logs and hand edits have it, made into the strict JSON that ijson takes."""

import re
from collections.abc import Iterator

# Space, commas, a byte-order mark, DOS's end-of-file mark, and the record separator of JSON text sequences.
_GAP_CHARS = "".join(filter(str.isspace, map(chr, range(0x3001)))) + ",\ufeff\x1a\x1e"
GAP = f"[{_GAP_CHARS}]*+"
_STRAY = re.compile(r"[^\r\n]+")
_AFTER_BRACKET = re.compile(rf"([}}\]])({GAP})(?=([\[{{\]]))")
_LAST_COMMA = re.compile(r",(?=\s*+[}\]])")
_NOT_A_NUMBER = re.compile(r"NaN|-?Infinity")
_CONTROL_ESCAPES = {code: rf"\u{code:04x}" for code in range(0x20)}
# A whole emoji, in the group, or half of one, as at the end of a text that was cut short. ijson misreads a half.
_SURROGATES = re.compile(r"(\\ud[89ab]\w\w\\ud[c-f]\w\w)|\\ud[89a-f]\w\w", re.IGNORECASE)
_SAFE_ENDS = "{[:"  # Text that is cut after one of these has nothing to mend across the cut.


def mended(text: Iterator[str]) -> Iterator[str]:
    """With raw tabs escaped, NaN as null, and one comma between two objects or lists and none after the last."""
    is_in_string = False
    for piece in _safely_cut(text):
        # With no escaped quote left, the parts lie outside and inside a string by turns.
        parts = _with_plain_escapes(piece).split('"')
        outside = slice(int(is_in_string), None, 2)
        inside = slice(int(not is_in_string), None, 2)
        if parts[outside]:
            parts[outside] = _mend_structure('"'.join(parts[outside])).split('"')
        if parts[inside]:
            parts[inside] = '"'.join(parts[inside]).translate(_CONTROL_ESCAPES).split('"')
        is_in_string ^= len(parts) % 2 == 0
        yield '"'.join(parts)


def _safely_cut(text: Iterator[str]) -> Iterator[str]:
    held: list[str] = []
    for piece in text:
        if cut := max(map(piece.rfind, _SAFE_ENDS)) + 1:
            yield "".join([*held, piece[:cut]])
            held.clear()
        held.append(piece[cut:])
    yield "".join(held).rstrip(_GAP_CHARS)


def _mend_structure(text: str) -> str:
    text = _NOT_A_NUMBER.sub("null", text)
    text = _LAST_COMMA.sub("", text)
    return _AFTER_BRACKET.sub(_with_right_comma, text)


def _with_right_comma(found: re.Match[str]) -> str:
    bracket, gap, following = found.groups()
    comma = "" if following == "]" else ","
    return bracket + comma + _STRAY.sub(" ", gap)


def _with_plain_escapes(text: str) -> str:
    text = text.replace(r"\\", r"\u005c").replace(r"\"", r"\u0022")
    return _SURROGATES.sub(lambda found: found[1] or "\ufffd", text)
