"""What a deletion looks for in text that was copied or derived from the deleted records."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

from .blocks import RECALLED, escape, recalled_content, replace_recalled
from .terms import STOP_WORDS, fold, terms
from .text import digest, sentence_spans

MARK = "[forgotten]"
_DISTINCT_CHARS = 12  # A shorter text, such as "OK.", is a copy only where it stands alone.
_WORD = re.compile(r"\w+")
_FEW_CLUES = 8
_WORDS_AT_ONCE = 32  # One call clears that many, unless one of them tells.
_CLUE_CHARS = 5  # Enough of a word to be rare, and short enough to leave its ending out.


class _Value(NamedTuple):
    """What a text must have to name a value."""

    terms: set[str]
    names: list[str]  # Letter for letter, but for case and a plural's "s": "Booking" is not in "booked".

    @classmethod
    def of(cls, value: str) -> "_Value":
        capitalised = [word for word in _WORD.findall(value) if word.istitle() and word.casefold() not in STOP_WORDS]
        return cls(set(terms(value)), [fold(word).removesuffix("s") for word in capitalised])

    def is_in(self, text: str, text_terms: set[str]) -> bool:
        return self.terms <= text_terms and all(name in fold(text) for name in self.names)


@dataclass(kw_only=True)
class DeletedText:
    """`texts` are the deleted records' own, longest first, and `values` those of the deleted facts.

    `summaries` says whether a summary went too, and `clean_blocks` has the marks of the blocks that are known not to
    have shown it. `phrases` are the `phrases_in` the deleted facts that no other fact has. An answer may name the
    values that are `spared`, since a fact that stays has them too.

    A recalled block is treated as opaque text: nothing here knows how records are rendered in one.
    """

    texts: list[str] = field(default_factory=list)
    values: list[str] = field(default_factory=list)
    summaries: bool = False
    clean_blocks: list[str] = field(default_factory=list)
    phrases: list[str] = field(default_factory=list)
    spared: list[str] = field(default_factory=list)

    def names_value(self, text: str) -> bool:
        """Whether the text has every word of a deleted fact's value."""
        if self._common_word_values and self._common_word_values.search(text):
            return True
        if not self._has_word_of_value(text):
            return False
        text_terms = set(terms(text))
        return any(value.is_in(text, text_terms) for value in self._values)

    def repeats(self, text: str) -> bool:
        """For what a model said once it had seen a fact. It need not give the whole of a long value to tell it."""
        if self._unspared.names_value(text):
            return True
        return bool(self.phrases) and self._has_word_of_value(text) and not phrases_in(text).isdisjoint(self.phrases)

    def apart_from(self, texts: Iterable[str]) -> "DeletedText":
        """Without the phrases that these have too. An answer that uses one may have it from there."""
        phrases = set(self.phrases)
        if not phrases:
            return self
        for text in filter(self._has_word_of_value, texts):
            phrases -= phrases_in(text)
        return replace(self, phrases=sorted(phrases))

    def suspects(self, texts: Iterable[str]) -> set[str]:
        """Of many texts, the few that are worth asking `found_in` or `repeats` about. It is quicker than either."""
        distinct = set(texts)
        self._learn_words(" ".join(distinct).split())
        found = {text for text in distinct if not self._telling_words.isdisjoint(text.split())}
        if self._common_word_values:
            found.update(filter(self._common_word_values.search, distinct))
        if self.texts:
            found.update(filter(self.copies, distinct))
        return found

    def _has_word_of_value(self, text: str) -> bool:
        words = text.split()
        self._learn_words(words)
        return not self._telling_words.isdisjoint(words)

    def _learn_words(self, words: Iterable[str]) -> None:
        """Making terms is slow, and the same words recur from text to text, so each word is tried only once."""
        if not self._values:
            return
        new_words = list(set(words) - self._words_seen)
        for start in range(0, len(new_words), _WORDS_AT_ONCE):
            some = new_words[start : start + _WORDS_AT_ONCE]
            if self._has_value_term(" ".join(some)):
                self._telling_words.update(filter(self._has_value_term, some))
        self._words_seen.update(new_words)

    def _has_value_term(self, words: str) -> bool:
        if not self._all_value_terms.isdisjoint(STOP_WORDS):  # These are terms only where they stand alone.
            return any(not self._all_value_terms.isdisjoint(terms(word)) for word in words.split())
        return not self._all_value_terms.isdisjoint(terms(words))

    def copies(self, text: str) -> bool:
        """Whether the text holds a deleted one, or is a passage of one."""
        passage = escape(text).rstrip("…")
        if passage in self._all_escaped and _is_distinct(passage):
            return True
        return text in self.texts or any(map(text.__contains__, self._distinct_texts))

    def found_in(self, text: str) -> bool:
        return self.names_value(text) or self.copies(text)

    def found_in_block(self, block: str) -> bool:
        """Whether a recalled block names a deleted value, or holds the whole of a deleted text."""
        return self.names_value(recalled_content(block)) or self.shown_in_block(block)

    def shown_in_block(self, block: str) -> bool:
        """Whether a recalled block holds the whole of a deleted text."""
        content = recalled_content(block)
        return any(_holds_copy(content, deleted) for deleted in self._escaped)

    def without_copies(self, text: str) -> str:
        for deleted in self.texts:
            if _holds_copy(text, deleted):
                text = text.replace(deleted, MARK)
        return text

    def without_sentences(self, text: str, *, repeating: bool) -> str:
        """The text with a mark for each sentence that was deleted, and perhaps each that repeats a deleted fact."""

        def goes(sentence: str) -> bool:
            return sentence in self.texts or (repeating and self.repeats(sentence))

        return mark_sentences(text, goes)

    def without_telling_labels(self, metadata: str | None) -> str | None:
        """A column of metadata, with a mark for each string in it that tells of what was deleted."""
        if metadata is None:
            return None
        labels = json.loads(metadata)
        scrubbed = self.without_telling_strings(labels)
        return metadata if scrubbed == labels else json.dumps(scrubbed, ensure_ascii=False)

    def without_telling_strings(self, value: Any) -> Any:
        """Plain data, such as a run's metadata. What is kept under a name like `user_id` identifies, and stays."""
        if isinstance(value, str):
            return MARK if self.names_value(value) or self.without_copies(value) != value else value
        if isinstance(value, list):
            return [self.without_telling_strings(item) for item in value]
        if isinstance(value, dict):
            return {key: item if _is_id(key) else self.without_telling_strings(item) for key, item in value.items()}
        return value

    def clues(self, *, in_blocks: bool) -> list[str]:
        """Strings of which a thread has one, letter for letter, if it holds a deleted text or value.

        `in_blocks` says that a recalled block may show a mere part of what was deleted.
        """
        clues = set()
        for value in self.values:
            word = max(_WORD.findall(value), key=len, default=value)
            # Less its first letter and its ending, a word is found at the start of a sentence and in the plural too.
            core = word[1 : 1 + _CLUE_CHARS] if len(word) >= _CLUE_CHARS else word
            clues |= {core, core.lower()} if core != word else {word, word.lower(), word.title()}
        of_values = tuple(clues)
        for text in self.texts:
            is_a_mere_reply = bool(of_values) and not _is_distinct(text)  # Such as the "OK." that followed a fact.
            if not is_a_mere_reply and not any(clue in text for clue in of_values):
                clues.add(text)
        if in_blocks or self.summaries or not self.values:
            clues.add(RECALLED)
        return sorted(filter(None, clues))

    def plain_clues(self) -> list[str] | None:
        """Parts of words by which SQL can find the few rows worth reading, or None if there are no such."""
        clues = sorted({clue.lower() for clue in self.clues(in_blocks=False)})
        are_plain = len(clues) <= _FEW_CLUES and all(clue.isascii() and clue.isalnum() for clue in clues)
        return clues if are_plain and self.values and not self.summaries else None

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
        if self.summaries and block_mark(block) not in self._clean_marks:
            return True  # It may hold an earlier wording of the summary, which no search would find.
        content = recalled_content(block)
        if self.names_value(content) or any(deleted in content for deleted in self._escaped):
            return True
        if block_mark(block) in self._clean_marks:
            return False
        return not self._passages.isdisjoint(_passages(content))  # An excerpt of a longer text.

    @cached_property
    def _unspared(self) -> "DeletedText":
        return DeletedText(values=[value for value in self.values if value not in self.spared]) if self.spared else self

    @cached_property
    def _values(self) -> list[_Value]:
        return [value for value in map(_Value.of, self.values) if value.terms]

    @cached_property
    def _common_word_values(self) -> re.Pattern[str] | None:
        """Values such as "Will" or "IT" are no search terms. A capital within a sentence tells them from other uses."""
        names = [re.escape(value) for value in self.values if _is_name_in_common_words(value)]
        return re.compile(rf"(?<=[\w,:] )(?:{'|'.join(names)})(?!\w)") if names else None

    @cached_property
    def _all_value_terms(self) -> set[str]:
        return set().union(*(value.terms for value in self._values))

    @cached_property
    def _words_seen(self) -> set[str]:
        return set()

    @cached_property
    def _telling_words(self) -> set[str]:
        """Those of the words seen that have a term of a deleted value."""
        return set()

    @cached_property
    def _clean_marks(self) -> set[str]:
        return set(self.clean_blocks)

    @cached_property
    def _distinct_texts(self) -> list[str]:
        return list(filter(_is_distinct, self.texts))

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


def phrases_in(text: str) -> set[str]:
    """Each two neighbouring terms. A single character, as Chinese and Japanese have, says too little to count."""
    return {f"{first} {second}" for first, second in pairwise(term for term in terms(text) if len(term) > 1)}


def as_text(value: object) -> str:
    """Plain data, such as a call's arguments, in a form whose words can be searched."""
    if isinstance(value, dict):
        return as_text([*value.items()])
    if isinstance(value, list | tuple):
        return " ".join(map(as_text, value))
    return str(value)


def block_mark(block: str) -> str:
    return digest(recalled_content(block))


def mark_sentences(text: str, goes: Callable[[str], bool]) -> str:
    """The text with a mark in place of each sentence that goes. If none stays, it is one mark."""
    spans = [text[start:end] for start, end in sentence_spans(text)]
    marked = [span.replace(span.strip(), MARK) if span.strip() and goes(span.strip()) else span for span in spans]
    if marked == spans:
        return text
    cut = "".join(marked)
    return cut if cut.replace(MARK, "").strip() else MARK


def _is_name_in_common_words(value: str) -> bool:
    words = _WORD.findall(value.casefold())
    return bool(words) and STOP_WORDS.issuperset(words) and not value.islower()


def _is_id(key: object) -> bool:
    return str(key).lower().rpartition("_")[2] == "id"


def _is_distinct(text: str) -> bool:
    return len(text) >= _DISTINCT_CHARS


def _holds_copy(text: str, deleted: str) -> bool:
    return deleted == text or (_is_distinct(deleted) and deleted in text)


def _passages(text: str) -> Iterator[str]:
    """Each of the shortest passages that count as a copy."""
    for start in range(len(text) - _DISTINCT_CHARS + 1):
        yield text[start : start + _DISTINCT_CHARS]
