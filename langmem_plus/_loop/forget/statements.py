"""Finding where a fact is said: the messages and sentences that state it."""

from collections.abc import Sequence

from ..._core.deleted_text import DeletedText
from ..._core.rows import RecordRow
from ..._core.terms import mentions
from ..._core.text import normalise, sentences
from ..._db import records
from ..._db.base import Tx
from ..._extraction.base import Extractor
from .standing import value_of

_UNREAD_LIMIT = 5000


def unread_stating(tx: Tx, scope_id: int, facts: Sequence[RecordRow], extractor: Extractor) -> list[RecordRow]:
    """Messages that would bring one of these facts back when their job reads them."""
    unread = records.unconsolidated(tx, scope_id, _UNREAD_LIMIT)
    return [message for message in unread if any(_states(message, fact, extractor) for fact in facts)]


def _states(message: RecordRow, fact: RecordRow, extractor: Extractor) -> bool:
    """Whether a message says this fact, and not just its value in another sense."""
    if not mentions(message.text, value_of(fact)):
        return False
    if extractor.supports(message.text, fact.text):
        return True
    claims = extractor.first_look(message.text).claims
    return any(claim.attribute == fact.attribute and mentions(claim.text, fact.value or "") for claim in claims)


def sentences_stating(text: str, values: Sequence[str], quotes: Sequence[str] = ()) -> list[str]:
    """The sentences that name a value. A quote counts only if it words the value otherwise, as it may run on."""
    deleted = DeletedText(values=list(values))
    found = []
    for quote in quotes:
        if not any(map(deleted.names_value, sentences(quote))):
            found += _sentences_quoted(text, quote)
    return [sentence for sentence in sentences(text) if sentence in found or deleted.names_value(sentence)]


def _sentences_quoted(text: str, quote: str) -> list[str]:
    parts = [normalise(part) for part in sentences(quote)]
    return [sentence for sentence in sentences(text) if any(part in normalise(sentence) for part in parts)]
