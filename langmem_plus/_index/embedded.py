"""Embedded Chroma, run in a helper process.

Chroma's embedded engine hangs after a fork, can crash on files damaged by a kill, and writes uninitialised heap to
disk. So it runs apart, in a process that never sees text. The file `state` in its folder names the build and the last
write. It is absent during a write, so a kill leaves a folder that is discarded unopened.
"""

import atexit
import os
import pickle
import shutil
import subprocess
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from enum import Enum, auto
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock

from .._core.errors import StorageError
from .._core.process import PerProcess, within
from .._core.rows import new_id
from .chroma import Entries
from .pieces import Floats

EMPTY = "empty"  # In the state file, in place of the last write of a build that has had none.
_TIMEOUT = 120
_TRIES = 3  # A helper also ends on purpose: when idle, and before it touches a new build.
_RELEASE_WAIT = 5
_BROKEN_EXCHANGE = (OSError, EOFError, pickle.PickleError, ValueError)


def can_start_helper() -> bool:
    """In a frozen application, and in a server that embeds Python, `sys.executable` is that program itself."""
    if getattr(sys, "frozen", False) or not sys.executable:
        return False
    program = Path(sys.executable)
    return program.is_file() and any(name in program.resolve().name.lower() for name in ("python", "pypy"))


class Request(NamedTuple):
    """`operation` is a method of `Collections`, or "close"."""

    path: Path
    build: str
    operation: str
    args: tuple[object, ...] = ()


class Status(Enum):
    DONE = auto()
    FAILED = auto()
    HELPER_DIED = auto()


class Reply(NamedTuple):
    status: Status
    result: Any = None  # Or the reason for a failure.


class Folder:
    """Chroma's files, and the lock and the state file that guard them."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def lock(self) -> FileLock:
        return FileLock(self.path.with_name(".chroma-files.lock"), mode=0o600, poll_interval=0.01)

    def state(self, build: str) -> str | None:
        """What names the last write, or None if the folder is not a sound copy of this build."""
        try:
            state = (self.path / "state").read_text("ascii")
        except (OSError, ValueError):
            return None
        if not state.startswith(f"{build} "):
            return None
        intact = state == f"{build} {EMPTY}" or (self.path / "chroma.sqlite3").exists()
        return state if intact else None

    def mark_unsound(self) -> None:
        (self.path / "state").unlink(missing_ok=True)

    def mark_sound(self, build: str, write: str | None = None) -> str:
        state = f"{build} {write or new_id()}"
        (self.path / "state").touch(0o600)
        (self.path / "state").write_text(state, "ascii")
        return state

    def remove(self) -> None:
        with suppress(FileNotFoundError):
            self.mark_unsound()
            shutil.rmtree(self.path)


class EmbeddedChroma:
    """The Chroma in a memory's folder, as the application's process sees it."""

    embedded = True

    def __init__(self, path: Path) -> None:
        self._folder = Folder(path)

    def is_current(self, build: str) -> bool:
        return self._folder.state(build) is not None

    def reset(self, build: str | None) -> None:
        """Remove the files, and start those of a new build if there is one."""
        try:
            with self._folder.lock():
                self._folder.remove()
                if build:
                    self._folder.path.mkdir(0o700)
                    self._folder.mark_sound(build, EMPTY)
        except OSError as error:
            raise StorageError(f"Can't rebuild {self._folder.path}: {error.strerror}. Check the disk.") from error

    def apply(self, build: str, entries: Sequence[Entries], gone: Sequence[int]) -> None:
        self._call(build, "apply", entries, gone)

    def query(self, build: str, scope: str, collections: Sequence[str], vector: Floats, count: int) -> list[int]:
        return list(self._call(build, "query", scope, collections, vector, count))

    def count(self, build: str) -> int:
        return int(self._call(build, "count"))

    def close(self) -> None:
        _helper.get().release(self._folder.path)

    def _call(self, build: str, operation: str, *args: object) -> Any:
        if not can_start_helper():
            raise StorageError(
                "Embedded Chroma needs a Python interpreter to run in, and this program has none to start. "
                "Pass chroma=None, or a Chroma server's URL."
            )
        path = self._folder.path
        reply = _helper.get().call(Request(path=path, build=build, operation=operation, args=args))
        if reply.status is Status.HELPER_DIED:
            with suppress(OSError):
                self._folder.mark_unsound()
        if reply.status is not Status.DONE:
            raise StorageError(f"Chroma's index in {path} can't be used ({reply.result}). It will be rebuilt.")
        return reply.result


class _Helper:
    """This process's one helper, started on demand and shared by all its memories."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None
        self._paths: set[Path] = set()

    def call(self, request: Request) -> Reply:
        with self._lock:
            for _ in range(_TRIES):
                with suppress(*_BROKEN_EXCHANGE):
                    return self._exchange(request)
                self.stop()
            return Reply(Status.HELPER_DIED, "its process ended")

    def release(self, path: Path) -> None:
        """Have the helper close a folder's files."""
        if path in self._paths and self._lock.acquire(timeout=_RELEASE_WAIT):
            with suppress(*_BROKEN_EXCHANGE):
                self._exchange(Request(path=path, build="", operation="close"))
            self._paths.discard(path)
            self._lock.release()

    def stop(self) -> None:
        process, self._process = self._process, None
        self._paths.clear()
        if process is not None:
            process.kill()
            with suppress(OSError), process:  # Leaving the block closes its pipes and reaps it.
                pass

    def _exchange(self, request: Request) -> Reply:
        self._process = self._process or subprocess.Popen(
            [sys.executable, "-P", "-m", f"{__package__}.embedded_helper"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(str(Path(entry).resolve()) for entry in sys.path)},
            cwd=Path(__file__).parent,  # Chroma reads settings from a .env in the working folder.
            start_new_session=True,  # Ctrl-C is for the application.
        )
        self._paths.add(request.path)
        requests, replies = self._process.stdin, self._process.stdout
        assert requests is not None and replies is not None

        def talk() -> Reply:
            pickle.dump(request, requests)
            requests.flush()
            reply: Reply = pickle.load(replies)
            return reply

        try:
            return within(_TIMEOUT, talk)
        except BaseException:  # An interrupted exchange would leave its reply for the next caller.
            self.stop()
            raise


_helper = PerProcess(_Helper)
atexit.register(lambda: _helper.get().stop())
