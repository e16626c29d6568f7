"""Conversations from chat logs, ChatGPT's export, and LangChain's chat loaders and histories."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from langchain_core.messages import BaseMessage

from .._core import labels as names
from .._core.errors import InputError
from .._core.labels import Labels
from .._core.policy import Policy
from .._core.records import Imported
from .._core.text import clean, digest
from .._db.base import Database
from .._extraction.base import Extractor
from .._loop.capture import write
from .._loop.capture.messages import IncomingMessage, as_message, read_one
from .._loop.capture.write import Capture
from .._loop.wakeup import Wakeup
from .dates import Dates
from .files import json_values, open_text

_TIME_KEYS = ("at", "timestamp", "created_at", "createdat", "create_time", "created", "time", "date")
_SESSION_KEYS = ("session", "session_id", "sessionid", "thread_id", "threadid", "conversation_id", "conversationid")
_BATCH = 500
Conversation = tuple[str, list[IncomingMessage]]


@dataclass(frozen=True, kw_only=True)
class ChatImporter:
    db: Database
    policy: Policy
    wakeup: Wakeup
    extractor: Extractor
    capture: Capture

    def import_chats(
        self,
        labels: Labels,
        source: Any,
        user: str | None,
        use_model: bool,
        day_first: bool | None,
        dry_run: bool,
    ) -> Imported:
        """Read the source twice: first to check all of it and count, and then to write it in one transaction."""
        if use_model and not self.extractor.uses_model:
            raise InputError("Extraction by a model was asked for, but this Memory has no model=.")
        reader = _Reader(self.policy, Dates(day_first), user)
        read, sizes = reader.of(source), dict[str, int]()
        for session, messages in read():
            sizes[session] = sizes.get(session, 0) + sum(
                min(len(each.text), self.policy.chunk_chars) + 80 for each in messages
            )
        reader.check_speakers(sizes)
        calls = sum(min(-(-size // self.policy.chunk_chars), self.policy.max_calls_per_job) for size in sizes.values())
        added = total = 0
        with self.db.read() if dry_run else self.db.write() as tx:
            for session, messages in read():
                total += sum(bool(each.text) for each in messages)
                batch = write.Batch(labels, session, messages, use_model=use_model)
                added += 0 if dry_run else len(self.capture.write(tx, batch))
        self.wakeup.records_changed()
        return Imported(labels, total, added, calls * use_model)


class _Reader:
    def __init__(self, policy: Policy, dates: Dates, user: str | None) -> None:
        self._policy, self._dates, self._user = policy, dates, user
        self._speakers: set[str] = set()
        self._from_loader = False

    def of(self, source: Any) -> Callable[[], Iterator[Conversation]]:
        if isinstance(source, str | os.PathLike):
            return lambda: self._file(Path(source))
        if hasattr(source, "lazy_load"):
            return lambda: (each for chat in source.lazy_load() for each in self._conversation(chat))
        if hasattr(source, "messages"):
            history = {"id": getattr(source, "session_id", None), "messages": source.messages}
            return lambda: self._conversation(history)
        if not isinstance(source, Iterable):
            raise InputError("Pass a file's path, a LangChain chat loader or chat history, or a list of conversations.")
        values = [source] if isinstance(source, Mapping) else list(source)
        return lambda: self._values(enumerate(values, 1), "item")

    def check_speakers(self, sessions: Mapping[str, int]) -> None:
        self._dates.learning = False
        speakers = ", ".join(map(repr, sorted(self._speakers)[:12]))
        if not any(sessions.values()):
            raise InputError("No messages were found. Expected objects with 'role' and 'content', or with 'messages'.")
        if self._user is not None and self._user not in self._speakers:
            raise InputError(f"Nobody called {self._user!r} speaks here. The speakers are: {speakers or 'unnamed'}.")
        if self._user is None and self._from_loader and len(self._speakers) > 1:
            raise InputError(f"Say which speaker is the user, with user=. The speakers are: {speakers}.")

    def _file(self, path: Path) -> Iterator[Conversation]:
        with open_text(path) as text:
            yield from self._values(json_values(text), "line")

    def _values(self, values: Iterable[tuple[int, Any]], unit: str) -> Iterator[Conversation]:
        session, default, loose, counts = "", "", list[IncomingMessage](), dict[str, int]()
        for place, value in values:
            try:
                if not isinstance(value, BaseMessage) and not (isinstance(value, Mapping) and "role" in _keyed(value)):
                    yield from self._conversation(value)
                    continue
                fields = _keyed(value) if isinstance(value, Mapping) else {}
                default = default or f"import-{digest(as_message(self._plain(value)).text)}"
                given = _first(fields, _SESSION_KEYS)
                name = default if given is None else names.name(given, "A session's id")
                if loose and (name != session or len(loose) >= _BATCH):
                    yield session, loose
                    loose = []
                session, counts[name] = name, counts.get(name, -1) + 1
                loose += self._said(value, counts[name], None)
            except InputError as error:
                raise InputError(f"{unit} {place}: {error}") from error
        if loose:
            yield session, loose

    def _conversation(self, value: Any) -> Iterator[Conversation]:
        fields = _keyed(value) if isinstance(value, Mapping) else {"messages": value}
        if isinstance(inner := _first(fields, ("conversations", "data", "items")), list) and "messages" not in fields:
            yield from self._values(enumerate(inner, 1), "item")
            return
        messages = _chatgpt(fields) if isinstance(fields.get("mapping"), Mapping) else fields.get("messages")
        if not isinstance(messages, list):
            raise InputError("expected a message with 'role' and 'content', or a conversation with 'messages'.")
        started = self._dates.read(_time_of(fields))
        said: list[IncomingMessage] = []
        for index, message in enumerate(messages):
            said += self._said(message, index, said[-1].at if said else started)
        given = _first(fields, (*_SESSION_KEYS, "id"))
        yield (
            f"import-{digest([each.id for each in said])}" if given is None else names.name(given, "A session's id"),
            said,
        )

    def _plain(self, message: Any) -> Any:
        if not isinstance(message, Mapping):
            return message
        fields = {key: value for key, value in _keyed(message).items() if key not in _TIME_KEYS}
        if "content" not in fields and "tool_calls" not in fields:
            raise InputError("a message has no 'content'.")
        content = fields.get("content")
        content = str(content) if isinstance(content, int | float) else content
        return fields | {"role": str(fields.get("role")).strip().lower(), "content": content}

    def _said(self, given: Any, index: int, last_time: int | None) -> list[IncomingMessage]:
        message = as_message(self._plain(given), index + 1)
        if (said := read_one(message, self._policy)) is None:
            return []
        extra = message.additional_kwargs | (_keyed(given) if isinstance(given, Mapping) else {})
        said.at = self._dates.read(_time_of(extra)) or last_time
        said.id = said.id or f"import-{digest(index, said.text, said.at)[:12]}"
        if said.source == "user":
            self._from_loader |= "sender" in extra
            said.speaker = clean(str(extra["sender"])).strip("\u200e ") if extra.get("sender") else said.speaker
            self._speakers.update([said.speaker] if said.speaker else [])
            if self._user is not None and said.speaker not in (None, self._user):
                said.source = "assistant"  # Other people's words are kept, and never become the user's facts.
            elif self._user is not None or "sender" in extra:
                said.data = {"own": True}
        return [said]


def _keyed(value: Mapping[Any, Any]) -> dict[str, Any]:
    return {str(key).strip().lower(): item for key, item in value.items()}


def _first(fields: Mapping[str, Any], keys: Iterable[str]) -> Any:
    return next((fields[key] for key in keys if fields.get(key) not in (None, "")), None)


def _time_of(fields: Mapping[str, Any]) -> Any:
    found, events = _first(fields, _TIME_KEYS), fields.get("events")
    if isinstance(found, str) and fields.get("date") and re.match(r"\d\d?:\d\d", found):
        return f"{fields['date']} {found}"
    if found is None and isinstance(events, list) and events and isinstance(events[0], Mapping):
        return events[0].get("message_time")  # Where LangChain's chat loaders put it.
    return found


def _chatgpt(conversation: Mapping[str, Any]) -> list[dict[str, Any]]:
    """The branch that was last shown. The export is a tree, with a branch for each edit and regenerated answer."""
    try:
        nodes, messages = dict(conversation["mapping"]), []
        place = conversation.get("current_node") or next(reversed(nodes), None)
        while node := nodes.pop(place, None):
            place, message = node.get("parent"), node.get("message") or {}
            parts = [part for part in (message.get("content") or {}).get("parts") or () if isinstance(part, str)]
            hidden = (message.get("metadata") or {}).get("is_visually_hidden_from_conversation")
            if parts and not hidden and message["author"]["role"] in ("user", "assistant"):
                fields = {"role": message["author"]["role"], "id": message.get("id"), "at": message.get("create_time")}
                messages.append(fields | {"content": "\n".join(parts)})
    except (KeyError, TypeError, AttributeError) as error:
        raise InputError(
            f"this is not a conversation as ChatGPT exports it ({type(error).__name__}: {error})."
        ) from None
    return messages[::-1]
