"""A search of one scope. The indexes only find; every hit is then read from the database and checked there."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..._core.clock import AppClock
from ..._core.errors import InputError, ModelError
from ..._core.policy import Policy
from ..._core.records import Hit
from ..._core.redact import redact
from ..._core.rows import RecordRow
from ..._core.trouble import Trouble, log
from ..._db import records, scopes
from ..._db.base import Database, Tx
from ..._db.scopes import ScopeRow
from ..._index.pieces import TOPIC_SHIFT, Floats
from ..._index.table import Tables, VectorState, code
from ..._models.judge import Reranker
from ..vectors import Vectors
from . import candidates, rank
from .candidates import Candidates, Pool
from .query import Filters, Query

_LEAD_CHARS = 200
_EMBED_INLINE = 64  # The newest pieces that a search will embed itself, rather than do without.

Ranked = dict[int, tuple[float, dict[str, float], int, int, int]]


class Found(NamedTuple):
    row: RecordRow
    score: float
    parts: dict[str, float]
    passage: str
    topics: int


@dataclass(frozen=True, kw_only=True)
class Searcher:
    db: Database
    policy: Policy
    clock: AppClock
    trouble: Trouble
    vectors: Vectors
    tables: Tables
    reranker: Reranker | None
    candidates: Candidates

    def read_query(self, text: object) -> Query:
        if not isinstance(text, str):
            raise InputError(f"The query must be a string, not {type(text).__name__}.")
        if len(text) > self.policy.max_query_chars:
            raise InputError(
                f"The query has {len(text):,} characters and the limit is {self.policy.max_query_chars:,}. "
                "Shorten it, or raise Policy.max_query_chars."
            )
        return Query.read(redact(text, self.policy), self.clock.today())

    def embed_query(self, query: Query) -> Floats | None:
        return self.vectors.query(query.text) if query.text.strip() else None

    def search(self, scope: ScopeRow, query: Query, vector: Floats | None, filters: Filters, k: int) -> list[Found]:
        ranked = self.rank(scope, query, vector, filters, k)
        with self.db.read(snapshot=False) as tx:
            return self.load(tx, scope, ranked, filters)

    def rank(self, scope: ScopeRow, query: Query, vector: Floats | None, filters: Filters, k: int) -> Ranked:
        """The best records by the indexes alone."""
        now = self.clock.now()
        profile = self.vectors.profile
        dimensions = len(profile.fingerprint) if profile else 0
        may_embed = vector is not None
        while True:
            with self.tables.open(scope, dimensions) as table:
                if vector is not None and table.edition != self.vectors.edition:
                    log.warning("Another process has changed the embedder. Searching by keyword until a restart.")
                    vector, may_embed = None, False
                mask = candidates.allowed(table, filters, now)
                if not mask.any():
                    return {}
                waiting = table["piece"][mask & (table["vector_state"] == VectorState.UNEMBEDDED)]
                if not may_embed or not len(waiting):
                    pool = self.candidates.gather(scope, table, query, vector, filters=filters, mask=mask, k=k)
                    return self._ranked(pool, filters.as_of or now, k, filters.injectable)
            self.vectors.embed_now(waiting[-_EMBED_INLINE:].tolist())
            may_embed = False
            with self.db.read(snapshot=False) as tx:
                scope = scopes.by_id(tx, scope.id) or scope

    def load(self, tx: Tx, scope: ScopeRow, ranked: Ranked, filters: Filters) -> list[Found]:
        """The ranked records that the database still holds."""
        rows, now = records.by_seqs(tx, scope.id, ranked), self.clock.now()
        return [
            Found(row, score, parts, row.text[start:stop].strip(), topics)
            for seq, (score, parts, start, stop, topics) in ranked.items()
            if (row := rows.get(seq)) and _holds(row, filters, now)
        ]

    def best(self, head: ScopeRow, query: Query, filters: Filters, k: int) -> list[Found]:
        """A whole search for a caller: with the reranker's opinion blended in, if there is one."""
        reranker, weight = self.reranker if not query.by_time else None, self.policy.rerank_weight
        depth = max(k, self.policy.rerank_depth) if reranker else k
        found = self.search(head, query, self.embed_query(query), filters, depth)
        if reranker and len(found) > 1:
            with self.db.read(snapshot=False) as tx:
                texts = [_in_context(tx, each, self.clock.now()) for each in found]
            try:
                found = [
                    each._replace(
                        score=round((1 - weight) * each.score + weight * opinion, 4),
                        parts=each.parts | {"rerank": opinion},
                    )
                    for each, opinion in zip(found, reranker.scores(query.text, texts), strict=True)
                ]
            except ModelError as error:
                self.trouble.degrade("The hits are not reranked", error)
        return sorted(found, key=lambda each: -each.score)[:k]

    def _ranked(
        self, pool: Pool, now: int, k: int, with_facts: bool
    ) -> dict[int, tuple[float, dict[str, float], int, int, int]]:
        """The best `k` records, each with its best piece. Of equals, the later capture comes first.

        `with_facts` adds the next facts, and what is important and on the topic: messages must not hide them.
        """
        if not len(pool.positions):
            return {}
        scores, parts = rank.score(pool, self.policy, now)
        order = np.lexsort((pool.positions, scores.round(6)))[::-1]
        _, firsts = np.unique(pool.table["record"][pool.positions[order]], return_index=True)
        best, rest = np.split(order[np.sort(firsts)], [k])
        if with_facts:
            table, places = pool.table, pool.positions[rest]
            topical = table["traits"][places] >> TOPIC_SHIFT & pool.query.topics != 0
            vital = topical & (table["importance"][places] >= np.float32(self.policy.important_from))
            best = np.concatenate(
                [best, rest[vital][: k // 2], rest[~vital & (table["kind"][places] == code("fact"))][: k // 4]]
            )
        columns = (pool.table[name][pool.positions[best]].tolist() for name in ("record", "start", "stop", "traits"))
        values = (
            np.stack([scores[best], *(part[best] for part in parts.values())], axis=1).astype(float).round(4).tolist()
        )
        return {
            seq: (numbers[0], dict(zip(parts, numbers[1:], strict=True)), start, stop, traits >> TOPIC_SHIFT)
            for seq, start, stop, traits, numbers in zip(*columns, values, strict=True)
        }

    def hits(self, head: ScopeRow, found: list[Found]) -> list[Hit]:
        with self.db.read(snapshot=False) as tx:
            published = records.publish(tx, head, [each.row for each in found])
        return [
            Hit(record, each.score, each.parts, each.passage) for record, each in zip(published, found, strict=True)
        ]


def _in_context(tx: Tx, found: Found, now: int) -> str:
    """A passage after the end of the message before it, since a reply often means little alone."""

    def said(row: RecordRow, text: str) -> str:
        return f"{row.speaker}: {text}" if row.speaker else text

    row = found.row
    earlier = records.last_said(tx, row.scope, row.session, row.seq) if row.kind == "episode" else None
    lead = said(earlier, earlier.text)[-_LEAD_CHARS:] + " " if earlier and not earlier.expired(now) else ""
    return lead + said(row, found.passage)


def _holds(row: RecordRow, filters: Filters, now: int) -> bool:
    current = ("live",) if filters.injectable else ("live", "archived", "dormant")
    return not row.expired(now) and (filters.as_of is not None or row.state in current)
