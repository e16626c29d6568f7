"""Messages and actions that the application records by hand."""

from collections.abc import Mapping
from dataclasses import dataclass

from langchain_core.messages import BaseMessage

from ..._core import metadata as metadata_column
from ..._core.errors import InputError
from ..._core.labels import Labels
from ..._core.metadata import Metadata
from ..._core.policy import Policy
from ..._core.records import Outcome
from ..._core.redact import redact
from ..._core.rows import RecordRow, record_id
from . import messages as reading
from .messages import IncomingMessage
from .write import Batch, Capture


@dataclass(frozen=True, kw_only=True)
class Recorder:
    policy: Policy
    capture: Capture

    def record(
        self,
        labels: Labels,
        messages: object,
        *,
        session: str,
        at: int | None,
        expires_at: int | None,
        metadata: Metadata | None,
    ) -> list[RecordRow]:
        """Capture messages, and return those that were new."""
        of_all = metadata_column.stored(metadata, self.policy)
        incoming = []
        for message in reading.as_messages(messages):
            if read := reading.read_one(message, self.policy):
                read.metadata = self._own_metadata(message, metadata)
                incoming.append(read)
        if not incoming:
            return []
        return self.capture.capture(Batch(labels, session, incoming, at=at, expires_at=expires_at, metadata=of_all))

    def record_action(
        self,
        labels: Labels,
        name: str,
        *,
        session: str,
        outcome: Outcome,
        result: str,
        arguments: object,
        at: int | None,
        metadata: Metadata | None,
    ) -> RecordRow:
        """Capture an action's result, as if a tool had returned it."""
        message = IncomingMessage(
            source="tool",
            text=redact(result, self.policy),
            id=record_id(),
            outcome=outcome,
            data=reading.action(name, arguments, self.policy),
            metadata=metadata_column.stored(metadata, self.policy),
        )
        rows = self.capture.capture(Batch(labels, session, [message], at=at))
        if not rows:
            raise InputError(f"{name!r} is the name of a memory tool, whose results are never captured. Use another.")
        return rows[0]

    def _own_metadata(self, message: BaseMessage, of_all: Metadata | None) -> str | None:
        """What a message has under the key "metadata" is laid over that of the whole call."""
        own = message.additional_kwargs.get("metadata")
        if not isinstance(own, Mapping):
            return None
        return metadata_column.stored({**(of_all or {}), **own}, self.policy)
