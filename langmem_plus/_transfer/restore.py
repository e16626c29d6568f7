"""Reading an export back in: whole or not at all, and a second time changes nothing."""

import base64
import itertools
import json
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

from pydantic import TypeAdapter, ValidationError

from .._core import checks
from .._core import labels as names
from .._core.clock import AppClock
from .._core.errors import InputError
from .._core.namespaces import namespace_of
from .._core.policy import Policy
from .._core.records import Imported
from .._core.rows import Citation, RecordRow
from .._core.times import micros, real_now
from .._db import checkpoints, items, jobs, logs, records, scopes
from .._db.base import Database, Tx
from .._db.items import Stored
from .._db.logs import InjectionRow
from .._db.scopes import ScopeRow
from .._extraction.base import Extractor
from .._loop.capture import tombstones
from .._loop.consolidate.ledger import HELD, Ledger
from .._loop.indexing import store
from .._loop.wakeup import Wakeup
from .export import FORMAT, TIMES, VERSION, Line
from .files import json_values, open_text

T = TypeVar("T")


def header_of(path: Path) -> Line | None:
    """None if the file is not an export."""
    with open_text(path) as text:
        first = next(json_values(text), (0, None))[1]
    return first if isinstance(first, dict) and first.get("format") == FORMAT else None


@dataclass(frozen=True, kw_only=True)
class Restorer:
    db: Database
    threads_db: Database
    policy: Policy
    clock: AppClock
    wakeup: Wakeup
    extractor: Extractor

    def restore(self, source: Any) -> Imported:
        with _lines(source) as lines:
            header = next(lines, (1, None))[1]
            if not isinstance(header, Mapping) or header.get("format") != FORMAT:
                raise InputError("line 1 is not the header of a langmem_plus export.")
            if header.get("version") != VERSION:
                raise InputError(f"this export has version {header.get('version')!r}. Upgrade langmem-plus to read it.")
            labels = names.as_labels(header.get("scope"))
            with self.db.write() as tx, self.threads_db.write() as threads_tx:
                restorer = _Restorer(self, tx, threads_tx, scopes.lock(tx, labels))
                restorer.read(lines)
        self.wakeup.records_changed()
        return Imported(labels, len(restorer.seqs), len(restorer.new), 0)


@contextmanager
def _lines(source: Any) -> Iterator[Iterator[tuple[int, Any]]]:
    if isinstance(source, str | os.PathLike):
        with open_text(Path(source)) as text:
            yield json_values(text)
    elif isinstance(source, Iterable):
        yield enumerate(source, 1)
    else:
        raise InputError("Pass what Scope.export() returned, or the path of a file of it.")


@cache
def _adapter(kind: type) -> TypeAdapter[Any]:
    return TypeAdapter(kind, config={"allow_inf_nan": False})


def _typed(kind: type[T], line: Line, **known: object) -> T:
    fields = {k: micros(v, k) if k in TIMES and v is not None else v for k, v in line.items() if k in kind._fields}  # type: ignore[attr-defined]
    checked: T = _adapter(cast(Any, kind)).validate_python(fields | known)
    return checked


class _Restorer:
    def __init__(self, restorer: "Restorer", tx: Tx, threads_tx: Tx, head: ScopeRow) -> None:
        self.seqs: dict[int, int] = {}  # From the export's order of capture to ours.
        self.new: set[int] = set()
        self._restorer, self._tx, self._threads_tx, self._head = restorer, tx, threads_tx, head
        self._facts: list[RecordRow] = []
        self._last = 0
        self._messages: dict[str | None, list[tuple[int, int]]] = {}
        self._bound: set[str] = set()
        self._threads: dict[str, int | None] = {}
        self._injections = {entry.id for entry in logs.injections(tx, head.id)}
        self._events = {
            (micros(e.at), e.action, e.reason, e.session, e.record_id, e.text) for e in logs.events(tx, head.id)
        }

    def read(self, lines: Iterator[tuple[int, Any]]) -> None:
        number = 1
        for count, (number, line) in zip(itertools.count(), lines):
            try:
                if line["type"] == "end":
                    if line["lines"] != count or next(lines, None) is not None:
                        raise InputError(f"the export says it has {line['lines']} lines here. Some were added or lost.")
                    return self._finish()
                kinds = ("record", "source", "session", "injection", "event", "feedback", "item", "thread")
                getattr(self, f"_{checks.choice(line['type'], 'type', kinds)}")(line)
            except InputError as error:
                raise InputError(f"line {number}: {error}") from error
            except ValidationError as error:
                problem = error.errors()[0]
                raise InputError(f"line {number}: {problem['loc'][0]}: {problem['msg']}.") from error
            except (KeyError, TypeError, ValueError, AttributeError) as error:
                raise InputError(f"line {number} is damaged ({type(error).__name__}: {error}).") from error
        raise InputError(f"line {number}: the export has no last line, so it was cut short. Export it again.")

    def _record(self, line: Line) -> None:
        tx, head = self._tx, self._head
        row = _typed(RecordRow, line, scope=head.id)
        if row.data is not None and not isinstance(json.loads(row.data), dict):
            raise InputError("data must hold a JSON object.")
        twins = records.by_ids(tx, head.id, [row.id])
        if row.kind == "episode" and not twins:
            same = records.by_message_ids(tx, head.id, row.session or "", [row.message_id or ""])
            twins = [each for each in same if each.digest == row.digest and each.seq not in self.new]
        elif row.kind == "summary" and row.session and not twins:
            twins = list(filter(None, [records.summary_of(tx, head.id, row.session)]))
        if twins:
            self.seqs[row.seq] = twins[0].seq
            return
        stored = store(tx, head, row._replace(turn=row.turn and self._last + 0.5))  # Until its message is known.
        tombstones.lift(tx, head.labels, stored)
        self.seqs[row.seq] = self._last = stored.seq
        self.new.add(stored.seq)
        if row.kind == "episode":
            self._messages.setdefault(row.session, []).append((row.seq, stored.seq))
        self._facts += [stored._replace(turn=row.turn)] if row.kind == "fact" else []

    def _source(self, line: Line) -> None:
        citation = _typed(Citation, line)
        if self.seqs[citation.record] in self.new:
            episode = None if citation.episode is None else self.seqs[citation.episode]
            records.add_citations(self._tx, [citation._replace(record=self.seqs[citation.record], episode=episode)])

    def _session(self, line: Line) -> None:
        tx, head, name = self._tx, self._head, names.name(line["name"], "A session's name")
        known = scopes.find_session(tx, head.id, name)
        session = scopes.open_session(tx, head, name, thread=bool(line["thread"]))
        self._bound.update([name] if line["thread"] else [])
        if known is None:
            read = (ours for theirs, ours in self._messages.get(name, ()) if theirs <= line["watermark"])
            scopes.update_session(tx, session.id, watermark=max(read, default=0), open_calls=line["open_calls"])
            for marker, summary in line["windows"].items():
                scopes.add_window(tx, session.id, marker, str(summary), len(line["windows"]))
        watermark = (scopes.find_session(tx, head.id, name) or session).watermark
        if records.episodes_after(tx, head.id, name, watermark, 1):
            needs_model = bool(line["needs_model"]) and self._restorer.extractor.uses_model
            jobs.enqueue(tx, head.id, session.id, real_now(), needs_model=needs_model, urgent=False)

    def _injection(self, line: Line) -> None:
        entry = _typed(InjectionRow, line, scope=self._head.id, stamp="")
        if entry.public().id not in self._injections:
            logs.link_answers(self._tx, logs.add_injection(self._tx, entry).seq, map(str, line["answers"]))

    def _event(self, line: Line) -> None:
        event = (
            micros(line["at"]),
            str(line["action"]),
            str(line["reason"]),
            line["session"],
            line["record_id"],
            str(line["text"]),
        )
        if event not in self._events:
            logs.add_event(self._tx, self._head.id, *event)

    def _feedback(self, line: Line) -> None:
        if self.seqs[line["record"]] in self.new:
            logs.add_feedback(self._tx, self.seqs[line["record"]], str(line["injection"]), bool(line["good"]))

    def _item(self, line: Line) -> None:
        item = _typed(Stored, line, namespace=items.path(namespace_of(self._head.labels)))
        if isinstance(json.loads(item.value), dict) and not items.get(self._tx, item.namespace, item.key, item.updated):
            items.put(self._tx, item)

    def _thread(self, line: Line) -> None:
        tx, name, table = (
            self._threads_tx,
            line["name"],
            checks.choice(line["table"], "table", list(checkpoints.TABLES)),
        )
        if name not in self._bound or len(line["row"]) != len(checkpoints.TABLES[table][0].split(",")):
            raise InputError("this row belongs to no thread of the scope.")
        if name not in self._threads:  # A thread that is here already may have gone on since, and stays as it is.
            checkpoints.forget_dead(tx, name)
            self._threads[name] = None if checkpoints.find(tx, name) else checkpoints.create(tx, name).id
        if thread := self._threads[name]:
            row = [base64.b64decode(c["base64"], validate=True) if isinstance(c, dict) else c for c in line["row"]]
            checkpoints.insert(tx, table, thread, [row])
            if table == "blanked":
                checkpoints.add_blanked(tx, thread, map(str, row))

    def _finish(self) -> None:
        """Place each fact by the message that last confirmed it. Where the scope held a rival, the later one stands."""
        tx, head = self._tx, self._head
        for fact in self._facts:
            if fact.turn and int(fact.turn) in self.seqs:
                records.update(tx, head, fact, turn=self.seqs[int(fact.turn)] + fact.turn % 1)
            slot = (
                records.facts_on(tx, head.id, fact.entity or "", [fact.attribute])
                if fact.single and fact.attribute
                else []
            )
            held = sorted(
                (each for each in slot if each.single and each.state in HELD), key=lambda each: each.confirmed_at or 0
            )
            for old in held[:-1]:
                Ledger(tx, head, self._restorer.policy, self._restorer.clock.now()).end(
                    old, "superseded", held[-1].valid_from or 0, "restored beside a later value"
                )
        scopes.renew_brief(tx, head)
