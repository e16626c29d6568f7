"""Procedural memory: Markdown files that are read once, at start-up. Nothing in the library writes them."""

import os
from pathlib import Path
from typing import NamedTuple

from .._core.errors import InputError
from .._core.text import digest

_VERSION_CHARS = 12


class Procedures(NamedTuple):
    """The files' text, joined in the order of their paths, and a hash of it."""

    text: str
    version: str


def load(folder: str | os.PathLike[str]) -> Procedures:
    root = Path(folder).expanduser()
    paths = sorted(path for path in root.rglob("*.md") if not _is_hidden(path.relative_to(root)))
    if not paths:
        raise InputError(f"procedures= must be a folder with Markdown (.md) files, and {root} has none.")
    text = "\n\n".join(filter(None, map(_read, paths)))
    return Procedures(text=text, version=digest(text)[:_VERSION_CHARS])


def _is_hidden(path: Path) -> bool:
    return any(part.startswith(".") for part in path.parts)


def _read(path: Path) -> str:
    try:
        return path.read_text("utf-8-sig").strip()
    except (OSError, UnicodeDecodeError) as error:
        raise InputError(f"Can't read the procedure {path}: {error}. Save it as readable UTF-8 text.") from error
