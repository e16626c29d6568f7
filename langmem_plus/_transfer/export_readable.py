"""What is held on a person, for them to read: plain text under plain names, with none of the bookkeeping."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from langchain_core.messages import AIMessage, BaseMessage

from .._core import metadata
from .._core.clock import AppClock
from .._core.labels import Labels
from .._core.namespaces import namespace_of
from .._core.rows import Citation, RecordRow
from .._core.times import moment
from .._db import checkpoints, items, logs, records, scopes, thread_rows
from .._db.base import Database, Tx
from .._db.scopes import ScopeRow
from .._loop.capture.messages import spoken
from .._loop.consolidate.queue import JobQueue
from .export_lines import Line

_TYPES = {"fact": "fact", "lesson": "lesson", "summary": "summary", "episode": "message"}  # In the export's order.
_SPEAKERS = {"human": "user", "ai": "assistant"}


@dataclass(frozen=True, kw_only=True)
class ReadableExporter:
    db: Database
    threads_db: Database
    clock: AppClock
    queue: JobQueue
    load_saved: Callable[[str, bytes], object]  # Reads a checkpointer's message from its type and body.

    def export(self, labels: Labels) -> Iterator[Line]:
        now = self.clock.now()
        yield {"type": "about", "scope": list(labels), "exported_at": _time(now)}
        scope = self.queue.consolidate_pending(labels)
        if scope is None:
            return
        with self.db.read() as tx:
            rows = [row for row in records.everything(tx, scope.id) if not row.expired(now)]
            lines = [*_record_lines(tx, rows), *_other_lines(tx, scope)]
            threads = [session.name for session in scopes.sessions(tx, scope.id) if session.thread]
        listed = {(row.session, row.message_id, row.text) for row in rows}
        for name in threads:
            unlisted = [each for each in self._saved_messages(name) if (name, each.id, spoken(each)) not in listed]
            lines += [_saved_message_line(name, message) for message in unlisted]
        yield from map(_without_blanks, lines)

    def _saved_messages(self, name: str) -> list[BaseMessage]:
        """The checkpointer's, which include those said incognito, and those from which a secret was taken."""
        with self.threads_db.read() as tx:
            thread = checkpoints.find(tx, name)
            rows = thread_rows.read(tx, "messages", thread.id) if thread else []
        saved = [self.load_saved(row["type"], row["body"]) for row in sorted(rows, key=lambda row: row["number"])]
        return [message for message in saved if isinstance(message, BaseMessage)]


def _record_lines(tx: Tx, rows: Sequence[RecordRow]) -> Iterator[Line]:
    citations = defaultdict(list)
    for citation in records.citations_of(tx, [row.seq for row in rows if row.kind in ("fact", "lesson")]):
        citations[citation.record].append(citation)
    for kind, line_type in _TYPES.items():
        for row in (row for row in rows if row.kind == kind):
            yield {
                "type": line_type,
                "text": row.text,
                "state": row.state,
                "from": row.speaker or row.source,
                "session": row.session,
                "at": _time(row.at),
                "held_until": _time(row.valid_to),
                "expires_at": _time(row.expires_at),
                "outcome": row.outcome,
                "details": row.details,
                "metadata": metadata.shown(row.kind, row.metadata),
                "because": [_reason(citation) for citation in citations[row.seq]],
                "id": row.id,
            }


def _reason(citation: Citation) -> Line:
    reason = {"said": citation.quote, "by": citation.speaker or citation.source, "session": citation.session}
    return _without_blanks(reason | {"at": _time(citation.at), "metadata": metadata.shown("fact", citation.metadata)})


def _other_lines(tx: Tx, scope: ScopeRow) -> Iterator[Line]:
    for session in scopes.sessions(tx, scope.id):
        for summary in scopes.windows(tx, session.id).values():
            yield {"type": "running summary", "text": summary, "session": session.name}
    for item in items.in_namespace(tx, items.path(namespace_of(scope.labels))):
        yield {"type": "note", "key": item.key, "value": json.loads(item.value), "at": _time(item.updated)}
    for entry in logs.injections(tx, scope.id):
        if entry.query or entry.blocks:
            given = {"asked": entry.query, "text": "\n\n".join(entry.blocks)}
            yield {"type": "recalled", **given, "session": entry.session, "at": _time(entry.at)}
    for event in logs.events(tx, scope.id):
        happened = {"action": event.action, "reason": event.reason, "text": event.text, "about": event.record_id}
        yield {"type": "event", **happened, "session": event.session, "at": event.at.isoformat(timespec="seconds")}


def _saved_message_line(thread: str, message: BaseMessage) -> Line:
    calls = message.tool_calls if isinstance(message, AIMessage) else []
    blocks = [block for block in message.content if isinstance(block, Mapping)]
    return {
        "type": "chat history",
        "text": spoken(message),
        "from": message.name or _SPEAKERS.get(message.type, message.type),
        "session": thread,
        "calls": [{"tool": call["name"], "arguments": call["args"]} for call in calls],
        "also_holds": [block.get("type") for block in blocks if "text" not in block],  # Such as an image.
    }


def _time(micros: int | None) -> str | None:
    return None if micros is None else moment(micros).isoformat(timespec="seconds")


def _without_blanks(line: Mapping[str, object]) -> Line:
    return {key: value for key, value in line.items() if value not in (None, "", [], {})}
