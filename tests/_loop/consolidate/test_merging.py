import random
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from helpers import assistant, calls, config, say, texts, user, values
from langchain.agents import create_agent
from langchain_core.messages import HumanMessage, ToolMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph

from langmem_plus import InputError, NotFoundError
from langmem_plus.testing import ScriptedModel


def told(scope, *messages, **options):
    for text in messages:
        say(scope, text, **options)
        scope.facts()


def test_the_same_fact_in_other_words_is_one_fact_with_one_more_source(ada, clock):
    told(ada, "I live in Lisbon.")
    clock.advance(days=1)
    told(ada, "We're based in lisbon these days.")
    [fact] = ada.facts()
    assert len(fact.message_ids) == 2
    assert fact.confidence == 0.9
    assert fact.confirmed_at == clock()


def test_concurrent_writes_make_one_fact(make):
    scopes = [make().scope("ada") for _ in range(4)]
    with ThreadPoolExecutor(4) as pool:
        assert len({fact.id for fact in pool.map(lambda scope: scope.remember("Her bike is red."), scopes * 3)}) == 1


def test_a_move_replaces_a_city_and_a_second_allergy_joins_the_first(ada):
    told(ada, "I live in Paris. I'm allergic to nuts.", "I moved to Rome. I'm allergic to eggs.")
    assert values(ada) == ["Rome", "eggs", "nuts"]
    assert ada.facts(attribute="city")[0].confidence == 0.9
    assert values(ada, category="health") == ["eggs", "nuts"]


def test_only_the_same_entity_s_attribute_is_superseded(ada):
    ada.remember("Postgres", entity="Apollo", attribute="database")
    ada.remember("SQLite", entity="Gemini", attribute="database")
    ada.remember("MySQL", entity="apollo", attribute="database")
    ada.remember("Go", entity="Apollo", attribute="stack", multiple=True)
    ada.remember("Elm", entity="Apollo", attribute="stack", multiple=True)
    assert values(ada) == ["Elm", "Go", "MySQL", "SQLite"]


def test_near_twins_are_not_merged(ada):
    pairs = ["Prefers tea over coffee.", "Prefers coffee over tea.", "The door is open.", "The door is not open."]
    assert len({ada.remember(text).id for text in pairs}) == 4


def test_history_as_of_and_rollback(ada, clock):
    times = []
    for city in ("Paris", "Rome", "Oslo"):
        told(ada, f"I live in {city}.")
        times.append(clock())
        clock.advance(days=10)
    [oslo] = ada.facts()
    assert [(each.value, each.state) for each in ada.history(oslo.id)] == [
        ("Paris", "superseded"),
        ("Rome", "superseded"),
        ("Oslo", "live"),
    ]
    rome = ada.rollback(oslo.id)
    assert values(ada) == ["Rome"]
    assert [values(ada, as_of=time) for time in times] == [["Paris"], ["Rome"], ["Oslo"]]
    assert texts(ada.recall("live", kinds=["fact"], as_of=times[0])) == ["User lives in Paris."]
    paris = ada.rollback(rome.id)
    assert values(ada) == ["Paris"]
    with pytest.raises(InputError, match="no earlier version"):
        ada.rollback(paris.id)


def test_a_retraction_can_be_rolled_back(ada):
    told(ada, "I'm vegetarian.", "I'm not vegetarian any more.")
    assert ada.facts() == []
    assert ada.rollback(ada.facts(state="retracted")[0].id).value == "vegetarian"
    assert values(ada) == ["vegetarian"]


def test_higher_trust_wins_but_the_user_may_correct_the_application(ada):
    ada.remember("I live in Paris.")
    told(ada, "I live in Rome.")
    assert values(ada) == ["Paris"]
    told(ada, "Actually, I moved to Oslo.")
    assert values(ada) == ["Oslo"]
    told(ada, "I live in Bern.")
    assert values(ada) == ["Bern"]


def test_a_late_import_goes_into_history(ada, clock):
    told(ada, "I live in Rome. I'm no longer vegan.")
    told(ada, "I live in Paris. I'm vegan.", at=clock() - timedelta(days=400))
    assert values(ada) == ["Rome"]
    assert values(ada, as_of=clock() - timedelta(days=100)) == ["Paris", "vegan"]


@pytest.mark.parametrize("seed", range(8))
def test_any_order_of_import_gives_the_same_timeline(ada, clock, seed):
    days = {f"Town{letter}": 10 * number for number, letter in enumerate("abcde", 1)}
    for town in random.Random(seed).sample(sorted(days), 5):
        told(ada, f"I live in {town}.", at=clock() - timedelta(days=days[town]))
    assert values(ada) == ["Towna"]
    assert [values(ada, as_of=clock() - timedelta(days=day - 1)) for day in days.values()] == [[town] for town in days]


def test_last_week_is_resolved_against_the_message(ada):
    told(ada, "I moved to Oslo last week.", at="2024-03-13T10:00")
    assert ada.facts()[0].valid_from.isoformat() == "2024-03-04T00:00:00+00:00"


def test_where_order_cannot_decide_a_much_stronger_fact_stands(ada, clock):
    ada.remember("Paris", attribute="city")
    ada.remember("Rome", attribute="city", confidence=0.7, at=clock() - timedelta(minutes=1))
    assert values(ada) == ["Paris"]
    assert ada.conflicts() == []


@pytest.mark.parametrize("answer", ["I live in Paris.", "I live in Rome.", "I don't live in Paris.", None])
def test_an_open_conflict_is_a_question_until_it_is_answered(ada, answer):
    told(ada, "I live in Paris. I live in Rome.")
    [conflict] = ada.conflicts()
    assert conflict.current.confidence == 0.5
    assert conflict.challenger.confidence == 0.5
    assert f"ask the user] {conflict.question}" in ada.context("Hello.").text
    told(ada, answer) if answer else ada.resolve(conflict.challenger.id)
    assert ada.conflicts() == []
    assert values(ada) == ["Paris" if answer == "I live in Paris." else "Rome"]


def test_why_leads_from_a_fact_to_its_message(memory, ada):
    [message] = say(ada, "Hello. I live in Oslo.", session="mon")
    [evidence] = ada.why(ada.facts()[0].id).evidence
    assert evidence.quote == "I live in Oslo."
    assert evidence.message == message
    assert evidence.session == "mon"
    assert evidence.extractor == "rules"
    with pytest.raises(NotFoundError):
        memory.scope("bob").why(message.id)


def test_a_pinned_fact_is_in_every_brief(ada):
    fact = ada.remember("Her bike is red.")
    assert texts(ada.context("Hello.").brief) == []
    assert [ada.pin(fact.id)] == ada.context("Hello.").brief


def test_an_old_message_does_not_bring_back_a_superseded_fact(ada):
    ada.record([user("I live in Paris, near the river."), assistant("Paris is a lovely place to live.")], session="a")
    told(ada, "I moved to Rome.")
    context = ada.context("Where do I live? Near the river? Is it a lovely place?")
    assert "Rome" in context.text
    assert "Paris" not in context.text


def test_each_session_has_a_summary_linked_to_its_messages(ada):
    first = say(ada, "Help me plan the harbour festival.", session="a")
    ada.facts()
    second = say(ada, "We settled on lanterns for the opening.", session="a")
    [summary] = ada.summaries()
    assert "harbour" in summary.text
    assert "lanterns" in summary.text
    assert [each.message for each in ada.why(summary.id).evidence] == first + second
    assert texts(ada.recall("harbour", kinds=["summary"])) == [summary.text]


def test_actions_are_listed_by_session_time_and_outcome(ada, clock):
    ada.record(
        [calls("book", "c", city="Oslo"), ToolMessage("No seats.", tool_call_id="c", status="error")], session="a"
    )
    clock.advance(days=1)
    paid = ada.record_action("pay", session="b", success=True, result="Paid.", arguments={"api_key": "x", "sum": 3})
    assert paid.data == {"action": "pay", "arguments": {"api_key": "[redacted]", "sum": 3}}
    assert ada.actions("b") == ada.actions(outcome="success") == ada.actions(since=clock()) == [paid]
    assert ada.stats().outcomes == {"success": 1, "failure": 1}


@pytest.mark.parametrize("own_thread", [False, True])
def test_a_supervisor_s_words_to_a_subagent_are_not_the_user_s(memory, ada, own_thread):
    replies = [calls("remember", fact="Lives in Atlantis"), "Done."]
    subagent = create_agent(ScriptedModel(replies), memory.tools(), middleware=[memory.middleware()])

    @tool
    def delegate() -> str:
        """Ask the subagent."""
        return subagent.invoke({"messages": "I live in Atlantis."}, config("sub") if own_thread else None)["messages"][
            -1
        ].text

    supervisor = create_agent(ScriptedModel([calls("delegate"), "Done."]), [delegate], middleware=[memory.middleware()])
    supervisor.invoke({"messages": "I love jazz."}, config("t"))
    assert values(ada) == ["jazz"]
    assert [each.source for each in ada.episodes() if each.text == "I live in Atlantis."] == ["assistant"]


def test_in_a_subgraph_only_the_graph_s_own_input_is_the_user_s(memory, ada):
    agent = create_agent(ScriptedModel(), middleware=[memory.middleware()])
    steps = [("first", agent), ("task", lambda _: {"messages": HumanMessage("I live in Atlantis.")}), ("second", agent)]
    graph = StateGraph(MessagesState).add_sequence(steps).add_edge(START, "first").compile(InMemorySaver())
    graph.invoke({"messages": "I love jazz."}, config("t"))
    assert values(ada) == ["jazz"]


def test_a_hundred_recalls_repeated_by_the_assistant_confirm_nothing(memory, ada):
    told(ada, "I live in Lisbon. I love jazz.")
    before = ada.facts()
    parrot = ScriptedModel(lambda request: f"I live in Lisbon. I love jazz. {request[0].text}")
    agent = create_agent(parrot, middleware=[memory.middleware()], checkpointer=InMemorySaver())
    for turn in range(100):
        agent.invoke({"messages": "Any jazz tonight?"}, config(turn // 10))
    memory.flush()
    assert ada.facts() == before
