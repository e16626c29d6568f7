"""Fetching a model's files from the Hugging Face hub, in a thread that no request depends on."""

import math
import threading
import time
import warnings
from collections.abc import Sequence
from concurrent.futures import Future, wait
from http import HTTPStatus
from pathlib import Path

from .failures import causes, status_of

_MAIN = "main"
_RETRY_SECONDS = 60.0  # after a failure, before a request starts the download again
# What a mirror answers for a revision that it doesn't have.
_NOT_SERVED = (HTTPStatus.BAD_REQUEST, HTTPStatus.FORBIDDEN, HTTPStatus.NOT_FOUND)


class Download:
    """Some files of one repository. At most one attempt to fetch them runs at a time."""

    def __init__(self, repository: str, revision: str, names: Sequence[str]) -> None:
        self._repository = repository
        self._revision = revision
        self._names = names
        self._starting = threading.Lock()
        self._attempt: Future[list[Path]] | None = None
        self._first_started = math.inf
        self._failed_at = -math.inf

    def paths(self) -> list[Path]:
        """The files, however long they take. After a failure, this tries again at once."""
        return self._current_attempt(retry_after=0).result()

    def wait_briefly(self, seconds: float) -> None:
        """Raise unless the files are here within `seconds` of the first attempt's start. The download goes on.

        So callers share one wait, and those that come after it don't wait at all.
        """
        attempt = self._current_attempt(retry_after=_RETRY_SECONDS)
        wait([attempt], timeout=max(self._first_started + seconds - time.monotonic(), 0))
        if not attempt.done():
            raise TimeoutError("its model is still being downloaded from the Hugging Face hub")
        if error := attempt.exception():
            # Raising the same error for each request would lengthen its traceback without end.
            raise OSError(f"its model could not be downloaded: {error}") from error

    def _current_attempt(self, *, retry_after: float) -> Future[list[Path]]:
        with self._starting:
            if self._attempt is None or self._is_due_again(self._attempt, retry_after):
                self._attempt = self._start()
            return self._attempt

    def _is_due_again(self, attempt: Future[list[Path]], retry_after: float) -> bool:
        has_failed = attempt.done() and attempt.exception() is not None
        return has_failed and time.monotonic() - self._failed_at >= retry_after

    def _start(self) -> Future[list[Path]]:
        self._first_started = min(self._first_started, time.monotonic())
        attempt: Future[list[Path]] = Future()
        if cached := self._cached(self._revision) or self._cached(_MAIN):
            attempt.set_result(cached)
        else:
            # An executor's thread would keep the process from exiting while the hub hangs.
            threading.Thread(target=self._run, args=[attempt], name="langmem_plus-download", daemon=True).start()
        return attempt

    def _run(self, attempt: Future[list[Path]]) -> None:
        try:
            attempt.set_result(self._fetch_pinned_or_main())
        except BaseException as error:  # noqa: BLE001 - raised again in the threads that wait
            self._failed_at = time.monotonic()
            attempt.set_exception(error)

    def _cached(self, revision: str) -> list[Path] | None:
        with warnings.catch_warnings():  # In Jupyter without ipywidgets, the import warns of a bar that isn't shown.
            warnings.filterwarnings("ignore", "IProgress not found")
            from huggingface_hub import try_to_load_from_cache

        found = [try_to_load_from_cache(self._repository, name, revision=revision) for name in self._names]
        paths = [Path(path) for path in found if isinstance(path, str)]
        return paths if len(paths) == len(self._names) else None

    def _fetch_pinned_or_main(self) -> list[Path]:
        try:
            return self._fetch(self._revision)
        except OSError as error:
            if not any(status_of(cause) in _NOT_SERVED for cause in causes(error)):
                raise
        return self._fetch(_MAIN)

    def _fetch(self, revision: str) -> list[Path]:
        """The hub's client shows a progress bar on a terminal."""
        from huggingface_hub import hf_hub_download

        return [Path(hf_hub_download(self._repository, name, revision=revision)) for name in self._names]
