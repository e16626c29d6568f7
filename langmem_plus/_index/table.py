"""A scope's records and pieces as columns of numbers. It holds none of the records' text."""

import threading
from collections.abc import Iterable, Mapping, Sequence
from enum import IntEnum
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np

from .._core.records import KINDS, SOURCES, STATES
from .keywords import Keywords
from .metadata import MetadataIndex
from .pieces import Floats, Ints, unpack

NEVER = 2**62
NOBODY = -1  # In `before` and `after`: there is no such message.
_RETIRED = -NEVER  # The expiry of a record's row once it has been replaced, so that no search lets it through.
_UNPACK_BATCH = 4096
_CODES: dict[str, int] = {name: code for names in (KINDS, STATES, SOURCES) for code, name in enumerate(names)}

_RECORD_COLUMNS = {
    **dict.fromkeys(("record", "at", "expires", "valid_from", "valid_to", "confirmed", "used"), np.int64),
    **dict.fromkeys(("session", "speaker", "entity", "metadata", "before", "after"), np.int32),
    **dict.fromkeys(("first_piece", "piece_count", "chars", "traits"), np.int32),
    **dict.fromkeys(("kind", "state", "source"), np.int8),
    "turn": np.float64,
    "importance": np.float32,
    "novelty": np.float32,  # About the share of its terms that the scope had not met before.
}
_PIECE_COLUMNS = {
    "id": np.int64,
    **dict.fromkeys(("row", "start", "stop", "traits"), np.int32),
    "vector_state": np.int8,
}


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
    metadata: Sequence[str | None]
    terms: Sequence[bytes]
    vector_size: Sequence[int | None]
    vector: Sequence[bytes | None]


def code(name: str) -> int:
    """The number that stands for a kind, state or source in a table."""
    return _CODES[name]


class Columns:
    """Named arrays of one length, with room to grow."""

    def __init__(self, types: Mapping[str, Any]) -> None:
        self.size = 0
        self.capacity = 0
        self._arrays = {name: np.zeros(0, dtype) for name, dtype in types.items()}

    def __getitem__(self, column: str) -> Any:
        return self._arrays[column][: self.size]

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in self._arrays.values())

    def append(self, count: int) -> Ints:
        """Add this many rows, and return their positions."""
        first, self.size = self.size, self.size + count
        if self.size > self.capacity:
            self.capacity = self.size + (self.size // 8 + 16 if self.capacity else 0)
            self._arrays = {name: _enlarged(array, self.capacity) for name, array in self._arrays.items()}
        return np.arange(first, self.size)

    def put(self, positions: Ints, **columns: Any) -> None:
        for name, values in columns.items():
            self._arrays[name][positions] = values


class Table:
    """`table[column]` has a row for each record, and `table.pieces[column]` one for each piece, in the order of ids.

    A record's pieces lie side by side. `before` and `after` chain the rows of a session's messages.
    """

    def __init__(self, epoch: int, dimensions: int) -> None:
        self.lock = threading.Lock()
        self.epoch = epoch
        self.dimensions = dimensions  # Of the embedder, or 0 if none was ready when the table was made.
        self.version = 0
        self.edition: str | None = None  # Names the embedder of the stored vectors.
        self.with_vectors = False
        self.retired = 0
        self.pieces = Columns(_PIECE_COLUMNS)
        self.keywords = Keywords()
        self.metadata = MetadataIndex()
        self.sessions: dict[str | None, int] = {None: 0}
        self.names: dict[str | None, int] = {None: 0}
        self.speakers: dict[str, str] = {}  # The source of each named person's or assistant's messages.
        self._records = Columns(_RECORD_COLUMNS)
        self._vectors: Floats | None = None

    def __getitem__(self, column: str) -> Any:
        return self._records[column]

    @property
    def size(self) -> int:
        return self._records.size

    @property
    def nbytes(self) -> int:
        vectors = 0 if self._vectors is None else self._vectors.nbytes
        names = 200 * (len(self.sessions) + len(self.names)) + self.metadata.nbytes
        return 8000 + names + vectors + self.keywords.nbytes + self.pieces.nbytes + self._records.nbytes

    def cosines(self, query: Floats) -> Floats:
        """For each piece. One without a vector gets 0."""
        if self._vectors is None:
            return np.zeros(self.pieces.size, np.float32)
        return self._vectors[: self.pieces.size] @ query

    def piece_positions(self, piece_ids: Sequence[int]) -> Ints:
        """Where these pieces are. Unknown ones are left out."""
        wanted = np.asarray(piece_ids, np.int64)
        places = np.minimum(np.searchsorted(self.pieces["id"], wanted), self.pieces.size - 1)
        found: Ints = places[self.pieces["id"][places] == wanted]
        return found

    def pieces_of(self, rows: Ints) -> tuple[Ints, Ints]:
        """The positions of these records' pieces, and where among them each record's begin."""
        counts = self["piece_count"][rows]
        starts = np.cumsum(counts) - counts
        return np.repeat(self["first_piece"][rows] - starts, counts) + np.arange(counts.sum()), starts

    def absorb(self, rows: Sequence[Any]) -> None:
        """Take in new and changed pieces, as `pieces.changed_since` gives them."""
        ids = [row[0] for row in rows]
        # Ids only rise, so the pieces that are known already come first.
        known = int(np.searchsorted(ids, self.pieces["id"][-1], "right")) if self.size else 0
        changed = _Changed(*zip(*rows, strict=True))
        places = np.concatenate([np.searchsorted(self.pieces["id"], ids[:known]), self.pieces.append(len(ids) - known)])
        self.pieces.put(places, id=ids, start=changed.start, stop=changed.stop, traits=changed.traits)
        self.pieces.put(places, vector_state=list(map(_vector_state, changed.vector_size)))
        new_rows = self._add_records(places[known:], changed.record[known:], changed.terms[known:])
        self._records.put(self.pieces["row"][places], **self._record_columns(changed))
        self._store_vectors(places, changed.vector)
        for name, source in set(zip(changed.speaker, changed.source, strict=True)):
            if name and source != "tool":  # A tool's result has the tool's name as its speaker.
                self.speakers[name] = source
        if len(new_rows):
            self._retire_replaced(new_rows)
            self._link_messages(new_rows)

    def _add_records(self, places: Ints, records: Sequence[int], terms: Sequence[bytes]) -> Ints:
        """Add a row for each record of these new pieces, with what follows from the pieces alone."""
        if not len(places):
            return places
        starts = np.flatnonzero(np.diff(records, prepend=-1))
        counts = np.diff(starts, append=len(places))
        rows = self._records.append(len(starts))
        self.pieces.put(places, row=np.repeat(rows, counts))
        all_terms, new_terms = self.keywords.extend(terms)
        self._records.put(
            rows,
            first_piece=places[starts],
            piece_count=counts,
            chars=np.maximum.reduceat(self.pieces["stop"][places], starts),
            traits=np.bitwise_or.reduceat(self.pieces["traits"][places], starts),
            # The constant keeps one new word in a very short message from making all of it new.
            novelty=np.add.reduceat(new_terms, starts) / (np.add.reduceat(all_terms, starts) + 5),
            before=NOBODY,
            after=NOBODY,
        )
        return rows

    def _record_columns(self, changed: _Changed) -> dict[str, Sequence[Any]]:
        return {
            "record": changed.record,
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
            "metadata": list(map(self.metadata.number, changed.metadata)),
        }

    def _retire_replaced(self, new_rows: Ints) -> None:
        """Hide the old rows of records that have been rewritten or cut anew."""
        first = new_rows[0]
        older, records = self["record"][:first], self["record"][new_rows]
        if not first or records.min() > older.max():
            return
        replaced = np.flatnonzero(np.isin(older, records) & (self["expires"][:first] != _RETIRED))
        self["expires"][replaced] = _RETIRED
        self.retired += len(replaced)

    def _link_messages(self, new_rows: Ints) -> None:
        """Chain what was said, in each session that has new rows."""
        touched = np.zeros(len(self.sessions), np.bool_)
        touched[self["session"][new_rows]] = True
        chain = np.flatnonzero(touched[self["session"]])
        is_spoken = (self["kind"][chain] == code("episode")) & (self["source"][chain] != code("tool"))
        chain = chain[is_spoken & (self["expires"][chain] != _RETIRED)]
        chain = chain[np.lexsort((self["record"][chain], self["session"][chain]))]
        earlier, later = chain[:-1], chain[1:]
        same_session = self["session"][earlier] == self["session"][later]
        self["before"][later] = np.where(same_session, earlier, NOBODY)
        self["after"][earlier] = np.where(same_session, later, NOBODY)

    def _store_vectors(self, places: Ints, stored: Sequence[bytes | None]) -> None:
        if self._vectors is not None and len(self._vectors) < self.pieces.capacity:
            self._vectors = _enlarged(self._vectors, self.pieces.capacity)
        present = [(place, vector) for place, vector in zip(places.tolist(), stored, strict=True) if vector]
        for first in range(0, len(present), _UNPACK_BATCH):
            batch_places, batch = zip(*present[first : first + _UNPACK_BATCH], strict=True)
            matrix = unpack(batch)
            if self._vectors is None:
                self._vectors = np.zeros((self.pieces.capacity, matrix.shape[1]), np.float32)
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
