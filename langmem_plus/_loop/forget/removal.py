"""Deleting records from one scope, with all that was derived from them. It runs in the caller's transaction."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence

from ..._core.deleted_text import MARK, DeletedText
from ..._core.namespaces import namespace_of
from ..._core.policy import Policy
from ..._core.rows import Citation, RecordRow
from ..._core.terms import mentions
from ..._core.text import normalise
from ..._db import erasures, items, logs, records, scopes
from ..._db.base import Tx
from ..._db.logs import InjectionRow
from ..._db.scopes import ScopeRow
from ..._extraction.english import rules
from ..._extraction.guards import supports
from ..capture import tombstones
from ..consolidate import summary
from ..consolidate.ledger import Ledger
from ..indexing import rewrite
from . import profile_note

_NOT_EVIDENCE = ("rollback", "resolve")
_PENDING = 5000


class Removal:
    def __init__(self, tx: Tx, head: ScopeRow, policy: Policy, now: int) -> None:
        self.removed = Counter[str]()
        self.gone: dict[int, RecordRow] = {}
        self.deleted_text = DeletedText()
        self.messages: dict[str, set[str]] = {}  # The ids to blank in each thread.
        self.readers: set[str] = set()  # Other scopes' threads that were given something of this one.
        self._policy, self._now, self._tx, self._head = policy, now, tx, head
        self._quotes: list[str] = []

    def take_fact(self, fact: RecordRow) -> None:
        """A fact, its earlier versions, and the exchanges that they came from. Other facts from those stand."""
        tx, versions = self._tx, records.versions(self._tx, fact)
        if fact.state in ("superseded", "disputed") or (fact.state == "retracted" and fact != versions[-1]):
            versions = [each for each in versions[: versions.index(fact) + 1] if each.state == "superseded"] + [fact]
        citations = records.citations_of(tx, [each.seq for each in versions])
        self._take(versions)
        self._quotes += (citation.quote for citation in citations)
        self._blank(citation for citation in citations if citation.episode is None)
        sources = [
            *records.by_seqs(
                tx, self._head.id, [citation.episode for citation in citations if citation.episode]
            ).values()
        ]
        # A message that a job has yet to read would bring the fact back.
        unread = records.unconsolidated(tx, self._head.id, _PENDING)
        sources += (row for row in unread if any(_states(row, each) for each in versions))
        for message in sources:
            self._take(records.exchange(tx, message))
        self._cut_quotes()

    def take_messages(self, messages: Sequence[RecordRow], cites: Callable[[Citation], bool] = lambda _: False) -> None:
        """Messages, and the facts that have no other source. `cites` picks out links whose message has expired."""
        tx = self._tx
        self._take(messages)
        facts = {fact.seq: fact for fact in records.facts(tx, self._head.id)}
        by_fact: dict[int, list[Citation]] = {}
        for citation in records.citations_of(tx, facts):
            by_fact.setdefault(citation.record, []).append(citation)
        for seq, citations in by_fact.items():
            left = [citation for citation in citations if citation.episode not in self.gone and not cites(citation)]
            if len(left) == len(citations):
                continue
            self._blank(citation for citation in citations if citation not in left)
            if all(citation.extractor in _NOT_EVIDENCE for citation in left):
                self._take([facts[seq]])
            else:
                records.replace_citations(tx, seq, left)
                records.update(tx, self._head, facts[seq], session=left[0].session, speaker=left[0].speaker)

    def take_alone(self, rows: Iterable[RecordRow]) -> None:
        self._take(rows)

    def finish(self, *, derived: bool = True, expired: bool = False) -> None:
        """Delete what was taken. Without `derived`, as when a lifetime ends, summaries stand as they are."""
        tx, head = self._tx, self._head
        values = [row.value or row.text for row in self.gone.values() if row.kind == "fact"]
        stale = self._stale_summaries(DeletedText(values=values)) if derived else []
        asked = [row for row in self.gone.values() if row.kind == "summary"]
        texts = dict.fromkeys([*(row.text for row in self.gone.values()), *filter(None, self._quotes)])
        self._take(stale)
        rows = list(self.gone.values())
        self.deleted_text = DeletedText(sorted(texts, key=len, reverse=True), values, bool(stale or asked))
        tombstones.bury(tx, head.labels, rows, expired=expired)
        self.removed["vectors"] += records.delete(tx, head, list(self.gone))
        self.removed.update({"fact": "facts", "episode": "episodes"}.get(row.kind, "summaries") for row in rows)
        scopes.renew_epoch(tx, head)
        for fact in (row for row in rows if row.kind == "fact"):
            Ledger(tx, head, self._policy, self._now).settle(fact)
        self._scrub_logs()
        self._scrub_store()
        if derived:
            self._scrub_sessions()
            profile_note.forget(
                tx, head, {row.session for row in rows if row.kind == "summary"} | set(self.messages), self.deleted_text
            )
            for old in stale:
                self._summarise_again(old.session or "")

    def _take(self, rows: Iterable[RecordRow]) -> None:
        rows = [row for row in rows if row.seq not in self.gone]
        self.gone.update((row.seq, row) for row in rows)
        self._blank(row for row in rows if row.kind == "episode")

    def _blank(self, sources: Iterable[RecordRow | Citation]) -> None:
        for each in sources:
            if each.session and each.message_id:
                self.messages.setdefault(each.session, set()).add(each.message_id)

    def _cut_quotes(self) -> None:
        tx, taken = self._tx, [row for row in self.gone.values() if row.kind == "fact"]
        deleted_text = DeletedText(self._quotes, [fact.value or fact.text for fact in taken])
        standing = {fact.seq: fact for fact in records.facts(tx, self._head.id) if fact.seq not in self.gone}
        shared = (
            citation
            for citation in records.citations_of(tx, standing)
            if citation.message_id in self.messages.get(citation.session or "", ())
        )
        for fact in {standing[citation.record] for citation in shared}:
            value = fact.value or fact.text
            citations = records.citations_of(tx, [fact.seq])
            records.replace_citations(
                tx,
                fact.seq,
                [citation._replace(quote=_cut(citation.quote, value, deleted_text)) for citation in citations],
            )
            if deleted_text.names_value(fact.text) and not deleted_text.names_value(value):
                rewrite(tx, self._head, fact, value)

    def _stale_summaries(self, deleted_text: DeletedText) -> list[RecordRow]:
        return [
            row
            for row in records.summaries(self._tx, self._head.id)
            if row.session
            and row.seq not in self.gone
            and (row.session in self.messages or deleted_text.names_value(row.text))
        ]

    def _summarise_again(self, name: str) -> None:
        tx, head = self._tx, self._head
        session = scopes.find_session(tx, head.id, name)
        left = [row for row in records.episodes(tx, head.id, name) if session and row.seq <= session.watermark]
        if left:
            facts = [fact for fact in records.facts(tx, head.id) if fact.session == name]
            text = self.deleted_text.without_lines(summary.extract(None, left, facts)) or summary.extract(
                None, [], facts
            )
            summary.save(tx, head, name, text, left, "extractive")

    def _scrub_logs(self) -> None:
        tx, ids = self._tx, {row.id for row in self.gone.values()}
        for entry in (*logs.injections(tx, self._head.id), *logs.readers_of(tx, self._head.token)):
            own = entry.scope == self._head.id
            asked = own and (
                entry.message_id in self.messages.get(entry.session, ()) or self.deleted_text.found_in(entry.query)
            )
            if (scrubbed := scrub_entry(entry, ids, self.deleted_text if own else DeletedText(), asked)) != entry:
                logs.rewrite_injection(tx, scrubbed)
                self.removed["injections"] += 1
                self.readers.update([] if own else [entry.session])
        erasures.clear_readers_briefs(tx, self._head.token)
        events = erasures.event_texts(tx, self._head.id)
        erasures.delete_events(
            tx, [seq for seq, about, text in events if about in ids or (text and self.deleted_text.found_in(text))]
        )

    def _scrub_store(self) -> None:
        ids = {row.id for row in self.gone.values()}
        stored = items.in_namespace(self._tx, items.path(namespace_of(self._head.labels)))
        gone = [
            each.id
            for each in stored
            if each.record_id in ids or (not each.promoted and self.deleted_text.found_in(each.value))
        ]
        self.removed["store items"] += items.delete_ids(self._tx, gone)

    def _scrub_sessions(self) -> None:
        running = erasures.running_summaries(self._tx, self._head.id)
        stale = [
            window for window, name, text in running if name in self.messages or self.deleted_text.names_value(text)
        ]
        erasures.delete_running_summaries(self._tx, stale)
        erasures.clear_open_calls(self._tx, self._head.id)


def scrub_entry(entry: InjectionRow, ids: set[str], deleted_text: DeletedText, asked: bool) -> InjectionRow:
    """A logged injection without the query, if `asked`, and without any block that held a deleted record."""
    held = {item.verdict for item in entry.records if item.id in ids}

    def block(text: str, verdict: str) -> str:
        return MARK if verdict in held or deleted_text.without_lines(text) != text else text

    changed = entry._replace(
        query=MARK if asked else entry.query,
        brief_text=block(entry.brief_text, "brief"),
        hits_text=block(entry.hits_text, "kept"),
    )
    return entry if changed == entry else changed._replace(stamp="")  # With no stamp it is never given out again.


def _cut(quote: str, value: str, deleted_text: DeletedText) -> str:
    """A standing fact's quote, cut to its value if the rest of it says what is being forgotten."""
    if not deleted_text.found_in(quote):
        return quote
    start = quote.lower().find(value.lower())
    return quote[start : start + len(value)] if start >= 0 and normalise(value) in normalise(quote) else value


def _states(message: RecordRow, fact: RecordRow) -> bool:
    """Whether a message says this fact, and not just its value in another sense."""
    if not mentions(message.text, fact.value or fact.text):
        return False
    return supports(message.text, fact.text) or any(
        claim.attribute == fact.attribute and mentions(claim.text, fact.value or "")
        for claim in rules.extract(message.text)
    )
