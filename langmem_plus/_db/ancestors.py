"""The line of checkpoints that leads to one, and their pending writes, from which a DeltaChannel is replayed."""

from collections.abc import Sequence
from typing import NamedTuple

from .base import Tx
from .checkpoints import Value

# CROSS JOIN keeps SQLite from scanning the thread at each step.
_LINE = """
WITH RECURSIVE line (depth, thread, ns, id, parent, type, body) AS (
    SELECT 1, thread, ns, id, parent, type, body FROM checkpoints WHERE thread = ? AND ns = ? AND id = ?
    UNION ALL
    SELECT line.depth + 1, c.thread, c.ns, c.id, c.parent, c.type, c.body FROM line CROSS JOIN checkpoints c
    WHERE c.thread = line.thread AND c.ns = line.ns AND c.id = line.parent AND line.depth < ?
)
SELECT id, parent, type, body FROM line ORDER BY depth
"""


class Ancestor(NamedTuple):
    id: str
    parent: str | None
    type: str
    body: bytes


def line_from(tx: Tx, thread_id: int, ns: str, checkpoint_id: str, limit: int) -> list[Ancestor]:
    """A checkpoint, its parent, and so on."""
    return list(map(Ancestor._make, tx.all(_LINE, thread_id, ns, checkpoint_id, limit)))


def writes(tx: Tx, thread_id: int, ns: str, checkpoint_ids: Sequence[str], channel: str) -> list[tuple[str, Value]]:
    """The task and value of each write to a channel: by checkpoint as given, then as LangGraph applies them."""
    sql = (
        "SELECT checkpoint, task_path, task, idx, refs, type, body FROM writes "
        "WHERE thread = ? AND ns = ? AND checkpoint IN ?? AND channel = ?"
    )
    position = {checkpoint_id: index for index, checkpoint_id in enumerate(checkpoint_ids)}
    found = tx.all(sql, thread_id, ns, list(checkpoint_ids), channel)
    found.sort(key=lambda row: (position[row[0]], row[1:4]))  # Postgres would sort text by its locale.
    return [(task, Value(refs, kind, body)) for _checkpoint, _path, task, _index, refs, kind, body in found]
