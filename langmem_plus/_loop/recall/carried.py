"""The blocks that a thread's model has been shown, which each later request shows again in the same places.

They form a chain: each logged injection names the one whose blocks came before its own. A chain is carried whole or
not at all, since what a later block leaves out depends on what the earlier ones say.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from ..._core import metadata
from ..._db import logs, records
from ..._db.base import Tx
from ..._db.logs import Link
from ..._db.records import Status
from ..._db.scopes import ScopeRow
from ..consolidate.ledger import ENDED
from .call import ModelCall


@dataclass(frozen=True, kw_only=True)
class Chain:
    links: Sequence[Link] = ()  # Oldest first. All but the last have a block.
    rows: Mapping[str, Status] = field(default_factory=dict)  # The records that they show, as they are now.

    @property
    def tip(self) -> Link | None:
        return self.links[-1] if self.links else None

    @property
    def with_blocks(self) -> list[Link]:
        return [link for link in self.links if link.blocks]

    @property
    def outdated(self) -> list[Status]:
        """The facts that the model was told are true, and that have ended since."""
        believed = [self.rows[record_id] for record_id, as_true in self._shown_as_true.items() if as_true]
        return [row for row in believed if row.kind == "fact" and row.state in ENDED]

    @property
    def given(self) -> frozenset[str]:
        """The records not to give again. One that was said to have ended, and has been brought back, is not such."""
        return frozenset(
            record_id
            for record_id, as_true in self._shown_as_true.items()
            if as_true or self.rows[record_id].state in ENDED
        )

    @cached_property
    def _shown_as_true(self) -> dict[str, bool]:
        """The last word on each record."""
        shown: dict[str, bool] = {}
        for link in self.links:
            shown |= dict.fromkeys(link.given.current, True) | dict.fromkeys(link.given.ended, False)
        return shown


def last_shown(tx: Tx, scope_id: int, call: ModelCall) -> Link | None:
    """The injection that the window's last answer saw. That tells forks and retries of one message apart."""
    session = call.conversation.session
    if call.last_answer_id and (seen := logs.link_seen_by(tx, scope_id, session, call.last_answer_id)):
        return seen
    # The answer has a new id, or has not been linked yet.
    answered = [anchor for anchor in call.anchors if call.is_in_tool_loop or anchor != call.anchor]
    return logs.latest_link(tx, scope_id, session, answered)


def is_touched_by_deletion(tx: Tx, scope_id: int, call: ModelCall) -> bool:
    """Whether a deletion has changed any of the blocks that were last made for the call's messages."""
    tip = logs.latest_link(tx, scope_id, call.conversation.session, list(call.anchors))
    if tip is None:
        return False
    return not all(link.stamp for link in [*logs.links_before(tx, scope_id, tip.parent), tip])


def read_chain(tx: Tx, readable: Sequence[ScopeRow], call: ModelCall, tip: Link | None, now: int) -> Chain:
    """The chain that ends in `tip`, or an empty one if any of it can't be shown again."""
    if tip is None:
        return Chain()
    links = [*logs.links_before(tx, tip.scope, tip.parent), tip]
    has_lost_its_start = links[0].parent is not None
    if has_lost_its_start or not all(_has_its_place(link, call) for link in links):
        return Chain()
    ids = {record_id for link in links for record_id in (*link.given.current, *link.given.ended)}
    found = [row for scope in readable for row in records.statuses(tx, scope.id, ids, now)] if ids else []
    rows = {row.id: row for row in found if metadata.passes(call.where, row.kind, row.metadata)}
    return Chain(links=links, rows=rows) if rows.keys() == ids else Chain()


def _has_its_place(link: Link, call: ModelCall) -> bool:
    # A link has no stamp if it was restored from an export, or a deletion has changed it.
    if not link.stamp or link.anchor not in call.anchors:
        return False
    return link.given.result is None or link.given.result.marker in call.results
