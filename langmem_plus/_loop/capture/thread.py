"""Capturing a graph's thread, which is handed over whole on every turn though little of it is new."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import takewhile

from langchain_core.messages import AIMessage, BaseMessage

from ..._core.clock import AppClock
from ..._core.modes import Mode
from ..._core.policy import Policy
from ..._core.rows import RecordRow
from ..._db import logs, records, scopes
from ..._db.base import Database, Tx
from ..._db.records import Captured
from ..._db.scopes import ScopeRow, SessionRow
from .. import personal
from ..consolidate import edits
from ..consolidate.versions import Versions
from ..conversation import LOOK_BACK, Conversation, is_user_message, last_user_index, last_user_message, message_ids
from . import incognito, tombstones
from .messages import IncomingMessage, read_leniently
from .write import MADE_ID, Batch, Capture


@dataclass(frozen=True, kw_only=True)
class ThreadState:
    """What is stored of a thread. `captured` covers its last messages and the user's latest, by their ids."""

    scope: ScopeRow | None
    session: SessionRow | None
    captured: Mapping[str | None, Captured]
    recognised: Mapping[int, str] = field(default_factory=dict)  # The stored ids of messages that came with none.

    @property
    def is_bound(self) -> bool:
        return self.session is not None and bool(self.session.thread)

    def has(self, message: IncomingMessage) -> bool:
        """Whether the message is stored with this very text."""
        stored = self.captured.get(message.id)
        return stored is not None and stored.digest == message.digest


@dataclass(frozen=True, kw_only=True)
class ThreadCapture:
    """Finds the messages of a thread that are new or edited, and stores them."""

    db: Database
    policy: Policy
    clock: AppClock
    episodes: Capture

    def read_state(self, tx: Tx, conversation: Conversation) -> ThreadState:
        """Raises ScopeError if the thread belongs to another scope."""
        scope, session = scopes.find_with_session(tx, conversation.labels, conversation.session)
        state = ThreadState(scope=scope, session=session, captured={})
        if scope and session:
            captured = _captured(tx, scope, conversation, _ids_to_look_up(conversation.messages))
            recognised = self._recognise(tx, scope, conversation, captured)
            if recognised:
                captured |= _captured(tx, scope, conversation, list(recognised.values()))
            state = ThreadState(scope=scope, session=session, captured=captured, recognised=recognised)
        if conversation.binds_thread and not state.is_bound:
            scopes.refuse_if_bound(tx, conversation.session)
        return state

    def _recognise(
        self, tx: Tx, scope: ScopeRow, conversation: Conversation, captured: Mapping[str | None, Captured]
    ) -> dict[int, str]:
        """The ids under which human-role messages that came without one were stored, by their indexes.

        LangGraph gives no id to a bare string in a DeltaChannel, nor to a message in a plain list, though it may give
        one later, when a subagent is handed the message. Such a message is the stored one with its text that follows
        what came before it in the thread. The very last may be the same words said again: `count_repeated` decides.
        """
        messages = conversation.messages
        unknown = _unknown_by_id(conversation, captured) if conversation.captures else []
        if not unknown:
            return {}
        before = _captured(tx, scope, conversation, message_ids(messages[: unknown[0]][-LOOK_BACK:]))
        start_seq = max((row.seq for row in before.values()), default=0)
        candidates = _stored_without_id(tx, scope, conversation.session, after_seq=start_seq)
        recognised = {}
        for index in unknown:
            incoming = read_leniently(messages[index], self.policy)
            same = next((row for row in candidates if incoming and row.digest == incoming.digest), None)
            if same and same.message_id:
                recognised[index] = same.message_id
                candidates = [row for row in candidates if row.seq > same.seq]
        return recognised

    def read_ahead(self, conversation: Conversation) -> list[IncomingMessage] | None:
        """The new messages of a nested graph, for `write`. None for any other, whose messages `write` reads itself.

        Telling who speaks in a nested graph may wait for the checkpointer, which must not happen during a write.
        """
        if not (conversation.nested and conversation.captures):
            return None
        with self.db.read() as tx:
            state = self.read_state(tx, conversation)
        return self._incoming(conversation, state)

    def write(
        self, tx: Tx, conversation: Conversation, state: ThreadState, read_ahead: list[IncomingMessage] | None
    ) -> list[RecordRow] | None:
        """Open the session and store its new messages. Returns them, or None if there was nothing to do."""
        written = self._write_messages(tx, conversation, state, read_ahead)
        if conversation.mode.is_incognito:
            self._mark_unrecorded(tx, conversation, state)
        if conversation.personal and conversation.binds_thread:
            session = state.session or scopes.find_with_session(tx, conversation.labels, conversation.session)[1]
            if session:
                personal.link(tx, session, conversation.personal)
        return written

    def _mark_unrecorded(self, tx: Tx, conversation: Conversation, state: ThreadState) -> None:
        session = state.session or scopes.find_with_session(tx, conversation.labels, conversation.session)[1]
        new = [conversation.messages[index] for index in _possibly_new(conversation, state.captured)]
        read = filter(None, (read_leniently(message, self.policy) for message in new))
        unrecorded = [message for message in read if not state.has(message)]
        if session:
            incognito.mark(tx, session, unrecorded, stable_ids=conversation.checkpointed)
        if conversation.checkpointed:
            incognito.bury(tx, unrecorded)

    def pass_over(self, conversation: Conversation) -> None:
        """For a run that has memory off and names nobody. Its thread may go on in the open, under a user's name."""
        if conversation.mode is not Mode.OFF or not conversation.checkpointed:
            return
        up_to_question = conversation.messages[: (last_user_index(conversation.messages) or 0) + 1]
        said = self._input(up_to_question)
        self.db.write_together(lambda tx: incognito.bury(tx, said))

    def _write_messages(
        self, tx: Tx, conversation: Conversation, state: ThreadState, read_ahead: list[IncomingMessage] | None
    ) -> list[RecordRow] | None:
        incoming = self._incoming(conversation, state) if read_ahead is None else read_ahead
        is_open = state.is_bound if conversation.binds_thread else state.session is not None
        if is_open and all(map(state.has, incoming)):
            return None
        if any(message.source == "user" and message.id not in state.captured for message in incoming):
            self._follow_fork(tx, conversation, state)
        return self.episodes.write(tx, batch_of(conversation, incoming))

    def _follow_fork(self, tx: Tx, conversation: Conversation, state: ThreadState) -> None:
        """If the user has gone back in the thread and written something else, retire the branch that they left."""
        if state.scope is None or not state.captured or conversation.nested or not conversation.checkpointed:
            return
        last = records.last_said(tx, state.scope.id, conversation.session)
        if last is None or last.message_id in state.captured:
            return
        kept, left = _branches(records.of_session(tx, state.scope.id, conversation.session), conversation.messages)
        if not any(_was_a_turn(tx, row) for row in left):
            return
        scope = scopes.lock(tx, conversation.labels)
        versions = Versions(tx, scope, self.policy, self.clock.time_of_write(scope.labels))
        edits.discard(versions, left, versions.now)
        edits.take_back(versions, [row for row in kept if row.state == "superseded"])

    def disown(self, conversation: Conversation) -> None:
        """Bury a refused run's input. LangGraph has saved it in the thread, where it must not pass for the owner's."""
        if conversation.nested or not conversation.checkpointed:
            return
        strays = {message.id: message.digest for message in self._input(conversation.messages) if message.id}
        session = conversation.session
        with self.db.write() as tx:
            owner_id = scopes.thread_owner(tx, session)
            owner = None if owner_id is None else scopes.by_id(tx, owner_id)
            if owner is None:
                return
            owners_own = {row.message_id for row in records.captured(tx, owner.id, session, strays)}
            marks = [
                tombstones.by_id(owner.labels, session, message_id, text_digest)
                for message_id, text_digest in strays.items()
                if message_id not in owners_own
            ]
            records.bury(tx, marks)

    def _input(self, messages: Sequence[BaseMessage]) -> list[IncomingMessage]:
        """The user's messages that end the thread, the last first."""
        read = (read_leniently(message, self.policy) for message in takewhile(is_user_message, reversed(messages)))
        return list(filter(None, read))

    def _incoming(self, conversation: Conversation, state: ThreadState) -> list[IncomingMessage]:
        if not conversation.captures:
            return []
        found = []
        for index in _possibly_new(conversation, state.captured):
            message = conversation.messages[index]
            incoming = read_leniently(message, self.policy)
            if incoming is None:
                continue
            incoming.id = state.recognised.get(index, incoming.id)
            if incoming.source == "user" and not _is_users(conversation, message, state.captured.get(incoming.id)):
                incoming.source = "assistant"  # A supervisor, a critic or a tool has spoken in the human role.
            found.append(incoming)
        return found


def batch_of(conversation: Conversation, messages: Sequence[IncomingMessage]) -> Batch:
    return Batch(
        scope=conversation.labels,
        session=conversation.session,
        messages=messages,
        thread=conversation.binds_thread,
        stable_ids=conversation.checkpointed,
        metadata=conversation.metadata,
    )


def _branches(session: Sequence[RecordRow], thread: Sequence[BaseMessage]) -> tuple[list[RecordRow], list[RecordRow]]:
    """The stored messages that the thread has, and the current ones after them that it lacks."""
    in_thread = set(message_ids(thread))
    latest = {row.message_id: row for row in session if row.kind == "episode"}
    stored = sorted(latest.values(), key=lambda row: row.seq)
    kept = [row for row in stored if row.message_id in in_thread]
    # Trimming removes what comes before the messages that stay. Only a fork removes what comes after them.
    fork = max((row.seq for row in kept if row.state != "superseded"), default=None)
    if fork is None:
        return kept, []
    later = [row for row in stored if row.seq > fork and row.state != "superseded"]
    return kept, [row for row in later if row.message_id not in in_thread]


def _was_a_turn(tx: Tx, message: RecordRow) -> bool:
    """Whether the user sent it through the graph. What the application records by hand was never in the thread."""
    if message.source != "user":
        return False
    return logs.latest_seq(tx, message.scope, message.session or "", message.message_id) is not None


def _ids_to_look_up(messages: Sequence[BaseMessage]) -> list[str]:
    ids = message_ids(messages[-LOOK_BACK:])
    question = last_user_message(messages)
    if question and question.id:  # A long run of tool calls may have pushed it further back.
        ids.append(question.id)
    return ids


def _captured(tx: Tx, scope: ScopeRow, conversation: Conversation, ids: list[str]) -> dict[str | None, Captured]:
    return {row.message_id: row for row in records.captured(tx, scope.id, conversation.session, ids)}


def _unknown_by_id(conversation: Conversation, captured: Mapping[str | None, Captured]) -> list[int]:
    """The indexes of the human-role messages, short of the thread's last, that may be stored under another id."""
    messages = conversation.messages
    indexes = [index for index in _possibly_new(conversation, captured) if index < len(messages) - 1]
    human = [index for index in indexes if is_user_message(messages[index])]
    if not conversation.checkpointed:  # There a new id is the rule, and says nothing.
        return [index for index in human if not messages[index].id]
    return [index for index in human if messages[index].id not in captured]


def _stored_without_id(tx: Tx, scope: ScopeRow, session: str, *, after_seq: int) -> list[RecordRow]:
    """What was said in the session after a record, and was given its id by us. The oldest comes first."""
    limit = LOOK_BACK
    rows = records.last_messages(tx, scope.id, session, limit)
    while len(rows) == limit and rows[-1].seq > after_seq:
        limit *= 4
        rows = records.last_messages(tx, scope.id, session, limit)
    return [row for row in reversed(rows) if row.seq > after_seq and (row.message_id or "").startswith(MADE_ID)]


def _possibly_new(conversation: Conversation, captured: Mapping[str | None, Captured]) -> Sequence[int]:
    """The indexes of the messages after the last stored one, and of the user's latest, which may have been edited."""
    messages = conversation.messages
    indexes = range(len(messages))
    if not conversation.checkpointed:
        return indexes
    start = max((index + 1 for index in indexes[-LOOK_BACK:] if messages[index].id in captured), default=0)
    if 0 < start < len(messages) and messages[start].type == "tool" and _asks_for_tools(messages[start - 1]):
        start -= 1  # A reviewer may have rewritten its calls since it was stored.
    question = last_user_index(messages)
    if question is not None and question < start:
        return [question, *indexes[start:]]
    return indexes[start:]


def _asks_for_tools(message: BaseMessage) -> bool:
    return isinstance(message, AIMessage) and bool(message.tool_calls)


def _is_users(conversation: Conversation, message: BaseMessage, stored: Captured | None) -> bool:
    """Who spoke is settled when a message is first seen. To a later run, every earlier message looks like input."""
    if stored is not None:
        return stored.source == "user"
    return conversation.is_users(message)
