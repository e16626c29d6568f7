"""Each session's one summary."""

from collections.abc import Sequence

from ..._core.records import trust
from ..._core.rows import Citation, RecordRow, record_id
from ..._db import records
from ..._db.base import Tx
from ..._db.scopes import ScopeRow
from ..._extraction.base import EMPTY_SUMMARY_START, Summary
from ..indexing import rewrite, store


def is_empty(summary: RecordRow) -> bool:
    """Whether it only notes that a session took place, which is not worth an agent's attention."""
    return summary.kind == "summary" and summary.text.startswith(EMPTY_SUMMARY_START)


def write(tx: Tx, scope: ScopeRow, session: str, summary: Summary, messages: Sequence[RecordRow]) -> None:
    """Write or replace the session's summary, so that it also covers these messages."""
    earlier = records.summary_of(tx, scope.id, session)
    covered = [*messages, earlier] if earlier else messages
    # It is trusted no more, and kept no longer, than the least of what it covers.
    source = min((row.source for row in covered), key=trust)
    expires_at = min((row.expires_at for row in covered if row.expires_at is not None), default=None)
    at = max(row.at for row in covered)
    turn = messages[-1].seq
    if earlier:
        saved = rewrite(
            tx, scope, earlier, summary.text, source=source, at=at, turn=turn, expires_at=expires_at, state="live"
        )
    else:
        first = RecordRow(
            id=record_id(),
            scope=scope.id,
            kind="summary",
            text=summary.text,
            source=source,
            at=at,
            session=session,
            turn=turn,
            expires_at=expires_at,
        )
        saved = store(tx, scope, first)
    citations = [Citation.to(message, quote="", extractor=summary.extractor, record=saved.seq) for message in messages]
    records.add_citations(tx, citations)
