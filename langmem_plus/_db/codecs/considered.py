"""`injections.considered`: the records that an injection weighed."""

from typing import Any

from ..._core.records import Considered
from .base import Codec


def _write(considered: list[Considered]) -> object:
    return [[item.id, item.verdict, item.score, item.parts] for item in considered]


def _read_version_1(stored: Any) -> list[Considered]:
    return [
        Considered(id=record_id, verdict=verdict, score=score, parts=parts)
        for record_id, verdict, score, parts in stored
    ]


CONSIDERED = Codec(name="injection", write=_write, readers=[_read_version_1])
