"""Telling a history that is sent again from words that are said again, where the messages' ids can't."""

from collections.abc import Sequence
from typing import NamedTuple


class Fingerprint(NamedTuple):
    digest: str
    at: int | None


def count_repeated(stored: Sequence[Fingerprint], incoming: Sequence[Fingerprint]) -> int:
    """How many messages at the start of `incoming` the session has already."""
    if not incoming:
        return 0
    longest = 0
    for start, first in enumerate(stored):
        if first.digest != incoming[0].digest:
            continue
        overlap = stored[start : start + len(incoming)]
        ends_session = start + len(overlap) == len(stored)
        if _is_repeat(overlap, incoming, ends_session=ends_session):
            longest = max(longest, len(overlap))
    return longest


def _is_repeat(overlap: Sequence[Fingerprint], incoming: Sequence[Fingerprint], *, ends_session: bool) -> bool:
    if any(old.digest != new.digest for old, new in zip(overlap, incoming, strict=False)):
        return False
    if len(overlap) > 1:
        return True
    # One message that matches an earlier one was said again, unless its time or its place shows it to be the same.
    if len(incoming) == 1 and incoming[0].at is not None:
        return overlap[0].at == incoming[0].at
    return ends_session
