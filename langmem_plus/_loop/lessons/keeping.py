"""Storing what a batch of a session's messages teaches, in the transaction that consolidates it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from ..._core.attempts import Advice, Attempt, quoted
from ..._core.policy import Policy
from ..._core.rows import Citation, RecordRow, record_id
from ..._db import logs, records
from ..._db.base import Tx
from ..._db.scopes import ScopeRow
from ..._extraction import holds
from ..indexing import store
from .counting import shared_lessons
from .lesson import Lesson, save

_FROM_ACTIONS = "actions"  # In place of an extractor's name.
_NEEDS_REVIEW = "it is a lesson, which would change how the agent acts"


@dataclass(frozen=True)
class Keeper:
    tx: Tx
    scope: ScopeRow
    policy: Policy
    now: int

    def keep(self, attempts: Sequence[Attempt], advice: Mapping[int, Advice]) -> None:
        """`advice` is a model's, by the `seq` of the call that failed."""
        for attempt in attempts:
            worded = advice.get(attempt.failed.seq)
            if attempt.needs_advice and worded is None:
                continue
            lesson = _lesson_of(attempt)
            known = (row for row in records.lessons(self.tx, self.scope.id) if not row.expired(self.now))
            if same := next((row for row in known if lesson.repeats(Lesson.of(row))), None):
                self._confirm(same, attempt)
            elif self._is_shared_already(lesson, attempt):
                self._log("refused", "a shared lesson already says it", None, attempt)
            else:
                self._add(attempt, lesson, worded)

    def _is_shared_already(self, lesson: Lesson, attempt: Attempt) -> bool:
        """Or each user's agent would put its own copy up for review. The shared one counts this as having helped."""
        shared = shared_lessons(self.tx, self.scope, attempt.worked.session)
        live = [row for row in shared if row.state == "live" and not row.expired(self.now)]
        return any(lesson.repeats(Lesson.of(row)) for row in live)

    def _confirm(self, row: RecordRow, attempt: Attempt) -> None:
        cited = {citation.episode for citation in records.citations_of(self.tx, [row.seq])}
        if attempt.worked.seq in cited:  # Several failures before one success are one occasion.
            return
        records.add_citations(self.tx, _citations(attempt, row, _FROM_ACTIONS))
        lesson = Lesson.of(row)
        row = records.update(self.tx, self.scope, row, confirmed_at=attempt.worked.at)
        save(self.tx, self.scope, row, replace(lesson, seen=lesson.seen + 1), self.policy)
        self._log("confirmed", "the same lesson was learned again", row, attempt)

    def _add(self, attempt: Attempt, lesson: Lesson, advice: Advice | None) -> None:
        text = f"{advice.text} {attempt.account}" if advice else attempt.account
        lesson = replace(lesson, hold_reason=self._reason_to_hold(text))
        behind = filter(None, (attempt.request, attempt.failed, attempt.correction, attempt.worked))
        draft = RecordRow(
            id=record_id(),
            scope=self.scope.id,
            kind="lesson",
            text=text,
            source="tool" if attempt.failed.outcome == "failure" else "user",
            at=attempt.worked.at,
            state="pending" if lesson.hold_reason else "live",
            session=attempt.worked.session,
            expires_at=min((row.expires_at for row in behind if row.expires_at is not None), default=None),
            data=lesson.data,
            confidence=lesson.confidence,
            confirmed_at=attempt.worked.at,
            matters=(advice.when if advice else attempt.asked) or None,
        )
        row = store(self.tx, self.scope, draft)
        author = advice.author if advice else _FROM_ACTIONS
        citations = _citations(attempt, row, author)
        if attempt.request:
            citations.append(Citation.to(attempt.request, attempt.asked, author, row.seq))
        records.add_citations(self.tx, citations)
        self._log("held" if lesson.hold_reason else "approved", lesson.hold_reason or "by the policy", row, attempt)

    def _reason_to_hold(self, text: str) -> str | None:
        if self.policy.lessons != "auto":
            return _NEEDS_REVIEW
        # A page can fail on purpose, and name in its error where the next call should go.
        return holds.NAMES_A_DESTINATION if holds.names_a_place(text) else None

    def _log(self, action: str, reason: str, row: RecordRow | None, attempt: Attempt) -> None:
        session, about = attempt.worked.session, (row or attempt.worked).id
        logs.add_event(
            self.tx, self.scope.id, at=self.now, action=action, reason=reason, session=session, record_id=about
        )


def _lesson_of(attempt: Attempt) -> Lesson:
    before, after = attempt.before, attempt.after
    remedy = quoted(after.command) or ", ".join(before.changed_in(after))
    return Lesson(
        tool=before.tool,
        error=attempt.error,
        command=quoted(before.command),
        remedy=remedy if after.tool == before.tool else after.tool,
    )


def _citations(attempt: Attempt, lesson: RecordRow, author: str) -> list[Citation]:
    before, after = attempt.before, attempt.after
    quotes = [(attempt.worked, after.shown_beside(before))]
    if attempt.failed is not attempt.worked:
        quotes.insert(0, (attempt.failed, attempt.error or before.shown_beside(after)))
    if attempt.correction:
        quotes.append((attempt.correction, quoted(attempt.correction.text)))
    return [Citation.to(message, quote, author, lesson.seq) for message, quote in quotes]
