"""Memory around a plain chain, in the functional API and in a supervisor graph."""

import pytest
from helpers import calls, config, texts, values
from langchain.agents import create_agent
from langchain_core.documents import Document
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage
from langchain_core.output_parsers import JsonOutputParser, StrOutputParser
from langchain_core.prompts import ChatPromptTemplate, MessagesPlaceholder
from langchain_core.runnables import RunnableLambda, RunnableParallel, RunnablePassthrough
from langgraph.func import entrypoint, task
from langgraph.graph import add_messages
from providers.mocks import Anthropic, OpenAIChat, Reply
from pydantic import BaseModel

from langmem_plus import InputError, ScopeError, model_messages
from langmem_plus.testing import ScriptedModel

FETCH = {"name": "fetch", "description": "Fetch.", "parameters": {"type": "object"}}
PROMPT = ChatPromptTemplate([("system", "You cook for {guests}."), MessagesPlaceholder("messages")])


@pytest.fixture
def ada(memory):
    return memory.scope("ada")


def test_a_wrapped_model_remembers_and_replays(memory, ada):
    model = ScriptedModel()
    chat = memory.wrap(model)
    chat.invoke("I live in Leeds.", config("mon"))

    answer = chat.invoke([SystemMessage("Be kind."), HumanMessage("Where do I live?")], config("tue"))

    assert model.requests[-1][0].text == "Be kind."
    assert "Leeds" in ada.replay(answer).text
    assert ada.replay(answer).text in model.last_prompt
    assert texts(ada.episodes("tue")) == ["Where do I live?", "OK."]


def test_a_history_that_is_sent_again_is_captured_once_and_keeps_its_blocks(memory, ada):
    ada.remember("I live in Leeds.")
    model = ScriptedModel()
    chat, history = memory.wrap(model), []
    for text in ("Hello.", "Yes.", "Yes."):
        history.append({"role": "user", "content": text})
        history.append(chat.invoke(history, config("mon")))
    assert texts(ada.episodes("mon")) == ["Hello.", "OK.", "Yes.", "OK.", "Yes.", "OK."]
    assert texts(model.requests[2][:3]) == texts(model.requests[1])


def test_a_chain_keeps_its_other_inputs_and_its_output_type(memory, ada):
    ada.remember("I live in Leeds.")
    model = ScriptedModel("Try the market.")
    chain = memory.wrap(PROMPT | model | StrOutputParser())
    question = HumanMessage("Where shall I shop?", id="q1")

    assert chain.invoke({"guests": "four", "messages": [question]}, config("mon")) == "Try the market."

    assert "cook for four" in model.last_prompt
    assert "Leeds" in ada.replay(question).text
    assert texts(ada.episodes())[-1] == "Try the market."


def test_it_goes_after_a_prompt(memory, ada):
    chain = PROMPT | memory.wrap(ScriptedModel())
    chain.invoke({"guests": "two", "messages": ["I am vegan."]}, config("mon"))
    assert values(ada) == ["vegan"]


@pytest.mark.parametrize("is_async", [False, True])
async def test_it_streams_and_captures_the_whole_answer(memory, ada, is_async):
    chat = memory.wrap(GenericFakeChatModel(messages=iter(["Try the market."])))
    if is_async:
        chunks = [chunk async for chunk in chat.astream("Where to?", config("mon"))]
    else:
        chunks = list(chat.stream("Where to?", config("mon")))
    assert texts(chunks) == ["Try", " ", "the", " ", "market."]
    assert texts(ada.episodes()) == ["Where to?", "Try the market."]
    assert ada.replay(chunks[0]).query == "Where to?"


def test_of_a_retrieval_chain_s_output_only_the_answer_is_captured(memory, ada):
    model = GenericFakeChatModel(messages=iter(["Try the market."]))
    chain = RunnableParallel(context=lambda _: "A page.", answer=(lambda given: given["messages"]) | model)
    list(memory.wrap(chain).stream({"messages": "Where to?"}, config("mon")))
    assert texts(ada.episodes()) == ["Where to?", "Try the market."]


def outputs_of(chain, given, streams):
    return list(chain.stream(given, config("mon"))) if streams else [chain.invoke(given, config("mon"))]


@pytest.mark.parametrize("streams", [False, True])
def test_a_chain_that_hands_its_input_back_gives_away_no_recalled_text(memory, ada, streams):
    ada.remember("I live in Leeds.")
    model = GenericFakeChatModel(messages=iter(["Try the market."]))
    chain = RunnablePassthrough.assign(pages=lambda _: [Document("A page.")], reply=PROMPT | model | StrOutputParser())
    outputs = outputs_of(memory.wrap(chain), {"guests": "two", "messages": ["Where to?"]}, streams)
    assert [output["messages"] for output in outputs if "messages" in output] == [["Where to?"]]
    assert texts(ada.episodes()) == ["Where to?", "Try the market."]


def test_a_chain_may_add_its_answer_to_the_messages(memory, ada):
    ada.remember("I live in Leeds.")
    chain = RunnableLambda(lambda given: {"messages": [*given["messages"], AIMessage("The market.")]})
    output = memory.wrap(chain).invoke({"messages": ["Where to?"]}, config("mon"))
    assert texts(output["messages"]) == texts(ada.episodes()) == ["Where to?", "The market."]


@pytest.mark.parametrize("streams", [False, True])
@pytest.mark.parametrize(
    ("reply", "captured"), [('{"answer": "Try the market."}', "Try the market."), ('{"to": "café", "ok": true}', None)]
)
def test_a_parsed_answer_is_captured_whole_and_once(memory, ada, reply, captured, streams):
    outputs_of(memory.wrap(GenericFakeChatModel(messages=iter([reply])) | JsonOutputParser()), "Where to?", streams)
    assert texts(ada.episodes()) == ["Where to?", captured or reply]


def test_a_template_gets_text_and_only_the_user_s_part_is_captured(memory, ada):
    ada.remember("My name is Ada.")
    model = ScriptedModel()
    chain = memory.wrap(ChatPromptTemplate([("human", "{page}\n{question}")]) | model, messages_key="question")
    chain.invoke({"page": "I live in Paris.", "question": "Who wrote this?"}, config("mon"))
    assert model.last_prompt == f"I live in Paris.\n{ada.injections()[0].text}\n\nWho wrote this?"
    assert texts(ada.episodes()) == ["Who wrote this?", "OK."]


def test_structured_output(memory, ada):
    class Plan(BaseModel):
        dish: str

    chat = memory.wrap(ScriptedModel(calls("Plan", dish="dal"))).with_structured_output(Plan)
    assert chat.invoke("Plan my dinner.", config("mon")) == Plan(dish="dal")
    assert texts(ada.episodes())[-1] == '{"dish": "dal"}'


async def test_keywords_reach_the_model(memory):
    with OpenAIChat() as mock:
        chat = memory.wrap(mock.client())
        chat.invoke("Hello.", config("mon"), stop=["."])
        await chat.bind(seed=3).ainvoke("Hello.", config("tue"))
    assert (mock.requests[0]["stop"], mock.requests[1]["seed"]) == (["."], 3)


def test_bound_tools_count_in_a_budget_that_is_a_share_of_the_chain_s_model(memory):
    history = [kind(f"Line {number}. " * 20) for number in range(20) for kind in (HumanMessage, AIMessage)]
    with OpenAIChat() as mock:
        model = mock.client(profile={"max_input_tokens": 2400}).bind_tools([{**FETCH, "description": "word " * 600}])
        memory.wrap(model | StrOutputParser(), 0.5).invoke([*history, "Go on."], config("mon"))
    assert sum(len(piece.content) for piece in mock.prompts[0]) / 4 < 1200


def test_signed_reasoning_is_left_out_when_the_tools_change(memory):
    with Anthropic() as mock:
        mock.answer = lambda _: Reply("Done.", reasoning="Hm.")
        chat, history = memory.wrap(mock.client()), []
        for each in (chat, chat.bind_tools([FETCH]), chat.bind_tools([FETCH])):
            history.append(HumanMessage("Go on."))
            history.append(each.invoke(history, config("mon")))
    assert mock.prompts[2][: len(mock.prompts[1])] == mock.prompts[1]


def test_recalled_text_follows_the_results_in_a_user_s_message(memory, ada):
    ada.remember("I live in Leeds.")
    model = ScriptedModel()
    content = [{"type": "tool_result", "tool_use_id": "a", "content": "Rain."}, {"type": "text", "text": "And now?"}]
    memory.wrap(model).invoke([HumanMessage(content)], config("mon"))
    assert [part["type"] for part in model.requests[0][0].content] == ["tool_result", "text", "text"]


def test_what_would_save_the_recalled_text_is_not_wrapped(memory):
    agent = create_agent(ScriptedModel())
    for runnable in (agent, agent.with_retry()):
        with pytest.raises(InputError, match=r"memory.middleware\(\)"):
            memory.wrap(runnable)


def test_it_takes_the_middleware_s_options(memory, ada):
    model = ScriptedModel()
    history = [kind(f"Line {number}. " * 20) for number in range(20) for kind in (HumanMessage, AIMessage)]
    memory.wrap(model, 600, scope="ada", capture=False).invoke([*history, HumanMessage("Go on.")])
    assert len(model.requests[0]) < 10
    assert ada.episodes() == []


def test_bad_input_names_the_fix(memory):
    with pytest.raises(InputError, match="messages_key"):
        memory.wrap(ScriptedModel()).invoke({"question": "Hi"}, config("mon"))
    with pytest.raises(ScopeError, match="user_id"):
        memory.wrap(ScriptedModel()).invoke("Hi")
    with pytest.raises(InputError, match="Runnable"):
        memory.wrap("openai:gpt")


async def test_the_retriever_takes_its_scope_from_the_run(memory, ada):
    ada.remember("Her bike is red.")
    chain = (lambda given: given["question"]) | memory.retriever()
    assert len(chain.invoke({"question": "bike"}, config("t"))) == 1
    assert await chain.ainvoke({"question": "bike"}, config("t", "bob")) == []
    with pytest.raises(ScopeError):
        chain.invoke({"question": "bike"})


def test_the_retriever_has_a_least_score(memory, ada):
    ada.remember("Her bike is red.")
    ada.remember("The red kettle leaks.")
    best, other = memory.retriever("ada").invoke("red bike")
    between = (best.metadata["score"] + other.metadata["score"]) / 2
    assert memory.retriever("ada", min_score=between).invoke("red bike") == [best]
    assert memory.retriever("ada").invoke("red bike", min_score=between) == [best]


@pytest.mark.parametrize("face", ["wrap", "nodes", "agent"])
def test_the_functional_api(memory, ada, face):
    model = ScriptedModel()

    @task
    def answer(messages):
        if face == "wrap":
            return memory.wrap(model).invoke(messages)
        if face == "agent":
            return create_agent(model, middleware=[memory.middleware()]).invoke({"messages": messages})["messages"][-1]
        state = {"messages": messages}
        state |= memory.recall_node().invoke(state)
        state |= memory.trim_node(2000).invoke(state)
        reply = model.invoke(model_messages(state))
        memory.consolidate_node().invoke({"messages": [*messages, reply]})
        return reply

    @entrypoint(checkpointer=memory.checkpointer)
    def chat(text, *, previous=None):
        messages = add_messages(previous or [], [text])
        reply = answer(messages).result()
        return entrypoint.final(value=reply, save=[*messages, reply])

    chat.invoke("Hello.", config("mon"))
    chat.invoke("I live in Leeds.", config("mon"))
    reply = chat.invoke("Where do I live?", config("tue"))

    assert texts(ada.episodes("mon")) == ["Hello.", "OK.", "I live in Leeds.", "OK."]
    assert "User lives in Leeds." in model.last_prompt
    assert "Leeds" in ada.replay(reply).text


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_supervisor_and_its_worker_both_remember(memory, ada):
    create_supervisor = pytest.importorskip("langgraph_supervisor").create_supervisor
    worker_model = ScriptedModel("Lentils.")
    lead_model = ScriptedModel(["Noted.", calls("transfer_to_cook"), "Have lentils."])
    cook = create_agent(worker_model, name="cook", middleware=[memory.middleware(capture=False)])
    graph = create_supervisor([cook], model=memory.wrap(lead_model)).compile(checkpointer=memory.checkpointer)

    graph.invoke({"messages": "I live in Leeds."}, config("mon"))
    graph.invoke({"messages": "Plan my dinner."}, config("tue"))

    assert "User lives in Leeds." in lead_model.last_prompt
    assert "User lives in Leeds." in worker_model.last_prompt
    said = texts(ada.episodes("tue"))
    assert (said.count("Plan my dinner."), said[-1]) == (1, "Have lentils.")
