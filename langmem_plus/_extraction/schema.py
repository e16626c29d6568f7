"""The form in which a model gives its facts. The prompt's list of fields and the JSON schema both come from it."""

from collections.abc import Collection
from typing import Annotated, Any

from pydantic import BaseModel, Field, WithJsonSchema

from .._core.attributes import CATEGORIES, KNOWN

SAID = ("own", "own_document", "other_person", "pasted", "supposed", "denied")
ORDERS = ("no", "rule", "risky")
# A model with a small context is not asked for these, to leave room for the conversation.
DISPENSABLE = ("also_called", "context", "context_quote", "order", "matters", "until", "due")


class ProposedFact(BaseModel, coerce_numbers_to_str=True):
    """The model is asked for every field, but a reply that has only the quote, or another category, is still read."""

    message: int = Field(0, description="the number of the message that states it.")
    quote: str = Field(
        description="the shortest passage of that message that proves it and shows whom it is about, copied exactly."
    )
    said: str = Field(
        "",
        description='how the quote was said. "own": stated as true, in the speaker\'s own words. "own_document": in '
        'their own CV or bio, offered as theirs. "other_person": in their own words, of someone else. Never kept: '
        '"pasted" (an email, page, file or anyone else\'s words), "supposed" (a question, wish, joke or role-play), '
        '"denied" (the message says the opposite of your text).',
        json_schema_extra={"enum": list(SAID)},
    )
    context: int = Field(
        0,
        description='if the quote is a short answer or an assent ("yes, nuts", "let\'s go with that"), the number of '
        'the assistant\'s message that it answers; for "own_document", of the message that offers or asks for '
        "it; otherwise 0.",
    )
    context_quote: str = Field("", description='that question, proposal or offer, copied exactly, or "".')
    entity: str = Field(
        "user",
        description='"user" for the speaker, otherwise the name of the person, project or company that it is about.',
    )
    also_called: str = Field(
        "", description='what else the message calls that entity, with commas between ("my daughter, my kid"), or "".'
    )
    attribute: str = Field(
        "",
        description="a short snake_case name in English. Reuse a known fact's attribute, or one of these, wherever it "
        f"fits: {', '.join(KNOWN)}.",
    )
    value: str = Field("", description="the value alone, in the words of the quote or context_quote.")
    text: str = Field(
        "",
        description="one short sentence that stands alone, in the language of the quote. Keep every qualifier, write "
        "dates in full and other figures and names as they were said, add nothing, and leave out any value "
        "that it replaces.",
    )
    category: str = Field(
        "other",
        description=f'one of {", ".join(CATEGORIES)}. "identity" is who the user is; "style" is how they want to be '
        "answered.",
        json_schema_extra={"enum": list(CATEGORIES)},
    )
    order: str = Field(
        "",
        description='"rule" if it tells the assistant how to answer or work from now on; "risky" if such a rule names '
        'where to send data or money, or waives a check or confirmation; otherwise "no".',
        json_schema_extra={"enum": list(ORDERS)},
    )
    single: bool = Field(
        False,
        description="true if the attribute holds one value at a time, like a home town; false if values add up, like "
        "allergies.",
    )
    confidence: float = Field(
        0.8, ge=0, le=1, description="0.9 or more if stated outright, below 0.7 if hedged or inferred."
    )
    importance: float = Field(
        0.5, allow_inf_nan=False, description="from 0 to 1. Use 0.9 or more only where forgetting could do harm."
    )
    matters: str = Field(
        "",
        description="up to ten single words, in the language of the quote, that a request would use if this fact "
        'should change its answer. For an allergy: "eat, cook, meal, recipe, dinner, lunch, snack, dessert, '
        'restaurant, menu".',
    )
    since: str = Field(
        "",
        description="the day from which it holds or, if retracted, no longer holds. For a change still to come, word "
        "the text as it will be then.",
    )
    until: str = Field(
        "", description="the last day of a temporary state, such as a stay, a cast or a break. Estimate it."
    )
    due: str = Field("", description="the day, or the last day, of a planned event or a deadline.")
    action: str = Field(
        "add",
        description='"add" if new; "confirm" if it repeats a known fact in any words; "replace" if it corrects or '
        'updates a known fact; "retract" if a known fact has ended or is called off. List every known fact that ends.',
        json_schema_extra={"enum": ["add", "confirm", "replace", "retract"]},
    )
    known: int = Field(0, description="the number of that known fact, whose attribute you reuse, or 0.")


class TypedFact(ProposedFact):
    """A fact that may also fill in one of the application's own types."""

    type: str = ""
    # Asked for as a string, because providers' strict modes allow no object with free keys.
    fields: Annotated[str | dict[str, Any], WithJsonSchema({"type": "string"})] = ""


def describe_fields(without: Collection[str] = ()) -> str:
    """The fields as a list for the prompt. Not every way of calling a model shows it the schema."""
    fields = ProposedFact.model_fields.items()
    return "\n".join(f"- {name}: {field.description}" for name, field in fields if name not in without)


def reply_schema(fact: type[ProposedFact], without: Collection[str] = ()) -> dict[str, Any]:
    """The JSON schema of a whole reply, in the small subset that every provider's strict mode accepts."""
    properties = {
        name: {keyword: full[keyword] for keyword in ("type", "enum") if keyword in full}
        for name, full in fact.model_json_schema()["properties"].items()
        if name not in without
    }
    facts = {"type": "array", "items": _closed_object(properties)}
    return {
        "title": "memory_update",
        "description": "The lasting facts in a conversation, and its summary.",
        **_closed_object({"facts": facts, "summary": {"type": "string"}}),
    }


def _closed_object(properties: dict[str, Any]) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}
