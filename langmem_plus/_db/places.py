"""Every table and column of both databases, and which of them hold users' text.

Forgetting, export, restore and `move` all walk this list. To add a table that holds text, add its entry here, and its
handlers in `_loop/forget/sweep.py`, `_transfer/export.py` and `_transfer/restore.py`. The package refuses to load
while one is missing, unless the entry says why none is needed.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum
from typing import TypeVar

from .migrations import Part

Handler = TypeVar("Handler")


class Duty(Enum):
    """What must be possible for users' text, wherever it is kept."""

    FORGET = "forgotten"
    EXPORT = "exported"
    RESTORE = "restored"


@dataclass(frozen=True, kw_only=True)
class Place:
    """One table. Names that a user or an application chose, and vectors made from text, count as text."""

    part: Part = "memory"
    table: str
    text: str = ""  # The columns that hold users' text, with spaces between them.
    plain: str = ""  # The columns that hold none.
    why_not_forgotten: str = ""  # Why forgetting needs no handler of its own for this table.
    why_not_exported: str = ""  # The same for export, and so for restore.

    @property
    def text_columns(self) -> list[str]:
        return self.text.split()

    @property
    def columns(self) -> list[str]:
        return [*self.plain.split(), *self.text_columns]

    def needs_handler(self, duty: Duty) -> bool:
        reason = self.why_not_forgotten if duty is Duty.FORGET else self.why_not_exported
        return bool(self.text) and not reason


# Each table comes after those that it refers to. An export's lines come in this order too.
PLACES = (
    Place(table="settings", plain="name value"),
    Place(
        table="scopes",
        text="labels",
        plain="id token version epoch brief",
        why_not_forgotten="Only erase() takes the labels. It deletes this row last, once the rest has been swept.",
        why_not_exported="The labels are in the export's header.",
    ),
    Place(
        table="records",
        text="text value data matters entity attribute session speaker metadata",
        plain=(
            "seq id scope changed kind state source at message_id digest importance expires_at outcome category "
            "confidence single pinned lineage replaces valid_from valid_to confirmed_at faded_at turn used_at "
            "ends_at resumes due value_key"
        ),
    ),
    Place(
        table="sources",
        text="quote speaker session metadata",
        plain="record episode source message_id at extractor",
        why_not_forgotten="They go with their record. `Removal` cuts the quotes of a fact that stays.",
    ),
    Place(
        table="pieces",
        text="terms vector",
        plain="id record start stop traits attempts analyser",
        why_not_forgotten="They go with their record.",
        why_not_exported="They are made again from the record's text.",
    ),
    Place(table="outbox", plain="id scope piece"),
    Place(
        table="sessions",
        text="name open_calls brief",
        plain="id scope thread watermark brief_version personal was_incognito",
    ),
    Place(table="unrecorded", plain="session mark"),
    Place(
        table="windows",
        text="summary",
        plain="id session marker",
        why_not_exported="They are in their session's line.",
    ),
    Place(
        table="jobs",
        text="error",
        plain="id scope session due needs_model urgent attempts owner leased_until",
        why_not_exported="A restore queues the unread messages anew.",
    ),
    Place(table="model_usage", plain="scope day calls input_tokens output_tokens"),
    Place(
        table="injections",
        text="query brief_text hits_text news_text session",
        plain="seq id scope at run message_id procedures stamp shared counted considered anchor parent given",
    ),
    Place(table="answers", plain="injection message_id"),
    Place(table="seals", plain="injection reasoning length messages preamble stripped"),
    Place(table="events", text="text reason session", plain="seq scope at action record_id"),
    Place(table="feedback", plain="record injection good"),
    Place(
        table="searches",
        text="thread",
        plain="record since",
        why_not_forgotten="They go with their record, or with their thread when `Deletion` takes that.",
        why_not_exported="They only tell a deletion where to look.",
    ),
    Place(table="tombstones", plain="hash"),
    Place(
        table="items",
        text="namespace key value",
        plain="id created updated touched ttl expires_at fields embedder record_id promoted",
    ),
    Place(
        table="item_vectors",
        text="vectors",
        plain="item",
        why_not_forgotten="They go with their item.",
        why_not_exported="They are made again from the item's value.",
    ),
    Place(
        table="erasures",
        text="threads",
        plain="id requested",
        why_not_forgotten="It is the deleted text itself, kept only until the threads have been scrubbed of it.",
        why_not_exported="It has been deleted.",
    ),
    Place(
        part="threads",
        table="threads",
        text="name copy_of",
        plain="id token guarded",
        why_not_forgotten="The name goes when the whole thread is deleted.",
        why_not_exported="The name is on each of the thread's lines.",
    ),
    Place(part="threads", table="checkpoints", text="meta body", plain="thread ns id parent run_id at meta_type type"),
    Place(part="threads", table="channel_values", text="body", plain="thread ns name refs type"),
    Place(
        part="threads", table="writes", text="body", plain="thread ns checkpoint task idx task_path channel refs type"
    ),
    Place(part="threads", table="messages", text="body", plain="thread number message_id type"),
    Place(part="threads", table="blanked", plain="thread message_id"),
    Place(part="threads", table="dead_checkpoints", plain="thread_hash id exact"),
)


def of(part: Part) -> list[Place]:
    return [place for place in PLACES if place.part == part]


def in_order(part: Part, duty: Duty, handlers: Mapping[str, Handler]) -> dict[str, Handler]:
    """The handlers of one database, by table, in the list's order. Raises if they leave any text out."""
    places = of(part)
    if unknown := handlers.keys() - {place.table for place in places}:
        raise LookupError(f"There is a handler for {sorted(unknown)}, but no such place. Add it to PLACES.")
    for place in places:
        if place.needs_handler(duty) and place.table not in handlers:
            raise LookupError(
                f"The table {place.table} holds users' text, which can't be {duty.value}. "
                "Add a handler for it, or say in its entry of PLACES why it needs none."
            )
    return {place.table: handlers[place.table] for place in places if place.table in handlers}
