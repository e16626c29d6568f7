"""Scrubbing one thread: rewriting each of its tables without what a deletion reaches."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from langgraph.checkpoint.serde.base import SerializerProtocol

from ..._core.thread_work import ThreadWork
from ..._db import checkpoints, places, thread_rows
from ..._db.base import Tx
from ..._db.checkpoints import Thread
from ..._db.places import Duty
from ..._db.thread_rows import ThreadRow
from ..._loop.capture.messages import spoken
from .blanking import Scrubber
from .codec import dumps, loads
from .giving_way import giving_way
from .reach import Exchange, find_reach
from .shapes import load_checkpoint, load_metadata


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
    reach = find_reach(tx, thread, serde, work)
    scrubber = Scrubber(reach.ids, reach.deleted_text, reach.blanked, reach.cut)
    return Scrub(
        thread=thread,
        rows=_Rewriter(tx, thread, serde, scrubber, reach.exchange).run(),
        blanked_ids=reach.ids,
        blanked_count=len({message.id for message in reach.blanked}),
        passages=[*filter(None, map(spoken, reach.blanked)), *scrubber.passages_cut()],
    )


@dataclass(frozen=True)
class _Rewriter:
    """Makes a thread's rows anew, with a method for each table's bodies. An unchanged body is the same object."""

    tx: Tx
    thread: Thread
    serde: SerializerProtocol
    scrubber: Scrubber
    exchange: Exchange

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
