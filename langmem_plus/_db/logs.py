"""The injection log and the event log."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from .._core.records import Considered, Event, Injection
from .._core.times import moment
from .base import Tx, marks
from .codecs.considered import CONSIDERED

# The verdicts of the records that reached the model: in the standing block, and in the block for the message.
IN_BRIEF, IN_HITS = "brief", "kept"
INJECTED = (IN_BRIEF, IN_HITS)

_INJECTION_COLUMNS = (
    "seq, id, scope, at, session, run, message_id, procedures, stamp, shared, query, brief_text, hits_text, considered"
)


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
    seq: int = 0

    @property
    def records(self) -> list[Considered]:
        return CONSIDERED.decode(self.considered)

    def public(self) -> Injection:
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
        )


def encode(records: Iterable[Considered]) -> str:
    """The value of `InjectionRow.considered`."""
    return CONSIDERED.encode(list(records))


def _entries(tx: Tx, condition: str, *params: object) -> list[InjectionRow]:
    rows = tx.all(f"SELECT {_INJECTION_COLUMNS} FROM injections WHERE {condition}", *params)
    return [_entry(row) for row in rows]


def _entry(row: Sequence[Any]) -> InjectionRow:
    column = dict(zip(_INJECTION_COLUMNS.split(", "), row, strict=True))
    return InjectionRow(
        seq=column["seq"],
        id=column["id"],
        scope=column["scope"],
        at=column["at"],
        session=column["session"],
        run=column["run"],
        message_id=column["message_id"],
        procedures=column["procedures"],
        stamp=column["stamp"],
        shared=column["shared"],
        query=column["query"],
        brief_text=column["brief_text"],
        hits_text=column["hits_text"],
        considered=column["considered"],
    )


def _insert_sql(table: str, values: dict[str, object]) -> str:
    return f"INSERT INTO {table} ({', '.join(values)}) VALUES ({marks(len(values))})"


def add_injection(tx: Tx, entry: InjectionRow) -> InjectionRow:
    values: dict[str, object] = {
        "id": entry.id,
        "scope": entry.scope,
        "at": entry.at,
        "session": entry.session,
        "run": entry.run,
        "message_id": entry.message_id,
        "procedures": entry.procedures,
        "stamp": entry.stamp,
        "shared": entry.shared,
        "query": entry.query,
        "brief_text": entry.brief_text,
        "hits_text": entry.hits_text,
        "considered": entry.considered,
    }
    seq = tx.value(f"{_insert_sql('injections', values)} RETURNING seq", *values.values())
    return entry._replace(seq=seq)


def injections(tx: Tx, scope_id: int, session: str | None = None) -> list[InjectionRow]:
    if session is None:
        return _entries(tx, "scope = ? ORDER BY seq", scope_id)
    return _entries(tx, "scope = ? AND session = ? ORDER BY seq", scope_id, session)


def latest_injections(tx: Tx, scope_id: int, session: str, limit: int) -> list[InjectionRow]:
    return _entries(tx, "scope = ? AND session = ? ORDER BY seq DESC LIMIT ?", scope_id, session, limit)


def injection_for(tx: Tx, scope_id: int, any_id: str) -> InjectionRow | None:
    """The latest injection with this id, or made for this user message, or seen by this answer."""
    answered = "EXISTS (SELECT 1 FROM answers WHERE injection = injections.seq AND message_id = ?)"
    condition = f"scope = ? AND (? IN (id, message_id) OR {answered}) ORDER BY seq DESC LIMIT 1"
    found = _entries(tx, condition, scope_id, any_id, any_id)
    return found[0] if found else None


def readers_of(tx: Tx, token: str) -> list[InjectionRow]:
    """Other scopes' injections that read the scope with this token."""
    return _entries(tx, "shared IS NOT NULL AND shared LIKE ?", f"%{token}%")


def rewrite_injection(tx: Tx, entry: InjectionRow) -> None:
    texts = entry.query, entry.brief_text, entry.hits_text
    sql = "UPDATE injections SET query = ?, brief_text = ?, hits_text = ?, stamp = ? WHERE seq = ?"
    tx.run(sql, *texts, entry.stamp, entry.seq)


def link_answers(tx: Tx, injection: int, message_ids: Iterable[str]) -> None:
    sql = (
        "INSERT INTO answers (injection, message_id) SELECT seq, ? FROM injections WHERE seq = ? ON CONFLICT DO NOTHING"
    )
    tx.many(sql, [(message_id, injection) for message_id in message_ids])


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


def events(tx: Tx, scope_id: int) -> list[Event]:
    sql = "SELECT at, action, reason, session, record_id, text FROM events WHERE scope = ? ORDER BY seq"
    return [
        Event(at=moment(at), action=action, reason=reason, session=session, record_id=record_id, text=text)
        for at, action, reason, session, record_id, text in tx.all(sql, scope_id)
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
