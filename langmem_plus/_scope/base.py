"""What all parts of `Scope` share: its state, and the checks of common arguments."""

from collections.abc import Sequence
from datetime import date, timedelta

from .._core import checks
from .._core import labels as names
from .._core.filters import Filter
from .._core.labels import Labels
from .._core.metadata import checked_filter
from .._core.page import Page
from .._core.records import (
    Record,
)
from .._core.rows import RecordRow
from .._use_cases import UseCases

Time = date | str | None
_NAME_CHARS = 200


class ScopeBase:
    def __init__(self, use_cases: UseCases, labels: Labels) -> None:
        self._use_cases = use_cases
        self._labels = labels

    def _expiry(self, ttl: timedelta | None) -> int | None:
        return checks.expiry(ttl, self._use_cases.clock.now())

    def _checked_text(self, text: str, name: str) -> str:
        return checks.text(text, name, self._use_cases.policy.max_message_chars)

    def _filter(self, where: object) -> Filter | None:
        return checked_filter(where, self._use_cases.policy)

    def _page(self, limit: int | None, offset: int, where: object = None) -> Page:
        return Page(
            where=self._filter(where),
            limit=None if limit is None else checks.count(limit, "limit"),
            offset=checks.count(offset, "offset"),
        )

    def _published(self, row: RecordRow) -> Record:
        return self._use_cases.audit.published(self._labels, row)


def checked_name(value: object, argument: str) -> str:
    return checks.text(value, argument, _NAME_CHARS)


def optional_name(value: object, argument: str) -> str | None:
    return None if value is None else checked_name(value, argument)


def optional_session(session: object) -> str | None:
    return None if session is None else names.name(session, "session")


def labels_of(scope: object) -> Labels:
    """The labels of a `Scope`, a label, or a sequence of labels."""
    return scope._labels if isinstance(scope, ScopeBase) else names.as_labels(scope)


def listed(shared: Sequence[object]) -> Sequence[object]:
    """A list names several scopes. Anything else, a tuple of labels included, names one."""
    if isinstance(shared, list):
        return shared
    return [shared] if shared else []
