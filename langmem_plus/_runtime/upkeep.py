"""What an operator asks of a memory."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Upkeep:
    pass
