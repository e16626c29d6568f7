"""A search's best records, as the indexes know them and then as the database has them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..._core.policy import Policy
from ..._core.rows import RecordRow
from ..._db.scopes import ScopeRow
from ..._index.pieces import HINT, PIECE_CHARS, QUESTION, STANDING, Ints
from ..._index.table import NOBODY, code
from . import rank
from .candidates import RESERVED_PLACES, Pool

_DIGITS = 4
_PASSAGES = 6  # of one record


class Passage(NamedTuple):
    """Characters `start` to `stop` of a record, and how well they match."""

    match: float
    start: int
    stop: int


class Ranked(NamedTuple):
    """A record by the indexes alone."""

    scope: ScopeRow
    seq: int
    score: float
    parts: dict[str, float]
    passages: Sequence[Passage]  # The best first.
    answers: int | None = None  # The `seq` of the message that it replies to.
    is_standing: bool = False  # Whether it says how things are always to be done.
    speaker_is_named: bool = False  # Whether the query names someone who has spoken in this scope.


class Found(NamedTuple):
    """A ranked record that the database still holds."""

    scope: ScopeRow
    row: RecordRow
    score: float
    parts: dict[str, float]
    passages: Sequence[Passage] = ()
    answers: RecordRow | None = None
    is_standing: bool = False

    @property
    def passage(self) -> str:
        """All of a short text. Of a long one, the part around its best match."""
        text = self.row.text
        if len(text) <= PIECE_CHARS or not self.passages:
            return text[:PIECE_CHARS].strip()
        _, start, stop = self.passages[0]
        for other in sorted(self.passages, key=lambda other: abs(other.start - start)):
            if max(stop, other.stop) - min(start, other.start) <= PIECE_CHARS:
                start, stop = min(start, other.start), max(stop, other.stop)
        return text[start:stop].strip()


def best_of(pool: Pool, scope: ScopeRow, policy: Policy, now: int) -> list[Ranked]:
    """The best `k` records. Of equals, the later capture comes first."""
    table, search = pool.table, pool.search
    scores, parts = rank.score(pool, policy, now)
    order = np.lexsort((table["record"][pool.rows], scores.round(6)))[::-1]
    best, rest = order[: search.k], order[search.k :]
    if search.filters.for_model:
        kinds = table["kind"][pool.rows[rest]]
        best = np.concatenate([best, *(rest[kinds == code(kind)][:places] for kind, places in RESERVED_PLACES.items())])
    rows = pool.rows[best]
    numbers = np.stack([scores[best], *(part[best] for part in parts.values())], axis=1).astype(float).round(_DIGITS)
    is_named = any(table.speakers[name] == "user" for name in pool.speakers)
    standing = ((table["traits"][rows] & STANDING != 0) & (table["source"][rows] == code("user"))).tolist()
    columns = table["record"][rows].tolist(), numbers.tolist(), _passages(pool, rows), _answered(pool, rows), standing
    return [
        Ranked(
            scope=scope,
            seq=seq,
            score=score,
            parts=dict(zip(parts, values, strict=True)),
            passages=passages,
            answers=answers,
            is_standing=is_standing,
            speaker_is_named=is_named,
        )
        for seq, (score, *values), passages, answers, is_standing in zip(*columns, strict=True)
    ]


def _passages(pool: Pool, rows: Ints) -> list[list[Passage]]:
    pieces, _ = pool.table.pieces_of(rows)
    columns = pool.table.pieces
    owners = np.repeat(np.arange(len(rows)), pool.table["piece_count"][rows])
    matches = pool.piece_semantic[pieces] + 2 * pool.piece_keywords.bm25[pieces]
    # What is asked for is seldom in a question.
    matches *= np.where(columns["traits"][pieces] & QUESTION != 0, 0.8, 1)
    order = np.argsort(-matches, kind="stable")
    order = order[columns["traits"][pieces[order]] & HINT == 0]
    found: list[list[Passage]] = [[] for _ in rows]
    spans = columns["start"][pieces[order]].tolist(), columns["stop"][pieces[order]].tolist()
    for owner, match, start, stop in zip(owners[order].tolist(), matches[order].tolist(), *spans, strict=True):
        if len(found[owner]) < _PASSAGES:
            found[owner].append(Passage(match, start, stop))
    return found


def _answered(pool: Pool, rows: Ints) -> list[int | None]:
    """A message replies to the one before if that ends in a question, or if it is the assistant's."""
    table = pool.table
    before = table["before"][rows]
    last_piece = table["first_piece"][before] + table["piece_count"][before] - 1
    replies = (table.pieces["traits"][last_piece] & QUESTION != 0) | (table["source"][rows] == code("assistant"))
    replies &= (before != NOBODY) & pool.mask[before]
    return [seq or None for seq in (table["record"][before] * replies).tolist()]
