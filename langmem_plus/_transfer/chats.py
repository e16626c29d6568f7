"""Conversations that took place outside a graph: handed over as they happen, or imported from a log."""

import math
import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from langchain_core.messages import BaseMessage

from .._core import labels as names
from .._core.errors import InputError
from .._core.imported import Imported
from .._core.labels import Labels
from .._core.policy import Policy
from .._core.records import Outcome
from .._core.redact import redact
from .._core.rows import RecordRow, record_id
from .._core.text import clean, digest
from .._db.base import Database
from .._extraction.base import Extractor
from .._loop.capture import messages as reading
from .._loop.capture.messages import IncomingMessage
from .._loop.capture.write import Batch, Capture
from .._loop.wakeup import Wakeup
from . import chatgpt
from .dates import Dates
from .files import json_values, open_text

_TIME_KEYS = ("at", "timestamp", "created_at", "createdat", "create_time", "created", "time", "date")
_SESSION_KEYS = ("session", "session_id", "sessionid", "thread_id", "threadid", "conversation_id", "conversationid")
_WRAPPER_KEYS = ("conversations", "data", "items")
_TIME_OF_DAY = re.compile(r"\d\d?:\d\d")
_BATCH_MESSAGES = 500
_FRAMING_CHARS = 80  # About what the extraction prompt adds to each message.
_SPEAKERS_NAMED = 12


class _Chat(NamedTuple):
    """A session's messages, or some of them."""

    session: str
    messages: list[IncomingMessage]


@dataclass(frozen=True, kw_only=True)
class ChatImporter:
    """Captures the messages and actions that an application hands over, and whole chat logs."""

    db: Database
    policy: Policy
    wakeup: Wakeup
    extractor: Extractor
    capture: Capture

    def record(
        self, labels: Labels, messages: object, *, session: str, at: int | None, expires_at: int | None
    ) -> list[RecordRow]:
        """Capture messages, and return those that were new."""
        incoming = reading.read(messages, self.policy)
        if not incoming:
            return []
        return self.capture.capture(Batch(labels, session, incoming, at=at, expires_at=expires_at))

    def record_action(
        self,
        labels: Labels,
        name: str,
        *,
        session: str,
        outcome: Outcome,
        result: str,
        arguments: object,
        at: int | None,
    ) -> RecordRow:
        """Capture an action's result, as if a tool had returned it."""
        message = IncomingMessage(
            source="tool",
            text=redact(result, self.policy),
            id=record_id(),
            outcome=outcome,
            data=reading.action(name, arguments, self.policy),
        )
        rows = self.capture.capture(Batch(labels, session, [message], at=at))
        if not rows:
            raise InputError(f"{name!r} is the name of a memory tool, whose results are never captured. Use another.")
        return rows[0]

    def import_chats(
        self, labels: Labels, source: Any, *, user: str | None, use_model: bool, day_first: bool | None, dry_run: bool
    ) -> Imported:
        """Read the source twice: first to check all of it and count, and then to write it in one transaction."""
        if use_model and not self.extractor.uses_model:
            raise InputError("Extraction by a model was asked for, but this Memory has no model=.")
        reader = _Reader(self.policy, Dates(day_first), user)
        read_chats = reader.repeatable(source)
        sizes = self._session_sizes(read_chats())
        if not any(sizes.values()):
            raise InputError("No messages were found. Expected objects with 'role' and 'content', or with 'messages'.")
        reader.end_first_pass()

        read = added = 0
        with self.db.read() if dry_run else self.db.write() as tx:
            for session, messages in read_chats():
                read += sum(bool(message.text) for message in messages)
                if not dry_run:
                    added += len(self.capture.write(tx, Batch(labels, session, messages, use_model=use_model)))
        self.wakeup.records_changed()
        model_calls = sum(map(self._model_calls, sizes.values())) if use_model else 0
        return Imported(scope=labels, read=read, added=added, model_calls=model_calls)

    def _session_sizes(self, chats: Iterable[_Chat]) -> Counter[str]:
        """About how many characters of each session an extraction model would read."""
        sizes = Counter[str]()
        for session, messages in chats:
            for message in messages:
                sizes[session] += min(len(message.text), self.policy.chunk_chars) + _FRAMING_CHARS
        return sizes

    def _model_calls(self, session_size: int) -> int:
        return min(math.ceil(session_size / self.policy.chunk_chars), self.policy.max_calls_per_job)


class _Reader:
    """Turns any kind of source into chats, and notes who speaks in them."""

    def __init__(self, policy: Policy, dates: Dates, user: str | None) -> None:
        self._policy = policy
        self._dates = dates
        self._user = user
        self._speakers: set[str] = set()
        self._has_senders = False  # LangChain's chat loaders give everyone the human role, and a "sender".

    def repeatable(self, source: Any) -> Callable[[], Iterator[_Chat]]:
        """A function that reads the source from its start."""
        if isinstance(source, str | os.PathLike):
            return partial(self._from_file, Path(source))
        if hasattr(source, "lazy_load"):
            return partial(self._from_loader, source)
        if hasattr(source, "messages"):
            history = {"id": getattr(source, "session_id", None), "messages": source.messages}
            return partial(self._from_conversation, history)
        if not isinstance(source, Iterable):
            raise InputError("Pass a file's path, a LangChain chat loader or chat history, or a list of conversations.")
        values = [source] if isinstance(source, Mapping) else list(source)
        return partial(self._from_list, values)

    def end_first_pass(self) -> None:
        """Check what only the whole source shows."""
        self._dates.end_first_pass()
        speakers = ", ".join(map(repr, sorted(self._speakers)[:_SPEAKERS_NAMED]))
        if self._user is not None and self._user not in self._speakers:
            raise InputError(f"Nobody called {self._user!r} speaks here. The speakers are: {speakers or 'unnamed'}.")
        if self._user is None and self._has_senders and len(self._speakers) > 1:
            raise InputError(f"Say which speaker is the user, with user=. The speakers are: {speakers}.")

    def _from_file(self, path: Path) -> Iterator[_Chat]:
        with open_text(path) as text:
            yield from self._from_values(json_values(text), unit="line")

    def _from_loader(self, loader: Any) -> Iterator[_Chat]:
        for conversation in loader.lazy_load():
            yield from self._from_conversation(conversation)

    def _from_list(self, values: list[Any]) -> Iterator[_Chat]:
        return self._from_values(enumerate(values, 1), unit="item")

    def _from_values(self, values: Iterable[tuple[int, Any]], *, unit: str) -> Iterator[_Chat]:
        """Each value is a conversation or a single message. Single messages are gathered by their session."""
        gathered = _Chat("", [])
        default_session = ""
        counts = Counter[str]()
        for number, value in values:
            with _errors_at(f"{unit} {number}"):
                if not _is_message(value):
                    yield from self._from_conversation(value)
                    continue
                if not default_session:  # Named after the first message, so that a second import finds it again.
                    default_session = f"import-{digest(reading.as_message(_tidied(value)).text)}"
                session = _session_of(_fields_of(value), _SESSION_KEYS) or default_session
                if session != gathered.session or len(gathered.messages) >= _BATCH_MESSAGES:
                    if gathered.messages:
                        yield gathered
                    gathered = _Chat(session, [])
                if message := self._read_message(value, index=counts[session], last_time=None):
                    gathered.messages.append(message)
                counts[session] += 1
        if gathered.messages:
            yield gathered

    def _from_conversation(self, value: Any) -> Iterator[_Chat]:
        fields = _fields_of(value) if isinstance(value, Mapping) else {"messages": value}
        wrapped = _first(fields, _WRAPPER_KEYS)
        if isinstance(wrapped, list) and "messages" not in fields:
            yield from self._from_list(wrapped)
            return
        messages = self._messages_of(fields)
        session = _session_of(fields, (*_SESSION_KEYS, "id"))
        if session is None:
            session = f"import-{digest([message.id for message in messages])}"
        yield _Chat(session, messages)

    def _messages_of(self, conversation: Mapping[str, Any]) -> list[IncomingMessage]:
        listed = conversation.get("messages")
        if chatgpt.is_conversation(conversation):
            listed = chatgpt.last_shown(conversation)
        if not isinstance(listed, list):
            raise InputError("expected a message with 'role' and 'content', or a conversation with 'messages'.")
        last_time = self._dates.read(_time_of(conversation))
        messages = []
        for index, given in enumerate(listed):
            if message := self._read_message(given, index=index, last_time=last_time):
                messages.append(message)
                last_time = message.at
        return messages

    def _read_message(self, given: Any, *, index: int, last_time: int | None) -> IncomingMessage | None:
        """None for a message that is never captured, such as a system prompt."""
        converted = reading.as_message(_tidied(given), index + 1)
        message = reading.read_one(converted, self._policy)
        if message is None:
            return None
        fields = converted.additional_kwargs | _fields_of(given)
        message.at = self._dates.read(_time_of(fields)) or last_time
        if not message.id:
            message.id = f"import-{digest(index, message.text, message.at)[:12]}"
        if message.source == "user":
            self._attribute(message, fields)
        return message

    def _attribute(self, message: IncomingMessage, fields: Mapping[str, Any]) -> None:
        """Decide whether a message in the human role is the user's own."""
        has_sender = "sender" in fields
        self._has_senders |= has_sender
        if fields.get("sender"):
            message.speaker = clean(str(fields["sender"])).strip("\u200e ")  # WhatsApp adds a left-to-right mark.
        if message.speaker:
            self._speakers.add(message.speaker)
        user_is_named = self._user is not None
        if user_is_named and message.speaker not in (None, self._user):
            message.source = "assistant"  # Other people's words are kept, and never become the user's facts.
        elif user_is_named or has_sender:
            message.data = {"own": True}


@contextmanager
def _errors_at(place: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from error


def _is_message(value: Any) -> bool:
    return isinstance(value, BaseMessage) or "role" in _fields_of(value)


def _fields_of(value: Any) -> dict[str, Any]:
    """A mapping with its keys in lower case. Anything else has no fields."""
    if not isinstance(value, Mapping):
        return {}
    return {str(key).strip().lower(): item for key, item in value.items()}


def _tidied(message: Any) -> Any:
    """A log's message as capture takes it. Its time is left out, since capture reads only ISO times."""
    if not isinstance(message, Mapping):
        return message
    fields = {key: value for key, value in _fields_of(message).items() if key not in _TIME_KEYS}
    if "content" not in fields and "tool_calls" not in fields:
        raise InputError("a message has no 'content'.")
    content = fields.get("content")
    if isinstance(content, int | float):
        content = str(content)
    role = str(fields.get("role")).strip().lower()
    return fields | {"role": role, "content": content}


def _first(fields: Mapping[str, Any], keys: Iterable[str]) -> Any:
    """The value of the first of these keys that has one."""
    for key in keys:
        if fields.get(key) not in (None, ""):
            return fields[key]
    return None


def _session_of(fields: Mapping[str, Any], keys: Iterable[str]) -> str | None:
    given = _first(fields, keys)
    return None if given is None else names.name(given, "A session's id")


def _time_of(fields: Mapping[str, Any]) -> Any:
    time = _first(fields, _TIME_KEYS)
    if time is None:
        return _loader_time(fields.get("events"))
    is_time_of_day = isinstance(time, str) and _TIME_OF_DAY.match(time)
    if is_time_of_day and fields.get("date"):
        return f"{fields['date']} {time}"
    return time


def _loader_time(events: object) -> Any:
    """A message's time, from where LangChain's chat loaders put it."""
    if isinstance(events, list) and events and isinstance(events[0], Mapping):
        return events[0].get("message_time")
    return None
