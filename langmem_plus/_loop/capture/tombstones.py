"""How a deleted message is known again, from hashes alone."""

from collections.abc import Iterable

from ..._core.labels import Labels
from ..._core.rows import RecordRow
from ..._core.text import digest
from ..._db import records
from ..._db.base import Tx

_UNIQUE_ID_CHARS = 20


def by_id(labels: Labels, session: str, message_id: str, text_digest: str) -> str:
    if _is_unique(message_id):
        return digest("id", labels, "", message_id)
    return digest("id", labels, [session, text_digest], message_id)  # A short one may be used again.


def by_text(labels: Labels, session: str, text_digest: str, *, expired: bool = False) -> str:
    """The words of a message that only `expired` may be said again; its mark is for histories that are sent again."""
    return digest("expired" if expired else "text", labels, session, text_digest)


def of_incognito(message_id: str | None) -> str | None:
    """For a message said incognito, in whichever scope or copy of its thread it turns up. A short id gets none."""
    return digest("incognito", message_id) if message_id and _is_unique(message_id) else None


def _is_unique(message_id: str) -> bool:
    """An id as long as a UUID is the same message in a copy of its thread too."""
    return len(message_id) >= _UNIQUE_ID_CHARS


def bury(tx: Tx, labels: Labels, rows: Iterable[RecordRow], *, expired: bool) -> None:
    records.bury(tx, (mark for row in rows for mark in _marks(labels, row, expired=expired)))


def lift(tx: Tx, labels: Labels, row: RecordRow) -> None:
    """For a message that is restored on purpose."""
    records.unbury(tx, _marks(labels, row, expired=False))


def _marks(labels: Labels, row: RecordRow, *, expired: bool) -> list[str]:
    if row.kind != "episode" or not (row.session and row.message_id and row.digest):
        return []
    return [
        by_id(labels, row.session, row.message_id, row.digest),
        by_text(labels, row.session, row.digest, expired=expired),
    ]
