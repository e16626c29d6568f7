"""The keys under which a text is found by keyword: its terms, its identifiers, and the stems of nearby word forms.

These are stored, so a change to `index_keys` needs a new `ANALYSER_VERSION`.
"""

import re
import string
import unicodedata
from functools import lru_cache
from os.path import commonprefix

import Stemmer

from .terms import STOP_WORDS, terms

# "2.10.1" and "2.1.10" have the same terms, so such a run is also a key as a whole.
_IDENTIFIER = re.compile(r"(?<![\w.])v?([a-z0-9]{1,40}+(?:[._:/@-][a-z0-9]{1,40}+){1,12})", re.IGNORECASE)
_MARKS_AN_IDENTIFIER = re.compile(r"[\d@_]")
_CAMEL_CASE = re.compile(r"\b[A-Za-z]{0,40}[a-z][A-Z][A-Za-z]{1,80}")
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")
_CAPITALISED = re.compile(r"\b[A-Z][A-Za-z]{1,5}\b(?!['’]t)")
_CAPITALISED_WITHIN_SENTENCE = re.compile(r"(?<=[a-z,] )" + _CAPITALISED.pattern)

_NEAR_CHARS = 5
_MISSPELLABLE_CHARS = range(6, 20)
_INFLECTABLE_CHARS = 4
_ENDING_CHARS = 3
_FULL_WORD_BYTES = 5
# A Chinese character has a meaning, but one Japanese or Korean syllable has none, and hiragana mostly spells grammar.
_SYLLABLES = re.compile("[\u3040-\u30ff\uac00-\ud7af]|[\u3040-\u309f]{2}")
_SYLLABLE_WEIGHT = 0.1
# Scripts that nearly name a language, for which Snowball has a stemmer.
_STEMMERS = {"CYRILLIC": "russian", "ARABIC": "arabic", "GREEK": "greek", "DEVANAGARI": "hindi", "TAMIL": "tamil"}


def index_keys(text: str) -> list[str]:
    found = terms(text)
    near = [key for key in map(near_key, found) if key]
    return [*found, *_exact_keys(text), *_names_like_stop_words(_CAPITALISED, text), *near]


def query_keys(text: str) -> list[str]:
    """The keys to look for as they stand. `nearby_keys` gives the fallbacks for each."""
    return [*terms(text), *_exact_keys(text), *_names_like_stop_words(_CAPITALISED_WITHIN_SENTENCE, text)]


def is_identifier(key: str) -> bool:
    return key.startswith("=")


def nearby_keys(term: str) -> set[str]:
    """The keys of the term's other forms: with another ending, or with one letter wrong."""
    if not term.isalpha() or len(term) < _INFLECTABLE_CHARS:
        return set(filter(None, [near_key(term)]))
    letters = string.ascii_lowercase if term.isascii() else set(term)
    keys = {term[:-1], *(term + letter for letter in letters)}
    if len(term) in _MISSPELLABLE_CHARS:
        for cut in range(1, len(term) - 1):
            start, rest = term[:cut], term[cut:]
            keys |= {start + rest[1:], start + rest[1] + rest[0] + rest[2:]}
            keys |= {start + letter + ending for letter in letters for ending in (rest, rest[1:])}
    return set(filter(None, [*keys, near_key(term)])) - {term}


def is_same_word(term: str, other: str) -> bool:
    """Whether two terms are equal, or differ only as much as endings do. It is stricter than `nearby_keys`."""
    stem = len(commonprefix([term, other]))  # noqa: RUF071 - these are no paths
    if stem < _INFLECTABLE_CHARS:
        return term == other
    shorter, longer = sorted((len(term) - stem, len(other) - stem))
    return shorter == 0 or (shorter < _ENDING_CHARS and longer <= _ENDING_CHARS)


def weight_of(term: str) -> float:
    """Where the language is unknown, short words count for less: many are its stop words."""
    if _SYLLABLES.fullmatch(term):
        return _SYLLABLE_WEIGHT
    return min(len(term.encode()) / _FULL_WORD_BYTES, 1)


@lru_cache(maxsize=50_000)
def near_key(term: str) -> str | None:
    """What a word's forms share. Where the language is unknown, its first letters serve about as well as a stemmer."""
    if not term[0].isalpha():
        return None
    script = unicodedata.name(term[0], "").partition(" ")[0]
    if script in _STEMMERS:
        return "~" + str(Stemmer.Stemmer(_STEMMERS[script], 0).stemWord(term))[:_NEAR_CHARS]
    return "~" + term[:_NEAR_CHARS] if len(term) >= _NEAR_CHARS and term.isalpha() else None


def _exact_keys(text: str) -> list[str]:
    keys = ["=" + run.casefold() for run in _IDENTIFIER.findall(text) if _MARKS_AN_IDENTIFIER.search(run)]
    for name in _CAMEL_CASE.findall(text):
        keys += (part for part in terms(_HUMP.sub(" ", name)) if len(part) > 2)
    return keys


def _names_like_stop_words(pattern: re.Pattern[str], text: str) -> list[str]:
    """Such as "Will" and "IT", which `terms` leaves out."""
    return ["^" + word for word in pattern.findall(text) if word.lower() in STOP_WORDS]
