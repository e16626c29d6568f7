"""What release 0.1.0 stored opens whole and goes on working. When one of these fails, mend the code, not a fixture."""

import json
from contextlib import ExitStack

import pytest
from helpers import assistant, eventually, extracting, files, python, texts, user, values
from langchain.agents import create_agent
from langgraph.types import Command
from released_data import (
    DOCUMENTS,
    FORGOTTEN_MESSAGE,
    RUNNING_SUMMARY,
    SCOPES,
    WRITTEN_AT,
    agent_of,
    install,
    load,
    open_memory,
    read_back,
    released_part,
    restore,
    thread_config,
)

from langmem_plus.testing import Clock, ScriptedModel

BEES = {"quote": "I keep bees", "attribute": "hobby", "value": "bees", "text": "Keeps bees."}
BASSOON = {"quote": "I play the bassoon", "attribute": "instrument", "value": "bassoon", "text": "Plays the bassoon."}

# For what an export does not carry: tombstones, attempts, the policy and documents outside the scopes.
in_place_only = pytest.mark.parametrize("origin", ["in place"])


@pytest.fixture(params=["in place", "export"])
def origin(request):
    return request.param


@pytest.fixture
def source(origin, database, location):
    """Puts a fixture at `location`, and is its name."""
    in_place = "folder" if database == "sqlite" else "postgres"
    name = "export" if origin == "export" else in_place
    install(name, location)
    return name


@pytest.fixture
def reopen(source, location):
    with ExitStack() as opened:
        yield lambda **options: opened.enter_context(open_memory(location, **options))


@pytest.fixture
def old(reopen):
    return reopen()


def fact_about(scope, word):
    [fact] = [fact for fact in scope.facts() if word in fact.text]
    return fact


def stored_bytes(location):
    """All of a folder's files, or every cell of every table in a Postgres schema."""
    if not isinstance(location, str):
        return b"\n".join(files(location).values())
    import psycopg

    url, schema = location.split("?schema=")
    with psycopg.connect(url) as connection:
        tables = connection.execute("SELECT tablename FROM pg_tables WHERE schemaname = %s", [schema]).fetchall()
        rows = [row for [table] in tables for row in connection.execute(f'SELECT * FROM {schema}."{table}"')]
    return b"\n".join(cell if isinstance(cell, bytes) else str(cell).encode() for row in rows for cell in row)


def held(words, location):
    stored = stored_bytes(location).lower()
    return [word for word in words if word.encode() in stored]


def test_it_reads_as_it_did_in_the_release(old, source):
    expected = load(f"expected-{source}.json")
    assert released_part(read_back(old), expected) == expected


def test_it_reads_the_same_when_opened_a_second_time(reopen, source):
    expected = load(f"expected-{source}.json")
    reopen().close()
    assert released_part(read_back(reopen()), expected) == expected


def test_it_survives_a_new_export_and_restore(old, source, new_location):
    exports = [old.scope(*labels).export() for labels in SCOPES.values()]
    target = new_location()
    restore(json.loads(json.dumps(exports)), target)
    with open_memory(target) as restored:
        found = read_back(restored)
    expected = load(f"expected-{source}.json")
    del expected["documents"]  # They belong to no scope.
    for name in SCOPES:
        for usage in ("model_calls", "input_tokens", "output_tokens"):
            del expected[f"{name} stats"][usage]
    assert released_part(found, expected) == expected


@pytest.mark.parametrize(("query", "word"), [("canoe", "Zephyrine"), ("lighthouse", "repainted")])
def test_search_finds_a_fact_and_an_archived_message(old, query, word):
    assert word in " ".join(texts(old.scope("ada").recall(query)))


@in_place_only
def test_it_is_indexed_again_with_no_call_from_the_application(reopen):
    """The release kept no line on when a fact matters, so only new pieces lead from the weather to the city."""
    ada = reopen(worker=True).scope("ada")

    def keyword_scores():
        return [hit.parts["keyword"] for hit in ada.recall("weather", kinds=["fact"]) if "Rome" in hit.record.text]

    eventually(lambda: any(keyword_scores()))


def test_a_new_value_continues_an_old_history(old):
    ada = old.scope("ada")
    fact = ada.remember("Turin", attribute="location")
    assert [version.value for version in ada.history(fact.id)] == ["Paris", "Rome", "Turin"]


def test_the_open_conflict_can_be_resolved(old):
    bob = old.scope("bob")
    [conflict] = bob.conflicts()
    bob.resolve(conflict.challenger.id)
    assert values(bob, attribute="location") == [conflict.challenger.value]


def test_the_paused_thread_resumes(old):
    state = agent_of(old, ScriptedModel("Done.")).invoke(Command(resume="yes"), thread_config("paused"))
    assert texts(state["messages"]) == ["Book a table for tonight.", "", "Booked Trattoria: yes", "Done."]


def test_the_running_summary_reaches_the_model(old):
    model = ScriptedModel()
    agent_of(old, model, max_turns=3).invoke({"messages": "And the reeds?"}, thread_config("long"))
    assert RUNNING_SUMMARY in model.last_prompt


def test_a_continued_thread_captures_only_its_new_messages(old):
    ada = old.scope("ada")
    before = texts(ada.episodes("trip"))
    agent_of(old).invoke({"messages": "Thank you."}, thread_config("trip"))
    assert texts(ada.episodes("trip")) == [*before, "Thank you.", "OK."]


@in_place_only
def test_the_queued_job_for_the_built_in_extractor_runs(old):
    old.flush()
    assert values(old.scope("cy")) == ["Quito"]


def test_the_queued_job_for_a_model_runs(reopen):
    memory = reopen(model=extracting(BEES))
    memory.flush()
    assert "bees" in values(memory.scope("ada"))


@in_place_only
def test_the_job_that_was_given_up_on_is_reported(old):
    assert [job.session for job in old.scope("bob").stats().failed_jobs] == ["given-up"]


def test_the_job_that_was_given_up_on_runs_once_the_model_works(reopen):
    memory = reopen(model=extracting(BASSOON))
    memory.flush()
    assert "bassoon" in values(memory.scope("bob"))


@in_place_only
def test_the_forgotten_message_is_not_recorded_again(old):
    assert old.scope("ada").record([FORGOTTEN_MESSAGE], session="diet") == []


@in_place_only
@pytest.mark.parametrize("message_id", [FORGOTTEN_MESSAGE["id"], None], ids=["with its id", "without an id"])
def test_the_forgotten_message_is_not_captured_from_a_history_that_is_sent_again(old, message_id):
    history = [FORGOTTEN_MESSAGE | {"id": message_id}, assistant("OK."), user("Another pudding, please.")]
    agent = create_agent(ScriptedModel(), middleware=[old.middleware()])
    agent.invoke({"messages": history}, thread_config("diet"))
    assert "quince" not in " ".join(texts(old.scope("ada").episodes()))


@pytest.mark.parametrize(
    ("owner", "word", "reader", "thread"),
    [("ada", "Zephyrine", "ada", "trip"), ("team", "Marmalade", "bob", "bobs")],
    ids=["own fact", "shared fact"],
)
@in_place_only
def test_forgetting_clears_the_old_injection_log(old, owner, word, reader, thread):
    def logged():
        return " ".join(injection.text for injection in old.scope(reader).injections(thread))

    assert word in logged()
    scope = old.scope(*SCOPES[owner])
    scope.forget(fact_about(scope, word).id)
    assert word not in logged()


def test_forgetting_clears_the_replay_of_an_old_answer(old):
    ada = old.scope("ada")
    answer = agent_of(old).get_state(thread_config("trip")).values["messages"][1]
    assert "Zephyrine" in ada.replay(answer).text
    ada.forget(fact_about(ada, "Zephyrine").id)
    assert "Zephyrine" not in ada.replay(answer).text


def test_forgetting_leaves_the_rest_of_the_old_injection_log(old):
    ada = old.scope("ada")
    ada.forget(fact_about(ada, "Zephyrine").id)
    assert "number 12" in ada.injections("trip")[-1].text


def test_a_forgotten_fact_leaves_no_bytes(old, location):
    ada = old.scope("ada")
    ada.forget(fact_about(ada, "Zephyrine").id)
    old.flush()
    assert held(["zephyrine"], location) == []


def test_erasing_leaves_no_bytes(old, location):
    # Between them: a fact, the archive and profile note, an action, a store item, a summary, a thread, a job, an event.
    words = ["zephyrine", "lighthouse", "no such street", "rooibos", "herons", "trattoria", "keep bees", "castle"]
    assert held(words, location) == words
    old.scope("ada").erase()
    assert held(words, location) == []


def test_erasing_one_user_leaves_the_other(old, source):
    expected = load(f"expected-{source}.json")["bob episodes"]
    old.scope("ada").erase()
    assert texts(old.scope("bob").episodes()) == [episode["text"] for episode in expected]


def test_a_fact_still_expires(reopen):
    clock = Clock(WRITTEN_AT)
    ada = reopen(clock=clock).scope("ada")
    locker = fact_about(ada, "locker")
    clock.advance(days=31)
    assert locker.id not in [fact.id for fact in ada.facts()]


@in_place_only
def test_a_document_still_expires(reopen):
    clock = Clock(WRITTEN_AT)
    clock.advance(minutes=61)
    assert {item.key for item in reopen(clock=clock).store.search(DOCUMENTS)} == {"kettle", "ladder"}


@in_place_only
def test_only_the_indexed_documents_are_scored(old):
    found = old.store.search(DOCUMENTS, query="kettle")
    assert {item.key for item in found if item.score is not None} == {"kettle", "voucher"}


@in_place_only
@pytest.mark.usefixtures("source")
def test_the_command_line_applies_the_stored_policy(location):
    script = """
        from importlib.metadata import entry_points
        entry_points(group="console_scripts")["langmem-plus"].load()()
    """
    done = python(script, "remember", "Write to ada@example.com.", "--memory", location, "--scope", "ada", "--json")
    assert "ada@example.com" not in json.loads(done.stdout)["text"]  # By default an address is kept.
