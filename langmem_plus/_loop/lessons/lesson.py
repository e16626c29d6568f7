"""What a lesson's record holds in its `data`, and what follows from that."""

import json
from dataclasses import asdict, dataclass, field, fields

from ..._core.calls import text_likeness
from ..._core.policy import Policy
from ..._core.rows import RecordRow
from ..._db import records
from ..._db.base import Tx
from ..._db.scopes import ScopeRow
from .error_kinds import error_terms, is_same_error, names_a_cause

APPROVED = ("live", "dormant")
_TELLING_TERMS = 4  # An error with fewer, such as "permission denied", could come from any program.
_SAME_COMMAND = 0.6
_FAILURES_TO_SINK = 3


@dataclass(frozen=True, kw_only=True)
class Lesson:
    tool: str = ""
    error: str = ""  # It is empty if a person corrected a call that had not failed.
    command: str = ""  # The one that failed, if the tool runs commands.
    remedy: str = ""  # What tells two lessons on one error apart: a command, a tool, or the names of arguments.
    seen: int = 1  # How often it was learned.
    helped: int = 0  # How often the tool's next call succeeded, once the lesson had been given.
    did_not_help: int = 0
    hold_reason: str | None = None
    shared_into: list[list[str]] = field(default_factory=list)

    @classmethod
    def of(cls, row: RecordRow) -> "Lesson":
        details = row.details
        return cls(**{known.name: details[known.name] for known in fields(cls) if known.name in details})

    @property
    def data(self) -> str:
        return json.dumps(asdict(self), ensure_ascii=False)

    @property
    def confidence(self) -> float:
        in_favour = self.seen + self.helped
        return in_favour / (in_favour + self.did_not_help + 1)

    @property
    def change(self) -> set[str]:
        """The words that the remedy adds to the command."""
        return set(self.remedy.split()) - set(self.command.split()) if self.command else set()

    def is_for(self, tool: str, error: str, command: str) -> bool:
        """Whether this is the same tool, failing in the same way."""
        if tool != self.tool or bool(error) != bool(self.error) or not is_same_error(error, self.error):
            return False
        if not self.command:
            return True
        is_same_program = self.command.split()[:1] == command.split()[:1]
        if names_a_cause(error) and (is_same_program or len(error_terms(error)) >= _TELLING_TERMS):
            return True
        return text_likeness(self.command, command) >= _SAME_COMMAND

    def repeats(self, other: "Lesson") -> bool:
        if not other.is_for(self.tool, self.error, self.command):
            return False
        if self.change and other.change:  # One may have a further option that is beside the point.
            return self.change <= other.change or other.change <= self.change
        return self.remedy == other.remedy


def save(tx: Tx, scope: ScopeRow, row: RecordRow, lesson: Lesson, policy: Policy) -> RecordRow:
    """Store new counts. An approved lesson goes dormant when it keeps failing, and wakes on new evidence."""
    state = row.state
    if state in APPROVED:
        has_sunk = lesson.did_not_help >= _FAILURES_TO_SINK and lesson.confidence < policy.dormant_below
        state = "dormant" if has_sunk else "live"
    return records.update(tx, scope, row, data=lesson.data, confidence=lesson.confidence, state=state)


def if_read(part: str | None, row: RecordRow) -> str:
    """A part of a lesson, if it is in the text that the approver has read. Only then may it leave the scope."""
    return part if part and part in row.text else ""


def weight(row: RecordRow) -> float:
    """What a lesson's relevance is multiplied by: 1 until it has failed more often than not, and 0 once it has sunk."""
    return min(1.0, 2 * (row.confidence or 0)) if row.state == "live" else 0.0
