"""Get, put and filtered search among 100,000 items, beside SqliteStore. Both use WAL and synchronous=FULL."""

import tempfile

from langgraph.store.base import PutOp
from langgraph.store.sqlite import SqliteStore
from timing import race

from langmem_plus import Memory

ITEMS, USERS = 100_000, 100


def place(number):
    return ("docs", f"user{number % USERS}"), f"key{number}"


def value(number):
    return {"colour": f"colour{number % 997}", "rank": number % 5003, "text": "lorem ipsum " * 10}


CASES = {
    "get": (2000, lambda store, n: store.get(*place(n * 37))),
    "put": (500, lambda store, n: store.put(*place(n * 41), value(n))),
    "search one namespace": (100, lambda store, n: store.search(place(n)[0], filter={"colour": f"colour{n}"})),
    "search all, equality": (15, lambda store, n: store.search(("docs",), filter={"colour": f"colour{n}"})),
    "search all, range": (15, lambda store, n: store.search(("docs",), filter={"rank": {"$gt": 4990 - n}})),
    "search all, no match": (15, lambda store, n: store.search(("docs",), filter={"rank": -1})),
}


def main():
    with (
        tempfile.TemporaryDirectory() as folder,
        Memory(folder, embeddings=None) as memory,
        SqliteStore.from_conn_string(f"{folder}/theirs.sqlite3") as peer,
    ):
        peer.conn.execute("PRAGMA journal_mode = WAL")
        peer.setup()
        stores = {"ours": memory.store, "theirs": peer}
        for store in stores.values():
            for first in range(0, ITEMS, 1000):
                store.batch([PutOp(*place(n), value(n)) for n in range(first, first + 1000)])
        for case, (rounds, call) in CASES.items():
            times = race(
                {name: lambda n, store=store, call=call: call(store, n) for name, store in stores.items()}, rounds
            )
            ratio = times["theirs"] / times["ours"]
            print(f"{case}: {times['ours']:.3f} ms against {times['theirs']:.3f} ms, {ratio:.2f}x faster")


if __name__ == "__main__":
    main()
