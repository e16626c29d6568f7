"""Records as they are stored, and statements on their way to becoming facts."""

import json
import secrets
import uuid
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from .labels import Labels
from .records import Kind, Outcome, Record, Source, State
from .times import moment, optional_moment

NOTABLE = 0.9  # The importance of a message that corrects something, or says who the user is or how to answer.


def new_id() -> str:
    return secrets.token_hex(8)


def record_id() -> str:
    """A UUID, which is what tools written for other stores expect of a key."""
    return str(uuid.uuid4())


class RecordRow(NamedTuple):
    """A row of `records`. `seq` is the order of capture."""

    id: str
    scope: int
    kind: Kind
    text: str
    source: Source
    at: int
    state: State = "live"
    session: str | None = None
    speaker: str | None = None
    message_id: str | None = None
    digest: str | None = None
    importance: float = 0.5
    expires_at: int | None = None
    outcome: Outcome | None = None
    data: str | None = None
    entity: str | None = None
    attribute: str | None = None
    value: str | None = None
    category: str | None = None
    confidence: float | None = None
    single: int = 0
    pinned: int = 0
    lineage: str | None = None
    replaces: str | None = None
    valid_from: int | None = None
    valid_to: int | None = None
    confirmed_at: int | None = None
    faded_at: int | None = None
    turn: float | None = None
    used_at: int | None = None
    seq: int = 0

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

    def expired(self, now: int) -> bool:
        return self.expires_at is not None and self.expires_at <= now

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
        )


class Citation(NamedTuple):
    """A row of `sources`. It repeats the message's provenance, because a fact can outlive its message."""

    record: int
    episode: int | None
    quote: str
    source: Source
    speaker: str | None
    session: str | None
    message_id: str | None
    at: int
    extractor: str

    @classmethod
    def direct(cls, text: str, at: int, how: str) -> "Citation":
        return cls(0, None, text, "application", None, None, None, at, how)

    @classmethod
    def to(cls, message: RecordRow, quote: str, extractor: str, record: int = 0) -> "Citation":
        provenance = message.source, message.voice, message.session, message.message_id, message.at
        return cls(record, message.seq, quote, *provenance, extractor)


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
    retracts: bool = False
    correction: bool = False
    explicit: bool = False
    pinned: bool = False
    valid_from: int | None = None
    expires_at: int | None = None
    replaces: str | None = None
    same_as: str | None = None
    message: int | None = None
    data: dict[str, Any] = field(default_factory=dict)
