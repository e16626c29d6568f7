"""BM25 over one scope's pieces. No other scope's text has any part in the statistics."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .pieces import Floats, Ints

_K1, _B = 0.9, 0.4
_TRACKED_TERMS = 30  # One bit each.
_HALF, _LOW = np.uint64(32), np.uint64(0xFFFFFFFF)
_RECENT = 4096  # postings
_NEARBY_SHARE = 0.7  # What another form of a word counts for.
_HASH_BYTES = 4


class Term(NamedTuple):
    """A term of a query, as the hash of itself and those of its other forms."""

    exact: int
    nearby: Sequence[int] = ()
    weight: float = 1.0


class Scores(NamedTuple):
    """Each piece's BM25 as a share of the query's weight, which is about 1 if it holds every term once.

    `held` has a bit for each of the rarest terms that the piece holds, and `shares` those terms' weights.
    """

    bm25: Floats
    held: NDArray[np.int32]
    shares: Floats


class _Matches(NamedTuple):
    """The pieces that hold a term, how often, and what each one's form of it counts for."""

    positions: Ints
    counts: NDArray[np.uint8]
    closeness: Floats | float = 1.0


class _Postings(NamedTuple):
    """Sorted keys, with a term's hash in the high half and a piece's position in the low, and each key's count."""

    keys: NDArray[np.uint64] = np.zeros(0, np.uint64)
    counts: NDArray[np.uint8] = np.zeros(0, np.uint8)

    def merged(self, other: "_Postings") -> "_Postings":
        if not len(self.keys) or not len(other.keys):
            return self if len(self.keys) else other
        places = np.searchsorted(self.keys, other.keys)
        return _Postings(np.insert(self.keys, places, other.keys), np.insert(self.counts, places, other.counts))

    def ranges(self, hashes: NDArray[np.uint64]) -> Ints:
        """Where each hash's keys start, and in a second row where they stop."""
        return np.searchsorted(self.keys, [hashes << _HALF, hashes << _HALF | _LOW])


class Keywords:
    """The latest postings are kept apart, so that a turn does not copy all the others."""

    def __init__(self) -> None:
        self._lengths = np.zeros(0, np.float32)
        self._settled = self._recent = _Postings()
        self._damping: Any = self._lengths

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in (*self._settled, *self._recent)) + 2 * self._lengths.nbytes

    def extend(self, pieces: Sequence[bytes]) -> tuple[Ints, Ints]:
        """Add pieces. Returns how many terms each has, and how many of them no earlier piece has."""
        first, sizes = len(self._lengths), np.array([len(stored) // _HASH_BYTES for stored in pieces])
        positions = np.repeat(np.arange(first, first + len(pieces), dtype=np.uint64), sizes)
        hashes = np.frombuffer(b"".join(pieces), np.uint32).astype(np.uint64)
        keys, counts = np.unique(hashes << _HALF | positions, return_counts=True)
        new_terms = np.bincount(self._first_mentions(keys) - first, minlength=len(pieces))
        self._recent = self._recent.merged(_Postings(keys, np.minimum(counts, 255).astype(np.uint8)))
        if len(self._recent.keys) > _RECENT:
            self._settled, self._recent = self._settled.merged(self._recent), _Postings()
        self._lengths = np.concatenate([self._lengths, sizes.astype(np.float32)])
        self._damping = _K1 * (1 - _B + _B * self._lengths / max(float(self._lengths.mean()), 1))
        return sizes, new_terms

    def score(self, query: Sequence[Term]) -> Scores:
        size = len(self._lengths)
        scores, held = np.zeros(size, np.float32), np.zeros(size, np.int32)
        exact = self._look_up([term.exact for term in query])
        matched = [self._with_nearby(found, term) for found, term in zip(exact, query, strict=True)]
        total, shares = 0.0, list[float]()
        for index in sorted(range(len(query)), key=lambda index: len(matched[index].positions)):
            positions, counts, closeness = matched[index]
            found = max(len(positions), 1)  # An unknown term weighs as much as the rarest known one.
            weight = query[index].weight * math.log(1 + (size - found + 0.5) / (found + 0.5))
            total += weight
            if not len(positions):
                continue
            scores[positions] += weight * (_K1 + 1) * closeness * counts / (counts + self._damping[positions])
            if len(shares) < _TRACKED_TERMS:
                held[positions] |= 1 << len(shares)
                shares.append(weight)
        total = total or 1
        return Scores(scores / np.float32(total), held, np.array(shares, np.float32) / total)

    def _first_mentions(self, keys: NDArray[np.uint64]) -> Ints:
        """For each term of these keys that is not yet known, the position of the first piece that has it."""
        hashes, firsts = np.unique(keys >> _HALF, return_index=True)
        is_new = np.ones(len(hashes), np.bool_)
        for postings in (self._settled, self._recent):
            starts, stops = postings.ranges(hashes)
            is_new &= starts == stops
        return (keys[firsts[is_new]] & _LOW).astype(np.int64)

    def _look_up(self, hashes: Sequence[int]) -> list[_Matches]:
        wanted = np.array(hashes, np.uint64)
        old, new = self._settled, self._recent
        found = []
        for in_old, in_new in zip(old.ranges(wanted).T.tolist(), new.ranges(wanted).T.tolist(), strict=True):
            keys = np.concatenate([old.keys[slice(*in_old)], new.keys[slice(*in_new)]])
            counts = np.concatenate([old.counts[slice(*in_old)], new.counts[slice(*in_new)]])
            found.append(_Matches((keys & _LOW).astype(np.int64), counts))
        return found

    def _with_nearby(self, exact: _Matches, term: Term) -> _Matches:
        if not term.nearby:
            return exact
        wanted = np.array(term.nearby, np.uint64)
        (old_starts, old_stops), (new_starts, new_stops) = self._settled.ranges(wanted), self._recent.ranges(wanted)
        forms = [exact, *self._look_up(wanted[(old_starts < old_stops) | (new_starts < new_stops)].tolist())]
        positions, firsts = np.unique(np.concatenate([form.positions for form in forms]), return_index=True)
        closeness = np.where(firsts < len(exact.positions), 1, _NEARBY_SHARE).astype(np.float32)
        return _Matches(positions, np.concatenate([form.counts for form in forms])[firsts], closeness)
