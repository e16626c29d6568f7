"""Any LangChain embedder, made to give checked unit vectors within a deadline."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from langchain_core.embeddings import Embeddings
from numpy.typing import NDArray

from .._core.embedder_profile import Profile
from .._core.errors import InputError, ModelError
from .._core.lru import Lru
from .._core.process import PerProcess, within
from .._core.redact import redact_secrets
from .._core.text import digest
from .minilm import LocalEmbeddings

__all__ = ["Embedder", "Floats", "Profile", "describe"]

Floats = NDArray[np.float32]

_ASKED_BYTES = 2**19
_BATCH_PATIENCE = 6  # A batch of documents gets this many times a query's timeout.
_REPEATABLE_COSINE = 0.98  # Of two vectors that one embedder gives for one text.
_SAME_EMBEDDER_COSINE = 0.95
_LEAST_SPREAD = 0.02
_ERROR_CHARS = 300
_ECHO_CHARS = 16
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


class Embedder:
    """What `embeddings=` names. Whatever goes wrong in a call to it is a ModelError."""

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
        vectors = [self._recent_query(text) for text in texts]
        missing = [position for position, vector in enumerate(vectors) if vector is None]
        if missing:
            unknown = [texts[position] for position in missing]
            fresh = self._embed(unknown, self._embeddings.embed_documents, self._timeout * _BATCH_PATIENCE)
            for position, vector in zip(missing, fresh, strict=True):
                vectors[position] = vector
        return np.array(vectors, np.float32)

    def query(self, text: str) -> Floats:
        vector: Floats = self._embed([text], lambda texts: [self._embeddings.embed_query(texts[0])], self._timeout)[0]
        if self.is_local:
            self._asked.get().put(digest(text), vector, vector.nbytes)
        return vector

    def understands(self, text: str) -> bool:
        """An application's own embedder is taken to know its users' languages."""
        return not isinstance(self._embeddings, LocalEmbeddings) or self._embeddings._knows_language(text)

    def fingerprint(self) -> Floats:
        """The vector of a fixed text. It also serves to see whether the embedder is up."""
        vector: Floats = self._embed([_PROBES[0][0]], self._embeddings.embed_documents, self._timeout)[0]
        return vector

    def profile(self) -> Profile:
        fingerprint = self.fingerprint()
        statements = self.documents([statement for statement, _ in _PROBES])
        cosines = np.array([self.query(request) for _, request in _PROBES]) @ statements.T
        unrelated = cosines[~np.eye(len(_PROBES), dtype=bool)]
        # An embedder that can't tell the probes apart must not have its noise read as relatedness.
        spread = max(cosines.diagonal().mean() - unrelated.mean(), 4 * unrelated.std(), _LEAST_SPREAD)
        repeatable = bool(fingerprint @ statements[0] > _REPEATABLE_COSINE)
        return Profile(
            name=self.name,
            fingerprint=fingerprint.round(4).tolist(),
            repeatable=repeatable,
            unrelated=float(unrelated.mean()),
            spread=float(spread),
        )

    def matches(self, profile: Profile) -> bool:
        """Whether this makes the same vectors as the embedder profiled, whatever either is called."""
        fingerprint = self.fingerprint()
        if len(fingerprint) != len(profile.fingerprint):
            return False
        if not profile.repeatable:
            return self.name == profile.name
        return bool(fingerprint @ profile.fingerprint > _SAME_EMBEDDER_COSINE)

    def _recent_query(self, text: str) -> Floats | None:
        return self._asked.get().get(digest(text)) if self.is_local else None

    def _embed(self, texts: Sequence[str], embed: Callable[[list[str]], Any], timeout: float) -> Floats:
        try:
            if self.is_local and isinstance(self._embeddings, LocalEmbeddings):
                return np.array(self._embeddings._vectors(texts), np.float32)
            vectors = np.array(within(timeout, lambda: embed(list(texts))), np.float32)
        except Exception as error:
            raise ModelError(f"The embedder {self.name} failed: {describe(error, texts)}") from error
        one_for_each = vectors.ndim == 2 and len(vectors) == len(texts) and vectors.size > 0
        if not one_for_each or not np.isfinite(vectors).all():
            raise ModelError(f"The embedder {self.name} did not return one vector of finite numbers for each text.")
        unit: Floats = vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
        return unit


def describe(error: BaseException, texts: Sequence[str]) -> str:
    """A foreign error in a form fit for logs: its message is left out if it repeats any of what was sent."""
    message = redact_secrets(str(error))[:_ERROR_CHARS]
    sent = "\n".join(texts)
    starts = range(0, len(message) - _ECHO_CHARS + 1, 2)
    repeats_a_part = any(message[start : start + _ECHO_CHARS] in sent for start in starts)
    repeats_a_text = any(text in message for text in texts if len(text) > 3)
    if repeats_a_part or repeats_a_text:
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
