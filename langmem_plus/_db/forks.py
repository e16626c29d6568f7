"""A gate that lets a fork through only while no SQLite connection is open.

SQLite keeps a process-wide table of the file locks it holds. A child would inherit the table but not the locks, and
could then corrupt the file, even through new connections.
"""

import os
import threading
import time
import weakref
from typing import Protocol


class _Pool(Protocol):
    def before_fork(self) -> None: ...
    def after_fork(self) -> None: ...


class _Gate:
    """Every transaction passes here, so it takes no lock: it signs in, and then looks whether a fork is waiting."""

    def __init__(self) -> None:
        self._pools: weakref.WeakSet[_Pool] = weakref.WeakSet()
        self._inside: list[int] = []
        self._forking: list[None] = []
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(before=self._drain, after_in_parent=self._forking.pop, after_in_child=self._reset)

    def watch(self, pool: _Pool) -> None:
        with self:
            self._pools.add(pool)

    def enter(self) -> None:
        me = threading.get_ident()
        self._inside.append(me)
        while self._forking and self._inside.count(me) == 1:
            self._inside.remove(me)
            try:
                time.sleep(0.001)
            finally:
                self._inside.append(me)

    def leave(self, *_: object) -> None:
        self._inside.remove(threading.get_ident())

    __enter__, __exit__ = enter, leave

    def _drain(self) -> None:
        self._forking.append(None)
        while set(self._inside) - {threading.get_ident()}:
            time.sleep(0.001)
        for pool in list(self._pools):
            pool.before_fork()

    def _reset(self) -> None:
        self._forking.clear()
        self._inside[:] = [each for each in self._inside if each == threading.get_ident()]
        for pool in self._pools:
            pool.after_fork()


forks = _Gate()
