"""The default embedder starts on a turn's query early. The model is given the same as if it had not."""

from datetime import timedelta

import pytest
from helpers import config, say
from langchain.agents import create_agent

from langmem_plus import LocalEmbeddings, Memory
from langmem_plus.testing import ScriptedModel

QUESTION = "When does the boat to Norway depart?"


@pytest.fixture
def local(tmp_path, minilm, clock):
    with Memory(tmp_path, chroma=None, worker=False, clock=clock) as memory:
        say(memory.scope("ada"), "The ferry to Oslo leaves at nine.", session="old")
        memory.flush()
        yield memory


def given(memory, question):
    model = ScriptedModel()
    create_agent(model, middleware=[memory.middleware()]).invoke({"messages": question}, config("new"))
    return model.last_prompt


def test_the_query_is_embedded_once(local, monkeypatch):
    embedded, vector = [], LocalEmbeddings._vector
    monkeypatch.setattr(LocalEmbeddings, "_vector", lambda self, text: embedded.append(text) or vector(self, text))
    assert "leaves at nine" in given(local, QUESTION)
    assert embedded.count(QUESTION) == 1


def test_yesterday_is_still_read_in_the_users_zone(local, clock):
    ada = local.scope("ada")
    ada.remember("The user's time zone is Pacific/Kiritimati.", attribute="timezone", value="Pacific/Kiritimati")
    morning = clock().replace(hour=9, minute=0) + timedelta(days=10)  # It is 23:00 for the user.
    clock.now = morning
    say(ada, "The plumber fixed the boiler.", session="evening")
    local.flush()
    clock.advance(hours=2)
    assert "fixed the boiler" in given(local, "What did we talk about yesterday?")
