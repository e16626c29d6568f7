"""A line of a Claude Code transcript. Much of what has the user's role there was not written by the user."""

import re
from collections.abc import Mapping

from .anthropic_blocks import as_blocks, messages_in
from .common import PROGRAM_TEXT, Fields, Message, Skipped, expecting

_BOOKKEEPING = "transcript line that is no message"
_SUBAGENT = "subagent's message"
_OWN_KEYS = ("sessionid", "parentuuid", "leafuuid", "messageid")
_PROGRAM_FLAGS = ("ismeta", "iscompactsummary", "isapierrormessage")
# What Claude Code adds to a user's turn: slash commands and their output, reminders, and the state of the editor.
_ADDED_TEXT = re.compile(
    r"<((?:command-|local-command-|bash-|ide_)[\w-]+|system-reminder|task-notification|user-prompt-submit-hook)>"
    r".*?</\1>|^\[Request interrupted by user[^\]]*\]",
    re.DOTALL,
)


def is_entry(fields: Fields) -> bool:
    if not isinstance(fields.get("type"), str) or "role" in fields or "messages" in fields:
        return False
    return isinstance(fields.get("message"), Mapping) or any(key in fields for key in _OWN_KEYS)


def messages(entry: Fields, skipped: Skipped) -> list[Message]:
    if reason := _reason_to_skip(entry):
        skipped[reason] += 1
        return []
    with expecting("a line of a Claude Code transcript"):
        blocks = as_blocks(entry["message"]["content"])
        if entry["type"] == "user":
            blocks = [_as_typed(block, skipped) for block in blocks]
        found = messages_in(blocks, role=entry["type"], id=entry.get("uuid"), skipped=skipped)
    return [message | {"at": entry.get("timestamp"), "session": entry.get("sessionid")} for message in found]


def _reason_to_skip(entry: Fields) -> str | None:
    if entry["type"] not in ("user", "assistant"):
        return _BOOKKEEPING
    if entry.get("issidechain"):
        return _SUBAGENT
    if any(entry.get(flag) for flag in _PROGRAM_FLAGS):
        return PROGRAM_TEXT
    return None


def _as_typed(block: Fields, skipped: Skipped) -> Fields:
    if block.get("type") != "text":
        return block
    typed, additions = _ADDED_TEXT.subn("", block["text"])
    if not additions:
        return block
    skipped[PROGRAM_TEXT] += 1
    return {"type": "text", "text": typed.strip()}
