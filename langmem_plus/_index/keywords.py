"""BM25 over one scope's pieces. No other scope's text has any part in the statistics."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .pieces import Floats

_K1, _B = 0.9, 0.4
_TRACKED_TERMS = 30
_FEW = 100


class Scores(NamedTuple):
    """Each piece's BM25 as a share of the query's weight, which is about 1 if it holds every term once.

    `held` has a bit for each of the rarest terms that the piece holds, and `shares` those terms' weights.
    """

    bm25: Floats
    held: NDArray[np.int32]
    shares: Floats


class Keywords:
    """Postings in one sorted array: a term's hash in the high half of each key, a piece's position in the low."""

    def __init__(self) -> None:
        self.lengths = np.zeros(0, np.float32)
        self._keys = np.zeros(0, np.uint64)
        self._counts = np.zeros(0, np.uint8)
        self._damping: Any = self.lengths

    @property
    def nbytes(self) -> int:
        return self._keys.nbytes + self._counts.nbytes + 2 * self.lengths.nbytes

    def extend(self, pieces: Sequence[bytes]) -> None:
        sizes = [len(stored) // 4 for stored in pieces]
        positions = np.repeat(np.arange(len(self.lengths), len(self.lengths) + len(pieces), dtype=np.uint64), sizes)
        hashes = np.frombuffer(b"".join(pieces), np.uint32).astype(np.uint64)
        keys, counts = np.unique(hashes << np.uint64(32) | positions, return_counts=True)
        places = np.searchsorted(self._keys, keys)
        self._keys = _merged(self._keys, places, keys)
        self._counts = _merged(self._counts, places, np.minimum(counts, 255).astype(np.uint8))
        self.lengths = np.concatenate([self.lengths, np.array(sizes, np.float32)])
        self._damping = _K1 * (1 - _B + _B * self.lengths / max(float(self.lengths.mean()), 1))

    def score(self, hashes: Sequence[int]) -> Scores:
        size = len(self.lengths)
        scores, held = np.zeros(size, np.float32), np.zeros(size, np.int32)
        first = np.array(sorted(set(hashes)), np.uint64) << np.uint64(32)
        starts, stops = np.searchsorted(self._keys, [first, first | np.uint64(0xFFFFFFFF)]).tolist()
        total, shares = 0.0, list[float]()
        for start, stop in sorted(zip(starts, stops, strict=True), key=lambda span: span[1] - span[0]):
            found = max(stop - start, 1)  # An unknown term weighs as much as the rarest known one.
            weight = math.log(1 + (size - found + 0.5) / (found + 0.5))
            total += weight
            if stop > start:
                positions = (self._keys[start:stop] & np.uint64(0xFFFFFFFF)).astype(np.intp)
                counts = self._counts[start:stop]
                scores[positions] += weight * (_K1 + 1) * counts / (counts + self._damping[positions])
                if len(shares) < _TRACKED_TERMS:
                    held[positions] |= 1 << len(shares)
                    shares.append(weight)
        total = total or 1
        return Scores(scores / np.float32(total), held, np.array(shares, np.float32) / total)


def _merged(old: Any, places: Any, new: Any) -> Any:
    if len(new) > _FEW:
        return np.insert(old, places, new)
    parts = np.split(old, places)  # For one turn's terms, copying whole runs is several times quicker.
    return np.concatenate([part for pair in zip(parts, new[:, None], strict=False) for part in pair] + parts[-1:])
