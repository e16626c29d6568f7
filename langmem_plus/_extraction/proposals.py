"""Turning the facts in a model's reply into proposals. Only their form is checked here."""

import json
import re
from collections.abc import Sequence
from datetime import date, datetime, time, tzinfo
from typing import Any

from dateutil.relativedelta import relativedelta
from pydantic import BaseModel, ValidationError

from .._core.attributes import CATEGORIES, KNOWN, OF_THE_WORK, canonical
from .._core.entities import NAMES
from .._core.errors import InputError
from .._core.rows import Claim
from .._core.text import clean, clip
from .._core.times import micros
from .base import Proposal
from .prompt import Material
from .schema import ORDERS, SAID, TypedFact

_MATTERS_CHARS = 200
_MONTH = re.compile(r"\d{4}-\d\d")  # For "in June", models give no day.
_MAY_BE_SEVERAL = ("employer", "occupation", "diet")


class ProposalReader:
    """Reads proposed facts, with the application's own types and its profile."""

    def __init__(self, schemas: Sequence[type[BaseModel]], profile: type[BaseModel] | None) -> None:
        self.types = [*schemas, profile] if profile else list(schemas)
        if not all(isinstance(schema, type) and issubclass(schema, BaseModel) for schema in self.types):
            raise InputError("schemas= takes a list of pydantic model classes, and profile= takes one.")
        self._by_name = {schema.__name__: schema for schema in self.types}
        self._profile = profile

    def read(self, item: object, material: Material) -> list[Proposal]:
        """The proposals in one item of the reply's list. Raises ValueError or TypeError if it is malformed."""
        fact = _validated(item)
        said = fact.said if fact.said in SAID else ""
        order = fact.order if fact.order in ORDERS else ""
        return [Proposal(claim, said, order, fact.context_quote) for claim in self._claims(fact, material)]

    def _claims(self, proposal: TypedFact, material: Material) -> list[Claim]:
        schema = self._by_name.get(proposal.type)
        if schema is None:
            return [_claim(proposal, material, data={})]
        fields = json.loads(proposal.fields) if isinstance(proposal.fields, str) else proposal.fields
        if schema is self._profile:
            return _profile_claims(proposal, material, _valid_fields(schema, dict(fields)))
        data = {"type": proposal.type, "fields": schema.model_validate(fields).model_dump(mode="json")}
        proposal.attribute = proposal.attribute or proposal.type
        return [_claim(proposal, material, data=data)]


def _validated(item: object) -> TypedFact:
    if not isinstance(item, dict):
        raise TypeError("a fact must be an object")
    # A null is read as a field left out.
    given = {key: clean(value) if isinstance(value, str) else value for key, value in item.items() if value is not None}
    return TypedFact.model_validate(given)


def _claim(proposal: TypedFact, material: Material, *, data: dict[str, Any]) -> Claim:
    attribute = canonical(proposal.attribute)
    category = proposal.category if proposal.category in CATEGORIES else "other"
    single = proposal.single
    usual = None if category in OF_THE_WORK else KNOWN.get(attribute)
    if usual:  # Common attributes are filed alike, whatever the model says.
        category = usual.category
        single = usual.single and not _is_one_more(proposal, attribute, material)
    target = material.known_id(proposal.known)
    corrects = proposal.action in ("replace", "retract")
    if names := [name.strip() for name in re.split("[,，、]", proposal.also_called) if name.strip()]:
        data = data | {NAMES: names}
    since, until, due = _times(proposal, category, material)
    return Claim(
        text=proposal.text.strip(),
        quote=proposal.quote.strip(),
        attribute=attribute or None,
        value=proposal.value.strip() or None,
        entity=proposal.entity,
        category=category,
        single=single,
        confidence=proposal.confidence,
        importance=min(max(proposal.importance, 0), 1),
        matters=clip(proposal.matters.strip(), _MATTERS_CHARS) or None,
        retracts=proposal.action == "retract",
        correction=corrects,
        valid_from=since,
        valid_until=until,
        due=due,
        replaces=target if corrects else None,
        same_as=target if proposal.action == "confirm" else None,
        message=material.message_seq(proposal.message),
        data=data,
    )


def _is_one_more(proposal: TypedFact, attribute: str, material: Material) -> bool:
    """Whether the model means a second job or diet, and not another in place of the first."""
    says_values_add_up = bool(proposal.said) and "single" in proposal.model_fields_set and not proposal.single
    knows_the_first = any(fact.attribute == attribute for fact in material.known)
    return attribute in _MAY_BE_SEVERAL and proposal.action == "add" and says_values_add_up and knows_the_first


def _profile_claims(proposal: TypedFact, material: Material, fields: dict[str, Any]) -> list[Claim]:
    """A profile is filled in value by value, so that each has its own history and sources."""
    claims = []
    for name, given in fields.items():
        is_list = isinstance(given, list)
        label = name.replace("_", " ").capitalize()
        for value in given if is_list else [given]:
            changes = {"attribute": name, "value": str(value), "text": f"{label}: {value}", "single": not is_list}
            data = {"profile": True, "fields": {name: [value] if is_list else value}}
            claims.append(_claim(proposal.model_copy(update=changes), material, data=data))
    return claims


def _valid_fields(profile: type[BaseModel], fields: dict[str, Any]) -> dict[str, Any]:
    """The profile's fields among these. One quote gives only some of them, so missing ones are no fault."""
    given = {name: value for name, value in fields.items() if name in profile.model_fields and value is not None}
    try:
        profile.model_validate(given)
    except ValidationError as error:
        if any(problem["type"] != "missing" for problem in error.errors()):
            raise
    return given


def _times(proposal: TypedFact, category: str, material: Material) -> tuple[int | None, int | None, int | None]:
    """When the fact begins to hold, when it ends, and when it is due."""
    zone = material.zone
    since = _start(proposal.since, zone)
    if category == "plan":  # A plan holds from when it is made. Dates that lie ahead are those of the event.
        is_ahead = since is not None and since > material.messages[-1].at
        last_day = proposal.due or proposal.until or (proposal.since if is_ahead else "")
        return None if is_ahead else since, None, _end(last_day, zone)
    until = _end(proposal.until, zone)
    if since and until and until <= since:
        until = None
    return since, until, _end(proposal.due, zone)


def _start(day: str, zone: tzinfo | None) -> int | None:
    return _midnight(day, zone, relativedelta())


def _end(day: str, zone: tzinfo | None) -> int | None:
    return _midnight(day, zone, relativedelta(months=1) if _MONTH.fullmatch(day) else relativedelta(days=1))


def _midnight(day: str, zone: tzinfo | None, later: relativedelta) -> int | None:
    """The start of a day or a month where the user is, or None if it is neither."""
    first_day = f"{day}-01" if _MONTH.fullmatch(day) else day[:10]
    try:
        return micros(datetime.combine(date.fromisoformat(first_day) + later, time(), zone))
    except (ValueError, OverflowError):
        return None
