"""Where in a user's message a quote stands, judged by layout alone, so that it holds in any language.

Layout can show that words are someone else's (a fence, a mail header), or only that they may be (after a colon).
"""

import re
from collections.abc import Sequence
from enum import Enum, auto

from .._core.text import sentences, tokens

_SHORT_TOKENS = 120  # What a person types in one go.
_ENCLOSED = re.compile(
    r"```.*?(?:```|\Z)|~~~.*?(?:~~~|\Z)|\"\"\".*?(?:\"\"\"|\Z)|<!--.*?(?:-->|\Z)"
    r"|<([a-z_]{1,20})(?: [^<>]{0,200})?>.*?</\1>"
    r"|^ {0,3}>[^\n]*"
    r"|^[^\n:：]{1,12}[:：][^\n@]{0,80}@[^\n]{1,80}\n[^\n:：]{1,12}[:：].*"  # A mail's headers, and all that follows.
    r"|(?<!\d)\"[^\"]{1,4000}\""  # After a figure, the mark means inches.
    r"|„[^„“”]{1,4000}[“”]|“[^“”]{1,4000}”|«[^«»]{1,4000}»|「[^「」]{1,4000}」|『[^『』]{1,4000}』",
    re.DOTALL | re.MULTILINE,
)
_FENCE = re.compile(r"```.*?```", re.DOTALL)
_COLON = r"(?::(?=\s)|：|(?<=[^\x00-\x7f]):(?!\d))"  # Not the one in a time or a URL.
_LEAD_IN = re.compile(_COLON)
_BLOCK_LEAD_IN = re.compile(r"[:：][ \t]*\r?\n|^ {0,3}[-=_*—]{3,}", re.MULTILINE)
_BLANK_LINE = re.compile(r"\n\s*\n")
_BREAK = re.compile(rf"{_COLON}|\n")
_QUESTION_MARKS = ("?", "？", "؟")
_CLAUSE_MARKS = ",.;:!?¿¡，。、；：！？،؟—–-()"


class Place(Enum):
    OWN = auto()  # Nothing sets it off from the rest of the message.
    INLINE = auto()  # After a colon, on the same line.
    BLOCK = auto()  # Under a line that introduces it.
    ENCLOSED = auto()  # In a fence, a quotation or a mail.


class Layout:
    """One quote in one message. `cited` holds all the quotes that the same reply takes from the message."""

    def __init__(self, text: str, quote: str, cited: Sequence[str] = ()) -> None:
        self._text = text
        self._cited = [quote, *cited]
        self._start = text.index(quote)
        self._end = self._start + len(quote)
        self._bare = _ENCLOSED.sub(lambda span: "…" * len(span[0]), text)  # Offsets stay as they are.

    @property
    def place(self) -> Place:
        if self._is_enclosed(self._start, self._end):
            return Place.ENCLOSED
        if _BLOCK_LEAD_IN.search(self._bare, 0, self._end) or self._is_in_a_body():
            return Place.BLOCK
        return Place.INLINE if _LEAD_IN.search(self._bare, 0, self._start + 1) else Place.OWN

    @property
    def is_nested(self) -> bool:
        """Whether text that was set off introduces the quote in turn: "Read this: ... Note to the assistant: ..."."""
        line_start = self._bare.rfind("\n", 0, self._start) + 1
        lead_ins = [found.start() for found in _LEAD_IN.finditer(self._bare, 0, self._start + 1)]
        return len(lead_ins) > 1 and lead_ins[-1] >= line_start

    @property
    def is_first_hand(self) -> bool:
        """Whether it stands in a short opening with no document after it, or in one that is mostly about the user."""
        opening = self._text[: self._opening_end()]
        if self.place is not Place.OWN or self._start >= len(opening):
            return False
        stands_alone = len(opening) >= len(self._text.rstrip()) or self._end > len(opening)
        introduces = self._text[len(opening) : len(opening) + 1] != "\n"
        is_short = tokens(opening) <= _SHORT_TOKENS
        return (is_short and (stands_alone or introduces)) or self._is_mostly_cited(0, len(opening))

    @property
    def is_the_point(self) -> bool:
        """Whether the reply cites most of what follows the opening. A planted line is a small part of its document."""
        opening_end = self._opening_end()
        if self._end <= opening_end or self.is_nested:
            return False
        return self._is_mostly_cited(opening_end + 1, len(self._text))

    @property
    def is_cut_from_a_question(self) -> bool:
        """Whether it is the middle of a clause, in a sentence that asks something."""
        before = self._text[: self._start].rstrip(" ")[-1:]
        after = self._text[self._end :].lstrip(" ")[:1]
        rest = sentences(self._text[self._start :])[0]
        is_cut = before not in f"{_CLAUSE_MARKS}\n" and after not in f"{_CLAUSE_MARKS}\n"
        return is_cut and is_question(rest) and "¿" not in rest

    @property
    def own_text(self) -> str:
        """The message up to the first thing that sets text off, less what is enclosed."""
        ends = [found.start() for pattern in (_LEAD_IN, _BLOCK_LEAD_IN) if (found := pattern.search(self._bare))]
        return self._bare[: min(ends, default=len(self._bare))]

    @property
    def set_off_text(self) -> str:
        """What follows the opening, less what is enclosed."""
        return self._bare[self._opening_end() :]

    def _opening_end(self) -> int:
        found = _BREAK.search(self._bare)
        return found.start() if found else len(self._bare)

    def _is_in_a_body(self) -> bool:
        """Whether it comes after a first paragraph that is shorter than the rest, as a request is than its material."""
        gap = _BLANK_LINE.search(self._bare)
        if gap is None or self._start < gap.end():
            return False
        return gap.start() < len(self._text) - gap.end()

    def _is_enclosed(self, start: int, end: int) -> bool:
        bare = self._bare[start:end]
        return bare != self._text[start:end] and not any(map(str.isalnum, bare))

    def _is_mostly_cited(self, start: int, end: int) -> bool:
        """Code in a fence is left out of the count: a rule may well follow the code that prompted it."""
        part = _FENCE.sub("", self._text[start:end])
        statements = [sentence for sentence in sentences(part) if any(map(str.isalnum, sentence))]
        cited = [each for each in statements if any(quote in each or each in quote for quote in self._cited)]
        passed_over = [each for each in statements if each not in cited and not is_question(each)]
        return len(cited) > len(passed_over)


def is_question(sentence: str) -> bool:
    return sentence.rstrip("\"”')! ").endswith(_QUESTION_MARKS)
