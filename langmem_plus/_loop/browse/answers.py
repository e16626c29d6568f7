"""Answers and conversations, each with what the model was given for it."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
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
from .turns import Outline, Seen, SessionLog


@dataclass(frozen=True, kw_only=True)
class Answered:
    injection: Injection
    answer: Record | None  # Of its turn's answers, the last with the most of the words that were searched for.


@dataclass(frozen=True, kw_only=True)
class Weighed:
    """A turn, and what its ids stand for."""

    seen: Seen
    records: dict[str, Record]  # From its own scope and the shared ones, less what has been forgotten since.
    ratings: dict[str, dict[str, bool]]  # By injection, and then by record.
    answer: Record | None


@dataclass(frozen=True, kw_only=True)
class Message:
    record: Record
    seen: Outline | None
    learned: list[Record]  # The facts and lessons that quote it.


@dataclass(frozen=True, kw_only=True)
class Transcript:
    messages: Paged[Message]
    given: dict[str, Record]  # The records that were given for its answers.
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
        """The logged turns with these words in their request or their answers, the latest first."""
        words = words_of(typed)
        with self.db.read() as tx:
            scope = scopes.find(tx, labels)
            if scope is None:
                return page_of([], page)
            query = browsing.turns(tx, scope.id, words, self.clock.now())

            def read(part: Page) -> list[Answered]:
                entries = browsing.page_of_injections(tx, query, part)
                answers = self._answers(tx, scope, [entry.seq for entry in entries], words)
                return [Answered(injection=entry.public(), answer=answers.get(entry.seq)) for entry in entries]

            return paged(query.count(tx), page, read)

    def weighed(self, labels: Labels, injection_id: str) -> Weighed:
        """The whole turn that this injection belongs to."""
        with self.db.read() as tx:
            scope = scopes.find(tx, labels)
            wanted = logs.injection_for(tx, scope.id, injection_id) if scope else None
            if scope is None or wanted is None:
                raise NotFoundError("The log no longer has this entry. It keeps the latest Policy.max_log_entries.")
            log = SessionLog(tx, scope.id, wanted.session)
            entries = log.whole_turn(wanted.seq)
            turn, seen = entries[0].seq, log.seen_at(entries[-1].seq)
            ids = [item.id for item in (*seen.kept, *seen.injection.dropped)] + seen.carried
            read = _scopes_read(tx, scope, log.entries)
            rows = [row for each in read for row in records.by_ids(tx, each.id, ids)]
            return Weighed(
                seen=seen,
                records=self._from_any_of(tx, read, ids),
                ratings={entry.id: _ratings(tx, rows, entry.id) for entry in entries},
                answer=self._answers(tx, scope, [turn], ()).get(turn),
            )

    def transcript(self, labels: Labels, session: str, page: Page, around: str | None = None) -> Transcript:
        """A page of a session's messages: with `around`, the page that has the message with this id."""
        scope = self.queue.consolidate_pending(labels)
        now = self.clock.now()
        with self.db.read() as tx:
            conditions = browsing.record_conditions(tx, Wanted(kinds=["episode"], session=session), (), now)
            seqs = browsing.record_seqs(tx, scope.id, conditions, "as said") if scope else []
            if scope is None or not seqs:
                raise NotFoundError(f"This scope has no messages from a session named {session}.")
            target = _latest_version(tx, scope, session, around) if around else None
            if target and target.seq in seqs and page.limit:
                place = seqs.index(target.seq)
                page = Page(limit=page.limit, offset=place - place % page.limit)
            log = SessionLog(tx, scope.id, session)

            def read(part: Page) -> list[Message]:
                rows = browsing.records_in_order(tx, scope.id, part.of(seqs))
                seen, learned = self._seen(tx, scope, log, rows), self._learned(tx, scope, session, rows)
                return [
                    Message(record=record, seen=seen.get(row.seq), learned=learned[row.seq])
                    for row, record in zip(rows, records.publish(tx, scope, rows), strict=True)
                ]

            messages = paged(len(seqs), page, read)
            summary = records.summary_of(tx, scope.id, session)
            return Transcript(
                messages=messages,
                given=self._from_any_of(tx, _scopes_read(tx, scope, log.entries), _given_ids(messages.items)),
                summary=records.publish(tx, scope, [summary])[0] if summary and not summary.expired(now) else None,
                target=target.id if target else None,
            )

    def last_read(self, labels: Labels) -> OtherScopes:
        """The scopes that an agent read beside this one, the last time that it ran."""
        with self.db.read() as tx:
            scope = scopes.find(tx, labels)
            if scope is None:
                return OtherScopes(shared=[], personal=None)
            everything = browsing.turns(tx, scope.id, (), self.clock.now())
            latest = browsing.page_of_injections(tx, everything, Page(limit=1))
            personal = _personal_scope(tx, scope, latest[0].session) if latest else None
            return OtherScopes(shared=_shared_scopes(tx, latest), personal=personal.labels if personal else None)

    def _answers(self, tx: Tx, scope: ScopeRow, turns: Sequence[int], words: Sequence[str]) -> dict[int, Record]:
        """Of each turn's answers, the last with the most of these words."""
        links = browsing.answers_in(tx, scope.id, turns, self.clock.now())
        rows = records.by_seqs(tx, scope.id, [link.message for link in links])
        links.sort(key=lambda link: sum(has_all(rows[link.message].text, [word]) for word in words))
        best = {link.turn: rows[link.message] for link in links}
        return dict(zip(best, records.publish(tx, scope, list(best.values())), strict=True))

    def _seen(self, tx: Tx, scope: ScopeRow, log: SessionLog, rows: Sequence[RecordRow]) -> dict[int, Outline]:
        """By the `seq` of each answer. A turn that has no answer, as after an interrupt, goes with its request."""
        links = browsing.answers_in(tx, scope.id, list(log.turns), self.clock.now())
        entry_seqs = {link.message: link.injection for link in links}
        answered = {link.turn for link in links}
        unanswered = {entries[0].message_id: entries[-1] for turn, entries in log.turns.items() if turn not in answered}
        for row in rows:
            if row.source == "user" and row.message_id in unanswered:
                entry_seqs[row.seq] = unanswered[row.message_id].seq
        return {row.seq: log.seen_at(entry_seqs[row.seq]).outline() for row in rows if row.seq in entry_seqs}

    def _learned(self, tx: Tx, own: ScopeRow, session: str, rows: Sequence[RecordRow]) -> dict[int, list[Record]]:
        """By the `seq` of each message. Facts about the user may have gone to a personal scope."""
        citations = records.citations_from(tx, [row.seq for row in rows])
        published: dict[int, Record] = {}
        for scope in filter(None, (own, _personal_scope(tx, own, session))):
            citing = records.by_seqs(tx, scope.id, {citation.record for citation in citations}).values()
            drawn = [row for row in self._unexpired(citing) if row.kind != "summary"]
            published.update(zip([row.seq for row in drawn], records.publish(tx, scope, drawn), strict=True))
        learned = defaultdict(list)
        for message_seq, seq in sorted({(citation.episode or 0, citation.record) for citation in citations}):
            if seq in published:
                learned[message_seq].append(published[seq])
        return learned

    def _from_any_of(self, tx: Tx, read: Sequence[ScopeRow], ids: Collection[str]) -> dict[str, Record]:
        found: dict[str, Record] = {}
        for scope in read:
            rows = self._unexpired(records.by_ids(tx, scope.id, ids))
            found |= {record.id: record for record in records.publish(tx, scope, rows)}
        return found

    def _unexpired(self, rows: Iterable[RecordRow]) -> list[RecordRow]:
        now = self.clock.now()
        return [row for row in rows if not row.expired(now)]


def _given_ids(messages: Sequence[Message]) -> set[str]:
    outlines = [message.seen for message in messages if message.seen]
    return {record_id for outline in outlines for record_id in (*outline.news, *outline.brief)}


def _scopes_read(tx: Tx, own: ScopeRow, entries: Sequence[InjectionRow]) -> list[ScopeRow]:
    shared = (scopes.find(tx, labels) for labels in _shared_scopes(tx, entries))
    return [*filter(None, shared), own]


def _shared_scopes(tx: Tx, entries: Sequence[InjectionRow]) -> list[Labels]:
    tokens = dict.fromkeys(token for entry in entries for token in (entry.shared or "").split())
    return browsing.scopes_with_tokens(tx, list(tokens))


def _personal_scope(tx: Tx, scope: ScopeRow, session_name: str) -> ScopeRow | None:
    session = scopes.find_session(tx, scope.id, session_name)
    return scopes.by_id(tx, session.personal) if session and session.personal else None


def _ratings(tx: Tx, rows: Sequence[RecordRow], injection_id: str) -> dict[str, bool]:
    verdicts = browsing.verdicts(tx, [row.seq for row in rows], injection_id)
    return {row.id: verdicts[row.seq] for row in rows if row.seq in verdicts}


def _latest_version(tx: Tx, scope: ScopeRow, session: str, record_id: str) -> RecordRow | None:
    message_ids = [row.message_id for row in records.by_ids(tx, scope.id, [record_id]) if row.message_id]
    versions = records.by_message_ids(tx, scope.id, session, message_ids)
    return next((row for row in reversed(versions) if row.state != "superseded"), None)
