"""Which threads a search tool has shown a record to. Its results are messages, and are not in the injection log."""

from collections.abc import Iterable, Sequence

from . import records
from .base import Tx


def note(tx: Tx, thread: str, record_seqs: Iterable[int]) -> None:
    """Only the first showing counts. The caller holds the epochs of the records' scopes."""
    sql = """
        INSERT INTO searches (record, thread, since)
        SELECT seq, ?, ? FROM records WHERE seq IN ??
            AND NOT EXISTS (SELECT 1 FROM searches WHERE record = records.seq AND thread = ?)
    """
    tx.run(sql, thread, records.last_seq(tx), list(record_seqs), thread)


def first_shown(tx: Tx, record_seqs: Iterable[int]) -> dict[str, int]:
    """For each thread that was shown one of these records, the `seq` of the last record stored by then."""
    return dict(tx.all("SELECT thread, min(since) FROM searches WHERE record IN ?? GROUP BY thread", list(record_seqs)))


def forget_threads(tx: Tx, threads: Sequence[str]) -> None:
    if threads:
        tx.run("DELETE FROM searches WHERE thread IN ??", list(threads))
