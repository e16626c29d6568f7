"""What the memory tools do, in plain values, whichever framework offers them to a model."""

from collections.abc import Sequence
from dataclasses import dataclass

from .._core.clock import AppClock
from .._core.errors import NotFoundError, StorageError
from .._core.filters import Filter
from .._core.labels import Labels
from .._core.policy import Policy
from .._core.redact import redact
from .._core.rows import RecordRow
from .._db import logs, records, scopes, searches
from .._db.base import Database
from .._extraction.guards import Refusal
from .backed_facts import BackedFacts, Conversation, text_to_log
from .consolidate.direct import DirectWrites
from .consolidate.ledger import ENDED
from .consolidate.queue import JobQueue
from .recall.brief import Readable
from .recall.query import Visible
from .recall.search import Searcher
from .recall.selection import LookUp, Relevant, Selection
from .wakeup import Wakeup

_RESULT_TOKENS = 1200
_ATTEMPTS = 3
_AFTER_EVERY_RECORD = 2**62


@dataclass(frozen=True, kw_only=True)
class ToolCalls:
    """Searches, adds to and withdraws from memory for a model. The labels come from the application, never from it."""

    db: Database
    policy: Policy
    clock: AppClock
    wakeup: Wakeup
    queue: JobQueue
    searcher: Searcher
    selection: Selection
    direct_writes: DirectWrites
    backed_facts: BackedFacts

    def search(
        self,
        all_labels: Sequence[Labels],
        text: str,
        *,
        session: str | None,
        personal: Labels | None = None,
        where: Filter | None = None,
    ) -> str:
        """The best records of these scopes as one recalled block, which is empty if there are none."""
        self.searcher.check_query(text)
        # This names the current session, so that "last session" is not this one, but it hides no message.
        visible = Visible(session, _AFTER_EVERY_RECORD) if session else None
        for _ in range(_ATTEMPTS):
            readable = self._readable(all_labels, personal, session, where)
            look_up = LookUp(text=text, readable=readable, visible=visible, max_tokens=_RESULT_TOKENS, on_request=True)
            relevant = self.selection.look_up(look_up)
            if not session or not relevant.kept or self._note_shown(session, readable, relevant):
                return relevant.text
        raise StorageError("Records kept being deleted during the search. Search again.")

    def _readable(
        self, all_labels: Sequence[Labels], personal: Labels | None, session: str | None, where: Filter | None
    ) -> Readable:
        wanted = dict.fromkeys([*all_labels, personal] if personal else all_labels)
        found = {labels: self.queue.consolidate_pending(labels, session, hurry=True) for labels in wanted}
        own, *others = found.values()
        return Readable(own, [scope for scope in others if scope], found[personal] if personal else None, where)

    def _note_shown(self, session: str, readable: Readable, relevant: Relevant) -> bool:
        """So that a deletion finds the thread, which no middleware may have bound. False if one has come first."""
        with self.db.write() as tx:
            if any(scopes.hold_epoch(tx, scope.id) != scope.epoch for scope in readable.scopes):
                return False
            searches.note(tx, session, [found.row.seq for found in relevant.kept])
        return True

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

    def withdraw(self, labels: Labels, fact_id: str, personal: Labels | None = None) -> Labels:
        """Retract a current fact, in a way that `rollback` can undo. Returns which of the two scopes had it."""
        with self.db.write() as tx:
            user_scope = scopes.find(tx, personal) if personal else None
            if user_scope and records.by_ids(tx, user_scope.id, [fact_id]):
                labels = user_scope.labels
            scope, fact = records.get(tx, labels, fact_id, self.clock.now(), lock=True)
            if fact.kind != "fact" or fact.state in (*ENDED, "pending", "rejected"):
                raise NotFoundError(fact_id)
            self.direct_writes.retract(tx, scope, fact, "withdrawn by the forget tool")
        return labels

    def _log_refusal(self, labels: Labels, text: str, refusal: Refusal, thread_id: str | None) -> None:
        asked = redact(text_to_log(text, refusal), self.policy)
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
