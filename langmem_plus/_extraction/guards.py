"""No fact without a quote: the checks that a claim must pass, whoever proposed it."""

import re
from collections.abc import Sequence

from .._core.policy import Policy
from .._core.redact import MARK, redact
from .._core.rows import Claim, RecordRow
from .._core.text import normalise

_MAX_FACT_CHARS = 500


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
    """The quote as it stands in a message: models are careless of case, spacing and quotation marks."""
    words = normalise(claim.quote).strip("\"' .").split()
    if not words or len(claim.quote) > 4 * _MAX_FACT_CHARS:
        raise Refusal("no usable quote")
    loose = r"\s+".join(map(re.escape, words)).replace("'", "['‘’]").replace('"', '["“”]')
    edge = "(?<![a-z0-9])", "(?![a-z0-9])"
    pattern = re.compile(loose.join(edge), re.IGNORECASE)
    found = [(message, match[0]) for message in messages if (match := pattern.search(message.text))]
    if not found:
        raise Refusal("the quote is in no message")
    trusted = [each for each in found if is_trusted(each[0], policy)]
    if not trusted:
        raise Refusal(f"the quote is from an untrusted source ({found[0][0].source})")
    return max(trusted, key=lambda each: (each[0].seq == claim.message, each[0].seq))
