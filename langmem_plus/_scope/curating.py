"""A person's decisions on facts, and on what waits for approval."""

from .._core.display import Listing
from .._core.metadata import Metadata
from .._core.process import memory_pool
from .._core.records import (
    Conflict,
    Record,
)
from .base import ScopeBase, labels_of


class Curating(ScopeBase):
    """A person's decisions on facts, and on what waits for approval."""

    def history(self, id: str) -> Listing[Record]:
        """Every version of a fact or a message, oldest first.

        Args:
            id: The id of any of its versions.
        """
        return Listing(self._use_cases.audit.history(self._labels, id))

    def update(self, id: str, text: str) -> Record:
        """Make exactly this text a fact's next version, and return it. Only secrets in it are redacted.

        Args:
            id: The id of any of the fact's versions.
            text: The fact, as it should read.
        """
        return self._published(self._use_cases.curation.update(self._labels, id, self._checked_text(text, "text")))

    def pending(self, *, where: Metadata | None = None, limit: int | None = None, offset: int = 0) -> Listing[Record]:
        """What waits for approval, oldest first. No model is given it. `data["hold_reason"]` says why it waits.

        Args:
            where: Only those whose metadata passes this filter, such as {"ticket": "T-1"}.
            limit: The most to return.
            offset: How many to skip first.
        """
        return Listing(self._use_cases.audit.pending(self._labels, self._page(limit, offset, where)))

    def approve(self, id: str, *, into: object = None, text: str | None = None) -> Record:
        """Let a pending record take effect, and return what came of it.

        Args:
            id: An id from `pending()`.
            into: For a lesson, a shared scope or its labels. That gets a copy, which is returned. Read the text first.
            text: For a lesson, a wording to take its place, such as one without the user's details.
        """
        if into is None and text is None:
            return self._published(self._use_cases.curation.approve(self._labels, id))
        shared = None if into is None else labels_of(into)
        text = None if text is None else self._checked_text(text, "text")
        row = self._use_cases.lesson_review.approve(self._labels, id, into=shared, text=text)
        return self._use_cases.audit.published(shared or self._labels, row)

    def reject(self, id: str) -> Record:
        """Turn a pending record down. It stays, as "rejected", until it is forgotten.

        Args:
            id: An id from `pending()`.
        """
        return self._published(self._use_cases.curation.reject(self._labels, id))

    def rollback(self, id: str) -> Record:
        """Undo a fact's last change or, given an ended version, bring that back. Returns the fact that now holds.

        Args:
            id: The id of a current fact, or of the ended version to bring back.
        """
        return self._published(self._use_cases.curation.rollback(self._labels, id))

    def conflicts(self) -> Listing[Conflict]:
        """Open conflicts. Each is put to the agent as a question, until the user's answer or `resolve` settles it."""
        return Listing(self._use_cases.audit.conflicts(self._labels))

    def resolve(self, id: str) -> Record:
        """Settle a conflict, and return the fact that now holds.

        Args:
            id: The id of the fact that is right.
        """
        return self._published(self._use_cases.curation.resolve(self._labels, id))

    def pin(self, id: str, pinned: bool = True) -> Record:
        """Put a fact in every brief and keep it from fading, or keep a summary from being archived.

        Args:
            id: The fact's or summary's id.
            pinned: False takes the pin away.
        """
        return self._published(self._use_cases.curation.pin(self._labels, id, pinned))

    aupdate = memory_pool.twin(update)
    apending = memory_pool.twin(pending)
    aapprove = memory_pool.twin(approve)
    areject = memory_pool.twin(reject)
    ahistory = memory_pool.twin(history)
    arollback = memory_pool.twin(rollback)
    aconflicts = memory_pool.twin(conflicts)
    aresolve = memory_pool.twin(resolve)
    apin = memory_pool.twin(pin)
