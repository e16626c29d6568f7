"""A scope's pieces as columns of numbers, kept in step with the database by the scope's version. It holds no text."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from .._core.lru import Lru
from .._core.policy import Policy
from .._core.process import PerProcess
from .._core.records import KINDS, SOURCES, STATES
from .._db import pieces, scopes
from .._db.base import Database
from .._db.scopes import ScopeRow
from .keywords import Keywords
from .pieces import Floats, Ints, unpack

NEVER = 2**62
_CODES: dict[str, int] = {name: code for names in (KINDS, STATES, SOURCES) for code, name in enumerate(names)}
_COLUMNS = {
    **dict.fromkeys(("piece", "record", "at", "expires", "valid_from", "valid_to", "confirmed", "used"), np.int64),
    **dict.fromkeys(("start", "stop", "traits", "session", "speaker", "entity", "before", "after"), np.int32),
    **dict.fromkeys(("kind", "state", "source", "vector_state"), np.int8),
    "turn": np.float64,
    "importance": np.float32,
}
UNEMBEDDED, KEYWORD_ONLY, EMBEDDED = 0, 1, 2


def code(name: str) -> int:
    """The number that stands for a kind, state or source in a table."""
    return _CODES[name]


class Table:
    """One row per piece, in order of capture. `before` and `after` link a session's messages, -1 at either end."""

    def __init__(self, epoch: int, *, with_vectors: bool) -> None:
        self.lock = threading.Lock()
        self.epoch = epoch
        self.version = 0
        self.size = 0
        self.retired = 0
        self.with_vectors = with_vectors
        self.keywords = Keywords()
        self.sessions: dict[str | None, int] = {None: 0}
        self.names: dict[str | None, int] = {None: 0}
        self.speakers: dict[str, int] = {}
        self._columns = {name: np.zeros(0, dtype) for name, dtype in _COLUMNS.items()}
        self._vectors: Floats | None = None
        self._last_of_session: dict[int, int] = {}

    def __getitem__(self, column: str) -> Any:
        return self._columns[column][: self.size]

    @property
    def nbytes(self) -> int:
        vectors = 0 if self._vectors is None else self._vectors.nbytes
        names = 200 * (len(self.sessions) + len(self.names))
        return 6000 + names + vectors + self.keywords.nbytes + sum(column.nbytes for column in self._columns.values())

    def cosines(self, query: Floats) -> Floats:
        if self._vectors is None:
            return np.zeros(self.size, np.float32)
        return self._vectors[: self.size] @ query

    def positions(self, piece_ids: Sequence[int]) -> Ints:
        """Where these pieces are. Unknown ones are left out."""
        wanted = np.asarray(piece_ids, np.int64)
        places = np.minimum(np.searchsorted(self["piece"], wanted), self.size - 1)
        found: Ints = places[self["piece"][places] == wanted]
        return found

    def absorb(self, rows: list[Any]) -> None:
        """Take in new and changed pieces, as `pieces.changed_since` gives them."""
        *plain, kind, state, source, at, importance = zip(*(row[:10] for row in rows), strict=True)
        expires, valid_from, valid_to, confirmed, used, turn, session, speaker, entity, terms, sizes, vectors = zip(
            *(row[10:] for row in rows), strict=True
        )
        known = int(np.searchsorted(plain[0], self["piece"][-1], "right")) if self.size else 0
        fresh = np.arange(self.size, self.size + len(rows) - known)
        places = np.concatenate([np.searchsorted(self["piece"], plain[0][:known]), fresh])
        self._grow(self.size + len(fresh))
        values: dict[str, Sequence[Any]] = {
            **dict(zip(("piece", "record", "start", "stop", "traits"), plain, strict=True)),
            "kind": [_CODES[name] for name in kind],
            "state": [_CODES[name] for name in state],
            "source": [_CODES[name] for name in source],
            "at": at,
            "importance": importance,
            "expires": [NEVER if time is None else time for time in expires],
            "valid_from": [said if time is None else time for time, said in zip(valid_from, at, strict=True)],
            "valid_to": [NEVER if time is None else time for time in valid_to],
            "confirmed": [said if time is None else time for time, said in zip(confirmed, at, strict=True)],
            "used": [-NEVER if time is None else time for time in used],
            "turn": [number or 0 for number in turn],
            "session": [self.sessions.setdefault(name, len(self.sessions)) for name in session],
            "speaker": [self.names.setdefault(name, len(self.names)) for name in speaker],
            "entity": [self.names.setdefault(name, len(self.names)) for name in entity],
            "vector_state": [UNEMBEDDED if size is None else EMBEDDED if size else KEYWORD_ONLY for size in sizes],
        }
        people = {name for name, origin in zip(speaker, source, strict=True) if name and origin != "tool"}
        self.speakers |= {name: self.names[name] for name in people}
        for name, column in values.items():
            self._columns[name][places] = column
        if len(fresh):
            self._retire(fresh)
            self.keywords.extend(terms[known:])
            self._link(fresh)
        self._store_vectors(places, vectors)

    def _grow(self, size: int) -> None:
        capacity = len(self._columns["piece"])
        if size > capacity:
            capacity = size + (size // 8 + 16 if capacity else 0)
            self._columns = {name: _enlarged(column, capacity) for name, column in self._columns.items()}
            if self._vectors is not None:
                self._vectors = _enlarged(self._vectors, capacity)
        self.size = size

    def _retire(self, fresh: Ints) -> None:
        """Hide the old pieces of summaries that have been written anew."""
        rewritten = self["record"][fresh[self["kind"][fresh] == code("summary")]]
        if len(rewritten) and fresh[0]:
            old = np.flatnonzero(
                np.isin(self["record"][: fresh[0]], rewritten) & (self["expires"][: fresh[0]] > -NEVER)
            )
            self["expires"][old] = -NEVER
            self.retired += len(old)

    def _link(self, fresh: Ints) -> None:
        before, after = self["before"], self["after"]
        before[fresh] = after[fresh] = -1
        spoken = fresh[(self["kind"][fresh] == code("episode")) & (self["source"][fresh] != code("tool"))]
        for position, session in zip(spoken.tolist(), self["session"][spoken].tolist(), strict=True):
            if (last := self._last_of_session.get(session)) is not None:
                before[position], after[last] = last, position
            self._last_of_session[session] = position

    def _store_vectors(self, places: Ints, stored: Sequence[bytes | None]) -> None:
        present = [(place, vector) for place, vector in zip(places.tolist(), stored, strict=True) if vector]
        for first in range(0, len(present), 4096):
            batch_places, batch = zip(*present[first : first + 4096], strict=True)
            matrix = unpack(batch)
            if self._vectors is None:
                self._vectors = np.zeros((len(self._columns["piece"]), matrix.shape[1]), np.float32)
            self._vectors[list(batch_places)] = matrix


def _enlarged(old: Any, capacity: int) -> Any:
    new = np.zeros((capacity, *old.shape[1:]), old.dtype)
    new[: len(old)] = old
    return new


class Tables:
    """The tables of recently searched scopes, within `Policy.cache_bytes`."""

    def __init__(self, db: Database, policy: Policy, *, has_chroma: bool) -> None:
        self._db = db
        self._limit = policy.exact_search_limit if has_chroma else NEVER
        self._cache: PerProcess[Lru[Table]] = PerProcess(lambda: Lru(policy.cache_bytes))

    @contextmanager
    def open(self, head: ScopeRow, dimensions: int) -> Iterator[Table]:
        """The scope's table, at least as new as `head` and locked while in use. It has vectors only if they fit."""
        cache = self._cache.get()
        limit = min(self._limit, cache.limit // (5 * dimensions + 500)) if dimensions else 0
        table = cache.get(head.token)
        outgrown = table and ((table.with_vectors and table.size > limit) or table.retired > 50 + table.size // 4)
        if table is None or table.epoch < head.epoch or outgrown:
            table = Table(head.epoch, with_vectors=False)
        with table.lock:
            if table.version < head.version:
                self._refresh(table, head, limit)
                cache.put(head.token, table, table.nbytes)
            yield table

    def _refresh(self, table: Table, head: ScopeRow, limit: int) -> None:
        with self._db.read() as tx:
            current = scopes.by_id(tx, head.id)
            if not table.size:
                table.with_vectors = limit > 0 and pieces.count(tx, head.id) <= limit
            rows = pieces.changed_since(tx, head.id, table.version, vectors=table.with_vectors)
        if rows:
            table.absorb(rows)
        table.version = (current or head).version

    def clear(self) -> None:
        self._cache.reset()
