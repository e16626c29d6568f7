"""Messages that a running graph still holds, and would save again after what they say has been deleted."""

from collections.abc import Sequence

from ..._db import checkpoints
from .saver import Checkpointer


def blank_when_saved(checkpointer: Checkpointer, thread_id: str, message_ids: Sequence[str]) -> None:
    """Have these messages stored blank from now on. The thread may not have been saved yet."""
    with checkpointer._db.write() as tx:
        thread = checkpoints.find(tx, thread_id, lock=True) or checkpoints.create(tx, thread_id)
        checkpoints.add_blanked(tx, thread.id, message_ids)
