"""Procedural memory: Markdown files that are read once, at start-up. Nothing in the library writes them."""

import os
from pathlib import Path
from typing import NamedTuple

from .._core.errors import InputError
from .._core.text import digest
from .lessons.skills import Skill, parse

_VERSION_CHARS = 12


class _Standing(NamedTuple):
    text: str
    version: str


class Procedures(_Standing):
    """The text for the system prompt, joined in the order of the files' paths, and a hash of all the files."""

    skills: tuple[Skill, ...] = ()  # Given only when relevant. It is no field, so that this stays a pair.


def load(folder: str | os.PathLike[str]) -> Procedures:
    root = Path(folder).expanduser()
    paths = sorted(path for path in root.rglob("*.md") if not _is_hidden(path.relative_to(root)))
    if not paths:
        raise InputError(f"procedures= must be a folder with Markdown (.md) files, and {root} has none.")
    contents = {path: _read(path) for path in paths}
    found = {path: skill for path in paths if (skill := parse(path, contents[path]))}
    # The other files in a skill's folder are its references, and no more meant for every request than it is.
    skill_folders = {path.parent for path in found} - {root}
    standing = [path for path in paths if path not in found and skill_folders.isdisjoint(path.parents)]
    text = "\n\n".join(filter(None, (contents[path] for path in standing)))
    everything = "\n\n".join(filter(None, contents.values()))
    procedures = Procedures(text=text, version=digest(everything)[:_VERSION_CHARS])
    procedures.skills = tuple(found.values())
    return procedures


def _is_hidden(path: Path) -> bool:
    return any(part.startswith(".") for part in path.parts)


def _read(path: Path) -> str:
    try:
        return path.read_text("utf-8-sig").strip()
    except (OSError, UnicodeDecodeError) as error:
        raise InputError(f"Can't read the procedure {path}: {error}. Save it as readable UTF-8 text.") from error
