"""Adding rows to a thread, unless they descend from a thread that was deleted."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from langgraph.checkpoint.serde.base import SerializerProtocol

from ..._core.trouble import log
from ..._db import checkpoints
from ..._db.base import Database, Tx
from ..._db.checkpoints import Rows, Thread
from .codec import ThreadCodec
from .known import ThreadCache, cache_key


@dataclass(kw_only=True, slots=True)
class ThreadWrite:
    """One checkpoint, or one task's pending writes, on its way into a thread together with its new messages."""

    db: Database
    cache: ThreadCache
    serde: SerializerProtocol
    thread_name: str
    ns: str
    ancestor_ids: Sequence[str | None]  # The checkpoints that the rows follow from.
    encode: Callable[[ThreadCodec], Sequence[Rows]]  # Called again if a first try fails.
    checkpoint_id: str | None = None  # If the rows hold a checkpoint.

    def commit(self) -> None:
        if self.db.is_remote and self._try_in_one_trip():
            return
        codec = self.db.write_together(self._write_under_lock)
        if codec is not None:
            codec.remember(self.checkpoint_id)

    def _try_in_one_trip(self) -> bool:
        """Write on the guess that the thread is as this process last saw it. False if it is not."""
        known = self.cache.get(cache_key(self.thread_name, self.serde))
        if known is None or known.thread.guarded:
            return False
        with known.writing:
            with self.db.read(snapshot=False) as tx:  # A single statement needs no transaction around it.
                codec = ThreadCodec(tx, known.thread, self.serde, self.cache)
                groups = self.encode(codec)
                written = checkpoints.append_if_unchanged(tx, codec.thread, codec.new_messages, groups)
            if written:
                codec.remember(self.checkpoint_id)
        return written

    def _write_under_lock(self, tx: Tx) -> ThreadCodec | None:
        """None if the rows are dropped."""
        thread = checkpoints.find(tx, self.thread_name, lock=True)
        if self._descends_from_deleted(tx, thread):
            if self.checkpoint_id is not None:
                self._drop_checkpoint(tx, thread, self.checkpoint_id)
            return None
        if thread is None:
            thread = checkpoints.create(tx, self.thread_name)
        codec = ThreadCodec(tx, thread, self.serde, self.cache)
        groups = self.encode(codec)
        checkpoints.insert(tx, "messages", thread.id, codec.new_messages)
        for group in groups:
            checkpoints.insert(tx, group.table, thread.id, group.rows, replace=group.replace)
        return codec

    def _descends_from_deleted(self, tx: Tx, thread: Thread | None) -> bool:
        """True for the writes of a run that was under way when its thread was deleted."""
        if thread is not None and not thread.guarded:
            return False
        ancestor_ids = list(filter(None, self.ancestor_ids))
        if not ancestor_ids:
            return False
        marks = checkpoints.dead(tx, self.thread_name)
        for ancestor_id in ancestor_ids:
            if not any(mark.covers(ancestor_id) for mark in marks):
                continue
            # An id may fall under a mark and yet be of the thread that now has the name.
            if thread is None or not checkpoints.exists(tx, thread.id, ancestor_id):
                return True
        return False

    def _drop_checkpoint(self, tx: Tx, thread: Thread | None, checkpoint_id: str) -> None:
        """Mark it, so that its descendants are dropped too, and remove the pending writes that came before it."""
        log.info("Dropped a late checkpoint of the deleted thread %r.", self.thread_name)
        checkpoints.mark_dead(tx, self.thread_name, checkpoint_id, exact=True)
        if thread is None:
            return
        if checkpoints.get(tx, thread.id, checkpoints.ROOT_NS, None) is None:  # Only those writes made the thread.
            checkpoints.delete(tx, thread)
        else:
            checkpoints.delete_checkpoints(tx, thread.id, [(self.ns, checkpoint_id)])
