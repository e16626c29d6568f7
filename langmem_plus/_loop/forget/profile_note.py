"""The scope's profile note: one summary, of no session, into which old sessions' summaries are folded.

Its sources hold each session's line, so a session can be taken out of it again.
"""

from collections.abc import Container, Sequence

from ..._core.deleted_text import DeletedText
from ..._core.records import trust
from ..._core.rows import Citation, RecordRow, record_id
from ..._core.text import clip, one_line
from ..._core.times import moment
from ..._db import records
from ..._db.base import Tx
from ..._db.scopes import ScopeRow
from ..indexing import store

_LINE_CHARS = 240
_LINES = 40


def fold(tx: Tx, head: ScopeRow, summaries: Sequence[RecordRow]) -> None:
    note, citations = _read(tx, head)
    folded = {row.session for row in summaries}
    new = [
        Citation(0, None, clip(one_line(row.text), _LINE_CHARS), row.source, None, row.session, None, row.at, "folded")
        for row in summaries
    ]
    _write(tx, head, note, [*(citation for citation in citations if citation.session not in folded), *new])


def forget(tx: Tx, head: ScopeRow, sessions: Container[str | None], deleted_text: DeletedText) -> None:
    note, citations = _read(tx, head)
    left = [
        citation
        for citation in citations
        if citation.session not in sessions and not deleted_text.names_value(citation.quote)
    ]
    if left != citations:
        _write(tx, head, note, left)


def _read(tx: Tx, head: ScopeRow) -> tuple[RecordRow | None, list[Citation]]:
    note = next((row for row in records.summaries(tx, head.id) if row.session is None), None)
    return note, records.citations_of(tx, [note.seq]) if note else []


def _write(tx: Tx, head: ScopeRow, old: RecordRow | None, citations: list[Citation]) -> None:
    """The caller raises the scope's epoch."""
    if old:
        records.delete(tx, head, [old.seq])
    if citations := sorted(citations, key=lambda citation: citation.at)[-_LINES:]:
        text = "\n".join(f"{moment(citation.at):%Y-%m-%d}: {citation.quote}" for citation in citations)
        source = min((citation.source for citation in citations), key=trust)
        note = store(
            tx, head, RecordRow(old.id if old else record_id(), head.id, "summary", text, source, citations[-1].at)
        )
        records.add_citations(tx, (citation._replace(record=note.seq) for citation in citations))
