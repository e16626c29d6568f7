"""Scope: the use cases that every face of the library calls."""

import os
from collections.abc import Iterable, Sequence
from datetime import date, timedelta
from typing import Any, Literal

from ._core import checks
from ._core import labels as names
from ._core.attributes import canonical
from ._core.display import Listing
from ._core.errors import InputError
from ._core.labels import Labels
from ._core.namespaces import namespace_of
from ._core.process import memory_pool
from ._core.records import (
    STATES,
    Conflict,
    Context,
    Event,
    Hit,
    Imported,
    Injection,
    Kind,
    Outcome,
    Receipt,
    Record,
    State,
    Stats,
    Why,
)
from ._core.redact import redact, redact_field
from ._core.rows import Citation, RecordRow, record_id
from ._core.text import tokens
from ._core.times import micros, optional_micros
from ._db import records, scopes
from ._loop.capture import messages as reading
from ._loop.capture.write import Batch
from ._loop.consolidate import direct
from ._loop.consolidate.ledger import entity_of
from ._loop.recall.query import Filters
from ._use_cases import UseCases

Time = date | str | None
_NAME_CHARS = 200


class Scope:
    """One user's, team's or project's memory. Get it from `Memory.scope()`. Nothing it does reaches another scope."""

    def __init__(self, use_cases: UseCases, labels: Labels) -> None:
        self._use_cases = use_cases
        self._labels = labels

    @property
    def labels(self) -> Labels:
        return self._labels

    @property
    def namespace(self) -> tuple[str, ...]:
        """Where `memory.store` shows this scope's facts: `("langmem_plus", *labels)`, with dots escaped."""
        return namespace_of(self._labels)

    def __repr__(self) -> str:
        return f"Scope({', '.join(map(repr, self._labels))})"

    def record(self, messages: Any, *, session: object, at: Time = None, ttl: timedelta | None = None) -> list[Record]:
        """Capture LangChain messages or OpenAI-style dicts, and return the episodes that were new.

        A message's `name` is its speaker. Recording a message again changes nothing, and the same id with new text
        is a new version. `at` is when they were said; a message can carry its own under the key "at".
        """
        use_cases = self._use_cases
        said, expires_at = reading.read(messages, use_cases.policy), checks.expiry(ttl, use_cases.clock.now())
        batch = Batch(self._labels, names.name(session, "session"), said, optional_micros(at, "at"), expires_at)
        return Listing(
            [row.public(self._labels, (row.message_id or "",)) for row in use_cases.capture.capture(batch)]
            if said
            else []
        )

    def record_action(
        self, name: str, *, session: object, success: bool, result: str = "", arguments: object = None, at: Time = None
    ) -> Record:
        """Note something that was done outside a tool call, and how it went. Tool calls are noted by themselves."""
        policy = self._use_cases.policy
        data = reading.action(checks.text(name, "name", _NAME_CHARS), arguments, policy)
        text = redact(checks.text(result or "(no output)", "result", policy.max_message_chars), policy)
        said = reading.IncomingMessage(
            "tool", text, record_id(), outcome="success" if success else "failure", data=data
        )
        batch = Batch(self._labels, names.name(session, "session"), [said], optional_micros(at, "at"))
        if not (rows := self._use_cases.capture.capture(batch)):
            raise InputError(f"{name!r} is the name of a memory tool, whose results are never captured. Use another.")
        return self._published(rows[0])

    def remember(
        self,
        text: str,
        *,
        attribute: str | None = None,
        value: str | None = None,
        entity: str = "user",
        category: str | None = None,
        multiple: bool | None = None,
        confidence: float = 1.0,
        importance: float | None = None,
        pinned: bool = False,
        at: Time = None,
        ttl: timedelta | None = None,
    ) -> Record:
        """Write a fact on the application's authority. It is visible at once.

        A new value of an `attribute` supersedes the old one, unless the attribute holds `multiple` values, as
        allergies and likes do by default. A `pinned` fact is in every brief and never fades.
        """
        use_cases, policy = self._use_cases, self._use_cases.policy
        attribute = attribute and checks.text(attribute, "attribute", _NAME_CHARS)
        text = redact_field(attribute, checks.text(text, "text", policy.max_message_chars), policy)
        value = value and redact_field(attribute, checks.text(value, "value", policy.max_message_chars), policy)
        claim = direct.describe(text, attribute, value, multiple)
        claim.entity = checks.text(entity, "entity", _NAME_CHARS)
        claim.category = claim.category if category is None else checks.text(category, "category", _NAME_CHARS)
        claim.confidence = checks.share(confidence, "confidence")
        claim.importance = claim.importance if importance is None else checks.share(importance, "importance")
        claim.pinned, claim.expires_at = bool(pinned), checks.expiry(ttl, use_cases.clock.now())
        said_at = use_cases.clock.now() if at is None else optional_micros(at, "at") or 0
        citation = Citation.direct(text, said_at, "remember")
        return self._published(use_cases.direct_writes.remember(self._labels, claim, citation))

    def recall(
        self,
        query: str,
        *,
        k: int = 8,
        kinds: Iterable[Kind] | None = None,
        max_tokens: int | None = None,
        since: Time = None,
        until: Time = None,
        as_of: Time = None,
        entity: str | None = None,
    ) -> list[Hit]:
        """Search the scope, its archive included, and return up to `k` hits, best first.

        `since` and `until` bound when a record was said. `as_of` searches what held at that time. `max_tokens` keeps
        only hits whose whole texts fit in it together.
        """
        use_cases = self._use_cases
        asked = use_cases.searcher.read_query(query)
        filters = Filters(
            checks.kinds(kinds),
            optional_micros(since, "since"),
            optional_micros(until, "until"),
            optional_micros(as_of, "as_of"),
            self._entity(entity),
        )
        room = None if max_tokens is None else checks.count(max_tokens, "max_tokens")
        if not checks.count(k, "k") or (head := use_cases.queue.consolidate_pending(self._labels, hurry=True)) is None:
            return Listing()
        found = []
        for each in use_cases.searcher.best(head, asked, filters, k):
            if room is None or tokens(each.row.text) <= room:
                found.append(each)
                room = room and room - tokens(each.row.text)
        return Listing(use_cases.searcher.hits(head, found))

    def context(self, query: str, *, session: object = None, shared: Sequence[object] = ()) -> Context:
        """What an agent would be given for this query. Name the current `session` to leave its own messages out."""
        name = None if session is None else names.name(session, "session")
        return self._use_cases.recall.context(self._labels, query, name, list(map(labels_of, listed(shared))))

    def facts(
        self,
        as_of: Time = None,
        *,
        entity: str | None = None,
        attribute: str | None = None,
        category: str | None = None,
        state: State | None = None,
    ) -> list[Record]:
        """All live facts, oldest first: or those that held `as_of` a time, or those in another `state`."""
        return Listing(
            self._use_cases.audit.facts(
                self._labels,
                optional_micros(as_of, "as_of"),
                entity=self._entity(entity),
                attribute=attribute and canonical(checks.text(attribute, "attribute", _NAME_CHARS)),
                category=category,
                state=state and checks.choice(state, "state", STATES),
            )
        )

    def episodes(self, session: object = None) -> list[Record]:
        """All captured messages, or one session's, in the order said."""
        return Listing(
            self._use_cases.audit.episodes(self._labels, None if session is None else names.name(session, "session"))
        )

    def summaries(self) -> list[Record]:
        """Each session's summary, oldest first."""
        return Listing(self._use_cases.audit.summaries(self._labels))

    def actions(
        self, session: object = None, *, outcome: Outcome | None = None, since: Time = None, until: Time = None
    ) -> list[Record]:
        """The episodes that are results of actions. `data` has each one's "action" and "arguments"."""
        wanted = (
            ("success", "failure") if outcome is None else [checks.choice(outcome, "outcome", ("success", "failure"))]
        )
        first, last = optional_micros(since, "since"), optional_micros(until, "until")
        return Listing(
            [
                each
                for each in self.episodes(session)
                if each.outcome in wanted
                and (first is None or first <= micros(each.at))
                and (last is None or micros(each.at) <= last)
            ]
        )

    def profile(self) -> dict[str, Any]:
        """The fields of `Memory(profile=...)` that are known, from their live facts."""
        fields: dict[str, Any] = {}
        for fact in self.facts(entity="user"):
            for name, value in fact.data.get("fields", {}).items() if fact.data.get("profile") else ():
                fields[name] = fields.get(name, []) + value if isinstance(value, list) else value
        return fields

    def history(self, id: str) -> list[Record]:
        """Every version of a fact or a message, oldest first."""
        return Listing(self._use_cases.audit.history(self._labels, id))

    def rollback(self, id: str) -> Record:
        """Undo a fact's last change or, given an ended version, bring that back. Returns the fact that now holds."""
        return self._published(self._use_cases.curation.rollback(self._labels, id))

    def conflicts(self) -> list[Conflict]:
        """Open conflicts. Each is put to the agent as a question, until the user's answer or `resolve` settles it."""
        return Listing(self._use_cases.audit.conflicts(self._labels))

    def resolve(self, id: str) -> Record:
        """Settle a conflict in favour of this fact."""
        return self._published(self._use_cases.curation.resolve(self._labels, id))

    def pin(self, id: str, pinned: bool = True) -> Record:
        """Put a fact in every brief and keep it from fading, or keep a summary from being archived."""
        return self._published(self._use_cases.curation.pin(self._labels, id, pinned))

    def events(self) -> list[Event]:
        """The log of refused facts with their reasons, of merges, and of lifetimes applied. Oldest first."""
        return Listing(self._use_cases.audit.events(self._labels))

    def stats(self) -> Stats:
        """Counts, queued and failed jobs, model calls, and the quality report."""
        return self._use_cases.reports.stats(self._labels)

    def rate(self, injection: object, useful: bool, *, record: str | None = None) -> None:
        """Say whether an injection's hits, or one `record` in it, helped. Takes the injection, an answer, or an id."""
        self._use_cases.reports.rate(
            self._labels, names.name(getattr(injection, "id", injection), "The id"), record, useful
        )

    def sample(self, size: int = 10) -> list[Why]:
        """Random facts that nobody has reviewed yet, with their quotes."""
        return Listing(map(self.why, self._use_cases.reports.sample(self._labels, checks.count(size, "size"))))

    def review(self, id: str, correct: bool) -> None:
        """Mark a fact right or wrong, for the quality report. It changes nothing else."""
        self._use_cases.reports.review(self._labels, id, correct)

    def why(self, id: str) -> Why:
        """A record with its evidence: quotes, messages, sessions and extractor."""
        return self._use_cases.audit.why(self._labels, id)

    def injections(self, session: object = None) -> list[Injection]:
        """The log of what agents were given, oldest first, with what was kept and what was dropped."""
        return Listing(
            self._use_cases.injection_log.listed(
                self._labels, None if session is None else names.name(session, "session")
            )
        )

    def replay(self, answer: object) -> Injection:
        """The injection that a past answer saw; its `text` is the exact block. Takes a message or its id."""
        # A run can end on a tool's result.
        key = getattr(answer, "tool_call_id", None) or getattr(answer, "id", answer)
        return self._use_cases.injection_log.replay(self._labels, names.name(key, "The id"))

    def forget(self, id: str) -> Receipt:
        """Delete a record and what was derived from it. A fact takes its earlier versions and its exchange along.

        It is invisible at once. The worker purges the files soon after, and `Memory.flush()` waits for that.
        """
        return self._use_cases.deletion.forget(self._labels, id)

    def forget_session(self, session: object, *, checkpointer: object = None) -> Receipt:
        """Delete a session, its thread, and the facts that have no other source."""
        return self._use_cases.deletion.forget_session(self._labels, names.name(session, "session"), checkpointer)

    def forget_source(self, name: str) -> Receipt:
        """Delete all that came from one tool or speaker, and the facts that have no other source."""
        return self._use_cases.deletion.forget_source([self._labels], names.name(name, "name"))

    def erase(
        self, *, purge: bool = True, checkpointer: object = None, store_prefixes: Sequence[Sequence[str]] = ()
    ) -> Receipt:
        """Delete all that is held on this scope, threads included. On return, none of it is in the memory's files.

        Args:
            purge: False leaves the costly rewriting of the files to the worker. The data is invisible either way.
            checkpointer: A checkpointer of your own, from which the scope's threads should go too.
            store_prefixes: Namespaces of plain documents in the store that should go too.
        """
        return self._use_cases.deletion.erase([self._labels], purge, checkpointer, store_prefixes)

    def export(self, format: Literal["memory", "chat"] = "memory") -> list[dict[str, Any]]:
        """The lines of a JSON Lines file: all that is held, for `Memory.restore`, or good chats for fine-tuning."""
        everything = checks.choice(format, "format", ("memory", "chat")) == "memory"
        return list(
            (self._use_cases.exporter.export if everything else self._use_cases.exporter.training_chats)(self._labels)
        )

    def import_chats(
        self,
        source: Any,
        *,
        user: str | None = None,
        use_model: bool = False,
        day_first: bool | None = None,
        dry_run: bool = False,
    ) -> Imported:
        """Import a chat log's file, a ChatGPT export, or a LangChain chat loader or history, with its original times.

        Args:
            user: Which speaker is the user. Only their words become facts.
            use_model: Extract with the memory's model. A `dry_run` says how many calls that would take.
            day_first: How to read 01/02/2024, where the source's other dates don't show it.
        """
        return self._use_cases.chat_importer.import_chats(self._labels, source, user, use_model, day_first, dry_run)

    def import_facts(self, path: str | os.PathLike[str], *, day_first: bool | None = None) -> Imported:
        """Import facts from a CSV file that has a column "text", or columns "attribute" and "value"."""
        return self._use_cases.fact_importer.import_csv(self._labels, checks.path(path, "path"), day_first)

    def import_store(self, store: Any, namespace: Sequence[str]) -> Imported:
        """Import as facts the items under a namespace of any LangGraph store, such as langmem's memories."""
        return self._use_cases.fact_importer.import_store(self._labels, store, namespace)

    def _entity(self, entity: str | None) -> str | None:
        return None if entity is None else entity_of(checks.text(entity, "entity", _NAME_CHARS), None, self._labels)

    def _published(self, row: RecordRow) -> Record:
        with self._use_cases.db.read() as tx:
            head = scopes.find(tx, self._labels)
            return records.publish(tx, head, [row])[0] if head else row.public(self._labels, ())

    arecord = memory_pool.twin(record)
    aremember = memory_pool.twin(remember)
    arecall = memory_pool.twin(recall)
    acontext = memory_pool.twin(context)
    afacts = memory_pool.twin(facts)
    aepisodes = memory_pool.twin(episodes)
    aforget = memory_pool.twin(forget)
    aforget_session = memory_pool.twin(forget_session)
    aerase = memory_pool.twin(erase)
    arecord_action = memory_pool.twin(record_action)
    awhy = memory_pool.twin(why)


def labels_of(scope: object) -> Labels:
    """The labels of a `Scope`, a label, or a sequence of labels."""
    return scope.labels if isinstance(scope, Scope) else names.as_labels(scope)


def listed(shared: Sequence[object]) -> Sequence[object]:
    """A list names several scopes. Anything else, a tuple of labels included, names one."""
    return shared if isinstance(shared, list) else [shared] if shared else []
