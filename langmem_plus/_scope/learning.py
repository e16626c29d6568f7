"""Lessons from actions that were put right."""

import os
from pathlib import Path

from .._core.display import Listing
from .._core.metadata import Metadata
from .._core.process import memory_pool
from .._core.records import Record
from .base import ScopeBase


class Learning(ScopeBase):
    """Lessons from actions that were put right."""

    def lessons(self, *, where: Metadata | None = None, limit: int | None = None, offset: int = 0) -> Listing[Record]:
        """The approved lessons, oldest first. One that has kept failing to help is "dormant", and is not given.

        Args:
            where: Only those whose metadata passes this filter, such as {"ticket": "T-1"}.
            limit: The most to return.
            offset: How many to skip first.
        """
        return Listing(self._use_cases.audit.lessons(self._labels, self._page(limit, offset, where)))

    def export_lessons(self, folder: str | os.PathLike[str]) -> list[Path]:
        """Write each live lesson as a `SKILL.md` file, which `procedures=` can read. Returns the files' paths.

        Args:
            folder: Each lesson gets a folder in this one. A file that exists already is left as it is.
        """
        return self._use_cases.lesson_review.export(self._labels, Path(folder).expanduser())

    alessons = memory_pool.twin(lessons)
    aexport_lessons = memory_pool.twin(export_lessons)
