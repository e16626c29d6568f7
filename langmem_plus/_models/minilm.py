"""The default embedder: all-MiniLM-L6-v2, quantised, through ONNX Runtime."""

import json
import re
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from langchain_core.embeddings import Embeddings

from .._core.errors import InputError
from .._core.process import PerProcess
from .._core.terms import looks_english
from .download import Download

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
REVISION = "751bff37182d3f1213fa05d7196b954e230abad9"
_TOKENIZER = "tokenizer.json"
_WEIGHTS = "onnx/model_quantized.onnx"
_FILES = (_TOKENIZER, _WEIGHTS)
_MAX_TOKENS = 512
_MAX_CHARS = 10 * _MAX_TOKENS  # More than fits, so that a huge text is not tokenized in vain.
_BACKLOG = 48
_WORD = re.compile(r"[^\W\d_]+")
_SAMPLE_CHARS = 300
_MARKS = 2  # The tokens that open and close a text.
_KNOWN_CHARS_PER_TOKEN = 3.1
_LOG_ERRORS_ONLY = 3


class LocalEmbeddings(Embeddings):
    """MiniLM on the CPU. It is fetched from the Hugging Face hub at first use (23 MB), or read from `folder`.

    Args:
        folder: Holds `tokenizer.json` and `onnx/model_quantized.onnx`, as the hub's repository does.
    """

    model = REPOSITORY

    def __init__(self, folder: str | Path | None = None) -> None:
        self._folder = None if folder is None else Path(folder).expanduser().resolve()
        for name in _FILES:
            if self._folder is not None and not (self._folder / name).is_file():
                raise InputError(f"{self._folder} has no {name}. Copy it from https://huggingface.co/{REPOSITORY}.")

    def embed_documents(self, texts: list[str]) -> list[list[float]]:
        """One unit vector for each text.

        Args:
            texts: Of each, the first 512 tokens are read.
        """
        return [self._vector(text).tolist() for text in texts]

    def embed_query(self, text: str) -> list[float]:
        """The same vector as a document gets.

        Args:
            text: The first 512 tokens are read.
        """
        return self.embed_documents([text])[0]

    def _wait_for_files(self, seconds: float | None) -> None:
        """Raise unless the model's files are here within the time. With None, wait as long as they take."""
        if self._folder is not None:
            return
        if seconds is None:
            _download.get().paths()
        else:
            _download.get().wait_briefly(seconds)

    def _vectors(self, texts: Sequence[str]) -> list[Any]:
        """A backlog gets two cores; anything less stays in the caller's thread."""
        if len(texts) < _BACKLOG:
            return list(map(self._vector, texts))
        with ThreadPoolExecutor(2, "langmem_plus-embed") as pool:
            return list(pool.map(self._vector, texts))

    def _knows_language(self, text: str) -> bool:
        """MiniLM has whole tokens for English words. It spells others out, and then finds any two such texts alike."""
        words = _WORD.findall(text[:_SAMPLE_CHARS])
        # Names and identifiers are spelled out in English too.
        plain = [word.lower() for place, word in enumerate(words) if word.islower() or not (place and word.isascii())]
        if not plain or looks_english(words):
            return True
        tokenizer, _ = _load(self._folder)
        pieces = len(tokenizer.encode(" ".join(plain)).ids) - _MARKS
        return sum(map(len, plain)) >= _KNOWN_CHARS_PER_TOKEN * pieces

    def _vector(self, text: str) -> Any:
        # One text a run: quantisation is scaled per run, so in a batch a text's vector depends on its neighbours.
        tokenizer, session = _load(self._folder)
        ids = tokenizer.encode(text[:_MAX_CHARS]).ids
        if len(ids) > _MAX_TOKENS:
            ids = [*ids[: _MAX_TOKENS - 1], ids[-1]]  # The last token marks the end.
        batch = np.array([ids], np.int64)
        feed = {"input_ids": batch, "attention_mask": np.ones_like(batch), "token_type_ids": np.zeros_like(batch)}
        pooled = session.run(None, feed)[0][0].mean(axis=0)
        return pooled / np.linalg.norm(pooled)


_loaded: PerProcess[dict[Path | None, tuple[Any, Any]]] = PerProcess(dict)
_loading = PerProcess(threading.Lock)
_download = PerProcess(lambda: Download(REPOSITORY, REVISION, _FILES))


def _load(folder: Path | None) -> tuple[Any, Any]:
    loaded = _loaded.get()
    if folder not in loaded:
        tokenizer, weights = [folder / name for name in _FILES] if folder else _download.get().paths()
        with _loading.get():
            if folder not in loaded:
                loaded[folder] = _tokenizer(tokenizer), _session(weights)
    return loaded[folder]


def _tokenizer(path: Path) -> Any:
    from tokenizers import Tokenizer

    # The file asks for padding and cutting to 128 tokens. Since tokenizers 1.0, encoding needs a compiled tokenizer.
    tokenizer = Tokenizer.from_str(json.dumps(json.loads(path.read_bytes()) | {"padding": None, "truncation": None}))
    return tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer


def _session(path: Path) -> Any:
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # Requests run side by side instead.
    options.log_severity_level = _LOG_ERRORS_ONLY
    return onnxruntime.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])
