"""The values that the library returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal, get_args

from .display import Shown, flat_row
from .labels import Labels

Kind = Literal["episode", "summary", "fact", "lesson"]
Source = Literal["assistant", "tool", "user", "application"]
State = Literal[
    "live", "archived", "dormant", "disputed", "superseded", "retracted", "scheduled", "pending", "rejected"
]
Outcome = Literal["success", "failure"]

USUAL_KINDS: tuple[Kind, ...] = ("episode", "summary", "fact")  # Lessons are searched and counted only on demand.
KINDS: tuple[Kind, ...] = (*USUAL_KINDS, "lesson")
SOURCES: tuple[Source, ...] = ("assistant", "tool", "user", "application")  # in rising order of trust
STATES: tuple[State, ...] = get_args(State)  # The first three are those that a search finds.


def trust(source: Source) -> int:
    """A rank that is higher for a source that is trusted more."""
    return SOURCES.index(source)


@dataclass(frozen=True, slots=True, repr=False)
class Record(Shown):
    """One memory: a message (`"episode"`), a session's `"summary"`, a `"fact"` or a `"lesson"`."""

    id: str
    kind: Kind
    text: str
    source: Source
    session: str | None
    at: datetime
    message_ids: tuple[str, ...]
    scope: Labels
    state: State
    speaker: str | None
    importance: float
    expires_at: datetime | None
    entity: str | None
    attribute: str | None
    value: str | None
    category: str | None
    confidence: float | None
    pinned: bool
    valid_from: datetime | None
    valid_to: datetime | None
    confirmed_at: datetime | None
    outcome: Outcome | None
    data: Mapping[str, Any] = field(hash=False)
    metadata: Mapping[str, Any] = field(default_factory=dict, hash=False)

    def _rows(self) -> list[dict[str, Any]]:
        row: dict[str, Any] = {"id": self.id, "text": self.text}
        if self.kind == "fact":
            row |= {"attribute": self.attribute, "confidence": self.confidence}
        else:
            row |= {"session": self.session}
        if self.state == "pending":
            row |= {"reason": self.data.get("hold_reason")}
        state = "pinned" if self.pinned and self.state == "live" else self.state
        return [row | {"source": self.speaker or self.source, "state": state, "at": self.at}]

    def __repr__(self) -> str:
        return f"<Record {self.id} {self.state} {self.kind} {self.at:%Y-%m-%d} {self.source}: {self.text!r}>"


@dataclass(frozen=True, slots=True)
class Hit(Shown):
    """A record found by a search. `passage` is the part of a long text that matched best."""

    record: Record
    score: float
    parts: Mapping[str, float] = field(hash=False)
    passage: str

    def _rows(self) -> list[dict[str, Any]]:
        parts = {name: self.parts.get(name) for name in ("relevance", "recency", "importance")}
        return [{"id": self.record.id, "text": self.passage, "kind": self.record.kind, "score": self.score, **parts}]

    def _flat_rows(self) -> list[dict[str, Any]]:
        return [flat_row(self.record) | flat_row(self, without=["record"])]


@dataclass(frozen=True, slots=True)
class Context(Shown):
    """What an agent would be given: `text` renders the standing `brief` and the `hits` that passed the gate."""

    text: str
    brief: list[Record]
    hits: list[Hit]

    def _rows(self) -> list[dict[str, Any]]:
        standing = [{"given as": "brief", "text": record.text, "kind": record.kind} for record in self.brief]
        return standing + [
            {"given as": "hit", "text": hit.passage, "kind": hit.record.kind, "gate": hit.parts.get("gate")}
            for hit in self.hits
        ]

    def _flat_rows(self) -> list[dict[str, Any]]:
        standing = [{"given_as": "brief", **flat_row(record)} for record in self.brief]
        return standing + [{"given_as": "hit", **row} for hit in self.hits for row in hit._flat_rows()]


@dataclass(frozen=True, slots=True)
class Evidence(Shown):
    """One source of a record. `message` is None for a direct write, and once the message has been deleted."""

    quote: str
    source: Source
    speaker: str | None
    session: str | None
    message_id: str | None
    at: datetime
    extractor: str
    message: Record | None

    def _rows(self) -> list[dict[str, Any]]:
        return [{name: getattr(self, name) for name in ("quote", "source", "speaker", "session", "at", "extractor")}]

    def _flat_rows(self) -> list[dict[str, Any]]:
        return [flat_row(self, message=None if self.message is None else self.message.text)]


@dataclass(frozen=True, slots=True)
class Why(Shown):
    """A record and all that it rests on."""

    record: Record
    evidence: list[Evidence]

    def _rows(self) -> list[dict[str, Any]]:
        return [row for item in self.evidence for row in item._rows()]

    def _flat_rows(self) -> list[dict[str, Any]]:
        record = {"id": self.record.id, "text": self.record.text}
        return [record | row for item in self.evidence for row in item._flat_rows()]

    def __str__(self) -> str:
        lines = [f"{self.record.kind} {self.record.id}: {self.record.text!r}"]
        for item in self.evidence:
            place = "" if item.session is None else f" in session {item.session!r}"
            who = item.source if item.speaker is None else repr(item.speaker)
            lines.append(f"  {who}{place}, {item.at:%Y-%m-%d %H:%M}: {item.quote!r} (by {item.extractor})")
        return "\n".join(lines)


@dataclass(frozen=True, slots=True)
class Entity(Shown):
    """A person, project or company. `links` names those that are one fact away, and `Scope.forget` takes its `id`."""

    id: str
    name: str
    other_names: tuple[str, ...]
    facts: list[Record]
    links: tuple[str, ...]

    def _rows(self) -> list[dict[str, Any]]:
        names = {"name": self.name, "other names": ", ".join(self.other_names)}
        return [{"id": self.id, **names, "facts": len(self.facts), "links": ", ".join(self.links)}]

    def _flat_rows(self) -> list[dict[str, Any]]:
        return [flat_row(self, facts=len(self.facts))]


@dataclass(frozen=True, slots=True)
class Session(Shown):
    """A conversation: how many of its `messages` are held, and when the first and the last were said."""

    name: str
    messages: int
    first_at: datetime
    last_at: datetime

    def _rows(self) -> list[dict[str, Any]]:
        return [{"name": self.name, "messages": self.messages, "first": self.first_at, "last": self.last_at}]


@dataclass(frozen=True, slots=True)
class Conflict(Shown):
    """Two values of one attribute that neither trust nor order can decide between."""

    current: Record
    challenger: Record
    question: str

    def _rows(self) -> list[dict[str, Any]]:
        sides = {"current": self.current, "challenger": self.challenger}
        return [{"id": fact.id, "side": side, "text": fact.text, "at": fact.at} for side, fact in sides.items()]

    def _flat_rows(self) -> list[dict[str, Any]]:
        sides = {"current": self.current, "challenger": self.challenger}
        return [{"question": self.question, "side": side, **flat_row(fact)} for side, fact in sides.items()]


@dataclass(frozen=True, slots=True)
class Considered(Shown):
    """A record that an injection weighed. `verdict` is "brief", "kept", or the reason why it was left out."""

    id: str
    verdict: str
    score: float | None
    parts: Mapping[str, float] = field(hash=False)

    def _rows(self) -> list[dict[str, Any]]:
        return [{"id": self.id, "verdict": self.verdict, "score": self.score, "gate": self.parts.get("gate")}]


@dataclass(frozen=True, slots=True)
class Injection(Shown):
    """What one model request was given. Each version of a record has its own id, so the ids name versions.

    `brief_text` is the brief as it stood, and `hits_text` what was found for this message. `blocks` are all the
    recalled blocks in the request, in order, with those that stayed from earlier turns. `text` joins them.
    """

    id: str
    at: datetime
    session: str
    run: str | None
    message_id: str | None
    query: str
    brief_text: str
    hits_text: str
    kept: list[Considered]
    dropped: list[Considered]
    procedures: str | None
    blocks: tuple[str, ...] = ()

    def _rows(self) -> list[dict[str, Any]]:
        counts = {"kept": len(self.kept), "dropped": len(self.dropped)}
        return [{"id": self.id, "at": self.at, "session": self.session, "query": self.query, **counts}]

    def _flat_rows(self) -> list[dict[str, Any]]:
        return [flat_row(self, without=["blocks"], kept=len(self.kept), dropped=len(self.dropped), text=self.text)]

    @property
    def text(self) -> str:
        return "\n\n".join(self.blocks or filter(None, (self.brief_text, self.hits_text)))


@dataclass(frozen=True, slots=True)
class Event(Shown):
    """An entry of a scope's log: a refused fact, a merge, or a lifetime applied."""

    at: datetime
    action: str
    reason: str
    session: str | None
    record_id: str | None
    text: str

    def _rows(self) -> list[dict[str, Any]]:
        return [{name: getattr(self, name) for name in ("at", "action", "reason", "text")}]


@dataclass(frozen=True, slots=True)
class FailedJob:
    """A session whose consolidation has failed, or waits for a wrong API key to be mended. It is always tried again.

    `gave_up` means that it has failed `Policy.max_attempts` times, and is now tried only at the longest pause and when
    a memory opens. A provider's outage uses up no attempts. `flush()` tries at once either way.
    """

    id: int
    session: str
    attempts: int
    gave_up: bool
    error: str


@dataclass(frozen=True, slots=True)
class Stats(Shown):
    """A scope in numbers. `kinds`, `states` and `outcomes` count its records. A rate is None until it has data.

    `stale_rate` is the share of injected live facts that are unconfirmed for over `Policy.stale_after`, and
    `contradiction_rate` that of live facts in an open conflict. The other two come from `rate` and `review`.
    """

    kinds: dict[str, int]
    states: dict[str, dict[str, int]]
    outcomes: dict[str, int]
    sessions: int
    pending_jobs: int
    failed_jobs: list[FailedJob]
    unembedded: int
    model_calls: int
    input_tokens: int
    output_tokens: int
    stale_rate: float | None
    contradiction_rate: float | None
    retrieval_precision: float | None
    fact_accuracy: float | None


@dataclass(frozen=True, slots=True)
class Receipt(Shown):
    """What a deletion removed, whether its bytes have left the files yet, and what it could not reach.

    `forget` also says what went: `records` whole, and `passages` besides. Those are the sentences cut from messages
    that stay, and the messages that only a thread held. After a `dry_run`, all of it is still there.
    """

    removed: dict[str, int]
    purged: bool
    unreached: list[str]
    dry_run: bool = False
    records: list[Record] = field(default_factory=list)
    passages: list[str] = field(default_factory=list)

    def _rows(self) -> list[dict[str, Any]]:
        verb = "would remove" if self.dry_run else "removed"
        named: list[tuple[str, object]] = [(f"{verb}: {what}", count) for what, count in self.removed.items()]
        named += [(f"{verb} {record.kind}", record.text) for record in self.records]
        named += [(f"{verb} passage", passage) for passage in self.passages]
        named += [("purged", self.purged), *(("unreached", limit) for limit in self.unreached)]
        return [{"name": name, "value": value} for name, value in named]

    def _flat_rows(self) -> list[dict[str, Any]]:
        return [flat_row(self, records=[record.text for record in self.records])]


@dataclass(frozen=True, slots=True)
class Maintenance(Shown):
    """What applying the lifetimes changed or, in a dry run, would change."""

    dry_run: bool
    changes: dict[str, int]
