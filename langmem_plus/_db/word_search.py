"""Finding rows by the words that a person types: all of them, in any order and case, whatever stands between them."""

import re
from collections.abc import Sequence

from .base import Tx

_WORD = re.compile(r"[^\W_]+")
_MAX_WORDS = 24
_MAX_WORD_CHARS = 60


def words_of(typed: str) -> list[str]:
    """Punctuation only divides words, so that markup and quotation marks don't count, unless it is all there is."""
    words = _WORD.findall(typed) or typed.split()
    distinct = dict.fromkeys(word[:_MAX_WORD_CHARS] for word in words)
    return sorted(distinct, key=len, reverse=True)[:_MAX_WORDS]  # The longest rule out the most.


def has_all(text: str, words: Sequence[str]) -> bool:
    """The same test, for a text that is in hand."""
    folded = text.casefold()
    return all(word.casefold() in folded for word in words)


def contains(tx: Tx, column: str, word: str) -> tuple[str, str]:
    """A condition that the column has the word in it, and the value to bind."""
    if word.isascii() and word.isalnum():
        if tx.postgres:
            return f"lower({column}) LIKE ?", f"%{word.lower()}%"
        return f"{column} LIKE ?", f"%{word}%"
    # Both databases know the case of ASCII letters only, so any other word is spelled out as "[éÉ][tT][éÉ]".
    if tx.postgres:
        return f"{column} ~ ?", "".join(_any_case(char) if char.isalnum() else re.escape(char) for char in word)
    # GLOB is far quicker at a plain character than at a set, so only a wildcard or a letter with cases gets one.
    pattern = "".join(_any_case(char) if char.lower() != char.upper() or char in "*?[" else char for char in word)
    return f"{column} GLOB ?", f"*{pattern}*"


def _any_case(char: str) -> str:
    cases = {char, char.lower(), char.upper(), char.casefold()}
    return "[" + "".join(sorted(case for case in cases if len(case) == 1)) + "]"
