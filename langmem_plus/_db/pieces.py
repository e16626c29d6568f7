"""Pieces, their vectors, and the outbox that feeds Chroma."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from .base import Tx
from .scopes import ScopeRow

MAX_ATTEMPTS = 3
_JOINED = "FROM pieces p JOIN records r ON r.seq = p.record"
_NO_LIMIT = 2**62
KEYWORD_ONLY = b""  # In place of a vector. None stands for one that is still to come.


class Span(NamedTuple):
    """Characters `start` to `stop` of a record's text."""

    start: int
    stop: int


class Piece(NamedTuple):
    start: int
    stop: int
    traits: int
    terms: bytes
    vector: bytes | None

    @property
    def span(self) -> Span:
        return Span(self.start, self.stop)


class StoredPiece(NamedTuple):
    id: int
    analyser: int
    piece: Piece


class Unembedded(NamedTuple):
    id: int
    scope_id: int
    record: int
    analyser: int
    span: Span


class Outdated(NamedTuple):
    """A record whose pieces an older analyser made."""

    analyser: int
    record: int
    scope_id: int


class Indexed(NamedTuple):
    """A piece as Chroma knows it. `token` is its scope's."""

    id: int
    token: str
    kind: str
    vector: bytes


class Change(NamedTuple):
    """An outbox entry. `indexed` is what Chroma should hold for the piece, or None if it should hold nothing."""

    id: int
    piece: int
    indexed: Indexed | None


def insert(tx: Tx, record: int, pieces: Iterable[Piece], *, analyser: int) -> None:
    sql = "INSERT INTO pieces (record, analyser, start, stop, traits, terms, vector) VALUES (?, ?, ?, ?, ?, ?, ?)"
    tx.many(sql, [(record, analyser, *piece) for piece in pieces])


def drop(tx: Tx, scope: ScopeRow, record: int) -> None:
    tx.run("INSERT INTO outbox (scope, piece) SELECT ?, id FROM pieces WHERE record = ?", scope.id, record)
    tx.run("DELETE FROM pieces WHERE record = ?", record)


def replace(tx: Tx, scope: ScopeRow, record: int, pieces: Iterable[Piece], *, analyser: int) -> None:
    """Give a record other pieces, which may come with vectors, and let Chroma and the search tables know."""
    drop(tx, scope, record)
    insert(tx, record, pieces, analyser=analyser)
    embedded = "SELECT ?, id FROM pieces WHERE record = ? AND length(vector) > 0"
    tx.run(f"INSERT INTO outbox (scope, piece) {embedded}", scope.id, record)
    tx.run("UPDATE records SET changed = ? WHERE seq = ?", scope.version, record)


def of_record(tx: Tx, record: int) -> list[StoredPiece]:
    rows = tx.all("SELECT id, analyser, start, stop, traits, terms, vector FROM pieces WHERE record = ?", record)
    stored = [StoredPiece(piece_id, analyser, Piece(*columns)) for piece_id, analyser, *columns in rows]
    return sorted(stored, key=lambda piece: piece.id)


def outdated(tx: Tx, analyser: int, *, after: Outdated | None, limit: int) -> list[Outdated]:
    """The records of the next `limit` pieces that an analyser older than this one made."""
    position = (after.analyser, after.record) if after else (0, 0)
    sql = (
        "SELECT analyser, record, (SELECT scope FROM records WHERE seq = record) FROM pieces "
        "WHERE analyser < ? AND (analyser, record) > (?, ?) ORDER BY analyser, record LIMIT ?"
    )
    return sorted({Outdated(*row) for row in tx.all(sql, analyser, *position, limit)})


def count_outdated(tx: Tx, analyser: int) -> int:
    """How many records an analyser older than this one indexed."""
    return int(tx.value("SELECT count(DISTINCT record) FROM pieces WHERE analyser < ?", analyser))


def set_analyser(tx: Tx, record: int, analyser: int) -> None:
    tx.run("UPDATE pieces SET analyser = ? WHERE record = ?", analyser, record)


def changed_since(tx: Tx, scope_id: int, version: int, *, vectors: bool) -> list[Any]:
    """What a search table needs of the pieces whose records changed after a version, oldest first."""
    rows = tx.all(
        "SELECT p.id, p.record, p.start, p.stop, p.traits, r.kind, r.state, r.source, r.at, r.importance, "
        "r.expires_at, r.valid_from, r.valid_to, r.confirmed_at, r.used_at, r.turn, r.session, r.speaker, r.entity, "
        f"r.metadata, p.terms, length(p.vector), {'p.vector' if vectors else 'NULL'} {_JOINED} "
        "WHERE r.scope = ? AND r.changed > ?",
        scope_id,
        version,
    )
    return sorted(rows, key=lambda row: row[0])


def count(tx: Tx, scope_id: int) -> int:
    return int(tx.value(f"SELECT count(*) {_JOINED} WHERE r.scope = ?", scope_id))


def vectors(tx: Tx, ids: Sequence[int]) -> list[tuple[int, bytes]]:
    return tx.all("SELECT id, vector FROM pieces WHERE id IN ?? AND length(vector) > 0", list(ids))


def unembedded(tx: Tx, limit: int, ids: Sequence[int] | None = None) -> list[Unembedded]:
    """The oldest pieces that wait for a vector, of those with these `ids` if any are given."""
    sql = f"SELECT p.id, r.scope, r.seq, p.analyser, p.start, p.stop {_JOINED} "
    sql += f"WHERE p.vector IS NULL AND p.attempts < {MAX_ATTEMPTS}"
    if ids is None:
        rows = tx.all(f"{sql} ORDER BY p.id LIMIT ?", limit)
    else:
        rows = tx.all(f"{sql} AND p.id IN ?? ORDER BY p.id LIMIT ?", list(ids), limit)
    return [
        Unembedded(id=piece_id, scope_id=scope_id, record=record, analyser=analyser, span=Span(start, stop))
        for piece_id, scope_id, record, analyser, start, stop in rows
    ]


def count_unembedded(tx: Tx, scope_id: int | None = None) -> int:
    sql = f"SELECT count(*) {_JOINED} WHERE p.vector IS NULL"
    if scope_id is None:
        return int(tx.value(sql))
    # The `+ 0` makes the planner start from the few unembedded pieces, and not from all the scope's records.
    return int(tx.value(f"{sql} AND r.scope + 0 = ?", scope_id))


def count_refused(tx: Tx) -> int:
    return int(tx.value("SELECT count(*) FROM pieces WHERE vector IS NULL AND attempts >= ?", MAX_ATTEMPTS))


def set_vectors(tx: Tx, scope: ScopeRow, embedded: Sequence[tuple[Unembedded, bytes]]) -> None:
    tx.many("UPDATE pieces SET vector = ? WHERE id = ?", [(vector, piece.id) for piece, vector in embedded])
    tx.many("INSERT INTO outbox (scope, piece) VALUES (?, ?)", [(scope.id, piece.id) for piece, _ in embedded])
    tx.run("UPDATE records SET changed = ? WHERE seq IN ??", scope.version, [piece.record for piece, _ in embedded])


def note_failure(tx: Tx, ids: Sequence[int]) -> None:
    tx.run("UPDATE pieces SET attempts = attempts + 1 WHERE id IN ??", list(ids))


def forgive_failures(tx: Tx) -> None:
    tx.run("UPDATE pieces SET attempts = 0 WHERE vector IS NULL AND attempts > 0")


def clear_vectors(tx: Tx) -> None:
    tx.run("UPDATE scopes SET version = version + 1, epoch = epoch + 1")
    tx.run("UPDATE pieces SET vector = NULL, attempts = 0 WHERE length(vector) > 0")


def outbox(tx: Tx, limit: int) -> list[Change]:
    rows = tx.all(
        "SELECT o.id, o.piece, s.token, r.kind, p.vector FROM outbox o LEFT JOIN pieces p ON p.id = o.piece "
        "LEFT JOIN records r ON r.seq = p.record LEFT JOIN scopes s ON s.id = r.scope ORDER BY o.id LIMIT ?",
        limit,
    )
    changes = []
    for change_id, piece_id, token, kind, vector in rows:
        indexed = Indexed(id=piece_id, token=token, kind=kind, vector=vector) if vector else None
        changes.append(Change(id=change_id, piece=piece_id, indexed=indexed))
    return changes


def outbox_size(tx: Tx, at_most: int = _NO_LIMIT) -> int:
    return int(tx.value("SELECT count(*) FROM (SELECT 1 FROM outbox LIMIT ?) AS waiting", at_most))


def outbox_of(tx: Tx, scope_id: int) -> list[int]:
    return tx.column("SELECT piece FROM outbox WHERE scope = ?", scope_id)


def clear_outbox(tx: Tx, ids: Sequence[int]) -> None:
    tx.run("DELETE FROM outbox WHERE id IN ??", list(ids))


def empty_outbox(tx: Tx) -> None:
    tx.run("DELETE FROM outbox")


def refill_outbox(tx: Tx) -> None:
    """Queue every vector, for a Chroma that starts empty."""
    empty_outbox(tx)
    tx.run(f"INSERT INTO outbox (scope, piece) SELECT r.scope, p.id {_JOINED} WHERE length(p.vector) > 0")


def count_embedded(tx: Tx) -> int:
    return int(tx.value("SELECT count(*) FROM pieces WHERE length(vector) > 0"))


def sample_indexed(tx: Tx, size: int) -> list[Indexed]:
    """Random pieces that Chroma should have."""
    indexed = "length(vector) > 0 AND id NOT IN (SELECT piece FROM outbox)"
    ids = tx.column(f"SELECT id FROM pieces WHERE {indexed} ORDER BY random() LIMIT ?", size)
    sql = f"SELECT p.id, token, kind, vector {_JOINED} JOIN scopes s ON s.id = r.scope WHERE p.id IN ??"
    return [Indexed(*row) for row in tx.all(sql, ids)]
