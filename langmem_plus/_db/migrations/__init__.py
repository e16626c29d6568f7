"""Numbered migrations. A released file never changes: add the next number.

A migration is `<part>_<number>.sql`, or `<part>_<number>.py` with a function `migrate(tx)`, or both, and then the SQL
runs first. Tables are made in SQL, where `tables` finds them. Outside quotes, `{text}` and the like stand for the
dialect's column types. All that a database is missing runs in one transaction.
"""

import importlib
import re
from collections.abc import Iterator, Mapping
from functools import cache
from importlib import resources
from importlib.resources.abc import Traversable
from typing import Literal, NamedTuple

from ..base import Tx

Part = Literal["memory", "threads"]

_FILE_NAME = re.compile(r"(?P<part>[a-z]+)_(?P<number>\d+)\.(?P<language>sql|py)")
_NEW_TABLE = re.compile(r"CREATE\s+TABLE\s+(?:IF\s+NOT\s+EXISTS\s+)?(\w+)", re.IGNORECASE)
# A doubled quote inside a literal reads as two literals side by side, which comes to the same.
_TOKEN = re.compile(
    r"""
      (?P<quoted>'[^']*'|"[^"]*")
    | (?P<comment>--[^\n]*|/\*.*?\*/)
    | (?P<column_type>\{\w+\})
    | (?P<end>;)
    | (?P<other>\w+|.)
    """,
    re.VERBOSE | re.DOTALL,
)


class _Step(NamedTuple):
    number: int
    is_python: bool
    file: Traversable


def latest(part: Part) -> int:
    return _steps(part)[-1].number


def apply(tx: Tx, part: Part, *, after: int, types: Mapping[str, str]) -> None:
    """Take a database from the version `after` to the latest. `types` has the dialect's column types."""
    for step in _steps(part):
        if step.number <= after:
            continue
        if step.is_python:
            module_name = step.file.name.removesuffix(".py")
            importlib.import_module(f"{__name__}.{module_name}").migrate(tx)
        else:
            for statement in _statements(step.file, types):
                tx.run_verbatim(statement)


def tables(part: Part) -> list[str]:
    """In the order of their making, so that each comes after those it refers to."""
    names = []
    for step in _steps(part):
        if step.is_python:
            continue
        for statement in _statements(step.file, types=None):
            if made := _NEW_TABLE.match(statement):
                names.append(made[1])
    return names


@cache
def _files() -> list[Traversable]:
    return list(resources.files(__name__).iterdir())


def _steps(part: Part) -> list[_Step]:
    steps = []
    for file in _files():
        name = _FILE_NAME.fullmatch(file.name)
        if name and name["part"] == part:
            steps.append(_Step(number=int(name["number"]), is_python=name["language"] == "py", file=file))
    return sorted(steps, key=lambda step: (step.number, step.is_python))


def _statements(script: Traversable, types: Mapping[str, str] | None) -> Iterator[str]:
    """A script's statements, without comments. Without `types`, the column types stay as they are written."""
    statement = ""
    for token in _TOKEN.finditer(script.read_text("utf-8") + "\n;"):
        if token["end"]:
            if statement.strip():
                yield statement.strip()
            statement = ""
        elif token["comment"]:
            statement += " "
        elif token["column_type"] and types is not None:
            statement += token[0].format_map(types)
        else:
            statement += token[0]
