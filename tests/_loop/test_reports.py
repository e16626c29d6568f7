import pytest
from helpers import config, say
from langchain.agents import create_agent

from langmem_plus import InputError
from langmem_plus.testing import ScriptedModel


def test_the_quality_report(memory, ada, clock):
    assert ada.stats().stale_rate is None
    assert ada.stats().kinds == {"episode": 0, "summary": 0, "fact": 0}
    violin = ada.remember("The violin is in the attic.")
    ada.remember("The canoe leaks.")
    clock.advance(days=91)
    ada.remember("My name is Ada.")
    say(ada, "I work at Initech. I work at Globex.")
    agent = create_agent(ScriptedModel(), middleware=[memory.middleware()])
    for thread, useful in enumerate([True, False]):
        ada.rate(agent.invoke({"messages": "The violin?"}, config(thread))["messages"][-1], useful, record=violin.id)
    for number, item in enumerate(ada.sample(10)):
        ada.review(item.record.id, number > 0)
    stats = ada.stats()
    assert stats.stale_rate == 1 / 3
    assert stats.contradiction_rate == 0.25
    assert stats.retrieval_precision == 0.5
    assert stats.fact_accuracy == 0.75
    assert stats.states["fact"] == {"live": 4, "disputed": 1}
    assert ada.sample() == []


@pytest.mark.parametrize("option", [{"shared": ["other"]}, {"personal": lambda _: "other"}])
def test_a_verdict_counts_in_the_scope_that_holds_the_record(memory, ada, option):
    violin = memory.scope("other").remember("The violin is in the attic.")
    answer = memory.wrap(ScriptedModel(), **option).invoke("The violin?", config("mon"))
    ada.rate(answer, False, record=violin.id)
    assert memory.scope("other").stats().retrieval_precision == memory.stats().retrieval_precision == 0
    with pytest.raises(InputError, match="useful must be True or False"):
        ada.rate(answer, "no")


def test_results_display_as_tables_with_text_kept_as_text(memory, ada):
    fact = ada.remember("<b>violin</b> & bow", pinned=True)
    for shown in (fact, ada.facts(), ada.recall("violin"), ada.why(fact.id), ada.context("violin")):
        assert "&lt;b&gt;violin&lt;/b&gt; &amp; bow</td>" in shown._repr_html_()
    assert all("<table" in report._repr_html_() for report in (ada.stats(), memory.maintain(), ada.erase()))
