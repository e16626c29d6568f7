"""What an agent would be given for a query, for a caller who asks. Nothing is logged."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..._core.clock import AppClock
from ..._core.labels import Labels
from ..._core.policy import Policy
from ..._core.records import Context, Record
from ..._core.text import tokens
from ..._db import records, scopes
from ..._db.base import Database, Tx
from ..._db.scopes import ScopeRow
from ..consolidate.queue import JobQueue
from . import brief as briefs
from .brief import Brief
from .relevant import Selection, Visible
from .search import Searcher

_SEPARATOR_TOKENS = 1  # between the brief and the hits


@dataclass(frozen=True, kw_only=True)
class Recall:
    """Puts together the brief and the hits for a query."""

    db: Database
    policy: Policy
    clock: AppClock
    queue: JobQueue
    searcher: Searcher
    selection: Selection

    def context(self, labels: Labels, text: str, session: str | None, shared: Sequence[Labels]) -> Context:
        """With a `session`, its messages are left out: the caller's model sees them anyway."""
        query = self.searcher.read_query(text)
        max_tokens = self.policy.max_context_tokens
        own = self.queue.consolidate_pending(labels, session, hurry=True)
        with self.db.read() as tx:
            readable = readable_scopes(tx, own, shared)
            brief = briefs.build(tx, readable, own, session or "", self.policy, now=self.clock.now(), tokens=max_tokens)
            standing = _records_in(tx, brief, readable)
        visible = None if session is None else Visible(session, first_seq=0, texts=())
        relevant = self.selection.look_up(readable, query, brief, visible, tokens_left(max_tokens, brief))
        hits = [hit for scope, found in relevant.kept for hit in self.searcher.hits(scope, [found])]
        return Context("\n\n".join(filter(None, (brief.text, relevant.text))), standing, hits)


def readable_scopes(tx: Tx, own: ScopeRow | None, shared: Sequence[Labels]) -> list[ScopeRow]:
    """The caller's own scope and then the shared ones: each once, and only those that exist."""
    found = [own]
    for labels in dict.fromkeys(shared):
        if own is None or labels != own.labels:
            found.append(scopes.find(tx, labels))
    return [scope for scope in found if scope is not None]


def tokens_left(max_tokens: int, brief: Brief) -> int:
    """The room for hits."""
    return max_tokens - tokens(brief.text) - _SEPARATOR_TOKENS


def _records_in(tx: Tx, brief: Brief, readable: Sequence[ScopeRow]) -> list[Record]:
    """The records that the brief shows, in its order."""
    ids = [record.id for record in brief.considered if record.verdict == "brief"]
    shown: list[Record] = []
    for scope in readable:
        shown += records.publish(tx, scope, records.by_ids(tx, scope.id, ids))
    return sorted(shown, key=lambda record: ids.index(record.id))
