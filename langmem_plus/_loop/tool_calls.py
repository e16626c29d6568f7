"""What the memory tools do, in plain values, whichever framework offers them to a model."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from .._core.blocks import RECALLED, block
from .._core.clock import AppClock
from .._core.errors import NotFoundError
from .._core.labels import Labels
from .._core.policy import Policy
from .._core.redact import redact
from .._core.rows import RecordRow
from .._core.text import clip
from .._db import logs, records, scopes
from .._db.base import Database
from .._db.scopes import ScopeRow
from .._extraction.guards import Refusal
from .backed_facts import REFUSED_TEXT_CHARS, BackedFacts, Conversation
from .consolidate.direct import DirectWrites
from .consolidate.ledger import ENDED
from .consolidate.queue import JobQueue
from .recall import render
from .recall.outdated import Outdated
from .recall.query import Filters
from .recall.search import Found, Searcher
from .wakeup import Wakeup

_MAX_RESULTS = 8
_AFTER_EVERY_RECORD = 2**62


class _ScoredLine(NamedTuple):
    score: float
    text: str


@dataclass(frozen=True, kw_only=True)
class ToolCalls:
    """Searches, adds to and withdraws from memory for a model. The labels come from the application, never from it."""

    db: Database
    policy: Policy
    clock: AppClock
    wakeup: Wakeup
    queue: JobQueue
    searcher: Searcher
    direct_writes: DirectWrites
    backed_facts: BackedFacts

    def search(self, all_labels: Sequence[Labels], text: str, *, session: str | None) -> str:
        """The best records of these scopes as one recalled block, which is empty if there are none."""
        query = self.searcher.read_query(text)
        existing = self._consolidated(all_labels, session)
        vector = self.searcher.embed_query(query) if existing else None
        # The window names the current session, so that "last session" is not this one, but it hides no record.
        window = (session, _AFTER_EVERY_RECORD) if session else None
        filters = Filters(with_tools=False, window=window)

        lines: list[_ScoredLine] = []
        for scope in existing:
            hits = self.searcher.search(scope, query, vector, filters, _MAX_RESULTS)
            with self.db.read() as tx:
                outdated = Outdated(tx, scope.id)
            lines += [_ScoredLine(hit.score, _render(hit, outdated)) for hit in hits]
        best = sorted(lines, reverse=True)[:_MAX_RESULTS]
        return block(RECALLED, [line.text for line in best])

    def remember(self, conversation: Conversation, text: str, *, thread_id: str | None) -> RecordRow:
        """Save a fact that the user has stated. Otherwise log the refusal, under `thread_id`, and raise it."""
        try:
            backing = self.backed_facts.find_backing(conversation, text)
            with self.db.write() as tx:
                scope = scopes.lock(tx, conversation.labels)
                fact = self.backed_facts.write(tx, scope, backing, extractor="remember tool")
        except Refusal as refusal:
            self._log_refusal(conversation.labels, text, refusal, thread_id)
            raise
        self.wakeup.records_changed()
        return fact

    def withdraw(self, labels: Labels, fact_id: str) -> None:
        """Retract a current fact, in a way that `rollback` can undo."""
        with self.db.write() as tx:
            scope, fact = records.get(tx, labels, fact_id, self.clock.now(), lock=True)
            if fact.kind != "fact" or fact.state in ENDED:
                raise NotFoundError(fact_id)
            self.direct_writes.retract(tx, scope, fact, "withdrawn by the forget tool")

    def _consolidated(self, all_labels: Sequence[Labels], session: str | None) -> list[ScopeRow]:
        """The scopes that exist, once each, with their queued messages turned into facts."""
        found = [self.queue.consolidate_pending(labels, session, hurry=True) for labels in dict.fromkeys(all_labels)]
        return [scope for scope in found if scope]

    def _log_refusal(self, labels: Labels, text: str, refusal: Refusal, thread_id: str | None) -> None:
        asked = redact(clip(text, REFUSED_TEXT_CHARS), self.policy)
        with self.db.write() as tx:
            scope = scopes.find(tx, labels)
            if scope is None:  # A refusal is no reason to make a scope.
                return
            logs.add_event(
                tx,
                scope.id,
                at=self.clock.now(),
                action="refused",
                reason=str(refusal),
                session=thread_id,
                record_id=None,
                text=asked,
            )


def _render(hit: Found, outdated: Outdated) -> str:
    """A fact with the id that the forget tool takes, or a passage with a warning if it no longer holds."""
    if hit.row.kind == "fact":
        return render.line(hit.row, note=f", id {hit.row.id}")
    note = "; since changed" if outdated.covers(hit.row, hit.passage) else ""
    return render.line(hit.row, hit.passage, note)
