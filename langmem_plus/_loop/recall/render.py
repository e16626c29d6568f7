"""Records as the lines of a recalled block."""

from ..._core.blocks import RECALLED, block, escape
from ..._core.deleted_text import SUMMARY_ORIGIN
from ..._core.rows import RecordRow
from ..._core.text import clip, tokens
from ..._core.times import moment

_LINE_CHARS = 600
_SOURCES = {"user": "from the user", "application": "from the application", "tool": "from a tool"}


def line(row: RecordRow, text: str | None = None, note: str = "") -> str:
    if row.kind == "fact":
        origin = _SOURCES.get(row.source, row.source) + ("" if row.entity == "user" else f", about {row.entity}")
    else:
        origin = SUMMARY_ORIGIN if row.kind == "summary" else f"{row.speaker or row.source} said"
    text = row.text if text is None else text
    if row.kind == "fact" and row.attribute and text == row.value:
        text = f"{row.attribute.replace('_', ' ')}: {text}"
    return f"- [{moment(row.confirmed_at or row.at):%Y-%m-%d}, {origin}{note}] {clip(text, _LINE_CHARS)}"


def question(current: RecordRow, challenger: RecordRow) -> str:
    return f'Which is right: "{clip(current.text, 200)}" or "{clip(challenger.text, 200)}"?'


class Block:
    """Lines gathered under a cap on tokens."""

    def __init__(self, max_tokens: int) -> None:
        self._room = max_tokens - tokens(block(RECALLED, [""]))
        self._lines: list[str] = []

    def add(self, text: str) -> bool:
        cost = tokens(escape(text) + "\n")
        if cost > self._room:
            return False
        self._room -= cost
        self._lines.append(text)
        return True

    @property
    def text(self) -> str:
        return block(RECALLED, self._lines)
