import pytest
from helpers import say

from langmem_plus._core.rows import Citation, Claim
from langmem_plus._db import records, scopes


@pytest.fixture
def state(memory, ada):
    """Has Ada say something that the built-in extractor passes over, and merges a claim for it as a model's."""
    writes = memory._use_cases.direct_writes

    def merge(text, **fields):
        [said] = say(ada, f"Hm? {text}"[:-1] + "?")
        ada.facts()
        with writes.db.write() as tx:
            scope = scopes.lock(tx, ada.labels)
            [message] = records.by_ids(tx, scope.id, [said.id])
            citation = Citation.to(message, text[:-1], "model")
            return writes.write(tx, scope, Claim(text=text, quote=citation.quote, **fields), citation)

    return merge
