"""Random threads through each real client: no request is refused, and forgotten text is never sent again.

To search further than the suite does, set LANGMEM_PLUS_SEEDS to the number of threads for each client and face.
"""

import json
import os
import random
from dataclasses import dataclass

import pytest
from helpers import config
from langchain.agents import create_agent
from langchain_anthropic.middleware import AnthropicPromptCachingMiddleware
from langchain_core.tools import StructuredTool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from providers.mocks import MOCKS, Anthropic, Bedrock, Call, Gemini, Reply

from langmem_plus import MemoryState, Policy, model_messages

SEEDS = int(os.environ.get("LANGMEM_PLUS_SEEDS", "1"))
SYSTEM = "Be kind."
THINGS = ["violin", "passport", "telescope", "kayak", "ladder", "camera", "toolbox", "sextant"]
CITIES = ["Oslo", "Lisbon", "Nairobi", "Osaka", "Quito", "Tallinn", "Hanoi", "Perth"]


@dataclass(frozen=True, kw_only=True)
class Setup:
    max_tokens: int | None = None
    max_turns: int | None = None
    max_carried_tokens: int = 16_000
    trim_state: bool = False
    our_checkpointer: bool = True
    output_version: str = "v0"

    @classmethod
    def random(cls, chance):
        bound = chance.choice(
            [{"max_tokens": 700}, {"max_tokens": 1200}, {"max_turns": 3}, {"max_carried_tokens": 250}]
        )
        return cls(
            **bound,
            trim_state="max_carried_tokens" not in bound and chance.random() < 0.3,
            our_checkpointer=chance.random() < 0.6,
            output_version=chance.choice(["v0", "v1"]),
        )


def with_middleware(memory, model, tool, setup, checkpointer):
    middleware = memory.middleware(setup.max_tokens, max_turns=setup.max_turns, trim_state=setup.trim_state)
    caching = AnthropicPromptCachingMiddleware(unsupported_model_behavior="ignore")
    return create_agent(
        model, [tool], system_prompt=SYSTEM, middleware=[middleware, caching], checkpointer=checkpointer
    )


def with_nodes(memory, model, tool, setup, checkpointer):
    bound = model.bind_tools([tool])
    graph = StateGraph(MemoryState)
    graph.add_node("recall", memory.recall_node())
    graph.add_node("respond", lambda state: {"messages": bound.invoke(model_messages(state, SYSTEM))})
    graph.add_node("tools", ToolNode([tool]))
    graph.add_node("consolidate", memory.consolidate_node())
    graph.add_edge(START, "recall")
    graph.add_conditional_edges("respond", tools_condition, {"tools": "tools", "__end__": "consolidate"})
    if setup.max_tokens or setup.max_turns:
        graph.add_node("trim", memory.trim_node(setup.max_tokens, max_turns=setup.max_turns, reserve=100))
        graph.add_edge("recall", "trim").add_edge("tools", "trim").add_edge("trim", "respond")
    else:
        graph.add_edge("recall", "respond").add_edge("tools", "recall")
    return graph.compile(checkpointer)


class Thread:
    """A user, their thread and what is known of them. Each public method is something that may happen next."""

    def __init__(self, make, mock, face, setup, chance):
        self._make, self._mock, self._face, self._setup, self._chance = make, mock, face, setup, chance
        self._model = mock.client(output_version=setup.output_version)
        self._other_checkpointer = InMemorySaver()
        self._open()
        self._place = config("t")  # Where the next turn goes on from.
        self._earlier_places = []
        self._cities = chance.sample(CITIES, len(CITIES))
        self._facts = {}  # By thing: the id of the fact about it, and a word that nothing else holds.
        self._forgotten = {}  # By such a word: how many requests had been sent when it was forgotten.
        self._words = (f"vault{number}q" for number in range(1000))
        self._ada.remember("My name is Ada.")
        for thing in THINGS:
            self._store(thing)

    def ask(self, *steps):
        thing = self._chance.choice(THINGS)
        _, word = self._facts[thing]
        first_request = len(self._mock.prompts)
        self._turn(f"Where is the {thing} kept?", *steps)
        assert word in str(self._mock.prompts[first_request])

    def use_tools(self):
        self.ask(*(self._calling("manual", "map") for _ in range(self._chance.randint(1, 2))))

    def use_tools_at_length(self):
        self.ask(*(self._calling("manual", "map") for _ in range(3)))

    def chat(self):
        self._turn("Thanks!")

    def correct(self):
        self._turn(f"Actually, I live in {self._cities.pop()} now.")

    def update(self):
        """A pinned fact changes the brief from outside the thread."""
        self._ada.remember(f"My door code is {next(self._words)}.", pinned=True)
        self.chat()

    def forget(self):
        self._forget_something_shown()
        self.ask()

    def forget_in_a_tool_loop(self):
        self.ask(self._calling("map"), self._calling("shredder"), self._calling("map"))

    def forget_what_was_said(self):
        """Only our checkpointer can blank a thread's own messages, so with another this is said in a second thread."""
        word = next(self._words)
        said = f"Remember that my locker is {word}."
        if self._setup.our_checkpointer:
            self._turn(said)
        else:
            self._ada.record(said, session=word)
        self._turn("Which is my locker?")
        [fact] = [fact for fact in self._ada.facts() if word in fact.text]
        self._forget(fact.id, word)
        self._turn("Which is my locker?")

    def fork(self):
        self._place = self._chance.choice(self._earlier_places)
        self.ask()

    def restart(self):
        self._memory.close()
        self._open()
        self.ask()

    def _open(self):
        self._memory = self._make(policy=Policy(max_carried_tokens=self._setup.max_carried_tokens), worker=False)
        self._ada = self._memory.scope("ada")
        checkpointer = self._memory.checkpointer if self._setup.our_checkpointer else self._other_checkpointer
        tool = StructuredTool.from_function(self._fetch, name="fetch", description="Fetch something.")
        self._graph = self._face(self._memory, self._model, tool, self._setup, checkpointer)

    def _fetch(self, what: str) -> str:
        if what == "shredder":
            self._forget_something_shown()
        return "data " * (300 if what == "manual" else 5)

    def _calling(self, *whats):
        return Reply(reasoning="I should look.", calls=[Call("fetch", {"what": what}) for what in whats])

    def _store(self, thing):
        word = next(self._words)
        self._facts[thing] = self._ada.remember(f"The {thing} is kept in {word}.").id, word

    def _forget_something_shown(self):
        shown = str(self._mock.prompts[-1])
        thing = self._chance.choice([thing for thing in THINGS if self._facts[thing][1] in shown] or THINGS)
        self._forget(*self._facts[thing])
        self._store(thing)

    def _forget(self, record_id, word):
        self._ada.forget(record_id)
        self._forgotten[word] = len(self._mock.requests)

    def _turn(self, text, *steps):
        self._mock.script(*steps, Reply("Here you are.", reasoning=self._chance.choice(["Now I know.", "Hm.", ""])))
        self._graph.invoke({"messages": text}, self._place)
        saved = self._graph.get_state(config("t")).config["configurable"]
        self._earlier_places.append({"configurable": config("t")["configurable"] | saved})
        self._place = config("t")
        assert self._mock.refused == []
        for word, sent_before in self._forgotten.items():
            assert word not in json.dumps(self._mock.requests[sent_before:])


HARMLESS = [Thread.ask, Thread.use_tools, Thread.chat, Thread.correct, Thread.update, Thread.restart]
BREAKING = [
    Thread.use_tools_at_length,
    Thread.forget,
    Thread.forget_in_a_tool_loop,
    Thread.forget_what_was_said,
    Thread.fork,
]

each_face = pytest.mark.parametrize("face", [with_middleware, with_nodes])
each_seed = pytest.mark.parametrize("seed", range(SEEDS))
each_provider = pytest.mark.parametrize("provider", MOCKS)


def live(thread, events, chance):
    """Every event happens once and some twice, in any order."""
    thread.ask()
    events = [*events, *chance.sample(events, 2)]
    chance.shuffle(events)
    for event in events:
        print(event.__name__)
        event(thread)


@each_seed
@each_face
@each_provider
def test_no_request_is_refused_and_nothing_forgotten_is_sent(make, provider, face, seed):
    chance = random.Random(f"{provider.__name__} {face.__name__} {seed}")
    setup = Setup.random(chance)
    print(setup)
    with provider() as mock:
        live(Thread(make, mock, face, setup, chance), HARMLESS + BREAKING, chance)


@each_seed
@each_face
@each_provider
def test_while_there_is_room_each_prompt_begins_with_the_last(make, provider, face, seed):
    chance = random.Random(f"{provider.__name__} {face.__name__} {seed}")
    setup = Setup(max_tokens=chance.choice([None, 50_000]), our_checkpointer=chance.random() < 0.5)
    print(setup)
    with provider() as mock:
        live(Thread(make, mock, face, setup, chance), HARMLESS, chance)
    for earlier, later in zip(mock.prompts, mock.prompts[1:], strict=False):
        assert later[: len(earlier)] == earlier


@each_face
def test_what_is_forgotten_during_a_tool_loop_leaves_its_next_request(make, face):
    with Anthropic() as mock:
        Thread(make, mock, face, Setup(max_tokens=50_000), random.Random(0)).forget_in_a_tool_loop()
    before, after = mock.prompts[1:3]
    assert "thinking" in str(before)
    assert "thinking" not in str(after)


@each_face
@pytest.mark.parametrize("provider", [Bedrock, Gemini])
def test_a_window_cut_in_a_tool_loop_is_accepted_after_its_summary_is_forgotten(make, provider, face):
    with provider() as mock:
        thread = Thread(make, mock, face, Setup(max_tokens=1200, trim_state=True), random.Random(0))
        thread.use_tools_at_length()
        thread.forget_what_was_said()
