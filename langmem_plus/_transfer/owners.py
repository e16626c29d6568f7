"""Whose rows of a file are whose, by their user_id. Several users' rows never go into one scope."""

from collections.abc import Hashable, Iterable

from .._loop.capture.messages import IncomingMessage
from .formats.common import USER_KEYS, Fields, fields_of, first

ANOTHER_USER = "another user's"
NO_USER = "no user_id"
_USERS_NAMED = 12


def listed(users: Iterable[str | None]) -> str:
    return ", ".join(sorted(map(repr, users))[:_USERS_NAMED])


def user_id_of(fields: Fields) -> str | None:
    for holder in (fields, fields_of(fields.get("metadata"))):
        if (given := first(holder, USER_KEYS)) is not None:
            return str(given).strip()
    return None


class ChatOwners:
    """Notes the users of a chat log and, once one of them is `chosen`, tells which messages are left out."""

    def __init__(self) -> None:
        self.users: set[str] = set()
        self.chosen: str | None = None
        self._last_to_speak: dict[Hashable, str | None] = {}
        self._share_a_session = False
        self._all_have_names = True

    @property
    def is_group_chat(self) -> bool:
        """Whether the users talk with each other under their names, which keep their words apart."""
        return self._share_a_session and self._all_have_names

    def restart(self) -> None:
        self._last_to_speak.clear()

    def reason_to_skip(self, message: IncomingMessage, user_id: str | None, session: Hashable) -> str | None:
        """An answer that has no user's id, or has the bot's own, is for whoever spoke last in its session."""
        if message.source == "user":
            self._note_speaker(message, user_id, session)
        if self.chosen is None:
            return None
        owner = user_id if user_id in self.users else self._last_to_speak.get(session)
        if owner == self.chosen:
            return None
        return NO_USER if owner is None else ANOTHER_USER

    def _note_speaker(self, message: IncomingMessage, user_id: str | None, session: Hashable) -> None:
        if user_id is not None:
            self.users.add(user_id)
            self._all_have_names &= bool(message.speaker)
            self._share_a_session |= self._last_to_speak.get(session) not in (None, user_id)
        self._last_to_speak[session] = user_id
