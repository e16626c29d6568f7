"""`injections.given`: the records that an injection's own blocks show. It is far shorter than `considered`."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from .base import Codec


class Given(NamedTuple):
    current: Sequence[str] = ()  # The ids of those that were shown as true.
    ended: Sequence[str] = ()  # Of those shown as earlier values, or as no longer holding.


def _write(given: Given) -> object:
    return [given.current, given.ended]


def _read_version_1(stored: Any) -> Given:
    current, ended = stored
    return Given(current=current, ended=ended)


GIVEN = Codec(name="list of given records", write=_write, readers=[_read_version_1])
