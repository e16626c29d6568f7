"""Chroma as an index of opaque ids, opaque scope keys and vectors, in two collections."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from http import HTTPStatus
from typing import Any, NamedTuple, Protocol
from urllib.parse import unquote, urlsplit

from .._core.errors import InputError, StorageError
from .._core.process import PerProcess, within
from .pieces import Floats

COLLECTIONS = ("episodic", "semantic")
_SERVER_TIMEOUT = 30
_QUERY_TIMEOUT = 5
# Chroma Cloud's quotas.
_RECORDS_PER_WRITE = 300
_RESULTS_PER_QUERY = 300


class Entries(NamedTuple):
    """What to write to one collection: for each piece its id, its scope's token and its vector."""

    collection: str
    pieces: list[int]
    scopes: list[str]
    vectors: Floats


def collection_of(kind: str) -> str:
    return "semantic" if kind == "fact" else "episodic"


class Chroma(Protocol):
    """`build` names one filling of the index. The database holds the current one; any other is rebuilt."""

    embedded: bool

    def is_current(self, build: str) -> bool: ...
    def reset(self, build: str) -> None: ...
    def apply(self, build: str, entries: Sequence[Entries], gone: Sequence[int]) -> None: ...
    def query(self, build: str, scope: str, collections: Sequence[str], vector: Floats, count: int) -> list[int]: ...
    def count(self, build: str) -> int: ...
    def close(self) -> None: ...


class Collections:
    """The operations themselves, on an embedded client or a server's."""

    def __init__(self, client: Any, build: str) -> None:
        # A wide search keeps a filtered query close to exact search.
        configuration = {"hnsw": {"space": "ip", "ef_search": 200}}
        self._collections = {
            name: client.get_or_create_collection(
                name, configuration=configuration, metadata={"build": build}, embedding_function=None
            )
            for name in COLLECTIONS
        }

    def apply(self, entries: Sequence[Entries], gone: Sequence[int]) -> None:
        for name, pieces, scopes, vectors in entries:
            metadata = [{"scope": scope} for scope in scopes]
            self._collections[name].upsert(list(map(str, pieces)), embeddings=vectors, metadatas=metadata)
        if gone:
            for collection in self._collections.values():
                collection.delete(list(map(str, gone)))

    def query(self, scope: str, collections: Sequence[str], vector: Floats, count: int) -> list[int]:
        search = {"query_embeddings": [vector], "n_results": count, "where": {"scope": scope}, "include": []}
        found: list[int] = []
        for name in collections:
            [ids] = self._collections[name].query(**search)["ids"]
            found += map(int, ids)
        return found

    def count(self) -> int:
        return sum(collection.count() for collection in self._collections.values())


class ServerChroma:
    """A Chroma server, or a client that the application made."""

    embedded = False

    def __init__(self, target: Any) -> None:
        if isinstance(target, str) and urlsplit(target).scheme in ("http", "https"):
            _check_url(target)
            self._client = PerProcess(lambda: _connect(target))
        elif hasattr(target, "get_or_create_collection"):
            self._client = PerProcess(lambda: target)
        else:
            raise InputError("chroma= takes 'embedded', a server's http(s) URL, a Chroma client, or None.")
        self._open: PerProcess[dict[str, Collections]] = PerProcess(dict)

    def is_current(self, build: str) -> bool:
        with self._errors():
            found = within(_SERVER_TIMEOUT, self._builds)
        if any(_memory_of(other) != _memory_of(build) for other in found.values()):
            raise StorageError(
                "Chroma's 'episodic' or 'semantic' collection belongs to another memory or program. "
                "Pass a client for a Chroma database of this memory's own, or delete those collections."
            )
        return found == dict.fromkeys(COLLECTIONS, build)

    def reset(self, build: str) -> None:
        def recreate() -> None:
            for name in self._builds():
                self._client.get().delete_collection(name)
            Collections(self._client.get(), build)

        self._open.reset()
        with self._errors():
            within(_SERVER_TIMEOUT, recreate)

    def apply(self, build: str, entries: Sequence[Entries], gone: Sequence[int]) -> None:
        with self._errors():
            collections = within(_SERVER_TIMEOUT, lambda: self._collections(build))
            for whole in entries:
                for part in _writes(len(whole.pieces)):
                    some = Entries(whole.collection, whole.pieces[part], whole.scopes[part], whole.vectors[part])
                    within(_SERVER_TIMEOUT, partial(collections.apply, entries=[some], gone=[]))
            for part in _writes(len(gone)):
                within(_SERVER_TIMEOUT, partial(collections.apply, entries=[], gone=gone[part]))

    def query(self, build: str, scope: str, collections: Sequence[str], vector: Floats, count: int) -> list[int]:
        def ask() -> list[int]:
            opened = self._collections(build)
            try:
                return opened.query(scope, collections, vector, count)
            except Exception as error:
                if count <= _RESULTS_PER_QUERY or not _is_refusal(error):
                    raise
            return opened.query(scope, collections, vector, _RESULTS_PER_QUERY)  # Other servers have no such quota.

        with self._errors():
            return within(_QUERY_TIMEOUT, ask)

    def count(self, build: str) -> int:
        with self._errors():
            return within(_SERVER_TIMEOUT, lambda: self._collections(build).count())

    def close(self) -> None:
        self._open.reset()

    def _builds(self) -> dict[str, str]:
        """The build that each of our collections on the server belongs to."""
        builds = {}
        for collection in self._client.get().list_collections():
            if collection.name in COLLECTIONS:
                metadata = collection.metadata or {}
                builds[collection.name] = metadata.get("build", "")
        return builds

    def _collections(self, build: str) -> Collections:
        opened = self._open.get()
        if build not in opened:
            if not self.is_current(build):
                raise StorageError("Chroma's collections are missing or out of date. They are being rebuilt.")
            opened[build] = Collections(self._client.get(), build)
        return opened[build]

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except StorageError:
            raise
        except Exception as error:  # noqa: BLE001 - Chroma raises anything, and its messages may quote the URL
            self._open.reset()
            raise StorageError(f"{_explained(error)}; exact search serves meanwhile.") from None


def _writes(count: int) -> list[slice]:
    return [slice(start, start + _RECORDS_PER_WRITE) for start in range(0, count, _RECORDS_PER_WRITE)]


def _explained(error: Exception) -> str:
    status = _status_of(error)
    if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
        return f"Chroma refuses the credentials (HTTP {status}). Check the URL's user and password, or the client's key"
    if _is_refusal(error):  # The client reports some 401s as 400.
        return (
            f"Chroma refuses the request ({type(error).__name__}). Check the credentials, the database and its quotas"
        )
    return f"Chroma failed ({type(error).__name__}). Check that its server is up"


def _is_refusal(error: Exception) -> bool:
    status = _status_of(error)
    return status is not None and status < HTTPStatus.INTERNAL_SERVER_ERROR


def _status_of(error: BaseException | None) -> int | None:
    """Chroma's client raises its own errors for its own replies. A proxy's it wraps, in up to two plain exceptions."""
    from chromadb.errors import ChromaError

    while error is not None:
        if isinstance(error, ChromaError):
            return int(error.code())
        if status := getattr(getattr(error, "response", None), "status_code", None):
            return int(status)
        error = error.__context__
    return None


def _check_url(url: str) -> None:
    """With one of these marks in the password, the user's name would be taken for the host."""
    parts = urlsplit(url)
    if "@" in parts.path + parts.query + parts.fragment:
        raise InputError(
            "The password in Chroma's URL has one of / ? #. Percent-encode it, as urllib.parse.quote does."
        )


def _memory_of(build: str) -> str:
    """A build's name starts with the id of its memory."""
    return build.partition("-")[0]


def _connect(url: str) -> Any:
    import base64

    import chromadb

    parts = urlsplit(url)
    secure = parts.scheme == "https"
    user_and_password = f"{unquote(parts.username or '')}:{unquote(parts.password or '')}"
    login = base64.b64encode(user_and_password.encode()).decode()
    return chromadb.HttpClient(
        host=parts.hostname or "localhost",
        port=parts.port or (443 if secure else 8000),
        ssl=secure,
        database=parts.path.strip("/") or chromadb.config.DEFAULT_DATABASE,
        headers={"Authorization": f"Basic {login}"} if parts.username or parts.password else None,
        settings=chromadb.config.Settings(anonymized_telemetry=False),
    )
