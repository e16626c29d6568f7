"""The methods of `Memory` that import into several scopes at once."""

import os

from ._core import checks
from ._core import labels as names
from ._core.imported import Imported
from ._core.process import memory_pool
from ._use_cases import UseCases


class Importing:
    _use_cases: UseCases

    def import_facts(self, path: str | os.PathLike[str], *prefix: object, day_first: bool | None = None) -> Imported:
        """Import several users' facts, each into the scope that their user_id names. The result counts them all.

        Args:
            path: mem0's JSON, or CSV that has a column "user_id". See `Scope.import_facts`.
            prefix: Labels to put before each user_id, such as a tenant's.
            day_first: How to read 01/02/2024, where the file's other dates don't show it.
        """
        labels = names.labels(prefix) if prefix else ()
        return self._use_cases.fact_importer.import_users(labels, checks.path(path, "path"), day_first=day_first)

    aimport_facts = memory_pool.twin(import_facts)
