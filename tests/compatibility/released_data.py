"""Loads the fixtures that release 0.1.0 wrote, and reads a memory back as plain JSON through the public API."""

import dataclasses
import json
import shutil
from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path

from langchain.agents import create_agent
from langgraph.types import interrupt

from langmem_plus import Memory
from langmem_plus.testing import Clock, HashEmbeddings, ScriptedModel

FIXTURES = Path(__file__).parents[1] / "fixtures" / "released-0.1.0"
DUMPED_SCHEMA = "released_fixture"
WRITTEN_AT = datetime(2025, 4, 12, 12, tzinfo=UTC)  # Where the clock stood when the last record was written.

# The scope "cy" is not here: it has a job for the built-in extractor, which any read would run.
SCOPES = {"ada": ("ada",), "bob": ("bob",), "team": ("acme", "team")}
THREADS = {"trip": "ada", "diet": "ada", "long": "ada", "paused": "ada", "bobs": "bob"}
DOCUMENTS = ("docs", "manuals")
FORGOTTEN_MESSAGE = {"role": "user", "content": "I am allergic to quince.", "id": "diet-question-1"}
RUNNING_SUMMARY = "So far they have planned a pond for the herons."

_STATES = ("live", "archived", "dormant", "disputed", "superseded", "retracted")
_COUNTS = ("kinds", "states", "outcomes", "sessions", "model_calls", "input_tokens", "output_tokens")
_VERDICTS = ("retrieval_precision", "fact_accuracy")


def load(name):
    return json.loads((FIXTURES / name).read_text("utf-8"))


def open_memory(location, **options):
    """Without a worker, so that queued jobs stay queued until a test runs them."""
    defaults = {
        "embeddings": HashEmbeddings(),
        "chroma": None,
        "clock": Clock(WRITTEN_AT),
        "strict": True,
        "worker": False,
        "store_index": {"fields": ["title"]},
    }
    return Memory(location, **defaults | options)


def install(source, location):
    """Put a copy of the fixture "folder", "postgres" or "export" at an empty location."""
    if source == "folder":
        shutil.copytree(FIXTURES / "folder", location)
    elif source == "postgres":
        import psycopg

        url, schema = location.split("?schema=")
        with psycopg.connect(url) as connection:
            connection.execute((FIXTURES / "postgres.sql").read_text("utf-8").replace(DUMPED_SCHEMA, schema))
    else:
        restore([FIXTURES / "export" / f"{name}.jsonl" for name in SCOPES], location)


def restore(exports, location):
    # With a model at hand the jobs that wait for one stay queued. Without, the built-in extractor would take them.
    with open_memory(location, model=ScriptedModel()) as memory:
        for export in exports:
            memory.restore(export)


def book_table(place: str) -> str:
    """Book a table, once the user agrees."""
    answer = interrupt(f"Book {place}?")
    return f"Booked {place}: {answer}"


def agent_of(memory, model=None, **options):
    middleware = [memory.middleware(**options)]
    return create_agent(model or ScriptedModel(), [book_table], middleware=middleware, checkpointer=memory.checkpointer)


def thread_config(thread):
    return {"configurable": {"thread_id": thread, "user_id": THREADS[thread]}}


def read_back(memory):
    """All that a memory holds, by section. Ranking and the choice of context are left out: they are free to change."""
    sections = {}
    for name, labels in SCOPES.items():
        for section, value in _read_scope(memory, memory.scope(*labels)).items():
            sections[f"{name} {section}"] = value
    agent = agent_of(memory)
    for thread, owner in THREADS.items():
        sections[f"thread {thread}"] = _read_thread(agent, thread)
        sections[f"replays {thread}"] = _read_replays(agent, thread, memory.scope(owner))
    sections["documents"] = [_read_item(memory, DOCUMENTS, key) for key in ("kettle", "ladder", "voucher")]
    return plain(sections)


def _read_scope(memory, scope):
    facts = [fact for state in _STATES for fact in scope.facts(state=state)]
    summaries = scope.summaries()
    stats = scope.stats()
    return {
        "facts": facts,
        "history": [[version.id for version in scope.history(fact.id)] for fact in facts],
        "why": [scope.why(record.id).evidence for record in (*facts, *summaries)],
        "conflicts": scope.conflicts(),
        "episodes": scope.episodes(),
        "summaries": summaries,
        "actions": scope.actions(),
        "profile": scope.profile(),
        "events": scope.events(),
        "injections": scope.injections(),
        "stats": {name: getattr(stats, name) for name in (*_COUNTS, *_VERDICTS)},
        "item": _read_item(memory, scope.namespace, "drink"),
    }


def _read_item(memory, namespace, key):
    item = memory.store.get(namespace, key, refresh_ttl=False)
    return item and item.dict()


def _read_thread(agent, thread):
    state = agent.get_state(thread_config(thread))
    history = agent.get_state_history(thread_config(thread))
    return {
        "messages": [_read_message(message) for message in state.values["messages"]],
        "next": state.next,
        "interrupts": [each.value for each in state.interrupts],
        "checkpoints": [
            [each.config["configurable"]["checkpoint_id"], len(each.values["messages"])] for each in history
        ],
    }


def _read_message(message):
    calls = getattr(message, "tool_calls", [])
    return {"id": message.id, "type": message.type, "content": message.content, "tool_calls": calls}


def _read_replays(agent, thread, scope):
    messages = agent.get_state(thread_config(thread)).values["messages"]
    replays = {}
    for answer in (message for message in messages if message.type == "ai"):
        try:
            replays[answer.id] = scope.replay(answer).text
        except LookupError:
            replays[answer.id] = None
    return replays


def plain(value):
    if dataclasses.is_dataclass(value):
        return {field.name: plain(getattr(value, field.name)) for field in dataclasses.fields(value)}
    if isinstance(value, Mapping):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, datetime):
        return value.isoformat()
    return value


def released_part(found, expected):
    """`found` without the keys that the release did not have. Lists keep their length, so an extra record shows."""
    if isinstance(found, dict) and isinstance(expected, dict):
        return {key: released_part(found[key], expected[key]) for key in expected if key in found}
    if isinstance(found, list) and isinstance(expected, list):
        return [*map(released_part, found, expected), *found[len(expected) :]]
    return found
