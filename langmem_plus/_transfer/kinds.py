"""Telling from a file's name and its first value what it holds."""

from collections.abc import Callable, Iterator
from pathlib import Path, PurePosixPath
from typing import Any, Literal

from .archives import Member, open_contents
from .export_lines import FORMAT
from .files import Text, text_of
from .formats import markdown, mem0, table
from .formats.common import FactRow, Skipped
from .json_reader import NotJsonError, json_values

FactFormat = Callable[[Text, Skipped], Iterator[FactRow]]

_JSON_SUFFIXES = (".json", ".jsonl")
_BY_SUFFIX: dict[str, FactFormat] = {
    **dict.fromkeys((".csv", ".tsv"), table.rows),
    **dict.fromkeys((".md", ".markdown", ".mdc"), markdown.rows),
}


def kind_of(path: Path) -> Literal["export", "facts", "chats"]:
    """Whatever is not known to be an export or facts is left to the chats' reader, which lists the known formats."""
    with open_contents(path) as contents:
        if len(contents.members) > 1:
            return "chats"
        [member] = contents.members
        if _format_by_name(path, member):
            return "facts"
        value = _first_value(member)
    if isinstance(value, dict) and value.get("format") == FORMAT:
        return "export"
    return "facts" if mem0.is_memories(value) else "chats"


def fact_format(path: Path, member: Member) -> FactFormat:
    if named := _format_by_name(path, member):
        return named
    is_json = member.name.lower().endswith(_JSON_SUFFIXES) or isinstance(_first_value(member), dict)
    return mem0.rows if is_json else table.rows


def _format_by_name(path: Path, member: Member) -> FactFormat | None:
    """Any of the suffixes may tell, as in facts.csv.gz, and so may those of the zip that the file is in."""
    for suffix in (*reversed(PurePosixPath(member.name).suffixes), *path.suffixes):
        if suffix.lower() in _JSON_SUFFIXES:  # As in notes.md.json.
            return None
        if suffix.lower() in _BY_SUFFIX:
            return _BY_SUFFIX[suffix.lower()]
    return None


def _first_value(member: Member) -> Any:
    with text_of(member) as text:
        try:
            return next((value for _, value in json_values(text)), None)
        except NotJsonError:
            return None
