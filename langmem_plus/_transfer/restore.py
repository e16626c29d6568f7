"""Reading an export back in: whole or not at all, and a second time changes nothing."""

import json
import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .._core import checks, metadata
from .._core.clock import AppClock
from .._core.errors import InputError
from .._core.imported import Imported
from .._core.namespaces import namespace_of
from .._core.policy import Policy
from .._core.rows import RecordRow
from .._core.times import micros, real_now
from .._db import checkpoints, items, jobs, logs, places, records, scopes, thread_rows
from .._db.base import Database, Tx
from .._db.places import Duty
from .._db.scopes import ScopeRow
from .._extraction.base import Extractor
from .._loop.capture import tombstones
from .._loop.consolidate.ledger import HELD, Ledger
from .._loop.indexing import store
from .._loop.wakeup import Wakeup
from . import export_lines
from .export_lines import FORMAT, Header, Line, SessionLine, ThreadLine
from .files import open_text
from .json_reader import json_values

_NumberedLines = Iterator[tuple[int, Any]]
_JUST_AFTER = 0.5  # Added to a seq, it gives a `turn` between that record and the next.


def header_of(path: Path) -> Line | None:
    """None if the file is not an export."""
    with open_text(path) as text:
        _, first = next(json_values(text), (0, None))
    return first if isinstance(first, dict) and first.get("format") == FORMAT else None


@dataclass(frozen=True, kw_only=True)
class Restorer:
    """Adds an export to the scope that it names, beside whatever that already holds."""

    db: Database
    threads_db: Database
    policy: Policy
    clock: AppClock
    wakeup: Wakeup
    extractor: Extractor

    def restore(self, source: Any) -> Imported:
        with _numbered_lines(source) as lines:
            _, first = next(lines, (1, None))
            header = Header.read(first)
            with self.db.write() as tx, self.threads_db.write() as threads_tx:
                scope = scopes.lock(tx, header.labels)
                restoring = _Restoring(tx, threads_tx, scope, has_model=self.extractor.uses_model)
                _read_body(header, lines, restoring)
                restoring.finish(Ledger(tx, scope, self.policy, self.clock.now()))
        self.wakeup.records_changed()
        return Imported(scope=header.labels, read=len(restoring.seqs), added=len(restoring.added), model_calls=0)


@contextmanager
def _numbered_lines(source: Any) -> Iterator[_NumberedLines]:
    if isinstance(source, str | os.PathLike):
        with open_text(Path(source)) as text:
            yield json_values(text)
    elif isinstance(source, Iterable):
        yield enumerate(source, 1)
    else:
        raise InputError("Pass what Scope.export() returned, or the path of a file of it.")


def _read_body(header: Header, lines: _NumberedLines, restoring: "_Restoring") -> None:
    number = 1
    for count, (number, written) in enumerate(lines):
        with _blaming_line(number):
            line = header.upgrade(written)
            if line["type"] == "end":
                if line["lines"] != count or next(lines, None) is not None:
                    raise InputError(f"the export says it has {line['lines']} lines here. Some were added or lost.")
                return
            read = _READERS[checks.choice(line["type"], "type", list(_READERS))]
            read(restoring, line)
    raise InputError(f"line {number}: the export has no last line, so it was cut short. Export it again.")


@contextmanager
def _blaming_line(number: int) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"line {number}: {error}") from error
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise InputError(f"line {number} is damaged ({type(error).__name__}: {error}).") from error


class _Restoring:
    """One restore under way, with a method for each type of line. What the scope already holds is not added again."""

    def __init__(self, tx: Tx, threads_tx: Tx, scope: ScopeRow, *, has_model: bool) -> None:
        self._tx = tx
        self._threads_tx = threads_tx
        self._scope = scope
        self._has_model = has_model
        self.seqs: dict[int, int] = {}  # From each record's seq in the export to its seq here.
        self.added: set[int] = set()  # The seqs, here, of the records that are new.
        self._last_added = 0
        self._added_facts: list[RecordRow] = []  # Their `turn` is still the export's.
        self._added_messages: dict[str | None, list[int]] = defaultdict(list)  # The export's seqs, by session.
        self._bound_threads: set[str] = set()
        self._thread_ids: dict[str, int | None] = {}
        self._known_injections = {entry.id for entry in logs.injections(tx, scope.id)}
        self._known_events = set(logs.events(tx, scope.id))

    def record(self, line: Line) -> None:
        row = export_lines.RECORD.read(line, scope=self._scope.id)
        if row.data is not None and not isinstance(json.loads(row.data), dict):
            raise InputError("data must hold a JSON object.")
        metadata.check_column(row.metadata)
        twin = self._twin_of(row)
        self.seqs[row.seq] = twin.seq if twin else self._add_record(row)

    def source(self, line: Line) -> None:
        citation = export_lines.SOURCE.read(line)
        if citation.metadata != metadata.NO_SAY:
            metadata.check_column(citation.metadata)
        record = self.seqs[citation.record]
        if record in self.added:
            episode = None if citation.episode is None else self.seqs[citation.episode]
            records.add_citations(self._tx, [citation._replace(record=record, episode=episode)])

    def session(self, line: Line) -> None:
        tx, scope = self._tx, self._scope
        exported = SessionLine.read(line)
        is_new = scopes.find_session(tx, scope.id, exported.name) is None
        session = scopes.open_session(tx, scope, exported.name, thread=bool(exported.thread))
        if exported.thread:
            self._bound_threads.add(exported.name)
        if exported.unrecorded:
            scopes.add_unrecorded(tx, session.id, exported.unrecorded)
        watermark = self._fill_session(session.id, exported) if is_new else session.watermark
        has_unread = records.episodes_after(tx, scope.id, exported.name, watermark, 1)
        if has_unread:
            needs_model = bool(exported.needs_model) and self._has_model
            jobs.enqueue(tx, scope.id, session.id, real_now(), needs_model=needs_model, urgent=False)

    def injection(self, line: Line) -> None:
        # With no stamp, the entry is never given to a model again.
        entry = export_lines.INJECTION.read(line, scope=self._scope.id, stamp="")
        # A damaged list of records fails here, and not whenever the log is read.
        entry.public()
        entry.link()
        if entry.id not in self._known_injections:
            added = logs.add_injection(self._tx, entry)
            logs.link_answers(self._tx, added.seq, map(str, line["answers"]))

    def event(self, line: Line) -> None:
        event = export_lines.read_event(line)
        if event not in self._known_events:
            logs.add_event(
                self._tx,
                self._scope.id,
                at=micros(event.at),
                action=event.action,
                reason=event.reason,
                session=event.session,
                record_id=event.record_id,
                text=event.text,
            )

    def feedback(self, line: Line) -> None:
        feedback = export_lines.FEEDBACK.read(line)
        record = self.seqs[feedback.record]
        if record in self.added:
            logs.add_feedback(self._tx, record, feedback.injection, bool(feedback.good))

    def item(self, line: Line) -> None:
        item = export_lines.ITEM.read(line, namespace=items.path(namespace_of(self._scope.labels)))
        if isinstance(json.loads(item.value), dict) and not items.get(self._tx, item.namespace, item.key, item.updated):
            items.put(self._tx, item)

    def thread(self, line: Line) -> None:
        exported = ThreadLine.read(line)
        if exported.name not in self._bound_threads:
            raise InputError("this row belongs to no thread of the scope.")
        if exported.name not in self._thread_ids:
            self._thread_ids[exported.name] = self._create_thread(exported.name)
        thread_id = self._thread_ids[exported.name]
        if thread_id is not None:
            _THREAD_WRITERS[exported.table](self._threads_tx, thread_id, exported)

    def finish(self, ledger: Ledger) -> None:
        """Do what needs all the records to be there."""
        for fact in self._added_facts:
            self._place_by_its_message(fact)
            if fact.single and fact.attribute:
                self._supersede_rivals(ledger, fact.entity or "", fact.attribute)
        scopes.renew_brief(self._tx, self._scope)

    def _twin_of(self, row: RecordRow) -> RecordRow | None:
        """The record here that stands for this one, though it may have another id."""
        tx, scope_id = self._tx, self._scope.id
        if same_id := records.by_ids(tx, scope_id, [row.id]):
            return same_id[0]
        if row.kind == "episode":
            versions = records.by_message_ids(tx, scope_id, row.session or "", [row.message_id or ""])
            held_before = (version for version in versions if version.seq not in self.added)
            return next((version for version in held_before if version.digest == row.digest), None)
        if row.kind == "summary" and row.session:
            return records.summary_of(tx, scope_id, row.session)
        return None

    def _add_record(self, row: RecordRow) -> int:
        """Store a record, and return its seq here."""
        turn = self._last_added + _JUST_AFTER if row.turn else row.turn  # Until its message is known.
        stored = store(self._tx, self._scope, row._replace(turn=turn))
        tombstones.lift(self._tx, self._scope.labels, stored)
        self._last_added = stored.seq
        self.added.add(stored.seq)
        if row.kind == "episode":
            self._added_messages[row.session].append(row.seq)
        elif row.kind == "fact":
            self._added_facts.append(stored._replace(turn=row.turn))
        return stored.seq

    def _fill_session(self, session_id: int, exported: SessionLine) -> int:
        """Give a new session the exported one's state, and return its watermark."""
        consolidated = [self.seqs[seq] for seq in self._added_messages[exported.name] if seq <= exported.watermark]
        watermark = max(consolidated, default=0)
        scopes.update_session(self._tx, session_id, watermark=watermark, open_calls=exported.open_calls)
        for marker, summary in exported.running_summaries.items():
            scopes.add_window(self._tx, session_id, marker, summary, len(exported.running_summaries))
        return watermark

    def _create_thread(self, name: str) -> int | None:
        """None if the thread is here already. It may have gone on since the export, and stays as it is."""
        checkpoints.forget_dead(self._threads_tx, name)
        if checkpoints.find(self._threads_tx, name):
            return None
        return checkpoints.create(self._threads_tx, name).id

    def _place_by_its_message(self, fact: RecordRow) -> None:
        """A fact's `turn` is the seq of the message that last confirmed it, plus a fraction that keeps its order."""
        if fact.turn and int(fact.turn) in self.seqs:
            records.update(self._tx, self._scope, fact, turn=self.seqs[int(fact.turn)] + fact.turn % 1)

    def _supersede_rivals(self, ledger: Ledger, entity: str, attribute: str) -> None:
        """Where the scope held another value for a one-valued attribute, the one confirmed later stands."""
        facts = records.facts_on(self._tx, self._scope.id, [entity], [attribute])
        held = [fact for fact in facts if fact.single and fact.state in HELD]
        held.sort(key=lambda fact: fact.confirmed_at or 0)
        for earlier in held[:-1]:
            ledger.end(earlier, "superseded", held[-1].valid_from or 0, "restored beside a later value")


def _write_row(tx: Tx, thread_id: int, exported: ThreadLine) -> None:
    thread_rows.write(tx, exported.table, thread_id, [exported.row])


def _write_blanked(tx: Tx, thread_id: int, exported: ThreadLine) -> None:
    checkpoints.add_blanked(tx, thread_id, [str(exported.row["message_id"])])


_THREAD_WRITERS = places.in_order(
    "threads", Duty.RESTORE, dict.fromkeys(export_lines.THREAD_COLUMNS, _write_row) | {"blanked": _write_blanked}
)
# For each place, the type of its lines and what reads one.
_PLACE_READERS = places.in_order(
    "memory",
    Duty.RESTORE,
    {
        "records": ("record", _Restoring.record),
        "sources": ("source", _Restoring.source),
        "sessions": ("session", _Restoring.session),
        "injections": ("injection", _Restoring.injection),
        "events": ("event", _Restoring.event),
        "feedback": ("feedback", _Restoring.feedback),
        "items": ("item", _Restoring.item),
    },
)
_READERS: dict[str, Callable[[_Restoring, Line], None]] = dict(_PLACE_READERS.values(), thread=_Restoring.thread)
