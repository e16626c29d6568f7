"""No fact without a quote: the checks that a claim must pass, whoever proposed it."""

import re
from collections.abc import Sequence

from .._core.policy import Policy
from .._core.redact import MARK, redact
from .._core.rows import Claim, RecordRow

PASTED = "the quote is from pasted or quoted text"
# Why a claim is refused, by how its quote was said.
REASONS = {
    "pasted": PASTED,
    "supposed": "a question or a supposition",
    "denied": "the quote denies it",
    "other_person": "said of someone else",
}
MAX_FACT_CHARS = 500
_MAX_QUOTE_CHARS = 2000
_NOT_INSIDE_A_WORD = "(?!(?<=[a-z0-9])[a-z0-9])"  # Chinese puts no space around a figure or a Latin name.
_PLAIN_MARKS = str.maketrans("‘’“”", "''\"\"")


class Refusal(Exception):
    """A claim that may not become a fact. Its message is the reason."""


def is_trusted(message: RecordRow, policy: Policy) -> bool:
    return message.source == "user" or (message.source == "tool" and message.speaker in policy.trusted_tools)


def check_content(claim: Claim, policy: Policy) -> None:
    """What holds for the built-in extractor's claims too."""
    if claim.confidence < policy.min_confidence:
        raise Refusal(f"confidence under {policy.min_confidence:g}")
    if MARK in claim.text or redact(claim.text, policy) != claim.text:
        raise Refusal("holds a secret")


def locate(claim: Claim, messages: Sequence[RecordRow], policy: Policy) -> tuple[RecordRow, str]:
    """The trusted message that holds a claim's quote, and the quote as it stands there."""
    if not _words_of(claim.quote):
        raise Refusal("no usable quote")
    found = [(message, quote) for message in messages if (quote := find_quote(claim.quote, message.text))]
    if not found:
        raise Refusal("the quote is in no message")
    trusted = [each for each in found if is_trusted(each[0], policy)]
    if not trusted:
        raise Refusal(f"the quote is from an untrusted source ({found[0][0].source})")
    return max(trusted, key=lambda each: (each[0].seq == claim.message, each[0].seq))


def find_quote(quote: str, text: str) -> str | None:
    """The quote as it stands in the text: models are careless of case, spacing and quotation marks."""
    words = _words_of(quote)
    if not words:
        return None
    loose = r"\s+".join(map(re.escape, words)).replace("'", "['‘’]").replace('"', '["“”]')
    found = re.search(f"{_NOT_INSIDE_A_WORD}{loose}{_NOT_INSIDE_A_WORD}", text, re.IGNORECASE)
    return found[0] if found else None


def _words_of(quote: str) -> list[str]:
    """Case is left to the search, since folding it would turn "ß" into letters that the message lacks."""
    if len(quote) > _MAX_QUOTE_CHARS:
        return []
    return quote.translate(_PLAIN_MARKS).strip("\"' .").split()
