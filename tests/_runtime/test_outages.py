"""A provider that is down, or refuses the key."""

import logging
import threading
from types import SimpleNamespace

import pytest
from helpers import Watched, config, eventually, extracting, extraction, say, values
from langchain.agents import create_agent
from langgraph.checkpoint.memory import InMemorySaver

from langmem_plus import JobError, Policy
from langmem_plus._attached import Operator
from langmem_plus._core.times import SECOND, real_now
from langmem_plus._loop.backoff import Backoff
from langmem_plus._models.failures import Failure, FailureKind
from langmem_plus.testing import ScriptedModel

OSLO = {"quote": "I live in Oslo", "attribute": "city", "value": "Oslo", "text": "The user lives in Oslo."}
QUICK = Policy(idle_after=0, retry_delay=0.005, max_retry_delay=0.02, max_attempts=2)
SLOW = Policy(idle_after=0, retry_delay=3600, max_retry_delay=3600, correction_wait=3600)


class HttpError(Exception):
    def __init__(self, status, retry_after=None):
        super().__init__(f"status {status}")
        self.status_code = status
        self.response = SimpleNamespace(headers={"Retry-After": retry_after} if retry_after else {})


def queue_jobs(make, count):
    """Scopes with a job each, as a memory without a worker sees them."""
    memory = make(model=extracting(), policy=QUICK, worker=False)
    scopes = [memory.scope(number) for number in range(count)]
    for scope in scopes:
        say(scope, "I live in Oslo.")
    return scopes


def failed_flush(make, error, policy=SLOW):
    """The model and the message of a flush that fails, one job at a time."""
    model = ScriptedModel([error])
    memory = make(model=model, policy=policy.model_copy(update={"concurrent_jobs": 1}), worker=False)
    with memory, pytest.raises(JobError) as raised:
        memory.flush()
    return model, str(raised.value)


def all_learn(scopes):
    return eventually(lambda: all(values(scope) == ["Oslo"] for scope in scopes))


def seconds_until_next_try(memory):
    return (memory._worker.runner.next_job().due - real_now()) / SECOND


@pytest.mark.parametrize("error", [HttpError(429), HttpError(503), ConnectionError("down"), TimeoutError()])
def test_a_passing_error_is_retried_for_as_long_as_it_takes(make, error):
    scopes = queue_jobs(make, 1)
    model = ScriptedModel([error] * 10 + [extraction(OSLO)])
    make(model=model, policy=QUICK)
    assert all_learn(scopes)
    assert len(model.requests) == 11


def test_passing_errors_never_count_towards_giving_up(make):
    [scope] = queue_jobs(make, 1)
    for _ in range(QUICK.max_attempts + 1):
        failed_flush(make, HttpError(429), QUICK)
    assert [job.gave_up for job in scope.stats().failed_jobs] == [False]


def test_the_pause_grows_with_each_probe_and_outlasts_a_restart(make):
    queue_jobs(make, 1)
    policy = Policy(retry_delay=1000, max_retry_delay=100_000)
    for _ in range(4):
        failed_flush(make, HttpError(503), policy)
    assert seconds_until_next_try(make(model=extracting(), policy=policy, worker=False)) > 7000


def test_retry_after_holds_back_every_job_and_outlasts_a_restart(make):
    queue_jobs(make, 3)
    model, _ = failed_flush(make, HttpError(429, retry_after="1800"), QUICK)
    assert len(model.requests) == 1
    assert seconds_until_next_try(make(model=extracting(), policy=QUICK, worker=False)) > 1000


def test_one_probe_at_a_time_among_all_workers(make):
    scopes = queue_jobs(make, 12)
    failed_flush(make, HttpError(503), QUICK)
    probing, overlaps, probes = threading.Lock(), [], []

    def reply(request):
        if len(probes) >= 10:
            return extraction(OSLO)
        if not probing.acquire(blocking=False):
            overlaps.append(request)
            raise HttpError(503)
        for memory in list(memories):  # Every lane gets its chance to make a second call.
            memory._use_cases.wakeup.job_due()
        threading.Event().wait(0.03)
        probes.append(request)
        probing.release()
        raise HttpError(503)

    memories = []
    memories.extend(make(model=ScriptedModel(reply), policy=QUICK) for _ in range(2))
    assert all_learn(scopes)
    assert overlaps == []


def test_when_a_probe_succeeds_the_backlog_runs_without_its_pause(make):
    scopes = queue_jobs(make, 6)
    failed_flush(make, HttpError(503))
    memory = make(model=extracting(OSLO), policy=SLOW)
    memory.consolidate_node(scope="ada", session_over=True, wait=True).invoke(
        {"messages": [{"role": "user", "content": "Hello.", "id": "m"}]}, config("t")
    )
    assert all_learn(scopes)


def test_a_job_that_always_times_out_holds_up_no_other(make):
    def reply(request):
        if "Porto" in request[-1].text:
            raise TimeoutError
        return extraction(OSLO)

    scopes = queue_jobs(make, 3)
    say(make(model=extracting(), worker=False).scope("ada"), "Actually, I moved to Porto.")
    make(model=ScriptedModel(reply), policy=QUICK.model_copy(update={"concurrent_jobs": 1}))
    assert all_learn(scopes)


def test_a_turn_does_not_wait_for_a_correction_in_an_outage(make):
    queue_jobs(make, 1)
    failed_flush(make, HttpError(503))
    reader, chat = extracting(), ScriptedModel()
    agent = create_agent(chat, middleware=[make(model=reader, policy=SLOW).middleware()], checkpointer=InMemorySaver())

    def talk():
        for text in ("Actually, I moved to Porto.", "Go on."):
            agent.invoke({"messages": text}, config("t"))

    talking = threading.Thread(target=talk, daemon=True)
    talking.start()
    talking.join(20)
    assert len(chat.requests) == 2
    assert reader.requests == []


def test_a_flush_in_an_outage_fails_with_the_cause_and_not_once_a_job(make):
    scopes = queue_jobs(make, 20)
    model = ScriptedModel([HttpError(503)])
    with pytest.raises(JobError, match="status 503"):
        make(model=model, policy=SLOW, worker=False).flush()
    assert len(model.requests) <= SLOW.concurrent_jobs + 1
    make(model=extracting(OSLO), policy=SLOW, worker=False).flush()
    assert all(values(scope) == ["Oslo"] for scope in scopes)


def test_jobs_for_the_built_in_extractor_go_on_in_an_outage(make):
    queue_jobs(make, 1)
    failed_flush(make, HttpError(503))
    plain = make(worker=False, policy=SLOW)
    say(plain.scope("ada"), "I live in Oslo.")
    memory = make(model=extracting(), policy=SLOW)
    assert eventually(lambda: "2 queued" not in jobs_check(memory).detail)


def jobs_check(memory):
    return next(check for check in Operator(memory).examine() if check.name == "jobs")


def test_a_wrong_key_is_reported_at_once_and_everywhere(make, caplog):
    scopes = queue_jobs(make, 3)
    model, message = failed_flush(make, HttpError(401))
    assert len(model.requests) == 1
    assert "key" in message
    assert ["key" in record.message for record in caplog.records if record.levelno == logging.ERROR] == [True]
    assert ["key" in job.error for scope in scopes for job in scope.stats().failed_jobs] == [True] * 3
    check = jobs_check(make(worker=False))
    assert not check.ok
    assert "key" in check.detail


def test_a_wrong_key_is_probed_rarely_and_a_restart_with_a_good_one_resumes(make):
    scopes = queue_jobs(make, 3)
    policy = Policy(retry_delay=0.005, max_retry_delay=3600)
    with make(model=ScriptedModel([HttpError(401)]), policy=policy, worker=False) as memory:
        with pytest.raises(JobError):
            memory.flush()
        assert seconds_until_next_try(memory) > 1000
    make(model=extracting(OSLO), policy=policy)
    assert all_learn(scopes)


def test_the_embedder_s_lane_backs_off_as_asked_until_the_embedder_is_back(make, monkeypatch):
    say(make(embeddings=None, worker=False).scope("ada"), "Hello.")
    embeddings, pauses, real_pause = Watched(), [], Backoff.pause

    def limit_rate(_):
        if len(pauses) < 8:
            raise HttpError(429, retry_after="0.01")

    def watched_pause(self, failures, cause=None):
        pauses.append((failures, cause))
        return real_pause(self, failures, cause)

    monkeypatch.setattr(Backoff, "pause", watched_pause)
    embeddings.trouble = limit_rate
    ada = make(embeddings=embeddings, policy=QUICK, strict=False).scope("ada")
    eventually(lambda: ada.stats().unembedded == 0)
    assert pauses == [(failures, Failure(FailureKind.PASSING, retry_after=0.01)) for failures in range(1, 9)]
