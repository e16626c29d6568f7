"""Fixed statistics for SQLite's planner. Without any it takes a scope to hold ten rows, and walks whole scopes."""

from .base import Tx

# The made-up sizes are those of a very large memory, for which a wrong plan costs most.
_TABLE_ROWS = 100_000_000
_PARTIAL_INDEX_ROWS = 5_000_000
_ROWS_PER_VALUE = {
    "scope": 10_000,
    "thread": 10_000,
    "ns": 1000,
    "session": 1000,
    "kind": 1000,
    "namespace": 100,
    "attribute": 100,
}
_ROWS_PER_OTHER_VALUE = 2
# Each column of an index narrows the rows by at least this factor.
_NARROWING = 10
_FIRST_NARROWING_IF_PARTIAL = 1000


def describe_indexes(tx: Tx) -> None:
    tx.run("ANALYZE sqlite_master")  # Makes the table sqlite_stat1.
    tx.run("DELETE FROM sqlite_stat1")
    for table in tx.column("SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite%'"):
        for index, origin, partial in tx.all("SELECT name, origin, partial FROM pragma_index_list(?)", table):
            columns = tx.column("SELECT name FROM pragma_index_info(?) ORDER BY seqno", index)
            sizes = " ".join(map(str, _sizes(columns, partial=partial)))
            # The key of a table WITHOUT ROWID is the table itself, and goes by its name.
            is_table = origin == "pk" and tx.value("SELECT 1 FROM sqlite_master WHERE name = ?", index) is None
            tx.run("INSERT INTO sqlite_stat1 VALUES (?, ?, ?)", table, table if is_table else index, sizes)


def _sizes(columns: list[str], *, partial: bool) -> list[int]:
    """The rows in an index, and then those that match its first column, its first two, and so on."""
    sizes = [_PARTIAL_INDEX_ROWS if partial else _TABLE_ROWS]
    narrowing = _FIRST_NARROWING_IF_PARTIAL if partial else _NARROWING
    for column in columns:
        matching = min(_ROWS_PER_VALUE.get(column, _ROWS_PER_OTHER_VALUE), sizes[-1] // narrowing)
        sizes.append(max(matching, 1))
        narrowing = _NARROWING
    return sizes
