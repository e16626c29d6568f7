"""What an embedder's failure says about its provider, and how long to leave the provider alone."""

import time
from http import HTTPStatus

from .._core.errors import ModelError
from .failures import FailureKind, causes, classify, status_of

_SHORT_REST_SECONDS = 5.0
_LONG_REST_SECONDS = 30.0
_LONGEST_REST_SECONDS = 300.0


class RestingError(ModelError):
    """No request was made, since the provider asked for a pause."""


def is_outage(error: ModelError) -> bool:
    """Whether the error alone shows that the texts are not to blame.

    A plain 500 doesn't, nor does an error without a status: local servers and models refuse a text in those ways too.
    """
    kind = classify(error).kind
    if kind is not FailureKind.PASSING:
        return kind is FailureKind.CREDENTIALS
    statuses = {status_of(cause) for cause in causes(error)}
    return _timed_out(error) or bool(statuses - {None, HTTPStatus.INTERNAL_SERVER_ERROR})


class Rest:
    """A time after a failure in which requests do without the embedder."""

    def __init__(self) -> None:
        self._until = 0.0
        self._was_asked_for = False

    @property
    def is_on(self) -> bool:
        return time.monotonic() < self._until

    @property
    def is_asked_for(self) -> bool:
        """Whether the provider named this time, so that background work should keep to it too."""
        return self.is_on and self._was_asked_for

    def begin(self, error: ModelError) -> None:
        failure = classify(error)
        if isinstance(error, RestingError) or failure.kind is FailureKind.LASTING:
            return  # The one is no news, and the other is about one text.
        if failure.retry_after is not None:
            seconds = min(failure.retry_after, _LONGEST_REST_SECONDS)
        elif _timed_out(error) or failure.kind is FailureKind.CREDENTIALS:
            seconds = _LONG_REST_SECONDS
        else:
            seconds = _SHORT_REST_SECONDS
        self._until = time.monotonic() + seconds
        self._was_asked_for = failure.retry_after is not None

    def end(self) -> None:
        self._until = 0.0


def _timed_out(error: ModelError) -> bool:
    return isinstance(error.__cause__, TimeoutError)
