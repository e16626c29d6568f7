"""A background thread that repeats one step, and backs off when it fails."""

import threading
import time
import weakref
from collections.abc import Callable
from contextlib import suppress

from .._core.errors import LangMemError, ModelError
from .._core.trouble import log

_SHORTEST_RETRY = 0.05
_LONGEST_RETRY = 300.0

Step = Callable[[], float]  # Does a little work, and returns the seconds until it should be called again.


class Lane:
    """It holds the step, a bound method, weakly, and so ends when the Memory is dropped.

    `gather` is the seconds for which it lets more work gather once it is woken. `retry_delay` is the first pause after
    a failure, which then doubles.
    """

    def __init__(self, step: Step, *, gather: float, retry_delay: float) -> None:
        self._step = weakref.WeakMethod(step)
        self._gather = gather
        self._first_retry = min(max(retry_delay, _SHORTEST_RETRY), _LONGEST_RETRY)
        self._backoff = 0.0  # Zero while the step succeeds.
        self._woken = threading.Event()
        self._stopped = threading.Event()
        self._working = threading.Lock()

    def start(self) -> None:
        with suppress(RuntimeError):  # The interpreter is shutting down, and the queue will keep.
            threading.Thread(target=self._run, name="langmem_plus-worker", daemon=True).start()

    def wake(self) -> None:
        self._woken.set()

    def stop(self) -> None:
        self._stopped.set()
        self._woken.set()

    def wait_until_idle(self, deadline: float) -> None:
        """Wait for the step in progress, at most until this `time.monotonic()`."""
        if self._working.acquire(timeout=max(deadline - time.monotonic(), 0)):
            self._working.release()

    def _run(self) -> None:
        pause: float | None = self._gather
        while pause is not None:
            self._sleep(pause)
            self._woken.clear()
            with self._working:
                pause = self._take_step()

    def _sleep(self, seconds: float) -> None:
        if self._backoff:
            self._stopped.wait(seconds)  # New work is no reason to think that the failure has passed.
        elif seconds and self._woken.wait(seconds):
            self._stopped.wait(self._gather)

    def _take_step(self) -> float | None:
        """The pause before the next step, or None if the lane is to end."""
        step = self._step()
        if step is None or self._stopped.is_set():
            return None
        try:
            pause = step()
        except Exception as error:  # noqa: BLE001 - the thread must outlive any one failure
            if not self._backoff:
                self._warn(error)
            self._backoff = min(2 * self._backoff, _LONGEST_RETRY) or self._first_retry
            return self._backoff
        self._backoff = 0
        return pause

    def _warn(self, error: Exception) -> None:
        if self._stopped.is_set() or isinstance(error, ModelError):  # A model's failure is reported where it arises.
            return
        # A foreign error's message may quote what a user said.
        reason = error if isinstance(error, LangMemError) else type(error).__name__
        log.warning("Background work failed and will be tried again: %s", reason)
