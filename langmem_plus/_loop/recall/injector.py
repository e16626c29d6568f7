"""What a model call in a graph is given. It is logged, and given out again for as long as it holds."""

from collections.abc import Container, Sequence
from dataclasses import dataclass
from functools import cached_property

from langchain_core.messages import AIMessage, BaseMessage

from ..._core.clock import AppClock
from ..._core.labels import Labels
from ..._core.policy import Policy
from ..._core.redact import redact
from ..._core.rows import RecordRow, new_id
from ..._core.text import clean, clip
from ..._db import logs, records, scopes
from ..._db.base import Database, Tx
from ..._db.codecs.injection_stamp import STAMP, SharedBrief, Stamp
from ..._db.codecs.stored_brief import STORED_BRIEF, StoredBrief
from ..._db.logs import InjectionRow
from ..._db.scopes import ScopeRow, SessionRow
from ..._extraction.base import Extractor
from ..capture.messages import spoken
from ..consolidate.ledger import ENDED
from ..conversation import (
    LOOK_BACK,
    Conversation,
    RecallMode,
    is_user_message,
    last_user_index,
    last_user_message,
    message_ids,
)
from . import brief as briefs
from .brief import Brief, Readable
from .context import readable_scopes, tokens_left
from .query import Exchange, Visible, exchanges
from .selection import LookUp, Selection

_ATTEMPTS = 3
_LOGGED_QUERY_CHARS = 2000
_RECENT = 4  # Subagents log between two model calls of their supervisor.
_AFTER_EVERY_RECORD = 2**62


@dataclass(frozen=True, kw_only=True)
class ModelCall:
    """One model call's place in a conversation."""

    conversation: Conversation
    window: Sequence[BaseMessage]  # The messages that the model will see.
    bookmarked: bool = False  # Whether the window is to start where a stored running summary ends.
    shared: Sequence[Labels] = ()
    run_id: str | None = None
    procedures_version: str | None = None

    @cached_property
    def question(self) -> BaseMessage | None:
        return last_user_message(self.window)

    @property
    def question_id(self) -> str | None:
        return self.question.id if self.question else None

    @property
    def query(self) -> str:
        return clean(spoken(self.question)) if self.question else ""

    @property
    def earlier_turns(self) -> list[Exchange]:
        before = reversed(self.window[: last_user_index(self.window) or 0])
        said = (message for message in before if is_user_message(message) or message.type == "ai")
        return exchanges((message.type == "human", clean(spoken(message))) for message in said)


@dataclass(frozen=True, kw_only=True)
class RecallState:
    """What an injection depends on, as it was at one moment."""

    now: int
    scope: ScopeRow
    shared: Sequence[ScopeRow]
    session: SessionRow
    recent: Sequence[InjectionRow]  # newest first
    still_holding: Container[str]  # The ids of those that may serve this call, and whose records are all current.
    first_visible_seq: int  # The session's messages from this record on are in the model's window.

    @property
    def readable(self) -> Readable:
        return Readable(self.scope, self.shared)


@dataclass(frozen=True, kw_only=True)
class _Plan:
    """How a call is to be served: by an `earlier` injection if there is one, or else by looking up `query`."""

    stamp: Stamp
    stored_brief: Brief | None
    query: str
    earlier: InjectionRow | None


@dataclass(frozen=True, kw_only=True)
class Injector:
    """Makes and logs the injection for a model call."""

    db: Database
    policy: Policy
    clock: AppClock
    extractor: Extractor
    selection: Selection

    def read_state(
        self, tx: Tx, call: ModelCall, scope: ScopeRow | None, session: SessionRow | None
    ) -> RecallState | None:
        """None if the scope or the session is gone, in which case there is nothing to give."""
        if scope is None or session is None:
            return None
        now = self.clock.now()
        readable = readable_scopes(tx, scope, call.shared)
        recent = logs.latest_injections(tx, scope.id, session.name, _RECENT)
        candidates = _made_for(recent, call.question_id, call.conversation.recall_mode)
        visible = records.captured(tx, scope.id, session.name, message_ids(call.window[:LOOK_BACK]))
        return RecallState(
            now=now,
            scope=scope,
            shared=readable.shared,
            session=session,
            recent=recent,
            still_holding={earlier.id for earlier in candidates if _still_holds(tx, readable.scopes, earlier, now)},
            first_visible_seq=visible[0].seq if visible else _AFTER_EVERY_RECORD,
        )

    def inject(self, call: ModelCall, max_tokens: int, state: RecallState | None = None) -> InjectionRow | None:
        """The injection that was already made for the call, if that still holds, or else a new one."""
        for _ in range(_ATTEMPTS):
            state = state or self._read_afresh(call)
            if state is None:
                return None
            plan = self._plan(call, state, max_tokens)
            injection = plan.earlier or self._look_up_and_log(call, state, plan)
            if injection is not None:
                return injection
            state = None  # A deletion has outdated it.
        return None

    def _read_afresh(self, call: ModelCall) -> RecallState | None:
        with self.db.read() as tx:
            scope, session = scopes.find_with_session(tx, call.conversation.labels, call.conversation.session)
            return self.read_state(tx, call, scope, session)

    def _plan(self, call: ModelCall, state: RecallState, max_tokens: int) -> _Plan:
        stamp = _stamp(call, state, max_tokens)
        stored_brief = _stored_brief(state, stamp)
        query = self._logged_query(call)
        one_for_session = self._shares_the_session_s_look_up(call)
        for earlier in state.recent:
            same_question = (earlier.message_id, earlier.query) == (call.question_id, query)
            same_brief = stored_brief is not None and stored_brief.text == earlier.brief_text
            serves = same_question or (one_for_session and same_brief)
            if serves and _is_reusable(earlier, state, stamp):
                return _Plan(stamp=stamp, stored_brief=stored_brief, query=query, earlier=earlier)
            if one_for_session and earlier.query and earlier.stamp:
                query = earlier.query  # The session's one look-up is made again, because memory has changed.
                break
        return _Plan(stamp=stamp, stored_brief=stored_brief, query=query, earlier=None)

    def _logged_query(self, call: ModelCall) -> str:
        return clip(redact(call.query[: 2 * _LOGGED_QUERY_CHARS], self.policy), _LOGGED_QUERY_CHARS)

    def _shares_the_session_s_look_up(self, call: ModelCall) -> bool:
        """In session mode, only a request to remember or to correct something gets a look-up of its own."""
        if call.conversation.recall_mode is not RecallMode.SESSION:
            return False
        return not self.extractor.first_look(call.query).asks_to_remember

    def _look_up_and_log(self, call: ModelCall, state: RecallState, plan: _Plan) -> InjectionRow | None:
        """None if a deletion landed during the look-up: what it took must reach neither the prompt nor the log."""
        brief = plan.stored_brief or self._build_brief(state, plan.stamp.max_tokens)
        injection = self._look_up(call, state, plan, brief)
        with self.db.write() as tx:
            if any(scopes.hold_epoch(tx, scope.id) != scope.epoch for scope in state.readable.scopes):
                return None
            if plan.stored_brief is None:
                _store_brief(tx, state, plan.stamp, brief)
            return logs.add_injection(tx, injection)

    def _build_brief(self, state: RecallState, max_tokens: int) -> Brief:
        with self.db.read() as tx:
            now = self.clock.today()
            return briefs.build(tx, state.readable, state.session.name, self.policy, now=now, tokens=max_tokens)

    def _look_up(self, call: ModelCall, state: RecallState, plan: _Plan, brief: Brief) -> InjectionRow:
        texts = frozenset(message.content for message in call.window if isinstance(message.content, str))
        is_own_query = plan.query == self._logged_query(call)
        look_up = LookUp(
            text=call.query[-self.policy.max_query_chars :] if is_own_query else plan.query,
            readable=state.readable,
            earlier=call.earlier_turns if is_own_query else (),
            visible=Visible(state.session.name, state.first_visible_seq, texts),
            given=frozenset(brief.ids),
            max_tokens=tokens_left(plan.stamp.max_tokens, brief),
        )
        relevant = self.selection.look_up(look_up)
        return InjectionRow(
            id=new_id(),
            scope=state.scope.id,
            at=state.now,
            session=state.session.name,
            run=call.run_id,
            message_id=call.question_id,
            procedures=call.procedures_version,
            stamp=STAMP.encode(plan.stamp),
            shared=" ".join(scope.token for scope in state.shared) or None,
            query=plan.query,
            brief_text=brief.text,
            hits_text=relevant.text,
            considered=logs.encode([*brief.considered, *relevant.considered]),
        )


def link_answers(tx: Tx, conversation: Conversation, scope: ScopeRow | None, captured: Container[str | None]) -> bool:
    """Note which injection the conversation's new answers saw. Returns whether there was anything to note."""
    answer_ids = _new_answer_ids(conversation.messages, captured)
    if scope is None or not answer_ids:
        return False
    question = last_user_message(conversation.messages)
    recent = logs.latest_injections(tx, scope.id, conversation.session, _RECENT)
    seen = _made_for(recent, question.id if question else None, conversation.recall_mode)
    if not seen:
        return False
    logs.link_answers(tx, seen[0].seq, answer_ids)
    return True


def _new_answer_ids(messages: Sequence[BaseMessage], captured: Container[str | None]) -> list[str]:
    """The ids of the answers to the user's latest message, and of their tool calls."""
    ids = []
    for message in messages[last_user_index(messages) or 0 :]:
        if isinstance(message, AIMessage) and message.id not in captured:
            ids += [message.id, *(call["id"] for call in message.tool_calls)]
    return list(filter(None, ids))


def _made_for(injections: Sequence[InjectionRow], question_id: str | None, mode: RecallMode) -> Sequence[InjectionRow]:
    """Those of a session's injections that may go with this message of the user's."""
    if mode is RecallMode.SESSION:
        return injections
    return [injection for injection in injections if injection.message_id == question_id]


def _stamp(call: ModelCall, state: RecallState, max_tokens: int) -> Stamp:
    history = None
    if call.window and not call.conversation.checkpointed:
        history = call.window[0].id
    shared = tuple(SharedBrief(token=scope.token, version=scope.brief) for scope in state.shared)
    return Stamp(max_tokens=max_tokens, shared=shared, history=history)


def _is_reusable(injection: InjectionRow, state: RecallState, stamp: Stamp) -> bool:
    if not injection.stamp:  # It was restored from an export, or a deletion has changed it.
        return False
    return injection.id in state.still_holding and STAMP.decode(injection.stamp) == stamp


def _still_holds(tx: Tx, readable: Sequence[ScopeRow], injection: InjectionRow, now: int) -> bool:
    """Whether every record that the injection gave is still current."""
    ids = {record.id for record in injection.records if record.verdict in logs.INJECTED}
    if not ids:
        return True
    rows = [row for scope in readable for row in records.by_ids(tx, scope.id, ids)]
    current = [row for row in rows if not row.expired(now) and not _has_ended_since(row, injection.at)]
    return len(current) == len(ids)


def _has_ended_since(row: RecordRow, given_at: int) -> bool:
    """A fact that had ended before was given as an earlier value."""
    return row.state in ENDED and (row.valid_to or given_at) >= given_at


def _stored_brief(state: RecallState, stamp: Stamp) -> Brief | None:
    """The session's brief, unless the facts or the conditions have changed since it was made."""
    session = state.session
    if session.brief is None or session.brief_version != state.scope.brief:
        return None
    stored = STORED_BRIEF.decode(session.brief)
    has_expired = stored.until is not None and stored.until <= state.now
    if has_expired or stored.stamp != stamp:
        return None
    return Brief(text=stored.text, considered=stored.considered, until=stored.until)


def _store_brief(tx: Tx, state: RecallState, stamp: Stamp, brief: Brief) -> None:
    stored = StoredBrief(stamp=stamp, text=brief.text, considered=brief.considered, until=brief.until)
    scopes.update_session(tx, state.session.id, brief=STORED_BRIEF.encode(stored), brief_version=state.scope.brief)
