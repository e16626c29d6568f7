"""What a deletion looks for in text that was copied or derived from the deleted records."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from .blocks import escape, recalled_content, replace_recalled
from .terms import terms

MARK = "[forgotten]"
_DISTINCT_CHARS = 12  # A shorter text, such as "OK.", is a copy only where it stands alone.


@dataclass(kw_only=True)
class DeletedText:
    """`texts` are the deleted records' own, longest first, and `values` those of the deleted facts.

    `summaries` says whether a summary went too. A recalled block is treated as opaque text: nothing here knows how
    records are rendered in one.
    """

    texts: list[str] = field(default_factory=list)
    values: list[str] = field(default_factory=list)
    summaries: bool = False

    def names_value(self, text: str) -> bool:
        """Whether the text has every word of a deleted fact's value."""
        if not self._value_terms:
            return False
        text_terms = set(terms(text))
        return any(value <= text_terms for value in self._value_terms)

    def copies(self, text: str) -> bool:
        """Whether the text holds a deleted one, or is a passage of one."""
        passage = escape(text).rstrip("…")
        if _is_distinct(passage) and passage in self._all_escaped:
            return True
        return any(_holds_copy(text, deleted) for deleted in self.texts)

    def found_in(self, text: str) -> bool:
        return self.names_value(text) or self.copies(text)

    def found_in_block(self, block: str) -> bool:
        """Whether a recalled block names a deleted value, or holds the whole of a deleted text."""
        content = recalled_content(block)
        return self.names_value(content) or any(_holds_copy(content, deleted) for deleted in self._escaped)

    def without_copies(self, text: str) -> str:
        for deleted in self.texts:
            if _holds_copy(text, deleted):
                text = text.replace(deleted, MARK)
        return text

    def without_lines(self, prose: str) -> str:
        """A summary or other prose, less the lines that tell of what was deleted."""
        return "\n".join(line for line in prose.split("\n") if not self._line_tells(line))

    def without_blocks(self, text: str) -> str:
        """The text with a mark in place of each recalled block that may tell of what was deleted.

        This is for threads, where nothing says which records a block was made from. It errs towards taking a block,
        which costs little, since the next turn recalls anew.
        """
        return replace_recalled(text, lambda block: MARK if self._block_may_tell(block) else block)

    def _line_tells(self, line: str) -> bool:
        _speaker, _, said = line.partition(": ")
        return self.names_value(line) or self.copies(said or line)

    def _block_may_tell(self, block: str) -> bool:
        if self.summaries:  # The block may hold an earlier wording of the summary, which no search would find.
            return True
        content = recalled_content(block)
        if self.names_value(content) or any(deleted in content for deleted in self._escaped):
            return True
        return not self._passages.isdisjoint(_passages(content))  # An excerpt of a longer text.

    @cached_property
    def _value_terms(self) -> list[set[str]]:
        return [found for value in self.values if (found := set(terms(value)))]

    @cached_property
    def _escaped(self) -> list[str]:
        """The texts as a block would hold them."""
        return [escaped for text in self.texts if (escaped := escape(text))]

    @cached_property
    def _all_escaped(self) -> str:
        return "\n".join(self._escaped)

    @cached_property
    def _passages(self) -> set[str]:
        return {passage for text in self._escaped for passage in _passages(text)}


def _is_distinct(text: str) -> bool:
    return len(text) >= _DISTINCT_CHARS


def _holds_copy(text: str, deleted: str) -> bool:
    return deleted == text or (_is_distinct(deleted) and deleted in text)


def _passages(text: str) -> Iterator[str]:
    """Each of the shortest passages that count as a copy."""
    for start in range(len(text) - _DISTINCT_CHARS + 1):
        yield text[start : start + _DISTINCT_CHARS]
