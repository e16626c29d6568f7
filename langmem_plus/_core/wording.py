"""Whether two texts say the same. They do only if nothing that could tell them apart has to be ignored."""

import re
import unicodedata

from .terms import terms
from .text import digest, normalise

_NEGATION = re.compile(r"\b(?:not|no|never|cannot|without|nor)\b|n['’]t\b", re.IGNORECASE)
_TOKEN = re.compile(r"[^\W_]+|\S")  # A word, or any other single character.
# Marks that only shape a sentence: those that end a clause, quotation marks, and a hyphen inside a word.
_PUNCTUATION = re.compile(r"""[.,;:!?]+(?=["”]?(?:\s|$))|(?<!\d)"|[“”„«»。，、！？]|(?<=[^\W\d]{2})-(?=[^\W\d]{2})""")
_SUBJECT = re.compile(r"^(?:I(?:'m| am)?|[Mm]y|(?:[Tt]he )?[Uu]ser(?:'s| is)?) (?=\w)")
_FILLER = re.compile(r"\b(?:a|an|the|really|actually|currently) (?=\w)")
_UNIT = re.compile(r"\d ?([A-Za-z]{1,4})\b")
_PLURAL = re.compile(r"(?<=[a-z]{2}[^su])s$")

_CONTRAST = re.compile(r"\b(?:before|after|above|below|over|under|on|off|up|down)\b")
_LEFT_OUT_OF_DIGESTS = frozenset(terms("user really actually currently"))


def is_negated(text: str) -> bool:
    return _NEGATION.search(text) is not None


def gist(text: str) -> tuple[str, ...]:
    """The text's words, signs and symbols in order, less its subject, articles, punctuation, case and plural "s"."""
    plain = " ".join(unicodedata.normalize("NFC", text).replace("’", "'").replace("n't", " not").split())
    plain = _FILLER.sub("", _SUBJECT.sub("", _PUNCTUATION.sub(" ", plain)))
    # A capitalised word keeps its ending: Williams is not William.
    words = [_PLURAL.sub("", word) if word.islower() else word.casefold() for word in _TOKEN.findall(plain)]
    return tuple(words) or (text.casefold(),)


def says_the_same(first: str, second: str) -> bool:
    if _units_differ(first, second):
        return False
    return normalise(first).rstrip(".") == normalise(second).rstrip(".") or gist(first) == gist(second)


def _units_differ(first: str, second: str) -> bool:
    """As in "5 MB" and "5 Mb". A unit in small letters only may just have been typed quickly."""
    pairs = zip(_UNIT.findall(first), _UNIT.findall(second), strict=False)
    return any(one != other and not one.islower() and not other.islower() for one, other in pairs)


def says_more(text: str, other: str) -> bool:
    """Whether the text has all of the other's terms, and further ones."""
    return set(terms(text)) - _LEFT_OUT_OF_DIGESTS > set(terms(other)) - _LEFT_OUT_OF_DIGESTS


def includes(text: str, phrase: str) -> bool:
    """Whether the text has all of the phrase's terms, and its figures, signs and single letters too."""
    wanted = set(terms(phrase))
    return bool(wanted) and wanted <= set(terms(text)) and set(marks(phrase)) <= set(marks(text))


def marks(text: str) -> list[str]:
    """The figures, signs, symbols and single letters, which no paraphrase changes."""
    tokens = gist(re.sub(r"['’]\w+|[()]", "", text))
    return [token for token in tokens if _is_mark(token)]


def _is_mark(token: str) -> bool:
    if len(token) > 1:
        return any(map(str.isdigit, token))
    return token.isascii() or unicodedata.category(token)[0] in "SN"


def wording_digest(text: str) -> str:
    """What a fact is looked up by. It is coarse, so what it finds must still be compared.

    Digests are stored, so this must keep giving the values that the first release gave.
    """
    words = [term for term in terms(text) if term not in _LEFT_OUT_OF_DIGESTS] or [text.casefold()]
    words += _CONTRAST.findall(text.lower())
    if is_negated(text):
        words.append("not")
    return digest(tuple(words))
