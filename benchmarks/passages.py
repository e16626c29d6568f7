"""Cuts and compares text by rules of its own, so that a change to the library cannot move the measure."""

import math
import re

CHARS_PER_TOKEN = 4
CHUNK_CHARS = 500
SENTENCE_END = re.compile(
    r"(?<!\b[A-Z])(?<!\b(?:Mr|Ms|Dr|St|vs))(?<!\bMrs)(?<!\b(?:e\.g|i\.e))"  # Not after an initial or an abbreviation.
    r"\.{1,3}[\"”')]?(?=\s)"
    r"|[!?]{1,3}[\"”')]?(?=\s)"
    r"|[。！？\n]"
)


def tokens(text):
    return math.ceil(len(text) / CHARS_PER_TOKEN)


def plain(text):
    """The text with its whitespace collapsed, and without the escaping of recalled text."""
    return " ".join(text.replace("&lt;", "<").split())


def _sentence_spans(text):
    ends = [match.end() for match in SENTENCE_END.finditer(text)]
    return zip([0, *ends], [*ends, len(text)], strict=True)


def sentences(text):
    return [plain(text[start:end]) for start, end in _sentence_spans(text)]


def chunks(text):
    """Parts of at most `CHUNK_CHARS`, cut between sentences where that leaves no tiny part, or else between words."""
    start = 0
    for sentence_start, sentence_end in _sentence_spans(text):
        overflows = sentence_end - start > CHUNK_CHARS
        if overflows and sentence_start - start > CHUNK_CHARS // 4:
            yield text[start:sentence_start]
            start = sentence_start
        while sentence_end - start > CHUNK_CHARS:
            space = text.rfind(" ", start + CHUNK_CHARS // 2, start + CHUNK_CHARS)
            stop = start + CHUNK_CHARS if space == -1 else space + 1
            yield text[start:stop]
            start = stop
    if start < len(text):
        yield text[start:]
