"""Scope: the public face of one memory. Each method checks its arguments and calls a use case."""

import os
from collections.abc import Iterable, Sequence
from datetime import date, timedelta
from typing import Any, Literal

from ._core import checks
from ._core import labels as names
from ._core.attributes import canonical
from ._core.display import Listing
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
from ._core.redact import redact_field
from ._core.rows import Citation, RecordRow
from ._core.times import micros, optional_micros
from ._use_cases import UseCases

Time = date | str | None
_NAME_CHARS = 200
_OUTCOMES: tuple[Outcome, ...] = ("success", "failure")


class Scope:
    """One user's, team's or project's memory. Get it from `Memory.scope()`. Nothing it does reaches another scope."""

    def __init__(self, use_cases: UseCases, labels: Labels) -> None:
        self._use_cases = use_cases
        self._labels = labels

    @property
    def labels(self) -> Labels:
        """The labels that this scope was named by, as text."""
        return self._labels

    @property
    def namespace(self) -> tuple[str, ...]:
        """Where `memory.store` shows this scope's facts: `("langmem_plus", *labels)`, with dots escaped."""
        return namespace_of(self._labels)

    def __repr__(self) -> str:
        return f"Scope({', '.join(map(repr, self._labels))})"

    def record(self, messages: Any, *, session: object, at: Time = None, ttl: timedelta | None = None) -> list[Record]:
        """Capture messages, and return the episodes that were new.

        Recording a message again changes nothing, and the same id with new text is a new version.

        Args:
            messages: LangChain messages or OpenAI-style dicts. A message's `name` is its speaker.
            session: The name of the conversation that they belong to.
            at: When they were said, if not now. A message can carry its own time under the key "at".
            ttl: Delete them after this long.
        """
        rows = self._use_cases.chat_importer.record(
            self._labels,
            messages,
            session=names.name(session, "session"),
            at=optional_micros(at, "at"),
            expires_at=self._expiry(ttl),
        )
        return Listing(row.public(self._labels, (row.message_id or "",)) for row in rows)

    def record_action(
        self, name: str, *, session: object, success: bool, result: str = "", arguments: object = None, at: Time = None
    ) -> Record:
        """Note something that was done outside a tool call, and how it went. Tool calls are noted by themselves.

        Args:
            name: What was done, named as a tool would be.
            session: The name of the conversation that it belongs to.
            success: Whether it worked.
            result: Its output, or the error.
            arguments: What it was given, as JSON values.
            at: When it was done, if not now.
        """
        row = self._use_cases.chat_importer.record_action(
            self._labels,
            _name(name, "name"),
            session=names.name(session, "session"),
            outcome="success" if success else "failure",
            result=self._checked_text(result or "(no output)", "result"),
            arguments=arguments,
            at=optional_micros(at, "at"),
        )
        return self._published(row)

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

        Args:
            text: The fact, as a sentence.
            attribute: What it tells, such as "location". A new value of an attribute supersedes the old one.
            value: The attribute's value, such as "Lisbon". The default is read from the text.
            entity: Whom or what it is about.
            category: A group to list it under, such as "preference".
            multiple: Whether the attribute holds several values at once, as allergies and likes do by default.
            confidence: How sure it is, from 0 to 1.
            importance: How much it matters, from 0 to 1. The default depends on the attribute.
            pinned: Put it in every brief, and never let it fade.
            at: When it was said, if not now.
            ttl: Delete it after this long.
        """
        use_cases = self._use_cases
        if attribute:
            attribute = _name(attribute, "attribute")
        text = redact_field(attribute, self._checked_text(text, "text"), use_cases.policy)
        if value:
            value = redact_field(attribute, self._checked_text(value, "value"), use_cases.policy)

        claim = use_cases.direct_writes.describe(text, attribute, value, multiple)
        claim.entity = _name(entity, "entity")
        claim.confidence = checks.share(confidence, "confidence")
        claim.pinned = bool(pinned)
        claim.expires_at = self._expiry(ttl)
        if category is not None:
            claim.category = _name(category, "category")
        if importance is not None:
            claim.importance = checks.share(importance, "importance")

        said_at = optional_micros(at, "at")
        if said_at is None:
            said_at = use_cases.clock.time_of_write(self._labels)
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
        """Search the scope, its archive included, and return the hits, best first.

        Args:
            query: A question, or words to look for.
            k: The most hits to return.
            kinds: Any of "fact", "episode" and "summary". The default is all.
            max_tokens: Keep only hits whose whole texts fit in this many tokens together.
            since: Only what was said at this time or later.
            until: Only what was said up to this time.
            as_of: Search what held at this time.
            entity: Only what is about this person or thing.
        """
        hits = self._use_cases.audit.search(
            self._labels,
            query,
            k=checks.count(k, "k"),
            kinds=checks.kinds(kinds),
            max_tokens=None if max_tokens is None else checks.count(max_tokens, "max_tokens"),
            since=optional_micros(since, "since"),
            until=optional_micros(until, "until"),
            as_of=optional_micros(as_of, "as_of"),
            entity=_optional_name(entity, "entity"),
        )
        return Listing(hits)

    def context(self, query: str, *, session: object = None, shared: Sequence[object] = ()) -> Context:
        """What an agent would be given for this query.

        Args:
            query: The user's message.
            session: The current session, whose own messages are then left out.
            shared: A list of further scopes to recall from.
        """
        shared_labels = [labels_of(scope) for scope in listed(shared)]
        return self._use_cases.recall.context(self._labels, query, _optional_session(session), shared_labels)

    def facts(
        self,
        as_of: Time = None,
        *,
        entity: str | None = None,
        attribute: str | None = None,
        category: str | None = None,
        state: State | None = None,
    ) -> list[Record]:
        """All live facts, oldest first.

        Args:
            as_of: List those that held at this time instead.
            entity: Only those about this person or thing.
            attribute: Only those with this attribute.
            category: Only those in this category.
            state: List those in this state instead, such as "superseded".
        """
        if attribute:
            attribute = canonical(_name(attribute, "attribute"))
        if state:
            state = checks.choice(state, "state", STATES)
        facts = self._use_cases.audit.facts(
            self._labels,
            optional_micros(as_of, "as_of"),
            entity=_optional_name(entity, "entity"),
            attribute=attribute,
            category=category,
            state=state,
        )
        return Listing(facts)

    def episodes(self, session: object = None) -> list[Record]:
        """All captured messages, in the order said.

        Args:
            session: Only this session's.
        """
        return Listing(self._use_cases.audit.episodes(self._labels, _optional_session(session)))

    def summaries(self) -> list[Record]:
        """Each session's summary, oldest first."""
        return Listing(self._use_cases.audit.summaries(self._labels))

    def actions(
        self, session: object = None, *, outcome: Outcome | None = None, since: Time = None, until: Time = None
    ) -> list[Record]:
        """The episodes that are results of actions. `data` has each one's "action" and "arguments".

        Args:
            session: Only this session's.
            outcome: Only those that ended in "success", or in "failure".
            since: Only those done at this time or later.
            until: Only those done up to this time.
        """
        wanted = _OUTCOMES if outcome is None else [checks.choice(outcome, "outcome", _OUTCOMES)]
        first = optional_micros(since, "since")
        last = optional_micros(until, "until")
        actions = [episode for episode in self.episodes(session) if episode.outcome in wanted]
        return Listing(action for action in actions if _is_between(micros(action.at), first, last))

    def profile(self) -> dict[str, Any]:
        """The fields of `Memory(profile=...)` that are known, from their live facts."""
        fields: dict[str, Any] = {}
        for fact in self.facts(entity="user"):
            if not fact.data.get("profile"):
                continue
            for name, value in fact.data.get("fields", {}).items():
                if isinstance(value, list):  # Each item of a list is a fact of its own.
                    fields[name] = fields.get(name, []) + value
                else:
                    fields[name] = value
        return fields

    def history(self, id: str) -> list[Record]:
        """Every version of a fact or a message, oldest first.

        Args:
            id: The id of any of its versions.
        """
        return Listing(self._use_cases.audit.history(self._labels, id))

    def update(self, id: str, text: str) -> Record:
        """Make exactly this text a fact's next version, and return it. Only secrets in it are redacted.

        Args:
            id: The id of any of the fact's versions.
            text: The fact, as it should read.
        """
        return self._published(self._use_cases.curation.update(self._labels, id, self._checked_text(text, "text")))

    def pending(self) -> list[Record]:
        """What waits for approval, oldest first. No model is given it. `data["hold_reason"]` says why it waits."""
        return Listing(self._use_cases.audit.pending(self._labels))

    def approve(self, id: str) -> Record:
        """Let a pending record take effect, and return what came of it.

        Args:
            id: An id from `pending()`.
        """
        return self._published(self._use_cases.curation.approve(self._labels, id))

    def reject(self, id: str) -> Record:
        """Turn a pending record down. It stays, as "rejected", until it is forgotten.

        Args:
            id: An id from `pending()`.
        """
        return self._published(self._use_cases.curation.reject(self._labels, id))

    def rollback(self, id: str) -> Record:
        """Undo a fact's last change or, given an ended version, bring that back. Returns the fact that now holds.

        Args:
            id: The id of a current fact, or of the ended version to bring back.
        """
        return self._published(self._use_cases.curation.rollback(self._labels, id))

    def conflicts(self) -> list[Conflict]:
        """Open conflicts. Each is put to the agent as a question, until the user's answer or `resolve` settles it."""
        return Listing(self._use_cases.audit.conflicts(self._labels))

    def resolve(self, id: str) -> Record:
        """Settle a conflict, and return the fact that now holds.

        Args:
            id: The id of the fact that is right.
        """
        return self._published(self._use_cases.curation.resolve(self._labels, id))

    def pin(self, id: str, pinned: bool = True) -> Record:
        """Put a fact in every brief and keep it from fading, or keep a summary from being archived.

        Args:
            id: The fact's or summary's id.
            pinned: False takes the pin away.
        """
        return self._published(self._use_cases.curation.pin(self._labels, id, pinned))

    def events(self) -> list[Event]:
        """The log of refused facts with their reasons, of merges, and of lifetimes applied. Oldest first."""
        return Listing(self._use_cases.audit.events(self._labels))

    def stats(self) -> Stats:
        """Counts, queued and failed jobs, model calls, and the quality report."""
        return self._use_cases.reports.stats(self._labels)

    def rate(self, injection: object, useful: bool, *, record: str | None = None) -> None:
        """Say whether an injection's hits helped, for the quality report.

        Args:
            injection: The injection, an answer that saw it, or the id of either.
            useful: Whether they helped.
            record: The id of one record in it, to rate that alone.
        """
        injection_id = names.name(getattr(injection, "id", injection), "The id")
        self._use_cases.reports.rate(self._labels, injection_id, record_id=record, useful=useful)

    def sample(self, size: int = 10) -> list[Why]:
        """Random facts that nobody has reviewed yet, with their quotes.

        Args:
            size: The most facts to return.
        """
        return Listing(map(self.why, self._use_cases.reports.sample(self._labels, checks.count(size, "size"))))

    def review(self, id: str, correct: bool) -> None:
        """Mark a fact right or wrong, for the quality report. It changes nothing else.

        Args:
            id: The fact's id.
            correct: Whether it is right.
        """
        self._use_cases.reports.review(self._labels, id, correct)

    def why(self, id: str) -> Why:
        """A record with its evidence: quotes, messages, sessions and extractor.

        Args:
            id: The record's id.
        """
        return self._use_cases.audit.why(self._labels, id)

    def injections(self, session: object = None) -> list[Injection]:
        """The log of what agents were given, oldest first, with what was kept and what was dropped.

        Args:
            session: Only this session's.
        """
        return Listing(self._use_cases.injection_log.listed(self._labels, _optional_session(session)))

    def replay(self, answer: object) -> Injection:
        """The injection that a past answer saw. Its `text` is the exact block.

        Args:
            answer: The answer, the user's message or the injection, or the id of any of them.
        """
        # A run can end on a tool's result.
        key = getattr(answer, "tool_call_id", None) or getattr(answer, "id", answer)
        return self._use_cases.injection_log.replay(self._labels, names.name(key, "The id"))

    def forget(self, id: str) -> Receipt:
        """Delete a record and what was derived from it. A fact takes its earlier versions and its exchange along.

        It is invisible at once. The worker purges the files soon after, and `Memory.flush()` waits for that.

        Args:
            id: The record's id.
        """
        return self._use_cases.deletion.forget(self._labels, id)

    def forget_session(self, session: object, *, checkpointer: object = None) -> Receipt:
        """Delete a session, its thread, and the facts that have no other source.

        Args:
            session: The session's name, which for a graph is its thread_id.
            checkpointer: A checkpointer of your own, from which the thread should go too.
        """
        return self._use_cases.deletion.forget_session(self._labels, names.name(session, "session"), checkpointer)

    def forget_source(self, name: str) -> Receipt:
        """Delete all that came from one tool or speaker, and the facts that have no other source.

        Args:
            name: The tool's or speaker's name.
        """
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
        """The scope as the lines of a JSON Lines file.

        Args:
            format: "memory" for all that is held, which `Memory.restore` reads, or "chat" for good chats to fine-tune
                on.
        """
        exporter = self._use_cases.exporter
        if checks.choice(format, "format", ("memory", "chat")) == "chat":
            return list(exporter.training_chats(self._labels))
        return list(exporter.export(self._labels))

    def import_chats(
        self,
        source: Any,
        *,
        user: str | None = None,
        use_model: bool = False,
        day_first: bool | None = None,
        dry_run: bool = False,
    ) -> Imported:
        """Import conversations, with their original times.

        Args:
            source: The path of a chat log or of ChatGPT's export, a LangChain chat loader or history, or a list of
                conversations.
            user: Which speaker is the user. Only their words become facts.
            use_model: Extract facts with the memory's model.
            day_first: How to read 01/02/2024, where the source's other dates don't show it.
            dry_run: Only check and count, the model calls included.
        """
        return self._use_cases.chat_importer.import_chats(
            self._labels, source, user=user, use_model=use_model, day_first=day_first, dry_run=dry_run
        )

    def import_facts(self, path: str | os.PathLike[str], *, day_first: bool | None = None) -> Imported:
        """Import facts from a CSV file.

        Args:
            path: A file that has a column "text", or columns "attribute" and "value".
            day_first: How to read 01/02/2024, where the file's other dates don't show it.
        """
        return self._use_cases.fact_importer.import_csv(self._labels, checks.path(path, "path"), day_first)

    def import_store(self, store: Any, namespace: Sequence[str]) -> Imported:
        """Import a store's items as facts, such as langmem's memories.

        Args:
            store: Any LangGraph store.
            namespace: The namespace that holds this scope's items, such as ("memories", "ada").
        """
        return self._use_cases.fact_importer.import_store(self._labels, store, namespace)

    def _expiry(self, ttl: timedelta | None) -> int | None:
        return checks.expiry(ttl, self._use_cases.clock.now())

    def _checked_text(self, text: str, name: str) -> str:
        return checks.text(text, name, self._use_cases.policy.max_message_chars)

    def _published(self, row: RecordRow) -> Record:
        return self._use_cases.audit.published(self._labels, row)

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
    aupdate = memory_pool.twin(update)
    apending = memory_pool.twin(pending)
    aapprove = memory_pool.twin(approve)
    areject = memory_pool.twin(reject)


def _name(value: object, argument: str) -> str:
    return checks.text(value, argument, _NAME_CHARS)


def _optional_name(value: object, argument: str) -> str | None:
    return None if value is None else _name(value, argument)


def _optional_session(session: object) -> str | None:
    return None if session is None else names.name(session, "session")


def _is_between(time: int, first: int | None, last: int | None) -> bool:
    if first is not None and time < first:
        return False
    return last is None or time <= last


def labels_of(scope: object) -> Labels:
    """The labels of a `Scope`, a label, or a sequence of labels."""
    return scope.labels if isinstance(scope, Scope) else names.as_labels(scope)


def listed(shared: Sequence[object]) -> Sequence[object]:
    """A list names several scopes. Anything else, a tuple of labels included, names one."""
    if isinstance(shared, list):
        return shared
    return [shared] if shared else []
