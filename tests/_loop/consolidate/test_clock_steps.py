"""The system clock steps back by an hour, and no wait grows with it."""

import threading
import time

import pytest
from helpers import eventually, extracting, extraction, say, values

from langmem_plus import JobError, Policy
from langmem_plus._core.process import within
from langmem_plus._core.times import SECOND, real_now
from langmem_plus._db import jobs
from langmem_plus.testing import ScriptedModel

CORRECTION = "Actually, I live in Oslo."
OSLO = {"quote": "I live in Oslo", "attribute": "city", "value": "Oslo", "text": "The user lives in Oslo."}


@pytest.fixture
def step_back(monkeypatch):
    time_ns = time.time_ns
    return lambda: monkeypatch.setattr(time, "time_ns", lambda: time_ns() - 3600 * 10**9)


@pytest.mark.parametrize("delay", [0, 0.1], ids=["before the wait", "during it"])
def test_a_read_waits_no_longer_for_a_correction(make, step_back, delay):
    ada = make(model=extracting(OSLO), worker=False, policy=Policy(correction_wait=0.3)).scope("ada")
    say(ada, CORRECTION)
    step = threading.Timer(delay, step_back)
    step.start()
    assert "Oslo" in within(20, lambda: ada.context("Where do I live?")).text
    step.join()


def test_the_worker_still_takes_a_correction_at_once(make, step_back):
    say(make(model=extracting(OSLO), worker=False).scope("ada"), CORRECTION)
    step_back()
    ada = make(model=extracting(OSLO)).scope("ada")
    assert eventually(lambda: values(ada)) == ["Oslo"]


def test_flush_waits_no_longer_for_a_dead_host_s_lease(make, step_back, monkeypatch):
    monkeypatch.setattr("langmem_plus._loop.consolidate.runner._LEASE_MARGIN", 0)
    memory = make(model=extracting(OSLO), worker=False, policy=Policy(model_timeout=0.5))
    say(memory.scope("ada"), "I live in Oslo.")
    with memory._worker.db.write() as tx:
        [job] = jobs.everything(tx)
        jobs.claim(tx, job, "elsewhere:1:1", real_now() + SECOND)
    step_back()
    within(30, memory.flush)
    assert values(memory.scope("ada")) == ["Oslo"]


def test_flush_still_tries_a_provider_that_was_down(make, step_back):
    failures = [ConnectionError("down")]

    def reply(_):
        if failures:
            raise failures[0]
        return extraction(OSLO)

    memory = make(model=ScriptedModel(reply), worker=False)
    say(memory.scope("ada"), "I live in Oslo.")
    with pytest.raises(JobError, match="waits for the chat model"):
        memory.flush()
    failures.clear()
    step_back()
    memory.flush()
    assert values(memory.scope("ada")) == ["Oslo"]
