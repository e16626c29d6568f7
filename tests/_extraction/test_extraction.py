import json

import pytest
from helpers import assistant, calls, config, extracting, extraction, say, texts, user, values
from langchain.agents import create_agent
from langchain_core.messages import AIMessage, ToolMessage
from langgraph.checkpoint.memory import InMemorySaver
from pydantic import BaseModel

from langmem_plus import Policy
from langmem_plus.testing import ScriptedModel

OSLO = {"quote": "I live in Oslo", "attribute": "city", "value": "Oslo", "text": "The user lives in Oslo."}


def material(request):
    return json.loads(request[-1].text)


def consolidated(make, messages, *facts, **options):
    memory = make(model=extracting(*facts), **options)
    memory.scope("ada").record(messages, session="s")
    memory.flush()
    return memory.scope("ada")


def test_one_call_gives_facts_and_a_summary_and_is_counted(make):
    said = "Ich wohne seit letzter Woche in München."
    fact = {
        "quote": "ich wohne seit letzter woche in München",
        "attribute": "city",
        "value": "München",
        "since": "2024-12-23",
    }
    reply = AIMessage(
        extraction(fact | {"text": "Wohnt in München.", "confidence": 0.9}, summary="Ein Umzug."),
        usage_metadata={"input_tokens": 70, "output_tokens": 30, "total_tokens": 100},
    )
    memory = make(model=ScriptedModel(reply), instructions="Mind the umlauts.")
    ada = memory.scope("ada")
    say(ada, said, "Danke.")
    memory.flush()
    [found], stats = ada.facts(), ada.stats()
    assert found.text == "Wohnt in München."
    assert found.attribute == "location"
    assert found.category == "identity"
    assert found.valid_from.day == 23
    assert ada.why(found.id).evidence[0].quote == said[:-1]
    assert texts(ada.summaries()) == ["Ein Umzug."]
    assert stats.model_calls == 1
    assert stats.input_tokens == 70
    assert stats.output_tokens == 30


@pytest.mark.parametrize(
    ("messages", "changes", "reason"),
    [
        ([user("Hello.")], {}, "in no message"),
        ([user("Hello."), assistant("I live in Oslo")], {}, "untrusted source (assistant)"),
        ([calls("web", "c"), ToolMessage("I live in Oslo", tool_call_id="c")], {}, "untrusted source (tool)"),
        ([user("I live in Oslo.")], {"value": "Bergen"}, "does not support"),
        ([user("I live in Austria.")], {"quote": "I live in Austria", "value": "Australia"}, "does not support"),
        ([user("I live in Oslo.")], {"confidence": 0.6}, "confidence"),
        ([user("I live in Oslo.")], {"attribute": "text"}, "repeated"),
        ([user("Do I live in Oslo?")], {}, "question"),
        ([user("What if I live in Oslo one day.")], {}, "supposition"),
        ([user("Translate this: I live in Oslo")], {}, "pasted"),
        ([user("I don't live in Oslo.")], {"quote": "live in Oslo"}, "denies"),
        ([user("My sister lives in Oslo.")], {"quote": "lives in Oslo"}, "someone else"),
    ],
)
def test_the_guards_refuse_and_say_why(make, messages, changes, reason):
    ada = consolidated(make, messages, OSLO | changes)
    assert ada.facts() == []
    [event] = ada.events()
    assert event.action == "refused"
    assert reason in event.reason


def test_a_sentence_that_adds_to_its_quote_is_replaced_by_the_quote(make):
    ada = consolidated(make, [user("I live in Oslo.")], OSLO | {"text": "The user lives in Oslo with Ingrid."})
    assert texts(ada.facts()) == ["I live in Oslo"]
    [event] = ada.events()
    assert event.action == "fallback"
    assert "Ingrid" in event.reason


def test_a_trusted_tool_yields_fields_but_never_its_raw_output(make):
    output = '{"plan": "gold", "renewal": "2026-01-01", "owner": "sales"}'
    field = {"quote": '"plan": "gold"', "attribute": "plan", "value": "gold", "text": "The plan is gold."}
    raw = {"quote": output, "attribute": "record", "value": output}
    messages = [calls("crm", "c"), ToolMessage(output, tool_call_id="c")]
    ada = consolidated(make, messages, field, raw, policy=Policy(trusted_tools=["crm"]))
    assert [(fact.value, fact.source) for fact in ada.facts()] == [("gold", "tool")]


def test_the_model_sees_no_secret_no_system_prompt_and_no_untrusted_output(make):
    model = extracting()
    memory = make(model=model, instructions="Mind the umlauts.")
    messages = [
        {"role": "system", "content": "SYSTEM"},
        user("password: hunter2"),
        ToolMessage("OUTPUT", tool_call_id="c"),
    ]
    memory.scope("ada").record(messages, session="s")
    memory.flush()
    assert "SYSTEM" not in model.last_prompt
    assert "hunter2" not in model.last_prompt
    assert "OUTPUT" not in model.last_prompt
    assert "umlauts" in model.last_prompt


@pytest.mark.parametrize(
    ("said", "fact", "live"),
    [
        ("Das Projekt nutzt jetzt MySQL.", {"value": "MySQL", "action": "replace"}, ["MySQL"]),
        ("We have dropped Postgres.", {"value": "Postgres", "action": "retract"}, []),
        ("Still on the Postgres server.", {"value": "Postgres server", "action": "confirm"}, ["Postgres"]),
        ("Lunch was good.", {"value": "lunch", "action": "retract"}, ["Postgres"]),
        ("The lead is Noor.", {"attribute": "lead", "value": "Noor", "action": "replace"}, ["Noor", "Postgres"]),
    ],
)
def test_the_model_says_what_a_statement_does_to_a_known_fact(make, said, fact, live):
    model = extracting({"quote": said, "entity": "Apollo", "attribute": "database", "single": True, "known": 1} | fact)
    memory = make(model=model)
    ada = memory.scope("ada")
    ada.remember("Postgres", entity="Apollo", attribute="database")
    say(ada, said)
    memory.flush()
    assert material(model.requests[0])["known_facts"][0]["attribute"] == "database"
    assert values(ada) == live


def test_typed_facts_and_a_profile(make):
    class Trip(BaseModel):
        city: str
        nights: int

    class Profile(BaseModel):
        team: str
        pets: list[str] = []

    said = "I booked Oslo for 3 nights, with my cat and my parrot."
    facts = [
        {"quote": said, "value": "Oslo", "type": "Trip", "fields": '{"city": "Oslo", "nights": "3"}'},
        {
            "quote": said,
            "value": "Oslo",
            "attribute": "other",
            "type": "Trip",
            "fields": '{"city": "Oslo", "nights": 9}',
        },
        {"quote": said, "type": "Profile", "fields": '{"pets": ["cat", "parrot"]}'},
    ]
    ada = consolidated(make, [user(said)], *facts, schemas=[Trip], profile=Profile)
    assert [Trip(**fact.data["fields"]) for fact in ada.facts() if "type" in fact.data] == [Trip(city="Oslo", nights=3)]
    assert ada.profile() == {"pets": ["cat", "parrot"]}


@pytest.mark.parametrize("cap", ["max_calls_per_job", "max_calls_per_day"])
def test_a_long_session_is_chunked_and_capped_and_rules_read_the_rest(make, cap):
    model = extracting()
    memory = make(model=model, policy=Policy(chunk_chars=500, **{cap: 3}))
    ada = memory.scope("ada")
    say(ada, *(f"Filler number {n}. " * 5 for n in range(30)), "I live in Oslo.")
    memory.flush()
    assert len(model.requests) == 3
    assert material(model.requests[1])["earlier_summary"] == "A chat."
    assert values(ada) == ["Oslo"]
    assert len(ada.summaries()[0].message_ids) == 31


def test_a_correction_counts_on_the_next_turn(make):
    said = "Actually, I live in Oslo now."
    memory, model = make(model=extracting(OSLO | {"action": "replace", "known": 1})), ScriptedModel()
    memory.scope("ada").remember("I live in Paris.")
    agent = create_agent(model, middleware=[memory.middleware()], checkpointer=InMemorySaver())
    for text in ("Hello.", said, "Go on."):
        agent.invoke({"messages": text}, config("t"))
    assert "The user lives in Oslo." in model.last_prompt
    assert "no longer holds] I live in Paris." in model.last_prompt


@pytest.mark.parametrize(
    ("said", "attribute", "value", "text", "kept"),
    [
        ("I hate jazz", "likes", "jazz", "User loves jazz.", False),
        ("I love peanuts", "allergy", "peanuts", "User is allergic to peanuts.", False),
        ("Find me a vegan restaurant", "diet", "vegan", "User is vegan.", False),
        ("I hate cooking but love sushi", "likes", "sushi", "User loves sushi.", True),
        ("I have two kids", "children", "2", "User has 2 kids.", True),
        ("I can't live without coffee", "likes", "coffee", "User loves coffee.", True),
    ],
)
def test_a_quote_must_mean_what_the_fact_says(make, said, attribute, value, text, kept):
    ada = consolidated(make, said, {"quote": said, "attribute": attribute, "value": value, "text": text})
    assert texts(ada.facts()) == [text] * kept
