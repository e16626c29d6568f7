"""What the loop asks of an extractor. It knows nothing else of how meaning is read."""

from typing import NamedTuple, Protocol

from .._core.rows import Claim


class FirstLook(NamedTuple):
    """What a user's message seems to say, before its session is consolidated."""

    claims: list[Claim]
    asks_to_remember: bool  # It asks to remember something, or plainly corrects something about the user.
    urgent: bool  # That, or one of its claims changes a fact. It should count from the next turn on.
    may_correct: bool  # It amends something, which may as well be the task at hand as a fact.


class Extractor(Protocol):
    @property
    def uses_model(self) -> bool:
        """Whether consolidating a session is slow and costs money."""

    def first_look(self, text: str) -> FirstLook:
        """Quick enough for the request path and for use inside a transaction: it calls no model."""

    def supports(self, text: str, statement: str) -> bool:
        """Whether the text says most of what the statement does, and all of its figures. It calls no model."""
