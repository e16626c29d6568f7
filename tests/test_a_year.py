"""A year of a coding agent on two projects, with no extraction model: each thing reaches the right project only."""

import itertools

import pytest
from helpers import calls
from langchain.agents import create_agent
from langchain_core.tools import tool

from langmem_plus.testing import ScriptedModel

WORKING_COMMAND = "PYTHONPATH=src pytest"
CHORES = ["Rename the helper in utils.", "Tidy the imports.", "Add a docstring to the parser.", "Bump the version."]


@tool
def shell(command: str) -> str:
    """Run a command."""
    if command == "pytest":
        return "ModuleNotFoundError: No module named 'apollo'\nexit code 2"
    return "12 passed\nexit code 0"


class Coder:
    def __init__(self, memory):
        self.memory = memory
        self.threads = itertools.count()

    def session(self, project, *turns, replies=("Done.",)):
        """Runs a new thread, and returns all that the model was given for its last turn."""
        model = ScriptedModel(list(replies))
        middleware = self.memory.middleware(scope_from=("user_id", "project"), personal="user_id")
        agent = create_agent(model, [shell], middleware=[middleware], checkpointer=self.memory.checkpointer)
        config = {"configurable": {"thread_id": f"t{next(self.threads)}", "user_id": "ada", "project": project}}
        for text in turns:
            agent.invoke({"messages": text}, config)
        return model.last_prompt


@pytest.fixture
def memory(make, minilm):
    return make(embeddings=minilm)


def test_a_year_on_two_projects(memory, clock):
    coder = Coder(memory)

    def work(months):
        for month in range(months):
            clock.advance(days=30)
            for project in ("apollo", "borealis"):
                coder.session(project, CHORES[month % len(CHORES)])
            memory.flush()
            memory.maintain()

    proposal = "I suggest we use Postgres for the database, because it has row locks."
    coder.session("apollo", "I prefer short answers.")
    coder.session("apollo", "Where should orders be kept?", "OK, let's go with that.", replies=[proposal, "Done."])
    attempts = [calls("shell", command="pytest"), calls("shell", command=WORKING_COMMAND), "They pass."]
    coder.session("apollo", "Run the tests.", replies=attempts)
    memory.flush()
    apollo = memory.scope("ada", "apollo")
    [lesson] = apollo.pending()
    apollo.approve(lesson.id)

    work(months=6)
    question = "Which database should the new table go in?"
    assert "Decided: Postgres for the database, because it has row locks." in coder.session("apollo", question)
    assert "Postgres" not in coder.session("borealis", question)

    coder.session("apollo", "Let's use SQLite for the database, since we ship one file.")
    work(months=6)

    given = coder.session("apollo", question)
    assert "Decided: SQLite for the database, since we ship one file." in given
    assert "Postgres" not in given
    assert "SQLite" not in coder.session("borealis", question)
    assert WORKING_COMMAND in coder.session("apollo", "Please run the tests.")
    assert WORKING_COMMAND not in coder.session("borealis", "Please run the tests.")
    for project in ("apollo", "borealis", "a new one"):
        assert "prefers short answers" in coder.session(project, "Explain this stack trace.")
