"""mem0's memories as JSON: what `get_all` returns, its "results" alone, or one memory a line."""

from collections.abc import Iterator
from typing import Any

from ..files import Text
from ..json_reader import json_values
from .common import EMPTY, MEMORY_LIST_KEYS, USER_KEYS, FactRow, Fields, Skipped, fields_of, first, unknown_format

_RELATION = "relation of mem0's graph"


def is_memories(value: Any) -> bool:
    """Whether a file's first value is a memory or a page of them."""
    fields = fields_of(value)
    page = first(fields, MEMORY_LIST_KEYS)
    if isinstance(page, list):
        return not page or _is_memory(fields_of(page[0]))
    return _is_memory(fields)


def rows(text: Text, skipped: Skipped) -> Iterator[FactRow]:
    for line, value in json_values(text):
        for memory in _memories_in(value, skipped):
            if not _is_memory(memory):
                raise unknown_format(f"line {line}: this is not a memory as mem0 gives it, with a 'memory'.")
            if memory["memory"].strip():
                yield FactRow(line, _cells_of(memory), memory.get("metadata"))
            else:
                skipped[EMPTY] += 1


def _is_memory(fields: Fields) -> bool:
    return isinstance(fields.get("memory"), str) and "role" not in fields and "messages" not in fields


def _memories_in(value: Any, skipped: Skipped) -> list[Fields]:
    fields = fields_of(value)
    if isinstance(fields.get("relations"), list):
        skipped[_RELATION] += len(fields["relations"])
    listed = value if isinstance(value, list) else first(fields, MEMORY_LIST_KEYS)
    return [fields_of(memory) for memory in listed] if isinstance(listed, list) else [fields]


def _cells_of(memory: Fields) -> dict[str, str]:
    cells = {
        "text": memory["memory"].strip(),
        "user": first(memory, USER_KEYS),
        # mem0 rewrites a memory in place, so its words date from the last update.
        "at": first(memory, ("updated_at", "updatedat", "created_at", "createdat")),
        "expires": first(memory, ("expiration_date", "expirationdate")),
    }
    return {name: str(cell) for name, cell in cells.items() if cell is not None}
