"""The parts that the loop's operations share."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING

from .._core.errors import InputError, LangMemError
from .._core.policy import Policy
from .._core.rows import Row
from .._core.times import micros
from .._db import pieces, records
from .._db.base import Database, Tx
from .._db.scopes import Head
from .._index.pieces import cut
from .._index.table import Tables
from .forget.threads import LazyThreads
from .mirror import Mirror
from .procedures import Procedures
from .vectors import Vectors

if TYPE_CHECKING:
    from .._models.chat import Chat
    from .._models.extractor import Extractor
    from .._models.judge import Reranker

log = logging.getLogger("langmem_plus")

# How many pieces of one record get a vector. All of them are searched by keyword.
_EMBEDDED_PIECES = 64
_EMBEDDED_TOOL_PIECES = 2


@dataclass
class Engine:
    db: Database
    threads_db: Database
    threads: LazyThreads
    policy: Policy
    clock: Callable[[], datetime]
    vectors: Vectors
    tables: Tables
    mirror: Mirror
    extractor: "Extractor | None"
    reranker: "Reranker | None"
    gate: "Chat | None"
    strict: bool
    procedures: Procedures | None
    wake: Callable[..., None] = lambda **_: None

    def today(self) -> datetime:
        now = self.clock()
        if not isinstance(now, datetime) or now.tzinfo is None:
            raise InputError(f"clock= must return an aware datetime, such as datetime.now(UTC), not {now!r}.")
        return now

    def now(self) -> int:
        return micros(self.today())

    def degrade(self, what: str, error: LangMemError) -> None:
        """Go on without something that failed, unless the memory is strict or the caller is at fault."""
        if self.strict or isinstance(error, InputError):
            raise error
        log.warning("%s: %s", what, error)


def store(tx: Tx, head: Head, row: Row) -> Row:
    """Insert a record, searchable by keyword at once and queued for the embedder."""
    row = records.insert(tx, head, row)
    _index(tx, row)
    return row


def rewrite(tx: Tx, head: Head, row: Row, text: str, **columns: object) -> Row:
    pieces.drop(tx, head, row.seq)
    row = records.update(tx, head, row, text=text, **columns)
    _index(tx, row)
    return row


def _index(tx: Tx, row: Row) -> None:
    from_tool = row.kind == "episode" and row.source == "tool"
    keys = f"{row.speaker or ''} {row.details.get('arguments') or ''}"[:500] if from_tool else row.attribute or ""
    embed_first = _EMBEDDED_TOOL_PIECES if from_tool else _EMBEDDED_PIECES
    pieces.insert(tx, row.seq, cut(row.text, embed_first=embed_first, keys=keys))
