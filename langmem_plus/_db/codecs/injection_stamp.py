"""The conditions under which an injection or a brief was made. It is given out again only under the same ones."""

from typing import Any, NamedTuple

from .base import Codec


class SharedBrief(NamedTuple):
    """A read-only scope, and the version of the facts that it adds to a brief."""

    token: str
    version: int


class Stamp(NamedTuple):
    max_tokens: int
    shared: tuple[SharedBrief, ...]
    # With no checkpointer, the id of the history's first message: another history may lack what this one has said.
    history: str | None
    where: str | None = None  # The fingerprint of the filter on metadata.


def _write(stamp: Stamp) -> object:
    written = [stamp.max_tokens, [[brief.token, brief.version] for brief in stamp.shared], stamp.history]
    return [*written, stamp.where] if stamp.where else written


def _read_version_1(stored: Any) -> Stamp:
    max_tokens, shared, history, *where = stored
    briefs = tuple(SharedBrief(token=token, version=version) for token, version in shared)
    return Stamp(max_tokens=max_tokens, shared=briefs, history=history, where=where[0] if where else None)


STAMP = Codec(name="injection stamp", write=_write, readers=[_read_version_1])
