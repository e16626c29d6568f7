"""Whether a value, and the names and figures of a sentence, can be found in what was said. Any language will do."""

import calendar
import re
import unicodedata
from collections.abc import Collection
from datetime import date
from itertools import pairwise

from .._core.dates import NUMBERS
from .._core.terms import terms

_FIGURE = re.compile(r"\d+(?:[.,\u00a0\u202f ]\d{3}(?!\d))*")
_WORD = re.compile(r"[^\W\d_]+")
_SPELLED = {word: number for number, word in enumerate(NUMBERS, 1)}
_MONTHS = {name.casefold() for name in [*calendar.month_name, *calendar.month_abbr] if name}
_NOT_NAMES = {"user", "i", *_MONTHS, *(name.casefold() for name in calendar.day_name)}
_BESIDE_A_DAY = re.compile(r"\d\.? $")
_YEARS_AROUND = 2
_DATE_CHARS = 25  # How far a day stands from its year.
_LAST_DAY = 31
# German gives every noun a capital, so there a name is told by the word before it, and by its ending.
_GERMAN = re.compile(r"\b(?:de[mrs]|die|das|ist|hat|und|ein(?:e[mnr]?)?|für|nicht|ich|als|auf|mit|\w*nutzer\w*)\b")
_BEFORE_A_GERMAN_NAME = ("in", "bei", "aus", "nach", "namens", "heißt")
_GERMAN_NOUN_ENDINGS = ("en", "ung", "eit", "ion")
_STEM_CHARS = 3
_MISSPELLABLE_CHARS = 6


def states(said: str, value: str) -> bool:
    """Whether most of the value's words, in some form, and all of its figures were said."""
    if not figures(value) <= figures(said):
        return False
    if re.search(rf"(?<!\w){re.escape(value)}(?!\w)", said):  # It may have no term to look for, like "A+".
        return True
    wanted = _words(value)
    if not wanted:
        return bool(figures(value)) or value in said
    return len(missing_words(said, value)) <= len(wanted) // 3


def missing_words(said: str, text: str) -> set[str]:
    have = _words(said)
    return {word for word in _words(text) - have if not any(_is_same_word(word, other) for other in have)}


def shares_a_word(one: str, other: str) -> bool:
    """Short words don't count, since in most languages they only hold a sentence together."""
    shared = _words(one) - missing_words(other, one)
    return any(len(word.encode()) > _STEM_CHARS for word in shared) or bool(figures(one) & figures(other))


def figures(text: str) -> set[int]:
    written = {int(re.sub(r"\D", "", figure)[:30]) for figure in _FIGURE.findall(text)}
    return written | {_SPELLED[word] for word in _WORD.findall(text.casefold()) if word in _SPELLED}


def additions(sentence: str, said: str, today: date, days: Collection[date] = ()) -> list[str]:
    """The sentence's names and figures that are neither in what was said nor dates worked out from it."""
    spellings = set(_WORD.findall(said.casefold()))
    names = [name for name in _names(sentence, said) if missing_words(said, name) and not _is_among(name, spellings)]
    known = figures(said) | {int(digits[:30]) for digits in re.findall(r"\d+", said)}
    known |= {part for day in days for part in (day.year, day.month, day.day)}
    years = set(range(today.year - _YEARS_AROUND, today.year + _YEARS_AROUND + 1))
    years |= {today.year + sign * count for count in known if count < 120 for sign in (-1, 1)}  # "3 years ago"
    added = [
        found[0]
        for found in _FIGURE.finditer(sentence)
        if not figures(found[0]) <= known | years and not _is_part_of_a_date(found)
    ]
    return names + added


def _is_among(name: str, spellings: Collection[str]) -> bool:
    """By letters, since a stop word has no term, and a misspelling is stemmed otherwise than the name."""
    return name.casefold() in spellings or any(_is_same_word(name.casefold(), word) for word in spellings)


def _is_part_of_a_date(figure: re.Match[str]) -> bool:
    if max(figures(figure[0])) > _LAST_DAY:
        return False
    before = figure.string[max(figure.start() - _DATE_CHARS, 0) : figure.start()]
    after = figure.string[figure.end() : figure.end() + _DATE_CHARS]
    neighbours = _WORD.findall(before.casefold())[-1:] + _WORD.findall(after.casefold())[:1]
    has_year = re.search(r"(?<!\d)(?:19|20)\d\d(?!\d)", f"{before} {after}")
    return bool(has_year or _MONTHS.intersection(neighbours) or after.startswith(("月", "日", "号", "월", "일")))


def _is_german(sentence: str, said: str) -> bool:
    """A short sentence has few words to tell by, and is in the language of what was said."""
    return bool(_GERMAN.search(sentence.casefold())) and len(set(_GERMAN.findall(f"{sentence} {said}".casefold()))) > 1


def _names(sentence: str, said: str) -> list[str]:
    """The words that have a capital for no other reason."""
    is_german = _is_german(sentence, said)
    words = list(_WORD.finditer(sentence))
    names = []
    for previous, word in pairwise(words):
        before = sentence[: word.start()]
        if not word[0][0].isupper() or word[0].casefold() in _NOT_NAMES or before.endswith((". ", ": ")):
            continue
        is_month = _BESIDE_A_DAY.search(before) or re.match(r" \d{4}\b", sentence[word.end() :])
        is_noun = is_german and (previous[0] not in _BEFORE_A_GERMAN_NAME or word[0].endswith(_GERMAN_NOUN_ENDINGS))
        if not is_month and not is_noun:
            names.append(word[0])
    return names


def _words(text: str) -> set[str]:
    """The text's terms, less its figures."""
    letters = re.sub(r"\d+(?:st|nd|rd|th)?", " ", unicodedata.normalize("NFKC", text))
    return set(terms(" ".join(word for word in letters.split() if word.casefold() not in _SPELLED)))


def _is_same_word(one: str, other: str) -> bool:
    """Whether one may be the other inflected, with a particle attached, or misspelled."""
    short, long = sorted((one, other), key=len)
    if len(short) < _STEM_CHARS:
        return False
    if long.startswith(short) or (short in long and len(short.encode()) > _STEM_CHARS):
        return True
    stem = next(index for index, letter in enumerate(short) if letter != long[index])
    if len(short) > _STEM_CHARS + 1 and stem >= len(short) - 2 and short[-1] != long[-1]:
        return True
    is_one_letter_off = len(long) - len(short) == 1 and short[stem:] == long[stem + 1 :]
    return len(short) >= _MISSPELLABLE_CHARS and is_one_letter_off
