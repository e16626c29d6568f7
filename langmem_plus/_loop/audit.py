"""Reading what is held, and why."""

from dataclasses import dataclass

from .._core.clock import AppClock
from .._core.labels import Labels
from .._core.records import Conflict, Event, Evidence, Record, Why
from .._core.rows import Citation, RecordRow
from .._core.times import moment
from .._db import logs, records, scopes
from .._db.base import Database
from .consolidate.ledger import HELD
from .consolidate.queue import JobQueue
from .recall import render


@dataclass(frozen=True, kw_only=True)
class Audit:
    db: Database
    clock: AppClock
    queue: JobQueue

    def facts(self, labels: Labels, as_of: int | None, **wanted: object) -> list[Record]:
        """The facts that hold now, or held at a time, and whose fields have the wanted values."""
        head, now = self.queue.consolidate_pending(labels), self.clock.now()
        if head is None:
            return []
        states = [str(wanted.pop("state"))] if wanted.get("state") else ["live"] if as_of is None else None
        with self.db.read() as tx:
            rows = records.facts(tx, head.id) if states is None else records.facts_in(tx, head.id, states)
            kept = [
                row
                for row in rows
                if not row.expired(now)
                and (as_of is None or _held_at(row, as_of))
                and all(value is None or getattr(row, name) == value for name, value in wanted.items())
            ]
            return records.publish(tx, head, kept)

    def episodes(self, labels: Labels, session: str | None) -> list[Record]:
        now = self.clock.now()
        with self.db.read() as tx:
            head = scopes.find(tx, labels)
            rows = records.episodes(tx, head.id, session) if head else []
            return records.publish(tx, head, [row for row in rows if not row.expired(now)]) if head else []

    def why(self, labels: Labels, record_id: str) -> Why:
        now = self.clock.now()
        with self.db.read() as tx:
            head, row = records.get(tx, labels, record_id, now)
            citations = (
                [Citation.to(row, row.text, "capture")]
                if row.kind == "episode"
                else records.citations_of(tx, [row.seq])
            )
            found = records.by_seqs(tx, head.id, [citation.episode for citation in citations if citation.episode])
            rows = [row, *(message for message in found.values() if not message.expired(now))]
            record, *messages = records.publish(tx, head, rows)
        by_seq: dict[int | None, Record] = {row.seq: message for row, message in zip(rows[1:], messages, strict=True)}
        evidence = []
        for citation in citations:
            message = by_seq.get(citation.episode)
            quote = citation.quote or (message.text if message else "")
            place = citation.source, citation.speaker, citation.session, citation.message_id
            evidence.append(Evidence(quote, *place, moment(citation.at), citation.extractor, message))
        return Why(record, evidence)

    def summaries(self, labels: Labels) -> list[Record]:
        head, now = self.queue.consolidate_pending(labels), self.clock.now()
        with self.db.read() as tx:
            rows = [row for row in records.summaries(tx, head.id) if not row.expired(now)] if head else []
            return records.publish(tx, head, rows) if head else []

    def history(self, labels: Labels, record_id: str) -> list[Record]:
        self.queue.consolidate_pending(labels)
        now = self.clock.now()
        with self.db.read() as tx:
            head, row = records.get(tx, labels, record_id, now)
            if row.kind == "episode":
                rows = records.by_message_ids(tx, head.id, row.session or "", [row.message_id or ""])
            else:
                rows = records.versions(tx, row) if row.kind == "fact" else [row]
            return records.publish(tx, head, [each for each in rows if not each.expired(now)])

    def conflicts(self, labels: Labels) -> list[Conflict]:
        head, now = self.queue.consolidate_pending(labels), self.clock.now()
        if head is None:
            return []
        with self.db.read() as tx:
            pairs = [
                (current, challenger)
                for challenger in records.facts_in(tx, head.id, ["disputed"])
                for current in records.versions(tx, challenger)
                if current.state in HELD and not current.expired(now) and not challenger.expired(now)
            ]
            published = [records.publish(tx, head, pair) for pair in pairs]
        return [
            Conflict(one, other, render.question(*pair)) for (one, other), pair in zip(published, pairs, strict=True)
        ]

    def events(self, labels: Labels) -> list[Event]:
        head = self.queue.consolidate_pending(labels)
        with self.db.read(snapshot=False) as tx:
            return logs.events(tx, head.id) if head else []


def _held_at(fact: RecordRow, time: int) -> bool:
    started = (fact.at if fact.valid_from is None else fact.valid_from) <= time
    return started and fact.state != "disputed" and (fact.valid_to is None or time < fact.valid_to)
