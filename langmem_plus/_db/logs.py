"""The injection log and the event log."""

import json
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from .._core.records import Considered, Event, Injection
from .._core.times import moment
from .base import Tx, marks

INJECTED = ("brief", "kept")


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
        return [Considered(*item) for item in json.loads(self.considered)]

    def public(self) -> Injection:
        records = self.records
        return Injection(
            self.id,
            moment(self.at),
            self.session,
            self.run,
            self.message_id,
            self.query,
            self.brief_text,
            self.hits_text,
            [item for item in records if item.verdict in INJECTED],
            [item for item in records if item.verdict not in INJECTED],
            self.procedures,
        )


def encode(records: Iterable[Considered]) -> str:
    return json.dumps([(item.id, item.verdict, item.score, item.parts) for item in records], separators=(",", ":"))


def _entries(tx: Tx, condition: str, *params: object) -> list[InjectionRow]:
    sql = f"SELECT {', '.join(InjectionRow._fields)} FROM injections WHERE {condition}"
    return [InjectionRow._make(row) for row in tx.all(sql, *params)]


def add_injection(tx: Tx, entry: InjectionRow) -> InjectionRow:
    sql = f"INSERT INTO injections ({', '.join(InjectionRow._fields[:-1])}) VALUES ({marks(len(entry) - 1)}) RETURNING seq"
    return entry._replace(seq=tx.value(sql, *entry[:-1]))


def injections(tx: Tx, scope: int, session: str | None = None) -> list[InjectionRow]:
    if session is None:
        return _entries(tx, "scope = ? ORDER BY seq", scope)
    return _entries(tx, "scope = ? AND session = ? ORDER BY seq", scope, session)


def latest_injections(tx: Tx, scope: int, session: str, limit: int) -> list[InjectionRow]:
    return _entries(tx, "scope = ? AND session = ? ORDER BY seq DESC LIMIT ?", scope, session, limit)


def injection_for(tx: Tx, scope: int, any_id: str) -> InjectionRow | None:
    """The latest injection with this id, or made for this user message, or seen by this answer."""
    answered = "EXISTS (SELECT 1 FROM answers WHERE injection = injections.seq AND message_id = ?)"
    condition = f"scope = ? AND (id = ? OR message_id = ? OR {answered}) ORDER BY seq DESC LIMIT 1"
    found = _entries(tx, condition, scope, any_id, any_id, any_id)
    return found[0] if found else None


def readers_of(tx: Tx, token: str) -> list[InjectionRow]:
    """Other scopes' injections that read the scope with this token."""
    return _entries(tx, "shared IS NOT NULL AND shared LIKE ?", f"%{token}%")


def rewrite_injection(tx: Tx, entry: InjectionRow) -> None:
    sql = "UPDATE injections SET query = ?, brief_text = ?, hits_text = ?, stamp = ? WHERE seq = ?"
    tx.run(sql, entry.query, entry.brief_text, entry.hits_text, entry.stamp, entry.seq)


def clear(tx: Tx, scope: int) -> int:
    """Empty both logs, and count the injections."""
    tx.run("DELETE FROM events WHERE scope = ?", scope)
    return tx.run("DELETE FROM injections WHERE scope = ?", scope)


def link_answers(tx: Tx, injection: int, message_ids: Iterable[str]) -> None:
    sql = "INSERT INTO answers SELECT seq, ? FROM injections WHERE seq = ? ON CONFLICT DO NOTHING"
    tx.many(sql, [(message_id, injection) for message_id in message_ids])


def uncounted(tx: Tx, limit: int) -> list[InjectionRow]:
    return _entries(tx, "counted = 0 ORDER BY seq LIMIT ?", limit)


def mark_counted(tx: Tx, seqs: Sequence[int]) -> None:
    tx.run("UPDATE injections SET counted = 1 WHERE seq IN ??", list(seqs))


def add_event(
    tx: Tx, scope: int, at: int, action: str, reason: str, session: str | None, record_id: str | None, text: str = ""
) -> None:
    sql = "INSERT INTO events (scope, at, action, reason, session, record_id, text) VALUES (?, ?, ?, ?, ?, ?, ?)"
    tx.run(sql, scope, at, action, reason, session, record_id, text)


def events(tx: Tx, scope: int) -> list[Event]:
    sql = "SELECT at, action, reason, session, record_id, text FROM events WHERE scope = ? ORDER BY seq"
    return [Event(moment(at), *rest) for at, *rest in tx.all(sql, scope)]


def trim(tx: Tx, scope: int, keep: int) -> None:
    """Keep the newest entries of both logs."""
    for table in ("injections", "events"):
        edge = f"SELECT seq FROM {table} WHERE scope = ? ORDER BY seq DESC LIMIT 1 OFFSET ?"
        tx.run(f"DELETE FROM {table} WHERE scope = ? AND seq <= ({edge})", scope, scope, keep)


def answers(tx: Tx, injection: int) -> list[str]:
    return tx.column("SELECT message_id FROM answers WHERE injection = ?", injection)


def add_feedback(tx: Tx, record: int, injection: str, good: bool) -> None:
    sql = "INSERT INTO feedback VALUES (?, ?, ?) ON CONFLICT (record, injection) DO UPDATE SET good = excluded.good"
    tx.run(sql, record, injection, int(good))


def feedback(tx: Tx, scope: int) -> list[tuple[int, str, int]]:
    return tx.all("SELECT record, injection, good FROM feedback JOIN records ON seq = record WHERE scope = ?", scope)
