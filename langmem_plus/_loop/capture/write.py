"""Storing messages as episodes, once each, and queueing their session for consolidation."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

from ..._core.clock import AppClock
from ..._core.deleted_text import MARK
from ..._core.labels import Labels
from ..._core.policy import Policy
from ..._core.rows import RecordRow, new_id, record_id
from ..._core.times import real_now, span
from ..._db import jobs, records, scopes
from ..._db.base import Database, Tx
from ..._db.codecs.open_calls import OPEN_CALLS, ToolCall
from ..._db.scopes import ScopeRow, SessionRow
from ..._extraction.base import Extractor
from ..consolidate.edits import message_edited
from ..consolidate.versions import Versions
from ..indexing import store
from ..wakeup import Wakeup
from . import importance, incognito, tombstones
from .importance import Weight
from .messages import MEMORY_TOOLS, IncomingMessage
from .repeats import Fingerprint, count_repeated

MADE_ID = "auto-"  # Begins the id that `Capture` gives to a message that has none.
_MAX_OPEN_CALLS = 64


@dataclass
class Batch:
    """Messages of one session."""

    scope: Labels
    session: str
    messages: Sequence[IncomingMessage]
    at: int | None = None  # The time of those messages that have none of their own.
    expires_at: int | None = None
    thread: bool = False  # Whether the session is a graph's thread, which can belong to only one scope.
    stable_ids: bool = True  # If not, a history that is sent again is known by its text.
    use_model: bool = True
    metadata: str | None = None  # Of those messages that have none of their own.

    def time_of(self, message: IncomingMessage) -> int | None:
        return self.at if message.at is None else message.at


@dataclass(frozen=True, kw_only=True)
class Capture:
    """The one way by which a message becomes an episode."""

    db: Database
    policy: Policy
    clock: AppClock
    wakeup: Wakeup
    extractor: Extractor

    def capture(self, batch: Batch) -> list[RecordRow]:
        """`write`, in a transaction of its own."""
        with self.db.write() as tx:
            written = self.write(tx, batch)
        self.wake_worker(written)
        return written

    def wake_worker(self, written: Sequence[RecordRow]) -> None:
        """For after the transaction of a `write` has committed."""
        if self.extractor.uses_model or any(row.is_notable for row in written):
            self.wakeup.job_due()
        else:
            self.wakeup.records_changed()

    def write(self, tx: Tx, batch: Batch) -> list[RecordRow]:
        """Store the messages that are new or edited, and return them."""
        messages = unburied(tx, batch)
        all_deleted = bool(batch.messages) and not messages
        if all_deleted and scopes.find(tx, batch.scope) is None:
            return []  # The last words of a run whose scope has just been erased must not make it again.
        scope = scopes.lock(tx, batch.scope)
        if tx.postgres:  # There an erasure can end while this waits for the lock.
            messages = unburied(tx, batch)
        session = scopes.open_session(tx, scope, batch.session, thread=batch.thread)
        has_new_marks = incognito.adopt(tx, session, messages)
        if has_new_marks or session.was_incognito:
            messages = incognito.unmarked(tx, session, messages)
        _pair_results_with_calls(tx, session, messages)
        messages = _without_repeats(tx, scope, batch, list(filter(_is_worth_storing, messages)))
        written, urgent = self._store_new(tx, scope, batch, messages)
        if written:
            self._enqueue(tx, scope, session, batch, urgent=urgent)
        return written

    def _store_new(
        self, tx: Tx, scope: ScopeRow, batch: Batch, messages: Sequence[IncomingMessage]
    ) -> tuple[list[RecordRow], bool]:
        """Returns the rows that were written, and whether any must count from the next turn on."""
        ids = [message.id for message in messages if message.id]
        current = {row.message_id: row for row in records.by_message_ids(tx, scope.id, batch.session, ids)}
        now = self.clock.time_of_write(scope.labels)
        written = []
        urgent = False
        for message in messages:
            earlier = current.get(message.id)
            if earlier and not _is_edit(message, earlier):
                continue
            weight = self._weigh(tx, scope, batch, message)
            row = store(tx, scope, _episode(scope, batch, message, weight=weight, now=now, replaces=earlier))
            current[row.message_id] = row
            written.append(row)
            urgent |= weight.urgent
            if earlier:
                message_edited(Versions(tx, scope, self.policy, now), earlier, row)
                urgent = True
        return written, urgent

    def _weigh(self, tx: Tx, scope: ScopeRow, batch: Batch, message: IncomingMessage) -> Weight:
        # The rules consolidate any other session before the next read, so its messages need no first look.
        facts_may_lag = batch.thread or self._needs_model(batch)
        if message.source == "user" and facts_may_lag:
            return importance.by_meaning(tx, scope, batch.session, message, self.extractor.first_look(message.text))
        return importance.by_source(message)

    def _needs_model(self, batch: Batch) -> bool:
        return batch.use_model and self.extractor.uses_model

    def _enqueue(self, tx: Tx, scope: ScopeRow, session: SessionRow, batch: Batch, *, urgent: bool) -> None:
        now = real_now()
        needs_model = self._needs_model(batch)
        if needs_model and not session.watermark:
            queued = jobs.of_scope(tx, scope.id)
            if all(job.session != session.id for job in queued):  # A new session ends the scope's others.
                jobs.hasten(tx, [job.id for job in queued], now)
        due = now if urgent else now + span(self.policy.idle_after)
        jobs.enqueue(tx, scope.id, session.id, due, needs_model=needs_model, urgent=urgent)


def unburied(tx: Tx, batch: Batch) -> list[IncomingMessage]:
    """The batch less deleted messages, and less whatever answers a deleted user message."""
    alive = []
    question_deleted = False
    for message, deleted in zip(batch.messages, _which_are_deleted(tx, batch), strict=True):
        if message.source == "user":
            question_deleted = deleted
        if not deleted and not question_deleted:
            alive.append(message)
    return alive


def _which_are_deleted(tx: Tx, batch: Batch) -> list[bool]:
    messages = batch.messages
    question = max((index for index, message in enumerate(messages) if message.source == "user"), default=0)
    marks = [_marks(batch, message, is_history=index < question) for index, message in enumerate(messages)]
    buried = records.buried(tx, set().union(*marks))
    return [
        message.text == MARK or not buried.isdisjoint(own_marks)
        for message, own_marks in zip(messages, marks, strict=True)
    ]


def _marks(batch: Batch, message: IncomingMessage, *, is_history: bool) -> set[str]:
    """The tombstones of which any one says that this message was deleted."""
    text_digest = message.digest
    marks = set()
    if message.id:
        marks.add(tombstones.by_id(batch.scope, batch.session, message.id, text_digest))
        if batch.stable_ids:
            return marks
    marks.add(tombstones.by_text(batch.scope, batch.session, text_digest))
    if is_history:
        marks.add(tombstones.by_text(batch.scope, batch.session, text_digest, expired=True))
    return marks


def _pair_results_with_calls(tx: Tx, session: SessionRow, messages: Sequence[IncomingMessage]) -> None:
    """Give each tool result its call, which may have come in an earlier batch, and keep the calls still open."""
    open_before = OPEN_CALLS.decode(session.open_calls) if session.open_calls else {}
    calls = dict(open_before)
    results = {message.answers: message for message in messages if message.source == "tool"}
    for message in messages:
        for call_id, action in message.calls.items():
            call = ToolCall(name=action["action"], arguments=action["arguments"])
            if call_id in results and open_before.get(call_id, call) != call:  # It was rewritten while it waited.
                results[call_id].executed = results[call_id].executed or action
            else:
                calls[call_id] = call
        if message.source == "tool":
            _attach_call(message, None if message.answers is None else calls.pop(message.answers, None))
    still_open = dict(list(calls.items())[-_MAX_OPEN_CALLS:])
    if still_open != open_before:
        scopes.update_session(tx, session.id, open_calls=OPEN_CALLS.encode(still_open) if still_open else None)


def _attach_call(result: IncomingMessage, call: ToolCall | None) -> None:
    if call is not None:
        result.data = {"action": call.name, "arguments": call.arguments}
    elif not result.data:
        result.data = {"action": result.speaker, "arguments": None}
    if result.executed:
        result.data = result.executed | {"proposed": result.data}
    result.speaker = result.data["action"]


def _is_worth_storing(message: IncomingMessage) -> bool:
    is_recalled_text = message.source == "tool" and message.speaker in MEMORY_TOOLS
    return bool(message.text) and not is_recalled_text


def _without_repeats(tx: Tx, scope: ScopeRow, batch: Batch, messages: list[IncomingMessage]) -> list[IncomingMessage]:
    """The messages less those at the start that the session has already, and that no id would show to be old."""

    def is_known_by_id(message: IncomingMessage) -> bool:
        return batch.stable_ids and bool(message.id)

    if all(map(is_known_by_id, messages)):
        return messages
    stored = [Fingerprint(digest, at) for digest, at in records.digests(tx, scope.id, batch.session)]
    incoming = [Fingerprint(message.digest, batch.time_of(message)) for message in messages]
    repeated = count_repeated(stored, incoming)
    return [*filter(is_known_by_id, messages[:repeated]), *messages[repeated:]]


def _is_edit(message: IncomingMessage, earlier: RecordRow) -> bool:
    """A tool's output that was deleted differs from the thread's copy, but must not come back as an edit."""
    return earlier.digest != message.digest and not earlier.details.get("output_deleted")


def _episode(
    scope: ScopeRow, batch: Batch, message: IncomingMessage, *, weight: Weight, now: int, replaces: RecordRow | None
) -> RecordRow:
    at = batch.time_of(message)
    return RecordRow(
        id=record_id(),
        scope=scope.id,
        kind="episode",
        text=message.text,
        source=message.source,
        at=now if at is None else at,
        session=batch.session,
        speaker=message.speaker,
        message_id=message.id or MADE_ID + new_id(),
        digest=message.digest,
        importance=weight.importance,
        matters=weight.matters,
        expires_at=batch.expires_at,
        outcome=message.outcome,
        data=json.dumps(message.data, ensure_ascii=False) if message.data else None,
        replaces=replaces.id if replaces else None,
        metadata=message.metadata or batch.metadata,
    )
