"""The first stage of a search: hard filters, then the union of what vectors, keywords and time turn up."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..._core.errors import StorageError
from ..._core.records import KINDS
from ..._core.terms import terms
from ..._core.trouble import Trouble
from ..._db import pieces
from ..._db.base import Database
from ..._db.scopes import ScopeRow
from ..._index.chroma_sync import ChromaSync
from ..._index.pieces import QUESTION, TOPIC_SHIFT, Floats, Ints, term_hashes, unpack
from ..._index.table import Table, VectorState, code
from ..vectors import Vectors
from ..wakeup import Wakeup
from .query import Filters, Query

Mask = NDArray[np.bool_]
_POOL = 60
_FACT_KEYS, _KEY_SHARE = 3, 0.9
_SCAN_BATCH = 4000


@dataclass
class Pool:
    """Candidates, with the evidence on them and their neighbours. The score arrays span the whole table."""

    table: Table
    query: Query
    positions: Ints
    semantic: Floats
    keyword: Floats
    terms_held: NDArray[np.int32]
    term_shares: Floats
    in_time: Mask | None
    speakers: list[int]


def allowed(table: Table, filters: Filters, now: int) -> Mask:
    kind, state = table["kind"], table["state"]
    mask: Mask = table["expires"] > now
    if filters.as_of is not None:
        mask &= (
            (table["valid_from"] <= filters.as_of) & (filters.as_of < table["valid_to"]) & (state != code("disputed"))
        )
    else:
        mask &= state <= code("live" if filters.injectable else "dormant")
    for excluded in set(KINDS) - set(filters.kinds):
        mask &= kind != code(excluded)
    if filters.since is not None:
        mask &= table["at"] >= filters.since
    if filters.until is not None:
        mask &= table["at"] <= filters.until
    if filters.entity is not None:
        mask &= table["entity"] == table.names.get(filters.entity, -1)
    if filters.injectable or not filters.with_tools:
        mask &= (table["source"] != code("tool")) | (kind != code("episode"))
    if filters.window is not None and filters.window[0] in table.sessions:
        own = table["session"] == table.sessions[filters.window[0]]
        seen = np.where(kind == code("episode"), table["record"] >= filters.window[1], kind == code("summary"))
        mask &= ~(own & seen)
    return mask


@dataclass(frozen=True, kw_only=True)
class Candidates:
    db: Database
    trouble: Trouble
    wakeup: Wakeup
    vectors: Vectors
    chroma_sync: ChromaSync

    def gather(
        self,
        head: ScopeRow,
        table: Table,
        query: Query,
        vector: Floats | None,
        *,
        filters: Filters,
        mask: Mask,
        k: int,
    ) -> Pool:
        size = max(_POOL, 3 * k)
        in_time = _in_time(table, query, filters, mask)
        if query.by_time and in_time is not None:
            mask = mask & in_time
        speakers, wanted = _named_speakers(table, query)
        keyword, held, shares = table.keywords.score(term_hashes(wanted))
        found = [_best(keyword, mask & (keyword > 0), size)]
        if in_time is not None:
            found.append(_best(table["record"] if query.by_time else keyword, mask & in_time, size))
        if filters.injectable and query.topics:
            topical = (table["traits"] & (query.topics << TOPIC_SHIFT) != 0) & (table["source"] >= code("user"))
            found.append(_best(table["importance"] + (table["kind"] == code("fact")), mask & topical, size))
        cosines = np.full(table.size, np.nan, np.float32)
        if vector is not None:
            if table.with_vectors:
                cosines = np.where(table["vector_state"] == VectorState.EMBEDDED, table.cosines(vector), cosines)
            else:
                self._load(table, vector, self._nearest(head, table, vector, filters, mask=mask, size=size), cosines)
            known = mask & ~np.isnan(cosines)
            found.append(_best(cosines, known, size))
            if "fact" in filters.kinds and len(filters.kinds) > 1:  # Facts are few, and must not be crowded out.
                found.append(_best(cosines, known & (table["kind"] == code("fact")), size // 3))
        found.append(_through_facts(table, keyword, cosines, mask))
        positions = np.unique(np.concatenate(found))
        positions = _with_neighbours(table, positions, mask, answers_only=vector is None)
        semantic = np.zeros(table.size, np.float32)
        if vector is not None and (profile := self.vectors.profile):
            if not table.with_vectors:
                self._load(table, vector, _with_context(table, positions), cosines)
            semantic = np.fmax(profile.similarity(cosines), 0)
        return Pool(table, query, positions, semantic, keyword, held, shares, in_time, speakers)

    def _nearest(
        self, head: ScopeRow, table: Table, vector: Floats, filters: Filters, *, mask: Mask, size: int
    ) -> Ints:
        """Where to look in a scope whose vectors are not cached: where Chroma points, or else everywhere."""
        try:
            ids = self.chroma_sync.query(head.id, head.token, filters.kinds, vector, 3 * size)
        except StorageError as error:
            self.wakeup.records_changed()
            self.trouble.degrade("Searching exactly instead of through Chroma", error)
            ids = None
        everywhere = np.flatnonzero(mask)
        if ids:
            positions = table.positions(ids)
            positions = positions[mask[positions]]
            if len(np.unique(positions)) >= min(
                size, int((table["vector_state"][everywhere] == VectorState.EMBEDDED).sum())
            ):
                return positions
        return everywhere  # Chroma knows nothing of the other filters, which may have left too few of its hits.

    def _load(self, table: Table, vector: Floats, positions: Ints, cosines: Floats) -> None:
        """Fill in cosines from the vectors in the database."""
        ids = table["piece"][positions[np.isnan(cosines[positions])]].tolist()
        for first in range(0, len(ids), _SCAN_BATCH):
            with self.db.read(snapshot=False) as tx:
                rows = pieces.vectors(tx, ids[first : first + _SCAN_BATCH])
            if rows:
                found, stored = zip(*rows, strict=True)
                cosines[table.positions(found)] = unpack(stored) @ vector


def _with_neighbours(table: Table, positions: Ints, mask: Mask, *, answers_only: bool) -> Ints:
    if answers_only:  # With keywords alone, a neighbour counts only as the answer to a question that matched.
        near = table["after"][positions[table["traits"][positions] & QUESTION != 0]]
    else:
        near = np.concatenate([table["after"][positions], table["before"][positions]])
    near = near[near >= 0]
    return np.union1d(positions, near[mask[near]])


def _best(scores: NDArray[np.number], mask: Mask, count: int) -> Ints:
    positions = np.flatnonzero(mask)
    return positions if len(positions) <= count else positions[np.argpartition(scores[positions], -count)[-count:]]


def _through_facts(table: Table, keyword: Floats, cosines: Floats, mask: Mask) -> Ints:
    """Let the best-matching facts stand as further keys to the messages that they were drawn from."""
    facts = np.flatnonzero(table["turn"] > 0)
    facts = facts[(table["kind"][facts] == code("fact")) & (table["state"][facts] == code("live"))]
    strength = keyword[facts] + np.nan_to_num(cosines[facts])
    sources = []
    for fact in facts[np.argsort(-strength)[: min(_FACT_KEYS, int((strength > 0).sum()))]].tolist():
        message = int((table["record"] == table["turn"][fact]).argmax())
        if table["record"][message] == table["turn"][fact] and mask[message]:
            keyword[message] = max(keyword[message], _KEY_SHARE * keyword[fact])
            if not np.isnan(cosines[message]):
                cosines[message] = np.fmax(cosines[message], _KEY_SHARE * cosines[fact])
            sources.append(message)
    return np.array(sources, np.int64)


def _with_context(table: Table, positions: Ints) -> Ints:
    """These positions, and those within two messages of them."""
    for _ in range(2):
        positions = np.unique(np.concatenate([positions, table["before"][positions], table["after"][positions]]))
        positions = positions[positions >= 0]
    return positions


def _named_speakers(table: Table, query: Query) -> tuple[list[int], list[str]]:
    """The speakers whom the query names, and its other terms: people seldom say their own names."""
    asked = set(query.terms)
    speakers, used = [], set[str]()
    for name, number in table.speakers.items():
        if parts := asked.intersection(terms(name)[:1]):
            speakers.append(number)
            used |= parts
    return speakers, [term for term in query.terms if term not in used] or query.terms


def _in_time(table: Table, query: Query, filters: Filters, mask: Mask) -> Mask | None:
    if query.last_session:
        current = table.sessions.get(filters.window[0], -1) if filters.window else -1
        others = np.flatnonzero(mask & (table["session"] != current) & (table["session"] > 0))
        if len(others):
            latest = others[table["at"][others] == table["at"][others].max()]
            spoken = latest[table["kind"][latest] == code("episode")]
            same: Mask = table["session"] == table["session"][(spoken if len(spoken) else latest)[-1]]
            return same
        return np.zeros(table.size, np.bool_)
    if query.period:
        within: Mask = (table["at"] >= query.period.start) & (table["at"] < query.period.end)
        return within
    return None
