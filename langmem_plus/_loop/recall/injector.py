"""What a model call in a graph is given: the blocks that its thread has been shown, and what this turn adds."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from langchain_core.messages import BaseMessage

from ..._core.clock import AppClock
from ..._core.filters import Filter
from ..._core.modes import Mode
from ..._core.policy import Policy
from ..._core.records import Considered
from ..._core.redact import redact
from ..._core.rows import new_id
from ..._core.text import clip
from ..._db import logs, records, scopes
from ..._db.base import Database, Tx
from ..._db.codecs.given import GIVEN, Given
from ..._db.codecs.injection_stamp import STAMP, SharedBrief, Stamp
from ..._db.codecs.stored_brief import STORED_BRIEF, StoredBrief
from ..._db.logs import InjectionRow, Link
from ..._db.scopes import ScopeRow, SessionRow
from ..._extraction.base import Extractor
from ..consolidate.ledger import ENDED
from ..conversation import LOOK_BACK, RecallMode, answer_ids, message_ids
from ..lessons.after_failure import Reminder, Reminders
from . import brief as briefs
from .brief import Brief, News, Readable
from .call import ModelCall
from .carried import Chain, last_shown, read_chain
from .context import readable_scopes, tokens_left
from .query import Visible
from .search import Searcher
from .selection import LookUp, Relevant, Selection

_ATTEMPTS = 3
_LOGGED_QUERY_CHARS = 2000
_AFTER_EVERY_RECORD = 2**62


class Placed(NamedTuple):
    """A block, and the user's message or the tool's result that it goes with. With none, it goes at the start."""

    message: BaseMessage | None
    text: str


@dataclass(frozen=True, kw_only=True)
class Recalled:
    """All the recalled blocks of one request, in order."""

    blocks: Sequence[Placed] = ()
    injection: int | None = None  # Its `seq` in the log.
    links: Sequence[Link] = ()  # The entries that the blocks come from.
    continues: bool = False  # Whether they begin with all that the thread's last request had.
    overflowed: bool = False  # Whether earlier turns' blocks were dropped for want of room.

    @property
    def texts(self) -> list[str]:
        return [block.text for block in self.blocks]


@dataclass(frozen=True, kw_only=True)
class Room:
    """How much a request can take."""

    max_tokens: int  # for the blocks of one turn
    holds: Callable[[Sequence[str]], bool]  # Whether these blocks, some of them earlier turns', can all be sent.


@dataclass(frozen=True, kw_only=True)
class RecallState:
    """What an injection depends on, as it was at one moment."""

    now: int
    scope: ScopeRow
    shared: Sequence[ScopeRow]
    personal: ScopeRow | None
    where: Filter | None
    session: SessionRow
    last_shown: Link | None
    carried: Chain  # It ends in `last_shown`, or is empty.
    tried: Chain  # What was made for this very message, if it is being sent again.
    session_query: str  # In session mode, what was last looked up.
    first_visible_seq: int  # The session's messages from this record on are in the model's window.

    @property
    def readable(self) -> Readable:
        return Readable(self.scope, self.shared, self.personal, self.where)


@dataclass(frozen=True, kw_only=True)
class Injector:
    """Makes and logs the injection for a model call."""

    db: Database
    policy: Policy
    clock: AppClock
    extractor: Extractor
    searcher: Searcher
    selection: Selection
    reminders: Reminders

    def with_head_start(self, call: ModelCall) -> ModelCall:
        """The call with its query being embedded, if it is going to need a look-up."""
        conversation = call.conversation
        looks_up = conversation.mode is not Mode.OFF and conversation.recall_mode is RecallMode.MESSAGE
        if not looks_up or not self.policy.max_hits or call.is_in_tool_loop:
            return call
        text = call.query[-self.policy.max_query_chars :]
        return replace(call, early_query=self.searcher.start_early(text, call.earlier_turns))

    def read_state(
        self, tx: Tx, call: ModelCall, scope: ScopeRow | None, session: SessionRow | None
    ) -> RecallState | None:
        """None if the scope or the session is gone, in which case there is nothing to give."""
        if scope is None or session is None:
            return None
        now = self.clock.now()
        shared = logs.shared_scopes(tx, scope.id, session.name, call.anchor) if call.shared is None else call.shared
        readable = readable_scopes(tx, scope, shared, call.conversation.personal, call.where)
        shown = last_shown(tx, scope.id, call)
        tried = None if call.is_in_tool_loop else logs.latest_link(tx, scope.id, session.name, [call.anchor])
        by_session = call.conversation.recall_mode is RecallMode.SESSION
        visible = records.captured(tx, scope.id, session.name, message_ids(call.window[:LOOK_BACK]))
        return RecallState(
            now=now,
            scope=scope,
            shared=readable.shared,
            personal=readable.personal,
            where=call.where,
            session=session,
            last_shown=shown,
            carried=read_chain(tx, readable.scopes, call, shown, now),
            tried=read_chain(tx, readable.scopes, call, tried, now),
            session_query=logs.latest_query(tx, scope.id, session.name) if by_session else "",
            first_visible_seq=visible[0].seq if visible else _AFTER_EVERY_RECORD,
        )

    def inject(self, call: ModelCall, room: Room, state: RecallState | None, *, anew: bool) -> Recalled:
        """The blocks for a call. `anew` drops all that were shown before, this turn's too."""
        for _ in range(_ATTEMPTS):
            state = state or self._read_afresh(call)
            if state is None:
                break
            recalled = self._start_chain(call, state, room) if anew else self._follow_chain(call, state, room)
            if recalled is not None:
                recalled = self._with_reminder(call, state, room, recalled)
            if recalled is not None:
                return recalled
            state = None  # A deletion has outdated it.
        return Recalled()

    def _read_afresh(self, call: ModelCall) -> RecallState | None:
        with self.db.read() as tx:
            scope, session = scopes.find_with_session(tx, call.conversation.labels, call.conversation.session)
            return self.read_state(tx, call, scope, session)

    def _follow_chain(self, call: ModelCall, state: RecallState, room: Room) -> Recalled | None:
        """Keep what was shown, and add to it, if there is room for both."""
        stamp = _stamp(call, state, room.max_tokens)
        continues = state.carried.tip is not None
        if served := self._already_served(call, state, stamp):
            if _has_room(call, room, served):
                is_same_chain = served[-1] == state.last_shown or served[-1].parent is not None
                return _recalled(call, served, served[-1].seq, continues=is_same_chain)
        elif _has_room(call, room, state.carried.links):
            brief = self._brief(state, stamp)
            entry = self._look_up(call, state, stamp, brief, state.carried)
            links = [*state.carried.links, entry.link()]
            if _has_room(call, room, links):
                seq = self._log(call, state, entry, brief)
                return None if seq is None else _recalled(call, links, seq, continues=continues)
        recalled = self._start_chain(call, state, room)
        return recalled and replace(recalled, overflowed=True)

    def _start_chain(self, call: ModelCall, state: RecallState, room: Room) -> Recalled | None:
        stamp = _stamp(call, state, room.max_tokens)
        brief = self._brief(state, stamp)
        entry = self._look_up(call, state, stamp, brief, Chain())
        seq = self._log(call, state, entry, brief)
        return None if seq is None else _recalled(call, [entry.link()], seq)

    def _with_reminder(self, call: ModelCall, state: RecallState, room: Room, recalled: Recalled) -> Recalled | None:
        """Add the lessons on a tool that has just failed. None if a deletion has outdated them."""
        tip = recalled.links[-1]
        is_given = tip.given.result is not None and tip.given.result.marker == call.markers[-1]
        reminder = None if is_given else self.reminders.for_call(call, state.readable, room.max_tokens)
        if reminder is None or not room.holds([*recalled.texts, reminder.text]):
            return recalled
        shown = [link for link in recalled.links if link.blocks]
        entry = _reminder_entry(call, state, reminder, stamp=tip.stamp, parent=shown[-1].id if shown else None)
        with self.db.write() as tx:
            if _is_outdated(tx, state):
                return None
            logs.link_answers(tx, recalled.injection or tip.seq, answer_ids(call.window))
            entry = logs.add_injection(tx, entry)
        extended = _recalled(call, [*shown, entry.link()], entry.seq, continues=recalled.continues)
        return replace(extended, overflowed=recalled.overflowed)

    def _already_served(self, call: ModelCall, state: RecallState, stamp: Stamp) -> Sequence[Link]:
        """The logged links that serve this call as they are, if any do."""
        if self._is_retry(call, state.tried, stamp):
            return state.tried.links
        carried = state.carried
        if carried.tip is None or STAMP.decode(carried.tip.stamp).where != stamp.where:
            return ()
        if call.is_in_tool_loop and carried.tip.anchor == call.anchor:
            return carried.links
        if self._shares_the_session_s_look_up(call):
            brief = _stored_brief(state, stamp)
            has_news = brief is None or _has_news(brief, carried)
            if call.is_in_tool_loop or not has_news:
                return carried.links
        return ()

    def _is_retry(self, call: ModelCall, tried: Chain, stamp: Stamp) -> bool:
        """Whether the chain was made for this same message, under the same conditions, and still holds."""
        tip = tried.tip
        if tip is None or tried.outdated:
            return False
        if call.conversation.mode.is_incognito:  # With no query in the log, the message may have been edited since.
            return False
        same_question = (tip.message_id, tip.query) == (call.question_id, self._logged_query(call))
        return same_question and STAMP.decode(tip.stamp) == stamp

    def _logged_query(self, call: ModelCall) -> str:
        if call.conversation.mode.is_incognito:
            return ""
        return clip(redact(call.query[: 2 * _LOGGED_QUERY_CHARS], self.policy), _LOGGED_QUERY_CHARS)

    def _shares_the_session_s_look_up(self, call: ModelCall) -> bool:
        """In session mode, only a request to remember or to correct something gets a look-up of its own."""
        if call.conversation.recall_mode is not RecallMode.SESSION:
            return False
        return not self.extractor.first_look(call.query).asks_to_remember

    def _brief(self, state: RecallState, stamp: Stamp) -> Brief:
        if stored := _stored_brief(state, stamp):
            return stored
        with self.db.read() as tx:
            now = self.clock.today()
            return briefs.build(tx, state.readable, state.session.name, self.policy, now=now, tokens=stamp.max_tokens)

    def _news(self, state: RecallState, stamp: Stamp, brief: Brief, chain: Chain) -> News:
        if not chain.with_blocks:
            return News(brief.text, Given(current=brief.ids))
        if not _has_news(brief, chain):
            return News("", Given())
        with self.db.read() as tx:
            outdated = [row for ended in chain.outdated for row in records.by_ids(tx, ended.scope, [ended.id])]
            return briefs.news(
                tx,
                state.readable,
                state.session.name,
                self.policy,
                now=self.clock.today(),
                tokens=stamp.max_tokens,
                given=chain.given,
                outdated=outdated,
            )

    def _look_up(self, call: ModelCall, state: RecallState, stamp: Stamp, brief: Brief, chain: Chain) -> InjectionRow:
        """The entry that adds to the chain what the model does not have yet."""
        news = self._news(state, stamp, brief, chain)
        query = own_query = self._logged_query(call)
        if state.session_query and self._shares_the_session_s_look_up(call):
            query = state.session_query  # The session's one look-up is made again, because memory has changed.
        texts = frozenset(message.content for message in call.window if isinstance(message.content, str))
        look_up = LookUp(
            text=call.query[-self.policy.max_query_chars :] if query == own_query else query,
            readable=state.readable,
            earlier=call.earlier_turns if query == own_query else (),
            visible=Visible(state.session.name, state.first_visible_seq, texts),
            given=chain.given.union(brief.ids),
            blocks=[block for link in chain.links for block in link.blocks],
            early_query=call.early_query,
            max_tokens=min(tokens_left(stamp.max_tokens, text) for text in (brief.text, news.text)),
        )
        relevant = self.selection.look_up(look_up)
        return _blank_entry(call, state, STAMP.encode(stamp))._replace(
            query=query,
            brief_text=brief.text,
            hits_text=relevant.text,
            considered=logs.encode([*brief.considered, *relevant.considered]),
            parent=chain.with_blocks[-1].id if chain.with_blocks else None,
            news_text=news.text,
            given=GIVEN.encode(_given_by(news, relevant)),
        )

    def _log(self, call: ModelCall, state: RecallState, entry: InjectionRow, brief: Brief) -> int | None:
        """None if a deletion landed during the look-up: what it took must reach neither the prompt nor the log."""
        stamp = STAMP.decode(entry.stamp)

        def write(tx: Tx) -> int | None:
            if _is_outdated(tx, state):
                return None
            if _stored_brief(state, stamp) is None:
                _store_brief(tx, state, stamp, brief)
            if call.is_in_tool_loop and state.last_shown and state.last_shown.anchor == call.anchor:
                # The turn's answers so far saw the injection that this one replaces. Nodes have not linked them yet.
                logs.link_answers(tx, state.last_shown.seq, answer_ids(call.window))
            return logs.add_injection(tx, entry).seq

        return self.db.write_together(write)


def _given_by(news: News, relevant: Relevant) -> Given:
    hits = [item.id for item in relevant.considered if item.verdict == logs.IN_HITS]
    ended = [hit.row.id for hit in relevant.kept if hit.row.state in ENDED]
    current = [record_id for record_id in hits if record_id not in ended]
    return Given(current=[*news.given.current, *current], ended=[*news.given.ended, *ended])


def _has_news(brief: Brief, chain: Chain) -> bool:
    return bool(chain.outdated) or not chain.given.issuperset(brief.ids)


def _has_room(call: ModelCall, room: Room, links: Sequence[Link]) -> bool:
    """A turn's own blocks are made to fit, so only earlier turns' can be too much."""
    if not any(link.blocks and link.anchor != call.anchor for link in links):
        return True
    return room.holds([block for link in links for block in link.blocks])


def _is_outdated(tx: Tx, state: RecallState) -> bool:
    return any(scopes.hold_epoch(tx, scope.id) != scope.epoch for scope in state.readable.scopes)


def _recalled(call: ModelCall, links: Sequence[Link], injection: int, *, continues: bool = False) -> Recalled:
    blocks = []
    for link in links:
        message = call.results[link.given.result.marker] if link.given.result else call.anchors[link.anchor]
        blocks += [Placed(message, block) for block in link.blocks]
    return Recalled(blocks=blocks, injection=injection, links=links, continues=continues)


def _blank_entry(call: ModelCall, state: RecallState, stamp: str) -> InjectionRow:
    """An entry that says where and when it was made, and gives nothing yet."""
    return InjectionRow(
        id=new_id(),
        scope=state.scope.id,
        at=state.now,
        session=state.session.name,
        run=call.run_id,
        message_id=call.question_id,
        procedures=call.procedures_version,
        stamp=stamp,
        shared=" ".join(scope.token for scope in state.shared) or None,
        anchor=call.anchor,
        query="",
        brief_text="",
        hits_text="",
        news_text="",
        considered="",
    )


def _reminder_entry(
    call: ModelCall, state: RecallState, reminder: Reminder, *, stamp: str, parent: str | None
) -> InjectionRow:
    return _blank_entry(call, state, stamp)._replace(
        hits_text=reminder.text,
        considered=logs.encode(Considered(row.id, logs.IN_HITS, row.confidence, {}) for row in reminder.lessons),
        parent=parent,
        given=GIVEN.encode(Given(current=[row.id for row in reminder.lessons], result=reminder.place)),
    )


def _stamp(call: ModelCall, state: RecallState, max_tokens: int) -> Stamp:
    history = None
    if call.window and not call.conversation.checkpointed:
        history = call.window[0].id
    shared = tuple(SharedBrief(token=scope.token, version=scope.brief) for scope in state.shared)
    where = call.where.fingerprint if call.where else None
    return Stamp(max_tokens=max_tokens, shared=shared, history=history, where=where)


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
