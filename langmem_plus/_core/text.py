"""Plain operations on text."""

import hashlib
import json
import re
from collections.abc import Iterator

CHARS_PER_TOKEN = 4
_SURROGATE = re.compile("[\ud800-\udfff]")
_SENTENCE_END = re.compile(
    r"(?<!\b[A-Z])(?<!\b(?:Mr|Ms|Dr|St|vs))(?<!\bMrs)(?<!\b(?:e\.g|i\.e))\.{1,3}[\"”')]?(?=\s)|[!?]{1,3}[\"”')]?(?=\s)|[。！？\n]"
)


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
    head = text[: max(chars - 1, 0)]
    return (head[: head.rindex(" ")] if " " in head[-20:] else head) + "…"


def tokens(text: str) -> int:
    return -(-len(text) // CHARS_PER_TOKEN)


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


_PLAIN_MARKS = str.maketrans("‘’“”", "''\"\"")


def text_of(value: object) -> str:
    """The prose in a stored memory, under the keys that langmem and LangGraph's guides use."""
    if isinstance(value, dict):
        key = next((key for key in ("content", "text", "memory", "fact", "data") if value.get(key)), None)
        return text_of(value[key]) if key else "; ".join(f"{name}: {text_of(item)}" for name, item in value.items())
    return ", ".join(map(text_of, value)) if isinstance(value, list) else "" if value is None else str(value)
