"""One turn of a conversation."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Turns:
    pass
