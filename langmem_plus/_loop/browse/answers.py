"""Answers and conversations, each with what the model was given for it."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from ..._core.clock import AppClock
from ..._core.errors import NotFoundError
from ..._core.labels import Labels
from ..._core.page import Page, Wanted
from ..._core.records import Injection, Record
from ..._core.rows import RecordRow
from ..._db import browsing, logs, records, scopes
from ..._db.base import Database, Tx
from ..._db.logs import InjectionRow
from ..._db.scopes import ScopeRow
from ..._db.word_search import has_all, words_of
from ..consolidate.queue import JobQueue
from .paging import Paged, page_of, paged


@dataclass(frozen=True, kw_only=True)
class Answered:
    injection: Injection
    answer: Record | None  # Of the answers that saw it, the last with the most of the words that were searched for.


@dataclass(frozen=True, kw_only=True)
class Weighed:
    """What an injection's ids stand for."""

    records: dict[str, Record]  # From its own scope and the shared ones, less what has been forgotten since.
    ratings: dict[str, bool]
    answer: Record | None


@dataclass(frozen=True, kw_only=True)
class Message:
    record: Record
    injection: Injection | None
    learned: list[Record]  # The facts and lessons that quote it.


@dataclass(frozen=True, kw_only=True)
class Transcript:
    messages: Paged[Message]
    given: dict[str, Record]  # The records that its injections kept.
    summary: Record | None
    target: str | None  # The id of the message asked for, or of its latest version if it has been edited.


@dataclass(frozen=True, kw_only=True)
class OtherScopes:
    shared: list[Labels]
    personal: Labels | None


@dataclass(frozen=True, kw_only=True)
class Answers:
    db: Database
    clock: AppClock
    queue: JobQueue

    def search(self, labels: Labels, typed: str, page: Page) -> Paged[Answered]:
        """The logged injections with these words in their request or their answers, the latest first."""
        words = words_of(typed)
        with self.db.read() as tx:
            scope = scopes.find(tx, labels)
            if scope is None:
                return page_of([], page)
            query = browsing.injections(tx, scope.id, words, self.clock.now())

            def read(part: Page) -> list[Answered]:
                entries = browsing.page_of_injections(tx, query, part)
                return [
                    Answered(injection=each.public(), answer=self._answer(tx, scope, each, words)) for each in entries
                ]

            return paged(query.count(tx), page, read)

    def weighed(self, labels: Labels, injection_id: str) -> Weighed:
        with self.db.read() as tx:
            scope = scopes.find(tx, labels)
            entry = logs.injection_for(tx, scope.id, injection_id) if scope else None
            if scope is None or entry is None:
                raise NotFoundError("The log no longer has this entry. It keeps the latest Policy.max_log_entries.")
            ids = [item.id for item in entry.records]
            own = records.by_ids(tx, scope.id, ids)
            verdicts = browsing.verdicts(tx, [row.seq for row in own], entry.id)
            return Weighed(
                records=self._from_any_scope(tx, scope, [entry], ids),
                ratings={row.id: verdicts[row.seq] for row in own if row.seq in verdicts},
                answer=self._answer(tx, scope, entry, ()),
            )

    def transcript(self, labels: Labels, session: str, page: Page, around: str | None = None) -> Transcript:
        """A page of a session's messages: with `around`, the page that has the message with this id."""
        scope = self.queue.consolidate_pending(labels)
        now = self.clock.now()
        with self.db.read() as tx:
            conditions = browsing.record_conditions(tx, Wanted(kinds=["episode"], session=session), (), now)
            total = browsing.count_records(tx, scope.id, conditions) if scope else 0
            if scope is None or not total:
                raise NotFoundError(f"This scope has no messages from a session named {session}.")
            target = _latest_version(tx, scope, session, around) if around else None
            if target and page.limit:
                place = browsing.count_said_before(tx, target, now)
                page = Page(limit=page.limit, offset=place - place % page.limit)
            entries = logs.injections(tx, scope.id, session)

            def read(part: Page) -> list[Message]:
                rows = browsing.page_of_records(tx, scope.id, conditions, "as said", part)
                return self._messages(tx, scope, rows, _by_message(tx, scope, session, entries))

            messages = paged(total, page, read)
            kept = {item.id for message in messages.items if message.injection for item in message.injection.kept}
            summary = records.summary_of(tx, scope.id, session)
            return Transcript(
                messages=messages,
                given=self._from_any_scope(tx, scope, entries, kept),
                summary=records.publish(tx, scope, [summary])[0] if summary and not summary.expired(now) else None,
                target=target.id if target else None,
            )

    def last_read(self, labels: Labels) -> OtherScopes:
        """The scopes that an agent read beside this one, the last time that it ran."""
        with self.db.read() as tx:
            scope = scopes.find(tx, labels)
            if scope is None:
                return OtherScopes(shared=[], personal=None)
            everything = browsing.injections(tx, scope.id, (), self.clock.now())
            latest = browsing.page_of_injections(tx, everything, Page(limit=1))
            session = scopes.find_session(tx, scope.id, latest[0].session) if latest else None
            personal = scopes.by_id(tx, session.personal) if session and session.personal else None
            return OtherScopes(shared=_shared_scopes(tx, latest), personal=personal.labels if personal else None)

    def _answer(self, tx: Tx, scope: ScopeRow, entry: InjectionRow, words: Sequence[str]) -> Record | None:
        saw_it = records.by_message_ids(tx, scope.id, entry.session, logs.answers(tx, entry.seq))
        answers = [row for row in self._unexpired(saw_it) if row.source == "assistant"]
        if not answers:
            return None
        best = max(reversed(answers), key=lambda row: sum(has_all(row.text, [word]) for word in words))
        return records.publish(tx, scope, [best])[0]

    def _messages(
        self, tx: Tx, scope: ScopeRow, rows: Sequence[RecordRow], entries: dict[str | None, InjectionRow]
    ) -> list[Message]:
        citations = records.citations_from(tx, [row.seq for row in rows])
        citing = records.by_seqs(tx, scope.id, {citation.record for citation in citations}).values()
        drawn = [row for row in self._unexpired(citing) if row.kind != "summary"]
        published = dict(zip([row.seq for row in drawn], records.publish(tx, scope, drawn), strict=True))
        learned = defaultdict(list)
        for message_seq, seq in sorted({(citation.episode or 0, citation.record) for citation in citations}):
            if seq in published:
                learned[message_seq].append(published[seq])
        messages = []
        for row, record in zip(rows, records.publish(tx, scope, rows), strict=True):
            entry = entries.get(row.message_id) if row.source != "tool" else None
            messages.append(
                Message(record=record, injection=entry.public() if entry else None, learned=learned[row.seq])
            )
        return messages

    def _from_any_scope(
        self, tx: Tx, own: ScopeRow, entries: Sequence[InjectionRow], ids: Iterable[str]
    ) -> dict[str, Record]:
        """These records, from the scopes that the injections read."""
        shared = (scopes.find(tx, labels) for labels in _shared_scopes(tx, entries))
        found: dict[str, Record] = {}
        for scope in (*filter(None, shared), own):
            rows = self._unexpired(records.by_ids(tx, scope.id, ids))
            found |= {record.id: record for record in records.publish(tx, scope, rows)}
        return found

    def _unexpired(self, rows: Iterable[RecordRow]) -> list[RecordRow]:
        now = self.clock.now()
        return [row for row in rows if not row.expired(now)]


def _shared_scopes(tx: Tx, entries: Sequence[InjectionRow]) -> list[Labels]:
    tokens = dict.fromkeys(token for entry in entries for token in (entry.shared or "").split())
    return browsing.scopes_with_tokens(tx, list(tokens))


def _by_message(
    tx: Tx, scope: ScopeRow, session: str, entries: Sequence[InjectionRow]
) -> dict[str | None, InjectionRow]:
    """Each injection under the ids of its answers. One that has no answer goes under the id of its request."""
    answers = browsing.answers_in(tx, scope.id, session)
    answered = {seq for seq, _ in answers}
    by_seq = {entry.seq: entry for entry in entries}
    found: dict[str | None, InjectionRow] = {message_id: by_seq[seq] for seq, message_id in answers}
    return found | {entry.message_id: entry for entry in entries if entry.message_id and entry.seq not in answered}


def _latest_version(tx: Tx, scope: ScopeRow, session: str, record_id: str) -> RecordRow | None:
    message_ids = [row.message_id for row in records.by_ids(tx, scope.id, [record_id]) if row.message_id]
    versions = records.by_message_ids(tx, scope.id, session, message_ids)
    return next((row for row in reversed(versions) if row.state != "superseded"), None)
