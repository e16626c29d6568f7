"""`personal=`: what is said of the user in one project reaches the others, and what is said of the work does not."""

import pytest
from helpers import calls, extracting, files, texts, values
from langchain.agents import create_agent
from langchain_core.messages import HumanMessage
from langgraph.graph import START, StateGraph

from langmem_plus import InputError, MemoryState, ScopeError, model_messages
from langmem_plus.testing import ScriptedModel

BY_PROJECT = {"scope_from": ("user_id", "project"), "personal": "user_id"}


def config(thread, project, user_id="ada"):
    return {"configurable": {"thread_id": thread, "user_id": user_id, "project": project}}


class Chat:
    def __init__(self, memory, *replies, **options):
        self.model = ScriptedModel(list(replies) or "OK.")
        options = options or BY_PROJECT
        self.agent = create_agent(
            self.model,
            memory.tools(**options),
            middleware=[memory.middleware(**options)],
            checkpointer=memory.checkpointer,
        )

    def __call__(self, text, *where):
        self.agent.invoke({"messages": text}, config(*where))
        return self.model.last_prompt


@pytest.fixture
def chat(memory):
    return Chat(memory)


def test_a_new_project_knows_the_user_but_not_the_other_project(memory, chat):
    chat("My name is Ada Byron. We use Postgres.", "t1", "apollo")

    given = chat("Which database do we use, Postgres?", "t2", "borealis")

    assert "Ada Byron" in given
    assert "uses Postgres" not in given
    assert values(memory.scope("ada")) == ["Ada Byron"]
    assert values(memory.scope("ada", "apollo")) == ["Postgres"]
    assert "Ada Byron" not in chat("Hello, what is my name?", "t3", "apollo", "bob")


def test_the_nodes_do_the_same(memory):
    model = ScriptedModel()
    graph = StateGraph(MemoryState).add_sequence(
        [
            ("recall", memory.recall_node(**BY_PROJECT)),
            ("model", lambda state: {"messages": model.invoke(model_messages(state))}),
            ("consolidate", memory.consolidate_node(**BY_PROJECT)),
        ]
    )
    agent = graph.add_edge(START, "recall").compile(checkpointer=memory.checkpointer)
    agent.invoke({"messages": "I live in Leeds."}, config("t1", "apollo"))
    agent.invoke({"messages": "Hello."}, config("t2", "borealis"))
    assert "Leeds" in model.last_prompt


def test_a_model_is_shown_the_user_s_facts_and_can_replace_them(make):
    moved = {"quote": "now in York", "attribute": "location", "value": "York", "text": "Lives in York."}
    hosted = {"quote": "hosted in Bonn", "entity": "Apollo", "attribute": "location", "value": "Bonn"}
    memory = make(model=extracting(moved | {"action": "replace", "known": 1}, hosted))
    memory.scope("ada").remember("Lives in Leeds.", attribute="location", value="Leeds")
    Chat(memory)("Apollo is hosted in Bonn, and I am now in York.", "t1", "apollo")
    memory.flush()
    assert values(memory.scope("ada")) == ["York"]
    assert values(memory.scope("ada", "apollo")) == ["Bonn"]


def test_a_correction_in_one_project_outdates_the_message_in_another(chat):
    chat("I live in Leeds.", "t1", "apollo")
    chat("Actually, I moved to York.", "t2", "borealis")
    given = chat("Where do I live?", "t3", "apollo")
    assert "York" in given
    assert "Leeds" not in given


def test_a_personal_fact_shows_the_project_s_message(memory, chat):
    chat("I live in Leeds.", "t1", "apollo")
    ada = memory.scope("ada")
    [evidence] = ada.why(ada.facts()[0].id).evidence
    assert (evidence.message.text, evidence.message.scope) == ("I live in Leeds.", ("ada", "apollo"))


def test_erasing_a_project_takes_the_personal_facts_that_it_alone_stated(memory, chat):
    chat("I live in Zermatt. I am allergic to peanuts.", "t1", "apollo")
    chat("I am allergic to peanuts.", "t2", "borealis")
    ada = memory.scope("ada")
    assert values(ada) == ["Zermatt", "peanuts"]

    memory.scope("ada", "apollo").erase()

    [allergy] = ada.facts()
    assert [evidence.session for evidence in ada.why(allergy.id).evidence] == ["t2"]
    assert "Zermatt" not in " ".join(entry.text for entry in memory.scope("ada", "borealis").injections())


@pytest.mark.parametrize("how", ["erase", "forget"])
def test_deleting_from_the_user_takes_the_project_s_message(memory, chat, location, database, how):
    chat("I live in Zermatt.", "t1", "apollo")
    chat("We use Postgres.", "t1", "apollo")
    chat("Hello.", "t2", "borealis")
    ada, apollo = memory.scope("ada"), memory.scope("ada", "apollo")

    if how == "erase":
        ada.erase()
    else:
        ada.forget(ada.facts()[0].id)
    memory.flush()

    assert values(apollo) == ["Postgres"]
    assert "Zermatt" not in " ".join(texts([*apollo.episodes(), *apollo.summaries()]))
    if database == "sqlite":
        assert b"Zermatt" not in b"".join(files(location).values())


def test_forgetting_a_session_takes_its_personal_facts(memory, chat):
    chat("I live in Leeds.", "t1", "apollo")
    chat("I am vegan.", "t2", "apollo")
    memory.flush()
    memory.scope("ada", "apollo").forget_session("t1")
    assert values(memory.scope("ada")) == ["vegan"]


def test_an_edited_message_withdraws_its_personal_fact(memory, chat):
    chat(HumanMessage("I live in Leeds.", id="m1"), "t1", "apollo")
    memory.flush()
    memory.scope("ada", "apollo").record(HumanMessage("Nice weather.", id="m1"), session="t1")
    assert values(memory.scope("ada")) == []


def test_the_tools_write_to_and_withdraw_from_the_personal_scope(memory):
    Chat(memory, calls("remember", fact="User is vegan."), "OK.")("I am vegan.", "t1", "apollo")
    [fact] = memory.scope("ada").facts()
    assert fact.id in Chat(memory, calls("search_memory", query="vegan"), "OK.")("Look it up.", "t2", "borealis")
    Chat(memory, calls("forget_memory", id=fact.id), "OK.")("Drop that.", "t3", "borealis")
    assert memory.scope("ada").facts() == []


def test_a_second_user_can_t_continue_a_team_s_thread(memory):
    chat = Chat(memory, scope_from="project", personal="user_id")
    chat("Hello.", "t1", "apollo", "ada")
    with pytest.raises(ScopeError, match="personal facts"):
        chat("I live in Leeds.", "t1", "apollo", "bob")
    chat("Hello again.", "t1", "apollo", "ada")
    assert values(memory.scope("ada")) == []


def test_context_takes_a_personal_scope(memory, chat):
    chat("I live in Leeds.", "t1", "apollo")
    assert "Leeds" in memory.scope("ada", "new").context("Hello", personal="ada").text


@pytest.mark.parametrize("shared", [["{org}"], [("{org}", "handbook")], ["org-{runtime.org}"]])
def test_a_template_is_refused_as_a_shared_label(memory, shared):
    with pytest.raises(InputError, match="function of the runtime"):
        memory.middleware(shared=shared)


def test_what_is_noted_of_a_thing_stays_in_its_project(memory, chat):
    chat("Remember that the staging host is stg-7. Remember that this project deploys from main.", "t1", "apollo")
    chat("Remember that the staging host is bor-2. Remember that my locker is 41.", "t2", "borealis")
    assert set(texts(memory.scope("ada", "apollo").facts())) == {
        "The staging host is stg-7.",
        "This project deploys from main.",
    }
    assert values(memory.scope("ada", "borealis")) == ["bor-2"]
    assert values(memory.scope("ada")) == ["41"]


@pytest.mark.parametrize("entity", ["project", "Apollo"])
def test_a_project_s_own_rule_is_in_its_brief_only(make, entity):
    said = "In this repo, always indent with tabs."
    rule = {"quote": said, "text": "Indent with tabs.", "category": "style", "order": "rule", "entity": entity}
    memory = make(model=extracting(rule))
    chat = Chat(memory)
    chat(said, "t1", "apollo")
    memory.flush()
    assert "Indent with tabs." in chat("Hello.", "t2", "apollo")
    assert "tabs" not in chat("Hello.", "t3", "borealis")
