"""An action that was put right, and the account of it that a lesson gives."""

from dataclasses import dataclass
from typing import NamedTuple

from .calls import Call
from .outcomes import short_error
from .rows import RecordRow
from .text import clip, one_line

_QUOTED_CHARS = 160


class Advice(NamedTuple):
    """A model's wording of a lesson."""

    when: str
    text: str
    author: str


@dataclass(frozen=True, kw_only=True)
class Attempt:
    """A call that failed or was corrected, and the changed call that then worked.

    If a reviewer edited the call before it ran, `failed` and `worked` are one action.
    """

    failed: RecordRow
    worked: RecordRow
    request: RecordRow | None  # The user's message that the work was for.
    asked: str  # The part of it that the lesson quotes.
    correction: RecordRow | None = None
    needs_advice: bool = False  # Only a model can tell whether it holds beyond this one task.

    @property
    def before(self) -> Call:
        return Call.proposed(self.failed) or Call.ran(self.failed)

    @property
    def after(self) -> Call:
        return Call.ran(self.worked)

    @property
    def error(self) -> str:
        return short_error(self.failed.text) if self.failed.outcome == "failure" else ""

    @property
    def account(self) -> str:
        """What happened, in words that need no model."""
        occasion = f'For "{self.asked}": ' if self.asked else ""
        if self.correction:
            trouble = f'was corrected by the user: "{quoted(self.correction.text)}"'
        elif self.failed.outcome == "failure":
            trouble = f'failed with "{self.error}"'
        else:
            trouble = "was changed by a reviewer"
        before, after = self.before, self.after
        return f"{occasion}{before.shown_beside(after)} {trouble}. What worked: {after.shown_beside(before)}."


def quoted(text: str) -> str:
    return clip(one_line(text[: 2 * _QUOTED_CHARS]), _QUOTED_CHARS)
