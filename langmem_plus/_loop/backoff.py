"""How long background work pauses after a failure."""

import random
from dataclasses import dataclass

from .._core.policy import Policy
from .._models.failures import Failure, FailureKind

# All times are in seconds.
_SHORTEST_PAUSE = 0.01  # A policy of no delay must not make a busy loop.
_LONGEST_RETRY_AFTER = 3600.0  # One wrong header must not stop the work for days.
_MOST_DOUBLINGS = 40  # Past any cap, and well short of a float's limit.

_chance = random.SystemRandom()  # Neither an application's seed nor a fork puts two processes in step.


@dataclass(frozen=True, kw_only=True)
class Backoff:
    """Pauses that double from `Policy.retry_delay` up to `Policy.max_retry_delay`, with jitter."""

    policy: Policy

    def pause(self, failures: int, cause: Failure | None = None) -> float:
        """The seconds to wait after this many failures in a row. `cause` is the last, if it was a provider's."""
        if cause is None:
            return self._growing(failures)
        if cause.kind is FailureKind.CREDENTIALS:  # Only a person can mend that.
            return self.longest()
        asked_for = min(cause.retry_after or 0, _LONGEST_RETRY_AFTER)
        return max(self._growing(failures), asked_for)

    def longest(self) -> float:
        """The pause for a failure that is unlikely to pass by itself."""
        return self._growing(_MOST_DOUBLINGS)

    def _growing(self, failures: int) -> float:
        first = max(self.policy.retry_delay.total_seconds(), _SHORTEST_PAUSE)
        cap = max(self.policy.max_retry_delay.total_seconds(), _SHORTEST_PAUSE)
        at_most = min(first * 2.0 ** min(failures, _MOST_DOUBLINGS), cap)
        return _chance.uniform(at_most / 2, at_most)
