"""The lines of an export, written out key by key, so that renaming a field in the code changes no export.

docs/formats.md describes them. A new key whose field has a default needs no new version.
"""

import base64
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Generic, TypeVar

from pydantic import TypeAdapter, ValidationError

from .._core import checks
from .._core import labels as names
from .._core.errors import InputError
from .._core.labels import Labels
from .._core.records import Event
from .._core.rows import Citation, RecordRow
from .._core.times import micros, moment
from .._db.items import Stored
from .._db.logs import Feedback, InjectionRow
from .._db.thread_rows import ThreadRow

Line = dict[str, Any]
T = TypeVar("T")

FORMAT = "langmem_plus"


def _to_version_2(line: Line) -> Line:
    """It only adds keys, states and a kind, which a reader of version 1 would refuse or drop."""
    return line


# To change what a line means, add a function here that turns a line of the last version into one of the next.
_UPGRADES: Sequence[Callable[[Line], Line]] = (_to_version_2,)
VERSION = len(_UPGRADES) + 1


@dataclass(frozen=True, kw_only=True)
class Header:
    version: int
    labels: Labels

    def write(self) -> Line:
        return {"type": "header", "format": FORMAT, "version": self.version, "scope": list(self.labels)}

    @classmethod
    def read(cls, line: object) -> "Header":
        if not isinstance(line, Mapping) or line.get("format") != FORMAT:
            raise InputError("line 1 is not the header of a langmem_plus export.")
        if line.get("version") not in range(1, VERSION + 1):
            raise InputError(f"this export has version {line.get('version')!r}. Upgrade langmem-plus to read it.")
        return cls(version=int(line["version"]), labels=names.as_labels(line.get("scope")))

    def upgrade(self, line: Line) -> Line:
        """A line of this export as the latest version would have written it."""
        for step in _UPGRADES[self.version - 1 :]:
            line = step(line)
        return line


@dataclass(frozen=True, kw_only=True)
class RowCodec(Generic[T]):
    """One type of line. `fields` maps each key of the line, which is fixed, to the row's field, which is not."""

    line_type: str
    row: type[T]
    fields: Mapping[str, str]
    times: Sequence[str] = ()  # The keys that are written as ISO 8601.

    def write(self, row: T) -> Line:
        line: Line = {"type": self.line_type} | {key: getattr(row, field) for key, field in self.fields.items()}
        for key in self.times:
            if line[key] is not None:
                line[key] = moment(line[key]).isoformat()
        return line

    def read(self, line: Line, **left_out: object) -> T:
        """The row, with its types checked. `left_out` gives the fields that an export doesn't carry."""
        values = {field: self._value(key, line[key]) for key, field in self.fields.items() if key in line}
        try:
            return self._adapter.validate_python(values | left_out)
        except ValidationError as error:
            problem = error.errors()[0]
            keys = {field: key for key, field in self.fields.items()}
            field = str(problem["loc"][0])
            raise InputError(f"{keys.get(field, field)}: {problem['msg']}.") from error

    def _value(self, key: str, written: Any) -> Any:
        return micros(written, key) if key in self.times and written is not None else written

    @cached_property
    def _adapter(self) -> TypeAdapter[T]:
        return TypeAdapter(self.row, config={"allow_inf_nan": False})


RECORD = RowCodec(
    line_type="record",
    row=RecordRow,
    fields={
        "id": "id",
        "kind": "kind",
        "text": "text",
        "source": "source",
        "at": "at",
        "state": "state",
        "session": "session",
        "speaker": "speaker",
        "message_id": "message_id",
        "digest": "digest",
        "importance": "importance",
        "expires_at": "expires_at",
        "outcome": "outcome",
        "data": "data",
        "entity": "entity",
        "attribute": "attribute",
        "value": "value",
        "category": "category",
        "confidence": "confidence",
        "single": "single",
        "pinned": "pinned",
        "lineage": "lineage",
        "replaces": "replaces",
        "valid_from": "valid_from",
        "valid_to": "valid_to",
        "confirmed_at": "confirmed_at",
        "faded_at": "faded_at",
        "turn": "turn",
        "used_at": "used_at",
        "matters": "matters",
        "ends_at": "ends_at",
        "resumes": "resumes",
        "due": "due",
        "metadata": "metadata",
        "seq": "seq",
    },
    times=("at", "expires_at", "valid_from", "valid_to", "confirmed_at", "faded_at", "used_at", "ends_at", "due"),
)
SOURCE = RowCodec(
    line_type="source",
    row=Citation,
    fields={
        "record": "record",
        "episode": "episode",
        "quote": "quote",
        "source": "source",
        "speaker": "speaker",
        "session": "session",
        "message_id": "message_id",
        "at": "at",
        "extractor": "extractor",
        "metadata": "metadata",
    },
    times=("at",),
)
INJECTION = RowCodec(
    line_type="injection",
    row=InjectionRow,
    fields={
        "id": "id",
        "at": "at",
        "session": "session",
        "run": "run",
        "message_id": "message_id",
        "procedures": "procedures",
        "shared": "shared",
        "query": "query",
        "brief_text": "brief_text",
        "hits_text": "hits_text",
        "considered": "considered",
        "anchor": "anchor",
        "parent": "parent",
        "news_text": "news_text",
        "given": "given",
    },
    times=("at",),
)
FEEDBACK = RowCodec(
    line_type="feedback",
    row=Feedback,
    fields={"record": "record", "injection": "injection", "good": "good"},
)
ITEM = RowCodec(
    line_type="item",
    row=Stored,
    fields={
        "key": "key",
        "created": "created",
        "updated": "updated",
        "ttl": "ttl",
        "expires_at": "expires_at",
        "fields": "fields",
        "embedder": "embedder",
        "record_id": "record_id",
        "promoted": "promoted",
        "value": "value",
    },
    times=("created", "updated", "expires_at"),
)


def write_event(event: Event) -> Line:
    return {
        "type": "event",
        "at": event.at.isoformat(),
        "action": event.action,
        "reason": event.reason,
        "session": event.session,
        "record_id": event.record_id,
        "text": event.text,
    }


def read_event(line: Line) -> Event:
    return Event(
        at=moment(micros(line["at"])),
        action=str(line["action"]),
        reason=str(line["reason"]),
        session=line["session"],
        record_id=line["record_id"],
        text=str(line["text"]),
    )


@dataclass(frozen=True, kw_only=True)
class SessionLine:
    """A session, with its job and its running summaries."""

    name: str
    thread: int
    watermark: int
    open_calls: str | None
    needs_model: int | None  # None if no job was queued.
    running_summaries: Mapping[str, str]
    unrecorded: Sequence[str] = ()  # The marks of the messages that were said incognito.

    def write(self) -> Line:
        line: Line = {
            "type": "session",
            "name": self.name,
            "thread": self.thread,
            "watermark": self.watermark,
            "open_calls": self.open_calls,
            "needs_model": self.needs_model,
            "windows": self.running_summaries,
        }
        return line | {"unrecorded": list(self.unrecorded)} if self.unrecorded else line

    @classmethod
    def read(cls, line: Line) -> "SessionLine":
        return cls(
            name=names.name(line["name"], "A session's name"),
            thread=line["thread"],
            watermark=line["watermark"],
            open_calls=line["open_calls"],
            needs_model=line["needs_model"],
            running_summaries={marker: str(summary) for marker, summary in line["windows"].items()},
            unrecorded=tuple(map(str, line.get("unrecorded", ()))),
        )


# The columns of each of a thread's tables, in the order in which a line lists their values.
THREAD_COLUMNS = {
    "checkpoints": ("ns", "id", "parent", "run_id", "at", "meta_type", "meta", "type", "body"),
    "channel_values": ("ns", "name", "refs", "type", "body"),
    "writes": ("ns", "checkpoint", "task", "idx", "task_path", "channel", "refs", "type", "body"),
    "messages": ("number", "message_id", "type", "body"),
    "blanked": ("message_id",),
}


@dataclass(frozen=True, kw_only=True)
class ThreadLine:
    """One row of one of a thread's tables."""

    name: str
    table: str
    row: ThreadRow

    def write(self) -> Line:
        cells = [_write_cell(self.row[column]) for column in THREAD_COLUMNS[self.table]]
        return {"type": "thread", "name": self.name, "table": self.table, "row": cells}

    @classmethod
    def read(cls, line: Line) -> "ThreadLine":
        table = checks.choice(line["table"], "table", list(THREAD_COLUMNS))
        columns = THREAD_COLUMNS[table]
        if len(line["row"]) != len(columns):
            raise InputError(f"a row of {table} has {len(columns)} values, and this one has {len(line['row'])}.")
        return cls(name=line["name"], table=table, row=dict(zip(columns, map(_read_cell, line["row"]), strict=True)))


def _write_cell(value: object) -> object:
    return {"base64": base64.b64encode(value).decode()} if isinstance(value, bytes) else value


def _read_cell(cell: object) -> object:
    return base64.b64decode(cell["base64"], validate=True) if isinstance(cell, dict) else cell
