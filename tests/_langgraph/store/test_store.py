import datetime
import gc
import random
from pathlib import Path

import pytest
from helpers import Watched, calls, config, fail, say, texts, values
from langchain.agents import create_agent
from langgraph.store.base import GetOp, InvalidNamespaceError, PutOp, SearchOp

from langmem_plus import InputError, Memory
from langmem_plus.testing import ScriptedModel

NS = ("docs",)


@pytest.fixture
def store(memory):
    return memory.store


def keys(items):
    return [item.key for item in items]


@pytest.mark.parametrize(
    ("filter", "matching", "others"),
    [
        ({"x": {"$gt": 9}}, [{"x": 10}, {"x": 9.5}], [{"x": 2}, {"x": 9}, {}, {"x": None}]),
        ({"x": {"$gte": 0}}, [{"x": 0}], [{"x": "hi"}, {"x": True}, {"x": [1]}]),
        ({"x": {"$gt": "2024-01-31", "$lt": "2025"}}, [{"x": "2024-02-01"}], [{"x": "2024-01-31"}, {"x": 2024}]),
        ({"x": {"$lte": 0.1}}, [{"x": 0.1}], [{"x": 0.11}]),
        ({"x": {"$ne": 1}}, [{"x": 2}, {"x": None}, {"x": True}], [{"x": 1}, {}]),
        ({"x": None}, [{"x": None}, {}], [{"x": 0}]),
        ({"x": True}, [{"x": True}], [{"x": 1}, {"y": {"x": True}}]),
        ({"x": 1}, [{"x": 1}, {"x": 1.0}], [{"x": True}, {"x": "1"}]),
        ({"x": {"y": {"$gt": 1}}}, [{"x": {"y": 2, "z": 0}}], [{"x": {"y": 1}}, {"x": 2}]),
        ({"x.y": 1}, [{"x.y": 1}], [{"x": {"y": 1}}]),
        ({"größe": "大", "年": 3}, [{"größe": "大", "年": 3}], [{"größe": "小", "年": 3}]),
        ({"x": {"$eq": [1, "a"]}}, [{"x": [1, "a"]}], [{"x": [True, "a"]}, {"x": [1]}]),
        ({"x": 2**53 + 1}, [{"x": 2**53 + 1}], [{"x": 2**53}]),
        ({"x": "a\0b"}, [{"x": "a\0b"}], [{"x": "a"}]),
        ({"') OR 1=1 --": "%"}, [{"') OR 1=1 --": "%"}], [{"x": "y"}]),
    ],
)
def test_filters(store, filter, matching, others):
    store.batch([PutOp(NS, str(n), value) for n, value in enumerate(matching + others)])
    assert [item.value for item in reversed(store.search(NS, filter=filter))] == matching


@pytest.mark.parametrize(
    "op",
    [
        PutOp(NS, "k", {"when": datetime.date(2025, 1, 1)}),
        PutOp(NS, "k", {"x": float("nan")}),
        PutOp(NS, "k", {1: "x"}),
        PutOp(NS, "k", ["not a dict"]),
        PutOp(NS, "\ud800", {}),
        PutOp(("a.b",), "k", {}),
        PutOp((), "k", {}),
        PutOp("docs", "k", {}),
        PutOp(NS, "k", {}, ttl=-1),
        SearchOp(NS, {"x": {"$in": [1]}}),
        SearchOp(NS, {"$or": []}),
        SearchOp(NS, {"x": {"$gt": None}}),
        SearchOp(NS, limit=-1),
    ],
)
def test_a_bad_op_is_refused_and_its_batch_changes_nothing(store, op):
    with pytest.raises(InputError):
        store.batch([PutOp(NS, "good", {"x": 1}), op])
    assert store.search(()) == []


def test_a_bad_namespace_is_also_langgraph_s_error(store):
    with pytest.raises(InvalidNamespaceError):
        store.batch([GetOp(("a.b",), "k")])


async def test_a_batch_runs_in_order(store):
    results = await store.abatch(iter([PutOp(NS, "k", {"x": 1}), GetOp(NS, "k"), PutOp(NS, "k", None), GetOp(NS, "k")]))
    assert results[1].value == {"x": 1}
    assert results[3] is None


def test_times_order_and_private_copies(store, clock):
    created = clock()
    for key in "abc":
        store.put(NS, key, {"list": []})
    clock.advance(microseconds=1)
    store.put(NS, "a", {"list": [1]})
    item = store.get(NS, "a")
    assert item.created_at == created
    assert item.updated_at == clock()
    item.value["list"].append(2)
    assert store.get(NS, "a").value == {"list": [1]}
    assert keys(store.search(NS)) == ["a", "c", "b"]


def test_prefixes_match_whole_labels(store):
    labels = ["foo", "foobar", "FOO", "f_o", "f%", "*", "foo-", "foo/"]
    for label in labels:
        store.put((label, "x"), label, {})
    assert [keys(store.search((label,))) for label in labels] == [[label] for label in labels]


def test_listing_namespaces(store):
    for namespace in [("a", "b", "c"), ("a", "b", "d"), ("a", "x", "c"), ("z",), ("gone",)]:
        store.put(namespace, "k", {})
    store.delete(("gone",), "k")
    store.get(("read",), "k")
    assert store.list_namespaces(max_depth=1) == [("a",), ("z",)]
    assert store.list_namespaces(prefix=("a", "*"), suffix=("c",)) == [("a", "b", "c"), ("a", "x", "c")]
    assert store.list_namespaces(prefix=("a",), max_depth=2, offset=1, limit=1) == [("a", "x")]


def test_ttl_hides_at_once_and_reads_refresh_it(make, clock):
    store = make(store_ttl={"default_ttl": 10}).store
    for key in ("got", "found", "peeked"):
        store.put(NS, key, {"key": key})
    store.put(NS, "forever", {}, ttl=None)
    clock.advance(minutes=6)
    store.get(NS, "got")
    store.search(NS, filter={"key": "found"})
    store.get(NS, "peeked", refresh_ttl=False)
    clock.advance(minutes=6)
    assert store.get(NS, "peeked") is None
    assert sorted(keys(store.search(NS))) == ["forever", "found", "got"]


def test_semantic_search_uses_the_index_fields(make):
    embeddings = Watched()
    store = make(store_index={"embed": embeddings, "dims": 256, "fields": ["title", "tags[*]"]}).store
    store.put(NS, "violin", {"title": "小提琴", "tags": ["小提琴", "strings"], "body": "glacier"})
    store.put(NS, "glacier", {"title": "glacier"})
    store.put(NS, "plain", {"title": "strings"}, index=False)
    assert embeddings.documents == ["小提琴", "strings", "glacier"]
    found = store.search(NS, query="strings")
    assert keys(found) == ["violin", "glacier", "plain"]
    assert found[0].score == pytest.approx(1, abs=0.01)
    assert found[2].score is None


def test_vectors_go_with_an_overwrite_or_a_delete(make):
    store = make(store_index={"fields": ["text"]}).store
    for key in "ab":
        store.put(NS, key, {"text": "violin"})
    store.put(NS, "a", {"text": "violin"}, index=False)
    store.delete(NS, "b")
    assert [(item.key, item.score) for item in store.search(NS, query="violin")] == [("a", None)]


def test_with_no_index_a_put_embeds_nothing_and_a_query_still_works(make):
    embeddings = Watched()
    store = make(embeddings=embeddings).store
    store.put(NS, "v", {"text": "小提琴 violin"})
    store.put(NS, "g", {"text": "glacier"})
    assert embeddings.documents == []
    assert keys(store.search(NS, query="violin")) == ["v", "g"]
    assert any("小提琴" in text for text in embeddings.documents)


def test_a_put_outlives_a_failing_embedder(make):
    embeddings = Watched()
    store = make(store_index={"embed": embeddings}, strict=False).store
    embeddings.trouble = fail
    store.put(NS, "v", {"text": "violin"})
    embeddings.trouble = None
    assert store.search(NS, query="violin")[0].score > 0.5


@pytest.mark.parametrize("query", [None, "note"])
def test_pages_add_up_to_the_whole(store, query):
    chance = random.Random(0)
    store.batch([PutOp(NS, str(n), {"n": chance.randrange(9), "text": f"note {n}"}) for n in range(150)])
    options = {"query": query, "filter": {"n": {"$ne": 3}}}
    pages = [keys(store.search(NS, limit=7, offset=offset, **options)) for offset in range(0, 150, 7)]
    assert [key for page in pages for key in page] == keys(store.search(NS, limit=150, **options))
    assert len(pages[2]) == 7


def test_a_scope_s_namespace_holds_its_facts(memory, store):
    ada = memory.scope("ada@example.com")
    say(ada, "I love jazz.")
    store.put(ada.namespace, "bike", {"content": "Her bike is red."})
    assert texts(ada.facts()) == ["User loves jazz.", "Her bike is red."]
    assert ada.why(ada.facts()[1].id).evidence[0].extractor == "store"
    [jazz] = store.search(ada.namespace, query="jazz", limit=1)
    assert store.get(ada.namespace, jazz.key).value["content"] == "User loves jazz."
    store.put(ada.namespace, "bike", {"content": "Her bike is blue."})
    store.delete(ada.namespace, jazz.key)
    assert [(item.key, item.value) for item in store.search(ada.namespace)] == [
        ("bike", {"content": "Her bike is blue."})
    ]


def test_a_wider_search_never_returns_memories(memory, store):
    store.put(memory.scope("acme", "ada").namespace, "k", {"content": "Her bike is red."})
    for prefix in [(), ("langmem_plus",), memory.scope("acme").namespace]:
        assert store.search(prefix) == []
        assert store.search(prefix, query="bike") == []
    assert store.list_namespaces() == []


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("with_middleware", [False, True])
def test_langmem_s_tools_run_unchanged_and_need_the_user_s_word(memory, ada, with_middleware):
    from langmem import create_manage_memory_tool, create_search_memory_tool

    namespace = ("langmem_plus", "{user_id}")
    tools = [create_manage_memory_tool(namespace), create_search_memory_tool(namespace)]

    def run(text, call):
        middleware = [memory.middleware()] if with_middleware else []
        agent = create_agent(ScriptedModel([call, "Done."]), tools, store=memory.store, middleware=middleware)
        return agent.invoke({"messages": text}, config(text))["messages"][-2].text

    run("The staging server is called Zephyr.", calls("manage_memory", content="Staging server is called Zephyr"))
    invented = run("Hello.", calls("manage_memory", content="User owns a yacht")).split()[-1]
    assert values(ada) == ["Staging server is called Zephyr"]
    assert ada.why(ada.facts()[0].id).evidence[0].quote == "The staging server is called Zephyr"
    assert memory.store.get(ada.namespace, invented).value == {"content": "User owns a yacht"}
    found = run("Look.", calls("search_memory", query="server yacht"))
    assert "Zephyr" in found
    assert "yacht" not in found
    key = memory.store.search(ada.namespace)[0].key
    run(
        "The staging server is now Boreas.",
        calls("manage_memory", content="Staging server is Boreas", action="update", id=key),
    )
    assert values(ada) == ["Staging server is Boreas"]
    run("Drop it.", calls("manage_memory", action="delete", id=key))
    assert ada.facts() == []


def test_keys_in_a_scope_are_independent_and_a_batch_runs_in_order(memory, ada):
    store, tea = memory.store, {"content": "Prefers tea."}
    store.put(ada.namespace, "a", tea)
    store.batch([PutOp(ada.namespace, "a", None), PutOp(ada.namespace, "a", tea)])
    store.batch([PutOp(ada.namespace, "b", tea), PutOp(ada.namespace, "a", None)])
    assert [(item.key, item.value) for item in store.search(ada.namespace)] == [("b", tea)]
    store.delete(ada.namespace, "b")
    assert "tea" not in repr(list(ada.export()))


def test_a_key_follows_its_fact_through_a_correction(memory, ada):
    memory.store.put(ada.namespace, "home", {"content": "I live in Porto."})
    ada.remember("I live in Oslo.")
    assert memory.store.get(ada.namespace, "home").value["content"] == "I live in Oslo."
    memory.store.delete(ada.namespace, "home")
    assert "I live in" not in repr(list(ada.export()))


def test_a_temporary_memory_lasts_as_long_as_its_store():
    memory = Memory.temporary(embeddings=None, chroma=None, worker=False)
    store, folder = memory.store, Path(memory.location)
    del memory
    gc.collect()
    assert folder.exists()
    store.put(NS, "k", {"x": 1})
    assert store.get(NS, "k").value == {"x": 1}
