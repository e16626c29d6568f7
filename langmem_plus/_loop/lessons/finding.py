"""Finding, from the calls alone, the actions of a session that were put right."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import NamedTuple

from ..._core.attempts import Attempt, quoted
from ..._core.calls import Call
from ..._core.outcomes import short_error
from ..._core.rows import RecordRow
from ..._core.terms import terms
from ..._core.text import sentences
from ..._db import records
from ..._db.base import Tx
from ..._extraction.base import Extractor
from ..recall.query import is_small_talk
from . import same_job
from .same_job import Fit

_EARLIER_MESSAGES = 100
_REACH = 40  # How many messages after a failure its remedy may come.
_READ_CHARS = 2000

_Objects = Callable[[str], bool]  # Whether a user's message finds fault with what was just done.


class _Remedy(NamedTuple):
    fit: Fit
    action: RecordRow
    correction: RecordRow | None = None


def with_earlier(tx: Tx, batch: Sequence[RecordRow], now: int) -> list[RecordRow]:
    """The batch after the messages that led up to it, or nothing if it has no action."""
    if not any(message.source == "tool" for message in batch):
        return []
    first = batch[0]
    earlier = records.episodes_before(tx, first.scope, first.session or "", first.seq, _EARLIER_MESSAGES)
    return [message for message in (*earlier, *batch) if message.is_current(now)]


def attempts_in(messages: Sequence[RecordRow], watermark: int, extractor: Extractor) -> list[Attempt]:
    """Those whose remedy comes after the watermark, so that each is found once. The doubtful ones come last."""
    objects = cache(lambda text: extractor.first_look(text).objects)
    found = []
    for index, action in enumerate(messages):
        earlier, following = messages[:index], messages[index + 1 : index + 1 + _REACH]
        if not _is_whole_call(action) or (following or [action])[-1].seq <= watermark:
            continue
        # Of those that fit equally well, the first is taken.
        remedy = max(_remedies(action, earlier, following, objects), key=lambda each: each.fit, default=None)
        if remedy is None or remedy.fit is Fit.NONE or remedy.action.seq <= watermark:
            continue
        request, asked = _request(action, earlier)
        attempt = Attempt(
            failed=action,
            worked=remedy.action,
            request=request,
            asked=asked,
            correction=remedy.correction,
            needs_advice=remedy.fit is Fit.DOUBTFUL,
        )
        found.append(attempt)
    return sorted(found, key=lambda attempt: attempt.needs_advice)


def _is_whole_call(message: RecordRow) -> bool:
    if message.source != "tool":
        return False
    return message.details.get("arguments") is not None and "output_deleted" not in message.details


def _is_own_success(message: RecordRow) -> bool:
    return _is_whole_call(message) and message.outcome == "success" and Call.proposed(message) is None


def _remedies(
    action: RecordRow, earlier: Sequence[RecordRow], following: Sequence[RecordRow], objects: _Objects
) -> Iterator[_Remedy]:
    if proposed := Call.proposed(action):
        if action.outcome == "success":
            yield _Remedy(same_job.after_review(proposed, Call.ran(action)), action)
    elif action.outcome == "failure":
        said = next((message.text[:_READ_CHARS] for message in reversed(earlier) if message.source == "user"), "")
        yield from _after_failure(action, following, said)
    else:
        yield from _after_correction(action, following, objects)


def _after_failure(action: RecordRow, following: Sequence[RecordRow], said: str) -> Iterator[_Remedy]:
    failed, error = Call.ran(action), short_error(action.text)
    at_once, has_edited = True, False
    for later in following:
        if later.source == "user":
            at_once = False
        if later.source != "tool":
            continue
        call = Call.ran(later)
        if _is_own_success(later):
            if call == failed:  # From here on it works as it was.
                return
            fit = same_job.after_failure(failed, call, error=error, said=said, at_once=at_once)
            yield _Remedy(min(fit, Fit.DOUBTFUL) if has_edited else fit, later)
            has_edited |= bool(failed.command) and call.edits  # The edit may be what mended it.
        at_once &= call.only_looks and call.tool != failed.tool


def _after_correction(action: RecordRow, following: Sequence[RecordRow], objects: _Objects) -> Iterator[_Remedy]:
    """What was done in answer to the user's next message, if this call was the last of its kind before that."""
    done = Call.ran(action)
    correction = None
    for later in following:
        if later.source == "user":
            if correction:
                return
            correction = later
        elif later.speaker == action.speaker and _is_own_success(later):
            call = Call.ran(later)
            if correction:
                said = correction.text[:_READ_CHARS]
                yield _Remedy(
                    same_job.after_correction(done, call, said=said, objects=objects(said)), later, correction
                )
            elif same_job.after_correction(done, call, said="", objects=False):
                return


def _request(action: RecordRow, earlier: Sequence[RecordRow]) -> tuple[RecordRow | None, str]:
    """The user's sentence that comes nearest to naming the tool, or else the last message that is more than a "yes"."""
    said = [message for message in earlier if message.source == "user"]
    if not said:
        return None, ""
    wanted = set(terms(action.speaker or ""))
    request = next((message for message in reversed(said) if not is_small_talk(message.text[:_READ_CHARS])), said[-1])
    asked, most = request.text, 0
    for message in said:
        for sentence in sentences(message.text[:_READ_CHARS]):
            shared = len(wanted.intersection(terms(sentence)))
            if shared > most:
                request, asked, most = message, sentence, shared
    return request, quoted(asked)
