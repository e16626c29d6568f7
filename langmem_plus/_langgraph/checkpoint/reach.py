"""Finding the messages and steps of one thread that a deletion reaches."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage
from langgraph.checkpoint.serde.base import SerializerProtocol

from ..._core.blocks import holds_recalled
from ..._core.deleted_text import MARK, DeletedText, as_text
from ..._core.thread_work import ThreadWork
from ..._db import checkpoints, thread_rows
from ..._db.base import Tx
from ..._db.checkpoints import Thread
from ..._db.codecs import message_ranges
from ..._db.codecs.message_ranges import Ranges
from ..._loop.capture.messages import spoken
from ..._loop.conversation import is_user_message
from .codec import loads, numbers_in
from .giving_way import giving_way
from .pruning import Key, entries_of

_ROOT = ""  # The namespace of the outermost graph.
_Messages = dict[int, BaseMessage]  # By their number in the thread, and in that order.


class _Call(NamedTuple):
    """A tool call, with the ids of the message that made it and of the user's message before that."""

    message_id: str
    asked_by: str | None
    arguments: dict[str, Any]

    def tells(self, deleted: DeletedText) -> bool:
        return deleted.repeats(as_text(self.arguments))


@dataclass
class Exchange:
    """What was first saved while a forgotten exchange took place."""

    steps: set[Key] = field(default_factory=set)
    values: set[Key] = field(default_factory=set)
    subagent_messages: set[int] = field(default_factory=set)


class Reach(NamedTuple):
    ids: set[str]  # Of the messages that go whole.
    blanked: list[BaseMessage]  # Those, in each stored version.
    cut: list[BaseMessage]  # The messages that lose what tells, if they have any.
    deleted_text: DeletedText  # Less the phrases that the user has said here.
    exchange: Exchange


def find_reach(tx: Tx, thread: Thread, serde: SerializerProtocol, work: ThreadWork) -> Reach:
    messages = _stored_messages(tx, thread, serde)
    calls = _calls_by_result(messages)
    ids = _named_ids(messages, work.scrub[thread.name], work)
    exchange = Exchange()
    if work.exchanges and ids:
        ids |= _replies(messages, ids, checkpoints.all_refs(tx, thread.id))
        ids |= _callers_in_exchange(calls, ids, work.deleted_text)
        exchange = _made_during(tx, thread, serde, _numbers_of(messages, ids))
        ids |= _ids_of(messages, exchange.subagent_messages)
    listed = set(work.cut.get(thread.name, ()))
    was_found = thread.name in work.found_by_search
    cut_ids = {*listed, *_unlogged_answers(messages, work.deleted_text, listed, was_found=was_found)} - ids
    ids |= _briefs(messages, work.deleted_text, cut_ids)
    deleted = work.deleted_text.apart_from(_said_by_user(messages, except_in=ids | cut_ids))
    ids |= {result for result, call in calls.items() if call.message_id in cut_ids and call.tells(deleted)}
    blanked = [message for message in messages.values() if message.id in ids]
    cut = [message for message in messages.values() if message.id in cut_ids]
    return Reach(ids=ids, blanked=blanked, cut=cut, deleted_text=deleted, exchange=exchange)


def _stored_messages(tx: Tx, thread: Thread, serde: SerializerProtocol) -> _Messages:
    rows = thread_rows.read(tx, "messages", thread.id)
    stored = {row["number"]: loads(serde, row["type"], row["body"]) for row in giving_way(rows)}
    return {number: message for number, message in sorted(stored.items()) if isinstance(message, BaseMessage)}


def _numbers_of(messages: _Messages, ids: set[str]) -> set[int]:
    return {number for number, message in messages.items() if message.id in ids}


def _ids_of(messages: _Messages, numbers: set[int]) -> set[str]:
    return {message.id for number, message in messages.items() if message.id and number in numbers}


def _named_ids(messages: _Messages, listed: Sequence[str], work: ThreadWork) -> set[str]:
    """The listed messages, the user's repeats of them under other ids, and all that a forgotten speaker said."""
    ids = set(listed)
    for message in messages.values():
        repeats = bool(listed) and message.type == "human" and spoken(message) in work.deleted_text.texts
        by_speaker = work.speaker is not None and message.name == work.speaker
        if message.id and (repeats or by_speaker):
            ids.add(message.id)
    return ids


def _replies(messages: _Messages, ids: set[str], message_lists: Sequence[str]) -> set[str]:
    """What follows these user messages, up to the user's next, on any branch of the thread."""
    asked = {number for number in _numbers_of(messages, ids) if messages[number].type == "human"}
    if not asked:
        return set()
    replies: set[str] = set()
    for refs in giving_way(message_lists):
        ranges = message_ranges.decode(refs)
        for number in asked:
            replies.update(_ids_until_user_speaks(messages, _numbers_after(number, ranges)))
    return replies


def _calls_by_result(messages: _Messages) -> dict[str, _Call]:
    """By the result's message id. Some models use a call's id again, so it stands for the latest call that had it."""
    latest: dict[str | None, _Call] = {}
    by_result: dict[str, _Call] = {}
    asked_by = None
    for message in giving_way(messages.values()):
        if is_user_message(message):
            asked_by = message.id
        elif isinstance(message, AIMessage) and message.id:
            latest |= {call["id"]: _Call(message.id, asked_by, call["args"]) for call in message.tool_calls}
        elif isinstance(message, ToolMessage) and message.id and message.tool_call_id in latest:
            by_result.setdefault(message.id, latest[message.tool_call_id])
    return by_result


def _callers_in_exchange(calls: dict[str, _Call], ids: set[str], deleted: DeletedText) -> set[str]:
    """For a DeltaChannel, which has no list in which they would follow the user's message, and may give that no id.

    A result goes either with the exchange, or because its call tells. A later call that tells is only cut.
    """
    answered = [call for result, call in calls.items() if result in ids]
    return {call.message_id for call in answered if call.asked_by in ids or not call.tells(deleted)}


def _said_by_user(messages: _Messages, *, except_in: set[str]) -> Iterator[str]:
    for message in giving_way(messages.values()):
        if is_user_message(message) and message.id not in except_in:
            yield spoken(message)


def _unlogged_answers(messages: _Messages, deleted: DeletedText, listed: set[str], *, was_found: bool) -> Iterator[str]:
    """Those saved after a memory tool had shown what is deleted, or after a call had handed it on, as to a subagent."""
    was_shown = False
    for message in giving_way(messages.values()):
        if was_shown and message.type == "ai" and message.id:
            yield message.id
        elif message.type == "tool" and _shows(message.text, deleted, was_found=was_found):
            was_shown = True
        elif message.id in listed:
            was_shown = was_shown or bool(_told_to_tools(message, deleted))


def _shows(result: str, deleted: DeletedText, *, was_found: bool) -> bool:
    """`was_found` says that a search in this thread is known to have found it. Format 1 kept no note of searches."""
    if result == MARK:  # An earlier deletion has blanked it.
        return was_found
    if not holds_recalled(result) or not deleted.names_value(result):
        return False
    return was_found or deleted.shown_in_block(result)


def _briefs(messages: _Messages, deleted: DeletedText, cut_ids: set[str]) -> set[str]:
    """A subagent is given a call's argument as if a user had said it."""
    told: set[str] = set()
    ids = set()
    for message in giving_way(messages.values()):
        if message.id in cut_ids:
            told.update(_told_to_tools(message, deleted))
        if told and message.type == "human" and message.id and message.text in told:
            ids.add(message.id)
    return ids


def _told_to_tools(message: BaseMessage, deleted: DeletedText) -> list[str]:
    calls = message.tool_calls if isinstance(message, AIMessage) else []
    arguments = [as_text(argument) for call in calls for argument in call["args"].values()]
    return list(filter(deleted.repeats, arguments))


def _numbers_after(number: int, ranges: Ranges) -> Iterator[int]:
    """Those that follow it in a list of messages, or none if it is not there."""
    for index, (start, stop) in enumerate(ranges):
        if start <= number < stop:
            return numbers_in([[number + 1, stop], *ranges[index + 1 :]])
    return iter(())


def _ids_until_user_speaks(messages: _Messages, numbers: Iterable[int]) -> Iterator[str]:
    for number in numbers:
        message = messages.get(number)
        if message is None or message.type == "human":
            return
        if message.id and message.type != "system":
            yield message.id


def _made_during(tx: Tx, thread: Thread, serde: SerializerProtocol, blanked: set[int]) -> Exchange:
    """What was first saved in the steps whose latest message is blanked, and in the graphs that ran inside them."""
    refs = thread_rows.refs_by_value(tx, thread.id)
    ends_blanked = {key for key, listed in giving_way(refs.items()) if _last_number(listed) in blanked}
    exchange = Exchange()
    seen_values: set[Key] = set()
    seen_messages: set[int] = set()
    for namespace, entry in giving_way(entries_of(tx, thread, serde)):
        values = {(namespace, name) for name in entry.values.values()}
        new_values = values - seen_values
        new_messages = _numbers_listed(refs.get(key) for key in new_values) - seen_messages
        if namespace != _ROOT:
            calling_step = entry.metadata.get("parents", {}).get(_ROOT)
            if (_ROOT, calling_step) in exchange.steps:
                exchange.subagent_messages |= new_messages
        elif not values.isdisjoint(ends_blanked):
            exchange.steps.add((namespace, entry.saved.id))
            exchange.values |= new_values
        seen_values |= values
        seen_messages |= new_messages
    return exchange


def _numbers_listed(all_refs: Iterable[str | None]) -> set[int]:
    return set().union(*(numbers_in(message_ranges.decode(refs)) for refs in all_refs if refs))


def _last_number(refs: str) -> int:
    _start, stop = message_ranges.decode(refs)[-1]
    return stop - 1
