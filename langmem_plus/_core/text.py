"""Plain operations on text."""

import hashlib
import json
import math
import re
from collections.abc import Iterator

CHARS_PER_TOKEN = 4  # of ASCII text
# Tokenizers work on UTF-8, so a character costs more the more bytes it takes, which its first byte tells.
# For each range of first bytes, this is how many ASCII characters cost as much as one such character.
_WIDTHS = {
    range(0xC0, 0xE0): 2,  # accented Latin, Greek, Cyrillic, Hebrew, Arabic
    range(0xE0, 0xF0): 4,  # Indic scripts, Thai, Chinese, Japanese, Korean, symbols
    range(0xF0, 0xF8): 10,  # emoji, rare Chinese characters
}
_EXTRA_WIDTH = bytes(next((width - 1 for span, width in _WIDTHS.items() if byte in span), 0) for byte in range(256))
_WITHOUT_EXTRA_WIDTH = bytes(byte for byte in range(256) if not _EXTRA_WIDTH[byte])
_SURROGATE = re.compile("[\ud800-\udfff]")
_SENTENCE_END = re.compile(
    r"(?<!\b[A-Z])(?<!\b(?:Mr|Ms|Dr|St|vs))(?<!\bMrs)(?<!\b(?:e\.g|i\.e))"  # Not after an initial or an abbreviation,
    r"\.{1,3}[\"”')]?(?=\s)"  # a full stop or an ellipsis, with any closing mark.
    r"|[!?]{1,3}[\"”')]?(?=\s)"
    r"|[。！？\n]"
)
_PLAIN_MARKS = str.maketrans("‘’“”", "''\"\"")
_NEARBY_CHARS = 20
_PROSE_KEYS = ("content", "text", "memory", "fact", "data")


def clean(text: str) -> str:
    """Text that can be encoded: lone surrogates become U+FFFD."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def digest(*parts: object) -> str:
    return hashlib.blake2b(json.dumps(parts).encode(), digest_size=12).hexdigest()


def one_line(text: str) -> str:
    return " ".join(text.split())


def clip(text: str, chars: int) -> str:
    """At most `chars` characters, cut at a space where there is one nearby."""
    if len(text) <= chars:
        return text
    kept = text[: max(chars - 1, 0)]  # The ellipsis takes one.
    if " " in kept[-_NEARBY_CHARS:]:
        kept = kept[: kept.rindex(" ")]
    return kept + "…"


def tokens(text: str) -> int:
    """An estimate that needs no tokenizer, for text in any script."""
    return math.ceil((len(text) + extra_width(text)) / CHARS_PER_TOKEN)


def chars_for(tokens: int, sample_text: str) -> int:
    """How many characters of text like the sample fit in this many tokens."""
    if not sample_text:
        return tokens * CHARS_PER_TOKEN
    width = len(sample_text) + extra_width(sample_text)
    return tokens * CHARS_PER_TOKEN * len(sample_text) // width


def extra_width(text: str) -> int:
    """How much longer an ASCII text of as many tokens would be."""
    if text.isascii():
        return 0
    return sum(text.encode(errors="surrogatepass").translate(_EXTRA_WIDTH, delete=_WITHOUT_EXTRA_WIDTH))


def sentence_spans(text: str) -> Iterator[tuple[int, int]]:
    """Spans that cover the text without gaps, one sentence or line each."""
    start = 0
    for end in _SENTENCE_END.finditer(text):
        yield start, end.end()
        start = end.end()
    if start < len(text):
        yield start, len(text)


def sentences(text: str) -> list[str]:
    return [sentence for start, end in sentence_spans(text) if (sentence := text[start:end].strip())]


def normalise(text: str) -> str:
    """A form in which case, spacing and the style of quotation marks don't count."""
    return one_line(text.casefold().translate(_PLAIN_MARKS))


def text_of(value: object) -> str:
    """The prose in a stored memory, under the keys that langmem and LangGraph's guides use."""
    if value is None:
        return ""
    if isinstance(value, list):
        return ", ".join(map(text_of, value))
    if not isinstance(value, dict):
        return str(value)
    for key in _PROSE_KEYS:
        if value.get(key):
            return text_of(value[key])
    return "; ".join(f"{key}: {text_of(item)}" for key, item in value.items())
