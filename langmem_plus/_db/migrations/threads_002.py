"""On Postgres, index the names that callers choose by their hashes, since a B-tree's row holds only 2,704 bytes.

For the same reason the long names of channel values are shortened, on both databases, so that a folder can move.
"""

from ..base import Tx
from ..thread_rows import LONGEST_NAME, short_name

_STATEMENTS = (
    # A hash index can't be UNIQUE, but this comes to the same.
    "ALTER TABLE threads DROP CONSTRAINT threads_name_key, ADD EXCLUDE USING hash (name WITH =)",
    "DROP INDEX threads_copies, checkpoints_run, messages_id",
    "CREATE INDEX threads_copies ON threads USING hash (copy_of) WHERE copy_of IS NOT NULL",
    "CREATE INDEX checkpoints_run ON checkpoints USING hash (run_id) WHERE run_id IS NOT NULL",
    "CREATE INDEX messages_id ON messages USING hash (message_id)",
    # `key_hash` is from memory_002.py, which has run by now.
    "ALTER TABLE blanked DROP CONSTRAINT blanked_pkey, REPLICA IDENTITY FULL",
    "CREATE UNIQUE INDEX blanked_key ON blanked (thread, key_hash(message_id))",
)


def migrate(tx: Tx) -> None:
    found = tx.all("SELECT thread, ns, name FROM channel_values WHERE length(name) > ?", LONGEST_NAME)
    # On Postgres an escaped character counts as two.
    renamed = [(short_name(name), thread, ns, name) for thread, ns, name in found if len(name) > LONGEST_NAME]
    tx.many("UPDATE channel_values SET name = ? WHERE thread = ? AND ns = ? AND name = ?", renamed)
    if tx.postgres:
        for statement in _STATEMENTS:
            tx.run_verbatim(statement)
