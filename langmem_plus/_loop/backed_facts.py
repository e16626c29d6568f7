"""Facts that a model asks for."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class BackedFacts:
    pass
