"""What an import reports."""

from dataclasses import dataclass, field

from .display import Shown
from .labels import Labels


@dataclass(frozen=True, slots=True)
class Imported(Shown):
    """How many records an import read, how many of them were new, and about how many model calls it leads to.

    `skipped` counts what the source held besides, by the reason that it was left out.
    """

    scope: Labels
    read: int
    added: int
    model_calls: int
    skipped: dict[str, int] = field(default_factory=dict, hash=False)
