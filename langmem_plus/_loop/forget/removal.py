"""Choosing the records that a deletion takes from one scope. It runs in the caller's transaction."""

from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Sequence

from ..._core.deleted_text import DeletedText
from ..._core.entities import UNNAMED_PROJECT, KnownEntity
from ..._core.policy import Policy
from ..._core.rows import Citation, RecordRow
from ..._core.terms import mentions
from ..._core.text import normalise
from ..._db import records
from ..._db.base import Tx
from ..._db.scopes import ScopeRow
from ..._extraction.base import Extractor
from ..indexing import rewrite
from ..lessons.forgetting import lessons_that_go
from . import other_names
from .sweep import Cause, Sweep

_NOT_EVIDENCE = ("rollback", "resolve")  # These citations note a decision about a fact, and don't state it.
_UNREAD_LIMIT = 5000


class Removal:
    """The `take` methods gather records, with those that stand or fall with them, and `finish` deletes them."""

    def __init__(self, tx: Tx, scope: ScopeRow, policy: Policy, now: int, extractor: Extractor) -> None:
        self._tx = tx
        self._extractor = extractor
        self._scope = scope
        self._policy = policy
        self._now = now
        self._taken: dict[int, RecordRow] = {}  # By seq.
        self._message_ids: dict[str, set[str]] = {}  # The messages to blank in each thread.
        self._quotes: list[str] = []
        self._whole_session: str | None = None
        # For linked scopes: whether a citation is of something that goes, and the facts that were asked for.
        self._is_lost: Callable[[Citation], bool] | None = None
        self._forgotten: list[RecordRow] = []
        self._mentioned: KnownEntity | None = None  # Every message that names it goes.
        self._names: list[str] = []

    @property
    def scope(self) -> ScopeRow:
        return self._scope

    @property
    def takes_exchanges(self) -> bool:
        """Whether the replies to the messages go too, as they do for a forgotten fact."""
        return bool(self._forgotten)

    def take(self, rows: Iterable[RecordRow]) -> None:
        """These records and no others."""
        for row in rows:
            self._taken.setdefault(row.seq, row)
            if row.kind == "episode":
                self._blank_in_thread(row)

    def take_fact(self, fact: RecordRow) -> None:
        """A fact, its earlier versions, and the exchanges that they came from. Other facts from those stand."""
        same = [fact, *other_names.same_fact(self._tx, fact)]
        self._take_versions([version for each in same for version in self._versions_that_go(each)])
        other_names.unlink(self._tx, self._scope, fact)

    def take_entity(self, entity: KnownEntity, others: Sequence[KnownEntity]) -> None:
        """All that is held on an entity or names it, by any name that is its alone."""
        self._mentioned = other_names.own_names(entity, others)
        self._names = [entity.bare_name] if self._mentioned.key == entity.bare_name != UNNAMED_PROJECT else []
        own = {fact.lineage for fact in entity.facts}
        facts = records.facts(self._tx, self._scope.id)
        mentioning = self._mentioned.is_named_in
        self._take_versions(
            [f for f in facts if f.lineage in own or f.entity in entity.spellings or mentioning(f.text)]
        )
        self._take_mentions()

    def _take_mentions(self) -> None:
        if entity := self._mentioned:
            rows = records.everything(self._tx, self._scope.id)
            self.take(row for row in rows if row.kind == "episode" and entity.is_named_in(f"{row.text} {row.data}"))

    def _take_versions(self, versions: Sequence[RecordRow]) -> None:
        self.take(versions)
        self._forgotten += versions
        self._take_exchanges(versions, records.citations_of(self._tx, [version.seq for version in versions]))

    def take_everything(self) -> None:
        rows = records.everything(self._tx, self._scope.id)
        self.take(rows)
        self._forgotten = [row for row in rows if row.kind == "fact"]
        self._is_lost = lambda _: True

    def of_facts_in(self, personal: ScopeRow, sessions: Container[str]) -> "Removal":
        """What this removal means for a personal scope whose facts cite these sessions."""
        other = Removal(self._tx, personal, self._policy, self._now, self._extractor)
        if is_lost := self._is_lost:
            other._take_with_their_facts([], cites=lambda citation: citation.session in sessions and is_lost(citation))
        else:
            other._cut_quotes_of_standing_facts(self._deleted_statements(), self._cites_taken_message)
        return other

    def of_messages_in(self, project: ScopeRow, sessions: Container[str]) -> "Removal":
        """What this removal means for a project whose sessions stated some of the facts that go."""
        other = Removal(self._tx, project, self._policy, self._now, self._extractor)
        citations = records.citations_of(self._tx, [fact.seq for fact in self._forgotten])
        if cited := [citation for citation in citations if citation.session in sessions]:
            other._forgotten = self._forgotten
            other._take_exchanges(self._forgotten, cited)
        other._mentioned, other._names = self._mentioned, self._names
        other._take_mentions()
        return other

    def _take_exchanges(self, versions: Sequence[RecordRow], citations: Sequence[Citation]) -> None:
        for citation in citations:
            self._quotes.append(citation.quote)
            if citation.episode is None:  # The message has expired here, but its thread may still hold it.
                self._blank_in_thread(citation)
        cited_seqs = [citation.episode for citation in citations if citation.episode]
        cited = records.by_seqs(self._tx, self._scope.id, cited_seqs).values()
        for message in (*cited, *self._unread_stating(versions)):
            self.take(records.exchange(self._tx, message))
        self._cut_quotes_of_standing_facts(self._deleted_statements(), self._cites_taken_message)

    def take_message(self, message: RecordRow) -> None:
        """A message in all its versions, and the tool calls whose arguments copied it."""
        versions = records.by_message_ids(self._tx, self._scope.id, message.session or "", [message.message_id or ""])
        said = DeletedText(texts=[version.text for version in versions])
        calls = [row for row in records.exchange(self._tx, message) if row.data and said.copies(row.data)]
        self._take_with_their_facts([*versions, *calls], cites=lambda _: False)

    def take_session(self, name: str) -> None:
        self._whole_session = name
        self._message_ids.setdefault(name, set())
        rows = records.of_session(self._tx, self._scope.id, name)
        self._take_with_their_facts(rows, cites=lambda citation: citation.session == name)

    def take_speaker(self, speaker: str) -> None:
        """All that a tool or a person said."""
        messages = records.from_speaker(self._tx, self._scope.id, speaker)
        self._take_with_their_facts(messages, cites=lambda citation: citation.speaker == speaker)

    def finish(self, cause: Cause) -> Sweep:
        """Delete what was taken, from every place. The result says what went."""
        if cause is Cause.REQUEST:
            self.take(lessons_that_go(self._tx, self._scope.id, self._cites_what_goes, self._taken_values()))
        texts = [row.text for row in self._taken.values()] + [quote for quote in self._quotes if quote]
        values = self._taken_values()
        stale_summaries = self._stale_summaries(values) if cause is Cause.REQUEST else []
        self.take(stale_summaries)
        rows = list(self._taken.values())
        deleted_text = DeletedText(
            texts=sorted(dict.fromkeys(texts), key=len, reverse=True),
            values=values,
            summaries=any(row.kind == "summary" for row in rows),
        )
        sweep = Sweep(
            tx=self._tx,
            scope=self._scope,
            policy=self._policy,
            extractor=self._extractor,
            now=self._now,
            cause=cause,
            rows=rows,
            deleted_text=deleted_text,
            message_ids=self._message_ids,
            stale_summaries=stale_summaries,
            whole_session=self._whole_session,
        )
        if rows or self._message_ids or cause is Cause.ERASURE:  # Otherwise the scope's caches can stand.
            sweep.run()
        return sweep

    def _blank_in_thread(self, message: RecordRow | Citation) -> None:
        if message.session and message.message_id:
            self._message_ids.setdefault(message.session, set()).add(message.message_id)

    def _taken_values(self) -> list[str]:
        facts = dict.fromkeys([*self._taken.values(), *self._forgotten])
        return [*(_value_of(row) for row in facts if row.kind == "fact"), *self._names]

    def _deleted_statements(self) -> DeletedText:
        return DeletedText(texts=self._quotes, values=self._taken_values())

    def _versions_that_go(self, fact: RecordRow) -> list[RecordRow]:
        """The current version takes all others with it. Any other takes only those that were superseded before it."""
        versions = records.versions(self._tx, fact)
        stated_again = fact.state == "retracted" and fact != versions[-1]
        if fact.state not in ("superseded", "disputed") and not stated_again:
            return versions
        earlier = versions[: versions.index(fact)]
        return [*(version for version in earlier if version.state == "superseded"), fact]

    def _unread_stating(self, facts: Sequence[RecordRow]) -> list[RecordRow]:
        """Messages that would bring one of these facts back when their job reads them."""
        unread = records.unconsolidated(self._tx, self._scope.id, _UNREAD_LIMIT)
        return [message for message in unread if any(_states(message, fact, self._extractor) for fact in facts)]

    def _take_with_their_facts(self, messages: Sequence[RecordRow], *, cites: Callable[[Citation], bool]) -> None:
        """Messages, and the facts that have no other source. `cites` picks out citations of expired messages."""
        self.take(messages)
        is_lost = self._is_lost = lambda citation: citation.episode in self._taken or cites(citation)
        for fact, citations in self._standing_facts():
            lost = list(filter(is_lost, citations))
            for citation in lost:
                self._blank_in_thread(citation)
            if lost:
                self._keep_if_backed(fact, [citation for citation in citations if citation not in lost])

    def _keep_if_backed(self, fact: RecordRow, citations: list[Citation]) -> None:
        # The assistant's question is cited beside its answer, and states nothing without it.
        if all(citation.extractor in _NOT_EVIDENCE or citation.source == "assistant" for citation in citations):
            self.take([fact])
            return
        records.replace_citations(self._tx, fact.seq, citations)
        records.update(self._tx, self._scope, fact, session=citations[0].session, speaker=citations[0].speaker)

    def _standing_facts(self) -> list[tuple[RecordRow, list[Citation]]]:
        """Each fact that has not been taken, with its citations."""
        facts = {fact.seq: fact for fact in records.facts(self._tx, self._scope.id) if fact.seq not in self._taken}
        citations: dict[int, list[Citation]] = defaultdict(list)
        for citation in records.citations_of(self._tx, facts):
            citations[citation.record].append(citation)
        return [(facts[seq], cited) for seq, cited in citations.items()]

    def _cut_quotes_of_standing_facts(self, deleted_text: DeletedText, cites: Callable[[Citation], bool]) -> None:
        """A fact that came from the same message as a forgotten one stays, but must not repeat it."""
        for fact, citations in self._standing_facts():
            if not any(map(cites, citations)):
                continue
            value = _value_of(fact)
            cut = [citation._replace(quote=_cut(citation.quote, value, deleted_text)) for citation in citations]
            records.replace_citations(self._tx, fact.seq, cut)
            if deleted_text.names_value(fact.text) and not deleted_text.names_value(value):
                rewrite(self._tx, self._scope, fact, value)

    def _cites_taken_message(self, citation: Citation) -> bool:
        return citation.message_id in self._message_ids.get(citation.session or "", ())

    def _cites_what_goes(self, citation: Citation) -> bool:
        return self._cites_taken_message(citation) or bool(self._is_lost and self._is_lost(citation))

    def _stale_summaries(self, values: list[str]) -> list[RecordRow]:
        """Summaries of the sessions that lose a message, and those that name a deleted value."""
        deleted_text = DeletedText(values=values)
        summaries = records.summaries(self._tx, self._scope.id)
        standing = [row for row in summaries if row.session and row.seq not in self._taken]
        return [row for row in standing if row.session in self._message_ids or deleted_text.names_value(row.text)]


def _value_of(fact: RecordRow) -> str:
    return fact.value or fact.text


def _cut(quote: str, value: str, deleted_text: DeletedText) -> str:
    """A standing fact's quote, cut to its value if the rest of it says what is being forgotten."""
    if not deleted_text.found_in(quote):
        return quote
    start = quote.lower().find(value.lower())
    if start < 0 or normalise(value) not in normalise(quote):
        return value
    return quote[start : start + len(value)]


def _states(message: RecordRow, fact: RecordRow, extractor: Extractor) -> bool:
    """Whether a message says this fact, and not just its value in another sense."""
    if not mentions(message.text, _value_of(fact)):
        return False
    if extractor.supports(message.text, fact.text):
        return True
    claims = extractor.first_look(message.text).claims
    return any(claim.attribute == fact.attribute and mentions(claim.text, fact.value or "") for claim in claims)
