"""A scope's pieces as columns of numbers, kept in step with the database by the scope's version. It holds no text."""

import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from enum import IntEnum
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np

from .._core.lru import Lru
from .._core.policy import Policy
from .._core.process import PerProcess
from .._core.records import KINDS, SOURCES, STATES
from .._db import pieces, scopes, settings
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
_RETIRED = -NEVER  # The expiry of a piece that has been replaced, so that no search lets it through.
_UNPACK_BATCH = 4096


class VectorState(IntEnum):
    UNEMBEDDED = 0
    KEYWORD_ONLY = 1
    EMBEDDED = 2


class _Changed(NamedTuple):
    """The columns of `pieces.changed_since`."""

    piece: Sequence[int]
    record: Sequence[int]
    start: Sequence[int]
    stop: Sequence[int]
    traits: Sequence[int]
    kind: Sequence[str]
    state: Sequence[str]
    source: Sequence[str]
    at: Sequence[int]
    importance: Sequence[float]
    expires_at: Sequence[int | None]
    valid_from: Sequence[int | None]
    valid_to: Sequence[int | None]
    confirmed_at: Sequence[int | None]
    used_at: Sequence[int | None]
    turn: Sequence[float | None]
    session: Sequence[str | None]
    speaker: Sequence[str | None]
    entity: Sequence[str | None]
    terms: Sequence[bytes]
    vector_size: Sequence[int | None]
    vector: Sequence[bytes | None]


def code(name: str) -> int:
    """The number that stands for a kind, state or source in a table."""
    return _CODES[name]


class Table:
    """One row per piece, in the order of their ids. `before` and `after` chain a session's messages, or are -1."""

    def __init__(self, epoch: int, *, with_vectors: bool) -> None:
        self.lock = threading.Lock()
        self.epoch = epoch
        self.version = 0
        self.edition: str | None = None  # Names the embedder of the stored vectors.
        self.size = 0
        self.retired = 0
        self.with_vectors = with_vectors
        self.keywords = Keywords()
        self.sessions: dict[str | None, int] = {None: 0}
        self.names: dict[str | None, int] = {None: 0}
        self.speakers: dict[str, int] = {}
        self._columns = {name: np.zeros(0, dtype) for name, dtype in _COLUMNS.items()}
        self._vectors: Floats | None = None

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

    def absorb(self, rows: Sequence[Any]) -> None:
        """Take in new and changed pieces, as `pieces.changed_since` gives them."""
        changed = _Changed(*zip(*rows, strict=True))
        # Ids only rise, so the pieces that are known already come first.
        known = int(np.searchsorted(changed.piece, self["piece"][-1], "right")) if self.size else 0
        fresh = np.arange(self.size, self.size + len(rows) - known)
        places = np.concatenate([np.searchsorted(self["piece"], changed.piece[:known]), fresh])
        self._grow(self.size + len(fresh))
        for name, column in self._numbers(changed).items():
            self._columns[name][places] = column
        self._store_vectors(places, changed.vector)
        self._note_speakers(changed)
        if len(fresh):
            self.keywords.extend(changed.terms[known:])
            self._retire_replaced(fresh)
            self._link_messages(fresh)

    def _numbers(self, changed: _Changed) -> dict[str, Sequence[Any]]:
        return {
            "piece": changed.piece,
            "record": changed.record,
            "start": changed.start,
            "stop": changed.stop,
            "traits": changed.traits,
            "kind": list(map(code, changed.kind)),
            "state": list(map(code, changed.state)),
            "source": list(map(code, changed.source)),
            "at": changed.at,
            "importance": changed.importance,
            "expires": _filled(changed.expires_at, repeat(NEVER)),
            "valid_from": _filled(changed.valid_from, changed.at),
            "valid_to": _filled(changed.valid_to, repeat(NEVER)),
            "confirmed": _filled(changed.confirmed_at, changed.at),
            "used": _filled(changed.used_at, repeat(-NEVER)),
            "turn": _filled(changed.turn, repeat(0)),
            "session": _numbered(changed.session, self.sessions),
            "speaker": _numbered(changed.speaker, self.names),
            "entity": _numbered(changed.entity, self.names),
            "vector_state": list(map(_vector_state, changed.vector_size)),
        }

    def _note_speakers(self, changed: _Changed) -> None:
        for name, source in set(zip(changed.speaker, changed.source, strict=True)):
            if name and source != "tool":  # A tool's result has the tool's name as its speaker.
                self.speakers[name] = self.names[name]

    def _grow(self, size: int) -> None:
        capacity = len(self._columns["piece"])
        if size > capacity:
            capacity = size + (size // 8 + 16 if capacity else 0)
            self._columns = {name: _enlarged(column, capacity) for name, column in self._columns.items()}
            if self._vectors is not None:
                self._vectors = _enlarged(self._vectors, capacity)
        self.size = size

    def _retire_replaced(self, fresh: Ints) -> None:
        """Hide the old pieces of records that have been rewritten or cut anew."""
        first = fresh[0]
        older, records = self["record"][:first], self["record"][fresh]
        if not first or records.min() > older.max():
            return
        replaced = np.flatnonzero(np.isin(older, records) & (self["expires"][:first] != _RETIRED))
        self["expires"][replaced] = _RETIRED
        self.retired += len(replaced)

    def _link_messages(self, fresh: Ints) -> None:
        """Chain the pieces of what was said, in each session that has new ones."""
        self["before"][fresh] = self["after"][fresh] = -1
        touched = np.zeros(len(self.sessions), np.bool_)
        touched[self["session"][fresh]] = True
        chain = np.flatnonzero(touched[self["session"]])
        is_spoken = (self["kind"][chain] == code("episode")) & (self["source"][chain] != code("tool"))
        chain = chain[is_spoken & (self["expires"][chain] != _RETIRED)]
        chain = chain[np.lexsort((chain, self["record"][chain], self["session"][chain]))]
        earlier, later = chain[:-1], chain[1:]
        same_session = self["session"][earlier] == self["session"][later]
        self["before"][later] = np.where(same_session, earlier, -1)
        self["after"][earlier] = np.where(same_session, later, -1)

    def _store_vectors(self, places: Ints, stored: Sequence[bytes | None]) -> None:
        present = [(place, vector) for place, vector in zip(places.tolist(), stored, strict=True) if vector]
        for first in range(0, len(present), _UNPACK_BATCH):
            batch_places, batch = zip(*present[first : first + _UNPACK_BATCH], strict=True)
            matrix = unpack(batch)
            if self._vectors is None:
                self._vectors = np.zeros((len(self._columns["piece"]), matrix.shape[1]), np.float32)
            self._vectors[list(batch_places)] = matrix


def _enlarged(old: Any, capacity: int) -> Any:
    new = np.zeros((capacity, *old.shape[1:]), old.dtype)
    new[: len(old)] = old
    return new


def _filled(values: Sequence[Any], defaults: Iterable[Any]) -> list[Any]:
    return [default if value is None else value for value, default in zip(values, defaults, strict=False)]


def _numbered(names: Sequence[str | None], numbers: dict[str | None, int]) -> list[int]:
    return [numbers.setdefault(name, len(numbers)) for name in names]


def _vector_state(size: int | None) -> VectorState:
    if size is None:
        return VectorState.UNEMBEDDED
    return VectorState.EMBEDDED if size else VectorState.KEYWORD_ONLY


class Tables:
    """The tables of recently searched scopes, within `Policy.cache_bytes`."""

    def __init__(self, db: Database, policy: Policy, *, has_chroma: bool) -> None:
        self._db = db
        self._exact_limit = policy.exact_search_limit if has_chroma else NEVER
        self._cache: PerProcess[Lru[Table]] = PerProcess(lambda: Lru(policy.cache_bytes))

    @contextmanager
    def open(self, scope: ScopeRow, dimensions: int) -> Iterator[Table]:
        """The scope's table, at least as new as `scope` and locked while in use. It has vectors only if they fit."""
        cache = self._cache.get()
        piece_bytes = 5 * dimensions + 500  # With room to grow.
        max_vectors = min(self._exact_limit, cache.limit // piece_bytes) if dimensions else 0
        table = cache.get(scope.token)
        if table is None or table.epoch < scope.epoch or _is_worn_out(table, max_vectors):
            table = Table(scope.epoch, with_vectors=False)
        with table.lock:
            if table.version < scope.version:
                self._refresh(table, scope, max_vectors)
                cache.put(scope.token, table, table.nbytes)
            yield table

    def clear(self) -> None:
        self._cache.reset()

    def _refresh(self, table: Table, scope: ScopeRow, max_vectors: int) -> None:
        with self._db.read() as tx:
            current = scopes.by_id(tx, scope.id) or scope
            table.edition = settings.get(tx, "edition")
            if not table.size:
                table.with_vectors = max_vectors > 0 and pieces.count(tx, scope.id) <= max_vectors
            rows = pieces.changed_since(tx, scope.id, table.version, vectors=table.with_vectors)
        if rows:
            table.absorb(rows)
        table.version = current.version


def _is_worn_out(table: Table, max_vectors: int) -> bool:
    """Whether a table has outgrown the room for its vectors, or holds many pieces that are gone."""
    outgrown = table.with_vectors and table.size > max_vectors
    return outgrown or table.retired > 50 + table.size // 4
