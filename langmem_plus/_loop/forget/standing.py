"""The facts that outlive a deletion: which sources they keep, and what of their quotes."""

from collections import defaultdict
from collections.abc import Callable, Container

from ..._core.deleted_text import DeletedText
from ..._core.rows import Citation, RecordRow
from ..._core.text import normalise
from ..._db import records
from ..._db.base import Tx
from ..._db.scopes import ScopeRow
from ..indexing import rewrite

_NOT_EVIDENCE = ("rollback", "resolve")  # These citations note a decision about a fact, and don't state it.


def value_of(fact: RecordRow) -> str:
    return fact.value or fact.text


def facts_besides(tx: Tx, scope: ScopeRow, taken: Container[int]) -> list[tuple[RecordRow, list[Citation]]]:
    """Each fact whose `seq` has not been taken, with its citations."""
    facts = {fact.seq: fact for fact in records.facts(tx, scope.id) if fact.seq not in taken}
    citations: dict[int, list[Citation]] = defaultdict(list)
    for citation in records.citations_of(tx, facts):
        citations[citation.record].append(citation)
    return [(facts[seq], cited) for seq, cited in citations.items()]


def is_backed_by(citations: list[Citation]) -> bool:
    """The assistant's question is cited beside its answer, and states nothing without it."""
    return any(citation.extractor not in _NOT_EVIDENCE and citation.source != "assistant" for citation in citations)


def keep_only(tx: Tx, scope: ScopeRow, fact: RecordRow, citations: list[Citation]) -> None:
    records.replace_citations(tx, fact.seq, citations)
    records.update(tx, scope, fact, session=citations[0].session, speaker=citations[0].speaker)


def cut_quotes(
    tx: Tx, scope: ScopeRow, taken: Container[int], deleted: DeletedText, cites: Callable[[Citation], bool]
) -> None:
    """A fact that came from the same message as a forgotten one stays, but must not repeat it."""
    for fact, citations in facts_besides(tx, scope, taken):
        if not any(map(cites, citations)):
            continue
        value = value_of(fact)
        records.replace_citations(tx, fact.seq, [_cut(citation, value, deleted) for citation in citations])
        if deleted.names_value(fact.text) and not deleted.names_value(value):
            rewrite(tx, scope, fact, value)


def _cut(citation: Citation, value: str, deleted: DeletedText) -> Citation:
    quote = _only_value(citation.quote, value) if deleted.found_in(citation.quote) else citation.quote
    return citation._replace(quote=quote, metadata=deleted.without_telling_labels(citation.metadata))


def _only_value(quote: str, value: str) -> str:
    """The value, as the quote spells it."""
    start = quote.lower().find(value.lower())
    if start < 0 or normalise(value) not in normalise(quote):
        return value
    return quote[start : start + len(value)]
