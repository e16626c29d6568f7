"""A deletion reaches what was drawn from the deleted records, and spares what only shares a word with them."""

import pytest
from helpers import assistant, calls, config, extraction, say, texts, user
from langchain.agents import create_agent

from langmem_plus._loop.recall.selection import Selection
from langmem_plus.testing import ScriptedModel

IN_PROJECT = {"scope": "project", "personal": "user_id"}
QUESTION = "Do you cycle to work in Quuxton?"


def chat(memory, replies, *asked, thread="b", **options):
    middleware = [memory.middleware(**options)]
    agent = create_agent(
        ScriptedModel(replies), memory.tools(), middleware=middleware, checkpointer=memory.checkpointer
    )
    for text in asked:
        agent.invoke({"messages": text}, config(thread))


def search(memory, answer):
    """In a thread that is given nothing but what the tool finds."""
    chat(memory, [calls("search_memory", query="live"), answer], "Look it up.", scope="other")


def last_answer(memory, thread="b"):
    return memory.checkpointer.get(config(thread))["channel_values"]["messages"][-1].text


def fact_with(scope, words):
    [found] = [fact for fact in scope.facts() if words.lower() in fact.text.lower()]
    return found


def test_a_search_that_a_deletion_overtakes_looks_again(memory, ada, monkeypatch):
    doomed = [ada.remember("The violin is in Quuxton.")]
    ada.remember("The violin is old.")
    look_up = Selection.look_up

    def overtaken(*arguments):
        found = look_up(*arguments)
        if doomed:
            ada.forget(doomed.pop().id)
        return found

    monkeypatch.setattr(Selection, "look_up", overtaken)
    result = memory.tools()[0].invoke({"query": "violin"}, config("t"))
    assert "Quuxton" not in result
    assert "The violin is old." in result


@pytest.mark.parametrize(
    ("staying", "going", "answer", "left"),
    [
        ("I live in Oslo.", "I work at Oslo University Hospital.", "You work at Oslo University Hospital.", False),
        ("I work at Oslo University Hospital.", "I live in Oslo.", "You work at Oslo University Hospital.", True),
    ],
)
def test_a_value_is_spared_only_if_one_that_stays_has_all_its_words(memory, ada, staying, going, answer, left):
    say(ada, staying)
    say(ada, going, session="a")
    chat(memory, answer, "Where do I live and work?")
    ada.forget_session("a")
    assert (last_answer(memory) == answer) == left
    assert (answer in texts(ada.episodes())) == left


def test_it_is_spared_in_the_thread_too_when_another_value_goes(memory, ada):
    say(ada, "I work at Oslo University Hospital.")
    say(ada, "I live in Oslo. I love jazz.", session="a")
    chat(memory, "You work at Oslo University Hospital. You love jazz.", "Where do I work, and what do I love?")
    ada.forget_session("a")
    assert last_answer(memory) == texts(ada.episodes("b"))[-1] == "You work at Oslo University Hospital. [forgotten]"


def test_an_answer_after_a_search_goes_only_with_the_fact_that_was_found(memory, ada):
    say(ada, "I live in Oslo.")
    memory.flush()
    chat(memory, [calls("search_memory", query="live"), "You live in Oslo."], "Look it up.")
    ada.forget(ada.remember("My sister lives in Oslo.", entity="sister", attribute="location", value="Oslo").id)
    assert last_answer(memory) == "You live in Oslo."


def test_an_answer_goes_though_an_earlier_deletion_has_blanked_the_search_result(memory, ada):
    home, other = ada.remember("I live in Quuxton."), ada.remember("My parrots live in a cage.")
    search(memory, "You live in Quuxton.")
    memory.checkpointer.copy_thread("b", "copy")
    ada.forget(other.id)
    assert "cage" not in repr(list(memory.checkpointer.list(None)))
    ada.forget(home.id)
    assert last_answer(memory) == last_answer(memory, "copy") == "[forgotten]"


def test_an_answer_goes_after_a_search_from_before_searches_were_noted(memory, ada):
    home = ada.remember("I live in Quuxton.")
    chat(memory, [calls("search_memory", query="live"), "You live in Quuxton."], "Look it up.")
    with memory._use_cases.deletion.db.write() as tx:
        assert tx.run("DELETE FROM searches")
        tx.run("DELETE FROM injections")
    ada.forget(home.id)
    assert last_answer(memory) == "[forgotten]"


def test_the_reply_to_a_forgotten_message_loses_its_fact(memory, ada):
    said, _ = ada.record([user("I live in Quuxton."), assistant("Quuxton is lovely. Anything else?")], session="a")
    memory.flush()
    ada.forget(said.id)
    assert texts(ada.episodes()) == ["[forgotten] Anything else?"]


def test_so_does_the_reply_in_a_project_when_the_fact_is_personal(memory):
    project = memory.scope("project")
    chat(memory, "Quuxton is lovely. Anything else?", "I live in Quuxton.", **IN_PROJECT)
    memory.flush()
    project.forget(project.episodes()[0].id)
    assert texts(project.episodes()) == [last_answer(memory)] == ["[forgotten] Anything else?"]


def extract(messages):
    if "Yes" in messages[-1].text:
        return extraction({"quote": "Yes", "attribute": "commute", "value": "cycle", "text": "User cycles to work."})
    return extraction({"quote": "I live in Quuxton", "attribute": "location", "value": "Quuxton"})


@pytest.mark.parametrize("options", [{}, IN_PROJECT])
@pytest.mark.parametrize("by_session", [True, False])
def test_a_question_that_repeats_the_fact_leaves_the_sources_that_quote_it(make, options, by_session):
    memory = make(model=ScriptedModel(extract), worker=False)
    ada = memory.scope("ada")
    chat(memory, "OK.", "I live in Quuxton.", thread="a", **options)
    memory.flush()
    chat(memory, [QUESTION, "Good."], "Where do I live?", "Yes", **options)
    memory.flush()
    [holder] = [scope for scope in (ada, memory.scope("project")) if scope.facts(attribute="commute")]
    [cycling] = holder.facts(attribute="commute")
    assert QUESTION in [each.quote for each in holder.why(cycling.id).evidence]
    if by_session:
        memory.scope(options.get("scope", "ada")).forget_session("a")
    else:
        ada.forget(fact_with(ada, "Quuxton").id)
    assert "Quuxton" not in repr([each.quote for each in holder.why(cycling.id).evidence])


@pytest.mark.parametrize("options", [{}, IN_PROJECT])
def test_a_label_leaves_a_fact_that_was_first_stated_in_another_session(memory, ada, options):
    chat(memory, "OK.", "I love jazz.", thread="old", **options)
    memory.flush()
    labels = {"title": "Moving to Quuxton", "plan": "pro"}
    chat(memory, "OK.", "I live in Quuxton.", "I love jazz.", thread="move", metadata=labels, **options)
    memory.flush()
    assert fact_with(ada, "jazz").metadata == labels
    ada.forget(fact_with(ada, "Quuxton").id)
    assert fact_with(ada, "jazz").metadata == {"title": "[forgotten]", "plan": "pro"}
