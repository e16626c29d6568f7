"""Forgetting and faults at size: the purge's stall, redaction's false alarms, and time against input size."""

import threading
import time

import sets
from timing import filler, megabytes, seconds

from langmem_plus import Memory
from langmem_plus.testing import HashEmbeddings


def stall(_):
    with Memory.temporary(embeddings=HashEmbeddings(384), chroma=None) as memory:
        for user in range(1000):
            memory.scope(user).record(
                [{"role": "user", "content": filler(n)[:150], "id": n + 1} for n in range(100)], session="s"
            )
        memory.flush()
        done, waits = threading.Event(), {"write": [], "read": []}
        calls = {
            "write": lambda: memory.scope(1).record(f"Note {time.time()}", session="busy"),
            "read": lambda: memory.scope(2).recall("class object"),
        }

        def keep_calling(name):
            while not done.wait(0.01):
                waits[name].append(seconds(calls[name]))

        threads = [threading.Thread(target=keep_calling, args=[name]) for name in calls]
        for thread in threads:
            thread.start()
        took = seconds(memory.scope(0).erase)
        done.set()
        for thread in threads:
            thread.join()
        longest = ", ".join(f"{name} {max(each):.2f} s" for name, each in waits.items())
        print(
            f"erase among 100,000 records ({megabytes(memory.location):.0f} MB): {took:.1f} s; longest stall: {longest}"
        )


def false_alarms(data):
    said = [m["content"] for corpus in (*sets.locomo(data), sets.longmemeval(data)) for m in corpus.messages]
    said += [m["content"] for run in sets.tau_bench(data) for m in run if m["content"] and m["role"] != "system"]
    with Memory.temporary(embeddings=None, chroma=None) as memory:
        stored = memory.scope("s").record(
            [{"role": "user", "content": t, "id": n + 1} for n, t in enumerate(said)], session="s"
        )
    changed = [each.text for each in stored if "[redacted]" in each.text]
    print(f"redaction changed {len(changed)} of {len(stored)} messages")
    for text in changed[:10]:
        print("  ", text[max(text.index("[redacted]") - 50, 0) :][:90])


def linear(_):
    units = [
        "word ",
        "a",
        "I like ",
        "password: ",
        "sk-",
        "://a:",
        "1111 ",
        '"',
        "'a ",
        "<a>",
        ". ",
        "?",
        "\n",
        "中",
        "<recalled_memory>\n",
        "eyJa",
    ]
    worst = (0, "", 0)
    with Memory.temporary(embeddings=None, chroma=None) as memory:
        for number, unit in enumerate(units):

            def use(chars, scope=memory.scope(number), unit=unit):  # noqa: B008
                scope.record(unit * (chars // len(unit)) + "x", session=chars)
                scope.context(unit * (chars // 20 // len(unit)))

            small, large = seconds(use, 199_000), seconds(use, 1_990_000)
            worst = max(worst, (large / small, unit, large))
    print(
        f"ten times the input takes at worst {worst[0]:.1f} times as long ({worst[1]!r}, {worst[2]:.1f} s at the limit)"
    )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (false_alarms, linear, stall)}
    parser = sets.arguments(__doc__)
    parser.add_argument("--part", choices=parts)
    options = parser.parse_args()
    for name, part in parts.items():
        if options.part in (None, name):
            part(options.data)
