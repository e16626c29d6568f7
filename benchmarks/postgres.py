"""Postgres, on a server of its own: turns beside PostgresSaver, many conversations at once, and recall at size."""

import argparse
import multiprocessing
import sys
import uuid
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import psycopg
from langchain.agents import create_agent
from langgraph.checkpoint.postgres import PostgresSaver
from timing import compare_savers, filler, race, seconds

from langmem_plus import Memory
from langmem_plus.testing import HashEmbeddings, ScriptedModel

sys.path.append(str(Path(__file__).parent.parent / "tests"))
import servers


def open_memory(url, schema, **options):
    return Memory(f"{url}?schema={schema}", embeddings=HashEmbeddings(384), chroma=None, strict=True, **options)


def megabytes(url, schema, tables=".*"):
    with psycopg.connect(url) as connection:
        sizes = "SELECT sum(pg_total_relation_size(schemaname || '.' || tablename)) FROM pg_tables"
        return (
            int(connection.execute(f"{sizes} WHERE schemaname = %s AND tablename ~ %s", [schema, tables]).fetchone()[0])
            / 1e6
        )


@contextmanager
def fresh_savers(url):
    ours, theirs = (f"s{uuid.uuid4().hex}" for _ in range(2))
    with (
        open_memory(url, ours) as memory,
        PostgresSaver.from_conn_string(f"{url}?options=-csearch_path%3D{theirs}") as peer,
    ):
        peer.conn.execute(f"CREATE SCHEMA {theirs}")
        peer.setup()
        tables = "threads|checkpoints|channel_values|writes|messages|blanked"
        yield memory.checkpointer, peer, lambda: (megabytes(url, ours, tables), megabytes(url, theirs))


def fifty_conversations(url, process):
    with open_memory(url, "busy") as memory:
        model = ScriptedModel(lambda request: request[0].text)
        agent = create_agent(model, middleware=[memory.middleware()], checkpointer=memory.checkpointer)

        def converse(number):
            user = f"U{process}x{number}"
            for turn, text in enumerate([f"I live in {user}.", "Tell me more.", "Thanks.", "Where do I live?", "Bye."]):
                state = agent.invoke(
                    {"messages": text}, {"configurable": {"thread_id": f"{user}-{turn // 3}", "user_id": user}}
                )
            return f"lives in {user}." in state["messages"][-1].text

        with ThreadPoolExecutor(50) as pool:
            return sum(pool.map(converse, range(50)))


def conversations(url):
    with ProcessPoolExecutor(4, multiprocessing.get_context("spawn")) as pool:
        right = []
        took = seconds(lambda: right.extend(pool.map(partial(fifty_conversations, url), range(4))))
    print(f"200 conversations of 5 turns over 4 processes: no error, {sum(right)} remembered rightly, {took:.0f} s")


def populate(url, schema, users):
    """100 users of 100 messages through the API, then copies of their rows under further users, interleaved."""
    with open_memory(url, schema) as memory:
        for user in range(100):
            texts = (f"topic{user}x{n} {filler(n)[:140]}" for n in range(100))
            memory.scope(user).record(
                [{"role": "user", "content": t, "id": n + 1} for n, t in enumerate(texts)], session="s"
            )
        memory.flush()
        copies = f"generate_series(1, {users // 100 - 1}) AS copy"
        changes = {
            "scopes": {
                "id": "id + copy * 1000",
                "labels": "format('[\"%%s-%%s\"]', id, copy)",
                "token": "token || copy",
            },
            "records": {"seq": "seq + copy * 100000", "scope": "scope + copy * 1000"},
            "pieces": {"id": "id + copy * 100000", "record": "record + copy * 100000"},
        }
        with memory._location.records.write() as tx:
            for table, changed in changes.items():
                described = (
                    "SELECT column_name::text FROM information_schema.columns WHERE table_schema = ? AND table_name = ?"
                )
                columns = tx.column(f"{described} ORDER BY ordinal_position", schema, table)
                tx.run(
                    f"INSERT INTO {table} SELECT {', '.join(changed.get(c, c) for c in columns)} FROM {table}, {copies}"
                )
                tx.run(f"ANALYZE {table}")


def growth(url):
    for schema, users in (("small", 100), ("large", 10_000)):
        populate(url, schema, users)
    with open_memory(url, "small", worker=False) as small, open_memory(url, "large", worker=False) as large:
        calls = {
            name: lambda n, m=m: m.scope(n).recall(f"topic{n}x7 class object")
            for name, m in (("small", small), ("large", large))
        }
        for which in ("a scope's first call", "warm"):
            times = race(calls, 100)
            print(
                f"recall, {which}: {times['large']:.1f} ms among 1,000,000; {times['small']:.1f} ms among 10,000; ",
                end="",
            )
            print(f"{times['large'] / times['small']:.2f}x")
    print(f"disk: {megabytes(url, 'small'):.0f} MB for 10,000 records, {megabytes(url, 'large'):.0f} MB for 1,000,000")


def turns(url):
    compare_savers(partial(fresh_savers, url), (300, 1000))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (turns, conversations, growth)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--part", choices=parts)
    chosen = parser.parse_args().part
    with servers.Postgres(durable=True) as server:
        for name, part in parts.items():
            if chosen in (None, name):
                part(server.url)
