"""Scopes, and what one holds. In every list, `typed` is what a person has put in its search box."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from ..._core.clock import AppClock
from ..._core.errors import NotFoundError
from ..._core.labels import Labels
from ..._core.page import EVERYTHING, Page, Wanted
from ..._core.records import STATES, Conflict, Event, Kind, Record
from ..._core.text import clip, one_line
from ..._core.times import moment
from ..._db import browsing, records, scopes
from ..._db.base import Database, Tx
from ..._db.browsing import Order
from ..._db.scopes import ScopeRow
from ..._db.word_search import has_all, words_of
from ..audit import Audit
from ..consolidate.queue import JobQueue
from .paging import Paged, page_of, paged

_RECORD_ID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_QUOTED_CHARS = 120
_OPENING_CHARS = 200


@dataclass(frozen=True, kw_only=True)
class Overview:
    """The length of each of a scope's lists."""

    revision: str  # The scope's, when it was counted.
    states: dict[str, dict[str, int]]  # Of its facts and its lessons, by kind.
    sessions: int
    injections: int
    conflicts: int


@dataclass(frozen=True, kw_only=True)
class Listed:
    record: Record
    review: bool | None  # Whether somebody has found it right.


@dataclass(frozen=True, kw_only=True)
class ListedSession:
    name: str
    messages: int
    at: datetime
    opening: str  # The user's first message, which says more than a thread's id does.
    summary: str | None


@dataclass(frozen=True, kw_only=True)
class Lists:
    db: Database
    clock: AppClock
    queue: JobQueue
    audit: Audit

    def scopes(self, typed: str, page: Page) -> Paged[Labels]:
        words = words_of(typed)
        with self.db.read() as tx:
            if not words:
                return paged(browsing.count_scopes(tx), page, lambda part: browsing.page_of_scopes(tx, part))
            candidates = browsing.scopes_that_may_have(tx, words)
        found = [labels for labels in candidates if has_all(" ".join(labels), words)]
        return page_of(sorted(found, key=lambda labels: _closeness(labels, typed)), page)

    def overview(self, labels: Labels) -> Overview:
        scope = self.queue.consolidate_pending(labels)
        if scope is None:
            raise NotFoundError(f"This memory has no scope named {' / '.join(labels)}.")
        conflicts = len(self.audit.conflicts(labels))
        now = self.clock.now()
        with self.db.read() as tx:
            return Overview(
                revision=_revision(tx, scope),
                states={
                    "fact": self._states(tx, scope.id, "fact", ""),
                    "lesson": self._states(tx, scope.id, "lesson", ""),
                },
                sessions=browsing.sessions(tx, scope.id, (), now).count(tx),
                injections=browsing.turns(tx, scope.id, (), now).count(tx),
                conflicts=conflicts,
            )

    def revision(self, labels: Labels) -> str | None:
        """It changes when something is added, logged or deleted. None if there is no such scope."""
        with self.db.read(snapshot=False) as tx:
            scope = scopes.find(tx, labels)
            return _revision(tx, scope) if scope else None

    def fact_states(self, labels: Labels, typed: str) -> dict[str, int]:
        """How many facts the search finds in each state."""
        with self.db.read() as tx:
            scope = scopes.find(tx, labels)
            return self._states(tx, scope.id, "fact", typed) if scope else {}

    def records(self, labels: Labels, wanted: Wanted, typed: str, page: Page, order: Order = "latest") -> Paged[Listed]:
        scope = self.queue.consolidate_pending(labels)
        if scope is None:
            return page_of([], page)
        now = self.clock.now()
        with self.db.read() as tx:
            conditions = browsing.record_conditions(tx, wanted, words_of(typed), now)
            seqs = browsing.record_seqs(tx, scope.id, conditions, order)

            def read(part: Page) -> list[Listed]:
                rows = browsing.records_in_order(tx, scope.id, part.of(seqs))
                reviews = browsing.verdicts(tx, [row.seq for row in rows])
                return [
                    Listed(record=record, review=reviews.get(row.seq))
                    for row, record in zip(rows, records.publish(tx, scope, rows), strict=True)
                ]

            return paged(len(seqs), page, read)

    def challenged_ids(self, labels: Labels) -> set[str]:
        """Of the facts that hold, and that another value disputes."""
        with self.db.read() as tx:
            scope = scopes.find(tx, labels)
            return browsing.challenged_ids(tx, scope.id, self.clock.now()) if scope else set()

    def reviews(self, labels: Labels, ids: Sequence[str]) -> dict[str, bool]:
        """Whether each of these facts was found right, if it has been reviewed."""
        with self.db.read() as tx:
            scope = scopes.find(tx, labels)
            rows = records.by_ids(tx, scope.id, ids) if scope else []
            verdicts = browsing.verdicts(tx, [row.seq for row in rows])
        return {row.id: verdicts[row.seq] for row in rows if row.seq in verdicts}

    def sessions(self, labels: Labels, typed: str, page: Page) -> Paged[ListedSession]:
        scope = self.queue.consolidate_pending(labels)
        if scope is None:
            return page_of([], page)
        now = self.clock.now()
        with self.db.read() as tx:
            query = browsing.sessions(tx, scope.id, words_of(typed), now)

            def read(part: Page) -> list[ListedSession]:
                latest = browsing.page_of_sessions(tx, scope.id, query, part, now)
                return [self._session(tx, scope.id, name, at) for name, at in latest]

            return paged(query.count(tx), page, read)

    def resting_only_on(self, labels: Labels, session: str) -> list[Record]:
        """What was drawn from a session and has no other source."""
        scope = self.queue.consolidate_pending(labels)
        if scope is None:
            return []
        with self.db.read() as tx:
            return records.publish(tx, scope, browsing.resting_only_on(tx, scope.id, session))

    def conflicts(self, labels: Labels, typed: str, page: Page) -> Paged[Conflict]:
        words = words_of(typed)
        conflicts = self.audit.conflicts(labels)
        found = [each for each in conflicts if has_all(f"{each.question} {each.current.text}", words)]
        return page_of(found, page)

    def events(self, labels: Labels, typed: str, page: Page) -> Paged[Event]:
        """The latest first. The log has a bounded length, so it is searched here, in the words that are shown."""
        events = self.audit.events(labels, EVERYTHING)
        ids = {found for event in events for found in (event.record_id, *_RECORD_ID.findall(event.reason)) if found}
        with self.db.read() as tx:
            scope = scopes.find(tx, labels)
            rows = records.by_ids(tx, scope.id, ids) if scope else []
        texts = {row.id: row.text for row in rows if not row.expired(self.clock.now())}
        words = words_of(typed)
        shown = [_in_words(event, texts) for event in reversed(events)]
        return page_of([each for each in shown if has_all(f"{each.action} {each.reason} {each.text}", words)], page)

    def _states(self, tx: Tx, scope_id: int, kind: Kind, typed: str) -> dict[str, int]:
        wanted = Wanted(kinds=[kind], states=STATES)
        conditions = browsing.record_conditions(tx, wanted, words_of(typed), self.clock.now())
        return browsing.count_by_state(tx, scope_id, conditions)

    def _session(self, tx: Tx, scope_id: int, name: str, at: int) -> ListedSession:
        now = self.clock.now()
        size, opening = browsing.size_and_opening(tx, scope_id, name, now)
        summary = records.summary_of(tx, scope_id, name)
        return ListedSession(
            name=name,
            messages=size,
            at=moment(at),
            opening=clip(opening or "", _OPENING_CHARS),
            summary=summary.text if summary and not summary.expired(now) else None,
        )


def _revision(tx: Tx, scope: ScopeRow) -> str:
    """The scope's version would not do: it also rises with writes that show nowhere, such as the embedder's."""
    return str([scope.epoch, *browsing.latest_seqs(tx, scope.id)])


def _in_words(event: Event, texts: Mapping[str, str]) -> Event:
    """With the texts of records in place of their ids. An event that has no text of its own shows its record's."""

    def quoted(found: re.Match[str]) -> str:
        text = texts.get(found[0])
        return found[0] if text is None else f"“{clip(one_line(text), _QUOTED_CHARS)}”"

    text = event.text or texts.get(event.record_id or "", "")
    return replace(event, text=text, reason=_RECORD_ID.sub(quoted, event.reason))


def _closeness(labels: Labels, typed: str) -> tuple[bool, int, Labels]:
    """For sorting: names that have the text just as it was typed come first, and of those the shortest."""
    name = "".join("/".join(labels).casefold().split())
    return "".join(typed.casefold().split()) not in name, len(name), labels
