"""What a release stored, and the names that it exported, are promises. Add a fixture per format; never change one."""

import re
import shutil
from pathlib import Path

import pytest
from helpers import config, texts, values
from langchain.agents import create_agent

import langmem_plus
from langmem_plus import Memory, Policy, Scope
from langmem_plus._cli import app
from langmem_plus.testing import HashEmbeddings, ScriptedModel

FIXTURES = Path(__file__).parents[1] / "fixtures"
DOCS = Path(__file__).parents[2] / "docs"


@pytest.mark.parametrize("source", sorted(FIXTURES.glob("format-*")), ids=lambda path: path.name)
def test_what_an_earlier_release_stored_opens_whole(source, tmp_path, clock):
    if source.is_dir():
        shutil.copytree(source, tmp_path, dirs_exist_ok=True)
    with Memory(tmp_path, embeddings=HashEmbeddings(), chroma=None, clock=clock, strict=True) as memory:
        if source.is_file():
            memory.restore(source)
        ada = memory.scope("ada")
        [city] = ada.facts(attribute="location")
        assert [each.value for each in ada.history(city.id)] == ["Paris", "Rome"]
        assert ada.why(city.id).evidence[0].message.text == "I moved to Rome."
        [hit] = ada.recall("canoe", k=1)
        assert (hit.passage, hit.parts["semantic"] > 1, hit.parts["keyword"] > 0) == ("Owns a canoe.", True, True)
        assert memory.store.get(ada.namespace, "k").value == {"content": "Owns a canoe."}
        assert "Paris" in ada.injections("b")[0].text
        agent = create_agent(ScriptedModel(), middleware=[memory.middleware()], checkpointer=memory.checkpointer)
        thread = agent.invoke({"messages": "I live in Oslo."}, config("a"))["messages"]
        assert texts(thread) == ["I live in Paris. I love jazz.", "OK.", "I live in Oslo.", "OK."]
        assert values(ada, attribute="location") == ["Oslo"]


def documented(page):
    return set(re.findall(r"`(\w+)", (DOCS / page).read_text()))


def test_the_public_surface_is_exactly_what_the_docs_name():
    members = {name for owner in (Memory, Scope) for name in dir(owner) if not name.startswith("_")}
    twins = {f"a{name}" for name in re.findall(r"`(\w+)\([^`]*`†", (DOCS / "api.md").read_text())}
    assert twins <= members
    assert ({*langmem_plus.__all__, *members} - twins) - documented("api.md") - {"Memory", "Scope"} == set()
    assert set(Policy.model_fields) - documented("policy.md") == set()
    assert {command.name for command in app.registered_commands} - documented("cli.md") == set()
