"""How a deleted message is known again, from hashes alone."""

from collections.abc import Iterable

from ..._core.labels import Labels
from ..._core.rows import RecordRow
from ..._core.text import digest
from ..._db import records
from ..._db.base import Tx

_UNIQUE_ID_CHARS = 20


def by_id(scope: Labels, session: str, message_id: str, text_digest: str) -> str:
    # An id as long as a UUID is the same message in a copy of its thread too. A short one may be used again.
    return digest("id", scope, "" if len(message_id) >= _UNIQUE_ID_CHARS else [session, text_digest], message_id)


def by_text(scope: Labels, session: str, text_digest: str, *, expired: bool = False) -> str:
    """The words of a message that only `expired` may be said again; its mark is for histories that are sent again."""
    return digest("expired" if expired else "text", scope, session, text_digest)


def bury(tx: Tx, scope: Labels, rows: Iterable[RecordRow], *, expired: bool) -> None:
    records.bury(tx, (each for row in rows for each in _hashes(scope, row, expired)))


def lift(tx: Tx, scope: Labels, row: RecordRow) -> None:
    """For a message that is restored on purpose."""
    records.unbury(tx, _hashes(scope, row, expired=False))


def _hashes(scope: Labels, row: RecordRow, expired: bool) -> list[str]:
    if row.kind != "episode" or not (row.session and row.message_id and row.digest):
        return []
    return [
        by_id(scope, row.session, row.message_id, row.digest),
        by_text(scope, row.session, row.digest, expired=expired),
    ]
