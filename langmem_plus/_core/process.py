"""Threads and forks: per-process state, executors for the async twins, and calls with a deadline."""

import asyncio
import os
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from functools import partial, wraps
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar

T = TypeVar("T")
S = TypeVar("S")
P = ParamSpec("P")


class PerProcess(Generic[T]):
    """A value that a forked child makes anew, because locks and threads don't survive a fork.

    The parent's value stays referenced in the child, so that its destructor never runs there.
    """

    def __init__(self, make: Callable[[], T]) -> None:
        self._make = make
        self._value_by_pid: dict[int, T] = {}

    def get(self) -> T:
        pid = os.getpid()
        try:
            return self._value_by_pid[pid]
        except KeyError:  # If two threads get here at once, both are given the first one's value.
            return self._value_by_pid.setdefault(pid, self._make())

    def reset(self) -> None:
        """Have the next `get` make a new value."""
        self._value_by_pid.pop(os.getpid(), None)


class Executor:
    """A bounded pool of threads that runs whole synchronous operations for async callers."""

    def __init__(self, name: str, threads: int) -> None:
        self._pool = PerProcess(
            partial(ThreadPoolExecutor, max_workers=threads, thread_name_prefix=f"langmem_plus-{name}")
        )

    async def run(self, call: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        # The caller's context goes along, since LangChain keeps the running graph's config in it.
        job = partial(copy_context().run, partial(call, *args, **kwargs))
        return await asyncio.get_running_loop().run_in_executor(self._pool.get(), job)

    def twin(self, method: Callable[Concatenate[S, P], T]) -> Callable[Concatenate[S, P], Coroutine[Any, Any, T]]:
        """The async form of a method."""

        @wraps(method)
        async def call(owner: S, /, *args: P.args, **kwargs: P.kwargs) -> T:
            return await self.run(method, owner, *args, **kwargs)

        call.__name__ = f"a{method.__name__}"
        return call


# Checkpoints have a pool of their own, so that calls stuck on a model or an embedder can't starve them.
memory_pool = Executor("memory", threads=32)
checkpoint_pool = Executor("checkpoints", threads=8)


def within(seconds: float, call: Callable[[], T]) -> T:
    """Run foreign code with a deadline, outside any graph run's context. A call that overruns is abandoned."""
    outcome: Future[T] = Future()

    def run() -> None:
        try:
            outcome.set_result(call())
        except BaseException as error:  # noqa: BLE001 - raised again in the caller's thread
            outcome.set_exception(error)

    thread = threading.Thread(target=run, name="langmem_plus-call", daemon=True)
    thread.start()
    thread.join(min(seconds, threading.TIMEOUT_MAX))
    if not outcome.done():
        raise TimeoutError(f"no answer within {seconds:g} s")
    return outcome.result()
