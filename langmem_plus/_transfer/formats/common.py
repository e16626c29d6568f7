"""What the formats share."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

from ..._core.errors import InputError

Fields = Mapping[str, Any]  # A JSON object, with its keys in lower case.
Message = dict[str, Any]  # In OpenAI's style, with its time in "at".
Skipped = Counter[str]  # How many items were left out, by the reason.

# The reasons that several formats have.
ATTACHMENT = "image, audio or attached file"
EMPTY = "no text"
OTHER_BRANCH = "edited or regenerated message"
PROGRAM_TEXT = "system prompt or other text of the program's"
REASONING = "model's reasoning"

# The keys under which an object holds a file's conversations, or its memories.
CHAT_LIST_KEYS = ("conversations", "data", "items")
MEMORY_LIST_KEYS = ("results", "memories")
USER_KEYS = ("user_id", "userid")

KNOWN_FORMATS = (
    "Chats can be OpenAI-style JSON or JSON Lines ('role' and 'content', or 'messages'), a ChatGPT or Claude export, "
    "Claude Code transcripts, ShareGPT, or LangChain's messages_to_dict. "
    "Facts (import_facts) can be CSV, mem0's JSON, or Markdown such as MEMORY.md and AGENTS.md."
)


class FactRow(NamedTuple):
    """A fact as a file has it. `cells` are named as the columns of a table of facts are."""

    line: int
    cells: dict[str, str]
    metadata: Any = None


def unknown_format(what: str) -> InputError:
    return InputError(f"{what} {KNOWN_FORMATS}")


def fields_of(value: Any) -> dict[str, Any]:
    """A mapping with its keys in lower case. Anything else has no fields."""
    if not isinstance(value, Mapping):
        return {}
    return {str(key).strip().lower(): item for key, item in value.items()}


def first(fields: Fields, keys: Iterable[str]) -> Any:
    """The value of the first of these keys that has one."""
    for key in keys:
        if fields.get(key) not in (None, ""):
            return fields[key]
    return None


def branch_to(leaf: object, parents: Mapping[Any, Any]) -> list[Any]:
    """The ids from a tree's root down to one of its nodes."""
    unvisited = dict(parents)
    branch = []
    while leaf in unvisited:  # Taking each node out ends the walk even if the parents form a loop.
        branch.append(leaf)
        leaf = unvisited.pop(leaf)
    return branch[::-1]


@contextmanager
def expecting(shape: str) -> Iterator[None]:
    """Refuse a value that began like a format and then turned out to have another shape."""
    try:
        yield
    except (KeyError, TypeError, AttributeError) as error:
        raise InputError(f"this is not {shape} ({type(error).__name__}: {error}).") from None


@contextmanager
def errors_at(place: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from error
