"""BM25 over one scope's pieces. No other scope's text has any part in the statistics."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .pieces import Floats

_K1, _B = 0.9, 0.4
_TRACKED_TERMS = 30
_HALF, _LOW = np.uint64(32), np.uint64(0xFFFFFFFF)
_RECENT = 4096  # postings


class Scores(NamedTuple):
    """Each piece's BM25 as a share of the query's weight, which is about 1 if it holds every term once.

    `held` has a bit for each of the rarest terms that the piece holds, and `shares` those terms' weights.
    """

    bm25: Floats
    held: NDArray[np.int32]
    shares: Floats


class _Postings(NamedTuple):
    """Sorted keys, with a term's hash in the high half and a piece's position in the low, and each key's count."""

    keys: NDArray[np.uint64] = np.zeros(0, np.uint64)
    counts: NDArray[np.uint8] = np.zeros(0, np.uint8)

    def merged(self, other: "_Postings") -> "_Postings":
        if not len(self.keys) or not len(other.keys):
            return self if len(self.keys) else other
        if self.keys[-1] < other.keys[0]:
            return _Postings(np.concatenate([self.keys, other.keys]), np.concatenate([self.counts, other.counts]))
        places = np.searchsorted(self.keys, other.keys)
        return _Postings(np.insert(self.keys, places, other.keys), np.insert(self.counts, places, other.counts))

    def of_terms(self, hashes: NDArray[np.uint64]) -> list["_Postings"]:
        starts, stops = np.searchsorted(self.keys, [hashes << _HALF, hashes << _HALF | _LOW]).tolist()
        return [_Postings(self.keys[a:b], self.counts[a:b]) for a, b in zip(starts, stops, strict=True)]


class Keywords:
    """The latest postings are kept apart, so that a turn does not copy all the others."""

    def __init__(self) -> None:
        self.lengths = np.zeros(0, np.float32)
        self._settled = self._recent = _Postings()
        self._damping: Any = self.lengths

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in (*self._settled, *self._recent)) + 2 * self.lengths.nbytes

    def extend(self, pieces: Sequence[bytes]) -> None:
        sizes = [len(stored) // 4 for stored in pieces]
        positions = np.repeat(np.arange(len(self.lengths), len(self.lengths) + len(pieces), dtype=np.uint64), sizes)
        hashes = np.frombuffer(b"".join(pieces), np.uint32).astype(np.uint64)
        keys, counts = np.unique(hashes << _HALF | positions, return_counts=True)
        self._recent = self._recent.merged(_Postings(keys, np.minimum(counts, 255).astype(np.uint8)))
        if len(self._recent.keys) > _RECENT:
            self._settled, self._recent = self._settled.merged(self._recent), _Postings()
        self.lengths = np.concatenate([self.lengths, np.array(sizes, np.float32)])
        self._damping = _K1 * (1 - _B + _B * self.lengths / max(float(self.lengths.mean()), 1))

    def score(self, hashes: Sequence[int]) -> Scores:
        size = len(self.lengths)
        scores, held = np.zeros(size, np.float32), np.zeros(size, np.int32)
        wanted = np.array(sorted(set(hashes)), np.uint64)
        postings = [
            old.merged(new)
            for old, new in zip(self._settled.of_terms(wanted), self._recent.of_terms(wanted), strict=True)
        ]
        total, shares = 0.0, list[float]()
        for keys, counts in sorted(postings, key=lambda each: len(each.keys)):
            found = max(len(keys), 1)  # An unknown term weighs as much as the rarest known one.
            weight = math.log(1 + (size - found + 0.5) / (found + 0.5))
            total += weight
            if len(keys):
                positions = (keys & _LOW).astype(np.intp)
                scores[positions] += weight * (_K1 + 1) * counts / (counts + self._damping[positions])
                if len(shares) < _TRACKED_TERMS:
                    held[positions] |= 1 << len(shares)
                    shares.append(weight)
        total = total or 1
        return Scores(scores / np.float32(total), held, np.array(shares, np.float32) / total)
