"""The checkpoints, as deletion and retention need them. The loop knows nothing else of LangGraph."""

from collections.abc import Callable, Sequence
from typing import Protocol

from ..._core.thread_work import ThreadLosses, ThreadOrigin, ThreadWork


class Threads(Protocol):
    """Our checkpoints, as the loop needs them."""

    def holds(self, name: str, messages: Sequence[tuple[str, str]], saver: object = None) -> bool:
        """Whether a thread, of ours or of another saver, has one of these messages, each an id and a text."""

    def with_copies(self, names: Sequence[str]) -> dict[str, str]:
        """Those of the threads that exist, and all copies made of them, each with its original."""

    def names(self) -> list[str]:
        """Those of all threads."""

    def origins(self, names: Sequence[str]) -> list[ThreadOrigin]:
        """For those of the threads that exist, and that this process can read."""

    def apply(self, work: ThreadWork, *, dry_run: bool = False) -> ThreadLosses:
        """Delete and scrub threads, and say what went."""

    def retain(self, count: int | None, since: int | None, *, dry_run: bool) -> int:
        """Drop checkpoints beyond a count or older than a time, and count them. The latest always stays."""


LazyThreads = Callable[[], Threads]
