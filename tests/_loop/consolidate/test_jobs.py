import signal
import subprocess
import sys
import threading

import pytest
from helpers import assistant, config, eventually, extracting, extraction, fail, say, values
from langchain.agents import create_agent
from langgraph.checkpoint.memory import InMemorySaver

from langmem_plus import JobError, Policy
from langmem_plus._db import jobs
from langmem_plus._loop.consolidate.session import Consolidator
from langmem_plus.testing import ScriptedModel

OSLO = {"quote": "I live in Oslo", "attribute": "city", "value": "Oslo", "text": "The user lives in Oslo."}


@pytest.mark.parametrize("trigger", ["idle", "another session"])
def test_the_worker_consolidates_with_no_flush(make, trigger):
    ada = make(model=extracting(OSLO), policy=Policy(idle_after=0.05 if trigger == "idle" else 3600)).scope("ada")
    say(ada, "I live in Oslo.")
    if trigger != "idle":
        say(ada, "Hello.")
    assert eventually(lambda: values(ada)) == ["Oslo"]


@pytest.mark.parametrize(
    "trouble", [RuntimeError("429 rate limit"), "Sure! Here you go.", '{"facts": [{"quote": "I li', "hang"]
)
def test_a_failure_shows_loses_nothing_and_blocks_no_other_job(make, caplog, trouble):
    release, broken = threading.Event(), [True]

    def reply(request):
        if broken and "first" in request[-1].text:
            if isinstance(trouble, Exception):
                raise trouble
            return str(release.wait()) if trouble == "hang" else trouble
        return extraction(OSLO)

    memory = make(model=ScriptedModel(reply), policy=Policy(model_timeout=0.5))
    ada, bob = memory.scope("ada"), memory.scope("bob")
    say(ada, "I live in Oslo, said first.", session="mon")
    say(bob, "I live in Oslo.")
    with pytest.raises(JobError, match=r"Job \d+ \(scope \('ada',\), thread 'mon'\)"):
        memory.flush()
    release.set()
    assert values(ada) == []
    assert values(bob) == ["Oslo"]
    assert [(job.session, job.attempts, job.gave_up) for job in ada.stats().failed_jobs] == [("mon", 1, False)]
    assert "'mon'" in caplog.text
    assert "Oslo" not in caplog.text
    broken.clear()
    memory.flush()
    assert [len(fact.message_ids) for fact in ada.facts()] == [1]
    assert ada.stats().failed_jobs == []


def test_a_job_that_has_used_up_its_attempts_is_still_retried(make, monkeypatch):
    policy = Policy(idle_after=0, retry_delay=0.005, max_retry_delay=0.02, max_attempts=2)
    ada = make(model=extracting(OSLO), policy=policy).scope("ada")
    with monkeypatch.context() as broken:
        broken.setattr(Consolidator, "consolidate_next", fail)
        say(ada, "I live in Oslo.")
        eventually(lambda: any(job.gave_up for job in ada.stats().failed_jobs))
    assert eventually(lambda: values(ada)) == ["Oslo"]


def test_a_job_that_has_used_up_its_attempts_is_retried_on_opening(make, monkeypatch):
    policy = Policy(max_retry_delay=3600, retry_delay=3600, max_attempts=1)
    with monkeypatch.context() as broken, make(model=extracting(OSLO), policy=policy, worker=False) as memory:
        broken.setattr(Consolidator, "consolidate_next", fail)
        say(memory.scope("ada"), "I live in Oslo.")
        with pytest.raises(JobError, match="failed on attempt 1"):
            memory.flush()
    ada = make(model=extracting(OSLO), policy=policy).scope("ada")
    assert eventually(lambda: values(ada)) == ["Oslo"]


def test_a_correction_goes_ahead_of_a_backlog(make):
    policy = Policy(idle_after=0, concurrent_jobs=1)
    with make(model=extracting(), policy=policy, worker=False) as memory:
        for number in range(5):
            say(memory.scope(number), "Hello.")
        say(memory.scope("ada"), "Actually, I moved to Porto.")
    model = extracting()
    make(model=model, policy=policy)
    assert "Porto" in eventually(lambda: model.requests)[0][-1].text


@pytest.mark.parametrize("at_once", [1, 6])
@pytest.mark.parametrize("by", ["worker", "flush"])
def test_as_many_jobs_run_at_once_as_the_policy_says(make, by, at_once):
    together, callers = threading.Barrier(at_once, timeout=20), set()

    def reply(_):
        together.wait()
        with observer._use_cases.direct_writes.db.read() as tx:
            callers.update(job.owner for job in jobs.everything(tx) if job.owner)
        return extraction()

    policy = Policy(idle_after=0, concurrent_jobs=at_once)
    observer = make(model=extracting(), policy=policy, worker=False)
    scopes = [observer.scope(number) for number in range(12)]
    for scope in scopes:
        say(scope, "Hello.")
    memory = make(model=ScriptedModel(reply), policy=policy, worker=by == "worker")
    if by == "flush":
        memory.flush()
    eventually(lambda: all(scope.summaries() for scope in scopes))
    assert len(callers) == at_once


def test_a_flush_reads_a_scope_s_session_against_the_facts_of_the_one_before(make):
    model = extracting(OSLO)
    memory = make(model=model, worker=False)
    say(memory.scope("ada"), "I live in Oslo.")
    say(memory.scope("ada"), "I like it where I live.")
    memory.flush()
    assert "Oslo" in model.requests[1][-1].text


def test_a_process_without_the_model_leaves_the_job_queued(make):
    with make(model=extracting(OSLO)) as memory:
        say(memory.scope("ada"), "I live in Oslo.")
    plain = make()
    plain.flush()
    assert plain.scope("ada").facts() == []
    assert plain.scope("ada").stats().pending_jobs == 1


def test_a_job_whose_process_was_killed_is_taken_over_at_once(make, location):
    code = """if 1:
        import os, sys
        from langmem_plus import Memory
        from langmem_plus.testing import ScriptedModel
        die = lambda _: os.kill(os.getpid(), 9)
        memory = Memory(sys.argv[1], embeddings=None, chroma=None, model=ScriptedModel(die))
        memory.scope("ada").record("I live in Oslo.", session="s")
        memory.flush()
    """
    assert subprocess.run([sys.executable, "-c", code, str(location)], check=False).returncode == -signal.SIGKILL
    memory = make(model=extracting(OSLO))
    memory.flush()
    assert values(memory.scope("ada")) == ["Oslo"]


def test_correcting_the_task_costs_no_call_and_correcting_a_fact_costs_one(make):
    reader, chat = extracting(), ScriptedModel("Try the tram in Lisbon.")
    memory = make(model=reader, worker=False, policy=Policy(correction_wait=0))
    memory.scope("ada").remember("I live in Lisbon.")
    agent = create_agent(chat, middleware=[memory.middleware()], checkpointer=InMemorySaver())

    def is_urgent(*said):
        memory.flush()
        for text in said:
            agent.invoke({"messages": text}, config(said[-1]))
        with memory._use_cases.direct_writes.db.read() as tx:
            return [job.urgency for job in jobs.everything(tx)] == [jobs.Urgency.URGENT]

    assert not any(map(is_urgent, ["Actually, make it blue.", "That's wrong, try again.", "It doesn't work anymore."]))
    assert is_urgent("How do I get to work?", "That's wrong, it's Porto.")
    assert is_urgent("Actually, I sold the flat.")


@pytest.mark.parametrize("ended", [False, True])
def test_the_reply_to_a_correction_waits_for_the_session_s_end(make, ended):
    def read(_):
        memory.scope("ada").record(assistant("Noted."), session="s")
        if ended:
            memory.consolidate_node(session_over=True).invoke({"messages": []}, config("s"))
        return extraction()

    reader = ScriptedModel(read)
    memory = make(model=reader, worker=False)
    say(memory.scope("ada"), "Actually, I moved to Porto.", session="s")
    memory.flush()
    assert len(reader.requests) == (2 if ended else 1)
    assert memory.scope("ada").stats().pending_jobs == (0 if ended else 1)
