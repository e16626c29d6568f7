"""What a short error says of its failure: whether it is one seen before, and whether the call was at fault."""

import re

from ..._core.terms import terms

_LEAST_SHARED_TERMS = 0.75
_HTTP_STATUS = re.compile(r"(?:^|http\S*|status\S*|error)\W{0,3}([45]\d\d)\b", re.IGNORECASE)
_BARE_FAILURE = frozenset(terms("command process failed failure exit exited return returned code status"))
_PASSING_STATUSES = frozenset(("429", "502", "503", "504"))
_PASSING = re.compile(r"\b(?:timed out|timeout|rate limit|try again|temporar\w+)", re.IGNORECASE)
_FINDING = re.compile(r"\bassert|\b\d+ fail(?:ed|ing)\b|(?-i:\bFAIL(?:ED)?\b)", re.IGNORECASE)
_NOT_FOUND = re.compile(r"not found|no such|not exist|could ?n.?t find|\b404\b", re.IGNORECASE)


def error_terms(error: str) -> set[str]:
    """What stays the same from one occurrence of an error to the next: its words, less ids, amounts and dates."""
    words = [word for word in error.split() if not any(map(str.isdigit, word))]
    return set(terms(" ".join(words))) - {"error"}


def names_a_cause(error: str) -> bool:
    """Whether it says more than "Command failed with exit code 1"."""
    return bool(error_terms(error) - _BARE_FAILURE)


def is_same_error(one: str, other: str) -> bool:
    if _HTTP_STATUS.findall(one) != _HTTP_STATUS.findall(other):
        return False
    ours, theirs = error_terms(one), error_terms(other)
    return len(ours & theirs) >= _LEAST_SHARED_TERMS * len(ours | theirs)


def may_pass(error: str) -> bool:
    """Whether it is trouble that ends by itself."""
    return bool(_PASSING.search(error) or _PASSING_STATUSES.intersection(_HTTP_STATUS.findall(error)))


def is_a_finding(error: str) -> bool:
    """Whether tests ran and found a fault. The fault is then the code's, and not the call's."""
    return _FINDING.search(error) is not None


def is_not_found(error: str) -> bool:
    return _NOT_FOUND.search(error) is not None
