"""A tool call as a value: what it runs, how like another it is, and how a lesson writes it."""

import json
import os
import re
from collections.abc import Iterable
from difflib import SequenceMatcher
from typing import Any, NamedTuple

from .rows import RecordRow
from .text import clip

_COMMAND_ARGUMENTS = frozenset(("command", "commands", "cmd", "code", "script", "sql"))
_COMPARED_CHARS = 600
_VALUE_CHARS = 160
_CALL_CHARS = 240
_LEAD_CHARS = 30

_LOOKING_TOOLS = frozenset("get list read search find lookup fetch view show ls glob grep think calculate".split())  # noqa: SIM905
_EDITING_TOOLS = frozenset(("edit", "editor", "write", "patch", "replace"))
_NAME_WORD = re.compile(r"[A-Z]?[a-z]+")
_NEXT_COMMAND = re.compile(r"&&|\|\|?|;|\n")
_LOOKING_COMMAND = re.compile(
    r"\s*(?:cd|ls|cat|head|tail|grep|rg|find|which|type|man|pwd|echo|wc|tree)(?:\s|$)"
    r"|\s*\w+ (?:status|log|logs|diff|show|list|freeze|info|ps)(?:\s|$)"
    r"|.* --(?:version|help)\s*$"
)


class Call(NamedTuple):
    tool: str
    arguments: dict[str, Any]

    @classmethod
    def ran(cls, action: RecordRow) -> "Call":
        return cls(action.speaker or "action", _by_name(action.details.get("arguments")))

    @classmethod
    def proposed(cls, action: RecordRow) -> "Call | None":
        """The model's own call, if a reviewer had another run in its place."""
        proposed = action.details.get("proposed")
        if not isinstance(proposed, dict):
            return None
        return cls(proposed.get("action") or "action", _by_name(proposed.get("arguments")))

    @property
    def command(self) -> str:
        """The command line or code, for a tool that runs one. Two calls of such a tool may have nothing in common."""
        return self.values_of(_COMMAND_ARGUMENTS.intersection(self.arguments))

    @property
    def only_looks(self) -> bool:
        """Whether it is plain from its name or its command that it changes nothing."""
        if self.command:
            return all(map(_LOOKING_COMMAND.match, _NEXT_COMMAND.split(self.command)))
        return not _LOOKING_TOOLS.isdisjoint(self._name_words)

    @property
    def edits(self) -> bool:
        return not _EDITING_TOOLS.isdisjoint(self._name_words)

    @property
    def _name_words(self) -> list[str]:
        return [word.lower() for word in _NAME_WORD.findall(self.tool)]

    def values_of(self, names: Iterable[str]) -> str:
        values = (self.arguments[name] for name in sorted(names) if name in self.arguments)
        return " ".join(map(_as_text, values))[:_COMPARED_CHARS]

    def changed_in(self, other: "Call") -> list[str]:
        """The names of the arguments that differ."""
        names = self.arguments.keys() | other.arguments.keys()
        return sorted(name for name in names if self.arguments.get(name) != other.arguments.get(name))

    def likeness(self, other: "Call") -> float:
        """From 0 to 1, how far the other looks like another try at this."""
        ours, theirs = (call.command or call.values_of(call.arguments) for call in (self, other))
        return text_likeness(ours, theirs)

    def shown_beside(self, other: "Call") -> str:
        """With its command, and otherwise only the arguments that differ."""
        wanted = _COMMAND_ARGUMENTS.union(self.changed_in(other))
        names = sorted(wanted.intersection(self.arguments), key=lambda name: (name not in _COMMAND_ARGUMENTS, name))
        listed = ", ".join(f"{name}={_telling_part(self.arguments[name], other.arguments.get(name))}" for name in names)
        rest = "…" if len(names) < len(self.arguments) else ""
        return f"{self.tool}({', '.join(filter(None, (clip(listed, _CALL_CHARS), rest)))})"


def text_likeness(before: str, after: str) -> float:
    """The mean of the share of words that were kept, and of how alike the two are spelt."""
    words = set(before.split())
    kept = len(words & set(after.split())) / len(words) if words else 1.0
    return (kept + SequenceMatcher(None, before, after, autojunk=False).ratio()) / 2


def _by_name(arguments: object) -> dict[str, Any]:
    if isinstance(arguments, dict):
        return arguments
    return {} if arguments is None else {"input": arguments}


def _as_text(value: object) -> str:
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return " ".join(value)
    return value if isinstance(value, str) else _written(value)


def _telling_part(value: object, other: object) -> str:
    """A long value is shown from just before the place where it differs from the other."""
    written = _written(value)
    same = len(os.path.commonprefix([written, _written(other)]))  # noqa: RUF071  These are no paths.
    if len(written) > _VALUE_CHARS and same > _LEAD_CHARS:
        written = "…" + written[same - _LEAD_CHARS :]
    return clip(written, _VALUE_CHARS)


def _written(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
