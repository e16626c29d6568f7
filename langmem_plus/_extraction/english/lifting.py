"""Telling whether a clause calls off a standing order: it stops what the order asks for, or asks for the opposite."""

import re

from ..._core.attributes import is_negated
from ..._core.terms import terms
from . import orders

_I = re.IGNORECASE
_STOPS = re.compile(
    r"\W*(?:(?:and|also|please|ok|okay|oh|actually|you can),? )*"
    r"(?:stop (?=\w+ing )|you no longer (?:need|have) to "
    r"|(?:you )?(?:do not|don['’]t|no(?= need))(?: need to| have to)? (?=.* any ?(?:more|longer)\b))(?P<deed>.+)",
    _I,
)
_IN_PLACE_OF = re.compile(r" (?:instead of|rather than) (?P<old>.+)", _I)
# These say how long an order holds, and not what it asks for.
_FRAME = frozenset(terms("always never future going forward please must anymore longer"))
_LEAST_TERMS = 2  # A verb alone may be about anything.


def lifts(clause: str, order: str) -> bool:
    """One that is narrower than the order, such as "stop using emojis in commits", leaves it standing."""
    new = orders.standing_order(clause)
    if is_negated(order):
        return new is not None and not is_negated(new[1]) and _deed(new[1]) == _deed(order)
    unwanted = _unwanted(clause, new[1] if new else "")
    return len(unwanted) >= _LEAST_TERMS and unwanted <= _deed(order)


def _unwanted(clause: str, new_order: str) -> set[str]:
    """What the clause says is not to be done from now on."""
    if stopped := _STOPS.match(clause):
        return _deed(stopped["deed"])
    if replaced := _IN_PLACE_OF.search(new_order):
        verb = [term for term in terms(new_order) if term not in _FRAME][:1]
        return {*verb, *_deed(replaced["old"])}
    return _deed(new_order) if is_negated(new_order) else set()


def _deed(words: str) -> set[str]:
    return set(terms(words)) - _FRAME
