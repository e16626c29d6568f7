"""Records and their sources. Every query names its scope."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from .._core.errors import NotFoundError
from .._core.labels import Labels
from .._core.records import Record
from .._core.rows import Citation, RecordRow
from . import scopes
from .base import Tx, marks
from .scopes import ScopeRow

_SELECT = f"SELECT {', '.join(RecordRow._fields)} FROM records WHERE scope = ?"
_INSERT = f"INSERT INTO records ({', '.join(RecordRow._fields[:-1])}, changed) VALUES ({marks(len(RecordRow._fields))})"
_CITATION = ", ".join(Citation._fields)
_DERIVED = "kind <> 'episode' AND kind = ?"  # The first half lets the partial index serve.
_MESSAGES = "message_id IN ?? AND message_id IS NOT NULL AND session = ?"


class Captured(NamedTuple):
    seq: int
    message_id: str | None
    source: str
    digest: str


def _rows(tx: Tx, scope: int, condition: str, *params: object) -> list[RecordRow]:
    return [RecordRow._make(row) for row in tx.all(f"{_SELECT} AND {condition}", scope, *params)]


def insert(tx: Tx, head: ScopeRow, row: RecordRow) -> RecordRow:
    return row._replace(seq=tx.value(f"{_INSERT} RETURNING seq", *row[:-1], head.version))


def update(tx: Tx, head: ScopeRow, row: RecordRow, **columns: object) -> RecordRow:
    assignments = ", ".join(f"{column} = ?" for column in columns)
    sql = f"UPDATE records SET {assignments}, changed = ? WHERE scope = ? AND seq = ?"
    tx.run(sql, *columns.values(), head.version, head.id, row.seq)
    return RecordRow(**{**row._asdict(), **columns})


def get(tx: Tx, labels: Labels, record_id: str, now: int | None, *, lock: bool = False) -> tuple[ScopeRow, RecordRow]:
    """A record that has not expired by `now`, and its scope, locked for a write if asked."""
    head = scopes.find(tx, labels)
    head = scopes.lock_id(tx, head.id) if head and lock else head
    rows = _rows(tx, head.id, "id = ?", record_id) if head and isinstance(record_id, str) else []
    if head is None or not rows or (now is not None and rows[0].expired(now)):
        raise NotFoundError(
            f"This scope has no record {record_id!r}. Take the id from facts(), episodes() or recall()."
        )
    return head, rows[0]


def by_ids(tx: Tx, scope: int, ids: Iterable[str]) -> list[RecordRow]:
    return _rows(tx, scope, "id IN ??", list(ids))


def by_seqs(tx: Tx, scope: int, seqs: Iterable[int]) -> dict[int, RecordRow]:
    return {row.seq: row for row in _rows(tx, scope, "seq IN ??", list(seqs))}


def by_message_ids(tx: Tx, scope: int, session: str, ids: Iterable[str]) -> list[RecordRow]:
    """All versions of these messages, oldest first."""
    return sorted(_rows(tx, scope, _MESSAGES, list(ids), session), key=lambda row: row.seq)


def captured(tx: Tx, scope: int, session: str, ids: Iterable[str]) -> list[Captured]:
    """`by_message_ids`, with only what every turn of a graph needs."""
    sql = f"SELECT {', '.join(Captured._fields)} FROM records WHERE scope = ? AND {_MESSAGES}"
    return sorted(map(Captured._make, tx.all(sql, scope, list(ids), session)))


def digests(tx: Tx, scope: int, session: str) -> list[tuple[str, int]]:
    """The digest and time of each message of a session, in order of capture."""
    sql = "SELECT digest, at FROM records WHERE scope = ? AND session = ? AND kind = 'episode' ORDER BY seq"
    return tx.all(sql, scope, session)


def episodes(tx: Tx, scope: int, session: str | None = None) -> list[RecordRow]:
    """The current version of each message, in the order said."""
    narrow, params = ("", ()) if session is None else ("session = ? AND ", (session,))
    return _rows(tx, scope, f"{narrow}kind = 'episode' AND state <> 'superseded' ORDER BY at, seq", *params)


def episodes_after(tx: Tx, scope: int, session: str, seq: int, limit: int) -> list[RecordRow]:
    return _rows(tx, scope, "session = ? AND seq > ? AND kind = 'episode' ORDER BY seq LIMIT ?", session, seq, limit)


def last_said(tx: Tx, scope: int, session: str | None, before: int = 2**62) -> RecordRow | None:
    spoken = "kind = 'episode' AND source <> 'tool' AND state <> 'superseded'"
    rows = _rows(tx, scope, f"session = ? AND seq < ? AND {spoken} ORDER BY seq DESC LIMIT 1", session, before)
    return rows[0] if rows else None


def everything(tx: Tx, scope: int) -> list[RecordRow]:
    return _rows(tx, scope, "1 = 1 ORDER BY seq")


def of_session(tx: Tx, scope: int, session: str) -> list[RecordRow]:
    """A session's messages, in all their versions, and its summary."""
    return _rows(tx, scope, "session = ? AND kind <> 'fact' ORDER BY seq", session)


def from_speaker(tx: Tx, scope: int, speaker: str) -> list[RecordRow]:
    return _rows(tx, scope, "speaker = ? AND kind = 'episode'", speaker)


def exchange(tx: Tx, message: RecordRow) -> list[RecordRow]:
    """Every version of a message, each with the replies that follow it before the user speaks again."""
    rows, inside = [], False
    for row in of_session(tx, message.scope, message.session or ""):
        inside = row.message_id == message.message_id or (inside and row.source != "user")
        rows += [row] if inside and row.kind == "episode" else []
    return rows


def ageing(tx: Tx, scope: int, now: int, said_before: int) -> list[RecordRow]:
    return _rows(tx, scope, "(kind = 'fact' OR at <= ? OR expires_at <= ?) ORDER BY seq", said_before, now)


def unconsolidated(tx: Tx, scope: int, limit: int) -> list[RecordRow]:
    """The newest user messages that a queued job has yet to read."""
    queued = "SELECT name, watermark FROM jobs JOIN sessions s ON s.id = session WHERE jobs.scope = ? ORDER BY due DESC"
    unread = (
        "session = ? AND seq > ? AND kind = 'episode' AND source = 'user' AND state = 'live' ORDER BY seq DESC LIMIT ?"
    )
    rows: list[RecordRow] = []
    for session, watermark in tx.all(f"{queued} LIMIT ?", scope, limit):
        rows += _rows(tx, scope, unread, session, watermark, limit - len(rows)) if len(rows) < limit else []
    return rows


def facts(tx: Tx, scope: int) -> list[RecordRow]:
    """Every version of every fact, oldest first."""
    return sorted(_rows(tx, scope, _DERIVED, "fact"), key=lambda row: row.seq)


def facts_in(tx: Tx, scope: int, states: Sequence[str]) -> list[RecordRow]:
    return sorted(_rows(tx, scope, f"{_DERIVED} AND state IN ??", "fact", list(states)), key=lambda row: row.seq)


def standing_facts(tx: Tx, scope: int, categories: Sequence[str]) -> list[RecordRow]:
    """Live facts that are pinned, or are in one of these categories."""
    wanted = "state = 'live' AND (pinned = 1 OR category IN ??)"
    return _rows(tx, scope, f"{_DERIVED} AND {wanted}", "fact", list(categories))


def facts_on(tx: Tx, scope: int, entity: str, attributes: Sequence[str]) -> list[RecordRow]:
    return _rows(tx, scope, "attribute IN ?? AND attribute IS NOT NULL AND entity = ?", list(attributes), entity)


def facts_worded(tx: Tx, scope: int, entity: str, digest: str) -> list[RecordRow]:
    return _rows(tx, scope, "digest = ? AND lineage IS NOT NULL AND entity = ?", digest, entity)


def versions(tx: Tx, fact: RecordRow) -> list[RecordRow]:
    """A fact's versions, in the order in which they held."""
    return sorted(_rows(tx, fact.scope, "lineage = ?", fact.lineage), key=lambda row: (row.valid_from, row.seq))


def summaries(tx: Tx, scope: int) -> list[RecordRow]:
    return sorted(_rows(tx, scope, _DERIVED, "summary"), key=lambda row: (row.at, row.seq))


def summary_of(tx: Tx, scope: int, session: str) -> RecordRow | None:
    rows = _rows(tx, scope, f"{_DERIVED} AND session = ?", "summary", session)
    return rows[0] if rows else None


def last_summary(tx: Tx, scope: int, but_not: str) -> RecordRow | None:
    condition = f"{_DERIVED} AND state = 'live' AND session <> ? ORDER BY at DESC, turn DESC LIMIT 1"
    rows = _rows(tx, scope, condition, "summary", but_not)
    return rows[0] if rows else None


def last_seq(tx: Tx) -> int:
    return int(tx.value("SELECT max(seq) FROM records") or 0)


def delete(tx: Tx, head: ScopeRow, seqs: Sequence[int]) -> int:
    """Delete records with their pieces and sources, queue the change for Chroma, and count the pieces."""
    pieces = tx.run(
        "INSERT INTO outbox (scope, piece) SELECT ?, id FROM pieces WHERE record IN ??", head.id, list(seqs)
    )
    tx.run("DELETE FROM records WHERE scope = ? AND seq IN ??", head.id, list(seqs))
    return pieces


def add_citations(tx: Tx, citations: Iterable[Citation]) -> None:
    tx.many(f"INSERT INTO sources ({_CITATION}) VALUES ({marks(len(Citation._fields))})", citations)


def citations_of(tx: Tx, seqs: Iterable[int]) -> list[Citation]:
    sql = f"SELECT {_CITATION} FROM sources WHERE record IN ?? ORDER BY at, episode"
    return [Citation._make(row) for row in tx.all(sql, list(seqs))]


def citations_from(tx: Tx, episode_seqs: Iterable[int]) -> list[Citation]:
    return [
        Citation._make(row)
        for row in tx.all(f"SELECT {_CITATION} FROM sources WHERE episode IN ??", list(episode_seqs))
    ]


def replace_citations(tx: Tx, record: int, citations: Iterable[Citation]) -> None:
    tx.run("DELETE FROM sources WHERE record = ?", record)
    add_citations(tx, citations)


def publish(tx: Tx, head: ScopeRow, rows: Sequence[RecordRow]) -> list[Record]:
    """Rows as callers see them, with the ids of the messages behind each."""
    ids: dict[int, dict[str, None]] = defaultdict(dict)
    if derived := [row.seq for row in rows if row.kind != "episode"]:
        sql = (
            "SELECT record, message_id FROM sources WHERE record IN ?? AND message_id IS NOT NULL ORDER BY at, episode"
        )
        for record, message_id in tx.all(sql, derived):
            ids[record][message_id] = None
    return [row.public(head.labels, (row.message_id,) if row.message_id else tuple(ids[row.seq])) for row in rows]


def bury(tx: Tx, hashes: Iterable[str]) -> None:
    tx.many("INSERT INTO tombstones VALUES (?) ON CONFLICT DO NOTHING", [(value,) for value in hashes])


def buried(tx: Tx, hashes: Iterable[str]) -> set[str]:
    return set(tx.column("SELECT hash FROM tombstones WHERE hash IN ??", list(hashes)))


def counts(tx: Tx, scope: int, now: int) -> list[tuple[str, str, str | None, int]]:
    """How many records there are of each kind, state and outcome."""
    sql = (
        "SELECT kind, state, outcome, count(*) FROM records WHERE scope = ? AND (expires_at IS NULL OR expires_at > ?)"
    )
    return tx.all(f"{sql} GROUP BY kind, state, outcome", scope, now)


def unbury(tx: Tx, hashes: Sequence[str]) -> None:
    tx.run("DELETE FROM tombstones WHERE hash IN ??", list(hashes))


def ids_beginning(tx: Tx, scope: int, start: str) -> list[str]:
    return tx.column("SELECT id FROM records WHERE scope = ? AND id >= ? AND id < ? LIMIT 2", scope, start, start + "~")


def session_sizes(tx: Tx, scope: int) -> list[tuple[str, int, int]]:
    """Each session's name, number of messages and last time, the latest first."""
    current = "scope = ? AND kind = 'episode' AND state <> 'superseded'"
    sql = f"SELECT session, count(*), max(at) FROM records WHERE {current} GROUP BY session"
    return tx.all(f"{sql} ORDER BY 3 DESC, max(seq) DESC", scope)
