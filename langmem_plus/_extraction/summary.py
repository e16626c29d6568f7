"""A session's summary, for when no model writes one."""

from collections.abc import Sequence

from .._core.rows import Claim, RecordRow
from .._core.terms import mentions
from .._core.text import sentences
from .._models import extractive
from .base import EMPTY_SUMMARY_START
from .english.speech import is_directive

_SUMMARY_CHARS = 480
_SMALL_TALK_CHARS = 12  # A sentence of this length or less is a greeting or a thank-you, as a rule.
_SHORT_SESSION_MESSAGES = 2


def summarise(earlier: RecordRow | None, messages: Sequence[RecordRow], facts: Sequence[Claim | RecordRow]) -> str:
    """An extractive summary. What became a fact stays out: facts are gated and corrected, and a summary is not."""
    values = [fact.value or fact.text for fact in facts]
    short_session = len(messages) <= _SHORT_SESSION_MESSAGES
    turns = [_turn(message, values, short_session=short_session) for message in _worth_telling(messages)]
    earlier_text = ""
    if earlier and not earlier.text.startswith(EMPTY_SUMMARY_START):
        earlier_text = earlier.text
    return extractive.summarise(earlier_text, turns, _SUMMARY_CHARS) or _empty_summary(facts)


def _worth_telling(messages: Sequence[RecordRow]) -> list[RecordRow]:
    """Of a tool's calls only the last, and that only if it failed: the rest says nothing of what was done."""
    last_calls = {message.speaker: message for message in messages if message.source == "tool"}
    still_failing = {call.id for call in last_calls.values() if call.outcome == "failure"}
    return [message for message in messages if message.source != "tool" or message.id in still_failing]


def _turn(message: RecordRow, fact_values: Sequence[str], *, short_session: bool) -> tuple[str, str]:
    """The speaker, and what of their message a summary may repeat."""
    if message.source == "tool":
        return "tool", f"{message.speaker or 'a call'}: {message.outcome}"
    candidates = sentences(message.text[: extractive.TURN_CHARS])
    keeps_small_talk = short_session and message.source == "user"  # It may be all that there is.
    if not keeps_small_talk:
        candidates = [sentence for sentence in candidates if len(sentence) > _SMALL_TALK_CHARS]
    kept = [sentence for sentence in candidates if _may_repeat(sentence, fact_values)]
    return message.speaker or message.source, "\n".join(kept)


def _may_repeat(sentence: str, fact_values: Sequence[str]) -> bool:
    if is_directive(sentence):
        return False
    return not any(mentions(sentence, value) for value in fact_values)


def _empty_summary(facts: Sequence[Claim | RecordRow]) -> str:
    subjects = dict.fromkeys((fact.attribute or "a note").replace("_", " ") for fact in facts)
    return f"{EMPTY_SUMMARY_START}: {', '.join(subjects) or 'nothing of note'}."
