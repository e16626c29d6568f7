"""The people, projects and companies in a scope's facts, and which names mean the same one.

Nothing is stored for this but the facts, so a name has a source, and goes when its fact does.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from .rows import RecordRow
from .terms import STOP_WORDS
from .text import one_line

NAMES = "names"  # The key in a fact's `data` for what else the user called its entity.
USER = "user"
UNNAMED_PROJECT = "project"

# Each line has the words that can be said of one person. Two roles on no common line are two people.
_COMPATIBLE = (
    "daughter kid child baby",
    "son kid child baby",
    "wife spouse partner",
    "husband spouse partner",
    "girlfriend partner",
    "boyfriend partner",
    "mother mom mum parent",
    "father dad parent",
    "sister sibling",
    "brother sibling",
    "boss manager colleague coworker teammate",
    "dog puppy pet",
    "cat kitten pet",
    "employer company",
    "neighbour neighbor",
    *("grandmother", "grandfather", "aunt", "uncle", "cousin", "niece", "nephew", "friend", "roommate", "doctor"),
)
ROLES = frozenset(role for line in _COMPATIBLE for role in line.split())
# One has many of these, so what was said of "my friend" is not about the first friend who is named.
_COMMON_ROLES = frozenset({"friend", "colleague", "coworker", "teammate", "cousin", "neighbour", "neighbor"})
_RELATION_ATTRIBUTES = ("relationship", "relation", "relationship_to_user")
NAMING_ATTRIBUTES = (*_RELATION_ATTRIBUTES, "has", *sorted(ROLES), *(f"{role}_name" for role in sorted(ROLES)))

_OWNER = re.compile(r"^(?:my|our|(?:the )?user's) ")
_QUALIFIER = re.compile(r" \(.*\)$")
_CALLED = re.compile(r"(\w+) (?:named|called) (\w+)$")
_OWN_ROLE = re.compile(rf"\b(?:my|our) (?:\w+ )?({'|'.join(sorted(ROLES))})(?:s|ren)?\b", re.IGNORECASE)
_POSSESSED = re.compile(r"\w's (\w+)")
_DATE = re.compile(r"(?:april|may|june|august) \d", re.IGNORECASE)
_OBJECT = re.compile(r" (?:this|that|these|those|the|it|them|all|my|me|I|we)\b")
_WORD_START = re.compile(r"(?<!\w)\S")
_MAX_NAME_WORDS = 4
_FIRST_UNSPACED_LETTER = 0x0E00  # From Thai on, scripts put no space between words, or attach particles to them.


@dataclass(kw_only=True)
class KnownEntity:
    key: str  # As its facts' `entity` has it. Namesakes differ in a qualifier: "sam" and "sam (colleague)".
    other_names: list[str] = field(default_factory=list)
    facts: list[RecordRow] = field(default_factory=list)

    @property
    def bare_name(self) -> str:
        return _QUALIFIER.sub("", self.key)

    @property
    def first_name(self) -> str:
        return self.bare_name.partition(" ")[0]

    @property
    def name(self) -> str:
        """With the capitals that its facts give it."""
        return as_written(self.key, self.facts)

    @property
    def spellings(self) -> list[str]:
        """All that its facts' `entity` may be. One that was stated before its name was known has a role."""
        plain = [_plain(name) for name in self.other_names if _plain(name) not in _COMMON_ROLES]
        owned = [f"{owner}{name}" for name in plain for owner in ("", "my ", "user's ")]
        return list(dict.fromkeys([self.key, *owned]))

    @property
    def roles(self) -> set[str]:
        return _roles(self.other_names)

    def is_named_in(self, text: str) -> bool:
        return self._pattern.search(text.replace("’", "'")) is not None

    def is_asked_about_in(self, request: str) -> bool:
        """As `is_named_in`, but not where the name is plainly a verb or a month: "Mark this as done", "May 2025"."""
        text = request.replace("’", "'")
        for found in self._pattern.finditer(text):
            may_be_a_verb = found[0].isalpha() and not text[: found.start()].strip()
            if not (_DATE.match(text, found.start()) or (may_be_a_verb and _OBJECT.match(text, found.end()))):
                return True
        return False

    @cached_property
    def words(self) -> str:
        """All that is known of it, as one text."""
        return "\n".join([*self.other_names, *(f"{fact.text} {fact.value}" for fact in self.facts)])

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        names = [] if self.key == UNNAMED_PROJECT else [self.bare_name, *self.other_names]
        return re.compile("|".join(map(_name_pattern, names)) or "(?!)", re.IGNORECASE)


class Entities:
    """Those of some facts. The user is none, and nor is a named speaker who tells of themselves."""

    def __init__(self, facts: Iterable[RecordRow]) -> None:
        by_key: dict[str, KnownEntity] = {}
        for fact in facts:
            key, names = _subject_of(fact)
            if key:
                entity = by_key.setdefault(_plain(key), KnownEntity(key=key))
                entity.facts.append(fact)
                entity.other_names = _joined(entity, names)
        self.all = _merged(list(by_key.values()))

    def called(self, name: str) -> list[KnownEntity]:
        """Those that the name may mean."""
        plain = _plain(name)
        return [each for each in self.all if plain in (_plain(each.key), each.bare_name, *each.spellings)]

    def resolve(self, name: str, other_names: Sequence[str] = ()) -> KnownEntity:
        """The entity that a new statement is about. It has no facts if it is new."""
        said_roles = _roles(other_names)
        namesakes = self.called(name)
        fitting = [each for each in namesakes if not _are_different_people(each.roles, said_roles)]
        fitting = [each for each in fitting if each.roles & said_roles] or fitting
        if len(fitting) == 1:
            return fitting[0]
        if namesakes and not fitting:
            return KnownEntity(key=f"{name} ({min(said_roles)})")
        return next((each for each in fitting if each.key == name), KnownEntity(key=name))

    def named_in(self, text: str) -> list[KnownEntity]:
        """Of namesakes, only those that the text also calls something else, if it does so for any."""
        by_name = defaultdict(list)
        for entity in self.all:
            if entity.is_asked_about_in(text):
                by_name[entity.bare_name].append(entity)
        named = []
        for namesakes in by_name.values():
            told_apart = [each for each in namesakes if _has_any(text, each.other_names)]
            named += told_apart or namesakes
        named += [entity for entity in self._loosely_named_in(text, named) if entity not in named]
        return named + [entity for entity in self._named_through(named, text) if entity not in named]

    def _named_through(self, owners: Sequence[KnownEntity], text: str) -> list[KnownEntity]:
        """Those known as "Maya's son", where the text says "my sister's son"."""
        said = _POSSESSED.findall(text.casefold().replace("’", "'"))
        names = {f"{owner.bare_name}'s {word}" for owner in owners for word in said}
        return [entity for entity in self.all if not names.isdisjoint(map(_plain, entity.other_names))] if names else []

    def _loosely_named_in(self, text: str, named: Sequence[KnownEntity]) -> list[KnownEntity]:
        """Those whom the text may mean by a first name, or by a wider or like role: "my kid" for a daughter.

        This only decides what a request is given. Such a name is not taken to be theirs.
        """
        roles = {found.casefold() for found in _OWN_ROLE.findall(text)}
        roles -= {role for entity in named for role in entity.roles}
        first_names = set(re.findall(r"\w+", text.casefold())) - {entity.first_name for entity in named}
        people = [entity for entity in self.all if entity.roles]
        return [
            person
            for person in people
            if any(not _are_different_people(person.roles, {role}) for role in roles)
            or (person.first_name in first_names and KnownEntity(key=person.first_name).is_asked_about_in(text))
        ]

    def linked_to(self, entity: KnownEntity) -> list[KnownEntity]:
        """Those that one of its facts names, or whose facts name it."""
        others = [other for other in self.all if other.bare_name != entity.bare_name]
        return [other for other in others if _names(entity, other) or _names(other, entity)]


def as_written(key: str, facts: Iterable[RecordRow]) -> str:
    """An entity's key, which is without case, spelt as in the first of these facts that has it."""
    bare_name = _QUALIFIER.sub("", key)
    if key == UNNAMED_PROJECT:
        return key
    for fact in facts:
        # Folding can change a text's length, as from "ß" to "ss", so the words are compared and not searched for.
        for start in _WORD_START.finditer(fact.text):
            if written := _folding_to(bare_name, fact.text[start.start() :]):
                return written + key[len(bare_name) :]
    return key


def _folding_to(name: str, text: str) -> str:
    """The whole words at the start of the text that are this name but for their case, if there are any."""
    if not text[: len(name)].casefold().startswith(name):
        return ""
    length = next(length for length in range(len(name) + 1) if len(text[:length].casefold()) >= len(name))
    return "" if text[length : length + 1].isalnum() else text[:length]


def names_of(fact: RecordRow) -> list[str]:
    names = fact.details.get(NAMES)
    return [name for name in names if isinstance(name, str)] if isinstance(names, list) else []


def _subject_of(fact: RecordRow) -> tuple[str | None, list[str]]:
    """Whom a fact tells of, and what else it calls them."""
    attribute, value = fact.attribute or "", one_line(fact.value or "").casefold()
    is_short = 0 < len(value.split()) <= _MAX_NAME_WORDS
    if fact.entity == USER:
        if attribute == "has" and (called := _CALLED.search(value)):
            return called[2], [f"my {called[1]}"]
        role = attribute.removesuffix("_name")
        return (value, [f"my {role}"]) if role in ROLES and is_short else (None, [])
    if fact.speaker and fact.entity == fact.speaker.casefold():
        return None, []
    if attribute in _RELATION_ATTRIBUTES and is_short and not names_of(fact):
        return fact.entity, [f"my {_plain(value)}"]
    return fact.entity, names_of(fact)


def _merged(entities: list[KnownEntity]) -> list[KnownEntity]:
    """Fold each entity whose key is another name of exactly one other into that one."""
    holders = defaultdict(list)
    for entity in entities:
        for spelling in {_plain(spelling) for spelling in entity.spellings[1:]}:
            holders[spelling].append(entity)
    kept = list(entities)
    for entity in entities:
        claiming = [other for other in holders[_plain(entity.key)] if other is not entity]
        if len(claiming) != 1 or claiming[0] not in kept or _are_different_people(claiming[0].roles, entity.roles):
            continue
        claiming[0].facts += entity.facts
        claiming[0].other_names = _joined(claiming[0], entity.other_names)
        kept.remove(entity)
    return kept


def _joined(entity: KnownEntity, names: Iterable[str]) -> list[str]:
    """The entity's other names with these, each once."""
    by_plain: dict[str, str] = {}
    for name in (*entity.other_names, *names):
        by_plain.setdefault(_plain(name), name)
    return [name for plain, name in by_plain.items() if plain and plain != _plain(entity.bare_name)]


def _plain(name: str) -> str:
    return _OWNER.sub("", one_line(name).casefold().replace("’", "'"))


def _roles(names: Iterable[str]) -> set[str]:
    return {_plain(name) for name in names} & ROLES


def _are_different_people(roles: set[str], others: set[str]) -> bool:
    """Whether any role of one can't be said of the same person as a role of the other."""
    lines = [set(line.split()) for line in _COMPATIBLE]
    return any(not any({one, other} <= line for line in lines) for one in roles for other in others)


def _name_pattern(name: str) -> str:
    plain = _plain(name)
    if plain != name.casefold() or plain in ROLES:  # "My little sister", but not "a sister" or "my friend's sister".
        return rf"\b(?:my|our|user's) (?:\w+ )?{re.escape(plain)}\b"
    if ord(plain[-1]) >= _FIRST_UNSPACED_LETTER and not plain.islower():
        return re.escape(plain)
    if plain in STOP_WORDS:  # "Will" is a name only with its capital, and not as the first word.
        return rf"(?<=\w )(?-i:{re.escape(plain.capitalize())})\b"
    first_word, _, rest = name.partition(" ")
    is_possessive = bool(rest) and first_word.islower() and not rest.islower()  # It may be inflected: "meiner Tochter".
    return rf"(?<!\w){re.escape(rest if is_possessive else plain)}(?!\w)"


def _has_any(text: str, names: Sequence[str]) -> bool:
    return any(re.search(_name_pattern(name), text, re.IGNORECASE) for name in names)


def _names(entity: KnownEntity, other: KnownEntity) -> bool:
    """Whether what is known of the one names the other. Two friends are not linked by both being "my friend"."""
    if entity.roles & other.roles:
        other = KnownEntity(key=other.key)
    return other.is_named_in(entity.words)
