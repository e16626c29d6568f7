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
from .embedded import Folder

_IDLE_SECONDS = 300
_OPEN_FOLDERS = 4


class _Open(NamedTuple):
    client: Any
    collections: Collections
    state: str


class _Server:
    def __init__(self) -> None:
        self._open: dict[Path, _Open] = {}
        self._builds: dict[Path, str] = {}

    def handle(self, path: Path, build: str, operation: str, args: tuple[Any, ...]) -> tuple[bool, Any]:
        if operation == "close":
            self._close(path)
            return True, None
        if self._builds.setdefault(path, build) != build:
            os._exit(0)  # This heap may hold erased vectors, which Chroma could write into the new files.
        folder = Folder(path)
        with folder.lock():
            state = folder.state(build)
            if state is None:
                return False, "it is incomplete"
            try:
                return True, self._run(folder, build, state, operation, args)
            except BaseException:
                folder.mark_unsound()
                raise

    def _run(self, folder: Folder, build: str, state: str, operation: str, args: tuple[Any, ...]) -> Any:
        writes = operation == "apply" or state.endswith(" empty")
        if writes:
            folder.mark_unsound()
        if folder.path in self._open and self._open[folder.path].state != state:
            self._close(folder.path)  # Another process wrote, and an open client never sees that.
        if folder.path not in self._open:
            if len(self._open) >= _OPEN_FOLDERS:
                self._close(next(iter(self._open)))
            client = chromadb.PersistentClient(folder.path, chromadb.config.Settings(anonymized_telemetry=False))
            self._open[folder.path] = _Open(client, Collections(client, build), state)
        result = getattr(self._open[folder.path].collections, operation)(*args)
        if writes:
            self._open[folder.path] = self._open[folder.path]._replace(state=folder.mark_sound(build))
        return result

    def _close(self, path: Path) -> None:
        if path in self._open:
            self._open.pop(path).client.close()


def main() -> None:
    os.umask(0o077)
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    requests: queue.Queue[Any] = queue.Queue()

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
                reply = server.handle(*request)
            except BaseException as error:  # noqa: BLE001 - a panic in Chroma's Rust core is a BaseException
                reply = False, f"{type(error).__name__}: {error}"
            pickle.dump(reply, replies)
            replies.flush()
    os._exit(0)


if __name__ == "__main__":
    main()
