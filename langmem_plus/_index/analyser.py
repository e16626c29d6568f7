"""The text analyser: the pieces by which a record is found, and what the embedder is given for each."""

from collections.abc import Callable

from .._core.rows import RecordRow
from .._db.pieces import Piece, Span
from .pieces import cut

# Raise this with any change to the pieces that a record gets: their spans, terms, traits or embedded text. That takes
# in `pieces.cut` and the terms and topics that it uses. Stored memories are then re-indexed in the background.
ANALYSER_VERSION = 1

# How many pieces of one record get a vector. All of them are searched by keyword.
_EMBEDDED_PIECES = 64
_EMBEDDED_TOOL_PIECES = 2
_TOOL_KEY_CHARS = 500


def analyse(record: RecordRow) -> list[Piece]:
    """A record's pieces, with no vectors yet."""
    if record.kind == "episode" and record.source == "tool":
        call = f"{record.speaker or ''} {record.details.get('arguments') or ''}"
        return cut(record.text, embed_first=_EMBEDDED_TOOL_PIECES, keys=call[:_TOOL_KEY_CHARS])
    return cut(record.text, embed_first=_EMBEDDED_PIECES, keys=record.attribute or "")


def embedded_text(record: RecordRow, span: Span, *, version: int) -> str:
    """What the vector stands for, of a piece that this version of the analyser made."""
    wording = _WORDINGS[max(since for since in _WORDINGS if since <= version)]
    return wording(record, record.text[span.start : span.stop])


def _with_speaker(record: RecordRow, passage: str) -> str:
    is_spoken = record.kind == "episode" and record.source != "tool"
    if is_spoken and record.speaker:
        return f"{record.speaker}: {passage}"
    return passage


# How a passage is put to the embedder, from each version on. Add an entry rather than change one: re-indexing needs
# the old wording to tell which stored vectors are still right.
_WORDINGS: dict[int, Callable[[RecordRow, str], str]] = {1: _with_speaker}
