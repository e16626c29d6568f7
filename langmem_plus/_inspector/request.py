"""The fields of a request, checked as they are read."""

from dataclasses import dataclass
from functools import cache
from typing import Any

from .._attached import Operator
from .._core import checks
from .._core import labels as names
from .._core.display import as_json
from .._core.errors import InputError
from .._core.page import Page
from .._core.records import Record

PAGE_SIZE = 50


@dataclass(frozen=True)
class Request:
    fields: dict[str, Any]

    def required(self, name: str) -> Any:
        if name not in self.fields:
            raise InputError(f"The request needs the field {name!r}.")
        return self.fields[name]

    def name(self, field: str) -> str:
        """An id, or a session's name."""
        return names.name(self.required(field), field)

    def optional_name(self, field: str) -> str | None:
        return self.name(field) if self.fields.get(field) else None

    @property
    def typed(self) -> str:
        """What is in the list's search box."""
        return str(self.fields.get("filter") or "")

    def page(self, size: int = PAGE_SIZE) -> Page:
        return Page(limit=size, offset=checks.count(self.fields.get("offset", 0), "offset"))


class ScopeCall:
    """One request about a scope."""

    def __init__(self, operator: Operator, request: Request) -> None:
        self.operator = operator
        self.use_cases = operator.use_cases
        self.request = request
        self.labels = names.as_labels(request.required("scope"))
        self.scope = operator.memory.scope(*self.labels)
        self._challenged_ids = cache(self.use_cases.lists.challenged_ids)

    def _marked(self, record: Record) -> dict[str, Any]:
        """As JSON that also says whether another value disputes it."""
        fields: dict[str, Any] = as_json(record)
        return fields | {"is_disputed": record.id in self._challenged_ids(record.scope)}
