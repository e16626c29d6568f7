"""Making a memory's parts: the first few from `Memory`'s arguments, and the rest from what each declares."""

import inspect
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from pydantic import BaseModel

from ._core.errors import InputError
from ._core.policy import Policy
from ._core.trouble import log
from ._db.addresses import is_postgres
from ._db.cipher import Key
from ._db.location import Location
from ._extraction.base import Extractor
from ._extraction.english.extractor import BuiltInExtractor
from ._extraction.model import ModelExtractor
from ._index.chroma import Chroma, ServerChroma
from ._index.chroma_sync import ChromaSync
from ._index.embedded import EmbeddedChroma, can_start_helper
from ._index.tables import Tables
from ._loop.vectors import Vectors
from ._models.chat import Chat
from ._models.embedder import Embedder
from ._models.judge import Reranker

T = TypeVar("T")


class Parts:
    """A parameter is filled by the value given under its name, or else by the one part of its annotated class."""

    def __init__(self, **given: object) -> None:
        self._given = given
        self._made: dict[type, Any] = {}

    def make(self, part: type[T]) -> T:
        if part not in self._made:
            arguments = {
                name: self._given[name] if name in self._given else self.make(parameter.annotation)
                for name, parameter in inspect.signature(part).parameters.items()
            }
            self._made[part] = part(**arguments)
        made: T = self._made[part]
        return made


@dataclass(frozen=True, kw_only=True)
class Models:
    """The application's models, each with its deadline."""

    chat: Chat | None
    embedder: Embedder | None
    reranker: Reranker | None
    gate: Chat | None

    @classmethod
    def of(cls, policy: Policy, *, model: object, embeddings: object, reranker: object, gate: object) -> "Models":
        on_request_path = policy.embedder_timeout.total_seconds()
        return cls(
            chat=None if model is None else Chat(model, policy.model_timeout.total_seconds()),
            embedder=None if embeddings is None else Embedder(embeddings, on_request_path),
            reranker=None if reranker is None else Reranker(reranker, on_request_path),
            gate=None if gate is None else Chat(gate, on_request_path),
        )

    def set_deadlines(self, policy: Policy) -> None:
        """For a policy that was not known when the models were checked."""
        if self.chat:
            self.chat.timeout = policy.model_timeout.total_seconds()
        for on_request_path in (self.embedder, self.reranker, self.gate):
            if on_request_path:
                on_request_path.timeout = policy.embedder_timeout.total_seconds()


def make_extractor(
    chat: Chat | None, instructions: str, schemas: Sequence[type[BaseModel]], profile: type[BaseModel] | None
) -> Extractor:
    if chat is not None:
        return ModelExtractor(chat, instructions, schemas, profile)
    if instructions or schemas or profile:
        raise InputError("instructions=, schemas= and profile= are for the extraction model. Pass model= too.")
    return BuiltInExtractor()


class _Default(str):
    """A default argument that can be told from the same text given by name."""

    __slots__ = ()


DEFAULT_CHROMA = _Default("embedded")


def chosen_chroma(chroma: Any, key: Key | None) -> Any:
    """Embedded Chroma keeps vectors in the clear, so an encrypted memory has it only if it is asked for by name."""
    return None if key and chroma is DEFAULT_CHROMA else chroma


def chroma_server(chroma: object, location: object) -> ServerChroma | None:
    """The server that `chroma=` names, if it names one."""
    if chroma == "embedded" and is_postgres(location):
        raise InputError(
            "Embedded Chroma lives on one machine, so it can't serve a memory in Postgres. "
            "Pass chroma='http://host:8000' for a Chroma server, or chroma=None for exact search alone."
        )
    return None if chroma is None or chroma == "embedded" else ServerChroma(chroma)


def search_parts(
    location: Location, policy: Policy, embedder: Embedder | None, *, chroma: Chroma | str | None, strict: bool
) -> dict[str, object]:
    """`chroma` is a server, "embedded" or None."""
    db = location.records
    # A purge must clear the folder's own Chroma even if this process does not use it.
    embedded = EmbeddedChroma(location.folder / "chroma") if location.folder else None
    index = embedded if isinstance(chroma, str) else chroma
    if isinstance(chroma, str) and not can_start_helper():
        log.info("This program has no Python interpreter to run embedded Chroma in, so every search is exact.")
        index = None
    return {
        "vectors": Vectors(db, embedder, strict=strict),
        "tables": Tables(db, policy, has_chroma=index is not None),
        "chroma_sync": ChromaSync(db, index, embedded),
    }
