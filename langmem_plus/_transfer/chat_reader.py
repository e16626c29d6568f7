"""Any source of chats, in any known format, as sessions of messages."""

import os
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from contextlib import nullcontext
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from langchain_core.messages import BaseMessage

from .._core import checks
from .._core.errors import InputError
from .._core.policy import Policy
from .._core.text import clean, digest
from .._loop.capture import messages as reading
from .._loop.capture.messages import IncomingMessage
from .archives import Member, open_contents
from .dates import Dates
from .files import text_of
from .formats import chatgpt, claude, claude_code, langchain_dicts, sharegpt
from .formats.common import (
    CHAT_LIST_KEYS,
    EMPTY,
    PROGRAM_TEXT,
    Fields,
    Skipped,
    errors_at,
    fields_of,
    first,
    unknown_format,
)
from .formats.openai_style import session_of, tidied, time_of
from .json_reader import NotJsonError, json_values
from .owners import ChatOwners, listed, user_id_of

# Each has `is_conversation(fields)`, and `conversation(fields, skipped)`, which gives one that has "messages".
_CONVERSATION_FORMATS = (chatgpt, claude, sharegpt)
# Each has `is_entry(fields)`, and `messages(fields, skipped)`, which gives the OpenAI-style messages of one entry.
_ENTRY_FORMATS = (sharegpt, langchain_dicts, claude_code)
_OTHER_FILE = "other file in the zip or folder"
_BATCH_MESSAGES = 500


class Chat(NamedTuple):
    """A session's messages, or some of them."""

    session: str
    messages: list[IncomingMessage]
    unnamed: int | None = None  # If the session's name was made up here, which of the source's such chats this is.


class _Place(NamedTuple):
    """Where a message stands, and what it takes from there if it has none of its own."""

    session: Hashable  # The same for all the messages of one chat, whether or not that has a name.
    position: int
    last_time: int | None
    user_id: str | None


class ChatReader:
    """Turns any kind of source into chats, and notes who speaks in them and what was left out."""

    def __init__(self, source: Any, policy: Policy, dates: Dates, user: str | None) -> None:
        self.skipped = Skipped()
        self._policy = policy
        self._dates = dates
        self._user = user
        self._owners = ChatOwners()
        self._speakers: set[str] = set()
        self._has_senders = False  # LangChain's chat loaders give everyone the human role, and a "sender".
        self._unnamed = count()
        self._read_source = self._repeatable(source)

    def chats(self) -> Iterator[Chat]:
        """Read the source from its start."""
        self.skipped.clear()
        self._owners.restart()
        self._speakers.clear()
        self._unnamed = count()
        return self._read_source()

    def narrow_to_one_user(self) -> bool:
        """After a first reading. If the source has several users' chats, later readings give only `user`'s."""
        users = self._owners.users
        if self._owners.is_group_chat and (self._user in self._speakers or self._user not in users):
            return False
        if len(users) > 1:
            if self._user not in users:
                raise InputError(
                    f"These are the chats of several user_ids: {listed(users)}. Choose one with user= (--user), and "
                    "import each into their own scope."
                )
            self._owners.chosen = self._user
        elif self._user not in users:
            return False
        if self._user not in self._speakers:  # It named a user_id, and says nothing of who speaks.
            self._user = None
        return True

    def end_first_pass(self) -> None:
        """Check what only the whole source shows."""
        self._dates.end_first_pass()
        speakers = listed(self._speakers)
        if self._user is not None and self._user not in self._speakers:
            raise InputError(f"Nobody called {self._user!r} speaks here. The speakers are: {speakers or 'unnamed'}.")
        if self._user is None and self._has_senders and len(self._speakers) > 1:
            raise InputError(f"Say which speaker is the user, with user=. The speakers are: {speakers}.")

    def _repeatable(self, source: Any) -> Callable[[], Iterator[Chat]]:
        if isinstance(source, str | os.PathLike):
            return partial(self._from_path, checks.path(source, "source"))
        if hasattr(source, "lazy_load"):
            return partial(self._from_loader, source)
        if hasattr(source, "messages"):
            history = {"id": getattr(source, "session_id", None), "messages": source.messages}
            return partial(self._from_conversation, history)
        if not isinstance(source, Iterable):
            raise InputError("Pass a file's path, a LangChain chat loader or chat history, or a list of conversations.")
        values = [source] if isinstance(source, Mapping) else list(source)
        return partial(self._from_list, values)

    def _from_path(self, path: Path) -> Iterator[Chat]:
        with open_contents(path) as contents:
            self.skipped[_OTHER_FILE] += contents.others
            for member in contents.members:
                with nullcontext() if member.name == path.name else errors_at(member.name):
                    yield from self._from_file(member)

    def _from_file(self, member: Member) -> Iterator[Chat]:
        with text_of(member) as text:
            try:
                yield from self._from_values(json_values(text), unit="line")
            except NotJsonError as error:
                raise unknown_format(str(error)) from None

    def _from_loader(self, loader: Any) -> Iterator[Chat]:
        for conversation in loader.lazy_load():
            yield from self._from_conversation(conversation)

    def _from_list(self, values: list[Any], user_id: str | None = None) -> Iterator[Chat]:
        return self._from_values(enumerate(values, 1), unit="item", user_id=user_id)

    def _from_values(
        self, values: Iterable[tuple[int, Any]], *, unit: str, user_id: str | None = None
    ) -> Iterator[Chat]:
        """Each value is a conversation or a single message. Single messages are gathered by their session."""
        gathered = Chat("", [])
        default: Chat | None = None  # For the messages that name no session.
        counts = Counter[str]()
        for number, value in values:
            with errors_at(f"{unit} {number}"):
                if not _is_entry(value):
                    yield from self._from_conversation(value, user_id)
                    continue
                for given in self._messages_in(value):
                    if default is None:  # Named after the first message, so that a log that has grown is found again.
                        opening = reading.as_message(tidied(given)).text
                        default = Chat(f"import-{digest(opening)}", [], next(self._unnamed))
                    named = session_of(fields_of(given))
                    session = named or default.session
                    if session != gathered.session or len(gathered.messages) >= _BATCH_MESSAGES:
                        if gathered.messages:
                            yield gathered
                        gathered = Chat(session, [], None if named else default.unnamed)
                    place = _Place(session=named, position=counts[session], last_time=None, user_id=user_id)
                    if message := self._read_message(given, place):
                        gathered.messages.append(message)
                    counts[session] += 1
        if gathered.messages:
            yield gathered

    def _from_conversation(self, value: Any, user_id: str | None = None) -> Iterator[Chat]:
        """`user_id` is that of the object round it, if there is one."""
        fields = self._plain_conversation(value)
        user_id = user_id_of(fields_of(value)) or user_id
        wrapped = first(fields, CHAT_LIST_KEYS)
        if isinstance(wrapped, list) and "messages" not in fields:
            yield from self._from_list(wrapped, user_id)
            return
        messages = self._messages_of(fields, user_id)
        if self._owners.chosen is not None and not messages:
            return
        if session := session_of(fields, "id"):
            yield Chat(session, messages)
        else:
            yield Chat(f"import-{digest([message.id for message in messages])}", messages, next(self._unnamed))

    def _plain_conversation(self, value: Any) -> Fields:
        if not isinstance(value, Mapping):
            return {"messages": value}
        fields = fields_of(value)
        for known in _CONVERSATION_FORMATS:
            if known.is_conversation(fields):
                return dict(known.conversation(fields, self.skipped))
        return fields

    def _messages_of(self, conversation: Fields, user_id: str | None) -> list[IncomingMessage]:
        entries = conversation.get("messages")
        if not isinstance(entries, list):
            raise unknown_format("this is no message or conversation of a known format.")
        given_messages = (given for entry in entries for given in self._messages_in(entry))
        last_time = self._dates.read(time_of(conversation))
        session = session_of(conversation, "id") or object()
        messages = []
        for index, given in enumerate(given_messages):
            place = _Place(session=session, position=index, last_time=last_time, user_id=user_id)
            if message := self._read_message(given, place):
                messages.append(message)
                last_time = message.at
        return messages

    def _messages_in(self, entry: Any) -> list[Any]:
        """What stands where one message would. In some formats that is none, or several."""
        fields = fields_of(entry)
        for known in _ENTRY_FORMATS:
            if known.is_entry(fields):
                return list(known.messages(fields, self.skipped))
        return [entry]

    def _read_message(self, given: Any, place: _Place) -> IncomingMessage | None:
        """None for a message that is never captured, such as a system prompt, or that is another user's."""
        converted = reading.as_message(tidied(given), place.position + 1)
        message = reading.read_one(converted, self._policy)
        if message is None:
            self.skipped[PROGRAM_TEXT] += 1
            return None
        fields = converted.additional_kwargs | fields_of(given)
        if message.source == "user" and fields.get("sender"):
            message.speaker = clean(str(fields["sender"])).strip("\u200e ")  # WhatsApp adds a left-to-right mark.
        if reason := self._owners.reason_to_skip(message, user_id_of(fields) or place.user_id, place.session):
            self.skipped[reason] += 1
            return None
        if not message.text and not message.calls:
            self.skipped[EMPTY] += 1
        message.at = self._dates.read(time_of(fields)) or place.last_time
        if not message.id:
            message.id = f"import-{digest(place.position, message.text, message.at)[:12]}"
        if message.source == "user":
            self._attribute(message, fields)
        return message

    def _attribute(self, message: IncomingMessage, fields: Fields) -> None:
        """Decide whether a message in the human role is the user's own."""
        has_sender = "sender" in fields
        self._has_senders |= has_sender
        if message.speaker:
            self._speakers.add(message.speaker)
        user_is_named = self._user is not None
        if user_is_named and message.speaker not in (None, self._user):
            message.source = "assistant"  # Other people's words are kept, and never become the user's facts.
        elif user_is_named or has_sender:
            message.data = {"own": True}


def _is_entry(value: Any) -> bool:
    fields = fields_of(value)
    if isinstance(value, BaseMessage) or "role" in fields:
        return True
    return any(known.is_entry(fields) for known in _ENTRY_FORMATS)
