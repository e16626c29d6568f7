"""Conversations that took place outside a graph: handed over as they happen, or imported from a log."""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from .._core.errors import InputError
from .._core.imported import Imported
from .._core.labels import Labels
from .._core.policy import Policy
from .._db import records, scopes
from .._db.base import Database, Tx
from .._extraction.base import Extractor
from .._loop.capture.write import Batch, Capture
from .._loop.wakeup import Wakeup
from .chat_reader import Chat, ChatReader
from .dates import Dates
from .formats.common import unknown_format

_FRAMING_CHARS = 80  # About what the extraction prompt adds to each message.


@dataclass(frozen=True, kw_only=True)
class ChatImporter:
    """Captures whole chat logs."""

    db: Database
    policy: Policy
    wakeup: Wakeup
    extractor: Extractor
    capture: Capture

    def import_chats(
        self, labels: Labels, source: Any, *, user: str | None, use_model: bool, day_first: bool | None, dry_run: bool
    ) -> Imported:
        """Read the source to check all of it and count, and then again to write it in one transaction."""
        if use_model and not self.extractor.uses_model:
            raise InputError("Extraction by a model was asked for, but this Memory has no model=.")
        reader = ChatReader(source, self.policy, Dates(day_first), user)
        sessions, sizes, read = self._survey(reader)
        if reader.narrow_to_one_user():
            sessions, sizes, read = self._survey(reader)
        skipped = dict(+reader.skipped)
        if not any(sizes.values()):
            reasons = "".join(f" Skipped, {reason}: {number}." for reason, number in skipped.items())
            raise unknown_format(f"No messages were found.{reasons}")
        reader.end_first_pass()

        added = 0
        with self.db.read() if dry_run else self.db.write() as tx:
            for chat in reader.chats():  # In a dry run too: only now is a date with an open order refused.
                if not dry_run:
                    batch = Batch(labels, sessions.name_of(tx, labels, chat), chat.messages, use_model=use_model)
                    added += len(self.capture.write(tx, batch))
        self.wakeup.records_changed()
        model_calls = sum(map(self._model_calls, sizes.values())) if use_model else 0
        return Imported(scope=labels, read=read, added=added, model_calls=model_calls, skipped=skipped)

    def _survey(self, reader: ChatReader) -> "_Survey":
        sessions = _Sessions()
        sizes = Counter[tuple[str, int | None]]()
        read = 0
        for chat in reader.chats():
            sessions.note(chat)
            sizes[chat.session, chat.unnamed] += self._size(chat)
            read += sum(bool(message.text) for message in chat.messages)
        return _Survey(sessions, sizes, read)

    def _size(self, chat: Chat) -> int:
        """About how many characters of it an extraction model would read."""
        return sum(min(len(message.text), self.policy.chunk_chars) + _FRAMING_CHARS for message in chat.messages)

    def _model_calls(self, session_size: int) -> int:
        return min(math.ceil(session_size / self.policy.chunk_chars), self.policy.max_calls_per_job)


@dataclass
class _Sessions:
    """Keeps chats without ids apart. Their names are made from how they begin, which two of them can share."""

    digests: defaultdict[int, set[str]] = field(default_factory=lambda: defaultdict(set))
    chosen: dict[int, str] = field(default_factory=dict)

    def note(self, chat: Chat) -> None:
        if chat.unnamed is not None:
            self.digests[chat.unnamed].update(message.digest for message in chat.messages if message.text)

    def name_of(self, tx: Tx, labels: Labels, chat: Chat) -> str:
        if chat.unnamed is None:
            return chat.session
        if chat.unnamed not in self.chosen:
            name, number = chat.session, 1
            while _holds_another_chat(tx, labels, name, self.digests[chat.unnamed]):
                number += 1
                name = f"{chat.session}-{number}"
            self.chosen[chat.unnamed] = name
        return self.chosen[chat.unnamed]


class _Survey(NamedTuple):
    sessions: _Sessions
    sizes: Counter[tuple[str, int | None]]  # Of each chat, by its `session` and `unnamed`.
    read: int


def _holds_another_chat(tx: Tx, labels: Labels, session: str, incoming: set[str]) -> bool:
    """The same chat may have grown, or lost messages to a deletion. Only another differs in both directions."""
    scope = scopes.find(tx, labels)
    if scope is None:
        return False
    stored = {digest for digest, _ in records.digests(tx, scope.id, session)}
    return bool(stored - incoming) and bool(incoming - stored)
