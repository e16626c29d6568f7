"""Embedders with rate limits, batch limits, refusals and wrong keys."""

from types import SimpleNamespace

import pytest
from helpers import eventually, texts

from langmem_plus import JobError, ModelError
from langmem_plus._models.embedder import Embedder
from langmem_plus.testing import HashEmbeddings

NOTES = [f"Note {n} is about the harbour." for n in range(64)]


class StatusError(Exception):
    def __init__(self, status, headers=None):
        super().__init__(f"status {status}")
        self.response = SimpleNamespace(status_code=status, headers=headers or {})


class Provider(HashEmbeddings):
    """Keeps each request's size. It fails with each of `errors` in turn, and with `refusal` for what it won't take."""

    def __init__(self, limit=1000, refusal=None):
        super().__init__()
        self.limit, self.refusal = limit, refusal or StatusError(400)
        self.requests, self.errors = [], []

    def embed_documents(self, texts):
        self.requests.append(len(texts))
        if self.errors:
            raise self.errors.pop(0)
        if len(texts) > self.limit or any("poison" in text for text in texts):
            raise self.refusal
        return [HashEmbeddings.embed_query(self, text) for text in texts]

    def embed_query(self, text):
        return self.embed_documents([text])[0]


@pytest.fixture
def provider():
    return Provider()


@pytest.fixture
def memory(make, provider):
    memory = make(embeddings=provider, strict=False, worker=False)
    memory.scope("ada").remember("Her bike is red.")
    memory.flush()
    provider.requests.clear()
    return memory


@pytest.mark.parametrize("status", [401, 429, 503])
def test_the_providers_trouble_costs_one_request_and_blames_no_text(memory, provider, status):
    memory.scope("ada").record(NOTES, session="s")
    provider.errors = [StatusError(status)]
    with pytest.raises(JobError, match=f"status {status}"):
        memory.flush()
    assert provider.requests == [64]


@pytest.mark.parametrize("error", [StatusError(400), StatusError(500), ConnectionError("down")])
def test_an_embedder_that_takes_nothing_is_found_out_by_one_probe(provider, error):
    provider.errors = [error] * 200
    with pytest.raises(ModelError):
        Embedder(provider, timeout=10).documents(NOTES)
    assert provider.requests == [64, 1]


def test_a_dropped_connection_does_not_shrink_the_batches(provider):
    provider.errors = [ConnectionError("reset")]
    Embedder(provider, timeout=10).documents(NOTES)
    assert provider.requests == [64, 1, 64]


@pytest.mark.parametrize("refusal", [StatusError(413), ValueError("too many")])
@pytest.mark.parametrize(("limit", "found"), [(1, 1), (5, 4), (32, 32)])
def test_a_batch_limit_is_found_and_remembered(limit, found, refusal):
    provider = Provider(limit, refusal)
    embedder = Embedder(provider, timeout=10)
    assert list(embedder.documents(NOTES)) == NOTES
    provider.requests.clear()
    embedder.documents(NOTES)
    assert set(provider.requests) == {found}


def test_calibration_keeps_to_a_batch_limit():
    assert Embedder(Provider(limit=3), timeout=10).profile() == Embedder(Provider(), timeout=10).profile()


@pytest.mark.parametrize("refusal", [StatusError(400), StatusError(500), ValueError("too long")])
def test_a_refused_text_is_left_out_and_is_not_taken_for_a_batch_limit(refusal):
    embedder = Embedder(Provider(refusal=refusal), timeout=10)
    assert list(embedder.documents(["poison", *NOTES])) == NOTES
    assert embedder.batch_size == 64


def test_a_refused_store_item_holds_up_no_other(memory):
    memory.store.put(("docs",), "bad", {"text": "poison"})
    memory.store.put(("docs",), "good", {"text": "violin"})
    assert memory.store.search(("docs",), query="violin")[0].score > 0.5


def test_a_wrong_key_is_said_plainly(memory, provider, caplog):
    provider.errors = [StatusError(401)]
    memory.scope("ada").recall("bike")
    assert "Check its API key" in caplog.text


def test_queries_rest_after_a_rate_limit(memory, provider):
    provider.errors = [StatusError(429, {"Retry-After": "120"})]
    for query in ("bike", "red"):
        assert texts(memory.scope("ada").recall(query)) == ["Her bike is red."]
    assert provider.requests == [1]


def test_the_stores_queries_rest_too(memory, provider):
    provider.errors = [StatusError(429, {"Retry-After": "120"})]
    for query in ("violin", "cello"):
        memory.store.search(("docs",), query=query)
    assert provider.requests == [1]


def test_the_rest_ends_by_itself(memory, provider):
    provider.errors = [StatusError(429, {"Retry-After": "0.05"})]
    assert eventually(lambda: memory.scope("ada").recall("bike")[0].parts["semantic"] > 0.5)


def test_a_refused_query_rests_no_other(memory):
    memory.scope("ada").recall("poison")
    assert memory.scope("ada").recall("bike")[0].parts["semantic"] > 0.5


def test_a_scope_searched_before_the_embedder_came_up_is_then_searched_by_meaning(make, caplog):
    class Late(HashEmbeddings):
        is_up = False

        def embed_query(self, text):
            if not self.is_up:
                raise ConnectionError("not yet")
            return super().embed_query(text)

    embeddings = Late()
    memory = make(embeddings=embeddings, strict=False, worker=False)
    ada = memory.scope("ada")
    ada.remember("Her bike is red.")
    ada.recall("bike")
    embeddings.is_up = True
    memory._use_cases.upkeep.vectors.retry()  # As the worker does.

    assert ada.recall("red bike")[0].parts["semantic"] > 0
    assert "changed the embedder" not in caplog.text
