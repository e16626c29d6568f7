"""Scrubbing one thread: finding the messages that a deletion reaches, and rewriting each of its tables without them."""

import json
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from langchain_core.messages import BaseMessage
from langgraph.checkpoint.serde.base import SerializerProtocol

from ..._core.thread_work import ThreadWork
from ..._db import checkpoints, places, thread_rows
from ..._db.base import Tx
from ..._db.checkpoints import Thread
from ..._db.places import Duty
from ..._db.thread_rows import ThreadRow
from ..._loop.capture.messages import spoken
from .blanking import Scrubber
from .codec import dumps, loads, numbers_in
from .pruning import History, Key

T = TypeVar("T")
_ROOT = ""  # The namespace of the outermost graph.
_Messages = dict[int, BaseMessage]  # By their number in the thread.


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
    ids = _named_ids(messages, work.scrub[thread.name], work)
    exchange = _Exchange()
    if work.exchanges and ids:
        ids |= _replies(messages, ids, checkpoints.all_refs(tx, thread.id))
        exchange = _made_during(tx, thread, serde, _numbers_of(messages, ids))
        ids |= {
            message.id for number, message in messages.items() if message.id and number in exchange.subagent_messages
        }
    blanked = [message for message in messages.values() if message.id in ids]
    cut_ids = set(work.cut.get(thread.name, ())) - ids
    cut = [message for message in messages.values() if message.id in cut_ids]
    scrubber = Scrubber(ids, work.deleted_text, blanked, cut)
    return Scrub(
        thread=thread,
        rows=_Rewriter(tx, thread, serde, scrubber, exchange).run(),
        blanked_ids=ids,
        blanked_count=len({message.id for message in blanked}),
        passages=[*filter(None, map(spoken, blanked)), *scrubber.passages_cut()],
    )


def _giving_way(items: Iterable[T]) -> Iterator[T]:
    """Let other threads run between items. Each of a turn's many queries would otherwise wait 5 ms for the GIL."""
    for item in items:
        time.sleep(0)
        yield item


def _stored_messages(tx: Tx, thread: Thread, serde: SerializerProtocol) -> _Messages:
    rows = thread_rows.read(tx, "messages", thread.id)
    stored = {row["number"]: loads(serde, row["type"], row["body"]) for row in _giving_way(rows)}
    return {number: message for number, message in stored.items() if isinstance(message, BaseMessage)}


def _numbers_of(messages: _Messages, ids: set[str]) -> set[int]:
    return {number for number, message in messages.items() if message.id in ids}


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
    for refs in _giving_way(message_lists):
        numbers = list(numbers_in(json.loads(refs)))
        for start in asked.intersection(numbers):
            replies.update(_ids_until_user_speaks(messages, numbers[numbers.index(start) + 1 :]))
    return replies


def _ids_until_user_speaks(messages: _Messages, numbers: Sequence[int]) -> Iterator[str]:
    for number in numbers:
        message = messages.get(number)
        if message is None or message.type == "human":
            return
        if message.id and message.type != "system":
            yield message.id


def _made_during(tx: Tx, thread: Thread, serde: SerializerProtocol, blanked: set[int]) -> _Exchange:
    """What was first saved in the steps whose latest message is blanked, and in the graphs that ran inside them."""
    message_lists = _message_lists(tx, thread)
    exchange = _Exchange()
    seen_values: set[Key] = set()
    seen_messages: set[int] = set()
    for (namespace, step), entry in _giving_way(History(tx, thread, serde).entries.items()):
        values = {(namespace, name) for name in entry.values.values()}
        new_values = values - seen_values
        new_messages = {number for key in new_values for number in numbers_in(message_lists.get(key, ()))}
        new_messages -= seen_messages
        if namespace != _ROOT:
            calling_step = entry.metadata.get("parents", {}).get(_ROOT)
            if (_ROOT, calling_step) in exchange.steps:
                exchange.subagent_messages |= new_messages
        elif any(_last_number(message_lists[key]) in blanked for key in values & message_lists.keys()):
            exchange.steps.add((namespace, step))
            exchange.values |= new_values
        seen_values |= values
        seen_messages |= new_messages
    return exchange


def _message_lists(tx: Tx, thread: Thread) -> dict[Key, Any]:
    """For each channel value that holds messages, the ranges of their numbers."""
    rows = thread_rows.read(tx, "channel_values", thread.id)
    return {(row["ns"], row["name"]): json.loads(row["refs"]) for row in rows if row["refs"]}


def _last_number(ranges: Sequence[Sequence[int]]) -> int:
    _start, stop = ranges[-1]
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
        rewritten = []
        for stored in _giving_way(thread_rows.read(self.tx, table, self.thread.id)):
            row = dict(stored)
            body = loads(self.serde, row["type"], row["body"])
            scrubbed = scrub(self, row, body)
            if scrubbed is not body:
                row["type"], row["body"] = dumps(self.serde, scrubbed)
            if row != stored:
                rewritten.append(row)
        return rewritten

    def checkpoint(self, row: ThreadRow, body: Any) -> Any:
        """It also rewrites the row's `meta`, which holds the run's metadata."""
        metadata = loads(self.serde, row["meta_type"], row["meta"])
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
