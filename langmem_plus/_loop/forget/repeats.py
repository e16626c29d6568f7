"""Finding what the assistant said or did with a fact, once a model had seen it."""

import json
from collections import defaultdict
from collections.abc import Container, Iterator, Sequence
from typing import NamedTuple

from ..._core.deleted_text import DeletedText, as_text, phrases_in
from ..._core.rows import Citation, RecordRow
from ..._core.terms import terms
from ..._core.text import sentences
from ..._db import erasures, logs, records, searches
from ..._db.base import Tx
from .standing import value_of


class Seen(NamedTuple):
    """Where a model had a fact before it, by session. A block stays in a thread's requests, as a message does."""

    answer_ids: dict[str, list[str]]  # The answers and tool calls from then on, captured or not.
    first_seqs: dict[str, int]  # A captured message of the first such turn.


class Repeat(NamedTuple):
    message: RecordRow
    sentences: list[str]  # Empty for a tool call, which can only go whole.


def where_seen(
    tx: Tx, scope_id: int, facts: Sequence[RecordRow], messages: Sequence[RecordRow], citations: Sequence[Citation]
) -> Seen:
    """`messages` and `citations` are where the facts were stated."""
    given = [*facts, *messages]
    seqs = defaultdict(list)
    for message in messages:
        seqs[message.session or ""].append(message.seq)
    for session, seq in searches.first_shown(tx, [row.seq for row in given]).items():
        seqs[session].append(seq)
    answer_ids = {}
    for session, injection in _first_injections(tx, scope_id, given, [*messages, *citations]).items():
        answer_ids[session] = logs.answers_since(tx, scope_id, session, injection)
        asking = records.captured(tx, scope_id, session, erasures.asking_message(tx, injection))
        captured = asking or records.captured(tx, scope_id, session, answer_ids[session])
        seqs[session] += [message.seq for message in captured]
    return Seen(answer_ids, first_seqs={session: min(found) for session, found in seqs.items() if found})


def _first_injections(
    tx: Tx, scope_id: int, given: Sequence[RecordRow], said: Sequence[RecordRow | Citation]
) -> dict[str, int]:
    """By session, the first injection that gave one of these records or was made for one of these messages."""
    first = logs.first_given(tx, scope_id, list(dict.fromkeys(row.id for row in given)))
    for message in said:
        if not message.session or not message.message_id:
            continue
        # In a DeltaChannel a message that was passed as plain text has no id, so there its time must serve.
        seq = logs.latest_seq(tx, scope_id, message.session, message.message_id)
        seq = seq or erasures.first_injection_since(tx, scope_id, message.session, message.at)
        if seq is not None:
            first[message.session] = min(seq, first.get(message.session, seq))
    return first


def telling(tx: Tx, scope_id: int, facts: Sequence[RecordRow], values: list[str], going: Container[int]) -> DeletedText:
    """The values, and for those of several words each phrase of their fact that the facts which stay don't have."""
    phrases = set()
    for fact in facts:
        value_terms = set(terms(value_of(fact)))
        if value_of(fact) in values and len(value_terms) > 1:
            phrases |= {phrase for phrase in phrases_in(fact.text) if not value_terms.isdisjoint(phrase.split())}
    deleted = DeletedText(values=values, phrases=sorted(phrases))
    if not phrases:
        return deleted
    return deleted.apart_from(fact.text for fact in records.facts(tx, scope_id) if fact.seq not in going)


def repeating(tx: Tx, scope_id: int, seen: Seen, deleted: DeletedText, going: Container[int]) -> Iterator[Repeat]:
    """The captured answers and tool calls that repeat what is deleted. `going` has the messages that stated it."""
    for session, start in seen.first_seqs.items():
        replies = erasures.replies_since(tx, scope_id, session, start)
        said = {reply.seq: _arguments(reply.data) if reply.data else reply.text for reply in replies}
        suspects = deleted.suspects(said.values())
        if not suspects:
            continue
        said_by_user = erasures.user_texts(tx, scope_id, session) if deleted.phrases else {}
        own = deleted.apart_from(text for seq, text in said_by_user.items() if seq not in going)
        seqs = [seq for seq, text in said.items() if text in suspects and own.repeats(text)]
        for _seq, row in sorted(records.by_seqs(tx, scope_id, seqs).items()):
            yield Repeat(row, list(filter(own.repeats, sentences(row.text))) if row.source == "assistant" else [])


def _arguments(call_data: str) -> str:
    return as_text(json.loads(call_data).get("arguments") or "")
