"""The first stage of a search: hard filters, then the union of what vectors, keywords and time turn up."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..._core.errors import StorageError
from ..._core.records import KINDS, Kind
from ..._core.search_terms import nearby_keys, weight_of
from ..._core.terms import terms
from ..._core.trouble import Trouble
from ..._db import pieces
from ..._db.base import Database
from ..._db.scopes import ScopeRow
from ..._index.chroma_sync import ChromaSync
from ..._index.keywords import Scores, Term
from ..._index.pieces import HINT, QUESTION, Floats, Ints, term_hashes, unpack
from ..._index.table import NOBODY, Table, VectorState, code
from ..vectors import QueryVector, Vectors
from ..wakeup import Wakeup
from .query import Filters, Query

Mask = NDArray[np.bool_]

# Messages must not crowd these kinds out. A fact that bears on a request may share little with it, and work that
# recurs leaves many messages that match better than its lesson. A model's search adds this many of each.
RESERVED_PLACES: dict[Kind, int] = {"fact": 10, "lesson": 4}

_POOL = 60
_ASSISTANT_SHARE = 0.6  # Its turns are long and many, and would fill the pool.
_NAMED_SPEAKER = 1.2
_FACT_KEYS, _KEY_SHARE = 3, 0.9
_HINT_SHARE = 0.7  # A hint lists several things, and so resembles more requests than a statement does.
_FOREIGN_SHARE = 0.2  # In a language that the embedder doesn't know, its vectors only break ties.
_SCAN_BATCH = 4000
_READS_PER_HIT = 4  # About how many records' vectors can be read for what one hit from Chroma costs.
_LOOSE_TERMS = 30


class Search(NamedTuple):
    """One search, for any number of scopes."""

    query: Query
    vector: QueryVector | None
    filters: Filters
    k: int

    @property
    def by_keywords(self) -> bool:
        """Whether keywords have to do without a vector that means something."""
        return self.vector is None or not self.vector.understood


@dataclass(frozen=True, kw_only=True)
class Pool:
    """The candidates' `rows` of a table, with the evidence on them and on their neighbours.

    The other arrays span the whole table: those named for pieces its pieces, and the rest its records.
    """

    table: Table
    search: Search
    rows: Ints
    mask: Mask
    semantic: Floats  # Of the best piece: about 0 if unrelated, and 1 for a typical related pair.
    keyword: Floats
    piece_semantic: Floats
    piece_keywords: Scores
    in_time: Mask | None
    speakers: list[str]  # Those whom the query names.


def allowed(table: Table, search: Search, now: int) -> Mask:
    filters, kind = search.filters, table["kind"]
    mask: Mask = (table["expires"] > now) & _in_wanted_state(table, search)
    for excluded in set(KINDS) - set(filters.kinds):
        mask &= kind != code(excluded)
    if filters.since is not None:
        mask &= table["at"] >= filters.since
    if filters.until is not None:
        mask &= table["at"] <= filters.until
    if filters.entities:
        mask &= np.isin(table["entity"], [table.names.get(entity, -1) for entity in filters.entities])
    if filters.where and table.size:
        verdicts, numbers = table.metadata.verdicts(filters.where), table["metadata"]
        mask &= np.where(kind == code("summary"), verdicts.every[numbers], verdicts.some[numbers])
    if filters.for_model:
        mask &= (table["source"] != code("tool")) | (kind != code("episode"))
        # The profile note only repeats old sessions' summaries, which can be given themselves.
        mask &= (table["session"] > 0) | (kind != code("summary"))
    if filters.visible is not None and filters.visible.session in table.sessions:
        own = np.flatnonzero(table["session"] == table.sessions[filters.visible.session])
        is_shown = (kind[own] == code("episode")) & (table["record"][own] >= filters.visible.first_seq)
        mask[own[is_shown | (kind[own] == code("summary"))]] = False
    return mask


def _in_wanted_state(table: Table, search: Search) -> Mask:
    state, as_of = table["state"], search.filters.as_of
    if as_of is not None:
        held: Mask = (table["valid_from"] <= as_of) & (as_of < table["valid_to"])
        held &= ~np.isin(state, [code("disputed"), code("pending"), code("rejected")])
        return held
    wanted: Mask = state <= code("dormant")
    if search.filters.for_model:  # Its line says from when it holds.
        wanted |= state == code("scheduled")
    if search.filters.for_model and search.query.asks_earlier:
        wanted |= np.isin(state, [code("superseded"), code("retracted")]) & (table["kind"] == code("fact"))
    return wanted


@dataclass(frozen=True, kw_only=True)
class Candidates:
    """Scores every piece by keyword and vector, and picks the records that are worth ranking."""

    db: Database
    trouble: Trouble
    wakeup: Wakeup
    vectors: Vectors
    chroma_sync: ChromaSync

    def gather(self, scope: ScopeRow, table: Table, search: Search, mask: Mask) -> Pool:
        in_time = _in_time(table, search, mask)
        if search.query.by_time and in_time is not None:
            mask = mask & in_time
        speakers, keys = _named_speakers(table, search.query)
        keywords = table.keywords.score(_terms(keys, loosely=search.by_keywords))
        keyword = _best_piece(table, keywords.bm25)
        cosines = self._cosines(scope, table, search, mask, keyword)
        piece_semantic = self._similarity(cosines, search)
        piece_semantic[table.pieces["traits"] & HINT != 0] *= _HINT_SHARE
        semantic = _best_piece(table, piece_semantic)
        _credit_sources_of_facts(table, keyword, semantic)
        rows = _shortlist(
            table, search, mask, match=_rough_match(table, semantic + 2 * keyword, speakers), in_time=in_time
        )
        return Pool(
            table=table,
            search=search,
            rows=_with_neighbours(table, rows, mask, answers_only=search.vector is None),
            mask=mask,
            semantic=semantic,
            keyword=keyword,
            piece_semantic=piece_semantic,
            piece_keywords=keywords,
            in_time=in_time,
            speakers=speakers,
        )

    def _similarity(self, cosines: Floats, search: Search) -> Floats:
        if search.vector is None or self.vectors.profile is None:
            return cosines
        similarity: Floats = np.maximum(self.vectors.profile.similarity(cosines), 0) * (cosines != 0)
        return similarity if search.vector.understood else similarity * np.float32(_FOREIGN_SHARE)

    def _cosines(self, scope: ScopeRow, table: Table, search: Search, mask: Mask, keyword: Floats) -> Floats:
        """For each piece, or 0 where it is not known. Without cached vectors, only likely records' are read."""
        if search.vector is not None and table.with_vectors:
            return table.cosines(search.vector.values)
        cosines = np.zeros(table.pieces.size, np.float32)
        if search.vector is None:
            return cosines
        size = _pool_size(search)
        rows = np.union1d(self._nearest(scope, table, search, mask), _best(keyword, mask & (keyword > 0), size))
        for _ in range(2):  # The ranking reads two messages to either side.
            rows = np.unique(np.concatenate([rows, table["before"][rows], table["after"][rows]]))
            rows = rows[rows != NOBODY]
        ids = table.pieces["id"][table.pieces_of(rows)[0]].tolist()
        for first in range(0, len(ids), _SCAN_BATCH):
            with self.db.read(snapshot=False) as tx:
                stored = dict(pieces.vectors(tx, ids[first : first + _SCAN_BATCH]))
            if stored:
                cosines[table.piece_positions(list(stored))] = unpack(list(stored.values())) @ search.vector.values
        return cosines

    def _nearest(self, scope: ScopeRow, table: Table, search: Search, mask: Mask) -> Ints:
        """The rows that Chroma points at, or else all that are allowed."""
        assert search.vector is not None
        size, everywhere = _pool_size(search), np.flatnonzero(mask)
        count = 4 * size
        if search.filters.where:  # Chroma holds no metadata, so it is asked for enough to leave a pool that passes.
            count = max(count, 2 * size * table.size // len(everywhere))
            if len(everywhere) <= _READS_PER_HIT * count:
                return everywhere
        try:
            ids = self.chroma_sync.query(scope.id, scope.token, search.filters.kinds, search.vector.values, count)
        except StorageError as error:
            self.wakeup.records_changed()
            self.trouble.degrade("Searching exactly instead of through Chroma", error)
            return everywhere
        rows: Ints = np.unique(table.pieces["row"][table.piece_positions(ids or [])])
        rows = rows[mask[rows]]
        embedded = table.pieces["vector_state"][table["first_piece"][everywhere]] == VectorState.EMBEDDED
        # Chroma knows nothing of the other filters, which may have left too few of its hits.
        return rows if len(rows) >= min(size, int(embedded.sum())) else everywhere


def _pool_size(search: Search) -> int:
    return max(_POOL, 2 * search.k)


def _terms(keys: list[str], *, loosely: bool) -> list[Term]:
    """Without vectors, other forms of a word count too."""
    if not loosely or len(keys) > _LOOSE_TERMS:
        return [Term(exact) for exact in term_hashes(keys)]
    return [
        Term(exact, term_hashes(nearby_keys(key)), weight=weight_of(key))
        for key, exact in zip(keys, term_hashes(keys), strict=True)
    ]


def _best_piece(table: Table, scores: Floats) -> Floats:
    best = np.zeros(table.size, np.float32)
    np.maximum.at(best, table.pieces["row"], scores)
    return best


def _best(scores: NDArray[np.number], mask: Mask, count: int) -> Ints:
    rows = np.flatnonzero(mask)
    return rows if len(rows) <= count else rows[np.argpartition(scores[rows], -count)[-count:]]


def _rough_match(table: Table, match: Floats, speakers: list[str]) -> Floats:
    if len(speakers) == 1:
        match[table["speaker"] == table.names[speakers[0]]] *= _NAMED_SPEAKER
    return match


def _shortlist(table: Table, search: Search, mask: Mask, *, match: Floats, in_time: Mask | None) -> Ints:
    size, query = _pool_size(search), search.query
    matching = mask & (match > 0) if search.vector is None else mask
    if not query.asks_assistant:
        match = np.where(table["source"] == code("assistant"), np.float32(_ASSISTANT_SHARE) * match, match)
    found = [_best(match, matching, size + size // 2)]
    if in_time is not None:
        found.append(_best(table["record"] if query.by_time else match, mask & in_time, size))
    for kind in RESERVED_PLACES:
        if kind in search.filters.kinds and len(search.filters.kinds) > 1:
            found.append(_best(match, matching & (table["kind"] == code(kind)), size // 4))
    return np.unique(np.concatenate(found))


def _with_neighbours(table: Table, rows: Ints, mask: Mask, *, answers_only: bool) -> Ints:
    if answers_only:  # With keywords alone, a neighbour counts only as the answer to a question that matched.
        near = table["after"][rows[table["traits"][rows] & QUESTION != 0]]
    else:
        near = np.concatenate([table["after"][rows], table["before"][rows]])
    near = near[near != NOBODY]
    return np.union1d(rows, near[mask[near]])


def _credit_sources_of_facts(table: Table, keyword: Floats, semantic: Floats) -> None:
    """Let the best-matching facts stand as further keys to the messages that they were drawn from."""
    facts = np.flatnonzero(table["kind"] == code("fact"))
    facts = facts[(table["state"][facts] == code("live")) & (table["turn"][facts] > 0)]
    for fact in facts[np.argsort(-(keyword[facts] + semantic[facts]))[:_FACT_KEYS]].tolist():
        for message in np.flatnonzero(table["record"] == int(table["turn"][fact])).tolist():
            if table["record"][message] == table["turn"][fact]:  # A direct write's turn lies between two messages.
                keyword[message] = max(keyword[message], _KEY_SHARE * keyword[fact])
                semantic[message] = max(semantic[message], _KEY_SHARE * semantic[fact])


def _named_speakers(table: Table, query: Query) -> tuple[list[str], list[str]]:
    """The speakers whom the query names, and its other keys: people seldom say their own names."""
    first_names = {name: terms(name)[:1] for name in table.speakers}
    named = [name for name, first in first_names.items() if first and first[0] in query.keys]
    used = {first_names[name][0] for name in named}
    return named, [key for key in query.keys if key not in used] or query.keys


def _in_time(table: Table, search: Search, mask: Mask) -> Mask | None:
    period = search.query.period
    if search.query.last_session:
        return _in_last_session(table, search.filters, mask)
    if period is None:
        return None
    within: Mask = (table["at"] >= period.start) & (table["at"] < period.end)
    return within


def _in_last_session(table: Table, filters: Filters, mask: Mask) -> Mask:
    current = table.sessions.get(filters.visible.session, -1) if filters.visible else -1
    others = np.flatnonzero(mask & (table["session"] != current) & (table["session"] > 0))
    if not len(others):
        return np.zeros(table.size, np.bool_)
    latest = others[table["at"][others] == table["at"][others].max()]
    spoken = latest[table["kind"][latest] == code("episode")]
    latest = spoken if len(spoken) else latest
    same: Mask = table["session"] == table["session"][latest[table["record"][latest].argmax()]]
    return same
