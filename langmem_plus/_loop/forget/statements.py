"""Finding where a fact is said: the messages and sentences that state it, and the answers that repeat it."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from ..._core.deleted_text import DeletedText
from ..._core.rows import Citation, RecordRow
from ..._core.terms import mentions
from ..._core.text import normalise, sentences
from ..._db import logs, records
from ..._db.base import Tx
from ..._extraction.base import Extractor
from .standing import value_of

_UNREAD_LIMIT = 5000


def unread_stating(tx: Tx, scope_id: int, facts: Sequence[RecordRow], extractor: Extractor) -> list[RecordRow]:
    """Messages that would bring one of these facts back when their job reads them."""
    unread = records.unconsolidated(tx, scope_id, _UNREAD_LIMIT)
    return [message for message in unread if any(_states(message, fact, extractor) for fact in facts)]


def _states(message: RecordRow, fact: RecordRow, extractor: Extractor) -> bool:
    """Whether a message says this fact, and not just its value in another sense."""
    if not mentions(message.text, value_of(fact)):
        return False
    if extractor.supports(message.text, fact.text):
        return True
    claims = extractor.first_look(message.text).claims
    return any(claim.attribute == fact.attribute and mentions(claim.text, fact.value or "") for claim in claims)


def sentences_stating(text: str, values: Sequence[str], quotes: Sequence[str] = ()) -> list[str]:
    """The sentences that name a value. A quote counts only if it words the value otherwise, as it may run on."""
    deleted = DeletedText(values=list(values))
    found = []
    for quote in quotes:
        if not any(map(deleted.names_value, sentences(quote))):
            found += _sentences_quoted(text, quote)
    return [sentence for sentence in sentences(text) if sentence in found or deleted.names_value(sentence)]


def _sentences_quoted(text: str, quote: str) -> list[str]:
    parts = [normalise(part) for part in sentences(quote)]
    return [sentence for sentence in sentences(text) if any(part in normalise(sentence) for part in parts)]


def answers_that_saw(
    tx: Tx, scope_id: int, record_ids: Sequence[str], messages: Iterable[RecordRow | Citation]
) -> dict[str, list[str]]:
    """By session, the ids of the answers and tool calls that came after a model was given one of these.

    A block stays in a thread's requests, as a message does, so every later answer of that thread has seen it.
    """
    first_seen = logs.first_given(tx, scope_id, record_ids)
    for message in messages:
        session = message.session or ""
        said = logs.latest_seq(tx, scope_id, session, message.message_id) if message.message_id else None
        if said is not None:
            first_seen[session] = min(said, first_seen.get(session, said))
    return {session: logs.answers_since(tx, scope_id, session, seq) for session, seq in first_seen.items()}


def later_replies(
    tx: Tx, scope_id: int, answer_ids: dict[str, list[str]], messages: Iterable[RecordRow]
) -> list[RecordRow]:
    """What the assistant and its tools said from these answers on, or after these messages in their sessions."""
    starts = defaultdict(list)
    for message in messages:
        starts[message.session or ""].append(message.seq)
    for session, ids in answer_ids.items():
        starts[session] += [row.seq for row in records.captured(tx, scope_id, session, ids)]
    replies = []
    for session, seqs in starts.items():
        if not seqs:
            continue
        rows = [row for row in records.of_session(tx, scope_id, session) if row.kind == "episode"]
        # A turn's tool calls come before its answer, so the count begins at the user's message.
        start = max((row.seq for row in rows if row.source == "user" and row.seq <= min(seqs)), default=0)
        replies += [row for row in rows if row.seq > start and row.source in ("assistant", "tool")]
    return replies
