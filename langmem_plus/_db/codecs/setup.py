"""The setting "setup": what a tool must know to open a memory as its application does."""

from typing import Any, NamedTuple

from .base import Codec


class Setup(NamedTuple):
    embedder: str | None  # Its name, or None for keyword search alone.
    embedded_chroma: bool


def _write(setup: Setup) -> object:
    return {"embedder": setup.embedder, "embedded": setup.embedded_chroma}


def _read_version_1(stored: Any) -> Setup:
    return Setup(embedder=stored.get("embedder"), embedded_chroma=bool(stored.get("embedded")))


SETUP = Codec(name="setup", write=_write, readers=[_read_version_1])
