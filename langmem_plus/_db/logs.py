"""The injection log and the event log."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from .._core import labels as names
from .._core.labels import Labels
from .._core.page import EVERYTHING, Page
from .._core.records import Considered, Event, Injection
from .._core.seal import Seal
from .._core.times import moment
from .base import Tx, marks
from .codecs.considered import CONSIDERED
from .codecs.given import GIVEN, Given

# The verdicts of the records that reached the model: in the standing block, and in the block for the message.
IN_BRIEF, IN_HITS = "brief", "kept"
INJECTED = (IN_BRIEF, IN_HITS)

_LINK_COLUMNS = "seq, id, scope, message_id, stamp, query, anchor, parent, news_text, hits_text, given"
_ANSWERED = "EXISTS (SELECT 1 FROM answers WHERE injection = injections.seq AND message_id = ?)"


class Link(NamedTuple):
    """As much of an injection as is needed to show its blocks again."""

    seq: int
    id: str
    scope: int
    message_id: str | None
    stamp: str
    query: str
    anchor: str
    parent: str | None
    blocks: list[str]
    given: Given


class InjectionRow(NamedTuple):
    """A row of `injections`."""

    id: str
    scope: int
    at: int
    session: str
    run: str | None
    message_id: str | None
    procedures: str | None
    stamp: str
    shared: str | None
    query: str
    brief_text: str
    hits_text: str
    considered: str
    # These four are None in an entry of format 1, which gave the whole brief and carried nothing.
    anchor: str | None = None  # The marker of the message that its blocks go with.
    parent: str | None = None  # The id of the entry whose blocks come before its own.
    news_text: str | None = None  # What it gave of the brief: all of it, what had changed, or nothing.
    given: str | None = None
    seq: int = 0

    @property
    def records(self) -> list[Considered]:
        return CONSIDERED.decode(self.considered)

    @property
    def blocks(self) -> list[str]:
        """Those that it added to the request."""
        return _blocks(self.brief_text if self.news_text is None else self.news_text, self.hits_text)

    def link(self) -> Link:
        return _link([getattr(self, column) for column in _LINK_COLUMNS.split(", ")])

    def public(self, carried: Sequence[str] = ()) -> Injection:
        """`carried` are the blocks of the entries before it in its chain."""
        records = self.records
        return Injection(
            id=self.id,
            at=moment(self.at),
            session=self.session,
            run=self.run,
            message_id=self.message_id,
            query=self.query,
            brief_text=self.brief_text,
            hits_text=self.hits_text,
            kept=[item for item in records if item.verdict in INJECTED],
            dropped=[item for item in records if item.verdict not in INJECTED],
            procedures=self.procedures,
            blocks=(*carried, *self.blocks),
        )


def encode(records: Iterable[Considered]) -> str:
    """The value of `InjectionRow.considered`."""
    return CONSIDERED.encode(list(records))


def _blocks(*texts: str | None) -> list[str]:
    return [text for text in texts if text]


def _entries(tx: Tx, condition: str, *params: object) -> list[InjectionRow]:
    rows = tx.all(f"SELECT {', '.join(InjectionRow._fields)} FROM injections WHERE {condition}", *params)
    return list(map(InjectionRow._make, rows))


def _link(row: Sequence[Any]) -> Link:
    column = dict(zip(_LINK_COLUMNS.split(", "), row, strict=True))
    blocks = _blocks(column.pop("news_text"), column.pop("hits_text"))
    given = column.pop("given")
    return Link(**column, blocks=blocks, given=GIVEN.decode(given) if given else Given())


def _newest_link(tx: Tx, scope_id: int, session: str, condition: str, param: object) -> Link | None:
    where = f"scope = ? AND session = ? AND anchor IS NOT NULL AND {condition}"
    rows = tx.all(
        f"SELECT {_LINK_COLUMNS} FROM injections WHERE {where} ORDER BY seq DESC LIMIT 1", scope_id, session, param
    )
    return _link(rows[0]) if rows else None


def link_seen_by(tx: Tx, scope_id: int, session: str, answer_id: str) -> Link | None:
    return _newest_link(tx, scope_id, session, _ANSWERED, answer_id)


def latest_link(tx: Tx, scope_id: int, session: str, anchors: Sequence[str]) -> Link | None:
    return _newest_link(tx, scope_id, session, "anchor IN ??", list(anchors)) if anchors else None


def links_before(tx: Tx, scope_id: int, parent: str | None) -> list[Link]:
    """The entry with the id `parent` and all that it follows, oldest first, as far back as the log still has them."""
    if parent is None:
        return []
    sql = f"""
        WITH RECURSIVE chain (place, follows) AS (
            SELECT seq, parent FROM injections WHERE scope = ? AND id = ?
            UNION
            SELECT seq, parent FROM chain CROSS JOIN injections WHERE scope = ? AND id = follows
        )
        SELECT {_LINK_COLUMNS} FROM chain CROSS JOIN injections WHERE seq = place ORDER BY place
    """
    return list(map(_link, tx.all(sql, scope_id, parent, scope_id)))


def latest_query(tx: Tx, scope_id: int, session: str) -> str:
    """The session's latest query that no deletion has touched, or nothing."""
    sql = "SELECT query FROM injections WHERE scope = ? AND session = ? AND query <> '' AND stamp <> ''"
    return tx.value(f"{sql} ORDER BY seq DESC LIMIT 1", scope_id, session) or ""


def shared_scopes(tx: Tx, scope_id: int, session: str, anchor: str) -> list[Labels]:
    """Those that the latest injection at this anchor read, in its order, if they still exist."""
    sql = "SELECT shared FROM injections WHERE scope = ? AND session = ? AND anchor = ? ORDER BY seq DESC LIMIT 1"
    tokens = (tx.value(sql, scope_id, session, anchor) or "").split()
    if not tokens:
        return []
    stored = dict(tx.all("SELECT token, labels FROM scopes WHERE token IN ??", tokens))
    return [names.decode(stored[token]) for token in tokens if token in stored]


def _insert_sql(table: str, values: dict[str, object]) -> str:
    return f"INSERT INTO {table} ({', '.join(values)}) VALUES ({marks(len(values))})"


def add_injection(tx: Tx, entry: InjectionRow) -> InjectionRow:
    values: dict[str, object] = entry._asdict()
    del values["seq"]
    seq = tx.value(f"{_insert_sql('injections', values)} RETURNING seq", *values.values())
    return entry._replace(seq=seq)


def injections(tx: Tx, scope_id: int, session: str | None = None, page: Page = EVERYTHING) -> list[InjectionRow]:
    if session is None:
        return _entries(tx, "scope = ? ORDER BY seq LIMIT ? OFFSET ?", scope_id, *page.bounds)
    return _entries(tx, "scope = ? AND session = ? ORDER BY seq LIMIT ? OFFSET ?", scope_id, session, *page.bounds)


def latest_seq(tx: Tx, scope_id: int, session: str, message_id: str | None) -> int | None:
    """Of the session's latest entry, or with a `message_id`, of the latest that was made for that message."""
    sql = "SELECT seq FROM injections WHERE scope = ? AND session = ?"
    if message_id is None:
        found = tx.column(f"{sql} ORDER BY seq DESC LIMIT 1", scope_id, session)
    else:
        found = tx.column(f"{sql} AND message_id = ? ORDER BY seq DESC LIMIT 1", scope_id, session, message_id)
    return found[0] if found else None


def injection_for(tx: Tx, scope_id: int, any_id: str) -> InjectionRow | None:
    """The latest injection with this id, or made for this user message, or seen by this answer."""
    condition = f"scope = ? AND (? IN (id, message_id) OR {_ANSWERED}) ORDER BY seq DESC LIMIT 1"
    found = _entries(tx, condition, scope_id, any_id, any_id)
    return found[0] if found else None


def injections_with(tx: Tx, scope_id: int, record_ids: Sequence[str], words: Sequence[str]) -> list[InjectionRow]:
    """Those that list one of these records, or have one of these parts of words in their query or a block."""
    listing, ids = containing(tx, ["considered", "given"], record_ids)
    saying, patterns = containing(tx, ["query", "brief_text", "hits_text", "news_text"], words)
    return _entries(tx, f"scope = ? AND ({listing} OR {saying}) ORDER BY seq", scope_id, *ids, *patterns)


def containing(tx: Tx, columns: Sequence[str], words: Sequence[str]) -> tuple[str, list[str]]:
    """A condition that a column holds one of the words, in either case, and its parameters. Words must be ASCII."""
    like = "ILIKE" if tx.postgres else "LIKE"
    tests = [f"{column} {like} ?" for column in columns for _ in words]
    return " OR ".join(tests) or "1 = 0", [f"%{word}%" for _ in columns for word in words]


def first_given(tx: Tx, scope_id: int, record_ids: Sequence[str]) -> dict[str, int]:
    """For each session in which a model was given one of these records, the `seq` of the first entry that did."""
    first: dict[str, int] = {}
    for record_id in record_ids:
        for entry in _entries(tx, "scope = ? AND considered LIKE ?", scope_id, f"%{record_id}%"):
            if entry.seq >= first.get(entry.session, entry.seq + 1):
                continue
            if any(item.id == record_id and item.verdict in INJECTED for item in entry.records):
                first[entry.session] = entry.seq
    return first


def answers_since(tx: Tx, scope_id: int, session: str, seq: int) -> list[str]:
    """The ids of the answers and tool calls that saw this entry of a session, or a later one."""
    sql = "SELECT answers.message_id FROM injections JOIN answers ON injection = seq"
    return tx.column(f"{sql} WHERE scope = ? AND session = ? AND seq >= ?", scope_id, session, seq)


def readers_of(tx: Tx, token: str) -> list[InjectionRow]:
    """Other scopes' injections that read the scope with this token."""
    return _entries(tx, "shared IS NOT NULL AND shared LIKE ?", f"%{token}%")


def rewrite_injection(tx: Tx, entry: InjectionRow) -> None:
    texts = entry.query, entry.brief_text, entry.hits_text, entry.news_text
    sql = "UPDATE injections SET query = ?, brief_text = ?, hits_text = ?, news_text = ?, stamp = ? WHERE seq = ?"
    tx.run(sql, *texts, entry.stamp, entry.seq)


def link_answers(tx: Tx, injection: int, message_ids: Iterable[str]) -> None:
    """An answer that is linked to another injection for the same message stays with that one."""
    sql = """
        INSERT INTO answers (injection, message_id)
        SELECT own.seq, ? FROM injections AS own WHERE own.seq = ? AND NOT EXISTS (
            SELECT 1 FROM injections AS other JOIN answers ON answers.injection = other.seq
            WHERE other.scope = own.scope AND other.session = own.session AND other.anchor = own.anchor
                AND other.message_id = own.message_id AND answers.message_id = ?
        )
        ON CONFLICT DO NOTHING
    """
    tx.many(sql, [(message_id, injection, message_id) for message_id in message_ids])


def add_seal(tx: Tx, injection: int, reasoning: str, seal: Seal) -> None:
    sql = """
        INSERT INTO seals (injection, reasoning, length, messages, preamble, stripped)
        SELECT seq, ?, ?, ?, ?, ? FROM injections WHERE seq = ? ON CONFLICT DO NOTHING
    """
    tx.run(sql, reasoning, *seal, injection)


def seal_of(tx: Tx, scope_id: int, session: str, reasoning: str) -> Seal | None:
    """The seal of the request that led to the reasoning with this digest."""
    sql = """
        SELECT length, messages, preamble, stripped FROM injections JOIN seals ON injection = seq
        WHERE scope = ? AND session = ? AND reasoning = ? ORDER BY seq DESC LIMIT 1
    """
    rows = tx.all(sql, scope_id, session, reasoning)
    return Seal._make(rows[0]) if rows else None


def uncounted(tx: Tx, limit: int) -> list[InjectionRow]:
    return _entries(tx, "counted = 0 ORDER BY seq LIMIT ?", limit)


def mark_counted(tx: Tx, seqs: Sequence[int]) -> None:
    tx.run("UPDATE injections SET counted = 1 WHERE seq IN ??", list(seqs))


def add_event(
    tx: Tx,
    scope_id: int,
    *,
    at: int,
    action: str,
    reason: str,
    session: str | None = None,
    record_id: str | None = None,
    text: str = "",
) -> None:
    values: dict[str, object] = {
        "scope": scope_id,
        "at": at,
        "action": action,
        "reason": reason,
        "session": session,
        "record_id": record_id,
        "text": text,
    }
    tx.run(_insert_sql("events", values), *values.values())


def events(tx: Tx, scope_id: int, page: Page = EVERYTHING) -> list[Event]:
    sql = "SELECT at, action, reason, session, record_id, text FROM events WHERE scope = ? ORDER BY seq"
    rows = tx.all(f"{sql} LIMIT ? OFFSET ?", scope_id, *page.bounds)
    return [
        Event(at=moment(at), action=action, reason=reason, session=session, record_id=record_id, text=text)
        for at, action, reason, session, record_id, text in rows
    ]


def trim(tx: Tx, scope_id: int, keep: int) -> None:
    """Keep the newest entries of both logs."""
    for table in ("injections", "events"):
        edge = f"SELECT seq FROM {table} WHERE scope = ? ORDER BY seq DESC LIMIT 1 OFFSET ?"
        tx.run(f"DELETE FROM {table} WHERE scope = ? AND seq <= ({edge})", scope_id, scope_id, keep)


def answers(tx: Tx, injection: int) -> list[str]:
    return tx.column("SELECT message_id FROM answers WHERE injection = ?", injection)


class Feedback(NamedTuple):
    """A person's verdict on a record: whether it helped in an injection, or, where that is "", whether it is right."""

    record: int
    injection: str
    good: int


def add_feedback(tx: Tx, record: int, injection: str, good: bool) -> None:
    sql = (
        "INSERT INTO feedback (record, injection, good) VALUES (?, ?, ?) "
        "ON CONFLICT (record, injection) DO UPDATE SET good = excluded.good"
    )
    tx.run(sql, record, injection, int(good))


def feedback(tx: Tx, scope_id: int) -> list[Feedback]:
    sql = "SELECT record, injection, good FROM feedback JOIN records ON seq = record WHERE scope = ?"
    return [Feedback(*row) for row in tx.all(sql, scope_id)]
