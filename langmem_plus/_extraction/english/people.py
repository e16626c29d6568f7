"""Whom the user introduces ("my daughter Noor"), and what they say of someone who has been introduced."""

import re
from collections.abc import Collection, Container, Iterator
from dataclasses import replace

from ..._core.entities import NAMES, ROLES
from ..._core.rows import Claim
from . import phrases, rules, values
from .speech import MAX_CHARS, assertions

ROLE = "|".join(sorted(ROLES - {"employer", "company", "baby"}))
_FIRST_NAME = r"(?!I\b)[^\W\d_a-z][^\W\d_]+\b"
_SURNAME = r" (?!I\b|(?:Mon|Tues|Wednes|Thurs|Fri|Satur|Sun)day\b)(?:[OD]['’])?[A-ZÀ-Þ][^\W\d_A-Z]+(?:-?[^\W\d_]+)?\b"
_NAME = rf"(?P<name>{_FIRST_NAME}(?:{_SURNAME})?)"
_MY = rf"[Mm]y (?:(?:little|big|older|younger|eldest|oldest|youngest|best) )?(?P<role>(?:(?:{ROLE})['’]s )?(?:{ROLE}))"
_INTRODUCTIONS = [
    # After a verb, a second capital may begin its other object: "I teach my son Leo Spanish".
    re.compile(
        rf"(?P<alone>^|\b(?:with|to|from|for|by|and) )?\b{_MY},? (?P<name>{_FIRST_NAME}(?(alone)(?:{_SURNAME})?))"
    ),
    re.compile(rf"^{_MY} is {_NAME}\W*$"),
    re.compile(rf"^[Mm]y (?P<role>(?:{ROLE})['’]s (?:{ROLE})) is (?:called|named) {_NAME}"),
    re.compile(rf"^(?P<name>{_FIRST_NAME})(?: is|,) {_MY}(?:,|\W*$)"),
]
_OF_ANOTHER = re.compile(
    rf"^(?P<other>[^\W\d_a-z][^\W\d_]+)['’]s (?P<role>{ROLE})(?: is(?: called| named)?|,)? {_NAME}"
)
_SUBJECT = re.compile(rf"^(?:{_MY},? ?)?(?:{_NAME},? )?(?P<said>(?:is|has|does|can|moved|\w+s)(?:n?['’]t|not)? .+)")
_FIRST_PERSON = {"is": "am", "has": "have", "does": "do", "isn't": "am not", "doesn't": "do not", "can't": "cannot"}
_ONLY_OF_ONESELF = ("name", "nickname", "answer_language", "answer_length", "answer_style")
_MAY_TELL_OF_SOMEONE = re.compile(rf"\b[Mm]y (?:\w+ )?(?:{ROLE})\b|(?:^|[.!?] )[A-Z]\w+(?:['’]s)? \w+s?\b")


def may_tell_of_someone(text: str) -> bool:
    return _MAY_TELL_OF_SOMEONE.search(text[:MAX_CHARS]) is not None


def extract(text: str, known_names: Collection[str]) -> list[Claim]:
    """`known_names` holds each name and role, in lower case, that means exactly one person."""
    if not may_tell_of_someone(text):
        return []
    claims: list[Claim] = []
    for clause in (clause for clauses in assertions(text[:MAX_CHARS]) for clause in clauses if clause in text):
        introduced = list(_introductions(clause, {*known_names, *(claim.entity.casefold() for claim in claims)}))
        claims += introduced
        claims += _statements(clause, known_names, {claim.entity: claim.data for claim in claims if claim.data})
    return claims


def names_in(quote: str, entity: str) -> list[str]:
    """What else the quote calls the entity."""
    introduced = [claim for claim in _introductions(quote, ()) if claim.entity.casefold() == entity.casefold()]
    return [name for claim in introduced for name in claim.data[NAMES]]


def _introductions(clause: str, known_names: Container[str]) -> Iterator[Claim]:
    for found in (found for pattern in _INTRODUCTIONS for found in pattern.finditer(clause)):
        name, role = found["name"], found["role"].replace("’", "'")
        if values.person(name):
            yield _introduction(name, role, f"the user's {role}", clause, [f"my {role}"])
    relative = _OF_ANOTHER.match(clause)
    if relative and relative["other"].casefold() in known_names and values.person(relative["name"]):
        role = f"{relative['other']}'s {relative['role']}"
        yield _introduction(relative["name"], role, role, clause, [role])


def _introduction(name: str, role: str, in_words: str, clause: str, names: list[str]) -> Claim:
    first_name, _, surname = name.partition(" ")
    return Claim(
        text=f"{name} is {in_words}.",
        quote=clause,
        entity=name,
        attribute="relationship",
        value=role,
        category="relationship",
        importance=0.8,  # Who someone is does not fade.
        data={NAMES: [*names, first_name] if surname else names},
    )


def _statements(clause: str, known_names: Container[str], introduced: dict[str, dict[str, list[str]]]) -> list[Claim]:
    """The clause is put into the first person, and read as the user's own would be."""
    found = _SUBJECT.match(clause)
    if found is None or not (found["name"] or found["role"]):
        return []
    entity = found["name"] or f"my {found['role']}"
    by_role = [name for name, data in introduced.items() if entity in data[NAMES]]
    entity = by_role[0] if len(by_role) == 1 else entity
    if entity not in introduced and entity.casefold() not in known_names:
        return []
    as_own = _in_the_first_person(found["said"])
    subject = entity.replace("my ", "The user's ", 1)
    statements = [each for each in phrases.statements(as_own) if each.attribute not in _ONLY_OF_ONESELF]
    claims = [rules.claim_of(statement, clause, subject) for statement in statements]
    return [replace(claim, entity=entity, data=introduced.get(entity, {})) for claim in claims]


def _in_the_first_person(predicate: str) -> str:
    verb, _, rest = predicate.replace("’", "'").partition(" ")
    return f"I {_FIRST_PERSON.get(verb) or verb.removesuffix('s')} {rest}"
