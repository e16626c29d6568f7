"""Bringing records that an older analyser indexed up to date, a few at a time.

Each piece names its analyser, so the database alone says what is left: a kill loses at most one batch. A record's
pieces are swapped in one transaction, with their vectors, so a search finds either the old ones or the new.
"""

import threading
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from .._core.process import PerProcess
from .._core.rows import RecordRow
from .._db import pieces, records, scopes
from .._db.base import Database, Tx
from .._db.pieces import Outdated, Piece, StoredPiece
from .._db.scopes import ScopeRow
from .._index import analyser
from .vectors import Embedded, Vectors

_BATCH_PIECES = 64


@dataclass(frozen=True, kw_only=True)
class _Swap:
    """One record's stored pieces, and those that are to take their place."""

    record: RecordRow
    old: list[StoredPiece]
    new: list[Piece]

    def texts_to_embed(self) -> list[str]:
        """What must be embedded before the swap, lest semantic search lose sight of a passage.

        That is nothing if every old vector lives on, as when there are none. The usual backlog then does the rest.
        """
        held = self._old_vectors()
        wanted = [self._text(piece) for piece in self.new if piece.vector is None]
        if held.keys() <= set(wanted):
            return []
        return [text for text in wanted if text not in held]

    def with_vectors(self, fresh: Mapping[str, bytes]) -> list[Piece]:
        """The new pieces, each with the old or fresh vector for its text if there is one."""
        known = {**fresh, **self._old_vectors()}
        filled = []
        for piece in self.new:
            vector = known.get(self._text(piece)) if piece.vector is None else piece.vector
            filled.append(piece._replace(vector=vector))
        return filled

    def _old_vectors(self) -> dict[str, bytes]:
        return {
            analyser.embedded_text(self.record, stored.piece.span, version=stored.analyser): stored.piece.vector
            for stored in self.old
            if stored.piece.vector
        }

    def _text(self, piece: Piece) -> str:
        return analyser.embedded_text(self.record, piece.span, version=analyser.ANALYSER_VERSION)


@dataclass(kw_only=True)
class Pass:
    """One walk over the outdated records. It moves on past those that it has to leave, and so comes to an end."""

    last: Outdated | None = None
    left_behind: int = 0  # Records that keep their old pieces, for want of new vectors.


@dataclass(frozen=True, kw_only=True)
class Reindexer:
    """Re-indexes upwards only: what a newer analyser made is not outdated."""

    db: Database
    vectors: Vectors
    _turn: PerProcess[threading.Lock] = field(init=False, default_factory=lambda: PerProcess(threading.Lock))

    def is_needed(self) -> bool:
        """Whether any record is outdated, by one look-up in an index."""
        with self.db.read(snapshot=False) as tx:
            return bool(pieces.outdated(tx, analyser.ANALYSER_VERSION, after=None, limit=1))

    def advance(self, walk: Pass) -> bool:
        """Do the next batch of a pass, or return False at its end.

        Raises ModelError if the embedder is down and is needed. The batch is then still to do.
        """
        with self._turn.get():  # Only so that a flush and the worker don't embed the same texts.
            with self.db.read() as tx:
                batch = pieces.outdated(tx, analyser.ANALYSER_VERSION, after=walk.last, limit=_BATCH_PIECES)
                swaps = _plan(tx, batch)
            if not batch:
                return False
            texts = [text for swap in swaps for text in swap.texts_to_embed()]
            embedded = self.vectors.embed_texts(texts)
            walk.left_behind += self._commit(swaps, embedded)
            walk.last = batch[-1]
            return True

    def _commit(self, swaps: Sequence[_Swap], embedded: Embedded) -> int:
        """Make the swaps that have their vectors, and count the others."""
        ready_by_scope = defaultdict(list)
        left_behind = 0
        for swap in swaps:
            if embedded.vectors.keys() >= set(swap.texts_to_embed()):
                ready_by_scope[swap.record.scope].append(swap)
            else:
                left_behind += 1
        if not ready_by_scope:
            return left_behind
        with self.db.write() as tx:
            self.vectors.hold_edition(tx, embedded)
            for scope_id in sorted(ready_by_scope):  # Locks are always taken in this order.
                if scope := scopes.lock_id(tx, scope_id):
                    for swap in ready_by_scope[scope_id]:
                        _replace_pieces(tx, scope, swap, embedded.vectors)
        return left_behind


def _plan(tx: Tx, batch: Sequence[Outdated]) -> list[_Swap]:
    seqs_by_scope = defaultdict(set)
    for outdated in batch:
        seqs_by_scope[outdated.scope_id].add(outdated.record)
    swaps = []
    for scope_id, seqs in seqs_by_scope.items():
        rows = records.by_seqs(tx, scope_id, seqs)
        for seq in sorted(rows):
            swaps.append(_Swap(record=rows[seq], old=pieces.of_record(tx, seq), new=analyser.analyse(rows[seq])))
    return swaps


def _replace_pieces(tx: Tx, scope: ScopeRow, swap: _Swap, fresh: Mapping[str, bytes]) -> None:
    seq = swap.record.seq
    if pieces.of_record(tx, seq) != swap.old:
        # It was deleted, rewritten, embedded or re-indexed meanwhile. If it is still outdated, the next pass has it.
        return
    new = swap.with_vectors(fresh)
    if new == [stored.piece for stored in swap.old]:
        # The same ids stay, which spares Chroma and every process's search table.
        pieces.set_analyser(tx, seq, analyser.ANALYSER_VERSION)
    else:
        pieces.replace(tx, scope, seq, new, analyser=analyser.ANALYSER_VERSION)
