"""Keeping a superseded or retracted fact from coming back through a message or a summary that still says it."""

from ..._core.rows import RecordRow
from ..._core.terms import terms
from ..._db import records
from ..._db.base import Tx


class Outdated:
    def __init__(self, tx: Tx, scope: int) -> None:
        ended = records.facts_in(tx, scope, ("superseded", "retracted", "disputed"))
        self.disputed = [fact for fact in ended if fact.state == "disputed"]
        citations = records.citations_of(tx, [fact.seq for fact in ended]) if ended else []
        self._messages = {citation.episode for citation in citations}
        sessions: dict[int, set[str | None]] = {fact.seq: set() for fact in ended}
        for citation in citations:
            sessions[citation.record].add(citation.session)
        self._values = [(set(terms(fact.value or fact.text)), fact.valid_to, sessions[fact.seq]) for fact in ended]

    def covers(self, row: RecordRow, text: str) -> bool:
        """Whether the text is a source of an ended fact, or names its value in its time or in one of its sessions."""
        if row.seq in self._messages:
            return True
        said = set(terms(text)) if self._values else set()
        return any(
            value and value <= said and (until is None or row.at <= until or row.session in sessions)
            for value, until, sessions in self._values
        )
