"""What a person does with lessons: listing them, and approving one in other words or for a shared scope."""

from dataclasses import dataclass, replace
from pathlib import Path

from ..._core.clock import AppClock
from ..._core.errors import InputError
from ..._core.labels import Labels
from ..._core.policy import Policy
from ..._core.redact import redact
from ..._core.rows import Citation, RecordRow, record_id
from ..._core.text import digest
from ..._db import logs, records, scopes
from ..._db.base import Database, Tx
from ..._db.scopes import ScopeRow
from ..consolidate.queue import JobQueue
from ..indexing import rewrite, store
from ..wakeup import Wakeup
from . import skills
from .lesson import APPROVED, Lesson, if_read, save


@dataclass(frozen=True, kw_only=True)
class LessonReview:
    db: Database
    policy: Policy
    clock: AppClock
    wakeup: Wakeup
    queue: JobQueue

    def export(self, labels: Labels, folder: Path) -> list[Path]:
        return skills.write(folder, [row for row in self.approved(labels) if row.state == "live"])

    def approved(self, labels: Labels) -> list[RecordRow]:
        scope = self.queue.consolidate_pending(labels)
        if scope is None:
            return []
        now = self.clock.now()
        with self.db.read() as tx:
            return [row for row in records.lessons(tx, scope.id) if row.state in APPROVED and not row.expired(now)]

    def approve(self, labels: Labels, lesson_id: str, *, into: Labels | None, text: str | None) -> RecordRow:
        """Approve a lesson, which may have been approved before. Returns it, or its copy in the scope `into`."""
        self.queue.consolidate_pending(labels)
        with self.db.write() as tx:
            scope, row = records.get(tx, labels, lesson_id, self.clock.now(), lock=True)
            if row.kind != "lesson" or row.state == "rejected":
                raise InputError(
                    f"into= and text= are for lessons, and {lesson_id} is a {row.state} {row.kind}. "
                    "Take the id of a lesson from pending() or lessons()."
                )
            if text is not None:
                row = rewrite(tx, scope, row, redact(text, self.policy))
                # What counted against the old wording says nothing of the new.
                row = save(tx, scope, row, replace(Lesson.of(row), did_not_help=0), self.policy)
            row = records.update(tx, scope, row, state="live")
            self._log(tx, scope, row)
            if into is not None and into != labels:
                row = self._share(tx, scope, row, scopes.lock(tx, into))
        self.wakeup.records_changed()
        return row

    def _share(self, tx: Tx, scope: ScopeRow, row: RecordRow, shared: ScopeRow) -> RecordRow:
        lesson = Lesson.of(row)
        if list(shared.labels) not in lesson.shared_into:
            save(tx, scope, row, replace(lesson, shared_into=[*lesson.shared_into, list(shared.labels)]), self.policy)
        now = self.clock.time_of_write(shared.labels)
        cue = if_read(row.matters, row) or None
        if known := _copy_in(tx, shared, lesson, now):
            if list(shared.labels) in lesson.shared_into:  # Approving it again is no evidence, but may reword it.
                return rewrite(tx, shared, known, row.text, matters=cue)
            earlier = Lesson.of(known)
            return save(tx, shared, known, replace(earlier, seen=earlier.seen + 1), self.policy)
        # The copy has the error, by which it is found again, and otherwise only what the approver has read.
        # A remedy that was not read is kept as a hash, which still tells it from another for the same error.
        remedy = lesson.remedy if lesson.remedy in row.text else digest(lesson.remedy)
        copy = Lesson(tool=lesson.tool, error=lesson.error, command=if_read(lesson.command, row), remedy=remedy)
        draft = RecordRow(
            id=record_id(),
            scope=shared.id,
            kind="lesson",
            text=row.text,
            source="application",
            at=now,
            data=copy.data,
            confidence=copy.confidence,
            confirmed_at=now,
            matters=cue,
        )
        stored = store(tx, shared, draft)
        records.add_citations(tx, [Citation.direct(row.text, now, "approve")._replace(record=stored.seq)])
        self._log(tx, shared, stored)
        return stored

    def _log(self, tx: Tx, scope: ScopeRow, row: RecordRow) -> None:
        now = self.clock.now()
        logs.add_event(tx, scope.id, at=now, action="approved", reason="by the application", record_id=row.id)


def _copy_in(tx: Tx, shared: ScopeRow, lesson: Lesson, now: int) -> RecordRow | None:
    """The shared scope's approved lesson with the same error and remedy, if it has one."""
    hashed = replace(lesson, remedy=digest(lesson.remedy))
    approved = [row for row in records.lessons(tx, shared.id) if row.state in APPROVED and not row.expired(now)]
    for row in approved:
        if lesson.repeats(Lesson.of(row)) or hashed.repeats(Lesson.of(row)):
            return row
    return None
