"""How the inspector's calls grow: each one in a small memory, and in two with 10,000 scopes and 100,000 records.

In the crowded memory the records belong to other scopes. In the large one they all belong to the scope that is open.
An agent makes the small memory, and the others are made by copying its rows.
"""

import argparse
import json
import shutil
import sqlite3
import statistics
import tempfile
import time
from contextlib import ExitStack, closing
from pathlib import Path

from langchain.agents import create_agent
from timing import filler

from langmem_plus import Memory
from langmem_plus._attached import Operator
from langmem_plus._core.display import as_json
from langmem_plus._inspector.api import answer
from langmem_plus._inspector.request import Request
from langmem_plus.testing import ScriptedModel

PLAIN = {"embeddings": None, "chroma": None, "worker": False}
QUESTION = {"query": "Where do I live?"}
LOG_COPIES = 19  # With these, the injection log is at the default Policy.max_log_entries.
MAX_ROUNDS = 9
SECONDS_A_CALL = 1.5  # No further round begins after this, which bounds the whole run.
SMALL = 1000  # The small memory has a little over this many records.
APART = 10_000  # Copy number n of a row has its key raised by n times this.


def make_small(folder):
    """One scope of about 1,000 records: 40 sessions, 100 facts, 20 entities, a conflict and 50 logged answers."""
    with Memory(folder, **PLAIN) as memory:
        ada = memory.scope("ada")
        memory.scope("handbook").remember("The canteen serves dinner until eight.")
        ada.record(["I live in Leeds. I work as a nurse. I work as a teacher."], session="first")
        for number in range(100):
            owner = f"Person{number % 20}"
            ada.remember(f"{owner} owes crate {number} to Person{number % 7}.", entity=owner)
        for session in range(38):
            said = [{"role": ("user", "assistant")[n % 2], "content": filler(20 * session + n)} for n in range(20)]
            ada.record(said, session=f"chat-{session}")
        agent = create_agent(ScriptedModel(filler(0)), middleware=[memory.middleware(shared=["handbook"])])
        for number in range(50):
            config = {"configurable": {"thread_id": "latest", "user_id": "ada"}}
            agent.invoke({"messages": f"Who owes crate {number}?"}, config)
        memory.flush()


def copy_rows(db, table, copies, where, **changed):
    """Insert copies of some rows. `changed` has the SQL for a column's new value, in which `n` is the copy's number."""
    columns = [name for (name,) in db.execute("SELECT name FROM pragma_table_info(?)", [table])]
    values = ", ".join(changed.get(column, column) for column in columns)
    numbers = "WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < ?)"
    db.execute(f"{numbers} INSERT INTO {table} SELECT {values} FROM numbers CROSS JOIN {table} WHERE {where}", [copies])


def moved(column):
    return f"{column} + n * {APART}"


def renamed(*columns):
    return {column: f"{column} || '-' || n" for column in columns}


def copy_records(db, copies, seqs, scope):
    changed = renamed("id", "session", "lineage", "entity") | {"seq": moved("seq"), "scope": scope}
    copy_rows(db, "records", copies, f"seq IN ({seqs})", **changed)
    copy_rows(db, "pieces", copies, f"record IN ({seqs})", id=moved("id"), record=moved("record"))
    changed = renamed("session") | {"record": moved("record"), "episode": moved("episode")}
    copy_rows(db, "sources", copies, f"record IN ({seqs})", **changed)


def enlarge(folder, scopes, records, *, in_one_scope):
    with closing(sqlite3.connect(folder / "memory.sqlite3")) as db, db:
        [(ada,)] = db.execute("""SELECT id FROM scopes WHERE labels = '["ada"]'""")
        own = f"scope = {ada}"
        labels = "json_array('shop', 'user-' || n)"
        copy_rows(db, "scopes", scopes, f"id = {ada}", id=moved("id"), labels=labels, **renamed("token"))
        if in_one_scope:
            seqs = [str(seq) for (seq,) in db.execute(f"SELECT seq FROM records WHERE {own}")]
            copies = records // len(seqs)
            copy_records(db, copies, ", ".join(seqs), "scope")
            copy_rows(db, "sessions", copies, own, id=moved("id"), **renamed("name"))
            log_copies = min(copies, LOG_COPIES)
            copy_rows(db, "injections", log_copies, own, seq=moved("seq"), **renamed("id", "session"))
            copy_rows(db, "answers", log_copies, "true", injection=moved("injection"))
        else:
            some = f"SELECT seq FROM records WHERE {own} ORDER BY seq LIMIT {records // scopes}"
            copy_records(db, scopes, ", ".join(str(seq) for (seq,) in db.execute(some)), moved("scope"))


def calls(memory):
    """What the page asks for, by the name to print. The ids are the same in all three memories."""
    ada = memory.scope("ada")
    fact = {"id": ada.facts()[0].id}
    lists = ("scopes", "overview", "revision", "facts", "timeline", "entities", "sessions", "injections", "pending")
    lists += ("conflicts", "lessons", "events", "reviews", "stats")
    searches = {"scopes": "user 77", "facts": "crate 7", "sessions": "object", "injections": "message crate"}
    searches |= {"episodes": "object class"}
    return {
        **{name: (name, {}) for name in lists},
        **{f"{name}, searched": (name, {"filter": typed}) for name, typed in searches.items()},
        "episodes, searched in Greek": ("episodes", {"filter": "μνήμη"}),
        "record": ("record", fact),
        "entity": ("entity", {"id": ada.entities()[0].id}),
        "conversation": ("conversation", {"session": "latest"}),
        "injection": ("injection", {"id": ada.injections()[-1].id}),
        "context": ("context", QUESTION),
        "search": ("search", QUESTION),
        "preview_forget": ("preview_forget", fact),
        "preview_forget_session": ("preview_forget_session", {"session": "first"}),
        "pin": ("pin", fact | {"pinned": False}),
    }


def milliseconds(operators, name, fields, rounds):
    """The call's median in each memory. They take turns, so that a slow spell of the machine hits all alike."""
    times = [[] for _ in operators]
    deadline = time.perf_counter() + SECONDS_A_CALL
    for _ in range(rounds):
        for operator, spent in zip(operators, times, strict=True):
            start = time.perf_counter()
            json.dumps(as_json(answer(operator, name, Request({"scope": ["ada"]} | fields))))
            spent.append(time.perf_counter() - start)
        if time.perf_counter() > deadline:
            break
    return [1000 * statistics.median(spent) for spent in times]


def report(title, times):
    small, *others = times
    columns = "".join(f"{each:9.1f} ms{each / small:7.1f}x" for each in others)
    print(f"{title:28}{small:8.1f} ms{columns}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scopes", type=int, default=10_000)
    parser.add_argument("--records", type=int, default=100_000)
    options = parser.parse_args()
    if not 0 < options.scopes <= options.records or options.records < SMALL:
        parser.error(f"give at least one scope, and at least {SMALL} records and one for each scope")
    with tempfile.TemporaryDirectory() as root, ExitStack() as opened:
        folders = small, crowded, large = [Path(root, name) for name in ("small", "crowded", "large")]
        make_small(small)
        enlarge(shutil.copytree(small, crowded), options.scopes, options.records, in_one_scope=False)
        enlarge(shutil.copytree(small, large), options.scopes, options.records, in_one_scope=True)
        operators = [Operator(opened.enter_context(Memory(folder, **PLAIN))) for folder in folders]
        print(f"{'call':28}{'small':>11}{'crowded':>20}{'large':>20}")
        report("first search", milliseconds(operators, "search", QUESTION, rounds=1))  # It loads the scope's table.
        for title, (name, fields) in calls(operators[0].memory).items():
            report(title, milliseconds(operators, name, fields, MAX_ROUNDS))


if __name__ == "__main__":
    main()
