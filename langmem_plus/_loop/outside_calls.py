"""What the memory tools do for an assistant in another program, whose conversation this memory never sees."""

from dataclasses import dataclass

from .._core import checks
from .._core.blocks import strip_blocks
from .._core.clock import AppClock
from .._core.errors import InputError
from .._core.labels import Labels
from .._core.policy import Policy
from .._core.redact import redact
from .._core.rows import NOTE_SPEAKER, Citation, RecordRow, new_id, record_id
from .._core.text import digest
from .._db import records, scopes
from .._db.base import Database
from .._extraction.base import Extractor
from .consolidate.direct import DirectWrites
from .consolidate.queue import JobQueue
from .indexing import store
from .recall import brief as briefs
from .recall.brief import Readable
from .wakeup import Wakeup

_SESSION_CHARS = 16
_NOTE_IMPORTANCE = 0.5  # More than an assistant's passing remark: it chose to keep this.


@dataclass(frozen=True, kw_only=True)
class OutsideCalls:
    """With no user message to quote, what is saved is the assistant's own note, unless the operator vouches for it."""

    db: Database
    policy: Policy
    clock: AppClock
    wakeup: Wakeup
    queue: JobQueue
    extractor: Extractor
    direct_writes: DirectWrites

    def brief(self, labels: Labels) -> str:
        """The block that an agent is given at the start of a session. It is empty if there is nothing to say."""
        readable = Readable(self.queue.consolidate_pending(labels, hurry=True), shared=())
        max_tokens = self.policy.max_context_tokens
        with self.db.read() as tx:
            return briefs.build(tx, readable, "", self.policy, now=self.clock.today(), tokens=max_tokens).text

    def save_note(self, labels: Labels, text: str) -> RecordRow:
        """Keep the text as an episode of the assistant's. Saving it again gives the note that is there."""
        text = self._storable(text)
        if reason := self._reason_to_hold(text):
            raise InputError(f"Not saved: this is an order, and {reason}. A note can't wait for a person's approval.")
        # A session to itself, or search would take the note before it for its context.
        session_name = f"note-{digest(labels, text)[:_SESSION_CHARS]}"
        with self.db.write() as tx:
            scope = scopes.lock(tx, labels)
            now = self.clock.time_of_write(labels)
            for earlier in records.episodes(tx, scope.id, session_name):
                if earlier.is_current(now):
                    return earlier
            draft = RecordRow(
                id=record_id(),
                scope=scope.id,
                kind="episode",
                text=text,
                source="assistant",
                speaker=NOTE_SPEAKER,
                at=now,
                session=session_name,
                message_id=new_id(),
                digest=digest(False, text),
                importance=_NOTE_IMPORTANCE,
            )
            session = scopes.open_session(tx, scope, session_name)
            note = store(tx, scope, draft)
            # It is never consolidated, since a summary of it would reach the brief.
            scopes.update_session(tx, session.id, watermark=note.seq)
        self.wakeup.records_changed()
        return note

    def save_fact(self, labels: Labels, text: str) -> RecordRow:
        """Write a fact on the operator's authority. An order that would wait if the user gave it waits here too."""
        text = self._storable(text)
        claim = self.direct_writes.describe(text)
        claim.hold_reason = self._reason_to_hold(text) or claim.hold_reason
        citation = Citation.direct(text, self.clock.time_of_write(labels), "MCP client")
        return self.direct_writes.remember(labels, claim, citation)

    def is_note(self, labels: Labels, note_id: str) -> bool:
        with self.db.read() as tx:
            scope = scopes.find(tx, labels)
            found = records.by_ids(tx, scope.id, [note_id]) if scope else []
        return any(row.is_note for row in found)

    def _reason_to_hold(self, text: str) -> str | None:
        return next((read.hold_reason for read in self.extractor.first_look(text).claims if read.hold_reason), None)

    def _storable(self, text: str) -> str:
        """The text less secrets, and less any recalled block that the assistant has copied into it."""
        checks.text(text, "fact", self.policy.max_message_chars)
        own_words = checks.text(strip_blocks(text), "fact, less what was recalled,", self.policy.max_message_chars)
        return redact(own_words.strip(), self.policy)
