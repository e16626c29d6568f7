"""Counting, from the injection log, whether a tool's next call succeeded once a lesson on it had been given."""

from collections.abc import Sequence
from dataclasses import replace

from ..._core.calls import Call, text_likeness
from ..._core.outcomes import short_error
from ..._core.policy import Policy
from ..._core.rows import RecordRow
from ..._db import logs, records, scopes
from ..._db.base import Tx
from ..._db.logs import InjectionRow
from ..._db.scopes import ScopeRow
from . import error_kinds
from .lesson import Lesson, save

_SAME_JOB = 0.5


def count_results(tx: Tx, scope: ScopeRow, messages: Sequence[RecordRow], watermark: int, policy: Policy) -> None:
    """A lesson is tried once in a session, and that counts if the action comes after the watermark."""
    entries = logs.injections(tx, scope.id, messages[0].session)
    given_at = _first_given(entries, messages)
    if not given_at:
        return
    for scope_id in (scope.id, *_shared_scopes(tx, entries)):
        for row in records.lessons(tx, scope_id):
            if row.id not in given_at:
                continue
            later = [message for message in messages if message.seq > given_at[row.id]]
            trial = _trial(later, Lesson.of(row))
            if trial and trial.seq > watermark:
                _count(tx, row, succeeded=trial.outcome == "success", policy=policy)


def shared_lessons(tx: Tx, scope: ScopeRow, session: str | None) -> list[RecordRow]:
    """Those of the other scopes that the session has read."""
    scope_ids = _shared_scopes(tx, logs.injections(tx, scope.id, session))
    return [row for scope_id in scope_ids for row in records.lessons(tx, scope_id)]


def _shared_scopes(tx: Tx, entries: Sequence[InjectionRow]) -> list[int]:
    return list(scopes.ids_of_tokens(tx, {token for entry in entries for token in (entry.shared or "").split()}))


def _first_given(entries: Sequence[InjectionRow], messages: Sequence[RecordRow]) -> dict[str, int]:
    """For each record, the `seq` of the message with which it was first given."""
    seqs = {message.message_id: message.seq for message in messages}
    given_at: dict[str, int] = {}
    for entry in entries:
        given = entry.link().given
        seq = seqs.get(given.result.message_id if given.result else entry.message_id)
        if seq is not None:
            given_at = dict.fromkeys(given.current, seq) | given_at
    return given_at


def _trial(later: Sequence[RecordRow], lesson: Lesson) -> RecordRow | None:
    """The first action that follows the lesson's remedy, or else the first that the lesson should have saved."""
    tries = [message for message in later if message.source == "tool" and _tries(message, lesson)]
    following = [action for action in tries if lesson.change <= set(Call.ran(action).command.split())]
    return next(iter(following or tries), None)


def _tries(action: RecordRow, lesson: Lesson) -> bool:
    """Whether an action puts the lesson to the test. Another command, or a failure of another sort, does not."""
    call = Call.ran(action)
    if call.tool != lesson.tool:
        return call.tool == lesson.remedy and action.outcome == "success"
    error = short_error(action.text) if action.outcome == "failure" else ""
    is_same_failure = bool(error) and lesson.is_for(call.tool, error, call.command)
    if not lesson.command:
        return action.outcome == "success" or is_same_failure
    if not is_same_failure and (error_kinds.is_a_finding(error) or error_kinds.may_pass(error)):
        return False
    if call.only_looks and not Call(lesson.tool, {"command": lesson.remedy}).only_looks:
        return False
    return max(text_likeness(known, call.command) for known in (lesson.command, lesson.remedy)) >= _SAME_JOB


def _count(tx: Tx, row: RecordRow, *, succeeded: bool, policy: Policy) -> None:
    scope = scopes.lock_id(tx, row.scope)
    if scope is None:
        return
    for current in records.by_ids(tx, scope.id, [row.id]):  # A shared lesson may have been counted meanwhile.
        lesson = Lesson.of(current)
        if succeeded:
            lesson = replace(lesson, helped=lesson.helped + 1)
        else:
            lesson = replace(lesson, did_not_help=lesson.did_not_help + 1)
        save(tx, scope, current, lesson, policy)
