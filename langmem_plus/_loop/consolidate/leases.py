"""Who is at work on a job."""

import os
import socket
import threading

from ..._core.times import real_now
from ..._db.jobs import Job


def is_free(job: Job) -> bool:
    """Whether nobody is at work on the job: its lease has run out, or its holder was a process here that has died."""
    if job.owner is None or job.leased_until < real_now():
        return True
    return _has_died(job.owner)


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
