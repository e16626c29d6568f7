"""Holding Python's garbage collector back while many objects are made at once."""

import gc
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_pausing: set[int] = set()  # The threads that have turned the collector off, and are to turn it on again.


@contextmanager
def collector_paused() -> Iterator[None]:
    """For a few milliseconds of work that waits for nothing. A collector that was off stays off.

    The collector runs by the count of new objects. Those that outlive a few runs count as old, and enough old ones
    make it scan the whole process. A long thread's messages, read anew for each turn, would do that every few turns.
    """
    if not gc.isenabled():
        yield
        return
    _pausing.add(threading.get_ident())
    try:
        gc.disable()
        yield
    finally:
        gc.enable()
        _pausing.discard(threading.get_ident())


def _resume_in_child() -> None:
    """The thread that was to turn it on again does not survive a fork."""
    if _pausing:
        _pausing.clear()
        gc.enable()


if hasattr(os, "register_at_fork"):  # Windows has no fork.
    os.register_at_fork(after_in_child=_resume_in_child)
