import pytest

from langmem_plus import Policy
from langmem_plus._loop.backoff import Backoff
from langmem_plus._models.failures import Failure, FailureKind

BACKOFF = Backoff(policy=Policy(retry_delay=5, max_retry_delay=300))


@pytest.mark.parametrize(
    ("failures", "cause", "least", "most"),
    [
        (1, None, 5, 10),
        (3, None, 20, 40),
        (100_000, None, 150, 300),
        (1, Failure(FailureKind.PASSING, retry_after=900), 900, 900),
        (3, Failure(FailureKind.PASSING, retry_after=1), 20, 40),
        (1, Failure(FailureKind.PASSING, retry_after=1e12), 3600, 3600),
        (1, Failure(FailureKind.CREDENTIALS), 150, 300),
    ],
)
def test_the_pause_keeps_within_its_bounds(failures, cause, least, most):
    assert all(least <= BACKOFF.pause(failures, cause) <= most for _ in range(100))


def test_pauses_are_jittered():
    assert len({BACKOFF.pause(1) for _ in range(10)}) > 1


def test_a_policy_of_no_delay_still_pauses():
    assert Backoff(policy=Policy(retry_delay=0, max_retry_delay=0)).pause(1) > 0
