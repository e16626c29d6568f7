"""What a deletion asks of the checkpoints. It is stored with the deletion, so that a crash can't drop it."""

import json
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from ..._core.deleted_text import DeletedText


@dataclass
class ThreadWork:
    """Threads to `delete`, and threads to `scrub` of `traces`, each with the ids of the messages to blank in it.

    With `exchanges`, the replies that follow a blanked user message are blanked too, and with `speaker`, all that
    this tool or person said.
    """

    delete: list[str] = field(default_factory=list)
    scrub: dict[str, list[str]] = field(default_factory=dict)
    deleted_text: DeletedText = field(default_factory=DeletedText)
    exchanges: bool = False
    speaker: str | None = None

    def encode(self) -> str | None:
        deleted_text = [self.deleted_text.texts, self.deleted_text.values, self.deleted_text.summaries]
        return (
            json.dumps([self.delete, self.scrub, deleted_text, self.exchanges, self.speaker])
            if self.delete or self.scrub
            else None
        )

    @classmethod
    def decode(cls, stored: str) -> "ThreadWork":
        delete, scrub, deleted_text, *rest = json.loads(stored)
        return cls(delete, scrub, DeletedText(*deleted_text), *rest)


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
