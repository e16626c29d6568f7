"""One turn of a conversation: capture the user's message, recall for it, and capture the answer.

A warm turn opens three transactions besides those of the search: `begin` reads the turn's state and captures, `recall`
logs the injection, and `finish` captures the answer. Storage trouble is logged, and the turn goes on without memory.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from .._core.errors import JobError, LangMemError, ScopeError
from .._core.lru import Lru
from .._core.modes import Mode
from .._core.policy import Policy
from .._core.process import PerProcess
from .._core.rows import RecordRow
from .._core.seal import Seal
from .._core.spans import traced
from .._core.text import tokens
from .._core.trouble import Trouble
from .._db import jobs, logs, scopes
from .._db.base import Database, Tx
from .._db.jobs import Job
from .._db.scopes import ScopeRow
from .._models.tracing import recall_run
from .bookmark import Bookmark
from .capture.messages import IncomingMessage
from .capture.thread import ThreadCapture, ThreadState
from .capture.write import Capture
from .consolidate.queue import JobQueue
from .conversation import Conversation, RecallMode, answer_ids, last_user_message
from .reasoning import reasoning_digest
from .recall.call import ModelCall
from .recall.carried import is_touched_by_deletion
from .recall.injector import Injector, Recalled, RecallState, Room
from .running_summary import RunningSummaries, StoredSummaries
from .wakeup import Wakeup

_SEAL_BYTES = 500
_UNLOGGED_SEALS = 10_000


class Seen(NamedTuple):
    """What the latest answer saw, from a face that made the request itself."""

    injection: int | None
    seal: Seal | None  # Only an answer with signed reasoning needs one.


@dataclass(frozen=True, kw_only=True)
class TurnState:
    """All that a model call needs from the database before its search."""

    call: ModelCall  # Its window starts at the bookmark.
    bookmark: Bookmark
    summaries: StoredSummaries
    captured: bool  # Whether every message of the conversation is safely stored.
    recall: RecallState | None
    seal: Seal | None = None  # Of the request that led to the latest signed reasoning in the window.


class _Begun(NamedTuple):
    state: TurnState
    written: list[RecordRow] | None  # None if there was nothing to write.


class _Owed(NamedTuple):
    """The jobs that must be done before a turn can begin."""

    scope: ScopeRow | None
    backlog: list[Job]


@dataclass(frozen=True, kw_only=True)
class Turns:
    """What the middleware and the nodes ask of a memory."""

    db: Database
    policy: Policy
    trouble: Trouble
    wakeup: Wakeup
    queue: JobQueue
    episodes: Capture
    thread_capture: ThreadCapture
    injector: Injector
    running_summaries: RunningSummaries
    # A seal is logged with its injection. A run with memory off has none, so its seals are kept here, by reasoning.
    _unlogged_seals: PerProcess[Lru[Seal]] = field(
        default_factory=lambda: PerProcess(lambda: Lru(_UNLOGGED_SEALS * _SEAL_BYTES)), init=False
    )

    def begin(self, call: ModelCall) -> TurnState:
        """Bind the thread, capture what is new in it, and read what the model call needs."""
        if not call.conversation.labels:
            self._pass_over(call.conversation)
            return self._uncaptured(call)
        try:
            state, written = self._begin(self.injector.with_head_start(call))
        except ScopeError:
            self.thread_capture.disown(call.conversation)
            raise
        except LangMemError as error:
            self._note_uncaptured(call.conversation, error)
            return self._uncaptured(call)
        self.wakeup.in_use()
        if written is not None:
            self.episodes.wake_worker(written)
        return state

    def recall(self, call: ModelCall, room: Room, state: RecallState | None, *, anew: bool = False) -> Recalled:
        """The blocks for a model call, logged. Without the `state` that `begin` has just read, it is read here."""
        if call.conversation.mode is Mode.OFF:
            return Recalled()
        try:
            return self._traced_recall(call, room, state, anew=anew)
        except LangMemError as error:
            self.trouble.degrade(f"Thread {call.conversation.session!r} goes on without recall", error)
            return Recalled()

    def blocks_may_stay(self, call: ModelCall) -> bool:
        """Whether the blocks that a face kept from the turn's last call are free of anything forgotten since."""
        if call.conversation.mode is Mode.OFF:
            return False
        try:
            with self.db.read() as tx:
                scope = scopes.find(tx, call.conversation.labels)
                return scope is None or not is_touched_by_deletion(tx, scope.id, call)
        except LangMemError as error:
            self.trouble.degrade(f"Thread {call.conversation.session!r} keeps its recalled text unchecked", error)
            return True

    def capture(self, conversation: Conversation) -> bool:
        """Capture what is new in the conversation. Returns whether that worked."""
        return self._capture(conversation, answered=False)

    def finish(self, conversation: Conversation, seen: Seen | None = None) -> bool:
        """As `capture`, and note which injection the new answers saw."""
        if seen and seen.seal and seen.injection is None:
            self._unlogged_seals.get().put(reasoning_digest(conversation.messages), seen.seal, _SEAL_BYTES)
        return self._capture(conversation, answered=True, seen=seen)

    def end_session(self, conversation: Conversation, *, wait: bool) -> None:
        """Start consolidating the session now, and perhaps wait for that."""
        if not conversation.labels:
            return
        try:
            self.queue.end_session(conversation.labels, conversation.session, wait=wait)
        except JobError as error:
            self.trouble.degrade("The session stays queued", error)

    def _traced_recall(self, call: ModelCall, room: Room, state: RecallState | None, *, anew: bool) -> Recalled:
        labels, session = call.conversation.labels, call.conversation.session
        with (
            traced("recall", labels, session, with_text=self.policy.trace_text) as span,
            recall_run(call.query, labels, session) as report,
        ):
            recalled = self.injector.inject(call, room, state, anew=anew)
            own = [block.text for block in recalled.blocks if block.message is call.question]
            report(own)
            span.count(blocks=len(own), carried_blocks=len(recalled.blocks) - len(own), tokens=sum(map(tokens, own)))
            span.quote(recalled="\n\n".join(own))
            return recalled

    def _uncaptured(self, call: ModelCall) -> TurnState:
        summaries = self.running_summaries.load(call.conversation) if call.bookmarked else StoredSummaries()
        call, bookmark = _from_bookmark(call, summaries)
        seal = self._unlogged_seals.get().get(reasoning_digest(call.window))
        return TurnState(call=call, bookmark=bookmark, summaries=summaries, captured=False, recall=None, seal=seal)

    def _begin(self, call: ModelCall) -> _Begun:
        conversation = call.conversation
        read_ahead = self.thread_capture.read_ahead(conversation)

        def begin_unless_owing(tx: Tx) -> _Begun | _Owed:
            thread = self.thread_capture.read_state(tx, conversation)
            user_scope = scopes.find(tx, conversation.personal) if conversation.personal else None
            if backlog := _backlog(tx, self.queue, [thread.scope, user_scope], conversation.session):
                return _Owed(thread.scope or user_scope, backlog)
            return self._capture_and_read(tx, call, thread, read_ahead)

        outcome = self.db.write_together(begin_unless_owing)
        if isinstance(outcome, _Begun):
            return outcome
        # The new message is weighed against the facts, so what was said earlier must become facts first.
        try:
            self.queue.consolidate_owed(outcome.scope, outcome.backlog, conversation.session, hurry=True)
        except LangMemError as error:
            self.trouble.degrade("Going on without the latest facts", error)
        with self.db.write() as tx:
            thread = self.thread_capture.read_state(tx, conversation)
            return self._capture_and_read(tx, call, thread, read_ahead)

    def _capture_and_read(
        self, tx: Tx, call: ModelCall, thread: ThreadState, read_ahead: list[IncomingMessage] | None
    ) -> _Begun:
        conversation = call.conversation
        written = self.thread_capture.write(tx, conversation, thread, read_ahead)
        scope, session = thread.scope, thread.session
        if written is not None:  # That may have made the two rows, and has changed them.
            scope, session = scopes.find_with_session(tx, conversation.labels, conversation.session)
        summaries = StoredSummaries()
        if call.bookmarked:
            summaries = self.running_summaries.read(tx, conversation, scope, session)
        call, bookmark = _from_bookmark(call, summaries)
        recall = self.injector.read_state(tx, call, scope, session)
        if recall and self.queue.catch_up(tx, recall.readable.scopes):
            scope, session = scopes.find_with_session(tx, conversation.labels, conversation.session)
            recall = self.injector.read_state(tx, call, scope, session)
        reasoning = reasoning_digest(call.window)
        seal = logs.seal_of(tx, scope.id, conversation.session, reasoning) if scope and reasoning else None
        seal = seal or self._unlogged_seals.get().get(reasoning)
        state = TurnState(call=call, bookmark=bookmark, summaries=summaries, captured=True, recall=recall, seal=seal)
        return _Begun(state, written)

    def _capture(self, conversation: Conversation, *, answered: bool, seen: Seen | None = None) -> bool:
        if not conversation.labels:
            self._pass_over(conversation)
            return True
        try:
            read_ahead = self.thread_capture.read_ahead(conversation)
            written = self.db.write_together(
                lambda tx: self._write_new(tx, conversation, read_ahead, answered=answered, seen=seen)
            )
        except LangMemError as error:
            self._note_uncaptured(conversation, error)
            return False
        if written is not None:
            self.episodes.wake_worker(written)
        return True

    def _write_new(
        self,
        tx: Tx,
        conversation: Conversation,
        read_ahead: list[IncomingMessage] | None,
        *,
        answered: bool,
        seen: Seen | None,
    ) -> list[RecordRow] | None:
        """The messages that were stored. None if nothing at all has changed."""
        thread = self.thread_capture.read_state(tx, conversation)
        if answered and thread.session is None and not conversation.captures:
            return None  # The scope was erased during the run, and an answer must not make it again.
        written = self.thread_capture.write(tx, conversation, thread, read_ahead)
        if answered and _link_answers(tx, conversation, thread, seen):
            return written or []
        return written

    def _pass_over(self, conversation: Conversation) -> None:
        try:
            self.thread_capture.pass_over(conversation)
        except LangMemError as error:
            self.trouble.degrade(f"Thread {conversation.session!r} was not marked as incognito", error)

    def _note_uncaptured(self, conversation: Conversation, error: LangMemError) -> None:
        self.trouble.degrade(f"Thread {conversation.session!r} was not captured, and will be on its next turn", error)


def _backlog(tx: Tx, queue: JobQueue, read: Sequence[ScopeRow | None], session: str) -> list[Job]:
    """The jobs that a turn runs or waits for, of those that write to these scopes."""
    queued = [job for scope in read if scope and scope.has_jobs for job in jobs.writing_to(tx, scope.id)]
    return queue.owed(list(dict.fromkeys(queued)), session)


def _from_bookmark(call: ModelCall, summaries: StoredSummaries) -> tuple[ModelCall, Bookmark]:
    bookmark = Bookmark(call.markers, summaries.by_marker)
    return call.after_cut(bookmark.cut), bookmark


def _link_answers(tx: Tx, conversation: Conversation, thread: ThreadState, seen: Seen | None) -> bool:
    """Note what the conversation's new answers saw. Returns whether there was anything to note."""
    new_ids = answer_ids(conversation.messages, known=thread.captured)
    if thread.scope is None or not new_ids:
        return False
    injection = seen.injection if seen else _latest_injection(tx, conversation, thread.scope)
    if injection is None:
        return False
    logs.link_answers(tx, injection, new_ids)
    if seen and seen.seal and (reasoning := reasoning_digest(conversation.messages)):
        logs.add_seal(tx, injection, reasoning, seen.seal)
    return True


def _latest_injection(tx: Tx, conversation: Conversation, scope: ScopeRow) -> int | None:
    """The latest that may go with the user's last message. In session mode, one serves many messages."""
    question = last_user_message(conversation.messages)
    message_id = question.id if question and conversation.recall_mode is RecallMode.MESSAGE else None
    return logs.latest_seq(tx, scope.id, conversation.session, message_id)
