"""The search that every reader shares: query, candidates, rank, and the reranker if there is one.

The indexes only find. Every hit is then read from the database and checked there.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from ..._core.clock import AppClock
from ..._core.errors import InputError, ModelError
from ..._core.policy import Policy
from ..._core.records import Hit, Record
from ..._core.redact import redact
from ..._core.rows import RecordRow
from ..._core.spans import traced
from ..._core.trouble import Trouble, log
from ..._db import records, scopes
from ..._db.base import Database, Tx
from ..._db.scopes import ScopeRow
from ..._index.table import Table, VectorState
from ..._index.tables import Tables
from ..._models.judge import Reranker
from ..user_zone import local_now
from ..vectors import Vectors
from .candidates import Candidates, Mask, Search, allowed
from .head_start import EarlyQuery, HeadStart
from .query import Exchange, Filters, Need, Query
from .ranked import Found, Ranked, best_of

_LEAD_CHARS = 200
_EMBED_INLINE = 64  # The newest pieces that a search will embed itself, rather than do without.
_CURRENT = ("live", "archived", "dormant")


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
    head_start: HeadStart

    def check_query(self, text: object) -> str:
        if not isinstance(text, str):
            raise InputError(f"The query must be a string, not {type(text).__name__}.")
        if len(text) > self.policy.max_query_chars:
            raise InputError(
                f"The query has {len(text):,} characters and the limit is {self.policy.max_query_chars:,}. "
                "Shorten it, or raise Policy.max_query_chars."
            )
        return text

    def read_query(self, text: str, own: ScopeRow | None, earlier: Sequence[Exchange] = ()) -> Query:
        """`own` is the scope of the user who asks, whose time zone decides what "yesterday" means."""
        text, now = redact(text, self.policy), self.clock.today()
        query = Query.read(text, now)
        if own is not None and query.period is not None:
            with self.db.read(snapshot=False) as tx:
                query = Query.read(text, local_now(tx, own, now))
        if not query.is_follow_up:
            return query
        return query.following([Exchange(*(redact(said, self.policy) for said in exchange)) for exchange in earlier])

    def start_early(self, text: str, earlier: Sequence[Exchange]) -> EarlyQuery | None:
        """Read a request and begin to embed it. That needs nothing from the database."""
        if not self.head_start.is_possible:
            return None
        query = self.read_query(text, None, earlier)
        is_searched = query.need is not Need.NOTHING and query.focus.strip()
        vector = self.head_start.embed(query.focus) if is_searched else None
        return EarlyQuery(text, earlier, query, vector)

    def best(self, scope: ScopeRow, text: str, filters: Filters, k: int) -> list[Found]:
        """A whole search of one scope."""
        with traced("search", scope.labels, with_text=self.policy.trace_text) as span:
            search = self.prepare(self.read_query(text, scope), filters, k)
            ranked = self.rank([scope], search)
            with self.db.read(snapshot=False) as tx:
                found = self.load(tx, ranked, search)
            best = self.rerank(search.query, found)[:k]
            span.count(hits=len(best))
            span.quote(query=search.query.text)
            return best

    def may_find(self, searched: Sequence[ScopeRow], search: Search) -> bool:
        """False if the filters leave nothing, so that the query needs no vector. A new user's window shows all."""
        profile = self.vectors.profile
        if profile is None:  # A table that is made before the embedder is ready has to be made again.
            return True
        for scope in searched:
            with self.tables.open(scope, len(profile.fingerprint)) as table:
                if allowed(table, search, self.clock.now()).any():
                    return True
        return False

    def prepare(self, query: Query, filters: Filters, k: int, early: EarlyQuery | None = None) -> Search:
        if early and early.vector and early.query.focus == query.focus:
            vector = early.vector.result()
        else:
            vector = self.vectors.query(query.focus) if query.focus.strip() else None
        depth = max(k, self.policy.rerank_depth) if self.reranker else k
        return Search(query, vector, filters, depth)

    def rank(self, searched: Sequence[ScopeRow], search: Search) -> list[Ranked]:
        """The best records of each scope, in one order."""
        ranked = [record for scope in searched for record in self._rank_scope(scope, search, may_embed=True)]
        return sorted(ranked, key=lambda record: -record.score)

    def load(self, tx: Tx, ranked: Sequence[Ranked], search: Search) -> list[Found]:
        """Those of the ranked records that still hold."""
        now = self.clock.now()
        stored = _rows_of(tx, ranked, with_answered=search.filters.for_model or self.reranker is not None)
        rows = {seq: row for seq, row in stored.items() if _holds(row, search, now)}
        return [
            Found(
                scope=record.scope,
                row=rows[record.seq],
                score=record.score,
                parts=record.parts,
                passages=record.passages,
                answers=rows.get(record.answers or 0),
                is_standing=record.is_standing,
            )
            for record in ranked
            if record.seq in rows
        ]

    def rerank(self, query: Query, found: list[Found]) -> list[Found]:
        """The hits with the reranker's opinion blended in. Those beyond its depth count as its worst."""
        if self.reranker is None or query.by_time or len(found) < 2:
            return found
        texts = [_in_context(hit) for hit in found[: self.policy.rerank_depth]]
        try:
            opinions = self.reranker.scores(query.focus, texts)
        except ModelError as error:
            self.trouble.degrade("The hits are not reranked", error)
            return found
        opinions += [0.0] * (len(found) - len(opinions))
        weight = self.policy.rerank_weight
        blended = [
            hit._replace(
                score=round((1 - weight) * hit.score + weight * opinion, 4), parts=hit.parts | {"rerank": opinion}
            )
            for hit, opinion in zip(found, opinions, strict=True)
        ]
        return sorted(blended, key=lambda hit: -hit.score)

    def hits(self, found: Sequence[Found], passages: Sequence[str] | None = None) -> list[Hit]:
        """As callers see them. `passages` are the parts that were shown, if not the usual ones."""
        published: dict[int, Record] = {}
        with self.db.read(snapshot=False) as tx:
            for scope in {hit.scope for hit in found}:
                rows = [hit.row for hit in found if hit.scope == scope]
                published |= dict(zip((row.seq for row in rows), records.publish(tx, scope, rows), strict=True))
        shown = [hit.passage for hit in found] if passages is None else passages
        return [
            Hit(published[hit.row.seq], hit.score, hit.parts, passage)
            for hit, passage in zip(found, shown, strict=True)
        ]

    def _rank_scope(self, scope: ScopeRow, search: Search, *, may_embed: bool) -> list[Ranked]:
        now, profile = self.clock.now(), self.vectors.profile
        with self.tables.open(scope, len(profile.fingerprint) if profile else 0) as table:
            if search.vector is not None and table.edition != self.vectors.edition:
                log.warning("Another process has changed the embedder. Searching by keyword until this one restarts.")
                search = search._replace(vector=None)
            mask = allowed(table, search, now)
            if not mask.any():
                return []
            waiting = _unembedded(table, mask) if may_embed and search.vector is not None else []
            if not waiting:
                pool = self.candidates.gather(scope, table, search, mask)
                return best_of(pool, scope, self.policy, search.filters.as_of or now) if len(pool.rows) else []
        self.vectors.embed_now(waiting)
        with self.db.read(snapshot=False) as tx:
            scope = scopes.by_id(tx, scope.id) or scope
        return self._rank_scope(scope, search, may_embed=False)


def _rows_of(tx: Tx, ranked: Sequence[Ranked], *, with_answered: bool) -> dict[int, RecordRow]:
    seqs_by_scope: dict[int, set[int]] = defaultdict(set)
    for record in ranked:
        seqs_by_scope[record.scope.id].add(record.seq)
        if with_answered and record.answers:
            seqs_by_scope[record.scope.id].add(record.answers)
    rows: dict[int, RecordRow] = {}
    for scope_id, seqs in seqs_by_scope.items():
        rows |= records.by_seqs(tx, scope_id, seqs)
    return rows


def _unembedded(table: Table, mask: Mask) -> list[int]:
    unembedded = VectorState.UNEMBEDDED.value  # For the enum's member, numpy would widen the whole column.
    waiting = (table.pieces["vector_state"] == unembedded).nonzero()[0]
    waiting = waiting[mask[table.pieces["row"][waiting]]]
    ids: list[int] = table.pieces["id"][waiting[-_EMBED_INLINE:]].tolist()
    return ids


def _holds(row: RecordRow, search: Search, now: int) -> bool:
    if row.expired(now) or row.state in ("pending", "rejected"):
        return False
    if not row.passes(search.filters.where):
        return False
    if row.state == "scheduled" and search.filters.for_model:
        return True
    wants_ended = search.filters.for_model and search.query.asks_earlier and row.kind == "fact"
    return row.state in _CURRENT or search.filters.as_of is not None or wants_ended


def _in_context(hit: Found) -> str:
    """A passage after the end of the message that it answers, since a reply often means little alone."""
    lead = _with_speaker(hit.answers, hit.answers.text)[-_LEAD_CHARS:] + " " if hit.answers else ""
    return lead + _with_speaker(hit.row, hit.passage)


def _with_speaker(row: RecordRow, text: str) -> str:
    return f"{row.speaker}: {text}" if row.speaker else text
