"""A conversation in the data export of Claude's apps."""

from .anthropic_blocks import as_blocks, messages_in
from .common import ATTACHMENT, EMPTY, OTHER_BRANCH, Fields, Message, Skipped, branch_to, expecting


def is_conversation(fields: Fields) -> bool:
    return isinstance(fields.get("chat_messages"), list)


def conversation(fields: Fields, skipped: Skipped) -> Fields:
    with expecting("a conversation as Claude exports it"):
        turns = _last_shown(fields)
        skipped[OTHER_BRANCH] += len(fields["chat_messages"]) - len(turns)
        messages = [message for turn in turns for message in _messages_of(turn, skipped)]
    return {"id": fields.get("uuid"), "at": fields.get("created_at"), "messages": messages}


def _last_shown(fields: Fields) -> list[Fields]:
    """The turns of the last branch. An export that doesn't link its turns has them all taken, in order."""
    turns: list[Fields] = fields["chat_messages"]
    by_id = {turn.get("uuid"): turn for turn in turns}
    parents = {id: turn.get("parent_message_uuid") for id, turn in by_id.items()}
    is_linked = all(parents.values()) and any(parent in by_id for parent in parents.values())
    if not is_linked:
        return turns
    leaf = fields.get("current_leaf_message_uuid")
    if leaf not in by_id:
        leaf = turns[-1].get("uuid")
    return [by_id[id] for id in branch_to(leaf, parents)]


def _messages_of(turn: Fields, skipped: Skipped) -> list[Message]:
    skipped[ATTACHMENT] += len(turn.get("attachments") or ()) + len(turn.get("files") or ())
    # "text" repeats the blocks with the reasoning run in, so it serves only where they hold nothing.
    blocks = as_blocks(turn.get("content"))
    if all(block.get("type") == "text" and not block.get("text") for block in blocks):
        blocks = as_blocks(turn.get("text"))
    messages = messages_in(blocks, role=turn["sender"], id=turn.get("uuid"), skipped=skipped)
    if not messages:
        skipped[EMPTY] += 1
    return [message | {"at": turn.get("created_at")} for message in messages]
