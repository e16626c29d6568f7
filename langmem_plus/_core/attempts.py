"""An action that was put right, and how two calls of one tool compare."""

import json
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Any, NamedTuple

from .outcomes import short_error
from .rows import RecordRow
from .text import clip, one_line

_COMMAND_ARGUMENTS = frozenset(("command", "commands", "cmd", "code", "script", "sql"))
_COMPARED_CHARS = 600
_SHOWN_CHARS = 200
_QUOTED_CHARS = 160


class Advice(NamedTuple):
    """A model's wording of a lesson."""

    when: str
    text: str
    author: str


@dataclass(frozen=True, kw_only=True)
class Attempt:
    """A call that failed or was corrected by the user, and the changed call that then worked."""

    failed: RecordRow
    worked: RecordRow
    request: RecordRow | None  # The user's message that the work was for.
    asked: str  # The part of it that the lesson quotes.
    correction: RecordRow | None = None
    needs_advice: bool = False  # Only a model can tell whether it holds beyond this one task.

    @property
    def tool(self) -> str:
        return self.worked.speaker or "action"

    @property
    def error(self) -> str:
        return "" if self.correction else short_error(self.failed.text)

    @property
    def changed(self) -> list[str]:
        """The names of the arguments that differ."""
        before, after = arguments_of(self.failed), arguments_of(self.worked)
        return sorted(name for name in before.keys() | after.keys() if before.get(name) != after.get(name))

    def shown(self, action: RecordRow) -> str:
        """One of the two calls, with only the arguments that differ."""
        arguments = arguments_of(action)
        given = [f"{name}={_written(arguments[name])}" for name in self.changed if name in arguments]
        listed = clip(", ".join(given), _SHOWN_CHARS)
        has_more = len(given) < len(arguments)
        return f"{self.tool}({', '.join(filter(None, (listed, '…' if has_more else '')))})"

    @property
    def account(self) -> str:
        """What happened, in words that need no model."""
        occasion = f'For "{self.asked}": ' if self.asked else ""
        if self.correction:
            trouble = f'was corrected by the user: "{quoted(self.correction.text)}"'
        else:
            trouble = f'failed with "{self.error}"'
        return f"{occasion}{self.shown(self.failed)} {trouble}. What worked: {self.shown(self.worked)}."


def quoted(text: str) -> str:
    return clip(one_line(text[: 2 * _QUOTED_CHARS]), _QUOTED_CHARS)


def arguments_of(action: RecordRow) -> dict[str, Any]:
    arguments = action.details.get("arguments")
    if isinstance(arguments, dict):
        return arguments
    return {} if arguments is None else {"input": arguments}


def command_in(arguments: dict[str, Any]) -> str:
    """The command line or code, for a tool that runs one. Two calls of such a tool may have nothing in common."""
    return _values({name: value for name, value in arguments.items() if name in _COMMAND_ARGUMENTS})


def likeness(before: dict[str, Any], after: dict[str, Any]) -> float:
    """From 0 to 1, how far the second call looks like another try at the first."""
    return text_likeness(command_in(before) or _values(before), command_in(after) or _values(after))


def text_likeness(before: str, after: str) -> float:
    """The mean of the share of words that were kept, and of how alike the two are spelt."""
    words = set(before.split())
    kept = len(words & set(after.split())) / len(words) if words else 1.0
    return (kept + SequenceMatcher(None, before, after, autojunk=False).ratio()) / 2


def _values(arguments: dict[str, Any]) -> str:
    values = (arguments[name] for name in sorted(arguments))
    return " ".join(value if isinstance(value, str) else _written(value) for value in values)[:_COMPARED_CHARS]


def _written(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
