"""Reading the injection log."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..._core.errors import NotFoundError
from ..._core.labels import Labels
from ..._core.page import EVERYTHING, Page
from ..._core.records import Injection
from ..._db import logs, scopes
from ..._db.base import Database, Tx
from ..._db.logs import InjectionRow

_LOST = "[earlier blocks are no longer in the log]"


@dataclass(frozen=True, kw_only=True)
class InjectionLog:
    """Shows what models were given."""

    db: Database

    def listed(self, labels: Labels, session: str | None, page: Page = EVERYTHING) -> list[Injection]:
        with self.db.read() as tx:
            scope = scopes.find(tx, labels)
            entries = logs.injections(tx, scope.id, session, page) if scope else []
            if page.offset:  # The blocks that they carried may be on earlier pages.
                return [_with_its_chain(tx, entry) for entry in entries]
        return published(entries)

    def replay(self, labels: Labels, any_id: str) -> Injection:
        with self.db.read() as tx:
            scope = scopes.find(tx, labels)
            entry = logs.injection_for(tx, scope.id, any_id) if scope else None
            injection = _with_its_chain(tx, entry) if entry else None
        if injection is None:
            raise NotFoundError(
                f"This scope has no logged injection for {any_id!r}. Pass the id of an answer, of the user's message "
                "or of an injection. The log keeps the latest Policy.max_log_entries. In a graph of your own, it is "
                "consolidate_node() that links answers to it."
            )
        return injection


def _with_its_chain(tx: Tx, entry: InjectionRow) -> Injection:
    earlier = logs.links_before(tx, entry.scope, entry.parent)
    first = earlier[0] if earlier else entry
    lost = [_LOST] if first.parent else []
    return entry.public([*lost, *(block for link in earlier for block in link.blocks)])


def published(entries: Sequence[InjectionRow]) -> list[Injection]:
    """Whole sessions' entries, oldest first, each with the blocks that it carried."""
    by_id: dict[str, Injection] = {}
    for entry in entries:
        carried: Sequence[str] = ()
        if entry.parent:
            carried = by_id[entry.parent].blocks if entry.parent in by_id else [_LOST]
        by_id[entry.id] = entry.public(carried)
    return list(by_id.values())
