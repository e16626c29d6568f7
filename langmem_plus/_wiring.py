"""Making parts from the parameters that they declare."""

import inspect
from typing import Any, TypeVar

T = TypeVar("T")


class Parts:
    """A parameter is filled by the value given under its name, or else by the one part of its annotated class."""

    def __init__(self, **given: object) -> None:
        self._given = given
        self._made: dict[type, Any] = {}

    def make(self, part: type[T]) -> T:
        if part not in self._made:
            arguments = {
                name: self._given[name] if name in self._given else self.make(parameter.annotation)
                for name, parameter in inspect.signature(part).parameters.items()
            }
            self._made[part] = part(**arguments)
        made: T = self._made[part]
        return made
