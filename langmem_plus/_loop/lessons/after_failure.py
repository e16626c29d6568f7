"""The lessons to give right after a tool has failed. They go with its result, so the request only grows at its end."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from langchain_core.messages import AIMessage, BaseMessage

from ..._core.calls import Call
from ..._core.clock import AppClock
from ..._core.outcomes import short_error
from ..._core.policy import Policy
from ..._core.rows import RecordRow
from ..._db import records
from ..._db.base import Database, Tx
from ..._db.codecs.given import ResultPlace
from ..capture.messages import read_leniently
from ..procedures import Procedures
from ..recall.brief import Readable
from ..recall.call import ModelCall
from ..recall.render import Block
from ..user_zone import local_now
from .lesson import Lesson

_MOST_LESSONS = 2  # for one failure


class _Failure(NamedTuple):
    tool: str
    error: str
    command: str


class Reminder(NamedTuple):
    place: ResultPlace
    text: str
    lessons: Sequence[RecordRow]


@dataclass(frozen=True, kw_only=True)
class Reminders:
    db: Database
    policy: Policy
    clock: AppClock
    procedures: Procedures | None

    def for_call(self, call: ModelCall, readable: Readable, max_tokens: int) -> Reminder | None:
        """What applies to the tool results that end the window, if anything does."""
        failures = self._latest_failures(call.window)
        if not failures:
            return None
        with self.db.read() as tx:
            block = Block(max_tokens, self.policy, local_now(tx, readable.own, self.clock.today()))
            known = _lessons_in(tx, readable)
        skills = self.procedures.skills if self.procedures else ()
        shown: dict[str, RecordRow] = {}  # By text, since a shared copy may be in reach beside its original.
        for failure in failures:
            for row in self._best_for(failure, known):
                if row.text not in shown and block.add_lesson(row):
                    shown[row.text] = row
        for skill in skills:
            if skill.text not in shown and any(skill.lesson.is_for(*failure) for failure in failures):
                block.add_line(skill.label, skill.text)
        if not block.text:
            return None
        return Reminder(ResultPlace(call.markers[-1], call.window[-1].id), block.text, list(shown.values()))

    def _best_for(self, failure: _Failure, known: Sequence[RecordRow]) -> list[RecordRow]:
        if self.policy.lessons == "off":
            return []
        now = self.clock.now()
        live = [row for row in known if row.state == "live" and not row.expired(now)]
        fitting = [row for row in live if Lesson.of(row).is_for(*failure)]
        return sorted(fitting, key=lambda row: (row.confidence or 0, row.at), reverse=True)[:_MOST_LESSONS]

    def _latest_failures(self, window: Sequence[BaseMessage]) -> list[_Failure]:
        start = len(window)
        while start and window[start - 1].type == "tool":
            start -= 1
        asking = window[start - 1] if start else None
        calls = {call["id"]: call for call in asking.tool_calls} if isinstance(asking, AIMessage) else {}
        failures = []
        for message in window[start:]:
            result = read_leniently(message, self.policy)
            if result and result.outcome == "failure" and (call := calls.get(result.answers)):
                command = Call(call["name"], call["args"]).command
                failures.append(_Failure(call["name"], short_error(result.output), command))
        return failures


def _lessons_in(tx: Tx, readable: Readable) -> list[RecordRow]:
    return [row for scope in readable.scopes for row in records.lessons(tx, scope.id) if row.passes(readable.where)]
