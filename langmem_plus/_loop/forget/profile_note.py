"""The scope's profile note: one summary, of no session, into which old sessions' summaries are folded.

Its sources hold each session's line, so a session can be taken out of it again.
"""

from collections.abc import Container, Sequence

from ..._core.records import trust
from ..._core.rows import Link, Row, record_id
from ..._core.text import clip, one_line
from ..._core.times import moment
from ..._core.traces import Traces
from ..._db import records
from ..._db.base import Tx
from ..._db.scopes import Head
from ..engine import store

_LINE_CHARS = 240
_LINES = 40


def fold(tx: Tx, head: Head, summaries: Sequence[Row]) -> None:
    note, links = _read(tx, head)
    folded = {row.session for row in summaries}
    new = [
        Link(0, None, clip(one_line(row.text), _LINE_CHARS), row.source, None, row.session, None, row.at, "folded")
        for row in summaries
    ]
    _write(tx, head, note, [*(link for link in links if link.session not in folded), *new])


def forget(tx: Tx, head: Head, sessions: Container[str | None], traces: Traces) -> None:
    note, links = _read(tx, head)
    left = [link for link in links if link.session not in sessions and not traces.names_value(link.quote)]
    if left != links:
        _write(tx, head, note, left)


def _read(tx: Tx, head: Head) -> tuple[Row | None, list[Link]]:
    note = next((row for row in records.summaries(tx, head.id) if row.session is None), None)
    return note, records.links_of(tx, [note.seq]) if note else []


def _write(tx: Tx, head: Head, old: Row | None, links: list[Link]) -> None:
    """The caller raises the scope's epoch."""
    if old:
        records.delete(tx, head, [old.seq])
    if links := sorted(links, key=lambda link: link.at)[-_LINES:]:
        text = "\n".join(f"{moment(link.at):%Y-%m-%d}: {link.quote}" for link in links)
        source = min((link.source for link in links), key=trust)
        note = store(tx, head, Row(old.id if old else record_id(), head.id, "summary", text, source, links[-1].at))
        records.add_links(tx, (link._replace(record=note.seq) for link in links))
