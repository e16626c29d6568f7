"""A conversation as a face hands it to the loop, in plain values."""

from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass
from enum import StrEnum

from langchain_core.messages import AIMessage, BaseMessage

from .._core.blocks import ORIGIN
from .._core.labels import Labels
from .._core.modes import Mode

# How many messages at one end of a thread are looked up, so that a turn costs the same however long the thread is.
LOOK_BACK = 32


class RecallMode(StrEnum):
    """How often memory is searched: once for each message of the user's, or once for the whole session."""

    MESSAGE = "message"
    SESSION = "session"


@dataclass(frozen=True, kw_only=True)
class Conversation:
    labels: Labels  # Empty for a run that has memory off and names nobody.
    session: str
    messages: Sequence[BaseMessage]
    recall_mode: RecallMode
    captures: bool
    # With no checkpointer the caller sends the history each time, and its messages get new ids.
    checkpointed: bool
    # Whether the graph runs inside another, as a subagent does.
    nested: bool
    # Whether a human-role message is the user's own. In a nested graph, this may wait for the checkpointer.
    is_users: Callable[[BaseMessage], bool]
    # The scope that takes the facts about the user, if that is another.
    personal: Labels | None = None
    mode: Mode = Mode.ON  # Unless it is on, `captures` is false.
    metadata: str | None = None  # For the messages that are captured, as it is stored.

    @property
    def binds_thread(self) -> bool:
        """Whether the thread must belong to this scope. A subagent that only reads may borrow its caller's."""
        return self.captures or not self.nested


def is_user_message(message: BaseMessage) -> bool:
    """Whether the message has the human role and is not one of our own blocks."""
    return message.type == "human" and not message.additional_kwargs.get(ORIGIN)


def last_user_index(messages: Sequence[BaseMessage]) -> int | None:
    for index in reversed(range(len(messages))):
        if is_user_message(messages[index]):
            return index
    return None


def last_user_message(messages: Sequence[BaseMessage]) -> BaseMessage | None:
    index = last_user_index(messages)
    return None if index is None else messages[index]


def message_ids(messages: Sequence[BaseMessage]) -> list[str]:
    return [message.id for message in messages if message.id]


def answer_ids(messages: Sequence[BaseMessage], known: Container[str | None] = ()) -> list[str]:
    """The ids of the answers to the user's latest message, and of their tool calls. `known` answers are left out."""
    ids = []
    for message in messages[last_user_index(messages) or 0 :]:
        if isinstance(message, AIMessage) and message.id not in known:
            ids += [message.id, *(call["id"] for call in message.tool_calls)]
    return list(filter(None, ids))


def after_cut(messages: Sequence[BaseMessage], cut: int) -> list[BaseMessage]:
    """The messages from `cut` on, with the system messages and the user's current one, which always stay."""
    return [messages[index] for index in indexes_after_cut(messages, cut)]


def indexes_after_cut(messages: Sequence[BaseMessage], cut: int) -> list[int]:
    question = last_user_index(messages)
    staying = [index for index in range(cut) if messages[index].type == "system" or index == question]
    return [*staying, *range(cut, len(messages))]
