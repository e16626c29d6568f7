"""Taking what was chosen for deletion out of each place of the memory database that holds text.

The threads' database is swept afterwards, outside this transaction, by `Purger.apply_to_threads`.
"""

from collections import Counter
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

from ..._core.blocks import recalled_blocks
from ..._core.deleted_text import MARK, DeletedText, block_mark
from ..._core.namespaces import namespace_of
from ..._core.policy import Policy
from ..._core.records import Record
from ..._core.rows import RecordRow
from ..._core.text import digest
from ..._db import erasures, items, jobs, logs, places, records, scopes
from ..._db.base import Tx
from ..._db.logs import InjectionRow
from ..._db.places import Duty
from ..._db.scopes import ScopeRow
from ..._extraction.base import Extractor
from ..capture import tombstones
from ..consolidate import summary
from ..consolidate.ledger import Ledger
from ..indexing import rewrite
from . import profile_note

_COUNTED_AS = {"fact": "facts", "episode": "episodes", "summary": "summaries", "lesson": "lessons"}
_FEW_IDS = 50  # Up to here, searching an entry for each id is quicker than decoding it.
_SUMMARISED_AGAIN = 60  # A session's last messages. Every writer waits meanwhile, and a summary holds only a few.


class Cause(Enum):
    REQUEST = auto()  # Some records are forgotten, and the summaries that drew on them are made again.
    ERASURE = auto()  # The whole scope goes.
    LIFETIME = auto()  # Records have grown old. Summaries stand as they are.


class Cut(NamedTuple):
    """A message that stays, less some of its sentences."""

    message: RecordRow
    sentences: list[str]
    rest: str


@dataclass(kw_only=True)
class Sweep:
    """One deletion in one scope, on its way through the places."""

    tx: Tx
    scope: ScopeRow
    policy: Policy
    extractor: Extractor
    now: int
    cause: Cause
    rows: list[RecordRow]
    cuts: list[Cut]
    deleted_text: DeletedText
    message_ids: dict[str, set[str]]  # The deleted messages of each session.
    cut_ids: dict[str, set[str]]  # Those that lose the sentences that tell, if they have any.
    stale_summaries: list[RecordRow]  # Those of `rows` that are to be made again from what is left.
    whole_session: str | None
    readers: set[str]  # The threads, of any scope, that were given what goes. The log's handler adds to them.
    found_by_search: set[str]  # Those of them in which the search tool showed it.

    # What the handlers find.
    removed: Counter[str] = field(default_factory=Counter)
    record_ids: set[str] = field(default_factory=set)  # Records that went, or that lost some of their text.
    other_readers: set[int] = field(default_factory=set)  # The other scopes whose models were given one of those.
    clean_blocks: set[str] = field(default_factory=set)  # The marks of logged blocks that showed none of them.
    block_verdicts: dict[str, bool] = field(default_factory=dict)  # Whether each block read so far tells.
    gone: list[Record] = field(default_factory=list)  # What a request took for good, as callers see it.

    @property
    def changed_sessions(self) -> set[str]:
        """Those that lose a message, or a part of one."""
        return {*self.message_ids, *(cut.message.session or "" for cut in self.cuts)}

    @property
    def takes_only_facts(self) -> bool:
        return not self.changed_sessions and all(row.kind == "fact" for row in self.rows)

    @property
    def was_unseen(self) -> bool:
        """After `run`: whether only facts went, which no message stated and no model is known to have been given."""
        was_given = self.readers or self.cut_ids or any(row.used_at for row in self.rows)
        return bool(self.rows) and not was_given and self.takes_only_facts

    def run(self) -> None:
        for forget in _HANDLERS.values():
            forget(self)


def _forget_records(sweep: Sweep) -> None:
    tx, scope, rows = sweep.tx, sweep.scope, sweep.rows
    if sweep.cause is Cause.REQUEST:
        sweep.gone = records.publish(tx, scope, [row for row in rows if row not in sweep.stale_summaries])
    for cut in sweep.cuts:
        _cut_message(sweep, cut)
    tombstones.bury(tx, scope.labels, rows, expired=sweep.cause is Cause.LIFETIME)
    sweep.removed["vectors"] += records.delete(tx, scope, [row.seq for row in rows])
    sweep.removed.update(_COUNTED_AS[row.kind] for row in rows)
    sweep.record_ids.update(row.id for row in rows)
    scopes.renew_epoch(tx, scope)
    for row in rows:
        if row.kind == "fact":
            Ledger(tx, scope, sweep.policy, sweep.now).settle(row)
    if sweep.cause is Cause.REQUEST:
        _forget_labels(sweep)
        _repair_summaries(sweep)


def _cut_message(sweep: Sweep, cut: Cut) -> None:
    message = cut.message
    tombstones.bury(sweep.tx, sweep.scope.labels, [message], expired=False)  # Or the whole would pass for an edit.
    rewrite(
        sweep.tx,
        sweep.scope,
        message,
        cut.rest,
        digest=digest(message.source == "tool", cut.rest),
        matters=None,
        metadata=sweep.deleted_text.without_telling_labels(message.metadata),
    )
    sweep.record_ids.add(message.id)
    sweep.removed["sentences"] += len(cut.sentences)


def _forget_labels(sweep: Sweep) -> None:
    """A label such as a chat's title comes with each of its runs. In other sessions it may be there by chance."""
    sessions = sorted({*sweep.changed_sessions, *sweep.cut_ids})
    personal = scopes.personal_scopes_of(sweep.tx, sweep.scope.id)
    citing = [sweep.scope.id, *(scope_id for scope_id, names in personal.items() if not names.isdisjoint(sessions))]
    for labels in erasures.labels_of_sessions(sweep.tx, sweep.scope.id, sessions):
        scrubbed = sweep.deleted_text.without_telling_labels(labels)
        if scrubbed != labels:
            erasures.replace_labels(sweep.tx, sweep.scope, sessions, labels, scrubbed)
            erasures.replace_cited_labels(sweep.tx, citing, sessions, labels, scrubbed)


def _repair_summaries(sweep: Sweep) -> None:
    sessions = {row.session for row in sweep.rows if row.kind == "summary"} | sweep.changed_sessions
    if note_id := profile_note.forget(sweep.tx, sweep.scope, sessions, sweep.deleted_text):
        sweep.record_ids.add(note_id)
    for stale in sweep.stale_summaries:
        _summarise_again(sweep, stale.session or "")


def _summarise_again(sweep: Sweep, name: str) -> None:
    tx, scope = sweep.tx, sweep.scope
    session = scopes.find_session(tx, scope.id, name)
    if session is None:
        return
    messages = erasures.last_consolidated(tx, scope.id, session, _SUMMARISED_AGAIN)
    if not messages:
        return
    facts = [fact for fact in records.facts(tx, scope.id) if fact.session == name]
    made = sweep.extractor.summarise(None, messages, facts)
    text = sweep.deleted_text.without_lines(made.text)
    if not text:
        text = sweep.extractor.summarise(None, [], facts).text
    summary.write(tx, scope, name, made._replace(text=text), messages)


def _forget_sessions(sweep: Sweep) -> None:
    """The scope's own stored briefs went when its epoch was raised."""
    tx, scope = sweep.tx, sweep.scope
    erasures.clear_readers_briefs(tx, scope.token)
    if sweep.cause is Cause.ERASURE:
        sweep.removed["jobs"] += len(jobs.of_scope(tx, scope.id))  # They go with the scope's row, as its sessions do.
    if sweep.cause is Cause.REQUEST:
        erasures.clear_open_calls(tx, scope.id)
    if sweep.whole_session is not None:
        sweep.removed["jobs"] += sum(job.session_name == sweep.whole_session for job in jobs.of_scope(tx, scope.id))
        erasures.delete_session(tx, scope.id, sweep.whole_session)


def _forget_running_summaries(sweep: Sweep) -> None:
    if sweep.cause is not Cause.REQUEST:
        return
    changed = sweep.changed_sessions
    stale = [
        running.id
        for running in erasures.running_summaries(sweep.tx, sweep.scope.id)
        if running.session in changed or sweep.deleted_text.names_value(running.text)
    ]
    erasures.delete_running_summaries(sweep.tx, stale)


def _forget_job_errors(sweep: Sweep) -> None:
    """A provider's error may quote any part of its input, in any form. The job stays, and is tried again."""
    if sweep.cause is not Cause.REQUEST:
        return
    changed = sweep.changed_sessions
    telling = [
        failure.id
        for failure in erasures.job_failures(sweep.tx, sweep.scope.id)
        if failure.session in changed or sweep.deleted_text.found_in(failure.error)
    ]
    erasures.replace_job_errors(sweep.tx, telling, f"It failed with an error that is now {MARK}.")


def _forget_injections(sweep: Sweep) -> None:
    tx, scope = sweep.tx, sweep.scope
    if sweep.cause is Cause.ERASURE or sweep.whole_session is not None:
        sweep.removed["injections"] += erasures.clear_log(tx, "injections", scope.id, sweep.whole_session)
    entries = _injections_to_read(sweep)
    suspects = _suspect_injections(sweep, entries)
    for entry in entries:
        if entry.seq in suspects:
            _update_injection(sweep, entry, _without_deleted_text(sweep, _without_deleted_records(sweep, entry)))
    _note_clean_blocks(sweep, [entry for entry in entries if entry.seq not in suspects])
    # What another scope's own records say is its own, so in its log only the ids count.
    for entry in logs.readers_of(tx, scope.token):
        scrubbed = _without_deleted_records(sweep, entry)
        _update_injection(sweep, entry, scrubbed)
        if scrubbed != entry:
            sweep.other_readers.add(entry.scope)


def _injections_to_read(sweep: Sweep) -> list[InjectionRow]:
    """All of the scope's, unless only facts go. Then the database can pick out those with a trace of one."""
    are_few_facts = sweep.takes_only_facts and len(sweep.record_ids) <= _FEW_IDS
    clues = sweep.deleted_text.plain_clues() if are_few_facts else None
    if clues is None:
        return logs.injections(sweep.tx, sweep.scope.id)
    return logs.injections_with(sweep.tx, sweep.scope.id, sorted(sweep.record_ids), clues)


def _suspect_injections(sweep: Sweep, entries: list[InjectionRow]) -> set[int]:
    """The `seq` of each that may lose something. Every writer waits meanwhile, so the rest are cleared in bulk."""
    if len(sweep.record_ids) > _FEW_IDS:
        return {entry.seq for entry in entries}
    seqs = _asked_with(sweep, entries)
    for record_id in sweep.record_ids:
        seqs |= {entry.seq for entry in entries if record_id in entry.considered or record_id in (entry.given or "")}
    return seqs | _showing(sweep, [entry for entry in entries if entry.seq not in seqs])


def _asked_with(sweep: Sweep, entries: list[InjectionRow]) -> set[int]:
    """Those made for a deleted message, or whose query may repeat one."""
    askers = set().union(*sweep.message_ids.values())
    queries = sweep.deleted_text.suspects([entry.query for entry in entries])
    return {entry.seq for entry in entries if entry.query in queries or entry.message_id in askers}


def _showing(sweep: Sweep, entries: list[InjectionRow]) -> set[int]:
    """Those with a block that tells."""
    blocks = {entry.seq: {entry.brief_text, entry.news_text, entry.hits_text} for entry in entries}
    telling = {block for block in set().union(*blocks.values()) if _block_tells(sweep, block)}
    return {seq for seq, own in blocks.items() if own & telling}


def _without_deleted_records(sweep: Sweep, entry: InjectionRow) -> InjectionRow:
    """The entry less each block that, by the log's own account, held a deleted record."""
    listed = f"{entry.considered}{entry.given}"
    if len(sweep.record_ids) <= _FEW_IDS and not any(record_id in listed for record_id in sweep.record_ids):
        return entry
    verdicts = {item.verdict for item in entry.records if item.id in sweep.record_ids}
    if logs.IN_BRIEF in verdicts:
        entry = entry._replace(brief_text=MARK)
    if logs.IN_HITS in verdicts:
        entry = entry._replace(hits_text=MARK)
    if entry.news_text:
        given = entry.link().given
        hits = {item.id for item in entry.records if item.verdict == logs.IN_HITS}
        if sweep.record_ids & ({*given.current, *given.ended} - hits):
            entry = entry._replace(news_text=MARK)
    return entry


def _without_deleted_text(sweep: Sweep, entry: InjectionRow) -> InjectionRow:
    """The entry less a query or a block that repeats what was deleted."""
    asked_by_deleted = entry.message_id in sweep.message_ids.get(entry.session, ())
    if asked_by_deleted or sweep.deleted_text.found_in(entry.query):
        entry = entry._replace(query=MARK)
    if _block_tells(sweep, entry.brief_text):
        entry = entry._replace(brief_text=MARK)
    if _block_tells(sweep, entry.news_text):
        entry = entry._replace(news_text=MARK)
    if _block_tells(sweep, entry.hits_text):
        entry = entry._replace(hits_text=MARK)
    return entry


def _block_tells(sweep: Sweep, block: str | None) -> bool:
    """Many entries have the same brief, so each block is read once."""
    if not block:
        return False
    if block not in sweep.block_verdicts:
        sweep.block_verdicts[block] = sweep.deleted_text.found_in_block(block)
    return sweep.block_verdicts[block]


def _note_clean_blocks(sweep: Sweep, entries: list[InjectionRow]) -> None:
    if sweep.deleted_text.summaries:
        texts = {text for entry in entries for text in entry.blocks}
        sweep.clean_blocks.update(block_mark(block) for text in texts for block in recalled_blocks(text))


def _update_injection(sweep: Sweep, entry: InjectionRow, scrubbed: InjectionRow) -> None:
    _note_clean_blocks(sweep, [scrubbed])
    if scrubbed == entry:
        return
    logs.rewrite_injection(sweep.tx, scrubbed._replace(stamp=""))  # With no stamp it is never given out again.
    sweep.removed["injections"] += 1
    sweep.readers.add(entry.session)


def _forget_events(sweep: Sweep) -> None:
    tx, scope = sweep.tx, sweep.scope
    if sweep.cause is Cause.ERASURE or sweep.whole_session is not None:
        erasures.clear_log(tx, "events", scope.id, sweep.whole_session)
    telling = [
        event.seq
        for event in erasures.event_texts(tx, scope.id)
        if event.record_id in sweep.record_ids or (event.text and sweep.deleted_text.found_in(event.text))
    ]
    erasures.delete_events(tx, telling)


def _forget_items(sweep: Sweep) -> None:
    def goes(item: items.Stored) -> bool:
        if sweep.cause is Cause.ERASURE or item.record_id in sweep.record_ids:
            return True
        # An item that became a fact stands for as long as that fact does.
        return not item.promoted and sweep.deleted_text.found_in(item.value)

    stored = items.in_namespace(sweep.tx, items.path(namespace_of(sweep.scope.labels)))
    sweep.removed["store items"] += items.delete_ids(sweep.tx, [item.id for item in stored if goes(item)])


_HANDLERS = places.in_order(
    "memory",
    Duty.FORGET,
    {
        "records": _forget_records,
        "sessions": _forget_sessions,
        "windows": _forget_running_summaries,
        "jobs": _forget_job_errors,
        "injections": _forget_injections,
        "events": _forget_events,
        "items": _forget_items,
    },
)
