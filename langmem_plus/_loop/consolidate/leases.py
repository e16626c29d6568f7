"""Who is at work on a job."""

import os
import socket
import threading
import time

from ..._core.times import SECOND, real_now
from ..._db.jobs import Job


def is_free(job: Job) -> bool:
    """Whether nobody is at work on the job: its lease has run out, or its holder was a process here that has died."""
    if job.owner is None or job.leased_until < real_now():
        return True
    return _has_died(job.owner)


class LeaseWatch:
    """Times another's lease on the monotonic clock, so that a step of the system clock can't prolong a wait for it."""

    def __init__(self) -> None:
        self._leased_until: int | None = None
        self._deadline = 0.0

    def has_run_out(self, job: Job, *, longest: int) -> bool:
        if job.leased_until != self._leased_until:  # It is seen for the first time, or has been renewed.
            self._leased_until = job.leased_until
            self._deadline = time.monotonic() + min(job.leased_until - real_now(), longest) / SECOND
        return time.monotonic() > self._deadline


def this_owner() -> str:
    return f"{socket.gethostname()}:{os.getpid()}:{threading.get_ident()}"


def _has_died(owner: str) -> bool:
    host, pid, _thread = owner.rsplit(":", 2)
    if host != socket.gethostname() or os.name != "posix":
        return False  # There is no way to ask, so the lease must run out.
    try:
        os.kill(int(pid), 0)  # Signal 0 only asks whether the process exists.
    except ProcessLookupError:
        return True
    except PermissionError:  # It does, and is another user's.
        return False
    return False
