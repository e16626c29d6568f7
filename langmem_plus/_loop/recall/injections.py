"""Reading the injection log."""

from dataclasses import dataclass

from ..._core.errors import NotFoundError
from ..._core.labels import Labels
from ..._core.records import Injection
from ..._db import logs, scopes
from ..._db.base import Database


@dataclass(frozen=True, kw_only=True)
class InjectionLog:
    """Shows what models were given."""

    db: Database

    def listed(self, labels: Labels, session: str | None) -> list[Injection]:
        with self.db.read() as tx:
            scope = scopes.find(tx, labels)
            entries = logs.injections(tx, scope.id, session) if scope else []
        return [entry.public() for entry in entries]

    def replay(self, labels: Labels, any_id: str) -> Injection:
        with self.db.read() as tx:
            scope = scopes.find(tx, labels)
            entry = logs.injection_for(tx, scope.id, any_id) if scope else None
        if entry is None:
            raise NotFoundError(
                f"This scope has no logged injection for {any_id!r}. Pass the id of an answer, of the user's message "
                "or of an injection. The log keeps the latest Policy.max_log_entries. In a graph of your own, it is "
                "consolidate_node() that links answers to it."
            )
        return entry.public()
