"""Summaries made of sentences that were really said, for when there is no model."""

import math
from collections import Counter
from collections.abc import Sequence

from .._core.terms import terms
from .._core.text import clip, one_line, sentences

NAME = "extractive"
_LINE_CHARS = 200


def summarise(earlier: str, turns: Sequence[tuple[str, str]], chars: int) -> str:
    """One line per chosen sentence, in the order said. `turns` are pairs of speaker and text.

    Lines of the earlier summary compete with the new sentences, and are favoured, having been chosen once. Each pick
    is the line that adds the most words not yet covered, so the summary spreads over all that was talked about.
    """
    lines = [(line, 1.5) for line in earlier.splitlines() if line]
    for speaker, text in turns:
        weight = 0.5 if speaker == "assistant" or speaker.startswith("tool") else 1.0
        lines += ((f"{speaker}: {clip(one_line(said), _LINE_CHARS)}", weight) for said in sentences(text[:4000])[:12])
    words = [set(terms(line.partition(": ")[2] or line)) for line, _ in lines]
    counts = Counter(word for line in words for word in line)
    worth = {word: 1 + math.log(count) for word, count in counts.items()}

    def gain(index: int) -> float:
        return lines[index][1] * sum(worth[word] for word in words[index]) / math.sqrt(len(lines[index][0]) + 20)

    open_lines = sorted(range(len(lines)), key=gain, reverse=True)[:200]
    chosen: list[int] = []
    while open_lines := [index for index in open_lines if len(lines[index][0]) <= chars and gain(index) > 0]:
        best = max(open_lines, key=gain)
        chosen.append(best)
        chars -= len(lines[best][0]) + 1
        worth.update(dict.fromkeys(words[best], 0.0))
    return "\n".join(lines[index][0] for index in sorted(chosen))
