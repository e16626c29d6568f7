"""What the memory loop does to our checkpoints: deleting threads, blanking messages, and retention."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from langchain_core.messages import BaseMessage

from ..._core.errors import UnreadableError
from ..._core.policy import Policy
from ..._core.redact import redact
from ..._core.thread_work import ThreadLosses, ThreadOrigin, ThreadWork
from ..._core.trouble import log
from ..._db import checkpoints, thread_rows
from ..._db.base import Database
from ..._loop.capture.messages import spoken
from .metadata import is_subagents, run_labels
from .pruning import History
from .saver import Checkpointer
from .scrubbing import Scrub, plan_scrub
from .shapes import load_metadata

_NO_LIMIT = 2**62
_MAX_CLUES = 40  # With more, searching the bytes for each costs as much as reading the threads.
_TRIES_WITHOUT_LOCK = 2


class Upkeep:
    """The loop's `Threads`, which documents each method."""

    def __init__(self, db: Database, saver: Checkpointer, policy: Policy) -> None:
        self._db = db
        self._saver = saver
        self._policy = policy

    def holds(self, name: str, messages: Sequence[tuple[str, str]], saver: Any = None) -> bool:
        saver = self._saver if saver is None else saver
        try:
            checkpoint = saver.get({"configurable": {"thread_id": name}})
        except UnreadableError:
            return False
        # What was recorded had its secrets removed.
        held = ((message.id, redact(spoken(message), self._policy)) for message in _messages_in(checkpoint or {}))
        return not set(messages).isdisjoint(held)

    def with_copies(self, names: Sequence[str]) -> dict[str, str]:
        with self._db.read() as tx:
            originals = {name: name for name in checkpoints.existing(tx, names)}
            generation = {name: name for name in names}  # A deleted thread's copies may still be there.
            while generation:
                copies = checkpoints.copies_of(tx, list(generation))
                generation = {name: generation[source] for name, source in copies if name not in originals}
                originals |= generation
        return originals

    def names(self) -> list[str]:
        with self._db.read(snapshot=False) as tx:
            return checkpoints.names(tx)

    def origins(self, names: Sequence[str]) -> list[ThreadOrigin]:
        found = []
        with self._db.read(snapshot=False) as tx:
            for name in names:
                with suppress(UnreadableError):
                    runs = [
                        load_metadata(self._saver.serde, *stored) for stored in thread_rows.outer_metadata(tx, name)
                    ]
                    found.append(ThreadOrigin(name, list(map(run_labels, runs)), any(map(is_subagents, runs))))
        return found

    def apply(self, work: ThreadWork, *, dry_run: bool = False) -> ThreadLosses:
        losses = ThreadLosses()
        for name in work.delete:
            with self._db.write() as tx:
                if thread := checkpoints.find(tx, name, lock=True):
                    count = thread_rows.count_checkpoints(tx, thread.id) if dry_run else checkpoints.delete(tx, thread)
                    losses.removed.update(threads=1, checkpoints=count)
        for name in self._worth_reading(work):
            try:
                scrub = self._scrub(name, work, dry_run=dry_run)
            except UnreadableError:  # It must not keep the other threads from being scrubbed.
                losses.unreadable.append(name)
                continue
            if scrub:
                losses.removed["messages blanked in checkpoints"] += scrub.blanked_count
                losses.passages += scrub.passages
        return losses

    def _worth_reading(self, work: ThreadWork) -> list[str]:
        """The threads that lose a message, and those of the rest whose bytes show a trace of what is deleted."""
        known = {name for name, ids in work.scrub.items() if ids or work.cut.get(name)}
        clues = work.deleted_text.clues(in_blocks=bool(known))
        if work.speaker is not None or len(clues) > _MAX_CLUES:
            return list(work.scrub)
        with self._db.read(snapshot=False) as tx:
            return sorted(known | thread_rows.holding(tx, list(work.scrub.keys() - known), clues))

    def _scrub(self, name: str, work: ThreadWork, *, dry_run: bool) -> Scrub | None:
        """Other threads' writes wait only while the result is stored, unless this thread keeps changing meanwhile."""
        serde = self._saver.serde
        for _ in range(_TRIES_WITHOUT_LOCK):
            with self._db.read() as tx:
                thread = checkpoints.find(tx, name)
                if thread is None:
                    return None
                as_read = thread_rows.fingerprint(tx, thread)
                scrub = plan_scrub(tx, thread, serde, work)
            if dry_run:
                return scrub
            with self._db.write() as tx:
                thread = checkpoints.find(tx, name, lock=True)
                if thread and thread_rows.fingerprint(tx, thread) == as_read:
                    scrub.store(tx)
                    return scrub
        with self._db.write() as tx:
            thread = checkpoints.find(tx, name, lock=True)
            if thread is None:
                return None
            scrub = plan_scrub(tx, thread, serde, work)
            scrub.store(tx)
            return scrub

    def retain(self, count: int | None, since: int | None, *, dry_run: bool) -> int:
        with self._db.read(snapshot=False) as tx:
            names = checkpoints.threads_over(tx, count, since)
        dropped = 0
        for name in names:
            try:
                dropped += self._prune(name, count or _NO_LIMIT, since, dry_run=dry_run)
            except UnreadableError as error:
                log.warning("Checkpoints were not pruned in thread %r: %s", name, error)
        return dropped

    def _prune(self, name: str, count: int, since: int | None, *, dry_run: bool) -> int:
        with self._db.write() as tx:
            thread = checkpoints.find(tx, name, lock=True)
            if thread is None:
                return 0
            history = History(tx, thread, self._saver.serde)
            kept = history.newest(count, since)
            dropped = len(history.entries) - len(kept)
            if not dry_run:
                history.keep(kept)
        return dropped


def _messages_in(checkpoint: dict[str, Any]) -> Iterator[BaseMessage]:
    for value in checkpoint.get("channel_values", {}).values():
        if isinstance(value, list):
            yield from (item for item in value if isinstance(item, BaseMessage))
