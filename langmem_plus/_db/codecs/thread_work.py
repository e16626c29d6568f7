"""`erasures.threads`: what a deletion has yet to do to the checkpoints."""

from typing import Any

from ..._core.deleted_text import DeletedText
from ..._core.thread_work import ThreadWork
from .base import Codec


def _write(work: ThreadWork) -> object:
    deleted = work.deleted_text
    return [work.delete, work.scrub, [deleted.texts, deleted.values, deleted.summaries], work.exchanges, work.speaker]


def _read_version_1(stored: Any) -> ThreadWork:
    delete, scrub, (texts, values, summaries), exchanges, speaker = stored
    deleted_text = DeletedText(texts=texts, values=values, summaries=summaries)
    return ThreadWork(delete=delete, scrub=scrub, deleted_text=deleted_text, exchanges=exchanges, speaker=speaker)


THREAD_WORK = Codec(name="deletion", write=_write, readers=[_read_version_1])
