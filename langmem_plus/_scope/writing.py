"""Putting messages, actions and facts in."""

from datetime import timedelta
from typing import Any

from .._core import checks
from .._core import labels as names
from .._core import metadata as metadata_column
from .._core.display import Listing
from .._core.metadata import Metadata
from .._core.process import memory_pool
from .._core.records import (
    Record,
)
from .._core.redact import redact_field
from .._core.rows import Citation
from .._core.times import optional_micros
from .base import ScopeBase, Time, checked_name


class Writing(ScopeBase):
    """Putting messages, actions and facts in."""

    def record(
        self,
        messages: Any,
        *,
        session: object,
        at: Time = None,
        ttl: timedelta | None = None,
        metadata: Metadata | None = None,
    ) -> Listing[Record]:
        """Capture messages, and return the episodes that were new.

        Recording a message again changes nothing, and the same id with new text is a new version.

        Args:
            messages: LangChain messages or OpenAI-style dicts. A message's `name` is its speaker.
            session: The name of the conversation that they belong to.
            at: When they were said, if not now. A message can carry its own time under the key "at".
            ttl: Delete them after this long.
            metadata: Labels of your own, as JSON values, which `where=` filters on. Facts and summaries inherit them.
                A message can add its own under the key "metadata".
        """
        rows = self._use_cases.recorder.record(
            self._labels,
            messages,
            session=names.name(session, "session"),
            at=optional_micros(at, "at"),
            expires_at=self._expiry(ttl),
            metadata=metadata,
        )
        return Listing(row.public(self._labels, (row.message_id or "",)) for row in rows)

    def record_action(
        self,
        name: str,
        *,
        session: object,
        success: bool,
        result: str = "",
        arguments: object = None,
        at: Time = None,
        metadata: Metadata | None = None,
    ) -> Record:
        """Note something that was done outside a tool call, and how it went. Tool calls are noted by themselves.

        Args:
            name: What was done, named as a tool would be.
            session: The name of the conversation that it belongs to.
            success: Whether it worked.
            result: Its output, or the error.
            arguments: What it was given, as JSON values.
            at: When it was done, if not now.
            metadata: Labels of your own, as JSON values, which `where=` filters on.
        """
        row = self._use_cases.recorder.record_action(
            self._labels,
            checked_name(name, "name"),
            session=names.name(session, "session"),
            outcome="success" if success else "failure",
            result=self._checked_text(result or "(no output)", "result"),
            arguments=arguments,
            at=optional_micros(at, "at"),
            metadata=metadata,
        )
        return self._published(row)

    def remember(
        self,
        text: str,
        *,
        attribute: str | None = None,
        value: str | None = None,
        entity: str = "user",
        category: str | None = None,
        multiple: bool | None = None,
        confidence: float = 1.0,
        importance: float | None = None,
        pinned: bool = False,
        at: Time = None,
        ttl: timedelta | None = None,
        metadata: Metadata | None = None,
    ) -> Record:
        """Write a fact on the application's authority. It is visible at once.

        Args:
            text: The fact, as a sentence.
            attribute: What it tells, such as "location". A new value of an attribute supersedes the old one.
            value: The attribute's value, such as "Lisbon". The default is read from the text.
            entity: Whom or what it is about.
            category: A group to list it under, such as "preference".
            multiple: Whether the attribute holds several values at once, as allergies and likes do by default.
            confidence: How sure it is, from 0 to 1.
            importance: How much it matters, from 0 to 1. The default depends on the attribute.
            pinned: Put it in every brief, and never let it fade.
            at: When it was said, if not now.
            ttl: Delete it after this long.
            metadata: Labels of your own, as JSON values, which `where=` filters on.
        """
        use_cases = self._use_cases
        if attribute:
            attribute = checked_name(attribute, "attribute")
        text = redact_field(attribute, self._checked_text(text, "text"), use_cases.policy)
        if value:
            value = redact_field(attribute, self._checked_text(value, "value"), use_cases.policy)

        claim = use_cases.direct_writes.describe(text, attribute, value, multiple)
        claim.entity = checked_name(entity, "entity")
        claim.confidence = checks.share(confidence, "confidence")
        claim.pinned = bool(pinned)
        claim.expires_at = self._expiry(ttl)
        if category is not None:
            claim.category = checked_name(category, "category")
        if importance is not None:
            claim.importance = checks.share(importance, "importance")

        said_at = optional_micros(at, "at")
        if said_at is None:
            said_at = use_cases.clock.time_of_write(self._labels)
        citation = Citation.direct(text, said_at, "remember")
        citation = citation._replace(metadata=metadata_column.stored(metadata, use_cases.policy))
        return self._published(use_cases.direct_writes.remember(self._labels, claim, citation))

    arecord = memory_pool.twin(record)
    arecord_action = memory_pool.twin(record_action)
    aremember = memory_pool.twin(remember)
