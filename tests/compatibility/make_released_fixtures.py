"""Wrote tests/fixtures/released-0.1.0. It must be run with the code of commit 5f01879, and needs PostgreSQL.

Copy this folder into the tests/ of a checkout of that commit, and there run:

    PYTHONPATH=.:tests python tests/compatibility/make_released_fixtures.py

The fixtures stand for users' data, so they are never made again to get a test to pass. For a later release, write new
ones beside them.
"""

import json
import shutil
import subprocess
import tempfile
from contextlib import suppress
from datetime import timedelta
from pathlib import Path

import released_surface
import servers
from helpers import assistant, calls, extraction, user
from langchain_core.messages import AIMessage
from pydantic import BaseModel
from released_data import (
    DOCUMENTS,
    DUMPED_SCHEMA,
    FIXTURES,
    FORGOTTEN_MESSAGE,
    RUNNING_SUMMARY,
    SCOPES,
    WRITTEN_AT,
    agent_of,
    install,
    open_memory,
    read_back,
    thread_config,
)

import langmem_plus
from langmem_plus import JobError, Policy
from langmem_plus.testing import Clock, ScriptedModel

COMMIT = "5f01879"
POLICY = Policy(redact=("secrets", "email"), max_attempts=2, max_hits=4)


class Profile(BaseModel):
    shoe_size: int | None = None


def write(location):
    clock = Clock(WRITTEN_AT - timedelta(days=101))
    with open_memory(location, clock=clock, policy=POLICY) as memory:
        write_old_session(memory, clock)
        write_facts(memory, clock)
        write_threads(memory)
        write_store(memory)
        memory.flush()
    with open_memory(location, policy=POLICY, model=ScriptedModel(answer_as_extractor), profile=Profile) as memory:
        write_with_a_model(memory)
    with open_memory(location, policy=POLICY, model=ScriptedModel(ConnectionError("down"))) as memory:
        write_model_jobs(memory)
    with open_memory(location, policy=POLICY) as memory:
        memory.scope("cy").record([user("I live in Quito.", id="c1")], session="queued")


def write_old_session(memory, clock):
    """It ages into archived messages and the profile note."""
    ada = memory.scope("ada")
    said = [user("I live in Paris. We repainted the lighthouse today.", id="w1"), assistant("Well done.", id="w2")]
    ada.record(said, session="winter")
    ada.record_action("order_paint", session="winter", success=True, result="Two tins.", arguments={"tins": 2})
    memory.flush()
    clock.advance(days=100)
    memory.maintain()


def write_facts(memory, clock):
    ada, bob, team = (memory.scope(*labels) for labels in SCOPES.values())
    ada.record([user("I moved to Rome. I like jazz.", id="s1")], session="spring")
    ada.record_action("send_parcel", session="spring", success=False, result="No such street.", arguments={"kg": 3})
    bob.record([user("I live in Oslo. I live in Bergen.", id="b1", name="Bob")], session="monday")
    memory.flush()
    clock.advance(days=1)
    ada.record([user("I no longer like jazz.", id="s2")], session="later")
    ada.remember("Ada's canoe is called Zephyrine.")
    ada.remember("Blue", attribute="favourite_colour", pinned=True)
    ada.remember("Her locker is number 12, by the café.", ttl=timedelta(days=30))
    team.remember("The standup is in the Marmalade room.")
    memory.flush()
    ada.review(ada.facts(attribute="location")[0].id, correct=True)
    ada.review(ada.facts(attribute="favourite_colour")[0].id, correct=False)


def write_threads(memory):
    ada = memory.scope("ada")
    agent = agent_of(memory, shared=[SCOPES["team"]])
    for question in ("What is my canoe called?", "Which room is the standup in?", "Which number is my locker?"):
        answer = agent.invoke({"messages": question}, thread_config("trip"))["messages"][-1]
    ada.rate(answer, useful=True)
    agent.invoke({"messages": "Which room is the standup in?"}, thread_config("bobs"))

    agent.invoke({"messages": [FORGOTTEN_MESSAGE]}, thread_config("diet"))
    agent.invoke({"messages": "Suggest a pudding."}, thread_config("diet"))
    memory.flush()
    [allergy] = [fact for fact in ada.facts() if "quince" in fact.text]
    ada.forget(allergy.id)

    booking = agent_of(memory, ScriptedModel(calls("book_table", "call-1", place="Trattoria")))
    booking.invoke({"messages": "Book a table for tonight."}, thread_config("paused"))


def write_store(memory):
    memory.store.put(DOCUMENTS, "kettle", {"title": "Descaling the kettle", "pages": 4})
    memory.store.put(DOCUMENTS, "ladder", {"title": "Folding the ladder", "tags": ["shed"]}, index=False)
    memory.store.put(DOCUMENTS, "voucher", {"title": "A voucher"}, ttl=60)
    memory.store.put(memory.scope("ada").namespace, "drink", {"content": "Prefers rooibos."})


def answer_as_extractor(request):
    if "running summary" in request[0].text:
        return RUNNING_SUMMARY
    stated = {"quote": "My shoe size is 39", "type": "Profile", "fields": '{"shoe_size": 39}', "text": "Wears size 39."}
    invented = {"quote": "I own a castle", "attribute": "home", "value": "castle", "text": "Owns a castle."}
    usage = {"input_tokens": 70, "output_tokens": 30, "total_tokens": 100}
    return AIMessage(extraction(stated, invented, summary="Planned a pond."), usage_metadata=usage)


def write_with_a_model(memory):
    """A running summary, a profile field, a refused fact and counted model calls."""
    agent = agent_of(memory, max_turns=2)
    for text in ("Let us plan a pond.", "How deep should it be?", "My shoe size is 39, for the waders."):
        agent.invoke({"messages": text}, thread_config("long"))
    memory.flush()


def write_model_jobs(memory):
    bob = memory.scope("bob")
    bob.record([user("I play the bassoon.", id="b2")], session="given-up")
    for _ in range(POLICY.max_attempts):
        with suppress(JobError):
            memory.flush()
    assert [job.gave_up for job in bob.stats().failed_jobs] == [True]
    memory.scope("ada").record([user("I keep bees.", id="q1")], session="queued")


def dump(url):
    program = next(Path("/usr/lib/postgresql").glob("*/bin/pg_dump"), "pg_dump")
    command = [program, "--inserts", "--no-owner", "--no-privileges", "--schema", DUMPED_SCHEMA, url]
    lines = subprocess.run(command, check=True, capture_output=True, text=True).stdout.splitlines()
    # Only psql reads the backslash commands, and the comments name the server's build.
    kept = [line for line in lines if not line.startswith(("\\restrict", "\\unrestrict", "--"))]
    text = "\n".join(kept)
    while "\n\n\n" in text:  # One empty line stays, since stored text has them too.
        text = text.replace("\n\n\n", "\n\n")
    return text.strip() + "\n"


def save(name, sections):
    """One line a section, or one an item where the section is a list."""
    lines = []
    for key, value in sections.items():
        text = json.dumps(value)
        if value and isinstance(value, list):
            text = "[\n  " + ",\n  ".join(map(json.dumps, value)) + "\n]"
        lines.append(f"{json.dumps(key)}: {text}")
    (FIXTURES / name).write_text("{\n" + ",\n".join(lines) + "\n}\n")


def save_folder_and_export(scratch):
    write(scratch / "written")
    (FIXTURES / "folder").mkdir(parents=True)
    for name in ("memory.sqlite3", "threads.sqlite3"):
        shutil.copy(scratch / "written" / name, FIXTURES / "folder")
    (FIXTURES / "export").mkdir()
    with open_memory(scratch / "written") as memory:
        for name, labels in SCOPES.items():
            lines = [json.dumps(line) + "\n" for line in memory.scope(*labels).export()]
            (FIXTURES / "export" / f"{name}.jsonl").write_text("".join(lines))


def save_expectations(source, location):
    install(source, location)
    with open_memory(location) as memory:
        save(f"expected-{source}.json", read_back(memory))


def save_surface():
    from langmem_plus._inspector.api import _CALLS

    save("surface.json", released_surface.describe(inherited=False))
    save("routes.json", {"POST": [f"/api/{name}" for name in ("scopes", *_CALLS)]})


def main():
    package = Path(langmem_plus.__file__).parent
    if subprocess.run(["git", "diff", "--quiet", COMMIT, "--", "."], cwd=package).returncode:
        raise SystemExit(f"{package} is not the code of commit {COMMIT}.")
    with tempfile.TemporaryDirectory() as folder, servers.Postgres() as postgres:
        scratch = Path(folder)
        save_folder_and_export(scratch)
        write(f"{postgres.url}?schema={DUMPED_SCHEMA}")
        (FIXTURES / "postgres.sql").write_text(dump(postgres.url), "utf-8")
        save_expectations("folder", scratch / "folder")
        save_expectations("export", scratch / "export")
        save_expectations("postgres", f"{postgres.url}?schema=loaded")
    save_surface()


if __name__ == "__main__":
    main()
