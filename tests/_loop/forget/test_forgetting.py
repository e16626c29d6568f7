import threading
from datetime import timedelta

import numpy as np
import pytest
from helpers import (
    assistant,
    calls,
    config,
    eventually,
    extracting,
    extraction,
    python,
    say,
    texts,
    user,
    values,
)
from langchain.agents import create_agent
from langchain_core.messages import HumanMessage, ToolMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.serde.encrypted import EncryptedSerializer
from langgraph.graph import START, StateGraph

from langmem_plus import InputError, JobError, MemoryState, NotFoundError, Policy, model_messages
from langmem_plus.testing import HashEmbeddings, ScriptedModel

SECRET = "I'm allergic to zyxwort and quinoa."


@tool
def look_up(topic: str) -> str:
    """Look something up."""
    return f"Notes on {topic}."


def holding(location, needle):
    """The files with these bytes. Another process looks, as closing a file here would drop SQLite's locks on it."""
    code = """
        import pathlib, sys
        for path in pathlib.Path(sys.argv[1]).rglob("*"):
            if path.is_file() and bytes.fromhex(sys.argv[2]) in path.read_bytes():
                print(path.name)
    """
    return python(code, location, (needle.encode() if isinstance(needle, str) else needle).hex()).stdout.split()


def agent_for(memory, replies="OK.", saver=None, **options):
    middleware = [memory.middleware(**options)]
    tools, saver = [look_up, *memory.tools()], saver or memory.checkpointer
    return create_agent(ScriptedModel(replies), tools, middleware=middleware, checkpointer=saver, store=memory.store)


def graph_for(memory, **trimming):
    model = ScriptedModel()
    nodes = [
        ("recall", memory.recall_node()),
        ("trim", memory.trim_node(**trimming or {"max_turns": 50})),
        ("respond", lambda state: {"messages": model.invoke(model_messages(state))}),
        ("consolidate", memory.consolidate_node()),
    ]
    return StateGraph(MemoryState).add_sequence(nodes).add_edge(START, "recall").compile(memory.checkpointer)


def spread(memory):
    """Tell ada's memory the secret, and get it into every place that it can reach."""
    replies = [
        calls("look_up", topic="zyxwort"),
        calls("remember", fact="Allergic to zyxwort"),
        "No zyxwort, noted.",
        "OK.",
    ]
    agent = agent_for(memory, replies, max_turns=2)
    for text in (SECRET, "How about the weather?", "And the trains?", "And the ferries?"):
        agent.invoke({"messages": text}, config("told"))
    memory.checkpointer.copy_thread("told", "copy")
    agent_for(memory, [calls("search_memory", query="allergic"), "OK."]).invoke(
        {"messages": "Plan my dinner."}, config("asked")
    )
    graph_for(memory).invoke({"messages": [user("What food suits me?")]}, config("nodes"))
    say(memory.scope("bob"), "I love marimbas.")
    memory.flush()
    return agent


def visible(memory):
    ada = memory.scope("ada")
    reads = [ada.facts(), ada.episodes(), ada.summaries(), ada.injections(), ada.events(), ada.context("allergic food")]
    reads += [ada.recall("allergic"), [ada.why(fact.id) for fact in ada.facts()], memory.store.search(ada.namespace)]
    return repr([*reads, list(memory.checkpointer.list(None))])


@pytest.mark.folder
def test_after_erase_the_files_hold_neither_text_nor_vectors_nor_labels(make, location):
    memory = make(chroma="embedded")
    say(memory.scope("bob"), *(f"Filler {n}." for n in range(300)))
    spread(memory)
    memory.store.put(("docs", "ada"), "k", {"text": "zyxwort"})
    memory.store.put(memory.scope("ada").namespace, "k", {"content": "Grows zyxwort."})
    vector = np.array(HashEmbeddings().embed_query(SECRET), np.float32)[:16].astype("<f2")
    needles = ["zyxwort", '["ada"]', vector.tobytes(), vector.astype("<f4").tobytes()]
    assert all(holding(location, needle) for needle in needles)
    receipt = memory.scope("ada").erase(store_prefixes=[("docs", "ada")])
    assert [holding(location, needle) for needle in needles] == [[]] * 4
    assert receipt.purged
    assert receipt.removed["threads"] == 4
    assert receipt.removed["facts"] == 3
    assert receipt.removed["store items"] == 2
    memory.flush()
    assert [holding(location, needle) for needle in needles] == [[]] * 4
    assert values(memory.scope("bob")) == ["marimbas"]


def test_a_forgotten_fact_leaves_every_read_and_the_thread_resumes(memory, ada):
    agent = spread(memory)
    [fact] = [fact for fact in ada.facts() if fact.value == "zyxwort"]
    receipt = ada.forget(fact.id)
    assert "zyxwort" not in visible(memory)
    assert receipt.purged is False
    assert receipt.removed["facts"] == 1
    assert "paraphrase" in receipt.unreached[0]
    [quinoa] = ada.facts()
    assert [(each.quote, each.message) for each in ada.why(quinoa.id).evidence] == [("quinoa", None)]
    thread = agent.invoke({"messages": "Still there?"}, config("told"))["messages"]
    assert texts(thread[:7]) == ["[forgotten]"] * 6 + ["How about the weather?"]
    assert thread[1].tool_calls[0]["id"] == thread[2].tool_call_id
    memory.flush()
    assert "zyxwort" not in visible(memory)
    assert "[forgotten]" not in texts(ada.episodes())


@pytest.mark.folder
@pytest.mark.parametrize("how", ["flush", "worker", "next start"])
def test_the_purge_follows_a_forget(make, location, how):
    memory = make(policy=Policy(purge_delay=0 if how == "worker" else 3600))
    spread(memory)
    ada = memory.scope("ada")
    ada.forget(next(fact.id for fact in ada.facts() if fact.value == "zyxwort"))
    if how == "next start":
        memory.close()
    if how == "worker":
        eventually(lambda: holding(location, "zyxwort") == [])
    else:
        make().flush()
    assert holding(location, "zyxwort") == []


def test_a_running_summary_in_the_state_is_scrubbed(memory, ada):
    graph = graph_for(memory, max_turns=1)
    for text in (SECRET, "How about the weather?", "And the trains?"):
        state = graph.invoke({"messages": [HumanMessage([{"type": "text", "text": text}])]}, config("t"))
    assert "zyxwort" in state["summary"]
    ada.forget(ada.facts()[0].id)
    assert "zyxwort" not in visible(memory)
    assert "weather" in graph.get_state(config("t")).values["summary"]


def test_forgetting_a_fact_takes_its_earlier_versions(ada):
    old, new = ada.remember("I live in Paris."), ada.remember("I live in Rome.")
    assert ada.forget(new.id).removed["facts"] == 2
    for id in (old.id, new.id):
        with pytest.raises(NotFoundError):
            ada.forget(id)


def test_forgetting_a_session_spares_facts_with_another_source(memory, ada):
    agent_for(memory).invoke({"messages": "I love jazz. I love zyxwort."}, config("gone"))
    say(ada, "I love jazz.", session="kept")
    ada.facts()
    assert ada.forget_session("gone").removed["threads"] == 1
    assert "zyxwort" not in visible(memory)
    [jazz] = ada.facts()
    assert jazz.session == "kept"
    assert [evidence.session for evidence in ada.why(jazz.id).evidence] == ["kept"]


def test_forgetting_a_message_rebuilds_its_summary(ada):
    gone, _ = say(ada, "The zyxwort harvest failed badly.", "The harbour festival is on.")
    assert "zyxwort" in ada.summaries()[0].text
    ada.forget(gone.id)
    assert texts(ada.summaries()) == ["user: The harbour festival is on."]


def test_a_poisoned_tool_is_removed_from_every_scope(make):
    field = {"quote": "plan: zyxwort", "attribute": "plan", "value": "zyxwort"}
    memory = make(model=extracting(field), policy=Policy(trusted_tools=["crm"]))
    for name in ("ada", "bob"):
        memory.scope(name).record(
            [user("Check."), calls("crm", "c"), ToolMessage("plan: zyxwort", tool_call_id="c")], session="s"
        )
    memory.flush()
    assert memory.forget_source("crm").removed["facts"] == 2
    assert "zyxwort" not in visible(memory)
    assert texts(memory.scope("bob").episodes()) == ["Check."]


def test_a_tenant_is_erased_by_whole_labels(memory):
    for labels in [("acme",), ("acme", "ada"), ("acme2", "ada"), ("acm",), ('acme","x',)]:
        memory.scope(*labels).remember("Hello.")
    memory.erase("acme")
    assert [scope.labels for scope in memory.scopes()] == [("acm",), ('acme","x',), ("acme2", "ada")]
    with pytest.raises(InputError):
        memory.erase()


def test_a_shared_scope_s_text_leaves_its_readers_logs(memory):
    memory.scope("team").remember("The zyxwort is in the attic.", pinned=True)
    agent_for(memory, shared=["team"]).invoke({"messages": "Hello."}, config("t"))
    assert "zyxwort" in visible(memory)
    memory.scope("team").erase(purge=False)
    assert "zyxwort" not in visible(memory)


def test_a_recorded_session_takes_a_thread_only_if_it_is_the_same_conversation(memory, ada):
    plain = create_agent(ScriptedModel(), checkpointer=memory.checkpointer)
    ada.record(plain.invoke({"messages": "Mine."}, {"configurable": {"thread_id": "mine"}})["messages"], session="mine")
    plain.invoke({"messages": "Someone else's."}, config("theirs", "bob"))
    say(ada, "Same name only.", session="theirs")
    ada.erase()
    assert {each.config["configurable"]["thread_id"] for each in memory.checkpointer.list(None)} == {"theirs"}


def test_a_checkpointer_of_one_s_own_is_named_or_cleared_and_never_captured_again(memory, ada):
    saver = InMemorySaver()
    agent = agent_for(memory, "Zyxwort, noted.", saver)
    agent.invoke({"messages": SECRET}, config("t"))
    assert "'t'" in ada.erase().unreached[0]
    agent_for(memory, saver=saver).invoke({"messages": "I love jazz."}, config("t"))
    assert texts(ada.episodes()) == ["I love jazz.", "OK."]
    assert values(ada) == ["jazz"]
    assert not any("checkpointer" in each for each in ada.erase(checkpointer=saver).unreached)
    assert list(saver.list(None)) == []


def test_recording_it_again_does_not_bring_it_back_but_saying_it_again_does(ada):
    batch = [user(SECRET), assistant("Noted.")]
    ada.record(batch, session="s")
    ada.erase(purge=False)
    assert ada.record(batch, session="s") == []
    assert len(ada.record(batch, session="later")) == 2


@pytest.mark.parametrize("how", ["erase", "session", "fact"])
def test_a_job_in_flight_brings_nothing_back(make, how):
    called, release = threading.Event(), threading.Event()
    found = extraction({"quote": SECRET, "attribute": "allergy", "value": "zyxwort"}, summary="About zyxwort.")
    memory = make(
        model=ScriptedModel(lambda _: called.set() or (release.wait() and found)), policy=Policy(idle_after=0)
    )
    ada = memory.scope("ada")
    fact = ada.remember("I'm allergic to zyxwort.") if how == "fact" else None
    say(ada, SECRET, session="s")
    assert called.wait(20)
    ada.forget(fact.id) if fact else ada.erase() if how == "erase" else ada.forget_session("s")
    release.set()
    memory.flush()
    assert "zyxwort" not in visible(memory)


@pytest.mark.parametrize("durability", ["sync", "exit"])
@pytest.mark.parametrize("how", ["erase", "fact"])
def test_a_run_under_way_brings_nothing_back(memory, ada, how, durability):
    def meanwhile(_):
        ada.erase(purge=False) if how == "erase" else ada.forget(ada.facts()[0].id)
        return calls("look_up", topic="anything")

    agent = agent_for(memory, ["OK.", meanwhile, "Done."])
    agent.invoke({"messages": SECRET}, config("t"))
    agent.invoke({"messages": "Go on."}, config("t"), durability=durability)
    assert "zyxwort" not in visible(memory)
    assert (memory.scopes() == []) == (how == "erase")


def test_a_cached_brief_in_another_memory_is_dropped(make):
    one, other = make(), make()
    fact = one.scope("ada").remember("I live in Zyxwort.")
    model = ScriptedModel()
    agent = create_agent(model, middleware=[one.middleware()], checkpointer=one.checkpointer)
    agent.invoke({"messages": "Where do I live?"}, config("t"))
    other.scope("ada").forget(fact.id)
    agent.invoke({"messages": "Where do I live?"}, config("t"))
    assert ["Zyxwort" in request[0].text for request in model.requests] == [True, False]


@pytest.mark.folder
def test_a_second_process_erases_while_the_application_runs(make, location):
    memory, stop, reads = (
        make(chroma="embedded", policy=Policy(exact_search_limit=0), strict=False),
        threading.Event(),
        [],
    )
    spread(memory)

    def keep_going():
        while not stop.wait(0.01):
            say(memory.scope("bob"), "More about marimbas.", session="busy")
            reads.append(bool(memory.scope("bob").recall("marimbas")))

    thread = threading.Thread(target=keep_going)
    thread.start()
    code = """
        import pathlib, sys
        from langmem_plus import Memory
        Memory(sys.argv[1], embeddings=None).scope("ada").erase()
    """
    python(code, location)
    stop.set()
    thread.join()
    assert set(reads) == {True}
    assert holding(location, "zyxwort") == []


def test_a_process_without_the_key_leaves_the_blanking_to_one_that_has_it(make):
    keyed = make(serde=EncryptedSerializer.from_pycryptodome_aes(key=b"k" * 16))
    agent_for(keyed).invoke({"messages": SECRET}, config("t"))
    plain = make()
    assert any("serde=" in each for each in plain.scope("ada").forget(plain.scope("ada").facts()[0].id).unreached)
    with pytest.raises(JobError, match="serde="):
        plain.flush()
    keyed.flush()
    assert "zyxwort" not in visible(keyed)


def test_the_forget_tool_can_be_permanent(memory, ada):
    fact = ada.remember("Grows zyxwort.", ttl=timedelta(days=1))
    memory.tools(scope="ada", permanent=True)[2].invoke({"id": fact.id})
    assert ada.facts() == []
    assert ada.facts(state="retracted") == []


def test_an_unread_message_that_only_shares_the_value_is_spared(make):
    ada = make(model=extracting()).scope("ada")
    fact = ada.remember("I'm 34 years old.")
    say(ada, "Order 34 boxes.", "By the way, I am 34 years old.")
    ada.forget(fact.id)
    assert texts(ada.episodes()) == ["Order 34 boxes."]


def test_a_forgotten_message_leaves_the_tool_calls_that_copied_it(memory, ada):
    agent = agent_for(memory, [calls("look_up", topic="Find the zyxwort farm"), "Done."])
    agent.invoke({"messages": "Find the zyxwort farm"}, config("t"))
    ada.forget(ada.episodes()[0].id)
    assert "zyxwort" not in visible(memory)
