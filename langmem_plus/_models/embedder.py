"""Any LangChain embedder, made to give checked unit vectors within a deadline."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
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
from .failures import FailureKind, classify
from .minilm import LocalEmbeddings
from .outage import Rest, is_outage

__all__ = ["Embedder", "Floats", "Profile", "describe"]

Floats = NDArray[np.float32]

_ASKED_BYTES = 2**19
_LARGEST_BATCH = 64
_BATCH_PATIENCE = 6  # A batch of documents gets this many times a query's timeout.
_TRIES_WHEN_UNCLEAR = 2  # An error that names no cause may be chance, so it must repeat to count as a refusal.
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
        self.timeout = timeout
        # A user's message is a query first and a document next, and the local model embeds both alike.
        self._asked: PerProcess[Lru[Floats]] = PerProcess(lambda: Lru(_ASKED_BYTES))
        self.is_local = type(self._embeddings) is LocalEmbeddings
        known = ((key, getattr(self._embeddings, key, None)) for key in _NAMING)
        details = ", ".join(f"{key}={value}" for key, value in known if isinstance(value, str | int))
        self.name = f"{type(self._embeddings).__name__}({details})"
        self.batch_size = _LARGEST_BATCH  # It shrinks to what the provider is found to take.
        self.rest = Rest()

    def wait_for_model(self) -> None:
        """Wait as long as the default model's download takes. Every other call waits only briefly."""
        with self._translating_errors(texts=[]):
            self._wait_for_files(seconds=None)

    def rest_after(self, error: ModelError) -> None:
        """Have requests do without this embedder for a while."""
        # The default model fails at once while it is missing, and should serve as soon as it is here.
        if not self.is_local:
            self.rest.begin(error)

    def documents(self, texts: Sequence[str]) -> dict[str, Floats]:
        """Vectors by their text. A text that the embedder refuses is left out, and holds up no other."""
        recent = {text: self._recent_query(text) for text in texts}
        vectors = {text: vector for text, vector in recent.items() if vector is not None}
        return vectors | self._in_batches([text for text in recent if text not in vectors])

    def query(self, text: str) -> Floats:
        vector: Floats = self._embed([text], lambda texts: [self._embeddings.embed_query(texts[0])], self.timeout)[0]
        if self.is_local:
            self._asked.get().put(digest(text), vector, vector.nbytes)
        return vector

    def understands(self, text: str) -> bool:
        """An application's own embedder is taken to know its users' languages."""
        return not isinstance(self._embeddings, LocalEmbeddings) or self._embeddings._knows_language(text)

    def fingerprint(self) -> Floats:
        """The vector of a fixed text. It also serves to see whether the embedder is up."""
        vector: Floats = self._embed([_PROBES[0][0]], self._embeddings.embed_documents, self.timeout)[0]
        return vector

    def profile(self) -> Profile:
        fingerprint = self.fingerprint()
        accepted = self.documents([statement for statement, _ in _PROBES])
        if len(accepted) < len(_PROBES):
            raise ModelError(f"The embedder {self.name} refuses plain English sentences, so it can't be calibrated")
        statements = np.array([accepted[statement] for statement, _ in _PROBES])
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

    def _in_batches(self, texts: Sequence[str]) -> dict[str, Floats]:
        vectors: dict[str, Floats] = {}
        start = 0
        while start < len(texts):
            batch = texts[start : start + self.batch_size]
            vectors |= self._whole_or_halved(batch)
            start += len(batch)
        return vectors

    def _whole_or_halved(self, batch: Sequence[str]) -> dict[str, Floats]:
        """Halving a refused batch finds either the texts to blame, or a size that the provider takes."""
        matrix = self._unless_refused(batch)
        if matrix is not None:
            return dict(zip(batch, matrix, strict=True))
        if len(batch) == 1:
            return {}
        half = (len(batch) + 1) // 2
        vectors = self._in_batches(batch[:half]) | self._in_batches(batch[half:])
        if len(vectors) == len(batch):  # No text was to blame, so the size was.
            self.batch_size = min(self.batch_size, half)
        return vectors

    def _unless_refused(self, batch: Sequence[str]) -> Floats | None:
        """The batch's vectors, or None if the embedder works but won't take it."""
        for _ in range(_TRIES_WHEN_UNCLEAR):
            try:
                return self._embed(batch, self._embeddings.embed_documents, self.timeout * _BATCH_PATIENCE)
            except ModelError as error:
                if is_outage(error):
                    raise
                self.fingerprint()  # Raises if the embedder takes nothing at all.
                if classify(error).kind is FailureKind.LASTING:
                    break
        return None

    def _wait_for_files(self, seconds: float | None) -> None:
        if isinstance(self._embeddings, LocalEmbeddings):
            self._embeddings._wait_for_files(seconds)

    @contextmanager
    def _translating_errors(self, texts: Sequence[str]) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            what = "failed"
            if not self.is_local and classify(error).kind is FailureKind.CREDENTIALS:
                what = "was denied access. Check its API key and account"
            raise ModelError(f"The embedder {self.name} {what}: {describe(error, texts)}") from error

    def _embed(self, texts: Sequence[str], embed: Callable[[list[str]], Any], timeout: float) -> Floats:
        with self._translating_errors(texts):
            self._wait_for_files(self.timeout)
            if self.is_local and isinstance(self._embeddings, LocalEmbeddings):
                return np.array(self._embeddings._vectors(texts), np.float32)
            vectors = np.array(within(timeout, lambda: embed(list(texts))), np.float32)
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
