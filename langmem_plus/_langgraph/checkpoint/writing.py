"""Adding rows to a thread, unless they descend from a thread that was deleted."""

from collections.abc import Callable, Sequence

from langgraph.checkpoint.serde.base import SerializerProtocol

from ..._core.trouble import log
from ..._db import checkpoints
from ..._db.base import Database, Tx
from ..._db.checkpoints import Rows, Thread
from .codec import Cache, Codec

Encode = Callable[[Codec], Sequence[Rows]]


def write(
    db: Database,
    cache: Cache,
    serde: SerializerProtocol,
    name: str,
    ancestors: Sequence[str | None],
    encode: Encode,
    checkpoint: tuple[str, str] | None = None,
) -> None:
    """Store what `encode` gives, with its new messages. `checkpoint` is the namespace and id of one among the rows."""

    def under_lock(tx: Tx) -> Codec | None:
        thread = checkpoints.find(tx, name, lock=True)
        if _is_dead(tx, name, thread, ancestors):
            if checkpoint:
                _refuse(tx, name, thread, *checkpoint)
            return None
        thread = thread or checkpoints.create(tx, name)
        codec = Codec(tx, thread, serde, cache)
        encoded = encode(codec)
        for table, rows, replace in (Rows("messages", codec.new_messages), *encoded):
            checkpoints.insert(tx, table, thread.id, rows, replace=replace)
        return codec

    saved = checkpoint[1] if checkpoint else None
    if db.is_remote and _in_one_trip(db, cache, serde, name, encode, saved):
        return
    if codec := db.write_together(under_lock):
        codec.remember(saved)


def _in_one_trip(
    db: Database, cache: Cache, serde: SerializerProtocol, name: str, encode: Encode, saved: str | None
) -> bool:
    """Write on the guess that the thread is as this process last saw it. False if it is not."""
    known = cache.get((name, id(serde)))
    if known is None or known.thread.guarded:
        return False
    with known.writing:
        with db.read(snapshot=False) as tx:
            codec = Codec(tx, known.thread, serde, cache)
            encoded = encode(codec)
            written = checkpoints.append_if_unchanged(tx, codec.thread, codec.new_messages, encoded)
        if written:
            codec.remember(saved)
    return written


def _is_dead(tx: Tx, name: str, thread: Thread | None, ancestors: Sequence[str | None]) -> bool:
    """Whether a write descends from a deleted thread, as those of a run that was under way at the time do."""
    if (thread and not thread.guarded) or not any(ancestors):
        return False
    dead = checkpoints.dead(tx, name)
    return any(
        any(ancestor == mark if exact else ancestor <= mark for mark, exact in dead)
        and not (thread and checkpoints.exists(tx, thread.id, ancestor))
        for ancestor in ancestors
        if ancestor
    )


def _refuse(tx: Tx, name: str, thread: Thread | None, ns: str, checkpoint: str) -> None:
    log.info("Dropped a late checkpoint of the deleted thread %r.", name)
    checkpoints.mark_dead(tx, name, checkpoint, exact=True)
    if thread and checkpoints.get(tx, thread.id, "", None) is None:  # Only this checkpoint's early writes made it.
        checkpoints.delete(tx, thread)
    elif thread:
        checkpoints.delete_checkpoints(tx, thread.id, [(ns, checkpoint)])
