"""A scope as JSON Lines: all that is held, or its successful sessions for fine-tuning. docs/formats.md has both."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from .._core.clock import AppClock
from .._core.labels import Labels
from .._core.namespaces import namespace_of
from .._core.rows import RecordRow
from .._db import checkpoints, items, jobs, logs, places, records, scopes, thread_rows
from .._db.base import Database, Tx
from .._db.places import Duty
from .._db.scopes import ScopeRow
from .._loop.consolidate.queue import JobQueue
from . import export_lines
from .export_lines import VERSION, Header, Line, SessionLine, ThreadLine

_CALL_ID_CHARS = 24


@dataclass(frozen=True, kw_only=True)
class Exporter:
    """Writes out what one scope holds."""

    db: Database
    threads_db: Database
    clock: AppClock
    queue: JobQueue

    def export(self, labels: Labels) -> Iterator[Line]:
        """Vectors are left out: they are made again from the text. The last line shows that nothing was cut off."""
        yield Header(version=VERSION, labels=labels).write()
        count = 0
        for line in self._body(labels):
            count += 1
            yield line
        yield {"type": "end", "lines": count}

    def training_chats(self, labels: Labels) -> Iterator[Line]:
        """Sessions in which the assistant answered the user, no action failed, and no tool output has been deleted."""
        now = self.clock.now()
        for session in self._sessions(labels):
            messages = [message for message in session if not message.expired(now)]
            answered = _up_to_last_answer(messages)
            failed = any(message.outcome == "failure" for message in messages)
            if not failed and _is_whole_chat(answered):
                yield {"messages": [turn for message in answered for turn in _chat_turns(message)]}

    def _body(self, labels: Labels) -> Iterator[Line]:
        """Lines are gathered before they are yielded, so that no transaction waits for the caller."""
        scope = self.queue.consolidate_pending(labels)
        if scope is None:
            return
        with self.db.read() as tx:
            snapshot = _Snapshot(tx, scope, self.clock.now())
            lines = [line for write in _WRITERS.values() for line in write(snapshot)]
        yield from lines
        for session in snapshot.sessions:
            if session.thread:
                yield from (line.write() for line in self._thread(session.name))

    def _thread(self, name: str) -> list[ThreadLine]:
        with self.threads_db.read() as tx:
            thread = checkpoints.find(tx, name)
            if thread is None:
                return []
            return [
                ThreadLine(name=name, table=table, row=row)
                for table in _THREAD_TABLES
                for row in thread_rows.read(tx, table, thread.id)
            ]

    def _sessions(self, labels: Labels) -> list[list[RecordRow]]:
        with self.db.read() as tx:
            scope = scopes.find(tx, labels)
            if scope is None:
                return []
            return [records.episodes(tx, scope.id, session.name) for session in scopes.sessions(tx, scope.id)]


class _Snapshot:
    """One scope at one moment, with a method for the lines of each place. Expired records are left out."""

    def __init__(self, tx: Tx, scope: ScopeRow, now: int) -> None:
        self._tx = tx
        self._scope = scope
        self._records = {row.seq: row for row in records.everything(tx, scope.id) if not row.expired(now)}
        self.sessions = scopes.sessions(tx, scope.id)

    def record_lines(self) -> Iterator[Line]:
        return map(export_lines.RECORD.write, self._records.values())

    def source_lines(self) -> Iterator[Line]:
        for citation in records.citations_of(self._tx, self._records):
            episode = citation.episode if citation.episode in self._records else None
            yield export_lines.SOURCE.write(citation._replace(episode=episode))

    def session_lines(self) -> Iterator[Line]:
        needs_model = {job.session: job.needs_model for job in jobs.of_scope(self._tx, self._scope.id)}
        for session in self.sessions:
            yield SessionLine(
                name=session.name,
                thread=session.thread,
                watermark=session.watermark,
                open_calls=session.open_calls,
                needs_model=needs_model.get(session.id),
                running_summaries=scopes.windows(self._tx, session.id),
                unrecorded=sorted(scopes.unrecorded(self._tx, session.id)),
            ).write()

    def injection_lines(self) -> Iterator[Line]:
        for entry in logs.injections(self._tx, self._scope.id):
            yield export_lines.INJECTION.write(entry) | {"answers": logs.answers(self._tx, entry.seq)}

    def event_lines(self) -> Iterator[Line]:
        return map(export_lines.write_event, logs.events(self._tx, self._scope.id))

    def feedback_lines(self) -> Iterator[Line]:
        for feedback in logs.feedback(self._tx, self._scope.id):
            if feedback.record in self._records:
                yield export_lines.FEEDBACK.write(feedback)

    def item_lines(self) -> Iterator[Line]:
        namespace = items.path(namespace_of(self._scope.labels))
        return map(export_lines.ITEM.write, items.in_namespace(self._tx, namespace))


_WRITERS = places.in_order(
    "memory",
    Duty.EXPORT,
    {
        "records": _Snapshot.record_lines,
        "sources": _Snapshot.source_lines,
        "sessions": _Snapshot.session_lines,
        "injections": _Snapshot.injection_lines,
        "events": _Snapshot.event_lines,
        "feedback": _Snapshot.feedback_lines,
        "items": _Snapshot.item_lines,
    },
)
_THREAD_TABLES = places.in_order("threads", Duty.EXPORT, export_lines.THREAD_COLUMNS)


def _up_to_last_answer(messages: Sequence[RecordRow]) -> list[RecordRow]:
    answered = list(messages)
    while answered and answered[-1].source != "assistant":
        answered.pop()
    return answered


def _is_whole_chat(messages: Sequence[RecordRow]) -> bool:
    if any(message.details.get("output_deleted") for message in messages):
        return False
    return any(message.source == "user" for message in messages)


def _chat_turns(message: RecordRow) -> list[Line]:
    """The message in OpenAI's chat format, in which an action is a call followed by its result."""
    if message.source != "tool":
        return [{"role": message.source, "content": message.text}]
    call = f"call_{message.id.replace('-', '')[:_CALL_ID_CHARS]}"
    function = {"name": message.speaker or "tool", "arguments": json.dumps(message.details.get("arguments") or {})}
    return [
        {"role": "assistant", "content": None, "tool_calls": [{"id": call, "type": "function", "function": function}]},
        {"role": "tool", "tool_call_id": call, "content": message.text},
    ]
