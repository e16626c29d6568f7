"""The scope's profile note: one summary, of no session, into which old sessions' summaries are folded.

Its citations hold each session's line, so a session can be taken out of it again. Callers raise the scope's epoch.
"""

from collections.abc import Container, Sequence

from ..._core.deleted_text import DeletedText
from ..._core.records import trust
from ..._core.rows import Citation, RecordRow, record_id
from ..._core.text import clip, one_line
from ..._core.times import moment
from ..._db import erasures, records
from ..._db.base import Tx
from ..._db.scopes import ScopeRow
from ..indexing import store

_LINE_CHARS = 240
_LINES = 40


def fold(tx: Tx, scope: ScopeRow, summaries: Sequence[RecordRow]) -> None:
    """Give each of these summaries a line in the note, in place of any that its session had."""
    note = erasures.profile_note(tx, scope.id)
    lines = records.citations_of(tx, [note.seq]) if note else []
    sessions = {summary.session for summary in summaries}
    kept = [line for line in lines if line.session not in sessions]
    _replace(tx, scope, note, [*kept, *map(_line, summaries)])


def forget(tx: Tx, scope: ScopeRow, sessions: Container[str | None], deleted_text: DeletedText) -> str | None:
    """Drop the lines of these sessions, and those that name a deleted value. Returns the note's id if it changed."""
    note = erasures.profile_note(tx, scope.id)
    if note is None:
        return None
    lines = records.citations_of(tx, [note.seq])
    kept = [line for line in lines if line.session not in sessions and not deleted_text.names_value(line.quote)]
    if kept == lines:
        return None
    _replace(tx, scope, note, kept)
    return note.id


def _line(summary: RecordRow) -> Citation:
    return Citation(
        record=0,  # The note's, once it is stored.
        episode=None,
        quote=clip(one_line(summary.text), _LINE_CHARS),
        source=summary.source,
        speaker=None,
        session=summary.session,
        message_id=None,
        at=summary.at,
        extractor="folded",
        metadata=summary.metadata,
    )


def _replace(tx: Tx, scope: ScopeRow, old: RecordRow | None, lines: list[Citation]) -> None:
    if old:
        records.delete(tx, scope, [old.seq])
    if not lines:
        return
    lines = sorted(lines, key=lambda line: line.at)[-_LINES:]
    note = RecordRow(
        id=old.id if old else record_id(),
        scope=scope.id,
        kind="summary",
        text="\n".join(f"{moment(line.at):%Y-%m-%d}: {line.quote}" for line in lines),
        source=min((line.source for line in lines), key=trust),
        at=lines[-1].at,
    )
    note = store(tx, scope, note)
    records.add_citations(tx, (line._replace(record=note.seq) for line in lines))
