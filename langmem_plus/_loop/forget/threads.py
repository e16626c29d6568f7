"""The checkpoints, as deletion and retention need them. The loop knows nothing else of LangGraph."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Protocol

from ..._core.thread_work import ThreadWork


class Threads(Protocol):
    """Our checkpoints, as the loop needs them."""

    def holds(self, name: str, messages: Sequence[tuple[str, str]], saver: object = None) -> bool:
        """Whether a thread, of ours or of another saver, has one of these messages, each an id and a text."""

    def with_copies(self, names: Sequence[str]) -> dict[str, str]:
        """Those of the threads that exist, and all copies made of them, each with its original."""

    def apply(self, work: ThreadWork) -> Counter[str]:
        """Delete and scrub threads, and count what went, under the names that a receipt uses."""

    def retain(self, count: int | None, since: int | None, *, dry_run: bool) -> int:
        """Drop checkpoints beyond a count or older than a time, and count them. The latest always stays."""


LazyThreads = Callable[[], Threads]
