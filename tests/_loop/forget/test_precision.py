"""A deletion takes all that it should, no more, and says beforehand what that is."""

from dataclasses import replace
from uuid import UUID

import pytest
from helpers import assistant, calls, config, extracting, say, texts, user, values
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware, before_agent
from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.tools import tool
from langgraph.checkpoint.serde.encrypted import EncryptedSerializer
from langgraph.graph import START, StateGraph
from langgraph.types import Command

from langmem_plus import JobError, MemoryState, model_messages
from langmem_plus._langgraph.checkpoint import upkeep
from langmem_plus.testing import ScriptedModel

MOVE = "I live in Quuxton. My booking reference is ZX81."


@tool
def send(text: str) -> str:
    """Send a note."""
    return "Sent."


@before_agent(can_jump_to=["end"])
def guardrail(state, runtime):
    return {"messages": [AIMessage("Refused.")], "jump_to": "end"}


def agent_for(memory, replies="OK.", *others, tools=(send,), **options):
    middleware = [*others, memory.middleware(**options)]
    return create_agent(ScriptedModel(replies), list(tools), middleware=middleware, checkpointer=memory.checkpointer)


def threads(memory):
    return {each.config["configurable"]["thread_id"] for each in memory.checkpointer.list(None)}


def held(memory):
    ada = memory.scope("ada")
    reads = [ada.facts(), ada.episodes(), ada.summaries(), ada.injections(), ada.events()]
    return repr([*reads, [record.metadata for record in ada.facts()], list(memory.checkpointer.list(None))])


def fact(scope, value, **filters):
    [found] = [each for each in scope.facts(**filters) if each.value == value]
    return found


def thread_texts(memory, name):
    return texts(memory.checkpointer.get(config(name))["channel_values"]["messages"])


@pytest.mark.parametrize("given_in", ["configurable", "context"])
def test_erase_takes_a_thread_that_a_guardrail_ended(memory, ada, given_in):
    agent = agent_for(memory, "OK.", guardrail)
    for name in ("ada", "bob"):
        if given_in == "context":
            agent.invoke({"messages": "Hi."}, {"configurable": {"thread_id": name}}, context={"user_id": name})
        else:
            agent.invoke({"messages": "Hi."}, config(name, name))
    assert ada.erase().removed["threads"] == 1
    assert threads(memory) == {"bob"}


def test_erase_takes_such_a_thread_of_a_user_whose_id_is_a_uuid(memory):
    agent = agent_for(memory, "OK.", guardrail)
    ids = {"ada": UUID(int=1), "bob": UUID(int=2)}
    for thread, user_id in ids.items():
        agent.invoke({"messages": "Hi."}, config(thread, user_id))
    memory.scope(ids["ada"]).erase()
    assert threads(memory) == {"bob"}


def test_another_process_knows_by_which_names_a_scope_is_resolved(make):
    memory = make()
    plain = create_agent(ScriptedModel(), checkpointer=memory.checkpointer)
    remembering = agent_for(memory, scope_from=("org", "user_id"))
    for thread, org, agent in [("bound", "acme", remembering), ("plain", "acme", plain), ("other", "umbra", plain)]:
        agent.invoke({"messages": "Hi."}, {"configurable": {"thread_id": thread, "org": org, "user_id": "ada"}})
    make().scope("ada").erase()
    assert threads(memory) == {"bound", "plain", "other"}
    make().scope("acme", "ada").erase()
    assert threads(memory) == {"other"}


def test_a_thread_that_two_users_ran_is_named_and_stays(memory, ada):
    plain = create_agent(ScriptedModel(), checkpointer=memory.checkpointer)
    for name in ("ada", "bob"):
        plain.invoke({"messages": "Hi."}, config("both", name))
    assert "'both'" in ada.erase().unreached[0]
    assert threads(memory) == {"both"}


@pytest.mark.parametrize("inner", [{"configurable": {"thread_id": "sub"}}, None])
def test_erase_takes_a_subagent_s_own_thread_and_not_one_that_it_borrowed(memory, inner):
    subagent = agent_for(memory, scope="helper", capture=False)

    @tool
    def ask(question: str) -> str:
        """Ask the subagent."""
        return subagent.invoke({"messages": question}, inner)["messages"][-1].text

    outer = create_agent(
        ScriptedModel([calls("ask", question="Well?"), "OK."]), [ask], checkpointer=memory.checkpointer
    )
    outer.invoke({"messages": "Hi."}, config("t"))
    memory.scope("helper").erase()
    assert threads(memory) == {"t"}


def test_the_receipt_names_the_documents_that_stay(memory, ada):
    for namespace in [("files", "ada"), ("files", "bob"), ("filesystem",)]:
        memory.store.put(namespace, "k", {"text": "Notes."})
    named = ada.erase().unreached[0]
    assert "('files', 'ada'), ('files',), ('filesystem',)" in named
    assert "bob" not in named


def test_a_run_s_metadata_loses_its_copies(memory, ada):
    said = "I live in Quuxton. I love jazz."
    labels = {"title": "Moving to Quuxton", "first": said, "plan": "pro"}
    agent_for(memory, metadata=labels).invoke({"messages": said}, config("t") | {"metadata": labels})
    ada.forget(fact(ada, "Quuxton").id)
    assert "Quuxton" not in held(memory)
    assert memory.checkpointer.get_tuple(config("t")).metadata.items() >= {"plan": "pro", "user_id": "ada"}.items()
    assert fact(ada, "jazz").metadata["plan"] == "pro"


@pytest.mark.parametrize("exchange", [True, False])
@pytest.mark.parametrize("later", [True, False])
def test_arguments_that_a_reviewer_edited_go(memory, ada, later, exchange):
    replies = [*["OK."] * later, calls("send", text="hello"), "Done.", "OK."]
    agent = agent_for(memory, replies, HumanInTheLoopMiddleware({"send": True}))
    for text in ["I live in Quuxton.", *["Send a note."] * later]:
        agent.invoke({"messages": text}, config("t"))
    edit = {"type": "edit", "edited_action": {"name": "send", "args": {"text": "Greetings from Quuxton"}}}
    agent.invoke(Command(resume={"decisions": [edit]}), config("t"))
    ada.forget(fact(ada, "Quuxton").id, exchange=exchange)
    assert "Quuxton" not in held(memory) + repr([action.data for action in ada.actions()])
    assert agent.invoke({"messages": "Thanks."}, config("t"))["messages"][-1].text == "OK."


def test_a_job_s_error_loses_its_quote(make):
    def refuse(messages):
        raise ValueError("Can't read: I live in Quuxton")

    memory = make(model=ScriptedModel(refuse))
    ada = memory.scope("ada")
    gone, _ = say(ada, "I live in Quuxton.", "The ferry was late again today.")
    with pytest.raises(JobError):
        memory.flush()
    with memory._use_cases.deletion.db.write() as tx:  # As a provider that quotes its input would leave it.
        assert tx.run("UPDATE jobs SET error = 'Bad input: I live in Quux'")
    ada.forget(gone.id)
    with memory._use_cases.deletion.db.read() as tx:
        assert "Bad input" not in repr(tx.all("SELECT error FROM jobs"))


@pytest.mark.parametrize("capture", [True, False])
def test_answers_that_saw_the_fact_lose_what_repeats_it(memory, ada, capture):
    ada.record([user("Name a firm."), assistant("Initech is one.")], session="unrelated")
    job = ada.remember("I work at Initech.")
    agent = agent_for(memory, ["You work at Initech.", "Rain is due. Initech is shut, too.", "OK."], capture=capture)
    for text in ("Where do I work?", "Any news?"):
        agent.invoke({"messages": text}, config("t"))
    receipt = ada.forget(job.id)
    assert "Initech is shut, too." in receipt.passages
    agent.invoke({"messages": "Thanks."}, config("t"))
    assert thread_texts(memory, "t")[:4] == ["Where do I work?", "[forgotten]", "Any news?", "Rain is due. [forgotten]"]
    assert [text for text in texts(ada.episodes()) if "Initech" in text] == ["Initech is one."]
    assert "Initech" not in repr(list(memory.checkpointer.list(None)))


def test_an_answer_in_a_project_loses_a_personal_fact(memory, ada):
    job = ada.remember("I work at Initech.")
    agent = agent_for(memory, "You work at Initech.", scope="project", personal="user_id")
    agent.invoke({"messages": "Where do I work?"}, config("t"))
    ada.forget(job.id)
    assert texts(memory.scope("project").episodes()) == ["Where do I work?"]
    assert "Initech" not in held(memory)


@pytest.mark.parametrize("correction", ["Actually I live in Rome.", "I don't live in Paris any more. I live in Rome."])
def test_forgetting_an_old_version_spares_the_message_behind_the_live_one(memory, ada, correction):
    agent = agent_for(memory)
    for text in ("I live in Paris.", correction):
        agent.invoke({"messages": text}, config("t"))
    live = fact(ada, "Rome")
    [old] = [each for state in ("superseded", "retracted") for each in ada.facts(state=state)]
    ada.forget(old.id)
    assert "I live in Rome." in ada.why(live.id).evidence[0].message.text
    assert "I live in Rome." in thread_texts(memory, "t")[2]
    assert "I live in Paris." not in held(memory)


def test_two_versions_from_one_message_part_by_sentence(ada):
    say(ada, "I live in Paris. Now I live in Rome.")
    ada.forget(fact(ada, "Paris", state="superseded").id)
    assert texts(ada.episodes()) == ["[forgotten] Now I live in Rome."]


@pytest.mark.parametrize("exchange", [True, False])
def test_a_dry_run_changes_nothing_and_gives_the_receipt_that_follows(memory, ada, exchange):
    agent_for(memory, [calls("send", text="ZX81"), "Quuxton it is. Booked."]).invoke({"messages": MOVE}, config("t"))
    city = fact(ada, "Quuxton")
    memory.flush()
    before = held(memory)
    preview = ada.forget(city.id, dry_run=True, exchange=exchange)
    memory.flush()
    assert held(memory) == before
    assert ("ZX81" in repr([preview.records, preview.passages])) == exchange
    assert replace(preview, dry_run=False) == ada.forget(city.id, exchange=exchange)


@pytest.mark.parametrize(
    "message",
    [MOVE, HumanMessage(MOVE), HumanMessage(MOVE, id="1"), HumanMessage([{"type": "text", "text": MOVE}])],
)
def test_without_the_exchange_only_the_sentences_go_and_stay_gone(memory, ada, message):
    agent = agent_for(memory, ["Quuxton it is. Booked.", "OK."])
    agent.invoke({"messages": [message]}, config("t"))
    receipt = ada.forget(fact(ada, "Quuxton").id, exchange=False)
    assert receipt.passages == ["I live in Quuxton.", "Quuxton it is."]
    agent.invoke({"messages": "Thanks."}, config("t"))
    memory.flush()
    left = ["[forgotten] My booking reference is ZX81.", "[forgotten] Booked.", "Thanks.", "OK."]
    assert texts(ada.episodes()) == thread_texts(memory, "t") == left
    assert "Quuxton" not in held(memory)
    assert "ZX81" in ada.recall("booking reference")[0].passage


def test_a_sentence_is_found_by_its_quote_when_the_value_is_worded_otherwise(make):
    found = {"quote": "I have a terrier. It is called Rex", "attribute": "pet", "value": "terrier called Rex"}
    memory = make(model=extracting(found))
    ada = memory.scope("ada")
    say(ada, "I have a terrier. It is called Rex. Book a table for six.")
    memory.flush()
    assert values(ada) == ["terrier called Rex"]
    ada.forget(ada.facts()[0].id, exchange=False)
    assert texts(ada.episodes()) == ["[forgotten] [forgotten] Book a table for six."]


def test_a_run_under_way_does_not_save_the_cut_sentence_again(memory, ada):
    def meanwhile(_):
        ada.forget(fact(ada, "Quuxton").id, exchange=False)
        return "Done."

    agent = agent_for(memory, ["OK.", meanwhile])
    for text in (MOVE, "Go on."):
        agent.invoke({"messages": text}, config("t"))
    assert "Quuxton" not in held(memory)


def test_a_deleted_summary_leaves_the_blocks_that_did_not_show_it(memory, ada):
    ada.remember("I love marimbas.", pinned=True)
    model = ScriptedModel()
    nodes = [("recall", memory.recall_node()), ("respond", lambda s: {"messages": model.invoke(model_messages(s))})]
    graph = StateGraph(MemoryState).add_sequence(nodes).add_edge(START, "recall").compile(memory.checkpointer)
    graph.invoke({"messages": [user("Hello.")]}, config("t"))
    say(ada, "The zyxwort harvest failed badly.", session="farm")
    ada.forget(next(summary.id for summary in ada.summaries() if summary.session == "farm"))
    assert "marimbas" in graph.get_state(config("t")).values["recalled"]


def test_only_threads_with_a_trace_are_read_and_a_write_meanwhile_is_not_missed(memory, ada, monkeypatch):
    agent = agent_for(memory, ["OK.", calls("send", text="I live in Quuxton."), "OK."])
    agent.invoke({"messages": "Hello."}, config("clean"))
    agent_for(memory).invoke({"messages": "I live in Quuxton."}, config("told"))
    read, plan = [], upkeep.plan_scrub

    def plan_while_it_runs(tx, thread, *rest):
        read.append(thread.name)
        if len(read) == 1:
            agent.invoke({"messages": "Send it."}, config("told"))
        return plan(tx, thread, *rest)

    monkeypatch.setattr(upkeep, "plan_scrub", plan_while_it_runs)
    ada.forget(fact(ada, "Quuxton").id)
    assert read == ["told", "told"]
    assert "Quuxton" not in repr(list(memory.checkpointer.list(None)))


def test_a_tenant_s_erasure_takes_a_user_of_whom_there_is_only_a_thread(memory):
    agent = agent_for(memory, "OK.", guardrail, scope_from=("org", "user_id"))
    for org in ("acme", "umbra"):
        agent.invoke({"messages": "Hi."}, {"configurable": {"thread_id": org, "org": org, "user_id": "ada"}})
    memory.erase("acme")
    assert threads(memory) == {"umbra"}


def test_a_cut_that_waits_for_the_serde_is_finished_by_a_process_that_has_it(make):
    keyed = make(serde=EncryptedSerializer.from_pycryptodome_aes(key=b"k" * 16))
    agent_for(keyed).invoke({"messages": MOVE}, config("t"))
    ada = make().scope("ada")
    ada.forget(fact(ada, "Quuxton").id, exchange=False)
    keyed.flush()
    assert thread_texts(keyed, "t") == ["[forgotten] My booking reference is ZX81.", "OK."]
