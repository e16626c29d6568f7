"""On Postgres, index the text that callers choose by its hash, since a row of a B-tree holds only 2,704 bytes.

`Tx.key`, `Tx.equals` and `Tx.among` write the SQL that these indexes serve. Labels and namespaces are also searched by
prefix, for which SP-GiST takes text of any length. A session's name needs neither: its 512 characters always fit.
"""

from ..base import Tx

_STATEMENTS = (
    # `convert_to` would be the plain way to a text's bytes, but an index may not use it.
    r"""CREATE FUNCTION key_hash(text) RETURNS bytea LANGUAGE sql IMMUTABLE PARALLEL SAFE
        AS $$ SELECT sha256(decode(replace($1, E'\\', E'\\\\'), 'escape')) $$""",
    "ALTER TABLE scopes DROP CONSTRAINT scopes_labels_key",
    "CREATE UNIQUE INDEX scopes_key ON scopes (key_hash(labels))",
    "CREATE INDEX scopes_labels ON scopes USING spgist (labels)",
    "ALTER TABLE items DROP CONSTRAINT items_namespace_key_key",
    "CREATE UNIQUE INDEX items_key ON items (key_hash(namespace), key_hash(key))",
    "CREATE INDEX items_namespace ON items USING spgist (namespace)",
    "DROP INDEX records_message, records_attribute, records_value, records_one_valued",
    "CREATE INDEX records_message ON records (scope, key_hash(message_id), session) WHERE message_id IS NOT NULL",
    "CREATE INDEX records_attribute ON records (scope, key_hash(attribute)) WHERE attribute IS NOT NULL",
    "CREATE INDEX records_value ON records (scope, value_key, key_hash(attribute)) WHERE attribute IS NOT NULL",
    """CREATE INDEX records_one_valued ON records (scope, key_hash(attribute), state, seq)
        WHERE attribute IS NOT NULL AND single = 1""",
    # Logical replication needs to be told how to find a row that has no primary key.
    "ALTER TABLE answers DROP CONSTRAINT answers_pkey, REPLICA IDENTITY FULL",
    "CREATE UNIQUE INDEX answers_key ON answers (injection, key_hash(message_id))",
    "ALTER TABLE searches REPLICA IDENTITY FULL",
    "ANALYZE scopes, items, records",  # The planner knows nothing of the hashes until then.
)


def migrate(tx: Tx) -> None:
    if tx.postgres:
        for statement in _STATEMENTS:
            tx.run_verbatim(statement)
