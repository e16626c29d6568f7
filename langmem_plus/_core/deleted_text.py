"""What a deletion looks for in text that was copied or derived from the deleted records."""

from dataclasses import dataclass, field
from functools import cached_property

from .blocks import RECALLED, escape
from .terms import terms

MARK = "[forgotten]"
SUMMARY_ORIGIN = "summary of a session"
_DISTINCT_CHARS = 12  # A shorter text, such as "OK.", is a copy only where it stands alone.


@dataclass
class DeletedText:
    """`texts` are the deleted records' own, and `values` those of the deleted facts."""

    texts: list[str] = field(default_factory=list)
    values: list[str] = field(default_factory=list)
    summaries: bool = False

    @cached_property
    def _values(self) -> list[set[str]]:
        return [found for value in self.values if (found := set(terms(value)))]

    @cached_property
    def _escaped(self) -> str:
        return "\n".join(map(escape, self.texts))

    def names_value(self, text: str) -> bool:
        said = set(terms(text)) if self._values else set()
        return any(value <= said for value in self._values)

    def copies(self, text: str) -> bool:
        """Whether the text holds a deleted one, or is a passage of one."""
        passage = escape(text).rstrip("…")
        if len(passage) >= _DISTINCT_CHARS and passage in self._escaped:
            return True
        return any(gone == text or (len(gone) >= _DISTINCT_CHARS and gone in text) for gone in self.texts)

    def found_in(self, text: str) -> bool:
        return self.names_value(text) or self.copies(text)

    def without_copies(self, text: str) -> str:
        for gone in self.texts:
            text = text.replace(gone, MARK) if len(gone) >= _DISTINCT_CHARS or gone == text else text
        return text

    def without_lines(self, text: str) -> str:
        """A recalled block or a summary, less the lines that tell of what was deleted."""
        is_block = f"<{RECALLED}>" in text

        def tells(line: str) -> bool:
            if not is_block:
                return self.found_in(line.partition(": ")[2] or line) or self.names_value(line)
            origin, _, body = line.partition("] ")
            return line.startswith("- [") and (self.found_in(body) or (self.summaries and SUMMARY_ORIGIN in origin))

        return "\n".join(line for line in text.split("\n") if not tells(line))
