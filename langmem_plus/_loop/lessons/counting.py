"""Counting, from the injection log, whether a tool's next call succeeded once a lesson on it had been given."""

from collections.abc import Sequence
from dataclasses import replace

from ..._core.attempts import arguments_of, command_in, text_likeness
from ..._core.outcomes import short_error
from ..._core.policy import Policy
from ..._core.rows import RecordRow
from ..._db import logs, records, scopes
from ..._db.base import Tx
from ..._db.logs import InjectionRow
from ..._db.scopes import ScopeRow
from .lesson import Lesson, save

_SAME_JOB = 0.5


def count_results(tx: Tx, scope: ScopeRow, messages: Sequence[RecordRow], watermark: int, policy: Policy) -> None:
    """A lesson is tried once in a session, and that counts if the action comes after the watermark."""
    entries = logs.injections(tx, scope.id, messages[0].session)
    given_at = _first_given(entries, messages)
    if not given_at:
        return
    shared = {token for entry in entries for token in (entry.shared or "").split()}
    for scope_id in (scope.id, *scopes.ids_of_tokens(tx, shared)):
        for row in records.lessons(tx, scope_id):
            if row.id not in given_at:
                continue
            lesson = Lesson.of(row)
            later = (message for message in messages if message.seq > given_at[row.id])
            trial = next((message for message in later if _tries(message, lesson)), None)
            if trial and trial.seq > watermark:
                _count(tx, row, succeeded=trial.outcome == "success", policy=policy)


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


def _tries(action: RecordRow, lesson: Lesson) -> bool:
    """Whether an action puts the lesson to the test. Another command, or a failure of another sort, does not."""
    if action.source != "tool" or action.speaker != lesson.tool:
        return False
    command = command_in(arguments_of(action))
    if lesson.command:
        return max(text_likeness(known, command) for known in (lesson.command, lesson.remedy)) >= _SAME_JOB
    return action.outcome == "success" or lesson.is_for(lesson.tool, short_error(action.text), command)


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
