"""Writing a scope out."""

from collections.abc import Iterator
from typing import Any, Literal

from .._core import checks
from .._core.process import memory_pool
from .base import ScopeBase


class Exporting(ScopeBase):
    """Writing a scope out."""

    def export(self, format: Literal["memory", "chat", "readable"] = "memory") -> list[dict[str, Any]]:
        """The scope as the lines of a JSON Lines file.

        Args:
            format: "memory" for all that is held, which `Memory.restore` reads; "chat" for good chats to fine-tune
                on; or "readable" for a person who asks what is held on them.
        """
        return list(self._export_lines(format))

    def _export_lines(self, format: str) -> Iterator[dict[str, Any]]:
        writers = {
            "memory": self._use_cases.exporter.export,
            "chat": self._use_cases.exporter.training_chats,
            "readable": self._use_cases.readable_exporter.export,
        }
        return writers[checks.choice(format, "format", list(writers))](self._labels)

    aexport = memory_pool.twin(export)
