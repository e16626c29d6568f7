"""Words to search terms: folded, stemmed for English, and in pairs for scripts that have no spaces."""

import re
import threading
import unicodedata
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise

import Stemmer

STOP_WORDS = frozenset(
    """a about above after again all also am an and any are as at be because been before being below between both but
    by can could did do does doing down during each few for from further had has have having he her here hers herself
    him himself his how i if in into is it its itself just me more most my myself no nor not now of off on once only or
    other our ours ourselves out over own same she should so some such than that the their theirs them themselves then
    there these they this those through to too under until up very was we were what when where which while who whom why
    will with would you your yours yourself s t d ll m re ve don didn doesn isn aren wasn weren""".split()  # noqa: SIM905
)
# Snowball leaves irregular forms alone, yet questions ask "did you buy" about "I bought".
_IRREGULAR = dict(
    pair.split(":")
    for pair in """ate:eat eaten:eat became:become began:begin begun:begin bought:buy broke:break broken:break
    brought:bring built:build came:come caught:catch children:child chose:choose chosen:choose drank:drink drew:draw
    drawn:draw drove:drive driven:drive feet:foot felt:feel flew:fly flown:fly forgot:forget found:find gave:give
    given:give gone:go got:get gotten:get grew:grow grown:grow heard:hear held:hold kept:keep knew:know known:know
    lost:lose made:make men:man met:meet paid:pay ran:run rode:ride said:say sang:sing sat:sit saw:see seen:see
    sent:send slept:sleep sold:sell spent:spend spoke:speak swam:swim taken:take taught:teach teeth:tooth
    thought:think told:tell took:take went:go women:woman won:win wore:wear written:write wrote:write""".split()  # noqa: SIM905
)
# Thai, Lao, Burmese, Khmer, Japanese, Chinese and Korean.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U0002ffff"
# Either a run in one of those scripts, or a word: with its Indic vowel signs, as in C++ or C#, or one emoji.
_TOKEN = re.compile(
    rf"([{_UNSPACED}]+)|((?:[^\W_{_UNSPACED}]|[\u0900-\u0963\u0966-\u0dff])+(?:\+\+|#(?!\w))?|[\U0001f300-\U0001faff])"
)
# Combining accents, and the vowel points of Hebrew and Arabic.
_ACCENT = re.compile("[\u0300-\u036f\u0591-\u05c7\u064b-\u065f]")
_UNACCENTED = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "æ": "ae", "œ": "oe", "ı": "i"})
_MAX_WORD_CHARS = 64
_local = threading.local()


@lru_cache(maxsize=50_000)
def _stem(word: str) -> str:
    if not hasattr(_local, "stemmer"):  # A stemmer must not be shared between threads.
        _local.stemmer = Stemmer.Stemmer("english", 0)
    return str(_local.stemmer.stemWord(_IRREGULAR.get(word, word)))


def fold(text: str) -> str:
    """The text without case or accents."""
    text = text.casefold()
    if text.isascii():
        return text
    bare = _ACCENT.sub("", unicodedata.normalize("NFKD", text)).translate(_UNACCENTED)
    return unicodedata.normalize("NFC", bare).casefold()  # Decomposing can bring capitals back, as in "™".


def terms(text: str) -> list[str]:
    """The text's terms in order. Stop words count only in a text that has nothing else."""
    found: list[str] = []
    stop_words: list[str] = []
    for unspaced, word in _TOKEN.findall(fold(text)):
        if unspaced:  # Where its words end is unknown, so each character and each pair is a term.
            found.extend(unspaced)
            found.extend(first + second for first, second in pairwise(unspaced))
        elif word in STOP_WORDS:
            stop_words.append(word)
        else:
            found.append(_stem(word[:_MAX_WORD_CHARS]))
    return found or stop_words


def looks_english(words: Sequence[str]) -> bool:
    """Whether enough of the words are English stop words. Those of two letters are common in other languages too."""
    common = [word for word in words if word.lower() in STOP_WORDS and (len(word) > 1 or word == "I")]
    weight = sum(1 if len(word) > 2 else 0.7 for word in common)
    return weight > 0.2 * len(words)


def mentions(text: str, phrase: str) -> bool:
    """Whether every term of the phrase occurs in the text."""
    wanted = set(terms(phrase))
    return bool(wanted) and wanted <= set(terms(text))
