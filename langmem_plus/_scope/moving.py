"""Export and import."""

import os
from collections.abc import Sequence
from typing import Any

from .._core import checks
from .._core import labels as names
from .._core.imported import Imported
from .._core.process import memory_pool
from .base import ScopeBase


class Moving(ScopeBase):
    """Export and import."""

    def import_chats(
        self,
        source: Any,
        *,
        user: str | int | None = None,
        use_model: bool = False,
        day_first: bool | None = None,
        dry_run: bool = False,
    ) -> Imported:
        """Import conversations, with their original times.

        Args:
            source: The path of a file, zip or folder of chats, such as ChatGPT's or Claude's export; a LangChain chat
                loader or history; or a list of conversations.
            user: Which speaker is the user. Only their words become facts. Or a user_id, whose chats alone are taken;
                a log that has several is refused without it.
            use_model: Extract facts with the memory's model.
            day_first: How to read 01/02/2024, where the source's other dates don't show it.
            dry_run: Only check and count, the model calls included.
        """
        name = None if user is None else str(user)
        return self._use_cases.chat_importer.import_chats(
            self._labels, source, user=name, use_model=use_model, day_first=day_first, dry_run=dry_run
        )

    def import_facts(
        self, path: str | os.PathLike[str], *, day_first: bool | None = None, user: str | int | None = None
    ) -> Imported:
        """Import one user's facts from a file. `Memory.import_facts` takes a file of several users' facts.

        Args:
            path: CSV that has a column "text", or columns "attribute" and "value"; mem0's JSON; or Markdown, such as
                a MEMORY.md.
            day_first: How to read 01/02/2024, where the file's other dates don't show it.
            user: Take only the facts with this user_id. A file that has several is refused without it.
        """
        user_id = None if user is None else names.name(user, "user")
        return self._use_cases.fact_importer.import_file(
            self._labels, checks.path(path, "path"), user=user_id, day_first=day_first
        )

    def import_store(self, store: Any, namespace: Sequence[str]) -> Imported:
        """Import a store's items as facts, such as langmem's memories.

        Args:
            store: Any LangGraph store.
            namespace: The namespace that holds this scope's items, such as ("memories", "ada").
        """
        return self._use_cases.fact_importer.import_store(self._labels, store, namespace)

    aimport_chats = memory_pool.twin(import_chats)
    aimport_facts = memory_pool.twin(import_facts)
    aimport_store = memory_pool.twin(import_store)
