"""Records as they are stored, and statements on their way to becoming facts."""

import json
import secrets
import uuid
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from . import metadata as metadata_column
from .filters import Filter
from .labels import Labels
from .records import Kind, Outcome, Record, Source, State
from .times import moment, optional_moment

NOTE_SPEAKER = "note"  # Of an episode that an assistant saved through MCP.
NOTABLE = 0.9  # The importance of a message that corrects something, or says who the user is or how to answer.
_NOT_STORED = 0  # In place of the `seq` of a record that has none yet.


def new_id() -> str:
    return secrets.token_hex(8)


def record_id() -> str:
    """A UUID, which is what tools written for other stores expect of a key."""
    return str(uuid.uuid4())


def turn_after(seq: int) -> float:
    """The place in the order of capture of something done after the record `seq`, and before the next one."""
    return seq + 0.5


class RecordRow(NamedTuple):
    """A row of `records`. `seq` is the order of capture."""

    id: str
    scope: int
    kind: Kind
    text: str
    source: Source
    at: int  # Like every time here, in microseconds since 1970.
    state: State = "live"
    session: str | None = None
    speaker: str | None = None
    message_id: str | None = None
    digest: str | None = None
    importance: float = 0.5
    expires_at: int | None = None
    outcome: Outcome | None = None
    data: str | None = None  # JSON, which `details` reads.
    entity: str | None = None
    attribute: str | None = None
    value: str | None = None
    category: str | None = None
    confidence: float | None = None
    single: int = 0  # 1 if the attribute holds one value at a time.
    pinned: int = 0
    lineage: str | None = None  # Shared by all versions of a fact: the id of the first.
    replaces: str | None = None
    valid_from: int | None = None
    valid_to: int | None = None
    confirmed_at: int | None = None
    faded_at: int | None = None
    turn: float | None = None  # The `seq` of the last message behind it, or a `turn_after` if it has none.
    used_at: int | None = None
    matters: str | None = None  # A short line on when it matters. It is searched, and never shown.
    ends_at: int | None = None  # When a fact ends by itself.
    resumes: str | None = None  # The id of the fact that holds again then.
    due: int | None = None  # When a plan's date has passed.
    metadata: str | None = None  # See `_core.metadata`. What has sources takes it from them.
    seq: int = _NOT_STORED

    @property
    def details(self) -> dict[str, Any]:
        return json.loads(self.data) if self.data else {}

    @property
    def voice(self) -> str | None:
        """The speaker, unless an import named them as the scope's own user."""
        return None if self.data and self.details.get("own") else self.speaker

    @property
    def is_notable(self) -> bool:
        """Whether a message corrects something, or says who the user is or how to answer."""
        return self.importance >= NOTABLE

    @property
    def is_note(self) -> bool:
        """Whether an assistant in another program saved this on purpose, and on its own word."""
        return self.kind == "episode" and self.source == "assistant" and self.speaker == NOTE_SPEAKER

    def expired(self, now: int) -> bool:
        return self.expires_at is not None and self.expires_at <= now

    def passes(self, where: Filter | None) -> bool:
        return metadata_column.passes(where, self.kind, self.metadata)

    def is_current(self, now: int) -> bool:
        """Whether a message has been neither edited away nor outlived."""
        return self.state != "superseded" and not self.expired(now)

    def public(self, scope: Labels, message_ids: tuple[str, ...]) -> Record:
        return Record(
            id=self.id,
            kind=self.kind,
            text=self.text,
            source=self.source,
            session=self.session,
            at=moment(self.at),
            message_ids=message_ids,
            scope=scope,
            state=self.state,
            speaker=self.speaker,
            importance=self.importance,
            expires_at=optional_moment(self.expires_at),
            entity=self.entity,
            attribute=self.attribute,
            value=self.value,
            category=self.category,
            confidence=self.confidence,
            pinned=bool(self.pinned),
            valid_from=optional_moment(self.valid_from),
            valid_to=optional_moment(self.valid_to),
            confirmed_at=optional_moment(self.confirmed_at),
            outcome=self.outcome,
            data=self.details,
            metadata=metadata_column.shown(self.kind, self.metadata),
        )


class Citation(NamedTuple):
    """A row of `sources`. It repeats the message's provenance, because a fact can outlive its message."""

    record: int  # The `seq` of the fact or summary.
    episode: int | None  # The `seq` of the message, if there is one.
    quote: str
    source: Source
    speaker: str | None
    session: str | None
    message_id: str | None
    at: int
    extractor: str
    metadata: str | None = None

    @classmethod
    def direct(cls, text: str, at: int, how: str) -> "Citation":
        """The source of a fact that the application wrote, with no message behind it."""
        return cls(
            record=_NOT_STORED,
            episode=None,
            quote=text,
            source="application",
            speaker=None,
            session=None,
            message_id=None,
            at=at,
            extractor=how,
        )

    @classmethod
    def to(cls, message: RecordRow, quote: str, extractor: str, record: int = _NOT_STORED) -> "Citation":
        return cls(
            record=record,
            episode=message.seq,
            quote=quote,
            source=message.source,
            speaker=message.voice,
            session=message.session,
            message_id=message.message_id,
            at=message.at,
            extractor=extractor,
            metadata=message.metadata,
        )


@dataclass(slots=True)
class Claim:
    """What an extractor proposes. `replaces` and `same_as` hold ids of facts that it was shown."""

    text: str
    quote: str
    attribute: str | None = None
    value: str | None = None
    entity: str = "user"
    category: str = "other"
    single: bool = False
    confidence: float = 0.8
    importance: float = 0.5
    retracts: bool = False  # It says that the value no longer holds.
    correction: bool = False  # It is meant to overrule what was known.
    explicit: bool = False  # The user asked for it to be remembered or corrected.
    is_collective: bool = False  # It was said of "us" or of a thing, and so may be true only of the work at hand.
    pinned: bool = False
    valid_from: int | None = None  # If it lies ahead, the claim takes effect then.
    valid_until: int | None = None  # The end of a temporary state. What it displaced then holds again.
    due: int | None = None  # The end of the day or period for which something is planned.
    hold_reason: str | None = None  # Why it must wait for approval, if it must.
    expires_at: int | None = None
    replaces: str | None = None
    same_as: str | None = None
    message: int | None = None  # The `seq` of the message in which a model says it found the quote.
    matters: str | None = None
    data: dict[str, Any] = field(default_factory=dict)
