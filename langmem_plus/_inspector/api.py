"""Finding the call that a request to /api/ names."""

from collections.abc import Callable
from typing import Any

from .._attached import Operator
from .._core.errors import NotFoundError
from .changing import Changing
from .explaining import Explaining
from .listing import Listing
from .request import Request, ScopeCall

# Each public method of these classes is the call of the same name.
_CALLS: dict[str, tuple[type[ScopeCall], Callable[[Any], object]]] = {
    name: (group, method)
    for group in (Listing, Explaining, Changing)
    for name, method in vars(group).items()
    if not name.startswith("_")
}


def answer(operator: Operator, name: str, request: Request) -> object:
    """The result of the call at /api/`name`."""
    if name == "scopes":
        return operator.use_cases.lists.scopes(request.typed, request.page())
    if name not in _CALLS:
        raise NotFoundError(f"There is no call {name!r}.")
    group, method = _CALLS[name]
    return method(group(operator, request))
