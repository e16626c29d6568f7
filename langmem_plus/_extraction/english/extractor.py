"""The English rules as an `Extractor`."""

from .. import guards
from ..base import FirstLook
from . import rules


class BuiltInExtractor:
    uses_model = False

    def supports(self, text: str, statement: str) -> bool:
        return guards.supports(text, statement)

    def first_look(self, text: str) -> FirstLook:
        claims = rules.extract(text)
        return FirstLook(
            claims=claims,
            asks_to_remember=rules.is_urgent(text, []),
            urgent=rules.is_urgent(text, claims),
            may_correct=rules.may_correct(text),
        )
