"""What a deletion asks of the checkpoints. It is stored with the deletion, so that a crash can't drop it."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from .deleted_text import DeletedText


class OtherThreads(NamedTuple):
    """The threads that a scope had when a deletion was made, less those that were `searched` then."""

    scope_token: str
    last_session: int  # The id of the newest session of any scope.
    searched: list[str]


@dataclass(frozen=True, kw_only=True)
class ThreadWork:
    """Threads to `delete`, and threads to `scrub` of `deleted_text`, each with the ids of the messages to blank in it.

    With `exchanges`, the replies that follow a blanked user message are blanked too, and with `speaker`, all that
    this tool or person said. The messages that `cut` lists for a thread lose only the sentences that tell.
    `others` are scrubbed too, and are looked up only when their turn comes. In the threads of `found_by_search`, the
    search tool has shown what is deleted. The threads that are `finished` are passed over, even as copies.
    """

    delete: list[str] = field(default_factory=list)
    scrub: dict[str, list[str]] = field(default_factory=dict)
    deleted_text: DeletedText = field(default_factory=DeletedText)
    exchanges: bool = False
    speaker: str | None = None
    cut: dict[str, list[str]] = field(default_factory=dict)
    others: OtherThreads | None = None
    found_by_search: list[str] = field(default_factory=list)
    finished: list[str] = field(default_factory=list)

    @property
    def is_empty(self) -> bool:
        return not (self.delete or self.scrub or self.others)

    def left_in(self, threads: Collection[str]) -> "ThreadWork":
        """What remains once it has been done everywhere but in these threads."""
        return replace(
            self,
            delete=[],
            others=None,
            scrub={name: ids for name, ids in self.scrub.items() if name in threads},
            cut={name: ids for name, ids in self.cut.items() if name in threads},
            finished=sorted({*self.finished, *self.scrub}.difference(threads)),
        )


@dataclass(kw_only=True)
class ThreadLosses:
    """What that work took: counts under the names that a receipt uses, and the text of messages or their sentences."""

    removed: Counter[str] = field(default_factory=Counter)
    passages: list[str] = field(default_factory=list)
    unreadable: list[str] = field(default_factory=list)  # The threads in which it is still to be done.


class ThreadOrigin(NamedTuple):
    """What a thread's checkpoints say of whose it is."""

    name: str
    runs: list[dict[str, str]]  # The values that its first run and its latest were given, by name.
    is_subagents: bool  # Whether a graph that ran inside another had it as its own.
