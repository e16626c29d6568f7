"""What an agent would be given for a query, for a caller who asks. Nothing is logged."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..._core.clock import AppClock
from ..._core.filters import Filter
from ..._core.labels import Labels
from ..._core.policy import Policy
from ..._core.records import Context, Record
from ..._core.text import tokens
from ..._db import records, scopes
from ..._db.base import Database, Tx
from ..._db.scopes import ScopeRow
from ..consolidate.queue import JobQueue
from . import brief as briefs
from .brief import Brief, Readable
from .query import Exchange, Visible, exchanges
from .search import Searcher
from .selection import LookUp, Selection

_EARLIER_MESSAGES = 7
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

    def context(
        self,
        labels: Labels,
        text: str,
        session: str | None,
        shared: Sequence[Labels],
        *,
        personal: Labels | None = None,
        where: Filter | None = None,
    ) -> Context:
        """With a `session`, its messages are left out: the caller's model sees them anyway."""
        self.searcher.check_query(text)
        max_tokens = self.policy.max_context_tokens
        if personal:
            self.queue.consolidate_pending(personal, session, hurry=True)
        own = self.queue.consolidate_pending(labels, session, hurry=True)
        for other in shared:
            self.queue.up_to_date(other)
        with self.db.read() as tx:
            readable = readable_scopes(tx, own, shared, personal, where)
            brief = briefs.build(tx, readable, session or "", self.policy, now=self.clock.today(), tokens=max_tokens)
            standing = _records_in(tx, brief, readable)
            earlier = _earlier_turns(tx, own, session, text)
        look_up = LookUp(
            text=text,
            readable=readable,
            earlier=earlier,
            visible=None if session is None else Visible(session, first_seq=0),
            given=frozenset(brief.ids),
            max_tokens=tokens_left(max_tokens, brief.text),
        )
        relevant = self.selection.look_up(look_up)
        hits = self.searcher.hits(relevant.kept, relevant.shown)
        return Context("\n\n".join(filter(None, (brief.text, relevant.text))), standing, hits)


def readable_scopes(
    tx: Tx, own: ScopeRow | None, shared: Sequence[Labels], personal: Labels | None, where: Filter | None
) -> Readable:
    """Each scope counts once, and only if it exists."""
    wanted = dict.fromkeys([personal, *shared] if personal else shared)
    found = {labels: scopes.find(tx, labels) for labels in wanted if own is None or labels != own.labels}
    others = [scope for scope in found.values() if scope is not None]
    return Readable(own, others, found.get(personal) if personal else None, where)


def _earlier_turns(tx: Tx, own: ScopeRow | None, session: str | None, text: str) -> list[Exchange]:
    """The session's latest turns. The request itself may have been recorded already."""
    if own is None or session is None:
        return []
    latest = records.last_messages(tx, own.id, session, _EARLIER_MESSAGES)
    if latest and latest[0].text == text:
        del latest[0]
    return exchanges((row.source == "user", row.text) for row in latest)


def tokens_left(max_tokens: int, brief_text: str) -> int:
    """The room for hits."""
    return max_tokens - tokens(brief_text) - _SEPARATOR_TOKENS


def _records_in(tx: Tx, brief: Brief, readable: Readable) -> list[Record]:
    """The records that the brief shows, in its order."""
    ids = brief.ids
    shown: list[Record] = []
    for scope in readable.scopes:
        shown += records.publish(tx, scope, records.by_ids(tx, scope.id, ids))
    return sorted(shown, key=lambda record: ids.index(record.id))
