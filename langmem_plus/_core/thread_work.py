"""What a deletion asks of the checkpoints. It is stored with the deletion, so that a crash can't drop it."""

from dataclasses import dataclass, field

from .deleted_text import DeletedText


@dataclass(frozen=True, kw_only=True)
class ThreadWork:
    """Threads to `delete`, and threads to `scrub` of `deleted_text`, each with the ids of the messages to blank in it.

    With `exchanges`, the replies that follow a blanked user message are blanked too, and with `speaker`, all that
    this tool or person said.
    """

    delete: list[str] = field(default_factory=list)
    scrub: dict[str, list[str]] = field(default_factory=dict)
    deleted_text: DeletedText = field(default_factory=DeletedText)
    exchanges: bool = False
    speaker: str | None = None

    @property
    def is_empty(self) -> bool:
        return not self.delete and not self.scrub
