"""Records and their sources. Every query names its scope."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from operator import attrgetter
from typing import NamedTuple

from .._core import metadata
from .._core.entities import NAMING_ATTRIBUTES, Entities
from .._core.errors import NotFoundError
from .._core.filters import Filter
from .._core.labels import Labels
from .._core.records import Kind, Record, State
from .._core.rows import Citation, RecordRow
from .._core.wording import wording_digest
from . import scopes
from .base import Tx, marks
from .scopes import ScopeRow

# The columns that an insert writes. With `seq`, which the database gives, they are `RecordRow`'s fields in order.
_WRITTEN = (
    "id, scope, kind, text, source, at, state, session, speaker, message_id, digest, importance, expires_at, outcome, "
    "data, entity, attribute, value, category, confidence, single, pinned, lineage, replaces, valid_from, valid_to, "
    "confirmed_at, faded_at, turn, used_at, matters, ends_at, resumes, due, metadata"
)
# `Citation`'s, in order.
_CITATION = "record, episode, quote, source, speaker, session, message_id, at, extractor, metadata"
_SELECT = f"SELECT {_WRITTEN}, seq FROM records WHERE scope = ?"
_written_values = attrgetter(*_WRITTEN.split(", "))
_citation_values = attrgetter(*_CITATION.split(", "))
_in_capture_order = attrgetter("seq")

_AFTER_EVERY_RECORD = 2**62
_DERIVED = "kind <> 'episode' AND kind = ?"  # The first half lets the partial index serve.
_HELD = "state IN ('live', 'dormant')"


class Captured(NamedTuple):
    """Enough of a stored message to tell whether one that arrives is new, edited or the same."""

    seq: int
    message_id: str | None
    source: str
    digest: str


class Status(NamedTuple):
    """Enough of a record to tell whether it may still be shown."""

    id: str
    scope: int
    kind: Kind
    state: State
    metadata: str | None


def select(tx: Tx, scope_id: int, condition: str, *params: object) -> list[RecordRow]:
    return [RecordRow._make(row) for row in tx.all(f"{_SELECT} AND {condition}", scope_id, *params)]


def _first(tx: Tx, scope_id: int, condition: str, *params: object) -> RecordRow | None:
    rows = select(tx, scope_id, condition, *params)
    return rows[0] if rows else None


def insert(tx: Tx, scope: ScopeRow, row: RecordRow) -> RecordRow:
    """Store a row, and return it with its `seq`. `changed` tells the indexes which version of the scope wrote it."""
    values = (*_written_values(row), scope.version, _value_key(row.value))
    sql = f"INSERT INTO records ({_WRITTEN}, changed, value_key) VALUES ({marks(len(values))}) RETURNING seq"
    seq = tx.value(sql, *values)
    return row._replace(seq=seq)


def update(tx: Tx, scope: ScopeRow, row: RecordRow, **columns: object) -> RecordRow:
    updated = RecordRow(**{**row._asdict(), **columns})
    if "value" in columns:
        columns["value_key"] = _value_key(updated.value)
    assignments = ", ".join(f"{column} = ?" for column in columns)
    sql = f"UPDATE records SET {assignments}, changed = ? WHERE scope = ? AND seq = ?"
    tx.run(sql, *columns.values(), scope.version, scope.id, row.seq)
    return updated


def _value_key(value: str | None) -> str | None:
    return None if value is None else wording_digest(value)


def get(tx: Tx, labels: Labels, record_id: str, now: int | None, *, lock: bool = False) -> tuple[ScopeRow, RecordRow]:
    """A record that has not expired by `now`, and its scope, locked for a write if asked."""
    scope = scopes.find(tx, labels)
    if scope and lock:
        scope = scopes.lock_id(tx, scope.id)
    if scope is None or not isinstance(record_id, str):
        raise _not_found(record_id)
    row = _first(tx, scope.id, "id = ?", record_id)
    if row is None:
        raise _not_found(record_id)
    if now is not None and row.expired(now):
        raise _not_found(record_id)
    return scope, row


def _not_found(record_id: object) -> NotFoundError:
    return NotFoundError(f"This scope has no record {record_id!r}. Take the id from facts(), episodes() or recall().")


def by_ids(tx: Tx, scope_id: int, ids: Iterable[str]) -> list[RecordRow]:
    return select(tx, scope_id, "id IN ??", list(ids))


def statuses(tx: Tx, scope_id: int, ids: Iterable[str], now: int) -> list[Status]:
    """Of those of the records that have not expired."""
    sql = "SELECT id, scope, kind, state, metadata FROM records WHERE scope = ? AND id IN ??"
    rows = tx.all(f"{sql} AND (expires_at IS NULL OR expires_at > ?)", scope_id, list(ids), now)
    return list(map(Status._make, rows))


def by_seqs(tx: Tx, scope_id: int, seqs: Iterable[int]) -> dict[int, RecordRow]:
    return {row.seq: row for row in select(tx, scope_id, "seq IN ??", list(seqs))}


def cited_messages(tx: Tx, citations: Iterable[Citation]) -> dict[int, RecordRow]:
    """By `seq`. This alone names no scope: a personal scope's facts cite its projects' messages."""
    seqs = [citation.episode for citation in citations if citation.episode]
    rows = map(RecordRow._make, tx.all(f"SELECT {_WRITTEN}, seq FROM records WHERE seq IN ??", seqs))
    return {row.seq: row for row in rows}


def _with_message_ids(tx: Tx) -> str:
    return f"{tx.among('message_id')} AND message_id IS NOT NULL AND session = ?"


def _with_attributes(tx: Tx) -> str:
    return f"{tx.among('attribute')} AND attribute IS NOT NULL"


def by_message_ids(tx: Tx, scope_id: int, session: str, ids: Iterable[str]) -> list[RecordRow]:
    """All versions of these messages, oldest first."""
    return sorted(select(tx, scope_id, _with_message_ids(tx), list(ids), session), key=_in_capture_order)


def captured(tx: Tx, scope_id: int, session: str, ids: Iterable[str]) -> list[Captured]:
    """`by_message_ids`, with only what every turn of a graph needs."""
    sql = f"SELECT seq, message_id, source, digest FROM records WHERE scope = ? AND {_with_message_ids(tx)}"
    return sorted(map(Captured._make, tx.all(sql, scope_id, list(ids), session)))


def digests(tx: Tx, scope_id: int, session: str) -> list[tuple[str, int]]:
    """The digest and time of each message of a session, in order of capture."""
    sql = "SELECT digest, at FROM records WHERE scope = ? AND session = ? AND kind = 'episode' ORDER BY seq"
    return tx.all(sql, scope_id, session)


def episodes(tx: Tx, scope_id: int, session: str | None = None) -> list[RecordRow]:
    """The current version of each message, in the order said."""
    current = "kind = 'episode' AND state <> 'superseded' ORDER BY at, seq"
    if session is None:
        return select(tx, scope_id, current)
    return select(tx, scope_id, f"session = ? AND {current}", session)


def episodes_after(tx: Tx, scope_id: int, session: str, seq: int, limit: int) -> list[RecordRow]:
    params = (session, seq, limit)
    return select(tx, scope_id, "session = ? AND seq > ? AND kind = 'episode' ORDER BY seq LIMIT ?", *params)


def episodes_before(tx: Tx, scope_id: int, session: str, seq: int, limit: int) -> list[RecordRow]:
    """The last messages below a `seq`, in order of capture."""
    params = (session, seq, limit)
    return select(tx, scope_id, "session = ? AND seq < ? AND kind = 'episode' ORDER BY seq DESC LIMIT ?", *params)[::-1]


def last_said(tx: Tx, scope_id: int, session: str | None, before: int = _AFTER_EVERY_RECORD) -> RecordRow | None:
    """A session's last message, other than a tool's, with a `seq` below `before`."""
    spoken = "kind = 'episode' AND source <> 'tool' AND state <> 'superseded'"
    return _first(tx, scope_id, f"session = ? AND seq < ? AND {spoken} ORDER BY seq DESC LIMIT 1", session, before)


def last_messages(tx: Tx, scope_id: int, session: str, limit: int) -> list[RecordRow]:
    """What the user and the assistant last said in a session, the latest first."""
    spoken = "kind = 'episode' AND source <> 'tool' AND state <> 'superseded'"
    return select(tx, scope_id, f"session = ? AND {spoken} ORDER BY seq DESC LIMIT ?", session, limit)


def everything(tx: Tx, scope_id: int) -> list[RecordRow]:
    return select(tx, scope_id, "1 = 1 ORDER BY seq")


def of_session(tx: Tx, scope_id: int, session: str) -> list[RecordRow]:
    """A session's messages, in all their versions, and its summary."""
    return select(tx, scope_id, "session = ? AND kind <> 'fact' ORDER BY seq", session)


def from_speaker(tx: Tx, scope_id: int, speaker: str) -> list[RecordRow]:
    return select(tx, scope_id, "speaker = ? AND kind = 'episode'", speaker)


def unconsolidated(tx: Tx, scope_id: int, limit: int) -> list[RecordRow]:
    """The newest user messages that a queued job has yet to read."""
    queued = "SELECT name, watermark FROM jobs JOIN sessions s ON s.id = session WHERE jobs.scope = ? ORDER BY due DESC"
    unread = (
        "session = ? AND seq > ? AND kind = 'episode' AND source = 'user' AND state = 'live' ORDER BY seq DESC LIMIT ?"
    )
    rows: list[RecordRow] = []
    for session, watermark in tx.all(f"{queued} LIMIT ?", scope_id, limit):
        if len(rows) >= limit:
            break
        params = (session, watermark, limit - len(rows))
        rows += select(tx, scope_id, unread, *params)
    return rows


def facts(tx: Tx, scope_id: int) -> list[RecordRow]:
    """Every version of every fact, oldest first."""
    return sorted(select(tx, scope_id, _DERIVED, "fact"), key=_in_capture_order)


def facts_in(tx: Tx, scope_id: int, states: Sequence[str]) -> list[RecordRow]:
    return sorted(select(tx, scope_id, f"{_DERIVED} AND state IN ??", "fact", list(states)), key=_in_capture_order)


def lessons(tx: Tx, scope_id: int) -> list[RecordRow]:
    """In any state, oldest first."""
    return sorted(select(tx, scope_id, _DERIVED, "lesson"), key=_in_capture_order)


def unapproved(tx: Tx, scope_id: int) -> list[RecordRow]:
    """The pending and rejected records of any kind, oldest first."""
    return sorted(select(tx, scope_id, scopes.UNAPPROVED), key=_in_capture_order)


def next_to_change(tx: Tx, scope_id: int, now: int) -> RecordRow | None:
    """The first fact that is due to begin or end by itself. At one moment, what ends goes before what begins."""
    due = f"{scopes.TIMED} AND {scopes.CHANGES_AT} <= ?"
    return _first(tx, scope_id, f"{due} ORDER BY {scopes.CHANGES_AT}, state = 'scheduled', seq LIMIT 1", now)


def standing_facts(tx: Tx, scope_id: int, categories: Sequence[str]) -> list[RecordRow]:
    """Live facts that are pinned, or are in one of these categories."""
    wanted = "state = 'live' AND (pinned = 1 OR category IN ??)"
    return select(tx, scope_id, f"{_DERIVED} AND {wanted}", "fact", list(categories))


def facts_on(tx: Tx, scope_id: int, entities: list[str], attributes: Sequence[str]) -> list[RecordRow]:
    wanted = f"{_with_attributes(tx)} AND entity IN ??"
    return select(tx, scope_id, wanted, list(attributes), entities)


def naming_facts(tx: Tx, scope_id: int, attributes: Sequence[str]) -> list[RecordRow]:
    """The held facts that have data or one of these attributes, oldest first."""
    with_data = select(tx, scope_id, f"kind = 'fact' AND data IS NOT NULL AND {_HELD}")
    with_attribute = select(tx, scope_id, f"{_with_attributes(tx)} AND {_HELD}", list(attributes))
    return sorted({*with_data, *with_attribute}, key=_in_capture_order)


def named_entities(tx: Tx, scope_id: int) -> Entities:
    """Enough to tell which names mean one entity. They hold only the facts that name them."""
    return Entities(naming_facts(tx, scope_id, NAMING_ATTRIBUTES))


def facts_about_others(tx: Tx, scope_id: int, attributes: Sequence[str]) -> list[RecordRow]:
    """The held facts that are not about the user, or have one of these attributes, oldest first."""
    wanted = f"{_DERIVED} AND {_HELD} AND (entity <> 'user' OR attribute IN ??)"
    return sorted(select(tx, scope_id, wanted, "fact", list(attributes)), key=_in_capture_order)


def open_items(tx: Tx, scope_id: int) -> list[RecordRow]:
    """The facts on what is left to do, the latest first."""
    wanted = f"{_DERIVED} AND state = 'live' AND category = 'open' ORDER BY confirmed_at DESC"
    return select(tx, scope_id, wanted, "fact")


def last_message_time(tx: Tx, scope_id: int) -> int:
    """When the scope's last consolidated message was said, or 0. Each session's summary has the time of its last."""
    return int(tx.value(f"SELECT max(at) FROM records WHERE scope = ? AND {_DERIVED}", scope_id, "summary") or 0)


def has_entity(tx: Tx, scope_id: int, entity: str) -> bool:
    return _first(tx, scope_id, f"{_DERIVED} AND entity = ? LIMIT 1", "fact", entity) is not None


def facts_worded(tx: Tx, scope_id: int, entity: str, digest: str) -> list[RecordRow]:
    return select(tx, scope_id, "digest = ? AND lineage IS NOT NULL AND entity = ?", digest, entity)


def versions(tx: Tx, fact: RecordRow) -> list[RecordRow]:
    """A fact's versions, in the order in which they held."""
    return sorted(select(tx, fact.scope, "lineage = ?", fact.lineage), key=lambda row: (row.valid_from, row.seq))


def summaries(tx: Tx, scope_id: int) -> list[RecordRow]:
    return sorted(select(tx, scope_id, _DERIVED, "summary"), key=lambda row: (row.at, row.seq))


def summary_of(tx: Tx, scope_id: int, session: str) -> RecordRow | None:
    return _first(tx, scope_id, f"{_DERIVED} AND session = ?", "summary", session)


def last_summary(tx: Tx, scope_id: int, but_not: str, where: Filter | None = None) -> RecordRow | None:
    """The latest live summary that passes the filter, of any session but the one named."""
    condition = f"{_DERIVED} AND state = 'live' AND session <> ? ORDER BY at DESC, turn DESC"
    latest = select(tx, scope_id, condition if where else f"{condition} LIMIT 1", "summary", but_not)
    return next((summary for summary in latest if summary.passes(where)), None)


def last_seq(tx: Tx) -> int:
    return int(tx.value("SELECT max(seq) FROM records") or 0)


def delete(tx: Tx, scope: ScopeRow, seqs: Sequence[int]) -> int:
    """Delete records with their pieces and sources, queue the change for Chroma, and count the pieces."""
    pieces = tx.run(
        "INSERT INTO outbox (scope, piece) SELECT ?, id FROM pieces WHERE record IN ??", scope.id, list(seqs)
    )
    tx.run("DELETE FROM records WHERE scope = ? AND seq IN ??", scope.id, list(seqs))
    return pieces


def add_citations(tx: Tx, citations: Iterable[Citation]) -> None:
    """Add sources to records, which inherit their metadata."""
    added = list(citations)
    values = marks(len(Citation._fields))
    tx.many(f"INSERT INTO sources ({_CITATION}) VALUES ({values})", map(_citation_values, added))
    for record in {citation.record for citation in added}:
        inherit_metadata(tx, record)


def inherit_metadata(tx: Tx, record: int) -> None:
    """It is worked out anew from all sources, so that a forgotten message takes its metadata along."""
    sql = "SELECT metadata FROM sources WHERE record = ? GROUP BY metadata ORDER BY max(at), max(coalesce(episode, 0))"
    inherited = metadata.combined(tx.column(sql, record))
    version = "(SELECT version FROM scopes WHERE scopes.id = records.scope)"
    sql = f"UPDATE records SET metadata = ?, changed = {version} WHERE seq = ? AND coalesce(metadata, '') <> ?"
    tx.run(sql, inherited, record, inherited or "")


def citations_of(tx: Tx, seqs: Iterable[int]) -> list[Citation]:
    sql = f"SELECT {_CITATION} FROM sources WHERE record IN ?? ORDER BY at, episode"
    return [Citation._make(row) for row in tx.all(sql, list(seqs))]


def citations_from(tx: Tx, episode_seqs: Iterable[int]) -> list[Citation]:
    """The citations that quote these messages."""
    sql = f"SELECT {_CITATION} FROM sources WHERE episode IN ??"
    return [Citation._make(row) for row in tx.all(sql, list(episode_seqs))]


def replace_citations(tx: Tx, record: int, citations: Iterable[Citation]) -> None:
    tx.run("DELETE FROM sources WHERE record = ?", record)
    add_citations(tx, citations)


def publish(tx: Tx, scope: ScopeRow, rows: Sequence[RecordRow]) -> list[Record]:
    """Rows as callers see them, with the ids of the messages behind each."""
    cited = _cited_message_ids(tx, [row.seq for row in rows if row.kind != "episode"])
    published = []
    for row in rows:
        message_ids = (row.message_id,) if row.message_id else cited.get(row.seq, ())
        published.append(row.public(scope.labels, message_ids))
    return published


def _cited_message_ids(tx: Tx, seqs: list[int]) -> dict[int, tuple[str, ...]]:
    """For each of these records, the messages that it cites: once each, in the order said."""
    if not seqs:
        return {}
    sql = "SELECT record, message_id FROM sources WHERE record IN ?? AND message_id IS NOT NULL ORDER BY at, episode"
    cited = defaultdict(list)
    for seq, message_id in tx.all(sql, seqs):
        cited[seq].append(message_id)
    return {seq: tuple(dict.fromkeys(message_ids)) for seq, message_ids in cited.items()}


def bury(tx: Tx, hashes: Iterable[str]) -> None:
    """Leave tombstones, which keep forgotten messages from being captured again."""
    tx.many("INSERT INTO tombstones VALUES (?) ON CONFLICT DO NOTHING", [(value,) for value in hashes])


def buried(tx: Tx, hashes: Iterable[str]) -> set[str]:
    """Those of the hashes that have a tombstone."""
    return set(tx.column("SELECT hash FROM tombstones WHERE hash IN ??", list(hashes)))


def counts(tx: Tx, scope_id: int, now: int) -> list[tuple[str, str, str | None, int]]:
    """How many records there are of each kind, state and outcome."""
    sql = (
        "SELECT kind, state, outcome, count(*) FROM records WHERE scope = ? AND (expires_at IS NULL OR expires_at > ?)"
    )
    return tx.all(f"{sql} GROUP BY kind, state, outcome", scope_id, now)


def unbury(tx: Tx, hashes: Sequence[str]) -> None:
    tx.run("DELETE FROM tombstones WHERE hash IN ??", list(hashes))


def ids_beginning(tx: Tx, scope_id: int, start: str) -> list[str]:
    """Up to two ids that begin so, which is enough to tell whether an abbreviation is ambiguous."""
    end = start + "~"  # It sorts after every character of an id.
    return tx.column("SELECT id FROM records WHERE scope = ? AND id >= ? AND id < ? LIMIT 2", scope_id, start, end)
