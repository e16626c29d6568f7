"""Numbered migrations, named `<part>_<number>.sql`. A released file never changes: add the next number."""

import re
from collections.abc import Iterator, Mapping
from functools import cache
from importlib import resources
from typing import Literal

Part = Literal["memory", "threads"]


@cache
def _scripts(part: Part) -> list[str]:
    files = sorted(resources.files(__name__).iterdir(), key=lambda file: file.name)
    return [file.read_text("utf-8") for file in files if file.name.startswith(f"{part}_")]


def latest(part: Part) -> int:
    return len(_scripts(part))


def statements(part: Part, version: int, types: Mapping[str, str]) -> Iterator[str]:
    """What takes a database from `version` to the latest, with the dialect's column types filled in."""
    for script in _scripts(part)[version:]:
        yield from filter(str.strip, re.sub("--.*", "", script).format_map(types).split(";"))


def tables(part: Part) -> list[str]:
    """In the order of their making, so that each comes after those it refers to."""
    return re.findall(r"^CREATE TABLE (\w+)", "\n".join(_scripts(part)), re.MULTILINE)
