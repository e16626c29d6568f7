"""`injections.given`: the records that an injection's own blocks show. It is far shorter than `considered`."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from .base import Codec


class ResultPlace(NamedTuple):
    """The tool's result that a block goes with, in place of the user's message."""

    marker: str
    message_id: str | None


class Given(NamedTuple):
    current: Sequence[str] = ()  # The ids of those that were shown as true.
    ended: Sequence[str] = ()  # Of those shown as earlier values, or as no longer holding.
    result: ResultPlace | None = None


def _write(given: Given) -> object:
    return [given.current, given.ended, *(given.result or ())]


def _read_version_1(stored: Any) -> Given:
    current, ended, *result = stored
    return Given(current=current, ended=ended, result=ResultPlace(*result) if result else None)


GIVEN = Codec(name="list of given records", write=_write, readers=[_read_version_1])
