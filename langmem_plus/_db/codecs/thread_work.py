"""`erasures.threads`: what a deletion has yet to do to the checkpoints."""

from typing import Any

from ..._core.deleted_text import DeletedText
from ..._core.thread_work import OtherThreads, ThreadWork
from .base import Codec


def _write(work: ThreadWork) -> object:
    deleted = work.deleted_text
    stored = [work.delete, work.scrub, [deleted.texts, deleted.values, deleted.summaries], work.exchanges, work.speaker]
    since_format_2 = [work.cut, deleted.clean_blocks, deleted.phrases, work.others]
    since_format_2 += [work.found_by_search, work.finished, deleted.spared]
    return stored + since_format_2 if any(since_format_2) else stored


def _read_version_1(stored: Any) -> ThreadWork:
    delete, scrub, (texts, values, summaries), exchanges, speaker, *since_format_2 = stored
    nothing: Any = ({}, [], [], None, [], [], [])
    cut, clean_blocks, phrases, others, found_by_search, finished, spared = since_format_2 or nothing
    deleted_text = DeletedText(
        texts=texts, values=values, summaries=summaries, clean_blocks=clean_blocks, phrases=phrases, spared=spared
    )
    return ThreadWork(
        delete=delete,
        scrub=scrub,
        deleted_text=deleted_text,
        exchanges=exchanges,
        speaker=speaker,
        cut=cut,
        others=OtherThreads(*others) if others else None,
        found_by_search=found_by_search,
        finished=finished,
    )


THREAD_WORK = Codec(name="deletion", write=_write, readers=[_read_version_1])
