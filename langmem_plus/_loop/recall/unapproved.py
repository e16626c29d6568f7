"""Keeping an order that has not been approved from reaching a model through the conversation in which it was given."""

from itertools import takewhile

from ..._core.rows import RecordRow
from ..._db import records
from ..._db.base import Tx

_LONGEST_EXCHANGE = 50


class Unapproved:
    """The records that could restate a pending or rejected order, in any words or language."""

    def __init__(self, tx: Tx, scope_id: int, held: list[RecordRow]) -> None:
        self._messages: set[int] = set()
        self._sessions: set[str] = set()
        facts = [record.seq for record in held if record.kind == "fact"]
        for citation in records.citations_of(tx, facts) if facts else ():
            if citation.session is None or citation.episode is None:
                continue
            following = records.episodes_after(tx, scope_id, citation.session, citation.episode, _LONGEST_EXCHANGE)
            replies = takewhile(lambda message: message.source != "user", following)
            self._messages.update([citation.episode, *(reply.seq for reply in replies)])
            self._sessions.add(citation.session)

    def __len__(self) -> int:
        return len(self._messages) + len(self._sessions)

    def __contains__(self, row: RecordRow) -> bool:
        """The order's message, the replies to it, its session's summary, and the note that folds summaries."""
        if row.kind == "summary" and self._sessions:
            return row.session is None or row.session in self._sessions
        return row.seq in self._messages
