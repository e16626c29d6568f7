"""A background thread that repeats one step, and backs off when it fails."""

import threading
import time
import weakref
from collections.abc import Callable
from contextlib import suppress

from .._core.errors import LangMemError, ModelError
from .._core.trouble import log
from .._loop.backoff import Backoff
from .._models.failures import classify

Step = Callable[[], float]  # Does a little work, and returns the seconds until it should be called again.

_MOST_GATHERINGS = 12


class Lane:
    """It holds the step, a bound method, weakly, and so ends when the Memory is dropped.

    Once woken, it lets more work gather until none has come for `gather` seconds.
    """

    def __init__(self, step: Step, *, gather: float, backoff: Backoff) -> None:
        self._step = weakref.WeakMethod(step)
        self._gather = gather
        self._backoff = backoff
        self._failures = 0  # in a row
        self._took_first_step = threading.Event()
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

    def wait_for_first_step(self, deadline: float) -> None:
        """Wait until the first step is over, at most until this `time.monotonic()`."""
        self._took_first_step.wait(max(deadline - time.monotonic(), 0))

    def _run(self) -> None:
        pause: float | None = self._gather
        while pause is not None:
            self._sleep(pause)
            self._woken.clear()
            with self._working:
                pause = self._take_step()
            self._took_first_step.set()

    def _sleep(self, seconds: float) -> None:
        if self._failures:
            self._stopped.wait(seconds)  # New work is no reason to think that the failure has passed.
        elif seconds and self._woken.wait(seconds):
            self._wait_for_a_lull()

    def _wait_for_a_lull(self) -> None:
        """A step would slow a burst of turns down, so it waits for the burst's end, but not for long."""
        for _ in range(_MOST_GATHERINGS):
            self._woken.clear()
            if self._stopped.wait(self._gather) or not self._woken.is_set():
                return

    def _take_step(self) -> float | None:
        """The pause before the next step, or None if the lane is to end."""
        step = self._step()
        if step is None or self._stopped.is_set():
            return None
        try:
            pause = step()
        except Exception as error:  # noqa: BLE001 - the thread must outlive any one failure
            if not self._failures:
                self._warn(error)
            self._failures += 1
            cause = classify(error) if isinstance(error, ModelError) else None
            return self._backoff.pause(self._failures, cause)
        self._failures = 0
        return pause

    def _warn(self, error: Exception) -> None:
        if self._stopped.is_set() or isinstance(error, ModelError):  # A model's failure is reported where it arises.
            return
        # A foreign error's message may quote what a user said.
        reason = error if isinstance(error, LangMemError) else type(error).__name__
        log.warning("Background work failed and will be tried again: %s", reason)
