"""A scope as JSON Lines: all that is held, or its successful sessions for fine-tuning. docs/formats.md has both."""

import base64
import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from .._core.clock import AppClock
from .._core.labels import Labels
from .._core.namespaces import namespace_of
from .._core.rows import RecordRow
from .._core.times import moment
from .._db import checkpoints, items, jobs, logs, records, scopes
from .._db.base import Database, Tx
from .._db.scopes import ScopeRow
from .._loop.consolidate.queue import JobQueue

FORMAT, VERSION = "langmem_plus", 1
TIMES = ("at", "expires_at", "valid_from", "valid_to", "confirmed_at", "faded_at", "used_at", "created", "updated")
Line = dict[str, Any]


@dataclass(frozen=True, kw_only=True)
class Exporter:
    db: Database
    threads_db: Database
    clock: AppClock
    queue: JobQueue

    def export(self, labels: Labels) -> Iterator[Line]:
        """Vectors are left out: they are made again from the text. The last line shows that nothing was cut off."""
        yield {"type": "header", "format": FORMAT, "version": VERSION, "scope": list(labels)}
        count = 0
        for line in self._body(labels):
            count += 1
            yield line
        yield {"type": "end", "lines": count}

    def _body(self, labels: Labels) -> Iterator[Line]:
        if (head := self.queue.consolidate_pending(labels)) is None:
            return
        with self.db.read() as tx:
            lines = list(_memory(tx, head, self.clock.now()))
        yield from lines
        for name in (line["name"] for line in lines if line["type"] == "session" and line["thread"]):
            with self.threads_db.read() as tx:
                thread = checkpoints.find(tx, name)
                tables = (
                    {table: checkpoints.rows(tx, table, thread.id) for table in checkpoints.TABLES} if thread else {}
                )
            for table, rows in tables.items():
                for row in rows:
                    cells = [{"base64": base64.b64encode(c).decode()} if isinstance(c, bytes) else c for c in row]
                    yield {"type": "thread", "name": name, "table": table, "row": cells}

    def training_chats(self, labels: Labels) -> Iterator[Line]:
        """Sessions in which the assistant answered the user, no action failed, and no tool output has been deleted."""
        with self.db.read() as tx:
            head = scopes.find(tx, labels)
            sessions = (
                [records.episodes(tx, head.id, each.name) for each in scopes.sessions(tx, head.id)] if head else []
            )
        for rows in ([row for row in session if not row.expired(self.clock.now())] for session in sessions):
            while rows and rows[-1].source != "assistant":
                if rows.pop().outcome == "failure":
                    rows = []
            whole = not any(row.outcome == "failure" or row.details.get("output_deleted") for row in rows)
            if whole and any(row.source == "user" for row in rows):
                yield {"messages": [message for row in rows for message in _chat_messages(row)]}


def _memory(tx: Tx, head: ScopeRow, now: int) -> Iterator[Line]:
    waiting = {job.session: job.needs_model for job in jobs.of_scope(tx, head.id)}
    rows = [row for row in records.everything(tx, head.id) if not row.expired(now)]
    for row in rows:
        yield _line("record", row, "scope")
    kept = {row.seq for row in rows}
    for citation in records.citations_of(tx, kept):
        yield _line("source", citation._replace(episode=citation.episode if citation.episode in kept else None))
    for each in scopes.sessions(tx, head.id):
        fields = {"name": each.name, "thread": each.thread, "watermark": each.watermark, "open_calls": each.open_calls}
        yield {"type": "session", **fields, "needs_model": waiting.get(each.id), "windows": scopes.windows(tx, each.id)}
    for entry in logs.injections(tx, head.id):
        yield _line("injection", entry, "scope", "seq", "stamp") | {"answers": logs.answers(tx, entry.seq)}
    for event in logs.events(tx, head.id):
        fields = {name: getattr(event, name) for name in ("action", "reason", "session", "record_id", "text")}
        yield {"type": "event", "at": event.at.isoformat(), **fields}
    for record, injection, good in logs.feedback(tx, head.id):
        if record in kept:
            yield {"type": "feedback", "record": record, "injection": injection, "good": good}
    for item in items.in_namespace(tx, items.path(namespace_of(head.labels))):
        yield _line("item", item, "namespace", "id")


def _line(kind: str, row: Any, *without: str) -> Line:
    fields = {name: value for name, value in row._asdict().items() if name not in without}
    return {"type": kind} | {k: moment(v).isoformat() if k in TIMES and v is not None else v for k, v in fields.items()}


def _chat_messages(row: RecordRow) -> list[Line]:
    if row.source != "tool":
        return [{"role": row.source, "content": row.text}]
    call = f"call_{row.id.replace('-', '')[:24]}"
    function = {"name": row.speaker or "tool", "arguments": json.dumps(row.details.get("arguments") or {})}
    return [
        {"role": "assistant", "content": None, "tool_calls": [{"id": call, "type": "function", "function": function}]},
        {"role": "tool", "tool_call_id": call, "content": row.text},
    ]
