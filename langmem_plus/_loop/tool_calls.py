"""What the memory tools do."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class ToolCalls:
    pass
