"""What is known about common attributes, so that all extractors and direct writes file them alike."""

import re
from typing import NamedTuple

from .labels import Labels
from .text import one_line
from .wording import gist as gist
from .wording import is_negated as is_negated

CATEGORIES = ("identity", "style", "health", "preference", "relationship", "work", "decision", "open", "plan", "other")
STANDING = ("identity", "style")  # These go into every brief.
LASTING = ("identity", "health")  # These don't fade.
OF_PEOPLE = ("health", "relationship")
OF_THE_WORK = ("decision", "open")  # What was agreed, and what is left to do.
OPPOSITES = {"likes": "dislikes", "dislikes": "likes"}


class Attribute(NamedTuple):
    category: str
    single: bool  # It holds one value at a time, so a new value replaces the old.
    importance: float
    aliases: str = ""  # Other names for it, with spaces between.


KNOWN = {
    "name": Attribute("identity", single=True, importance=0.9, aliases="first_name full_name"),
    "nickname": Attribute("identity", single=True, importance=0.9, aliases="preferred_name"),
    "pronouns": Attribute("identity", single=True, importance=0.9),
    "location": Attribute(
        "identity",
        single=True,
        importance=0.7,
        aliases="city home home_city lives_in residence current_city current_location",
    ),
    "origin": Attribute("other", single=True, importance=0.5, aliases="hometown"),
    "employer": Attribute("identity", single=True, importance=0.7, aliases="company works_at workplace"),
    "occupation": Attribute("identity", single=True, importance=0.7, aliases="job job_title profession role"),
    "timezone": Attribute("identity", single=True, importance=0.6, aliases="time_zone"),
    "age": Attribute("other", single=True, importance=0.5),
    "birthday": Attribute("other", single=True, importance=0.8, aliases="date_of_birth"),
    "speaks": Attribute("other", single=False, importance=0.6, aliases="languages"),
    "diet": Attribute("health", single=True, importance=0.8, aliases="dietary_preference"),
    "allergy": Attribute("health", single=False, importance=1.0, aliases="allergies allergic_to food_allergy"),
    "avoids": Attribute("health", single=False, importance=0.8, aliases="dietary_restriction restriction intolerance"),
    "condition": Attribute("health", single=False, importance=0.9, aliases="medical_condition health_condition"),
    "injury": Attribute("health", single=False, importance=0.9, aliases="injuries"),
    "likes": Attribute(
        "preference", single=False, importance=0.5, aliases="like loves enjoys prefers hobby hobbies interest interests"
    ),
    "dislikes": Attribute("preference", single=False, importance=0.5, aliases="dislike hates"),
    "uses": Attribute("work", single=False, importance=0.5, aliases="tool tools"),
    "has": Attribute("relationship", single=False, importance=0.6, aliases="pet pets"),
    "children": Attribute("relationship", single=True, importance=0.6, aliases="number_of_children"),
    "answer_language": Attribute("style", single=True, importance=0.9, aliases="response_language preferred_language"),
    "answer_length": Attribute("style", single=True, importance=0.8, aliases="response_length"),
    "answer_style": Attribute("style", single=False, importance=0.8, aliases="response_style"),
}
_FOOD = "food, meals, dinner, lunch, breakfast, snacks, recipes, cooking, restaurants"
_BODY = "workouts, exercise, sport, hikes"
# When each attribute matters, for facts of which no model has said so. A change needs a new `ANALYSER_VERSION`.
_MATTERS = {
    "name": "what to call me, signing a letter",
    "nickname": "what to call me",
    "pronouns": "how to refer to me",
    "location": "where I live, the weather, places nearby",
    "origin": "where I come from, my home town",
    "employer": "where I work, my company",
    "occupation": "my job, my career",
    "timezone": "the local time, scheduling a call",
    "age": "how old I am",
    "birthday": "my birthday, when I was born",
    "speaks": "languages I speak, translating",
    "diet": _FOOD,
    "allergy": _FOOD + ", medicines",
    "avoids": _FOOD + ", drinks",
    "condition": _BODY + ", meals, symptoms, medicines",
    "injury": _BODY,
    "likes": "things the user loves",
    "dislikes": "things the user hates",
    "uses": "my tools, my setup",
    "has": "my pets",
    "children": "my kids, family outings, school",
    "answer_language": "the language of answers",
    "answer_length": "the length of answers",
    "answer_style": "the style of answers",
}
_SHORT_VALUE_WORDS = 2
_CANONICAL = {alias: name for name, known in KNOWN.items() for alias in known.aliases.split()}
_THE_SPEAKER = ("user", "the user", "i", "me", "")


def canonical(attribute: str) -> str:
    """The one snake_case name for an attribute, however it was spelled."""
    spelling = attribute.casefold().replace("'s", "")
    spelling = spelling.replace("favourite", "favorite").replace("colour", "color")
    name = "_".join(re.findall(r"\w+", spelling))
    return _CANONICAL.get(name, name)


def is_mere_taste(attribute: str | None, value: str | None) -> bool:
    """To avoid "gluten" is a matter of diet. To avoid "hotels with loud bars" is not, and says when it matters."""
    return attribute == "avoids" and len((value or "").split()) > _SHORT_VALUE_WORDS


def when_it_matters(attribute: str | None, category: str | None, value: str | None) -> str:
    """A short line on the requests that such a fact bears on, or "" if that is not known."""
    if is_mere_taste(attribute, value):
        return ""
    if category == "decision":
        return "what we decided, the design"
    return _MATTERS.get(attribute or "", _MATTERS["condition"] if category == "health" else "")


def entity_of(entity: str, speaker: str | None, scope: Labels) -> str:
    """Whom a fact is about. "user" is the speaker, who keeps their own name where a scope has several.

    A scope's last label is the user's name if someone speaks under it, or if it is the only one. Otherwise it may as
    well be a project's.
    """
    name = one_line(entity).casefold()
    speakers_name = (speaker or "user").casefold()
    if name in _THE_SPEAKER:
        name = speakers_name
    may_be_the_user = name == speakers_name or len(scope) == 1
    return "user" if may_be_the_user and name == scope[-1].casefold() else name
