"""What happens when a part of the memory fails."""

import logging
from dataclasses import dataclass

from .errors import InputError, LangMemError

log = logging.getLogger("langmem_plus")


@dataclass(frozen=True)
class Trouble:
    strict: bool

    def degrade(self, what: str, error: LangMemError) -> None:
        """Go on without something that failed, unless the memory is strict or the caller is at fault."""
        if self.strict or isinstance(error, InputError):
            raise error
        log.warning("%s: %s", what, error)
