"""A gate that lets a fork through only while no SQLite connection is open.

SQLite keeps a process-wide table of the file locks it holds. A child would inherit the table but not the locks, and
could then corrupt the file, even through new connections.
"""

import os
import threading
import time
import weakref
from typing import Protocol

_POLL_SECONDS = 0.001


class _Pool(Protocol):
    def before_fork(self) -> None: ...
    def after_fork(self) -> None: ...


class _Gate:
    """Every transaction passes here, so it takes no lock: it signs in, and then looks whether a fork is waiting."""

    def __init__(self) -> None:
        self._pools: weakref.WeakSet[_Pool] = weakref.WeakSet()
        # Lists serve as counters, because `append` and `remove` are atomic.
        self._threads_inside: list[int] = []  # A thread is here once for each time that it has entered.
        self._waiting_forks: list[None] = []
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(
                before=self._wait_until_empty, after_in_parent=self._waiting_forks.pop, after_in_child=self._reset
            )

    def watch(self, pool: _Pool) -> None:
        """Have a pool close its connections before every fork."""
        with self:
            self._pools.add(pool)

    def enter(self) -> None:
        this_thread = threading.get_ident()
        self._threads_inside.append(this_thread)
        # A thread that was inside already goes on, since the fork is waiting for it to finish.
        while self._waiting_forks and self._threads_inside.count(this_thread) == 1:
            self._threads_inside.remove(this_thread)
            try:
                time.sleep(_POLL_SECONDS)
            finally:
                self._threads_inside.append(this_thread)

    def leave(self, *_: object) -> None:
        self._threads_inside.remove(threading.get_ident())

    __enter__ = enter
    __exit__ = leave

    def _wait_until_empty(self) -> None:
        self._waiting_forks.append(None)
        while set(self._threads_inside) - {threading.get_ident()}:
            time.sleep(_POLL_SECONDS)
        for pool in list(self._pools):
            pool.before_fork()

    def _reset(self) -> None:
        """In the child, where only the thread that forked lives on."""
        this_thread = threading.get_ident()
        self._waiting_forks.clear()
        self._threads_inside[:] = [thread for thread in self._threads_inside if thread == this_thread]
        for pool in self._pools:
            pool.after_fork()


forks = _Gate()
