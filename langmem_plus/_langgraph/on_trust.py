"""Reading, from a running graph, the user's words that a fact asked for by the model must stand on."""

from langchain_core.messages import BaseMessage
from langchain_core.runnables import RunnableConfig

from .._core.labels import Labels
from .._core.policy import Policy
from .._loop.backed_facts import RECENT_MESSAGES, Conversation
from .._loop.capture.messages import as_message, read_one
from .._loop.conversation import is_user_message
from .run import Resolver, Run, read_channel


def thread_messages(config: RunnableConfig) -> list[BaseMessage]:
    """The running graph's `messages`, if it has such a key."""
    try:
        return [as_message(message) for message in read_channel(config, "messages") or ()]
    except KeyError:
        return []


def conversation_of(config: RunnableConfig, labels: Labels, policy: Policy) -> Conversation:
    """The run's session and its recent user messages, without those that a supervisor or a tool wrote in that role."""
    messages = thread_messages(config)
    run = Run.of(Resolver("user_id", labels), config, messages)
    user_messages = []
    for message in messages[-RECENT_MESSAGES:]:
        if not (is_user_message(message) and run.is_users(message)):
            continue
        if incoming := read_one(message, policy):
            user_messages.append(incoming)
    return Conversation(labels=labels, session=run.session, user_messages=user_messages)
