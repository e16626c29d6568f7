"""The text analyser: the pieces by which a record is found, and what the embedder is given for each."""

from .._core.attributes import when_it_matters
from .._core.rows import RecordRow
from .._db.pieces import Piece, Span
from .pieces import PIECE_CHARS, cut, hint_piece

# Raise this with any change to the pieces that a record gets: their spans, terms, traits or embedded text. That takes
# in `pieces.cut`, the keys that it uses, and the attributes' hints. Stored memories are then re-indexed.
ANALYSER_VERSION = 2

# How much of one record gets vectors. All of it is searched by keyword.
_EMBEDDED_CHARS = 32_000
_EMBEDDED_TOOL_CHARS = PIECE_CHARS + PIECE_CHARS // 4
# What a user says in passing is lost in the vector of a whole message. Past this much, the text is mostly pasted.
_BY_SENTENCE_CHARS = 3000
_TOOL_KEY_CHARS = 500


def analyse(record: RecordRow) -> list[Piece]:
    """A record's pieces, with no vectors yet."""
    if record.kind == "episode" and record.source == "tool":
        call = f"{record.speaker or ''} {record.details.get('arguments') or ''}"
        return cut(record.text, embedded_chars=_EMBEDDED_TOOL_CHARS, keys=call[:_TOOL_KEY_CHARS])
    is_users_message = record.kind == "episode" and record.source == "user"
    pieces = cut(
        record.text,
        embedded_chars=_EMBEDDED_CHARS,
        by_sentence_chars=_BY_SENTENCE_CHARS if is_users_message else 0,
        keys=record.attribute or "",
    )
    hint = hint_of(record)
    return [*pieces, hint_piece(hint)] if hint else pieces


def embedded_text(record: RecordRow, span: Span, *, version: int) -> str:
    """What the vector stands for, of a piece that this version of the analyser made.

    Re-indexing keeps a vector whose text is the same, so a change of wording must keep the old one for old versions.
    """
    if span.start == span.stop:
        return hint_of(record) if version == ANALYSER_VERSION else ""
    passage = record.text[span.start : span.stop]
    is_spoken = record.kind == "episode" and record.source != "tool"
    return f"{record.speaker}: {passage}" if is_spoken and record.speaker else passage


def hint_of(record: RecordRow) -> str:
    """The line on when the record matters, if there is one."""
    return record.matters or when_it_matters(record.attribute, record.category, record.value)
