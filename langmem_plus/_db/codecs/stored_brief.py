"""The brief that is kept with a session, so that each of its turns is given the same one."""

import json
from typing import Any, NamedTuple

from ..._core.records import Considered
from .. import logs
from .base import Codec
from .injection_stamp import STAMP, Stamp


class StoredBrief(NamedTuple):
    stamp: Stamp
    text: str
    considered: list[Considered]
    until: int | None  # when the first of its records expires


def _write(brief: StoredBrief) -> object:
    # The stamp and the records are each JSON in a string, in the form that the injection log has them.
    return [STAMP.encode(brief.stamp), brief.text, logs.encode(brief.considered), brief.until]


def _read_version_1(stored: Any) -> StoredBrief:
    stamp, text, considered, until = stored
    records = [
        Considered(id=record_id, verdict=verdict, score=score, parts=parts)
        for record_id, verdict, score, parts in json.loads(considered)
    ]
    return StoredBrief(stamp=STAMP.decode(stamp), text=text, considered=records, until=until)


STORED_BRIEF = Codec(name="brief", write=_write, readers=[_read_version_1])
