"""What the memory loop does to our checkpoints: deleting threads, blanking messages, and retention."""

import json
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from langchain_core.messages import BaseMessage

from ..._core.errors import UnreadableError
from ..._core.policy import Policy
from ..._core.redact import redact
from ..._db import checkpoints
from ..._db.base import Database, Tx
from ..._db.checkpoints import Thread
from ..._loop.capture.messages import spoken
from ..._loop.forget.threads import ThreadWork
from .blanking import Scrubber
from .codec import dumps, loads, numbers_in
from .pruning import History, Key
from .saver import Checkpointer


class _Exchange(NamedTuple):
    steps: set[Key]
    values: set[Key]
    subagents: set[int]  # message numbers


class Upkeep:
    def __init__(self, db: Database, saver: Checkpointer, policy: Policy) -> None:
        self._db, self._saver, self._serde, self._policy = db, saver, saver.serde, policy

    def holds(self, name: str, messages: Sequence[tuple[str, str]], saver: Any = None) -> bool:
        try:
            checkpoint = (self._saver if saver is None else saver).get({"configurable": {"thread_id": name}})
        except UnreadableError:
            return False
        lists = (value for value in (checkpoint or {}).get("channel_values", {}).values() if isinstance(value, list))
        held = (each for value in lists for each in value if isinstance(each, BaseMessage))
        return not set(messages).isdisjoint((each.id, redact(spoken(each), self._policy)) for each in held)

    def with_copies(self, names: Sequence[str]) -> dict[str, str]:
        with self._db.read() as tx:
            family = {name: name for name in checkpoints.existing(tx, names)}
            originals = {name: name for name in names}
            while originals:
                copies = checkpoints.copies_of(tx, list(originals))
                originals = {name: originals[source] for name, source in copies if name not in family}
                family |= originals
        return family

    def apply(self, work: ThreadWork) -> Counter[str]:
        removed = Counter[str]()
        for name in (*work.delete, *work.scrub):
            with self._db.write() as tx:
                thread = checkpoints.find(tx, name, lock=True)
                if thread and name in work.delete:
                    removed.update(threads=1, checkpoints=checkpoints.delete(tx, thread))
                elif thread:
                    removed["messages blanked in checkpoints"] += self._scrub(tx, thread, work)
        return removed

    def retain(self, count: int | None, since: int | None, *, dry_run: bool) -> int:
        with self._db.read(snapshot=False) as tx:
            names = checkpoints.threads_over(tx, count, since)
        dropped = 0
        for name in names:
            with self._db.write() as tx:
                if thread := checkpoints.find(tx, name, lock=True):
                    history = History(tx, thread, self._serde)
                    kept = history.newest(count or 2**62, since)
                    dropped += len(history.entries) - len(kept)
                    if not dry_run:
                        history.keep(kept)
        return dropped

    def _scrub(self, tx: Tx, thread: Thread, work: ThreadWork) -> int:
        stored = {row[0]: loads(self._serde, *row[2:]) for row in checkpoints.rows(tx, "messages", thread.id)}
        messages = {number: each for number, each in stored.items() if isinstance(each, BaseMessage)}
        ids = set(work.scrub[thread.name])
        ids |= {
            m.id
            for m in messages.values()
            if m.id and m.type == "human" and spoken(m) in work.deleted_text.texts and ids
        }
        ids |= {m.id for m in messages.values() if m.id and work.speaker and m.name == work.speaker}
        made = _Exchange(set(), set(), set())
        if work.exchanges and ids:
            ids |= _replies(messages, ids, checkpoints.all_refs(tx, thread.id))
            made = self._made_during(tx, thread, {number for number, each in messages.items() if each.id in ids})
            ids |= {m.id for number, m in messages.items() if m.id and number in made.subagents}
        scrubber = Scrubber(ids, work.deleted_text, [each for each in messages.values() if each.id in ids])
        changed = 0
        for table in ("messages", "channel_values", "writes", "checkpoints"):
            rewritten = [
                new for row in checkpoints.rows(tx, table, thread.id) if (new := self._row(table, row, scrubber, made))
            ]
            checkpoints.insert(tx, table, thread.id, rewritten, replace=True)
            changed += len(rewritten)
            if table == "messages" and (held := ids | {row[1] for row in rewritten if row[1]}):
                checkpoints.add_blanked(tx, thread.id, held)
        if changed:
            checkpoints.renew_token(tx, thread)
        return len(ids & {each.id for each in messages.values()})

    def _made_during(self, tx: Tx, thread: Thread, blanked: set[int]) -> _Exchange:
        """What was first saved in the steps whose latest message is blanked, and in the graphs that ran inside them."""
        rows = checkpoints.rows(tx, "channel_values", thread.id)
        refs = {(ns, name): json.loads(ranges) for ns, name, ranges, *_ in rows if ranges}
        made, values, numbers = _Exchange(set(), set(), set()), set[Key](), set[int]()
        for (ns, step), entry in History(tx, thread, self._serde).entries.items():
            held = {(ns, name) for name in entry.values.values()}
            fresh = {n for key in held - values for n in numbers_in(refs.get(key, ()))} - numbers
            if ns and ("", entry.metadata.get("parents", {}).get("")) in made.steps:
                made.subagents.update(fresh)
            elif not ns and any(refs[key][-1][1] - 1 in blanked for key in held & refs.keys()):
                made.steps.add((ns, step))
                made.values.update(held - values)
            values |= held
            numbers |= fresh
        return made

    def _row(self, table: str, row: Sequence[Any], scrubber: Scrubber, made: _Exchange) -> Sequence[Any] | None:
        """The row without what is forgotten, or None if it holds none of that. Every table ends in type and body."""
        value = loads(self._serde, *row[-2:])
        if table == "checkpoints":
            inline = scrubber.value(value["channel_values"])
            new = value if inline is value["channel_values"] else {**value, "channel_values": inline}
        elif table == "messages":
            new = scrubber.value(value)
        elif table == "writes":
            new = scrubber.channel(row[5], value, of_exchange=(row[0], row[1]) in made.steps)
        else:
            new = scrubber.channel(row[1].partition(":")[2], value, of_exchange=(row[0], row[1]) in made.values)
        return None if new is value else (*row[:-2], *dumps(self._serde, new))


def _replies(messages: dict[int, BaseMessage], ids: set[str], lists: Sequence[str]) -> set[str]:
    """What follows these user messages, up to the user's next, on any branch of the thread."""
    asked = {number for number, message in messages.items() if message.id in ids and message.type == "human"}
    found: set[str] = set()
    for numbers in (list(numbers_in(json.loads(refs))) for refs in (lists if asked else ())):
        for start in asked.intersection(numbers):
            for number in numbers[numbers.index(start) + 1 :]:
                if number not in messages or messages[number].type == "human":
                    break
                found.update([messages[number].id or ""] if messages[number].type != "system" else [])
    return found - {""}
