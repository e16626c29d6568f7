"""Scopes, and what one holds. In every list, `typed` is what a person has put in its search box."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from ..._core.clock import AppClock
from ..._core.errors import NotFoundError
from ..._core.labels import Labels
from ..._core.page import Page, Wanted
from ..._core.records import Conflict, Event, Record
from ..._core.times import moment
from ..._db import browsing, records, scopes
from ..._db.base import Database
from ..._db.browsing import Order
from ..._db.word_search import has_all, words_of
from ..audit import Audit
from ..consolidate.ledger import HELD
from ..consolidate.queue import JobQueue
from .paging import Paged, page_of, paged


@dataclass(frozen=True, kw_only=True)
class Overview:
    """The length of each of a scope's lists."""

    states: dict[str, Counter[str]]  # Of records, by kind.
    sessions: int
    injections: int
    conflicts: int


@dataclass(frozen=True, kw_only=True)
class Listed:
    record: Record
    is_disputed: bool  # Another value challenges it.
    review: bool | None  # Whether somebody has found it right.


@dataclass(frozen=True, kw_only=True)
class ListedSession:
    name: str
    messages: int
    at: datetime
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
        states: dict[str, Counter[str]] = defaultdict(Counter)
        with self.db.read() as tx:
            for kind, state, _, count in records.counts(tx, scope.id, now):
                states[kind][state] += count
            return Overview(
                states=states,
                sessions=browsing.sessions(tx, scope.id, (), now).count(tx),
                injections=browsing.injections(tx, scope.id, (), now).count(tx),
                conflicts=conflicts,
            )

    def records(self, labels: Labels, wanted: Wanted, typed: str, page: Page, order: Order = "latest") -> Paged[Listed]:
        scope = self.queue.consolidate_pending(labels)
        if scope is None:
            return page_of([], page)
        now = self.clock.now()
        with self.db.read() as tx:
            conditions = browsing.record_conditions(tx, wanted, words_of(typed), now)

            def read(part: Page) -> list[Listed]:
                rows = browsing.page_of_records(tx, scope.id, conditions, order, part)
                disputed = browsing.disputed_lineages(tx, scope.id, now)
                reviews = browsing.verdicts(tx, [row.seq for row in rows])
                return [
                    Listed(
                        record=record,
                        is_disputed=row.state in HELD and row.lineage in disputed,
                        review=reviews.get(row.seq),
                    )
                    for row, record in zip(rows, records.publish(tx, scope, rows), strict=True)
                ]

            return paged(browsing.count_records(tx, scope.id, conditions), page, read)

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
                listed = []
                for name, messages, at in browsing.page_of_sessions(tx, query, part):
                    summary = records.summary_of(tx, scope.id, name)
                    text = summary.text if summary and not summary.expired(now) else None
                    listed.append(ListedSession(name=name, messages=messages, at=moment(at), summary=text))
                return listed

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
        scope = self.queue.consolidate_pending(labels)
        if scope is None:
            return page_of([], page)
        with self.db.read() as tx:
            query = browsing.events(tx, scope.id, words_of(typed))

            def read(part: Page) -> list[Event]:
                """An event that has no text of its own shows its record's."""
                events = browsing.page_of_events(tx, query, part)
                rows = records.by_ids(tx, scope.id, [event.record_id for event in events if event.record_id])
                texts = {row.id: row.text for row in rows if not row.expired(self.clock.now())}
                return [replace(event, text=event.text or texts.get(event.record_id or "", "")) for event in events]

            return paged(query.count(tx), page, read)


def _closeness(labels: Labels, typed: str) -> tuple[bool, int, Labels]:
    """For sorting: names that have the text just as it was typed come first, and of those the shortest."""
    name = "".join("/".join(labels).casefold().split())
    return "".join(typed.casefold().split()) not in name, len(name), labels
