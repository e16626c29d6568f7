"""Any LangChain embedder, made to give checked unit vectors within a deadline."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from langchain_core.embeddings import Embeddings
from numpy.typing import NDArray

from .._core.errors import InputError, ModelError
from .._core.lru import Lru
from .._core.process import PerProcess, within
from .._core.redact import redact_secrets
from .._core.text import digest
from .minilm import LocalEmbeddings

Floats = NDArray[np.float32]

_ASKED_BYTES = 2**19
_BATCH_PATIENCE = 6  # A batch of documents gets this many times a query's timeout.
_NAMING = ("model", "model_name", "model_id", "deployment", "dimensions", "dims", "size")
# Each request bears on its own statement and on no other. They show where an embedder puts "unrelated" and "related".
_PROBES = (
    ("I get seasick on small boats.", "Should we take the ferry or the bridge?"),
    ("My garden is in shade most of the day.", "Which flowers could I plant this spring?"),
    ("Our team deploys with Kubernetes.", "How do I roll back a failed release?"),
    ("I am saving up for a house deposit.", "Where should I keep my money for two years?"),
    ("My daughter has just turned four.", "Suggest a bedtime story for a small child."),
    ("I play the cello in an amateur orchestra.", "How can I practise music without annoying the neighbours?"),
    ("I work night shifts at a hospital.", "Any advice for sleeping during the day?"),
    ("I can't stand coriander.", "Which herbs go well in a curry?"),
)


class Profile(NamedTuple):
    """What is stored of an embedder: how to know it again, and how to read its similarities."""

    name: str
    fingerprint: list[float]
    repeatable: bool
    unrelated: float
    spread: float

    def similarity(self, cosines: Floats) -> Floats:
        """Cosines on a scale that all embedders share: about 0 if unrelated, and 1 for a typical related pair."""
        return (cosines - np.float32(self.unrelated)) / np.float32(self.spread)


class Embedder:
    def __init__(self, embeddings: object, timeout: float) -> None:
        self._embeddings = _resolve(embeddings)
        self._timeout = timeout
        # A user's message is a query first and a document next, and the local model embeds both alike.
        self._asked: PerProcess[Lru[Floats]] = PerProcess(lambda: Lru(_ASKED_BYTES))
        self.is_local = type(self._embeddings) is LocalEmbeddings
        known = ((key, getattr(self._embeddings, key, None)) for key in _NAMING)
        details = ", ".join(f"{key}={value}" for key, value in known if isinstance(value, str | int))
        self.name = f"{type(self._embeddings).__name__}({details})"

    def documents(self, texts: Sequence[str]) -> Floats:
        known = [self._asked.get().get(digest(text)) if self.is_local else None for text in texts]
        rest = [text for text, vector in zip(texts, known, strict=True) if vector is None]
        fresh = iter(
            self._embed(rest, self._embeddings.embed_documents, self._timeout * _BATCH_PATIENCE) if rest else ()
        )
        return np.array([next(fresh) if vector is None else vector for vector in known], np.float32)

    def query(self, text: str) -> Floats:
        vector: Floats = self._embed([text], lambda texts: [self._embeddings.embed_query(texts[0])], self._timeout)[0]
        if self.is_local:
            self._asked.get().put(digest(text), vector, vector.nbytes)
        return vector

    def fingerprint(self) -> Floats:
        vector: Floats = self._embed([_PROBES[0][0]], self._embeddings.embed_documents, self._timeout)[0]
        return vector

    def profile(self) -> Profile:
        fingerprint = self.fingerprint()
        statements = self.documents([statement for statement, _ in _PROBES])
        cosines = np.array([self.query(request) for _, request in _PROBES]) @ statements.T
        unrelated = cosines[~np.eye(len(_PROBES), dtype=bool)]
        spread = max(cosines.diagonal().mean() - unrelated.mean(), 4 * unrelated.std(), 0.02)
        repeatable = bool(fingerprint @ statements[0] > 0.98)
        return Profile(self.name, fingerprint.round(4).tolist(), repeatable, float(unrelated.mean()), float(spread))

    def matches(self, profile: Profile) -> bool:
        """Whether this makes the same vectors as the embedder profiled, whatever either is called."""
        fingerprint = self.fingerprint()
        if len(fingerprint) != len(profile.fingerprint):
            return False
        return bool(fingerprint @ profile.fingerprint > 0.95) if profile.repeatable else self.name == profile.name

    def _embed(self, texts: Sequence[str], embed: Callable[[list[str]], Any], timeout: float) -> Floats:
        try:
            if self.is_local and isinstance(self._embeddings, LocalEmbeddings):
                return np.array(self._embeddings._vectors(texts), np.float32)
            vectors = np.array(within(timeout, lambda: embed(list(texts))), np.float32)
        except Exception as error:
            raise ModelError(f"The embedder {self.name} failed: {describe(error, texts)}") from error
        if vectors.ndim != 2 or len(vectors) != len(texts) or not vectors.size or not np.isfinite(vectors).all():
            raise ModelError(f"The embedder {self.name} did not return one vector of finite numbers for each text.")
        unit: Floats = vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
        return unit


def describe(error: BaseException, texts: Sequence[str]) -> str:
    """A foreign error in a form fit for logs: its message is left out if it repeats any of what was sent."""
    message = redact_secrets(str(error))[:300]
    echoes = (message[start : start + 16] for start in range(0, len(message) - 15, 2))
    sent = "\n".join(texts)
    if any(echo in sent for echo in echoes) or any(text in message for text in texts if len(text) > 3):
        return type(error).__name__
    return f"{type(error).__name__}: {message}"


def _resolve(embeddings: object) -> Embeddings:
    if isinstance(embeddings, Embeddings):
        return embeddings
    if embeddings == "local":
        return LocalEmbeddings()
    if isinstance(embeddings, Path) or (isinstance(embeddings, str) and Path(embeddings).expanduser().is_dir()):
        return LocalEmbeddings(embeddings)
    if isinstance(embeddings, str) and ":" in embeddings:
        from langchain.embeddings import init_embeddings

        try:
            return init_embeddings(embeddings)
        except Exception as error:
            raise InputError(f"Can't make the embedder {embeddings!r}: {error}") from error
    raise InputError(
        f"embeddings= takes 'local', a folder with the local model, 'provider:name', a LangChain Embeddings or None, "
        f"not {embeddings!r}."
    )
