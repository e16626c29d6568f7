"""Building a model's request from a thread's messages and memory's blocks. Every face does it here.

A block joins a copy of the user's message, since many chat templates want roles to alternate. It is data, so it never
gets the system role.
"""

from collections import defaultdict
from collections.abc import Sequence
from itertools import takewhile

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage

from .._core.blocks import BETWEEN, ORIGIN, SUMMARY, block
from .._loop.recall.injector import Placed

_LEFT_OUT = "(earlier messages left out)"


def with_blocks(messages: Sequence[BaseMessage], blocks: Sequence[Placed]) -> list[BaseMessage]:
    """Each block goes before the text of its message, or at the start if that is not among these."""
    texts = defaultdict(list)
    for placed in blocks:
        texts[identity(placed.message)].append(placed.text)
    request, present = list(messages), set()
    for index, known_as in enumerate(map(identity, messages)):
        if known_as in texts:
            request[index] = _joined(texts[known_as], messages[index])
            present.add(known_as)
    at_start = [placed.text for placed in blocks if identity(placed.message) not in present]
    return _starting_with(at_start, request)


def identity(message: BaseMessage | None) -> object:
    """Two messages may be equal, so each is known as an object. A tool's result may be a shortened copy of itself."""
    return message.id if message is not None and message.type == "tool" and message.id else id(message)


def with_summary(messages: Sequence[BaseMessage], summary: str) -> list[BaseMessage]:
    return _starting_with([summary_block(summary)], messages) if summary else with_opening(messages)


def with_opening(messages: Sequence[BaseMessage]) -> list[BaseMessage]:
    """A window that was cut inside a tool loop begins with a call. Providers want a user's message before that."""
    first = next((message for message in messages if message.type != "system"), None)
    begins_with_a_call = isinstance(first, AIMessage) and bool(first.tool_calls)
    return _starting_with([_LEFT_OUT] if begins_with_a_call else [], messages)


def summary_block(summary: str) -> str:
    return block(SUMMARY, summary.splitlines())


def _starting_with(blocks: Sequence[str], messages: Sequence[BaseMessage]) -> list[BaseMessage]:
    request = list(messages)
    if not blocks:
        return request
    start = next((index for index, message in enumerate(request) if message.type != "system"), len(request))
    if start < len(request) and request[start].type == "human":
        request[start] = _joined(blocks, request[start])
    else:  # The mark keeps a message that is all ours from being captured.
        request.insert(start, HumanMessage(BETWEEN.join(blocks), additional_kwargs={ORIGIN: "memory"}))
    return request


def _joined(blocks: Sequence[str], message: BaseMessage) -> BaseMessage:
    text = BETWEEN.join(blocks) + BETWEEN
    if isinstance(message.content, str):
        return message.model_copy(update={"content": text + message.content})
    # In Anthropic's own form a user's message holds the tools' results, which must come first.
    results = list(takewhile(_is_tool_result, message.content))
    content = [*results, {"type": "text", "text": text}, *message.content[len(results) :]]
    return message.model_copy(update={"content": content})


def _is_tool_result(part: object) -> bool:
    return isinstance(part, dict) and part.get("type") == "tool_result"
