"""Choosing the records that a deletion takes from one scope. It runs in the caller's transaction."""

from collections.abc import Callable, Container, Iterable, Sequence

from ..._core.deleted_text import MARK, DeletedText, mark_sentences
from ..._core.entities import UNNAMED_PROJECT, KnownEntity
from ..._core.policy import Policy
from ..._core.rows import Citation, RecordRow
from ..._core.terms import terms
from ..._core.text import sentences
from ..._db import erasures, logs, records, searches
from ..._db.base import Tx
from ..._db.scopes import ScopeRow
from ..._extraction.base import Extractor
from ..lessons.forgetting import lessons_that_go
from . import other_names, repeats, standing, statements
from .standing import value_of
from .sweep import Cause, Cut, Sweep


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
        self._cuts: dict[int, Cut] = {}  # The messages that stay, less some sentences. By seq.
        self._cut_ids: dict[str, set[str]] = {}  # The messages to cut in each thread.
        self._whole_exchanges = True
        self._quotes: list[str] = []
        self._phrases: set[str] = set()  # By which an answer is known to repeat a part of a long value.
        self._spared: set[str] = set()  # The values that go, but which an answer may have from a fact that stays.
        self._whole_session: str | None = None
        # For linked scopes: whether a citation is of something that goes, and the facts that were asked for.
        self._is_lost: Callable[[Citation], bool] | None = None
        self._forgotten: list[RecordRow] = []
        self._mentioned: KnownEntity | None = None  # Every message that names it goes.
        self._names: list[str] = []  # Values that go, though no fact of this scope has them.

    @property
    def scope(self) -> ScopeRow:
        return self._scope

    @property
    def takes_exchanges(self) -> bool:
        """Whether the replies to the messages go too, as they do for a forgotten fact."""
        return bool(self._forgotten) and self._whole_exchanges

    def take(self, rows: Iterable[RecordRow]) -> None:
        """These records and no others."""
        for row in rows:
            self._taken.setdefault(row.seq, row)
            if row.kind == "episode":
                self._blank_in_thread(row)

    def take_fact(self, fact: RecordRow, *, exchange: bool = True) -> None:
        """A fact, its earlier versions, and the exchanges or just the sentences that they came from."""
        self._whole_exchanges = exchange
        same = [fact, *other_names.same_fact(self._tx, fact)]
        self._take_versions([version for each in same for version in self._versions_that_go(each)])
        other_names.unlink(self._tx, self._scope, fact)

    def take_entity(self, entity: KnownEntity, others: Sequence[KnownEntity], *, exchange: bool = True) -> None:
        """All that is held on an entity or names it, by any name that is its alone."""
        self._whole_exchanges = exchange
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
        entity = self._mentioned
        if entity is None:
            return
        for row in records.everything(self._tx, self._scope.id):
            if row.kind != "episode" or not entity.is_named_in(f"{row.text} {row.data}"):
                continue
            if self._whole_exchanges or entity.is_named_in(row.data or ""):
                self.take([row])
            else:
                self._cut(row, [sentence for sentence in sentences(row.text) if entity.is_named_in(sentence)])

    def _take_versions(self, versions: Sequence[RecordRow]) -> None:
        self.take(versions)
        self._forgotten += versions
        self._take_statements(records.citations_of(self._tx, [version.seq for version in versions]))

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
            facts = [row for row in other._taken.values() if row.kind == "fact"]
            values = other._values_only_of(facts)
            self._names += values  # The project's answers were given those facts, too.
            self._take_repeats_of_unbacked(facts, values)
        self._cut_quotes_in(other)
        return other

    def of_messages_in(self, project: ScopeRow, sessions: Container[str]) -> "Removal":
        """What this removal means for a project whose sessions stated or were given some of the facts that go."""
        other = Removal(self._tx, project, self._policy, self._now, self._extractor)
        citations = records.citations_of(self._tx, [fact.seq for fact in self._forgotten])
        cited = [citation for citation in citations if citation.session in sessions]
        other._whole_exchanges = self._whole_exchanges
        was_given = logs.first_given(self._tx, project.id, [fact.id for fact in self._forgotten])
        if cited or was_given or searches.first_shown(self._tx, [fact.seq for fact in self._forgotten]):
            other._forgotten = self._forgotten
            other._take_statements(cited)
        other._mentioned, other._names = self._mentioned, self._names
        other._take_mentions()
        other._cut_quotes_in(self)
        return other

    def _take_statements(self, citations: Sequence[Citation]) -> None:
        """Where the forgotten facts were stated, and the answers that repeated them. Other facts from there stand."""
        cited_seqs = [citation.episode for citation in citations if citation.episode]
        messages = [*records.by_seqs(self._tx, self._scope.id, cited_seqs).values()]
        messages += statements.unread_stating(self._tx, self._scope.id, self._forgotten, self._extractor)
        survivors = self._surviving_versions()
        needed = records.citations_of(self._tx, [version.seq for version in survivors])
        for citation in citations:
            if citation.episode is None:  # The message has expired here, but its thread may still hold it.
                self._quotes.append(citation.quote)
                if not any(citation.message_id == other.message_id for other in needed):
                    self._blank_in_thread(citation)
        for message in messages:
            self._take_statement(message, _quotes_from(message, citations), spared=_quotes_from(message, needed))
        values = _not_held_by(survivors, self._taken_values())
        self._take_repeats(self._forgotten, values=values, messages=messages, citations=citations)

    def _cut_quotes_in(self, holder: "Removal") -> None:
        """Of the facts that stay in the holder's scope, those that cite a message which this removal changes."""
        if self._message_ids or self._cut_ids:
            deleted = self._deleted_statements()
            standing.cut_quotes(self._tx, holder._scope, holder._taken, deleted, self._cites_changed_message)

    def _surviving_versions(self) -> list[RecordRow]:
        """If it is an old version that goes, those that stay."""
        going = {fact.seq for fact in self._forgotten}
        one_of_each = {fact.lineage: fact for fact in self._forgotten}.values()
        return [row for fact in one_of_each for row in records.versions(self._tx, fact) if row.seq not in going]

    def _take_statement(self, message: RecordRow, quotes: list[str], *, spared: list[str]) -> None:
        """`spared` are the quotes on which a version that stays rests, as when the message corrected the old one."""
        if self._whole_exchanges and not spared:
            self._quotes += quotes
            self.take(erasures.exchange(self._tx, message))
            return
        values = self._taken_values()
        kept_values = [value_of(version) for version in self._surviving_versions()]
        for version in records.by_message_ids(
            self._tx, message.scope, message.session or "", [message.message_id or ""]
        ):
            kept = statements.sentences_stating(version.text, kept_values, spared) if spared else []
            stating = statements.sentences_stating(version.text, values, quotes)
            if not stating and not spared and version.seq == message.seq:
                self.take([version])  # There is no telling which sentence it was.
            self._cut(version, [sentence for sentence in stating if sentence not in kept])

    def _take_repeats(
        self,
        facts: Sequence[RecordRow],
        *,
        values: list[str],
        messages: Sequence[RecordRow],
        citations: Sequence[Citation],
    ) -> None:
        """What repeats these values, of all that the assistant said or did after it had seen their facts."""
        self._spared.update(set(map(value_of, facts)).difference(values))
        if not values:
            return
        tx, scope_id = self._tx, self._scope.id
        going = {*self._taken, *self._cuts}
        seen = repeats.where_seen(tx, scope_id, facts, messages, citations)
        deleted = repeats.telling(tx, scope_id, facts, values, going)
        self._phrases.update(deleted.phrases)
        for message, repeating in repeats.repeating(tx, scope_id, seen, deleted, going):
            if message.source == "assistant":
                self._cut(message, repeating)
            else:
                self.take([message])
        for session, ids in seen.answer_ids.items():  # A thread also has the answers that were never captured.
            self._cut_ids.setdefault(session, set()).update(ids)

    def _cut(self, message: RecordRow, going: list[str]) -> None:
        """Take these sentences out of a message, or the whole of it if it has no others."""
        if not going or message.seq in self._taken:
            return
        if earlier := self._cuts.get(message.seq):
            going = list(dict.fromkeys([*earlier.sentences, *going]))
        rest = mark_sentences(message.text, going.__contains__)
        if rest == MARK:
            self.take([message])
            return
        self._cuts[message.seq] = Cut(message=message, sentences=going, rest=rest)
        self._cut_ids.setdefault(message.session or "", set()).add(message.message_id or "")

    def take_message(self, message: RecordRow) -> None:
        """A message in all its versions, and the tool calls whose arguments copied it."""
        versions = records.by_message_ids(self._tx, self._scope.id, message.session or "", [message.message_id or ""])
        said = DeletedText(texts=[version.text for version in versions])
        calls = [row for row in erasures.exchange(self._tx, message) if row.data and said.copies(row.data)]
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
            self._cut_quotes_in(self)
            self.take(lessons_that_go(self._tx, self._scope.id, self._cites_what_goes, self._taken_values()))
        texts = [row.text for row in self._taken.values()] + self._deleted_statements().texts
        values = self._taken_values()
        stale_summaries = self._stale_summaries(values) if cause is Cause.REQUEST else []
        changed = self._changed_sessions()  # Another session's summary may name a value by chance.
        telling = [*self._taken, *self._cuts, *(row.seq for row in stale_summaries if row.session in changed)]
        self.take(stale_summaries)
        rows = list(self._taken.values())
        deleted_text = DeletedText(
            texts=sorted(dict.fromkeys(texts), key=len, reverse=True),
            values=values,
            summaries=any(row.kind == "summary" for row in rows),
            phrases=sorted(self._phrases),
            spared=sorted(self._spared),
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
            cuts=[cut for seq, cut in self._cuts.items() if seq not in self._taken],
            message_ids=self._message_ids,
            cut_ids=self._cut_ids,
            stale_summaries=stale_summaries,
            whole_session=self._whole_session,
            readers=set(searches.first_shown(self._tx, [*self._taken, *self._cuts])),
            found_by_search=set(searches.first_shown(self._tx, telling)),
        )
        takes_something = bool(rows or self._message_ids or self._cut_ids)
        if takes_something or cause is Cause.ERASURE:  # Otherwise the scope's caches can stand.
            sweep.run()
        return sweep

    def _blank_in_thread(self, message: RecordRow | Citation) -> None:
        if message.session and message.message_id:
            self._message_ids.setdefault(message.session, set()).add(message.message_id)

    def _taken_values(self) -> list[str]:
        facts = dict.fromkeys([*self._taken.values(), *self._forgotten])
        return [*(value_of(row) for row in facts if row.kind == "fact"), *self._names]

    def _deleted_statements(self) -> DeletedText:
        cut = [sentence for cut in self._cuts.values() for sentence in cut.sentences]
        return DeletedText(texts=[*filter(None, self._quotes), *cut], values=self._taken_values())

    def _versions_that_go(self, fact: RecordRow) -> list[RecordRow]:
        """The current version takes all others with it. Any other takes only those that were superseded before it."""
        versions = records.versions(self._tx, fact)
        stated_again = fact.state == "retracted" and fact != versions[-1]
        if fact.state not in ("superseded", "disputed") and not stated_again:
            return versions
        earlier = versions[: versions.index(fact)]
        return [*(version for version in earlier if version.state == "superseded"), fact]

    def _take_with_their_facts(self, messages: Sequence[RecordRow], *, cites: Callable[[Citation], bool]) -> None:
        """Messages, and the facts that have no other source. `cites` picks out citations of expired messages."""
        self.take(messages)
        is_lost = self._is_lost = lambda citation: citation.episode in self._taken or cites(citation)
        unbacked = []
        for fact, citations in standing.facts_besides(self._tx, self._scope, self._taken):
            lost = list(filter(is_lost, citations))
            for citation in lost:
                self._blank_in_thread(citation)
            left = [citation for citation in citations if citation not in lost]
            if lost and standing.is_backed_by(left):
                standing.keep_only(self._tx, self._scope, fact, left)
            elif lost:
                unbacked.append(fact)
        self.take(unbacked)
        if unbacked:
            self._take_repeats_of_unbacked(unbacked, self._values_only_of(unbacked))

    def _take_repeats_of_unbacked(self, facts: Sequence[RecordRow], values: list[str]) -> None:
        """For facts that go because the messages that stated them do."""
        citations = records.citations_of(self._tx, [fact.seq for fact in facts])
        lost = list(filter(self._cites_taken_message, citations))
        cited_seqs = dict.fromkeys(citation.episode for citation in citations)
        messages = [self._taken[seq] for seq in cited_seqs if seq is not None and seq in self._taken]
        self._take_repeats(facts, values=values, messages=messages, citations=lost)

    def _values_only_of(self, facts: Sequence[RecordRow]) -> list[str]:
        staying = [row for row in records.facts(self._tx, self._scope.id) if row.seq not in self._taken]
        return _not_held_by(staying, map(value_of, facts))

    def _changed_sessions(self) -> set[str | None]:
        return {*self._message_ids, *(cut.message.session for cut in self._cuts.values())}

    def _cites_changed_message(self, citation: Citation) -> bool:
        is_cut = citation.message_id in self._cut_ids.get(citation.session or "", ())
        return is_cut or self._cites_taken_message(citation)

    def _cites_taken_message(self, citation: Citation) -> bool:
        return citation.message_id in self._message_ids.get(citation.session or "", ())

    def _cites_what_goes(self, citation: Citation) -> bool:
        return self._cites_taken_message(citation) or bool(self._is_lost and self._is_lost(citation))

    def _stale_summaries(self, values: list[str]) -> list[RecordRow]:
        """Summaries of the sessions that lose a message, and those that name a deleted value."""
        deleted_text = DeletedText(values=values)
        changed = self._changed_sessions()
        clues = None if changed else deleted_text.plain_clues()
        if clues is None:
            summaries = records.summaries(self._tx, self._scope.id)
        else:
            summaries = erasures.summaries_with(self._tx, self._scope.id, clues)
        left = [row for row in summaries if row.session and row.seq not in self._taken]
        return [row for row in left if row.session in changed or deleted_text.names_value(row.text)]


def _not_held_by(staying: Iterable[RecordRow], values: Iterable[str]) -> list[str]:
    """If a fact that stays has every word of a value in its own, an answer that names the value may be about it."""
    kept = [set(terms(value_of(fact))) for fact in staying]
    return [value for value in values if not any(map(set(terms(value)).issubset, kept))]


def _quotes_from(message: RecordRow, citations: Iterable[Citation]) -> list[str]:
    return [citation.quote for citation in citations if citation.episode == message.seq]
