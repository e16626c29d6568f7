"""A damaged checkpoint gives a StorageError with none of its content, and holds up no other thread."""

import traceback

import ormsgpack
import pytest
from helpers import config
from langchain.agents import create_agent
from langchain_core.messages import HumanMessage

from langmem_plus import Policy, StorageError
from langmem_plus.testing import ScriptedModel

SECRET = "zyxwort"
DAMAGE = {
    "no fields": ("checkpoints", "body", ormsgpack.packb({SECRET: 1})),
    "no dict": ("checkpoints", "body", ormsgpack.packb([SECRET])),
    "versions": ("checkpoints", "body", ormsgpack.packb({"id": "1", "channel_values": {}, "channel_versions": SECRET})),
    "metadata": ("checkpoints", "meta", ormsgpack.packb(SECRET)),
    "no JSON": ("channel_values", "refs", SECRET),
    "no ranges": ("channel_values", "refs", f'[["{SECRET}"]]'),
    "endless": ("channel_values", "refs", "[[0, 99999999999]]"),
}


def damaged_memory(make, damage, **options):
    """The thread "bad" is damaged, and "good" and an earlier "copy" of "bad" are whole."""
    memory = make(worker=False, **options)
    agent = create_agent(ScriptedModel(), middleware=[memory.middleware()], checkpointer=memory.checkpointer)
    for thread in ("bad", "good"):
        agent.invoke({"messages": "I live in Quuxton."}, config(thread))
    memory.checkpointer.copy_thread("bad", "copy")
    table, column, value = damage
    with memory._location.threads.write() as tx:
        tx.run(f"UPDATE {table} SET {column} = ? WHERE thread = (SELECT id FROM threads WHERE name = 'bad')", value)
    return memory


def assert_refused(call, *arguments):
    with pytest.raises(StorageError, match="damaged") as raised:
        call(*arguments)
    assert SECRET not in "".join(traceback.format_exception(raised.value))


@pytest.mark.parametrize("kind", DAMAGE)
def test_a_deletion_names_the_thread_and_goes_on_with_the_others(make, kind):
    memory = damaged_memory(make, DAMAGE[kind])
    assert_refused(memory.checkpointer.prune, ["bad"])
    ada = memory.scope("ada")
    assert "threads: 'bad'." in repr(ada.forget(ada.facts()[0].id).unreached).replace("\\", "")
    assert "Quuxton" not in repr(list(memory.checkpointer.list(config("good"))))
    memory.checkpointer.delete_thread("bad")
    memory.flush()


@pytest.mark.parametrize("thread", ["good", "copy"])
def test_a_deletion_that_waits_for_a_damaged_thread_is_not_done_again_in_the_others(make, thread):
    memory = damaged_memory(make, DAMAGE["no fields"])
    assert "'bad'" in repr(memory.scope("ada").forget_source("crm").unreached)
    agent = create_agent(ScriptedModel(), checkpointer=memory.checkpointer)
    agent.invoke({"messages": [HumanMessage("A new lead.", name="crm")]}, config(thread))
    for _ in range(2):
        assert not memory._use_cases.deletion.purger.purge()
    assert agent.get_state(config(thread)).values["messages"][-2].text == "A new lead."


def test_retention_goes_on_with_the_others_and_an_erasure_takes_both(make):
    memory = damaged_memory(make, DAMAGE["no fields"], policy=Policy(max_checkpoints=1))
    memory.maintain()
    assert len(list(memory.checkpointer.list(config("good")))) == 1
    assert memory.scope("ada").erase().removed["threads"] == 3


@pytest.mark.parametrize(
    "damage",
    [
        *(damage for damage in DAMAGE.values() if damage[0] == "checkpoints"),
        ("channel_values", "body", ormsgpack.packb({"\0messages": [SECRET]})),
    ],
)
def test_a_read_is_refused(make, damage):
    assert_refused(damaged_memory(make, damage).checkpointer.get_tuple, config("bad"))
