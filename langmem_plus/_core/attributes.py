"""What is known about common attributes, so that all extractors and direct writes file them alike."""

import re
from typing import NamedTuple

from .terms import terms

CATEGORIES = ("identity", "style", "health", "preference", "relationship", "work", "plan", "other")
STANDING = ("identity", "style")  # These go into every brief.
LASTING = ("identity", "health")  # These don't fade.
OPPOSITES = {"likes": "dislikes", "dislikes": "likes"}


class Attribute(NamedTuple):
    category: str
    single: bool
    importance: float
    aliases: str = ""


KNOWN = {
    "name": Attribute("identity", True, 0.9, "first_name full_name"),
    "nickname": Attribute("identity", True, 0.9, "preferred_name"),
    "pronouns": Attribute("identity", True, 0.9),
    "location": Attribute(
        "identity", True, 0.7, "city home home_city lives_in residence current_city current_location"
    ),
    "origin": Attribute("other", True, 0.5, "hometown"),
    "employer": Attribute("identity", True, 0.7, "company works_at workplace"),
    "occupation": Attribute("identity", True, 0.7, "job job_title profession role"),
    "timezone": Attribute("identity", True, 0.6, "time_zone"),
    "age": Attribute("other", True, 0.5),
    "birthday": Attribute("other", True, 0.8, "date_of_birth"),
    "speaks": Attribute("other", False, 0.6, "languages"),
    "diet": Attribute("health", True, 0.8, "dietary_preference"),
    "allergy": Attribute("health", False, 1.0, "allergies allergic_to food_allergy"),
    "avoids": Attribute("health", False, 0.8, "dietary_restriction restriction intolerance"),
    "condition": Attribute("health", False, 0.9, "medical_condition health_condition"),
    "likes": Attribute("preference", False, 0.5, "like loves enjoys prefers hobby hobbies interest interests"),
    "dislikes": Attribute("preference", False, 0.5, "dislike hates"),
    "uses": Attribute("work", False, 0.5, "tool tools"),
    "has": Attribute("relationship", False, 0.6, "pet pets"),
    "children": Attribute("relationship", True, 0.6, "number_of_children"),
    "answer_language": Attribute("style", True, 0.9, "response_language preferred_language"),
    "answer_length": Attribute("style", True, 0.8, "response_length"),
    "answer_style": Attribute("style", False, 0.8, "response_style"),
}
_CANONICAL = {alias: name for name, known in KNOWN.items() for alias in known.aliases.split()}
_NEGATION = re.compile(r"\b(?:not|no|never|cannot|without|nor)\b|n['’]t\b", re.IGNORECASE)
_FILLER = frozenset(terms("user really actually currently"))


def canonical(attribute: str) -> str:
    name = "_".join(
        re.findall(
            r"\w+", attribute.casefold().replace("'s", "").replace("favourite", "favorite").replace("colour", "color")
        )
    )
    return _CANONICAL.get(name, name)


def is_negated(text: str) -> bool:
    return _NEGATION.search(text) is not None


def gist(text: str) -> tuple[str, ...]:
    """What two wordings of one statement have in common. Order counts: "tea over coffee" is not its reverse."""
    kept = [term for term in terms(text) if term not in _FILLER]
    contrasts = re.findall(r"\b(?:before|after|above|below|over|under|on|off|up|down)\b", text.lower())
    return (*(kept or [text.casefold()]), *contrasts, *(["not"] if is_negated(text) else []))
