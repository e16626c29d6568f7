"""Summaries made of sentences that were really said, for when there is no model."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from .._core.terms import terms
from .._core.text import clip, one_line, sentences

NAME = "extractive"
TURN_CHARS = 4000  # How much of one turn is read.
_TURN_SENTENCES = 12
_LINE_CHARS = 200
_LINES_CONSIDERED = 200
_LINE_OVERHEAD = 20  # Added to each line's length, so that a very short line does not win by being cheap.
_EARLIER_WEIGHT = 1.5
_PERSON_WEIGHT = 1.0
_MACHINE_WEIGHT = 0.5


class _Line(NamedTuple):
    text: str
    weight: float
    words: set[str]


def summarise(earlier: str, turns: Sequence[tuple[str, str]], chars: int) -> str:
    """One line per chosen sentence, in the order said. `turns` are pairs of speaker and text.

    Lines of the earlier summary compete with the new sentences, and are favoured, having been chosen once. Each pick
    is the line that adds the most words not yet covered, so the summary spreads over all that was talked about.
    """
    lines = [_line(text, _EARLIER_WEIGHT) for text in earlier.splitlines() if text]
    for speaker, text in turns:
        lines += _lines_of_turn(speaker, text)
    return "\n".join(lines[index].text for index in sorted(_choose(lines, chars)))


def _lines_of_turn(speaker: str, text: str) -> list[_Line]:
    from_machine = speaker == "assistant" or speaker.startswith("tool")
    weight = _MACHINE_WEIGHT if from_machine else _PERSON_WEIGHT
    first_sentences = sentences(text[:TURN_CHARS])[:_TURN_SENTENCES]
    return [_line(f"{speaker}: {clip(one_line(sentence), _LINE_CHARS)}", weight) for sentence in first_sentences]


def _line(text: str, weight: float) -> _Line:
    without_speaker = text.partition(": ")[2] or text
    return _Line(text=text, weight=weight, words=set(terms(without_speaker)))


def _choose(lines: Sequence[_Line], room: int) -> list[int]:
    """The indexes of the lines to keep, picked one at a time until none that fits adds a word."""
    counts = Counter(word for line in lines for word in line.words)
    worth = {word: 1 + math.log(count) for word, count in counts.items()}

    def gain(index: int) -> float:
        line = lines[index]
        return line.weight * sum(worth[word] for word in line.words) / math.sqrt(len(line.text) + _LINE_OVERHEAD)

    candidates = sorted(range(len(lines)), key=gain, reverse=True)[:_LINES_CONSIDERED]
    chosen: list[int] = []
    while candidates := [index for index in candidates if len(lines[index].text) <= room and gain(index) > 0]:
        best = max(candidates, key=gain)
        chosen.append(best)
        room -= len(lines[best].text) + len("\n")
        worth.update(dict.fromkeys(lines[best].words, 0.0))  # A word that is covered adds nothing more.
    return chosen
