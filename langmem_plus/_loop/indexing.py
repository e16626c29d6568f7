"""Writing a record together with the pieces by which it is found."""

from .._core.rows import RecordRow
from .._db import pieces, records
from .._db.base import Tx
from .._db.scopes import ScopeRow
from .._index import analyser


def store(tx: Tx, scope: ScopeRow, row: RecordRow) -> RecordRow:
    """Insert a record, searchable by keyword at once and queued for the embedder."""
    row = records.insert(tx, scope, row)
    _index(tx, row)
    return row


def rewrite(tx: Tx, scope: ScopeRow, row: RecordRow, text: str, **columns: object) -> RecordRow:
    """Change a record's text, and any other columns, and index it anew."""
    pieces.drop(tx, scope, row.seq)
    row = records.update(tx, scope, row, text=text, **columns)
    _index(tx, row)
    return row


def _index(tx: Tx, row: RecordRow) -> None:
    pieces.insert(tx, row.seq, analyser.analyse(row), analyser=analyser.ANALYSER_VERSION)
