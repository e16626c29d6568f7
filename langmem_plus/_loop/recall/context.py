"""What an agent is given, for a caller who asks and for a turn of a graph, where it is also logged."""

import json
from collections.abc import Container, Sequence
from dataclasses import dataclass
from typing import Literal

from ..._core.clock import AppClock
from ..._core.labels import Labels
from ..._core.policy import Policy
from ..._core.records import Considered, Context
from ..._core.rows import new_id
from ..._core.text import clip, tokens
from ..._db import logs, records, scopes
from ..._db.base import Database, Tx
from ..._db.logs import InjectionRow
from ..._db.scopes import ScopeRow, SessionRow
from ..._extraction.base import Extractor
from ..consolidate.queue import JobQueue
from . import brief as briefs
from .brief import Brief
from .relevant import Selection, Visible
from .search import Searcher

_LOGGED_QUERY_CHARS = 2000
_RECENT = 4  # Subagents log between two model calls of their supervisor.
_AFTER_ALL = 2**62


@dataclass(frozen=True)
class ModelCall:
    """One model call's place in a conversation. `window_ids` are the ids of the first messages that it sees."""

    scope: Labels
    session: str
    message_id: str | None
    query: str
    window_ids: Sequence[str]
    window_texts: Container[str]
    shared: Sequence[Labels]
    mode: Literal["message", "session"]
    max_tokens: int
    run: str | None = None
    procedures: str | None = None
    history: str | None = None  # With no checkpointer, the caller's history may lack what the session has said.


@dataclass(frozen=True, kw_only=True)
class Recall:
    db: Database
    policy: Policy
    clock: AppClock
    extractor: Extractor
    queue: JobQueue
    searcher: Searcher
    selection: Selection

    def context(self, labels: Labels, text: str, session: str | None, shared: Sequence[Labels]) -> Context:
        query, budget = self.searcher.read_query(text), self.policy.max_context_tokens
        own = self.queue.consolidate_pending(labels, session, hurry=True)
        with self.db.read() as tx:
            heads = _heads(tx, own, shared)
            brief = briefs.build(tx, heads, own, session or "", self.policy, self.clock.now(), budget)
            ids = [item.id for item in brief.considered if item.verdict == "brief"]
            standing = [each for head in heads for each in records.publish(tx, head, records.by_ids(tx, head.id, ids))]
        window = None if session is None else Visible(session, 0, ())
        relevant = self.selection.look_up(heads, query, brief, window, budget - tokens(brief.text) - 1)
        return Context(
            "\n\n".join(filter(None, (brief.text, relevant.text))),
            sorted(standing, key=lambda record: ids.index(record.id)),
            [hit for head, found in relevant.kept for hit in self.searcher.hits(head, [found])],
        )

    def inject(self, turn: ModelCall) -> InjectionRow | None:
        """The logged injection for a turn: the one already made for it, if that still holds, or a new one."""
        for _ in range(3):  # A deletion that lands during the look-up must not reach the prompt or the log.
            done, entry = self._try_inject(turn)
            if done:
                return entry
        return None

    def _try_inject(self, turn: ModelCall) -> tuple[bool, InjectionRow | None]:
        now, asked = self.clock.now(), clip(turn.query, min(_LOGGED_QUERY_CHARS, self.policy.max_query_chars))
        with self.db.read() as tx:
            own = scopes.find(tx, turn.scope)
            session = scopes.find_session(tx, own.id, turn.session) if own else None
            if own is None or session is None:
                return True, None
            heads = _heads(tx, own, turn.shared)
            stamp = json.dumps([turn.max_tokens, [(head.token, head.brief) for head in heads[1:]], turn.history])
            stored = _stored_brief(own, session, stamp, now)
            for earlier in logs.latest_injections(tx, own.id, turn.session, _RECENT):
                same = (earlier.message_id, earlier.query) == (turn.message_id, asked)
                standing = turn.mode == "session" and not self.extractor.first_look(turn.query).asks_to_remember
                serves = same or (standing and stored is not None and stored.text == earlier.brief_text)
                if serves and earlier.stamp == stamp and _still_holds(tx, heads, earlier, now):
                    return True, earlier
                if standing and earlier.query and earlier.stamp:
                    asked = earlier.query  # The session's one look-up is made again, because memory has changed.
                    break
            brief = stored or briefs.build(tx, heads, own, turn.session, self.policy, now, turn.max_tokens)
            first = records.captured(tx, own.id, turn.session, turn.window_ids)
        window = Visible(turn.session, first[0].seq if first else _AFTER_ALL, turn.window_texts)
        query = self.searcher.read_query(asked)
        relevant = self.selection.look_up(heads, query, brief, window, turn.max_tokens - tokens(brief.text) - 1)
        entry = InjectionRow(
            new_id(),
            own.id,
            now,
            turn.session,
            turn.run,
            turn.message_id,
            turn.procedures,
            stamp,
            " ".join(head.token for head in heads[1:]) or None,
            query.text,
            brief.text,
            relevant.text,
            logs.encode([*brief.considered, *relevant.considered]),
        )
        with self.db.write() as tx:
            if any(scopes.hold_epoch(tx, head.id) != head.epoch for head in heads):
                return False, None
            if stored is None:
                kept = json.dumps([stamp, brief.text, logs.encode(brief.considered), brief.until], ensure_ascii=False)
                scopes.update_session(tx, session.id, brief=kept, brief_version=own.brief)
            return True, logs.add_injection(tx, entry)


def _heads(tx: Tx, own: ScopeRow | None, shared: Sequence[Labels]) -> list[ScopeRow]:
    others = (scopes.find(tx, labels) for labels in dict.fromkeys(shared) if own is None or labels != own.labels)
    return [head for head in (own, *others) if head is not None]


def _stored_brief(own: ScopeRow, session: SessionRow, stamp: str, now: int) -> Brief | None:
    if session.brief is None or session.brief_version != own.brief:
        return None
    made_for, text, considered, until = json.loads(session.brief)
    current = made_for == stamp and (until is None or now < until)
    return Brief(text, [Considered(*item) for item in json.loads(considered)], until) if current else None


def _still_holds(tx: Tx, heads: Sequence[ScopeRow], entry: InjectionRow, now: int) -> bool:
    ids = {item.id for item in entry.records if item.verdict in logs.INJECTED}
    rows = [row for head in heads for row in records.by_ids(tx, head.id, ids)] if ids else []
    return sum(row.state in ("live", "disputed") and not row.expired(now) for row in rows) == len(ids)
