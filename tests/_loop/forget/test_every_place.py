"""Whatever is told, asked and forgotten, in any order: a forgotten word is in no place, and the others are known."""

import re
from string import ascii_lowercase

import pytest
from helpers import calls, config, say, user
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule, run_state_machine_as_test
from langchain.agents import create_agent
from langchain_core.messages import AIMessage, ToolMessage
from langgraph.graph import START, StateGraph

from langmem_plus import MemoryState, Policy, model_messages
from langmem_plus._db.places import PLACES
from langmem_plus.testing import HashEmbeddings, ScriptedModel

CANARY = re.compile(r"canary[a-z]x", re.IGNORECASE)
WAYS = ("remember", "record", "agent", "nodes", "store", "personal", "entity", "lesson")


def words_in(value):
    return {word.lower() for word in CANARY.findall(repr(value))}


def words_by_place(memory):
    """The canaries in each column that is declared to hold text, read from the tables themselves."""
    databases = {"memory": memory._use_cases.deletion.db, "threads": memory._location.threads}
    found = {}
    for place in PLACES:
        for column in place.text_columns:
            with databases[place.part].read() as tx:
                found[place.table, column] = words_in(tx.column(f"SELECT {column} FROM {place.table}"))
    return found


def parrot(messages):
    """A model that repeats all that it was given, in a sentence for each word."""
    return AIMessage(" ".join(["I see.", *(f"You told me of {word}." for word in sorted(words_in(messages)))]))


class Machine(RuleBasedStateMachine):
    def __init__(self, memory):
        super().__init__()
        self.memory, self.ada = memory, memory.scope("ada")
        self.told = 0
        self.known = {}  # How each word that has not been forgotten was told.

    def teardown(self):
        self.memory.close()

    def run_agent(self, text, thread, labels=None, **options):
        middleware = [self.memory.middleware(metadata=labels, max_turns=2, **options)]
        agent = create_agent(ScriptedModel(parrot), middleware=middleware, checkpointer=self.memory.checkpointer)
        agent.invoke({"messages": text}, config(thread) | {"metadata": labels or {}})

    def run_nodes(self, text, thread):
        nodes = [
            ("recall", self.memory.recall_node()),
            ("respond", lambda state: {"messages": parrot(model_messages(state))}),
            ("consolidate", self.memory.consolidate_node()),
        ]
        graph = StateGraph(MemoryState).add_sequence(nodes).add_edge(START, "recall")
        graph.compile(self.memory.checkpointer).invoke({"messages": [user(text)]}, config(thread))

    def learn_lesson(self, word, session):
        steps = [user("Run the tests")]
        for command, output in [("pytest", f"E   ImportError: {word}\nexit code: 2"), (f"{word}=1 pytest", "3 passed")]:
            call = calls("shell", command=command)
            steps += [call, ToolMessage(output, tool_call_id=call.tool_calls[0]["id"])]
        self.ada.record(steps, session=session)

    @rule(how=st.sampled_from(WAYS))
    def tell(self, how):
        word, session = f"canary{ascii_lowercase[self.told]}x", f"s{self.told}"
        text, labels = f"I love {word}. The ferry leaves at nine.", {"title": f"On {word}"}
        self.told += 1
        self.known[word] = how, session
        ways = {
            "remember": lambda: self.ada.remember(f"I love {word}.", pinned=True, metadata=labels),
            "record": lambda: say(self.ada, text, session=session, metadata=labels),
            "agent": lambda: self.run_agent(text, session, labels),
            "nodes": lambda: self.run_nodes(text, session),
            "store": lambda: self.memory.store.put(self.ada.namespace, session, {"content": f"I love {word}."}),
            "personal": lambda: self.run_agent(text, session, labels, scope="project", personal="user_id"),
            "entity": lambda: say(self.ada, f"My colleague {word.title()} lives in Oslo.", session=session),
            "lesson": lambda: self.learn_lesson(word, session),
        }
        ways[how]()
        self.memory.flush()

    @rule(face=st.sampled_from(["agent", "nodes", "project"]))
    def ask(self, face):
        """Each face keeps to one thread, which carries its earlier blocks along."""
        if face == "nodes":
            self.run_nodes("What do I love?", face)
        elif face == "project":
            self.run_agent("What do I love?", face, scope="project", personal="user_id")
        else:
            self.run_agent("What do I love?", face)

    @precondition(lambda self: self.known)
    @rule(data=st.data(), exchange=st.booleans())
    def forget(self, data, exchange):
        word = data.draw(st.sampled_from(sorted(self.known)))
        how, session = self.known.pop(word)
        if how == "lesson":
            self.ada.forget_session(session)
            return
        candidates = self.ada.entities() if how == "entity" else self.ada.facts()
        target = next(each for each in candidates if word in words_in(each))
        before = words_by_place(self.memory)
        preview = self.ada.forget(target.id, dry_run=True, exchange=exchange)
        assert words_by_place(self.memory) == before
        receipt = self.ada.forget(target.id, exchange=exchange)
        assert [record.id for record in receipt.records] == [record.id for record in preview.records]
        assert receipt.passages == preview.passages

    @precondition(lambda self: len(self.known) > 3)
    @rule()
    def erase(self):
        for name in ("ada", "project"):
            self.memory.scope(name).erase(purge=False)
        self.known.clear()

    @invariant()
    def no_place_holds_a_forgotten_word(self):
        for place, words in words_by_place(self.memory).items():
            assert words <= set(self.known), place

    @invariant()
    def every_other_word_is_known(self):
        assert words_in([self.ada.facts(), self.ada.lessons()]) == set(self.known)


def new_machine(fresh):
    return Machine(fresh(embeddings=HashEmbeddings(32), policy=Policy(lessons="auto"), worker=False, strict=True))


@pytest.mark.parametrize("how", WAYS)
def test_each_way_in_is_undone_by_an_erasure(fresh, how):
    machine = new_machine(fresh)
    machine.tell(how)
    machine.ask("agent")
    machine.every_other_word_is_known()
    machine.erase()
    machine.no_place_holds_a_forgotten_word()
    machine.teardown()


def test_any_sequence_of_telling_asking_and_forgetting(fresh):
    options = settings(
        max_examples=6,
        stateful_step_count=12,
        derandomize=True,
        deadline=None,
        database=None,
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(lambda: new_machine(fresh), settings=options)
