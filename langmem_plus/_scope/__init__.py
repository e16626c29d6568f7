"""Scope: the public face of one memory. Its methods are in one module a job; each checks and calls a use case."""

from .._core.labels import Labels
from .._core.namespaces import namespace_of
from .auditing import Auditing
from .base import labels_of, listed
from .curating import Curating
from .exporting import Exporting
from .forgetting import Forgetting
from .learning import Learning
from .moving import Moving
from .reading import Reading
from .writing import Writing

__all__ = ["Scope", "labels_of", "listed"]


class Scope(Writing, Reading, Curating, Learning, Auditing, Forgetting, Exporting, Moving):
    """One user's, team's or project's memory. Get it from `Memory.scope()`. Nothing it does reaches another scope."""

    @property
    def labels(self) -> Labels:
        """The labels that this scope was named by, as text."""
        return self._labels

    @property
    def namespace(self) -> tuple[str, ...]:
        """Where `memory.store` shows this scope's facts: `("langmem_plus", *labels)`, with dots escaped."""
        return namespace_of(self._labels)

    def __repr__(self) -> str:
        return f"Scope({', '.join(map(repr, self._labels))})"
