"""What the memory loop does to our checkpoints: deleting threads, blanking messages, and retention."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from langchain_core.messages import BaseMessage

from ..._core.errors import UnreadableError
from ..._core.policy import Policy
from ..._core.redact import redact
from ..._core.thread_work import ThreadWork
from ..._db import checkpoints
from ..._db.base import Database
from ..._loop.capture.messages import spoken
from .pruning import History
from .saver import Checkpointer
from .scrubbing import scrub_thread

_NO_LIMIT = 2**62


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

    def apply(self, work: ThreadWork) -> Counter[str]:
        removed = Counter[str]()
        for name in (*work.delete, *work.scrub):
            with self._db.write() as tx:
                thread = checkpoints.find(tx, name, lock=True)
                if thread is None:
                    continue
                if name in work.delete:
                    removed.update(threads=1, checkpoints=checkpoints.delete(tx, thread))
                else:
                    removed["messages blanked in checkpoints"] += scrub_thread(tx, thread, self._saver.serde, work)
        return removed

    def retain(self, count: int | None, since: int | None, *, dry_run: bool) -> int:
        with self._db.read(snapshot=False) as tx:
            names = checkpoints.threads_over(tx, count, since)
        return sum(self._prune(name, count or _NO_LIMIT, since, dry_run=dry_run) for name in names)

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
