"""Keeping what was said incognito from being captured when its thread goes on in the open.

The session keeps a mark for each such message: a hash of its id or, where ids can't be relied on, of its text. The
user's messages also get a tombstone, which holds where there is no session: in a copy of the thread, or after a run
that named no user.
"""

from collections.abc import Sequence

from ..._core.text import digest
from ..._db import records, scopes
from ..._db.base import Tx
from ..._db.scopes import SessionRow
from . import tombstones
from .messages import IncomingMessage


def mark(tx: Tx, session: SessionRow, messages: Sequence[IncomingMessage], *, stable_ids: bool) -> None:
    marks = [_by_id(message) if stable_ids and message.id else _by_text(session, message) for message in messages]
    scopes.add_unrecorded(tx, session.id, marks)


def bury(tx: Tx, messages: Sequence[IncomingMessage]) -> None:
    records.bury(tx, _by_tombstone(messages))


def adopt(tx: Tx, session: SessionRow, messages: Sequence[IncomingMessage]) -> bool:
    """Give the session a mark for each of the messages that has a tombstone. Returns whether any has."""
    by_tombstone = _by_tombstone(messages)
    buried = records.buried(tx, by_tombstone) if by_tombstone else set()
    if buried:
        mark(tx, session, [by_tombstone[tombstone] for tombstone in buried], stable_ids=True)
    return bool(buried)


def unmarked(tx: Tx, session: SessionRow, messages: Sequence[IncomingMessage]) -> list[IncomingMessage]:
    """The messages less those that were said incognito, and less whatever answers one of those."""
    marks = scopes.unrecorded(tx, session.id)
    question = max((index for index, message in enumerate(messages) if message.source == "user"), default=0)
    kept = []
    answers_marked = False
    for index, message in enumerate(messages):
        is_marked = _by_id(message) in marks
        if index < question:  # The user may well say the same words again, this time in the open.
            is_marked = is_marked or _by_text(session, message) in marks
        if message.source == "user":
            answers_marked = is_marked
        if not is_marked and not answers_marked:
            kept.append(message)
    return kept


def _by_tombstone(messages: Sequence[IncomingMessage]) -> dict[str, IncomingMessage]:
    """The user's messages. What answers one is left out with it, and so needs none of its own."""
    said = [message for message in messages if message.source == "user"]
    return {tombstone: message for message in said if (tombstone := tombstones.of_incognito(message.id))}


def _by_id(message: IncomingMessage) -> str:
    return digest("id", message.id)


def _by_text(session: SessionRow, message: IncomingMessage) -> str:
    return digest("text", session.name, message.digest)
