"""Writing a record together with the pieces by which it is found."""

from .._core.rows import RecordRow
from .._db import pieces, records
from .._db.base import Tx
from .._db.scopes import ScopeRow
from .._index.pieces import cut

# How many pieces of one record get a vector. All of them are searched by keyword.
_EMBEDDED_PIECES = 64
_EMBEDDED_TOOL_PIECES = 2


def store(tx: Tx, head: ScopeRow, row: RecordRow) -> RecordRow:
    """Insert a record, searchable by keyword at once and queued for the embedder."""
    row = records.insert(tx, head, row)
    _index(tx, row)
    return row


def rewrite(tx: Tx, head: ScopeRow, row: RecordRow, text: str, **columns: object) -> RecordRow:
    pieces.drop(tx, head, row.seq)
    row = records.update(tx, head, row, text=text, **columns)
    _index(tx, row)
    return row


def _index(tx: Tx, row: RecordRow) -> None:
    from_tool = row.kind == "episode" and row.source == "tool"
    keys = f"{row.speaker or ''} {row.details.get('arguments') or ''}"[:500] if from_tool else row.attribute or ""
    embed_first = _EMBEDDED_TOOL_PIECES if from_tool else _EMBEDDED_PIECES
    pieces.insert(tx, row.seq, cut(row.text, embed_first=embed_first, keys=keys))
