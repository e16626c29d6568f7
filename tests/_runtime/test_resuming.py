"""Queued work starts when a memory opens. These tests watch through a memory that has no worker."""

import threading

import pytest
from compatibility.released_data import install, open_memory
from helpers import eventually, extracting, python, say, values

from langmem_plus import Policy
from langmem_plus._attached import Operator

BASSOON = {"quote": "I play the bassoon", "attribute": "instrument", "value": "bassoon", "text": "Plays the bassoon."}


def detail(memory, name):
    return next(check.detail for check in Operator(memory).examine() if check.name == name)


def threads_started_by(opening):
    before = set(threading.enumerate())
    opening()
    return [thread for thread in set(threading.enumerate()) - before if thread.name.startswith("langmem_plus")]


def test_an_empty_memory_starts_no_thread(make):
    assert threads_started_by(make) == []


def test_an_idle_memory_starts_no_thread(make):
    with make(worker=False) as memory:
        say(memory.scope("ada"), "I live in Oslo.")
        memory.flush()
    assert threads_started_by(make) == []


@pytest.mark.parametrize("options", [{"embeddings": None}, {"model": extracting(), "worker": False}])
def test_work_that_this_process_may_not_do_starts_no_thread(make, options):
    say(make(model=extracting(), worker=False).scope("ada"), "I live in Oslo.")
    assert threads_started_by(lambda: make(**options)) == []


def test_a_job_runs(make):
    watcher = make(model=extracting(), embeddings=None, policy=Policy(idle_after=0), worker=False)
    say(watcher.scope("bob"), "I play the bassoon.")
    make(model=extracting(BASSOON), embeddings=None)
    assert eventually(lambda: values(watcher.scope("bob"))) == ["bassoon"]


def test_pieces_are_embedded(make):
    ada = make(embeddings=None, worker=False).scope("ada")
    ada.remember("Her bike is red.")
    assert ada.stats().unembedded > 0
    make()
    assert eventually(lambda: ada.stats().unembedded == 0)


def test_a_purge_is_done(make):
    watcher = make(embeddings=None, worker=False)
    watcher.scope("ada").remember("Her bike is red.")
    watcher.scope("ada").erase(purge=False)
    assert detail(watcher, "purges") == "1 pending"
    make(embeddings=None, policy=Policy(purge_delay=0))
    assert eventually(lambda: detail(watcher, "purges") == "0 pending")


def test_a_released_memory_is_reindexed_and_the_job_given_up_on_resumes(location, database):
    install("folder" if database == "sqlite" else "postgres", location)
    with open_memory(location, model=extracting()) as watcher:
        assert " 0 records" not in detail(watcher, "analyser")
        with open_memory(location, model=extracting(BASSOON), policy=Policy(max_attempts=2), worker=True):
            assert eventually(lambda: "bassoon" in values(watcher.scope("bob")))
            assert eventually(lambda: " 0 records" in detail(watcher, "analyser"))


def test_a_fork_straight_after_opening_inherits_no_lock_of_the_resumed_work(make, location):
    make(embeddings=None, worker=False).scope("ada").remember("Her bike is red.")
    code = """
        import os, sys, threading, time, warnings
        from langmem_plus import Memory
        from langmem_plus.testing import HashEmbeddings
        warnings.simplefilter("ignore", DeprecationWarning)
        loading, begun = threading.Lock(), threading.Event()

        class SlowToLoad(HashEmbeddings):
            def embed_query(self, text):
                with loading:
                    if not begun.is_set():
                        begun.set()
                        time.sleep(0.2)
                return super().embed_query(text)

        memory = Memory(sys.argv[1], embeddings=SlowToLoad(), chroma=None, strict=True)
        begun.wait()
        if os.fork() == 0:
            print(memory.scope("ada").recall("bike")[0].record.text)
            sys.exit()
        print(os.wait()[1])
    """
    assert python(code, location).stdout == "Her bike is red.\n0\n"
