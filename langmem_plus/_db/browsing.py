"""The inspector's lists. The database searches, counts and skips, so only a page's rows are read."""

import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

from .._core import labels as names
from .._core.labels import Labels
from .._core.page import Page, Wanted
from .._core.records import Event
from .._core.rows import RecordRow
from .._core.times import moment
from . import records
from .base import Tx
from .listings import Conditions, conditions_of
from .logs import InjectionRow
from .word_search import contains

Order = Literal["latest", "as said", "last to begin", "shuffled"]

_ORDERS: dict[Order, str] = {
    "latest": "seq DESC",
    "as said": "at, seq",
    "last to begin": "coalesce(valid_from, at) DESC, seq DESC",
    "shuffled": "id",  # Ids are random, so this is a random order that stays the same.
}
_RECORD_WORDS = "(text || ' ' || coalesce(attribute, '') || ' ' || coalesce(entity, ''))"
_MESSAGES = Wanted(kinds=["episode"])


class Query(NamedTuple):
    """The part of a statement that says which rows a list has."""

    sql: str
    params: Sequence[object]

    def count(self, tx: Tx) -> int:
        return int(tx.value(f"SELECT count(*) FROM (SELECT 1 FROM {self.sql}) AS listed", *self.params))


def count_scopes(tx: Tx) -> int:
    return int(tx.value("SELECT count(*) FROM scopes"))


def page_of_scopes(tx: Tx, page: Page) -> list[Labels]:
    return list(
        map(names.decode, tx.column("SELECT labels FROM scopes ORDER BY labels LIMIT ? OFFSET ?", *page.bounds))
    )


def scopes_that_may_have(tx: Tx, words: Sequence[str]) -> list[Labels]:
    """Labels are stored as JSON with escapes, so only their ASCII letters and digits can be compared here."""
    conditions = Conditions()
    for word in words:
        for part in re.findall(r"[A-Za-z0-9]+", word):
            conditions.add(*contains(tx, "labels", part))
        if not word.isascii():
            conditions.add(*contains(tx, "labels", "\\u"))
    return list(map(names.decode, tx.column(f"SELECT labels FROM scopes WHERE {conditions.sql}", *conditions.params)))


def scopes_with_tokens(tx: Tx, tokens: Sequence[str]) -> list[Labels]:
    """In the order given, less those that have been erased."""
    stored = dict(tx.all("SELECT token, labels FROM scopes WHERE token IN ??", list(tokens))) if tokens else {}
    return [names.decode(stored[token]) for token in tokens if token in stored]


def record_conditions(tx: Tx, wanted: Wanted, words: Sequence[str], now: int) -> Conditions:
    conditions = conditions_of(tx, wanted, now)
    for word in words:
        conditions.add(*contains(tx, "text" if "episode" in wanted.kinds else _RECORD_WORDS, word))
    return conditions


def count_records(tx: Tx, scope_id: int, conditions: Conditions) -> int:
    return Query(f"records WHERE scope = ? AND {conditions.sql}", [scope_id, *conditions.params]).count(tx)


def page_of_records(tx: Tx, scope_id: int, conditions: Conditions, order: Order, page: Page) -> list[RecordRow]:
    sql = f"{conditions.sql} ORDER BY {_ORDERS[order]} LIMIT ? OFFSET ?"
    return records.select(tx, scope_id, sql, *conditions.params, *page.bounds)


def count_said_before(tx: Tx, message: RecordRow, now: int) -> int:
    conditions = conditions_of(tx, _MESSAGES._replace(session=message.session), now)
    conditions.add("(at < ? OR (at = ? AND seq < ?))", message.at, message.at, message.seq)
    return count_records(tx, message.scope, conditions)


def disputed_lineages(tx: Tx, scope_id: int, now: int) -> set[str]:
    sql = (
        "SELECT lineage FROM records WHERE scope = ? AND state = 'disputed' AND (expires_at IS NULL OR expires_at > ?)"
    )
    return set(tx.column(sql, scope_id, now))


def verdicts(tx: Tx, seqs: Sequence[int], injection: str = "") -> dict[int, bool]:
    """Whether each of these records helped in an injection or, without one, is right, if somebody has said."""
    sql = "SELECT record, good FROM feedback WHERE record IN ?? AND injection = ?"
    return {seq: bool(good) for seq, good in tx.all(sql, list(seqs), injection)}


def sessions(tx: Tx, scope_id: int, words: Sequence[str], now: int) -> Query:
    """Those that have messages, and each word in their name or their summary."""
    conditions = conditions_of(tx, _MESSAGES, now)
    for word in words:
        in_name, pattern = contains(tx, "session", word)
        in_text, _ = contains(tx, "text", word)
        summaries = (
            f"SELECT session FROM records WHERE scope = ? AND kind <> 'episode' AND kind = 'summary' AND {in_text}"
        )
        conditions.add(f"({in_name} OR session IN ({summaries}))", pattern, scope_id, pattern)
    return Query(f"records WHERE scope = ? AND {conditions.sql} GROUP BY session", [scope_id, *conditions.params])


def page_of_sessions(tx: Tx, query: Query, page: Page) -> list[tuple[str, int, int]]:
    """Each one's name, number of messages and last time, the latest first."""
    sql = f"SELECT session, count(*), max(at) FROM {query.sql} ORDER BY max(at) DESC, max(seq) DESC LIMIT ? OFFSET ?"
    return tx.all(sql, *query.params, *page.bounds)


def resting_only_on(tx: Tx, scope_id: int, session: str) -> list[RecordRow]:
    """The facts, lessons and summary that have a source in this session and none elsewhere."""
    source = "SELECT 1 FROM sources WHERE record = records.seq AND coalesce(sources.session, '')"
    sql = f"kind <> 'episode' AND EXISTS ({source} = ?) AND NOT EXISTS ({source} <> ?) ORDER BY seq"
    return records.select(tx, scope_id, sql, session, session)


def injections(tx: Tx, scope_id: int, words: Sequence[str], now: int) -> Query:
    """Those that have each word in their request or in an answer that saw them."""
    answers = f"""
        SELECT 1 FROM answers CROSS JOIN records AS said
        WHERE answers.injection = injections.seq AND said.scope = injections.scope AND said.message_id IS NOT NULL
            AND {tx.key("said.message_id")} = {tx.key("answers.message_id")} AND said.session = injections.session
            AND said.source = 'assistant' AND (said.expires_at IS NULL OR said.expires_at > ?)
    """
    conditions = Conditions()
    for word in words:
        in_request, pattern = contains(tx, "query", word)
        in_answer, _ = contains(tx, "said.text", word)
        conditions.add(f"({in_request} OR EXISTS ({answers} AND {in_answer}))", pattern, now, pattern)
    return Query(f"injections WHERE scope = ? AND {conditions.sql}", [scope_id, *conditions.params])


def page_of_injections(tx: Tx, query: Query, page: Page) -> list[InjectionRow]:
    sql = f"SELECT {', '.join(InjectionRow._fields)} FROM {query.sql} ORDER BY seq DESC LIMIT ? OFFSET ?"
    return list(map(InjectionRow._make, tx.all(sql, *query.params, *page.bounds)))


def answers_in(tx: Tx, scope_id: int, session: str) -> list[tuple[int, str]]:
    """The `seq` of each of a session's injections with the id of each message that saw it, oldest first."""
    sql = "SELECT seq, answers.message_id FROM injections JOIN answers ON injection = seq"
    return tx.all(f"{sql} WHERE scope = ? AND session = ? ORDER BY seq", scope_id, session)


def events(tx: Tx, scope_id: int, words: Sequence[str]) -> Query:
    conditions = Conditions()
    for word in words:
        conditions.add(*contains(tx, "(action || ' ' || reason || ' ' || text)", word))
    return Query(f"events WHERE scope = ? AND {conditions.sql}", [scope_id, *conditions.params])


def page_of_events(tx: Tx, query: Query, page: Page) -> list[Event]:
    sql = f"SELECT at, action, reason, session, record_id, text FROM {query.sql} ORDER BY seq DESC LIMIT ? OFFSET ?"
    return [Event(moment(at), *rest) for at, *rest in tx.all(sql, *query.params, *page.bounds)]
