"""The store namespace of each scope."""

from urllib.parse import unquote

from .labels import Labels

ROOT = "langmem_plus"
_ESCAPES = str.maketrans({"%": "%25", ".": "%2E", "\0": "%00"})  # LangGraph allows no dot or NUL in a label.


def namespace_of(scope: Labels) -> tuple[str, ...]:
    return (ROOT, *(label.translate(_ESCAPES) for label in scope))


def scope_of(namespace: tuple[str, ...]) -> Labels | None:
    """None for a namespace of plain documents, and no labels for the root itself."""
    return tuple(map(unquote, namespace[1:])) if namespace[:1] == (ROOT,) else None
