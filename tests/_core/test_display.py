import json
import sys

import pandas as pd
import pytest
from helpers import config
from langchain.agents import create_agent

from langmem_plus.testing import ScriptedModel


@pytest.fixture
def ada(memory):
    ada = memory.scope("ada")
    metadata = {"ticket": {"id": 7, "tags": ["é", "b"]}}
    ada.record("My name is Ada. I love jazz. My sister Maya lives in Leeds.", session="monday", metadata=metadata)
    ada.record("I work at Initech. I work at Globex.", session="tuesday")
    ada.record_action("shell", session="tuesday", success=True, arguments={"steps": [{"run": "ls"}]})
    agent = create_agent(ScriptedModel(), middleware=[memory.middleware()])
    agent.invoke({"messages": "Do I love jazz?"}, config("wednesday"))
    return ada


def test_every_result_is_a_table_of_plain_values(memory, ada):
    fact = ada.facts()[0]
    results = [
        *(ada.facts(), ada.episodes(), ada.actions(), ada.sessions(), ada.entities(), ada.conflicts(), ada.events()),
        *(ada.recall("jazz"), ada.context("Do I love jazz?"), ada.injections(), ada.why(fact.id), ada.sample(), fact),
        *(ada.stats(), ada.forget(fact.id, dry_run=True), memory.maintain(), memory.restore(ada.export())),
    ]
    for result in results:
        table = result.to_pandas()
        assert len(table) > 0, result
        assert table.map(pd.api.types.is_scalar).all(axis=None), result


def test_a_hit_is_one_row_with_its_record_and_its_score(ada):
    hits = ada.recall("jazz", where={"ticket": {"id": 7}})
    table = hits.to_pandas()
    assert list(table["text"]) == [hit.record.text for hit in hits]
    assert list(table["parts.relevance"]) == [hit.parts["relevance"] for hit in hits]
    assert set(table["metadata.ticket.id"]) == {7}
    assert json.loads(table["metadata.ticket.tags"][0]) == ["é", "b"]
    assert table["at"].dt.year[0] == hits[0].record.at.year


def test_a_slice_and_an_empty_listing_are_tables(ada):
    assert list(ada.facts()[1:3].to_pandas()["id"]) == [fact.id for fact in ada.facts(offset=1, limit=2)]
    assert ada.lessons().to_pandas().empty


def test_without_pandas_the_error_says_what_to_install(ada, monkeypatch):
    monkeypatch.setitem(sys.modules, "pandas", None)
    with pytest.raises(ImportError, match="pip install pandas"):
        ada.facts().to_pandas()
