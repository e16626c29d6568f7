"""Records as the lines of a recalled block: facts one a line, then what was said, by session and in order."""

from datetime import datetime
from typing import NamedTuple

from ..._core.blocks import RECALLED, block, escape
from ..._core.entities import as_written
from ..._core.policy import Policy
from ..._core.rows import RecordRow
from ..._core.text import clip, tokens
from ..._core.times import local_moment, micros, span

_LINE_CHARS = 600
_QUESTION_CHARS = 200
_SOURCES = {"user": "from the user", "application": "from the application", "tool": "from a tool"}


class _Place(NamedTuple):
    """A day of one session."""

    day: str
    scope_id: int
    session: str | None


class _Said(NamedTuple):
    at: int
    seq: int
    line: str


def question(current: RecordRow, challenger: RecordRow) -> str:
    return f'Which is right: "{clip(current.text, _QUESTION_CHARS)}" or "{clip(challenger.text, _QUESTION_CHARS)}"?'


class Block:
    """Lines gathered under a cap on tokens. Each `add` says whether there was room. Dates are in the zone of `now`."""

    def __init__(self, max_tokens: int, policy: Policy, now: datetime) -> None:
        self._room = max_tokens - tokens(block(RECALLED, [""]))
        self._policy = policy
        self._now = now
        self._lines: list[str] = []
        self._said: dict[_Place, list[_Said]] = {}

    def add_line(self, label: str, text: str) -> bool:
        line = escape(f"- [{label}] {text}")
        if not self._take_room(line):
            return False
        self._lines.append(line)
        return True

    def add_fact(self, fact: RecordRow, *, with_id: bool = False) -> bool:
        label = [self._day(self._date_of(fact)), _SOURCES.get(fact.source, fact.source)]
        if fact.entity != "user":
            label.append(f"about {as_written(fact.entity or '', [fact])}")
        if with_id:
            label.append(f"id {fact.id}")
        text = fact.text
        if fact.attribute and text == fact.value:
            text = f"{fact.attribute.replace('_', ' ')}: {text}"
        return self.add_line(", ".join(label) + self._caveat(fact), clip(text, _LINE_CHARS))

    def add_lesson(self, lesson: RecordRow) -> bool:
        return self.add_line(f"{self._day(self._date_of(lesson))}, lesson from earlier work", lesson.text)

    def add_note(self, note: RecordRow, text: str, *, changed: bool, with_id: bool) -> bool:
        label = f"{self._day(note.at)}, note from the assistant, unconfirmed"
        if changed:
            label += ", since changed"
        if with_id:
            label += f", id {note.id}"
        return self.add_line(label, text)

    def add_summary(self, summary: RecordRow, text: str) -> bool:
        return self.add_line(f"{self._day(summary.at)}, summary of a session", clip(text, _LINE_CHARS))

    def add_excerpt(self, message: RecordRow, text: str, *, changed: bool = False) -> bool:
        place = _Place(self._day(message.at), message.scope, message.session)
        speaker = message.speaker or message.source
        if message.speaker and message.source != "user":
            speaker = f"{message.source} {message.speaker}"
        # Text can't make a line of its own, so the indent keeps a speaker's name from passing for a fact.
        line = "  " + escape(f"{speaker}{' (since changed)' if changed else ''}: {text}")
        if not self._take_room(line if place in self._said else f"{_heading(place)}\n{line}"):
            return False
        self._said.setdefault(place, []).append(_Said(message.at, message.seq, line))
        return True

    @property
    def text(self) -> str:
        lines = list(self._lines)
        for place in sorted(self._said, key=lambda place: min(self._said[place])):
            lines += [_heading(place), *(said.line for said in sorted(self._said[place]))]
        return block(RECALLED, lines, escaped=True)

    def _take_room(self, line: str) -> bool:
        cost = tokens(line + "\n")
        if cost > self._room:
            return False
        self._room -= cost
        return True

    def _day(self, time: int) -> str:
        return local_moment(time, self._now.tzinfo).date().isoformat()

    def _date_of(self, fact: RecordRow) -> int:
        return fact.at if fact.valid_to is not None else fact.confirmed_at or fact.at

    def _caveat(self, fact: RecordRow) -> str:
        if fact.valid_to is not None and fact.state in ("superseded", "retracted"):
            return f"; an earlier value, no longer true since {self._day(fact.valid_to)}"
        if fact.state == "scheduled":
            return f"; not yet true, takes effect on {self._day(fact.valid_from or fact.at)}"
        if fact.state == "archived" and fact.due is not None:
            return f"; a past plan, its date ({self._day(fact.due - 1)}) has passed"
        if fact.ends_at is not None:
            return f"; until {self._day(fact.ends_at - 1)}"
        is_old = micros(self._now) - self._date_of(fact) > span(self._policy.confirm_after)
        return "; old, confirm it if it matters" if is_old or fact.state == "dormant" else ""


def _heading(place: _Place) -> str:
    return f"- [{place.day}, conversation]"
