"""Each session's one summary."""

from collections.abc import Sequence

from ..._core.records import trust
from ..._core.rows import Citation, Claim, RecordRow, record_id
from ..._core.terms import mentions
from ..._core.text import sentences
from ..._db import records
from ..._db.base import Tx
from ..._db.scopes import ScopeRow
from ..._extraction.english.speech import is_directive
from ..._models import extractive
from ..indexing import rewrite, store

CHARS = 480
_NOTHING = "The user talked about"


def extract(earlier: RecordRow | None, messages: Sequence[RecordRow], claims: Sequence[Claim | RecordRow]) -> str:
    """An extractive summary. What became a fact stays out: facts are gated and corrected, and a summary is not."""
    values = [claim.value or claim.text for claim in claims]
    turns = []
    for message in messages:
        if message.source == "tool":
            turns.append(("tool", f"{message.speaker or 'a call'}: {message.outcome}"))
        else:
            said = (
                each
                for each in sentences(message.text[:4000])
                if len(each) > 12 or (len(messages) < 3 and message.source == "user")
            )
            kept = (each for each in said if not is_directive(each) and not any(mentions(each, v) for v in values))
            turns.append((message.speaker or message.source, "\n".join(kept)))
    before = earlier.text if earlier and not is_empty(earlier) else ""
    subjects = ", ".join(dict.fromkeys((claim.attribute or "a note").replace("_", " ") for claim in claims))
    return extractive.summarise(before, turns, CHARS) or f"{_NOTHING}: {subjects or 'nothing of note'}."


def is_empty(summary: RecordRow) -> bool:
    """Whether it only notes that a session took place, which is not worth an agent's attention."""
    return summary.kind == "summary" and summary.text.startswith(_NOTHING)


def save(tx: Tx, head: ScopeRow, session: str, text: str, messages: Sequence[RecordRow], extractor: str) -> None:
    """Write or extend the summary so that it also covers these messages."""
    earlier = records.summary_of(tx, head.id, session)
    covered = [*messages, *([earlier] if earlier else [])]
    source = min((row.source for row in covered), key=trust)
    at, turn = max(row.at for row in covered), messages[-1].seq
    expires_at = min((row.expires_at for row in covered if row.expires_at is not None), default=None)
    if earlier is None:
        row = RecordRow(
            record_id(), head.id, "summary", text, source, at, session=session, turn=turn, expires_at=expires_at
        )
        row = store(tx, head, row)
    else:
        columns = {"source": source, "at": at, "turn": turn, "expires_at": expires_at, "state": "live"}
        row = rewrite(tx, head, earlier, text, **columns)
    records.add_citations(tx, (Citation.to(message, "", extractor, row.seq) for message in messages))
