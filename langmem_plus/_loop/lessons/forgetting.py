"""What a requested deletion does to the lessons that drew on what it takes."""

from collections.abc import Callable, Iterable

from ..._core.deleted_text import DeletedText
from ..._core.rows import Citation, RecordRow
from ..._db import records
from ..._db.base import Tx
from .lesson import Lesson


def lessons_that_go(tx: Tx, scope_id: int, is_lost: Callable[[Citation], bool], values: list[str]) -> list[RecordRow]:
    """Those worded from a deleted message, or that name a deleted value. The rest only lose their citations of it."""
    deleted_text = DeletedText(values=values)
    going = []
    for row in records.lessons(tx, scope_id):
        citations = records.citations_of(tx, [row.seq])
        lost = [citation for citation in citations if is_lost(citation) or deleted_text.names_value(citation.quote)]
        if deleted_text.names_value(row.text) or any(citation.session == row.session for citation in lost):
            going.append(row)
        elif lost:
            records.replace_citations(tx, row.seq, [citation for citation in citations if citation not in lost])
    return going


def shared_copies(deleted: Iterable[RecordRow]) -> list[str]:
    """For a receipt. A shared copy is the application's own write, and holds no link to the user that it came from."""
    places = {tuple(labels) for row in deleted if row.kind == "lesson" for labels in Lesson.of(row).shared_into}
    return [
        f"The copy of a lesson that was approved into the scope {labels}. Forget it there." for labels in sorted(places)
    ]
