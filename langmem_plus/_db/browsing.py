"""The inspector's lists. The database searches and sorts, so only a page's rows are read whole."""

import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

from .._core import labels as names
from .._core.labels import Labels
from .._core.page import EVERYTHING, Page, Wanted
from .._core.rows import RecordRow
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
_UNEXPIRED = "(expires_at IS NULL OR expires_at > ?)"
# The messages of the session `named.session`. It binds the scope and the present time.
_ITS_MESSAGES = (
    "records WHERE scope = ? AND session = named.session AND kind = 'episode' AND state <> 'superseded' "
    f"AND {_UNEXPIRED}"
)
_ITS_LAST_MESSAGE = f"{_ITS_MESSAGES} ORDER BY seq DESC LIMIT 1"
# The turn that an injection belongs to, as the `seq` of its first entry. When a tool fails, a turn gets a further
# entry with only lessons in it.
_TURN = """
    CASE WHEN injections.query <> '' OR injections.brief_text <> '' THEN injections.seq ELSE coalesce((
        SELECT earlier.seq FROM injections AS earlier
        WHERE earlier.scope = injections.scope AND earlier.session = injections.session
            AND earlier.seq < injections.seq AND earlier.anchor = injections.anchor
            AND (earlier.query <> '' OR earlier.brief_text <> '')
        ORDER BY earlier.seq DESC LIMIT 1
    ), injections.seq) END
"""
_ANSWERS = "injections CROSS JOIN answers WHERE injections.scope = ? AND answers.injection = injections.seq"
_INJECTION = ", ".join(InjectionRow._fields)


class Query(NamedTuple):
    """The part of a statement that says which rows a list has."""

    sql: str
    params: Sequence[object]

    def count(self, tx: Tx) -> int:
        return int(tx.value(f"SELECT count(*) FROM (SELECT 1 FROM {self.sql}) AS listed", *self.params))


class AnswerLink(NamedTuple):
    """An assistant's message and the injection that it saw, each by its `seq`."""

    turn: int
    injection: int
    message: int


def count_scopes(tx: Tx) -> int:
    return int(tx.value("SELECT count(*) FROM scopes"))


def page_of_scopes(tx: Tx, page: Page) -> list[Labels]:
    """Without its closing bracket, a scope's stored name sorts before those of the scopes under it."""
    sql = "SELECT labels FROM scopes ORDER BY rtrim(labels, ']') LIMIT ? OFFSET ?"
    return list(map(names.decode, tx.column(sql, *page.bounds)))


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


def latest_seqs(tx: Tx, scope_id: int) -> list[int | None]:
    """Of the scope's records and of its two logs."""
    tables = ("records", "injections", "events")
    return [tx.value(f"SELECT max(seq) FROM {table} WHERE scope = ?", scope_id) for table in tables]


def record_conditions(tx: Tx, wanted: Wanted, words: Sequence[str], now: int) -> Conditions:
    conditions = conditions_of(tx, wanted, now)
    for word in words:
        conditions.add(*contains(tx, "text" if "episode" in wanted.kinds else _RECORD_WORDS, word))
    return conditions


def record_seqs(tx: Tx, scope_id: int, conditions: Conditions, order: Order) -> list[int]:
    """Of the whole list. That gives its length and any of its pages from one pass over the rows."""
    sql = f"SELECT seq FROM records WHERE scope = ? AND {conditions.sql} ORDER BY {_ORDERS[order]}"
    return tx.column(sql, scope_id, *conditions.params)


def records_in_order(tx: Tx, scope_id: int, seqs: Sequence[int]) -> list[RecordRow]:
    rows = records.by_seqs(tx, scope_id, seqs)
    return [rows[seq] for seq in seqs]


def count_by_state(tx: Tx, scope_id: int, conditions: Conditions) -> dict[str, int]:
    sql = f"SELECT state, count(*) FROM records WHERE scope = ? AND {conditions.sql} GROUP BY state"
    return dict(tx.all(sql, scope_id, *conditions.params))


def challenged_ids(tx: Tx, scope_id: int, now: int) -> set[str]:
    """Of the facts that hold, and that another value disputes."""
    disputed = f"SELECT lineage FROM records WHERE scope = ? AND state = 'disputed' AND {_UNEXPIRED}"
    sql = f"SELECT id FROM records WHERE scope = ? AND lineage IN ({disputed}) AND state IN ('live', 'dormant')"
    return set(tx.column(sql, scope_id, scope_id, now))


def verdicts(tx: Tx, seqs: Sequence[int], injection: str = "") -> dict[int, bool]:
    """Whether each of these records helped in an injection or, without one, is right, if somebody has said."""
    sql = "SELECT record, good FROM feedback WHERE record IN ?? AND injection = ?"
    return {seq: bool(good) for seq, good in tx.all(sql, list(seqs), injection)}


def sessions(tx: Tx, scope_id: int, words: Sequence[str], now: int) -> Query:
    """Those that have messages, and each word in their name or their summary. An index alone gives their names."""
    conditions = Conditions()
    # Postgres turns EXISTS into a join. If it takes the scope for a small one, it tries each session on each message.
    conditions.add(f"(SELECT seq FROM {_ITS_LAST_MESSAGE}) IS NOT NULL", scope_id, now)
    for word in words:
        in_name, pattern = contains(tx, "session", word)
        in_text, _ = contains(tx, "text", word)
        summaries = (
            f"SELECT session FROM records WHERE scope = ? AND kind <> 'episode' AND kind = 'summary' AND {in_text}"
        )
        conditions.add(f"({in_name} OR session IN ({summaries}))", pattern, scope_id, pattern)
    named = "(SELECT session FROM records WHERE scope = ? GROUP BY session LIMIT ?) AS named"
    # The limit takes nothing away. It keeps the planner from testing the conditions on each message.
    return Query(f"{named} WHERE {conditions.sql}", [scope_id, EVERYTHING.bounds[0], *conditions.params])


def page_of_sessions(tx: Tx, scope_id: int, query: Query, page: Page, now: int) -> list[tuple[str, int]]:
    """Each one's name, and the time of the last message that was added to it, the latest first."""
    sql = f"""
        SELECT session, (SELECT at FROM {_ITS_LAST_MESSAGE}) AS last_at,
            (SELECT seq FROM {_ITS_LAST_MESSAGE}) AS last_seq
        FROM {query.sql} ORDER BY last_at DESC, last_seq DESC LIMIT ? OFFSET ?
    """
    rows = tx.all(sql, scope_id, now, scope_id, now, *query.params, *page.bounds)
    return [(name, at) for name, at, _ in rows]


def size_and_opening(tx: Tx, scope_id: int, session: str, now: int) -> tuple[int, str | None]:
    """How many messages a session has, and the first thing that the user said in it."""
    opening = f"SELECT text FROM {_ITS_MESSAGES} AND source = 'user' ORDER BY seq LIMIT 1"
    sql = (
        f"SELECT (SELECT count(*) FROM {_ITS_MESSAGES}), ({opening}) FROM (SELECT CAST(? AS text) AS session) AS named"
    )
    size, text = tx.one(sql, scope_id, now, scope_id, now, session)
    return size, text


def resting_only_on(tx: Tx, scope_id: int, session: str) -> list[RecordRow]:
    """The facts, lessons and summary that have a source in this session and none elsewhere."""
    source = "SELECT 1 FROM sources WHERE record = records.seq AND coalesce(sources.session, '')"
    sql = f"kind <> 'episode' AND EXISTS ({source} = ?) AND NOT EXISTS ({source} <> ?) ORDER BY seq"
    return records.select(tx, scope_id, sql, session, session)


def _of_its_message(tx: Tx, column: str) -> str:
    """A column of the assistant's message that a row of `_ANSWERS` names, or NULL. It binds the present time.

    It is no join, for which Postgres would pair each injection with every message of its session.
    """
    return f"""(
        SELECT {column} FROM records
        WHERE scope = injections.scope AND session = injections.session AND message_id IS NOT NULL
            AND {tx.key("message_id")} = {tx.key("answers.message_id")} AND source = 'assistant'
            AND state <> 'superseded' AND {_UNEXPIRED} LIMIT 1
    )"""


def turns(tx: Tx, scope_id: int, words: Sequence[str], now: int) -> Query:
    """The first injection of each turn that has all the words, in its request or in its answers."""
    conditions = Conditions()
    for word in words:
        in_request, pattern = contains(tx, "query", word)
        in_answer, _ = contains(tx, _of_its_message(tx, "text"), word)
        answered_so = f"SELECT {_TURN} FROM {_ANSWERS} AND {in_answer}"
        conditions.add(f"({in_request} OR seq IN ({answered_so}))", pattern, scope_id, now, pattern)
    return Query(f"injections WHERE scope = ? AND seq = {_TURN} AND {conditions.sql}", [scope_id, *conditions.params])


def page_of_injections(tx: Tx, query: Query, page: Page) -> list[InjectionRow]:
    sql = f"SELECT {_INJECTION} FROM {query.sql} ORDER BY seq DESC LIMIT ? OFFSET ?"
    return list(map(InjectionRow._make, tx.all(sql, *query.params, *page.bounds)))


def entries_with_turns(tx: Tx, scope_id: int, session: str) -> list[tuple[int, InjectionRow]]:
    """A session's injections, oldest first, each after its turn."""
    sql = f"SELECT {_TURN}, {_INJECTION} FROM injections WHERE scope = ? AND session = ? ORDER BY seq"
    return [(turn, InjectionRow._make(entry)) for turn, *entry in tx.all(sql, scope_id, session)]


def answers_in(tx: Tx, scope_id: int, wanted_turns: Sequence[int], now: int) -> list[AnswerLink]:
    """In the order said."""
    message = _of_its_message(tx, "seq")
    sql = f"SELECT {_TURN}, injections.seq, {message} AS said FROM {_ANSWERS} AND {_TURN} IN ??"
    rows = tx.all(f"{sql} ORDER BY said, injections.seq", now, scope_id, list(wanted_turns))
    return [link for link in map(AnswerLink._make, rows) if link.message is not None]
