"""Pieces, their vectors, and the outbox that feeds Chroma."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from .base import Tx
from .scopes import ScopeRow

MAX_ATTEMPTS = 3
_JOINED = "FROM pieces p JOIN records r ON r.seq = p.record"
_UNEMBEDDED = (
    "SELECT p.id, r.scope, r.seq, CASE WHEN r.source <> 'tool' AND r.kind = 'episode' THEN r.speaker END, "
    f"p.start, p.stop {_JOINED} WHERE p.vector IS NULL AND p.attempts < {MAX_ATTEMPTS}"
)


class Piece(NamedTuple):
    start: int
    stop: int
    traits: int
    terms: bytes
    vector: bytes | None


class Unembedded(NamedTuple):
    id: int
    scope: int
    record: int
    text: str


class Change(NamedTuple):
    """An outbox entry. All but `id` and `piece` are None if the piece is gone."""

    id: int
    piece: int
    token: str | None
    kind: str | None
    vector: bytes | None


def insert(tx: Tx, record: int, pieces: Iterable[Piece]) -> None:
    sql = "INSERT INTO pieces (record, start, stop, traits, terms, vector) VALUES (?, ?, ?, ?, ?, ?)"
    tx.many(sql, [(record, *piece) for piece in pieces])


def drop(tx: Tx, head: ScopeRow, record: int) -> None:
    tx.run("INSERT INTO outbox (scope, piece) SELECT ?, id FROM pieces WHERE record = ?", head.id, record)
    tx.run("DELETE FROM pieces WHERE record = ?", record)


def changed_since(tx: Tx, scope: int, version: int, *, vectors: bool) -> list[Any]:
    """What a search table needs of the pieces whose records changed after a version, oldest first."""
    rows = tx.all(
        "SELECT p.id, p.record, p.start, p.stop, p.traits, r.kind, r.state, r.source, r.at, r.importance, "
        "r.expires_at, r.valid_from, r.valid_to, r.confirmed_at, r.used_at, r.turn, r.session, r.speaker, r.entity, "
        f"p.terms, length(p.vector), {'p.vector' if vectors else 'NULL'} {_JOINED} WHERE r.scope = ? AND r.changed > ?",
        scope,
        version,
    )
    return sorted(rows, key=lambda row: row[0])


def count(tx: Tx, scope: int) -> int:
    return int(tx.value(f"SELECT count(*) {_JOINED} WHERE r.scope = ?", scope))


def vectors(tx: Tx, ids: Sequence[int]) -> list[tuple[int, bytes]]:
    return tx.all("SELECT id, vector FROM pieces WHERE id IN ?? AND length(vector) > 0", list(ids))


def unembedded(tx: Tx, limit: int, ids: Sequence[int] | None = None) -> list[Unembedded]:
    narrow, params = ("", ()) if ids is None else (" AND p.id IN ??", (list(ids),))
    rows = tx.all(f"{_UNEMBEDDED}{narrow} ORDER BY p.id LIMIT ?", *params, limit)
    texts = dict(tx.all("SELECT seq, text FROM records WHERE seq IN ??", [row[2] for row in rows])) if rows else {}
    return [
        Unembedded(piece, scope, record, (f"{speaker}: " if speaker else "") + texts[record][start:stop])
        for piece, scope, record, speaker, start, stop in rows
    ]


def count_unembedded(tx: Tx, scope: int | None = None) -> int:
    narrow, params = ("", ()) if scope is None else (" AND r.scope + 0 = ?", (scope,))
    return int(tx.value(f"SELECT count(*) {_JOINED} WHERE p.vector IS NULL{narrow}", *params))


def count_refused(tx: Tx) -> int:
    return int(tx.value("SELECT count(*) FROM pieces WHERE vector IS NULL AND attempts >= ?", MAX_ATTEMPTS))


def set_vectors(tx: Tx, head: ScopeRow, embedded: Sequence[tuple[Unembedded, bytes]]) -> None:
    tx.many("UPDATE pieces SET vector = ? WHERE id = ?", [(vector, piece.id) for piece, vector in embedded])
    tx.many("INSERT INTO outbox (scope, piece) VALUES (?, ?)", [(head.id, piece.id) for piece, _ in embedded])
    tx.run("UPDATE records SET changed = ? WHERE seq IN ??", head.version, [piece.record for piece, _ in embedded])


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
    return [Change(*row) for row in rows]


def outbox_size(tx: Tx, at_most: int = 2**62) -> int:
    return int(tx.value("SELECT count(*) FROM (SELECT 1 FROM outbox LIMIT ?) AS waiting", at_most))


def outbox_of(tx: Tx, scope: int) -> list[int]:
    return tx.column("SELECT piece FROM outbox WHERE scope = ?", scope)


def clear_outbox(tx: Tx, ids: Sequence[int]) -> None:
    tx.run("DELETE FROM outbox WHERE id IN ??", list(ids))


def refill_outbox(tx: Tx) -> None:
    """Queue every vector, for a Chroma that starts empty."""
    tx.run("DELETE FROM outbox")
    tx.run(f"INSERT INTO outbox (scope, piece) SELECT r.scope, p.id {_JOINED} WHERE length(p.vector) > 0")


def count_embedded(tx: Tx) -> int:
    return int(tx.value("SELECT count(*) FROM pieces WHERE length(vector) > 0"))


def sample_indexed(tx: Tx, size: int) -> list[tuple[int, str, str, bytes]]:
    """The id, scope token, kind and vector of random pieces that Chroma should have."""
    indexed = "length(vector) > 0 AND id NOT IN (SELECT piece FROM outbox)"
    ids = tx.column(f"SELECT id FROM pieces WHERE {indexed} ORDER BY random() LIMIT ?", size)
    return tx.all(f"SELECT p.id, token, kind, vector {_JOINED} JOIN scopes s ON s.id = r.scope WHERE p.id IN ??", ids)
