"""The helper process of `embedded`: it answers pickled requests on standard input until that closes."""

import os
import pickle
import queue
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import chromadb

from .chroma import Collections
from .embedded import EMPTY, Folder, Reply, Request, Status

_IDLE_SECONDS = 300
_OPEN_FOLDERS = 4


class _Open(NamedTuple):
    client: Any
    collections: Collections
    state: str


class _Server:
    """Keeps a few folders open, and marks a folder unsound for as long as it writes to it."""

    def __init__(self) -> None:
        self._open: dict[Path, _Open] = {}
        self._builds: dict[Path, str] = {}

    def handle(self, request: Request) -> Reply:
        if request.operation == "close":
            self._close(request.path)
            return Reply(Status.DONE)
        if self._builds.setdefault(request.path, request.build) != request.build:
            os._exit(0)  # This heap may hold erased vectors, which Chroma could write into the new files.
        folder = Folder(request.path)
        with folder.lock():
            state = folder.state(request.build)
            if state is None:
                return Reply(Status.FAILED, "it is incomplete")
            try:
                return Reply(Status.DONE, self._run(folder, state, request))
            except BaseException:
                folder.mark_unsound()
                raise

    def _run(self, folder: Folder, state: str, request: Request) -> Any:
        # Opening an empty folder makes Chroma's files, so that is a write too.
        writes = request.operation == "apply" or state.endswith(f" {EMPTY}")
        if writes:
            folder.mark_unsound()
        opened = self._opened(folder.path, request.build, state)
        result = getattr(opened.collections, request.operation)(*request.args)
        if writes:
            self._open[folder.path] = opened._replace(state=folder.mark_sound(request.build))
        return result

    def _opened(self, path: Path, build: str, state: str) -> _Open:
        if path in self._open and self._open[path].state == state:
            return self._open[path]
        self._close(path)  # If it is open, another process wrote, and an open client never sees that.
        if len(self._open) >= _OPEN_FOLDERS:
            oldest = next(iter(self._open))
            self._close(oldest)
        client = chromadb.PersistentClient(path, chromadb.config.Settings(anonymized_telemetry=False))
        self._open[path] = _Open(client=client, collections=Collections(client, build), state=state)
        return self._open[path]

    def _close(self, path: Path) -> None:
        if path in self._open:
            self._open.pop(path).client.close()


def main() -> None:
    os.umask(0o077)
    # The replies get standard output to themselves: whatever Chroma prints goes to standard error.
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    requests: queue.Queue[Request | None] = queue.Queue()

    def listen() -> None:
        with suppress(EOFError, pickle.PickleError):
            while True:
                requests.put(pickle.load(sys.stdin.buffer))
        requests.put(None)

    threading.Thread(target=listen, daemon=True).start()
    server = _Server()
    with suppress(queue.Empty, BrokenPipeError):
        while request := requests.get(timeout=_IDLE_SECONDS):
            try:
                reply = server.handle(request)
            except BaseException as error:  # noqa: BLE001 - a panic in Chroma's Rust core is a BaseException
                reply = Reply(Status.FAILED, f"{type(error).__name__}: {error}")
            pickle.dump(reply, replies)
            replies.flush()
    os._exit(0)


if __name__ == "__main__":
    main()
