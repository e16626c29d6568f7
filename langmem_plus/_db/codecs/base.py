"""A versioned JSON form, written out by hand so that renaming a field in the code changes nothing that is stored."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from ..._core.errors import StorageError, UnreadableError

T = TypeVar("T")

_VERSION, _VALUE = "$version", "$value"


@dataclass(frozen=True, kw_only=True)
class Codec(Generic[T]):
    """`readers` has one function for each version there has been, oldest first. `write` makes the latest.

    Version 1 is stored bare, and later ones in an object that names the version.
    """

    name: str
    write: Callable[[T], object]
    readers: Sequence[Callable[[Any], T]]

    def to_json(self, value: T) -> object:
        version = len(self.readers)
        written = self.write(value)
        return written if version == 1 else {_VERSION: version, _VALUE: written}

    def from_json(self, stored: Any) -> T:
        if not isinstance(stored, dict) or stored.keys() != {_VERSION, _VALUE}:
            return self.readers[0](stored)
        version: int = stored[_VERSION]
        if not 1 <= version <= len(self.readers):
            raise StorageError(f"A stored {self.name} has version {version}. Upgrade langmem-plus to read it.")
        return self.readers[version - 1](stored[_VALUE])

    def encode(self, value: T) -> str:
        return json.dumps(self.to_json(value), separators=(",", ":"), ensure_ascii=False)

    def decode(self, stored: str) -> T:
        try:
            return self.from_json(json.loads(stored))
        except (ValueError, TypeError, LookupError):  # Such an error may quote what is stored, so it is not chained.
            raise UnreadableError(f"A stored {self.name} is damaged. Restore the memory from a backup.") from None


def damaged_checkpoint(part: str) -> UnreadableError:
    return UnreadableError(
        f"A stored checkpoint is damaged in its {part}. Restore it from a backup, or remove it with delete_thread()."
    )
