"""Scrubbing one thread: finding the messages that a deletion reaches, and rewriting each of its tables without them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage
from langgraph.checkpoint.serde.base import SerializerProtocol

from ..._core.blocks import holds_recalled
from ..._core.deleted_text import DeletedText, as_text
from ..._core.thread_work import ThreadWork
from ..._db import checkpoints, places, thread_rows
from ..._db.base import Tx
from ..._db.checkpoints import Thread
from ..._db.codecs import message_ranges
from ..._db.codecs.message_ranges import Ranges
from ..._db.places import Duty
from ..._db.thread_rows import ThreadRow
from ..._loop.capture.messages import spoken
from ..._loop.conversation import is_user_message
from .blanking import Scrubber
from .codec import dumps, loads, numbers_in
from .giving_way import giving_way
from .pruning import Key, entries_of
from .shapes import load_checkpoint, load_metadata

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
class _Exchange:
    """What was first saved while a forgotten exchange took place."""

    steps: set[Key] = field(default_factory=set)
    values: set[Key] = field(default_factory=set)
    subagent_messages: set[int] = field(default_factory=set)


@dataclass(frozen=True, kw_only=True)
class Scrub:
    """What a deletion changes in one thread. Working that out takes long and needs no lock. Storing it is quick."""

    thread: Thread
    rows: dict[str, list[ThreadRow]]  # The rewritten ones, by table.
    blanked_ids: set[str]
    blanked_count: int
    passages: list[str]

    def store(self, tx: Tx) -> None:
        for table, rows in self.rows.items():
            thread_rows.write(tx, table, self.thread.id, rows, replace=True)
        # A run that is under way still holds these messages, and must not save them again.
        guarded = self.blanked_ids | {row["message_id"] for row in self.rows["messages"] if row["message_id"]}
        if guarded:
            checkpoints.add_blanked(tx, self.thread.id, guarded)
        if any(self.rows.values()):
            checkpoints.renew_token(tx, self.thread)


def plan_scrub(tx: Tx, thread: Thread, serde: SerializerProtocol, work: ThreadWork) -> Scrub:
    """Work out the thread without a deletion's text. It only reads."""
    messages = _stored_messages(tx, thread, serde)
    calls = _calls_by_result(messages)
    ids = _named_ids(messages, work.scrub[thread.name], work)
    exchange = _Exchange()
    if work.exchanges and ids:
        ids |= _replies(messages, ids, checkpoints.all_refs(tx, thread.id))
        ids |= _callers_in_exchange(calls, ids, work.deleted_text)
        exchange = _made_during(tx, thread, serde, _numbers_of(messages, ids))
        ids |= _ids_of(messages, exchange.subagent_messages)
    cut_ids = {*work.cut.get(thread.name, ()), *_answers_after_a_search(messages, work.deleted_text)} - ids
    deleted = work.deleted_text.apart_from(_said_by_user(messages, except_in=ids | cut_ids))
    ids |= {result for result, call in calls.items() if call.message_id in cut_ids and call.tells(deleted)}
    blanked = [message for message in messages.values() if message.id in ids]
    cut = [message for message in messages.values() if message.id in cut_ids]
    scrubber = Scrubber(ids, deleted, blanked, cut)
    return Scrub(
        thread=thread,
        rows=_Rewriter(tx, thread, serde, scrubber, exchange).run(),
        blanked_ids=ids,
        blanked_count=len({message.id for message in blanked}),
        passages=[*filter(None, map(spoken, blanked)), *scrubber.passages_cut()],
    )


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


def _answers_after_a_search(messages: _Messages, deleted: DeletedText) -> Iterator[str]:
    """Those that were saved after a memory tool's result had shown a deleted value."""
    was_shown = False
    for message in giving_way(messages.values()):
        if message.type == "tool" and holds_recalled(message.text) and deleted.names_value(message.text):
            was_shown = True
        elif was_shown and message.type == "ai" and message.id:
            yield message.id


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


def _made_during(tx: Tx, thread: Thread, serde: SerializerProtocol, blanked: set[int]) -> _Exchange:
    """What was first saved in the steps whose latest message is blanked, and in the graphs that ran inside them."""
    refs = thread_rows.refs_by_value(tx, thread.id)
    ends_blanked = {key for key, listed in giving_way(refs.items()) if _last_number(listed) in blanked}
    exchange = _Exchange()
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


@dataclass(frozen=True)
class _Rewriter:
    """Makes a thread's rows anew, with a method for each table's bodies. An unchanged body is the same object."""

    tx: Tx
    thread: Thread
    serde: SerializerProtocol
    scrubber: Scrubber
    exchange: _Exchange

    def run(self) -> dict[str, list[ThreadRow]]:
        return {table: self._rewrite(table, scrub) for table, scrub in _HANDLERS.items()}

    def _rewrite(self, table: str, scrub: Callable[["_Rewriter", ThreadRow, Any], Any]) -> list[ThreadRow]:
        load = load_checkpoint if table == "checkpoints" else loads
        rewritten = []
        for stored in giving_way(thread_rows.read(self.tx, table, self.thread.id)):
            row = dict(stored)
            body = load(self.serde, row["type"], row["body"])
            scrubbed = scrub(self, row, body)
            if scrubbed is not body:
                row["type"], row["body"] = dumps(self.serde, scrubbed)
            if row != stored:
                rewritten.append(row)
        return rewritten

    def checkpoint(self, row: ThreadRow, body: Any) -> Any:
        """It also rewrites the row's `meta`, which holds the run's metadata."""
        metadata = load_metadata(self.serde, row["meta_type"], row["meta"])
        scrubbed = self.scrubber.metadata(metadata)
        if scrubbed is not metadata:
            row["meta_type"], row["meta"] = dumps(self.serde, scrubbed)
        inline = self.scrubber.value(body["channel_values"])
        return body if inline is body["channel_values"] else {**body, "channel_values": inline}

    def channel_value(self, row: ThreadRow, body: Any) -> Any:
        _version, _, channel = row["name"].partition(":")
        return self.scrubber.channel(channel, body, of_exchange=(row["ns"], row["name"]) in self.exchange.values)

    def write(self, row: ThreadRow, body: Any) -> Any:
        of_exchange = (row["ns"], row["checkpoint"]) in self.exchange.steps
        return self.scrubber.channel(row["channel"], body, of_exchange=of_exchange)

    def message(self, _row: ThreadRow, body: Any) -> Any:
        return self.scrubber.value(body)


_HANDLERS: dict[str, Callable[[_Rewriter, ThreadRow, Any], Any]] = places.in_order(
    "threads",
    Duty.FORGET,
    {
        "checkpoints": _Rewriter.checkpoint,
        "channel_values": _Rewriter.channel_value,
        "writes": _Rewriter.write,
        "messages": _Rewriter.message,
    },
)
