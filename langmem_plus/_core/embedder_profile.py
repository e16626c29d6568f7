"""What is known of the embedder that made a memory's vectors."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray


class Profile(NamedTuple):
    """How to know an embedder again, and how to read its similarities."""

    name: str
    fingerprint: list[float]  # Its vector for one fixed text.
    repeatable: bool  # Whether the same text gets the same vector twice.
    unrelated: float  # The typical cosine of unrelated texts.
    spread: float  # How far above that a related pair lies.

    def similarity(self, cosines: NDArray[np.float32]) -> NDArray[np.float32]:
        """Cosines on a scale that all embedders share: about 0 if unrelated, and 1 for a typical related pair."""
        return (cosines - np.float32(self.unrelated)) / np.float32(self.spread)
