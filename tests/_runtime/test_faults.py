import asyncio
import random
import stat
import threading
from concurrent.futures import ThreadPoolExecutor

import crashing
import pytest
from helpers import Watched, config, python, say, texts, user
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test
from langchain.agents import create_agent
from langgraph.checkpoint.base import empty_checkpoint

from langmem_plus import InputError, Policy
from langmem_plus.testing import HashEmbeddings, ScriptedModel


@pytest.mark.folder
def test_kill_9_in_each_phase(location):
    chance = random.Random(0)
    acknowledged = [name for phase in crashing.PHASES for name in crashing.kill_once(location, phase, phase, chance)]
    problems, checked = crashing.problems(location, acknowledged)
    assert problems.pop("not_found_by_chroma", 0) <= checked // 100
    assert problems == {}
    assert checked > 3 * crashing.MESSAGES


def test_a_server_that_forks_after_the_memory_was_used(location):
    code = """
        import os, sys, threading, warnings
        from langmem_plus import Memory, Policy
        from langmem_plus.testing import HashEmbeddings
        warnings.simplefilter("ignore", DeprecationWarning)
        chroma = None if "://" in sys.argv[1] else "embedded"
        policy = Policy(exact_search_limit=0)
        memory = Memory(sys.argv[1], embeddings=HashEmbeddings(), chroma=chroma, policy=policy)
        ada = memory.scope("ada")

        def work(name):
            for n in range(8):
                ada.record(f"note {name}x{n}", session=name)
                assert ada.recall(f"{name}x{n}", k=1, kinds=["episode"])[0].passage == f"note {name}x{n}"

        work("first")
        memory.flush()
        busy = threading.Thread(target=work, args=["parent"])
        busy.start()
        for child in range(3):
            if os.fork() == 0:
                threads = [threading.Thread(target=work, args=[f"c{child}t{n}"]) for n in range(3)]
                [thread.start() for thread in threads], [thread.join() for thread in threads]
                memory.flush()
                sys.exit()
        busy.join()
        print([os.wait()[1] for _ in range(3)], len(ada.episodes()))
    """
    done = python(code, location)
    assert done.stdout == "[0, 0, 0] 88\n"
    assert done.stderr == ""


@pytest.mark.folder
def test_a_full_disk_is_a_clear_error_and_it_recovers(location):
    code = """
        import resource, sys
        from langmem_plus import Memory, StorageError
        ada, saved = Memory(sys.argv[1], embeddings=None, chroma=None).scope("ada"), 0
        _, hard = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.setrlimit(resource.RLIMIT_FSIZE, (1_000_000, hard))
        try:
            while True:
                saved += len(ada.record(f"{saved} " * 5000, session="s"))
        except StorageError as error:
            print("space" in str(error), len(ada.episodes()) == saved > 0)
        resource.setrlimit(resource.RLIMIT_FSIZE, (hard, hard))
        print(len(ada.record("Again.", session="s")))
    """
    assert python(code, location).stdout == "True True\n1\n"


async def test_a_hung_embedder_does_not_starve_checkpoints(make):
    embeddings, release = Watched(), threading.Event()
    memory = make(embeddings=embeddings, policy=Policy(embedder_timeout=60))
    memory.scope("ada").remember("Hello.")
    embeddings.trouble = lambda _: release.wait()
    stuck = [asyncio.ensure_future(memory.scope("ada").arecall("x")) for _ in range(40)]
    await asyncio.sleep(0)
    saved = await asyncio.wait_for(memory.checkpointer.aput(config("t"), empty_checkpoint(), {}, {}), 20)
    assert not any(call.done() for call in stuck)
    release.set()
    await asyncio.gather(*stuck)
    assert memory.checkpointer.get(saved)


def test_many_threads_on_one_scope(make):
    memories = [make(), make()]

    def work(number):
        ada = memories[number % 2].scope("ada")
        say(ada, f"I love thing{number}.")
        return f"User loves thing{number}." in texts(ada.recall(f"thing{number}"))

    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(work, range(48)))


@pytest.mark.folder
def test_files_are_the_owner_s_alone(make, location):
    memory = make(chroma="embedded")
    memory.scope("ada").remember("Hello.")
    memory.flush()
    assert [path.name for path in (location, *location.rglob("*")) if stat.S_IMODE(path.stat().st_mode) & 0o077] == []


def test_past_the_limits_there_is_a_refusal_that_names_them(ada):
    nested = {}
    for _ in range(100):
        nested = {"x": nested}
    with pytest.raises(InputError, match="max_message_chars"):
        ada.record([user("Fine."), user("x" * 2_000_001)], session="s")
    with pytest.raises(InputError, match="max_query_chars"):
        ada.recall("x" * 100_001)
    with pytest.raises(InputError, match="max_nesting"):
        ada.record_action("deep", session="s", success=True, arguments=nested)
    assert ada.episodes() == []


LABELS = [
    ("a",),
    ("A",),
    ("a", "b"),
    ("a.b",),
    ("a%2Eb",),
    ("a_b",),
    ('a","b',),
    ("a\0",),
    ("á",),
    ("a\u0301",),
    ("%",),
]


def test_no_read_by_any_face_crosses_a_scope_or_returns_what_was_forgotten(fresh):
    scopes = st.sampled_from(LABELS[:3]) | st.sampled_from(LABELS)

    class Machine(RuleBasedStateMachine):
        def __init__(self):
            super().__init__()
            self.memory, self.words, self.owners = fresh(embeddings=HashEmbeddings(32)), [], {}

        def teardown(self):
            self.memory.close()

        @rule(labels=scopes, how=st.sampled_from(["remember", "record", "agent", "store"]))
        def tell(self, labels, how):
            word, scope = f"canary{len(self.words)}x", self.memory.scope(*labels)
            self.words.append(word)
            self.owners[word] = labels, how
            if how == "remember":
                scope.remember(f"I love {word}.")
            elif how == "store":
                self.memory.store.put(scope.namespace, word, {"content": f"I love {word}."})
            elif how == "record":
                say(scope, f"I love {word}.", session=len(self.words) - 1)
            else:
                middleware = [self.memory.middleware(scope=labels)]
                agent = create_agent(ScriptedModel(), middleware=middleware, checkpointer=self.memory.checkpointer)
                agent.invoke({"messages": f"I love {word}."}, config(len(self.words) - 1))

        @rule(data=st.data(), how=st.sampled_from(["fact", "session", "erase"]))
        def forget(self, data, how):
            if self.owners:
                word = data.draw(st.sampled_from(sorted(self.owners)))
                labels, told = self.owners.pop(word)
                scope = self.memory.scope(*labels)
                if how == "erase":
                    scope.erase(purge=False)
                    self.owners = {word: owner for word, owner in self.owners.items() if owner[0] != labels}
                elif how == "session" and told in ("record", "agent"):
                    scope.forget_session(self.words.index(word))
                else:
                    scope.forget(next(fact.id for fact in scope.facts() if fact.value == word))

        @invariant()
        def each_scope_sees_exactly_its_own(self):
            memory, query = self.memory, "love " + " ".join(self.words)
            for labels in {*LABELS[:3], *(owner for owner, _ in self.owners.values())}:
                scope = memory.scope(*labels)
                reads = [scope.facts(), scope.episodes(), scope.summaries(), scope.injections(), scope.events()]
                reads += [scope.recall(query, k=50), scope.context(query), memory.retriever(scope).invoke(query)]
                reads += [memory.store.search(scope.namespace), memory.tools(scope=labels)[0].invoke({"query": query})]
                own = {word for word, (owner, _) in self.owners.items() if owner == labels}
                assert {word for word in self.words if word in repr(reads)} == own
            threads = repr(list(memory.checkpointer.list(None)))
            assert {word for word in self.words if word in threads} <= set(self.owners)

    options = settings(
        max_examples=10,
        stateful_step_count=12,
        derandomize=True,
        deadline=None,
        database=None,
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(Machine, settings=options)
