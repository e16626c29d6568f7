"""What a deletion asks of the checkpoints. It is stored with the deletion, so that a crash can't drop it."""

import json
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from ..._core.traces import Traces


@dataclass
class ThreadWork:
    """Threads to `delete`, and threads to `scrub` of `traces`, each with the ids of the messages to blank in it.

    With `exchanges`, the replies that follow a blanked user message are blanked too, and with `speaker`, all that
    this tool or person said.
    """

    delete: list[str] = field(default_factory=list)
    scrub: dict[str, list[str]] = field(default_factory=dict)
    traces: Traces = field(default_factory=Traces)
    exchanges: bool = False
    speaker: str | None = None

    def encode(self) -> str | None:
        traces = [self.traces.texts, self.traces.values, self.traces.summaries]
        return (
            json.dumps([self.delete, self.scrub, traces, self.exchanges, self.speaker])
            if self.delete or self.scrub
            else None
        )

    @classmethod
    def decode(cls, stored: str) -> "ThreadWork":
        delete, scrub, traces, *rest = json.loads(stored)
        return cls(delete, scrub, Traces(*traces), *rest)


class Threads(Protocol):
    """Our checkpoints, as the loop needs them."""

    def holds(self, name: str, messages: Sequence[tuple[str, str]], saver: object = None) -> bool:
        """Whether a thread, of ours or of another saver, has one of these messages, each an id and a text."""

    def with_copies(self, names: Sequence[str]) -> dict[str, str]:
        """Those of the threads that exist, and all copies made of them, each with its original."""

    def apply(self, work: ThreadWork) -> Counter[str]: ...

    def retain(self, count: int | None, since: int | None, *, dry_run: bool) -> int:
        """Drop checkpoints beyond a count or older than a time, and count them. The latest always stays."""


LazyThreads = Callable[[], Threads]
