"""Reading what is held, and why."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from .._core.attributes import entity_of
from .._core.clock import AppClock
from .._core.entities import USER
from .._core.filters import Filter
from .._core.labels import Labels
from .._core.page import EVERYTHING, Page, Wanted
from .._core.records import Conflict, Event, Evidence, Hit, Kind, Record, Session, State, Why
from .._core.rows import Citation, RecordRow
from .._core.text import tokens
from .._core.times import moment
from .._db import listings, logs, records, scopes
from .._db.base import Database, Tx
from .._db.scopes import ScopeRow
from .consolidate import timeline
from .consolidate.ledger import HELD
from .consolidate.queue import JobQueue
from .lessons.lesson import APPROVED
from .recall import render
from .recall.query import Filters
from .recall.ranked import Found
from .recall.search import Searcher
from .recall.unapproved import Unapproved


@dataclass(frozen=True, kw_only=True)
class Audit:
    """Lists and searches records for a person or an application. Nothing that has expired is shown."""

    db: Database
    clock: AppClock
    queue: JobQueue
    searcher: Searcher

    def scopes_under(self, prefix: Labels) -> list[Labels]:
        with self.db.read() as tx:
            return scopes.under(tx, prefix)

    def published(self, labels: Labels, row: RecordRow) -> Record:
        """A row that was just written, as callers see it."""
        with self.db.read() as tx:
            scope = scopes.find(tx, labels)
            if scope is None:  # It has been erased since.
                return row.public(labels, ())
            stored = records.by_seqs(tx, scope.id, [row.seq]).get(row.seq, row)  # It has inherited from its sources.
            return records.publish(tx, scope, [row._replace(metadata=stored.metadata)])[0]

    def owner(self, thread_id: str) -> Labels | None:
        with self.db.read() as tx:
            scope_id = scopes.thread_owner(tx, thread_id)
            scope = None if scope_id is None else scopes.by_id(tx, scope_id)
        return scope.labels if scope else None

    def search(
        self,
        labels: Labels,
        text: str,
        *,
        k: int,
        kinds: Sequence[Kind],
        max_tokens: int | None,
        since: int | None,
        until: int | None,
        as_of: int | None,
        entity: str | None,
        where: Filter | None = None,
    ) -> list[Hit]:
        """The best `k` hits, less those that don't fit in `max_tokens`."""
        self.searcher.check_query(text)
        if k == 0:
            return []
        scope = self.queue.consolidate_pending(labels, hurry=True)
        if scope is None:
            return []
        filters = Filters(
            kinds=kinds, since=since, until=until, as_of=as_of, entities=self._spellings(entity, scope), where=where
        )
        found = self._best(scope, text, filters, k)
        if as_of is not None and as_of > self.clock.now() and scope.is_behind(as_of):
            foreseen = {fact.id for fact in self.facts(labels, as_of)}
            found = [hit for hit in found if hit.row.kind != "fact" or hit.row.id in foreseen]
        if max_tokens is not None:
            found = _fitting(found, max_tokens)
        return self.searcher.hits(found)

    def facts(
        self,
        labels: Labels,
        as_of: int | None,
        *,
        entity: str | None = None,
        attribute: str | None = None,
        category: str | None = None,
        state: State | None = None,
        page: Page = EVERYTHING,
    ) -> list[Record]:
        """The facts that hold now, or held at a time, and whose fields have the values given."""
        scope = self.queue.consolidate_pending(labels)
        if scope is None:
            return []
        wanted = Wanted(
            kinds=["fact"],
            states=[state or "live"],
            entities=self._spellings(entity, scope),
            attribute=attribute,
            category=category,
        )
        if as_of is None:
            return self._listed(scope, wanted, page)
        with self.db.read() as tx:
            # What held then may be in any state now, and it takes all versions to tell.
            rows = records.facts_in(tx, scope.id, [state]) if state else records.facts(tx, scope.id)
            held = self._unexpired(timeline.held_at(rows, as_of, self.clock.now()))
            held = [fact for fact in held if _has_values(fact, wanted) and fact.passes(page.where)]
            return records.publish(tx, scope, page.of(held))

    def episodes(self, labels: Labels, wanted: Wanted, page: Page) -> list[Record]:
        with self.db.read() as tx:
            scope = scopes.find(tx, labels)
        return self._listed(scope, wanted, page)

    def summaries(self, labels: Labels, page: Page) -> list[Record]:
        return self._listed(self.queue.consolidate_pending(labels), Wanted(kinds=["summary"]), page)

    def lessons(self, labels: Labels, page: Page) -> list[Record]:
        return self._listed(self.queue.consolidate_pending(labels), Wanted(kinds=["lesson"], states=APPROVED), page)

    def history(self, labels: Labels, record_id: str) -> list[Record]:
        self.queue.consolidate_pending(labels)
        with self.db.read() as tx:
            scope, row = records.get(tx, labels, record_id, self.clock.now())
            if row.kind == "episode":
                versions = records.by_message_ids(tx, scope.id, row.session or "", [row.message_id or ""])
            elif row.kind == "fact":
                versions = records.versions(tx, row)
            else:
                versions = [row]
            return self._publish(tx, scope, versions)

    def why(self, labels: Labels, record_id: str) -> Why:
        self.queue.up_to_date(labels)
        with self.db.read() as tx:
            scope, row = records.get(tx, labels, record_id, self.clock.now())
            if row.kind == "episode":  # A message is its own evidence.
                citations = [Citation.to(row, row.text, "capture")]
            else:
                citations = records.citations_of(tx, [row.seq])
            [record] = records.publish(tx, scope, [row])
            messages: dict[int | None, Record] = {}
            for message in self._unexpired(records.cited_messages(tx, citations).values()):
                owner = scope if message.scope == scope.id else scopes.by_id(tx, message.scope)
                [messages[message.seq]] = records.publish(tx, owner or scope, [message])
        return Why(record, [_evidence(citation, messages.get(citation.episode)) for citation in citations])

    def conflicts(self, labels: Labels) -> list[Conflict]:
        scope = self.queue.consolidate_pending(labels)
        if scope is None:
            return []
        conflicts = []
        with self.db.read() as tx:
            for challenger in self._unexpired(records.facts_in(tx, scope.id, ["disputed"])):
                for version in self._unexpired(records.versions(tx, challenger)):
                    if version.state in HELD:
                        current, disputed = records.publish(tx, scope, [version, challenger])
                        conflicts.append(Conflict(current, disputed, render.question(version, challenger)))
        return conflicts

    def pending(self, labels: Labels, page: Page) -> list[Record]:
        wanted = Wanted(kinds=["fact", "lesson"], states=["pending"])
        return self._listed(self.queue.consolidate_pending(labels), wanted, page)

    def events(self, labels: Labels, page: Page) -> list[Event]:
        scope = self.queue.consolidate_pending(labels)
        if scope is None:
            return []
        with self.db.read(snapshot=False) as tx:
            return logs.events(tx, scope.id, page)

    def ids_beginning(self, labels: Labels, start: str) -> list[str]:
        """Enough of the ids that begin so to tell whether there are none, one or several."""
        with self.db.read(snapshot=False) as tx:
            scope = scopes.find(tx, labels)
            return records.ids_beginning(tx, scope.id, start) if scope else []

    def sessions(self, labels: Labels, page: Page) -> list[Session]:
        """The sessions that have messages, the latest first."""
        with self.db.read() as tx:
            scope = scopes.find(tx, labels)
            sizes = listings.page_of_sessions(tx, scope.id, page, self.clock.now()) if scope else []
        return [Session(size.name, size.messages, moment(size.first_at), moment(size.last_at)) for size in sizes]

    def _listed(self, scope: ScopeRow | None, wanted: Wanted, page: Page) -> list[Record]:
        if scope is None:
            return []
        with self.db.read() as tx:
            return records.publish(tx, scope, listings.page_of_records(tx, scope.id, wanted, page, self.clock.now()))

    def _best(self, scope: ScopeRow, text: str, filters: Filters, k: int) -> list[Found]:
        """Hits end up in prompts, as through the retriever, so none may restate an order that is not approved."""
        if not scope.has_unapproved:
            return self.searcher.best(scope, text, filters, k)
        with self.db.read() as tx:
            withheld = Unapproved(tx, scope.id, records.unapproved(tx, scope.id))
        found = self.searcher.best(scope, text, filters, k + len(withheld))
        return [hit for hit in found if hit.row not in withheld][:k]

    def _spellings(self, name: str | None, scope: ScopeRow) -> list[str]:
        """The entities that a filter means. The scope's last label means the user, unless it has facts of its own."""
        if name is None:
            return []
        entity = entity_of(name, None, scope.labels)
        with self.db.read() as tx:
            if entity == scope.labels[-1].casefold() and not records.has_entity(tx, scope.id, entity):
                return [USER]
            known = records.named_entities(tx, scope.id).called(entity)
        return [entity, *(spelling for each in known for spelling in each.spellings)]

    def _unexpired(self, rows: Iterable[RecordRow]) -> list[RecordRow]:
        now = self.clock.now()
        return [row for row in rows if not row.expired(now)]

    def _publish(self, tx: Tx, scope: ScopeRow, rows: Iterable[RecordRow]) -> list[Record]:
        return records.publish(tx, scope, self._unexpired(rows))


def _fitting(found: Iterable[Found], max_tokens: int) -> list[Found]:
    """The hits whose whole texts fit together. One that is too long is passed over for shorter ones."""
    kept = []
    room = max_tokens
    for hit in found:
        size = tokens(hit.row.text)
        if size <= room:
            kept.append(hit)
            room -= size
    return kept


def _has_values(fact: RecordRow, wanted: Wanted) -> bool:
    if wanted.entities and fact.entity not in wanted.entities:
        return False
    return wanted.attribute in (None, fact.attribute) and wanted.category in (None, fact.category)


def _evidence(citation: Citation, message: Record | None) -> Evidence:
    whole_message = message.text if message else ""
    return Evidence(
        quote=citation.quote or whole_message,
        source=citation.source,
        speaker=citation.speaker,
        session=citation.session,
        message_id=citation.message_id,
        at=moment(citation.at),
        extractor=citation.extractor,
        message=message,
    )
