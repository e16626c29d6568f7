"""Finding, from the calls alone, the actions of a session that were put right."""

from collections.abc import Sequence
from itertools import takewhile

from ..._core.attempts import Attempt, arguments_of, command_in, likeness, quoted
from ..._core.rows import RecordRow
from ..._core.terms import terms
from ..._core.text import sentences
from ..._db import records
from ..._db.base import Tx
from ..._extraction.base import Extractor

_EARLIER_MESSAGES = 100
_REACH = 40  # How many messages after a failure its remedy may come.
_ALIKE = 0.5
_READ_CHARS = 2000


def with_earlier(tx: Tx, batch: Sequence[RecordRow], now: int) -> list[RecordRow]:
    """The batch after the messages that led up to it, or nothing if it has no action."""
    if not any(message.source == "tool" for message in batch):
        return []
    first = batch[0]
    earlier = records.episodes_before(tx, first.scope, first.session or "", first.seq, _EARLIER_MESSAGES)
    return [message for message in (*earlier, *batch) if message.is_current(now)]


def attempts_in(messages: Sequence[RecordRow], watermark: int, extractor: Extractor) -> list[Attempt]:
    """Those whose remedy comes after the watermark, so that each is found once."""
    found = []
    for index, action in enumerate(messages):
        if not _is_own_call(action):
            continue
        following = messages[index + 1 : index + 1 + _REACH]
        correction = None
        if action.outcome == "success":
            correction = _correction(action, following, extractor)
            if correction is None:
                continue
            following = [message for message in following if message.seq > correction.seq]
        worked = _remedy(action, following)
        if worked is None or worked.seq <= watermark:
            continue
        request, asked = _request(action, messages[:index])
        attempt = Attempt(
            failed=action,
            worked=worked,
            request=request,
            asked=asked,
            correction=correction,
            # "No, make it Friday" changes the task. A corrected command is a way of working.
            needs_advice=correction is not None and not command_in(arguments_of(action)),
        )
        found.append(attempt)
    return found


def _is_own_call(message: RecordRow) -> bool:
    """A call that a reviewer edited says nothing of what the agent should try."""
    if message.source != "tool":
        return False
    details = message.details
    return details.get("arguments") is not None and "proposed" not in details and "output_deleted" not in details


def _correction(action: RecordRow, following: Sequence[RecordRow], extractor: Extractor) -> RecordRow | None:
    """The user's next message, if it objects, and this was the last call of the tool before it."""
    for message in following:
        if message.source == "user":
            return message if extractor.first_look(message.text).objects else None
        if message.source == "tool" and message.speaker == action.speaker:
            return None
    return None


def _remedy(action: RecordRow, following: Sequence[RecordRow]) -> RecordRow | None:
    """The later success that is most like the call. If that is the same call, trying again was all it took."""
    arguments = arguments_of(action)
    successes = [
        later
        for later in following
        if later.speaker == action.speaker and later.outcome == "success" and _is_own_call(later)
    ]
    if not successes:
        return None
    best = max(successes, key=lambda later: likeness(arguments, arguments_of(later)))
    if arguments_of(best) == arguments:
        return None
    if likeness(arguments, arguments_of(best)) >= _ALIKE:
        return best
    # A value may have to change altogether, as "NYC" does to "New York". Then the new call must come at once.
    same_turn = takewhile(lambda message: message.source != "user", following)
    next_action = next((message for message in same_turn if message.source == "tool"), None)
    return successes[0] if successes[0] == next_action and not command_in(arguments) else None


def _request(action: RecordRow, earlier: Sequence[RecordRow]) -> tuple[RecordRow | None, str]:
    """The user's sentence that comes nearest to naming the tool, or else their last message."""
    said = [message for message in earlier if message.source == "user"]
    if not said:
        return None, ""
    wanted = set(terms(action.speaker or ""))
    request, asked, most = said[-1], said[-1].text, 0
    for message in said:
        for sentence in sentences(message.text[:_READ_CHARS]):
            shared = len(wanted.intersection(terms(sentence)))
            if shared > most:
                request, asked, most = message, sentence, shared
    return request, quoted(asked)
