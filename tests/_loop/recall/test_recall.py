from datetime import timedelta

import numpy as np
import pytest
from helpers import Watched, assistant, config, eventually, fail, say, texts, user
from langchain.agents import create_agent
from langchain_core.cross_encoders import BaseCrossEncoder
from langchain_core.documents import BaseDocumentCompressor
from langchain_core.embeddings import Embeddings

from langmem_plus import EmbedderMismatchError, InputError, JobError, Policy
from langmem_plus.testing import HashEmbeddings, ScriptedModel

EPISODES = {"kinds": ["episode"]}


@pytest.fixture(params=["exact", "chroma", "keywords"])
def searched(request, make):
    """A function that indexes what has been recorded and gives the scope, on each search path in turn."""
    options = {
        "chroma": {"chroma": "embedded", "policy": Policy(exact_search_limit=0)},
        "keywords": {"embeddings": None},
    }
    memory = make(**options.get(request.param, {}))
    return lambda: memory.flush() or memory.scope("ada")


@pytest.mark.parametrize(
    ("text", "query"),
    [
        ("We were running late.", "run"),
        ("I bought a kayak.", "what did I buy?"),
        ("我下周要去北京出差", "北京"),
        ("東京でラーメンを食べました", "ラーメン"),
        ("Rendez-vous au café à Zürich", "cafe zurich"),
        ("मुझे चाय पसंद है", "चाय"),
        ("The parser is in C++.", "C++"),
        ("Where is order #4521?", "order #4521"),
    ],
)
def test_keywords_find(make, text, query):
    ada = make(embeddings=None).scope("ada")
    for other in (text, "The parser is in C.", "Where is order #9999?", "上海很大"):
        say(ada, other)
    assert texts(ada.recall(query, k=1, **EPISODES)) == [text]


@pytest.mark.parametrize("query", ["", "  ", "what's up?", '" OR 1=1 --', "a-b*", "\0", "31 February", "999 years ago"])
def test_any_string_is_a_query(ada, query):
    say(ada, "Hello there.")
    assert set(texts(ada.recall(query, **EPISODES))) <= {"Hello there."}


@pytest.mark.parametrize("options", [{"k": -1}, {"kinds": ["facts"]}, {"since": "soon"}, {"max_tokens": "9"}])
def test_bad_options_are_named(ada, options):
    with pytest.raises(InputError, match=next(iter(options)).rstrip("s")):
        ada.recall("x", **options)


def test_filters_come_before_ranking(searched, clock):
    ada, start = searched(), clock()
    say(ada, *(f"violin lesson {n}" for n in range(250)))
    ada.remember("violin strings", entity="Shop")
    ada.remember("violin lesson voucher", ttl=timedelta(hours=1))
    clock.advance(days=2)
    say(ada, "Sold the violin to a friend of the family.")
    ada = searched()
    assert texts(ada.recall("violin lesson", since=clock(), **EPISODES)) == [
        "Sold the violin to a friend of the family."
    ]
    assert (
        texts(ada.recall("violin lesson", kinds=["fact"]))
        == texts(ada.recall("violin", entity="shop"))
        == ["violin strings"]
    )
    assert not any("Sold" in text for text in texts(ada.recall("sold violin", until=start)))
    assert sum(map(len, texts(ada.recall("violin lesson", max_tokens=10)))) in range(1, 41)


def test_a_long_message_is_one_hit_with_its_best_passage(searched):
    long = "Nothing of note here. " * 300 + "The spare key is under the flowerpot. " + "More of nothing. " * 300
    say(searched(), long)
    [hit] = searched().recall("where is the spare key", **EPISODES)
    assert (hit.record.text, "flowerpot" in hit.passage, len(hit.passage) <= 500) == (long, True, True)


def test_an_answer_is_found_through_its_question(searched):
    searched().record([assistant("What is your dog called?"), user("Biscuit.")], session="a")
    say(searched(), "Rain again.", "Tax forms.")
    assert "Biscuit." in texts(searched().recall("dog called", k=2, **EPISODES))


def test_a_message_is_found_through_its_fact(searched):
    say(searched(), "We moved to Oslo.")
    say(searched(), "Rain again.", "Tax forms.")
    assert texts(searched().recall("location", k=1, **EPISODES)) == ["We moved to Oslo."]


def test_a_named_speaker_comes_first(ada):
    for name in ("Noor", "Tomas"):
        ada.record([user("I took up pottery.", name=name)], session=name)
    assert [ada.recall(f"Did {name} try pottery?", **EPISODES)[0].record.speaker for name in ("Noor", "Tomas")] == [
        "Noor",
        "Tomas",
    ]


def test_another_scope_s_words_do_not_move_a_score(make):
    memory = make(embeddings=None)
    say(memory.scope("ada"), "A biopsy on Monday.", "Lunch on Monday.")
    before = memory.scope("ada").recall("biopsy monday")
    say(memory.scope("bob"), *(f"biopsy {n}" for n in range(200)))
    assert make(embeddings=None).scope("ada").recall("biopsy monday") == before


@pytest.mark.parametrize(
    ("query", "session"),
    [
        ("what did we discuss yesterday?", "yesterday"),
        ("What did we talk about in March", "march"),
        ("what happened on 9 March 2024?", "march"),
        ("remind me what we said two days ago", "before"),
        ("last session", "yesterday"),
        ("Where did we leave off?", "yesterday"),
    ],
)
def test_time_in_a_query(ada, clock, query, session):
    say(ada, "The harbour festival needs lanterns.", session="yesterday", at=clock() - timedelta(days=1))
    say(ada, "Yesterday we discussed the last session of March.", session="before", at=clock() - timedelta(days=2))
    say(ada, "The glacier hike is booked.", session="march", at="2024-03-09T10:00")
    assert {hit.record.session for hit in ada.recall(query)} == {session}
    assert {hit.record.session for hit in ada.context(query).hits} <= {session}


def test_a_fresh_irrelevant_memory_never_beats_an_old_relevant_one(ada, clock):
    old = say(ada, "The spare key is under the flowerpot.")
    clock.advance(days=900)
    ada.remember("Allergic to wasps.", importance=1)
    say(ada, "I spent the whole of today sorting my enormous collection of stamps by year and colour.")
    assert ada.recall("Where can I find a key today?", kinds=["episode", "fact"])[0].record == old[0]


def test_the_later_of_two_answers_comes_first(ada, clock):
    say(ada, "My best 5K time is 27 minutes.", at=clock() - timedelta(days=400))
    say(ada, "My best 5K time is down to 25 minutes, hooray.", at=clock() - timedelta(days=300))
    assert "25" in ada.recall("What is my best 5K time?", **EPISODES)[0].passage


def test_the_parts_add_up_and_episodes_age_faster(make, clock):
    ada = make(policy=Policy.classic()).scope("ada")
    say(ada, "I love jazz.")
    clock.advance(days=30)
    hits = {hit.record.kind: hit for hit in ada.recall("jazz")}
    assert hits["episode"].parts["recency"] == 0.5 < hits["fact"].parts["recency"]
    parts = hits["fact"].parts
    assert hits["fact"].score == pytest.approx(
        0.6 * parts["relevance"] + 0.25 * parts["recency"] + 0.15 * parts["importance"], abs=1e-3
    )


def test_what_is_never_injected_sinks_and_a_search_changes_nothing(memory, ada, clock):
    ada.remember("The violin is in the attic.")
    ada.remember("The canoe is in the shed.")
    clock.advance(days=360)
    before = ada.recall("violin canoe")
    assert [ada.context("canoe") and ada.recall("violin canoe") for _ in range(3)] == [before] * 3
    create_agent(ScriptedModel(), middleware=[memory.middleware()]).invoke({"messages": "The violin?"}, config("t"))
    memory.flush()
    importance = {hit.passage.split()[1]: hit.parts["importance"] for hit in ada.recall("violin canoe", kinds=["fact"])}
    assert importance["violin"] > importance["canoe"]


class Squeezed(Embeddings):
    """An embedder whose similarities all lie between 0.8 and 1, as E5's do."""

    def __init__(self, inner):
        self.inner = inner

    def embed_documents(self, texts):
        return [self.embed_query(text) for text in texts]

    def embed_query(self, text):
        return np.append(self.inner.embed_query(text), 2).tolist()


@pytest.mark.parametrize("embedder", ["local", "squeezed", "hash", "none"])
def test_the_gate_holds_with_any_embedder(make, minilm, embedder):
    ada = make(
        embeddings={"local": minilm, "squeezed": Squeezed(minilm), "hash": HashEmbeddings()}.get(embedder)
    ).scope("ada")
    say(ada, "I love pizza.")
    say(ada, "I'm vegetarian.")
    assert "pizza" not in ada.context("Why was I charged twice on my invoice?").text
    assert ada.context("Thanks!").hits == []
    assert "User is vegetarian." in texts(ada.context("plan my dinner").hits)


def test_a_model_as_the_gate_and_its_failure(make):
    judge = ScriptedModel(['{"relevant": [2, 99]}', RuntimeError("down")])
    ada = make(gate=judge, strict=False).scope("ada")
    ada.remember("The violin is in the attic.")
    ada.remember("Has a bad back.")
    assert [texts(ada.context("Fetch the violin").hits) for _ in range(2)] == [
        ["Has a bad back."],
        ["The violin is in the attic."],
    ]
    assert ada.stats().model_calls == 2


class Scorer(BaseCrossEncoder):
    def score(self, text_pairs):
        return [float("fiddle" in text) for _, text in text_pairs]


class Compressor(BaseDocumentCompressor):
    def compress_documents(self, documents, query, callbacks=None):
        return [each for each in documents if "fiddle" in each.page_content]


@pytest.mark.parametrize("reranker", [Scorer(), Compressor()])
def test_a_reranker_has_its_say(make, reranker):
    ada = make(reranker=reranker).scope("ada")
    ada.remember("Old violin.")
    ada.remember("Old violin, a country fiddle.")
    assert texts(make().scope("ada").recall("old violin", k=1)) == ["Old violin."]
    [hit] = ada.recall("old violin", k=1)
    assert ("fiddle" in hit.passage, hit.parts["rerank"]) == (True, 1)


def test_changing_the_embedder_resumes_and_keywords_serve_meanwhile(make):
    memory, bystander, new = make(strict=False), make(strict=False).scope("ada"), Watched()
    say(memory.scope("ada"), *(f"note {n}" for n in range(200)))
    memory.flush()
    assert bystander.recall("note 7")[0].parts["semantic"] > 0
    new.size, new.trouble = 64, lambda _: len(new.documents) > 100 and fail()
    with pytest.raises(JobError):
        memory.reembed(new)
    assert [texts(scope.recall("note 177", k=1, **EPISODES)) for scope in (memory.scope("ada"), bystander)] == [
        ["note 177"]
    ] * 2
    new.trouble = None
    memory.reembed(new)
    assert (new.documents.count("note 3"), memory.scope("ada").stats().unembedded) == (1, 0)
    eventually(lambda: memory.scope("ada").recall("note 177")[0].parts["semantic"] > 1)
    with pytest.raises(EmbedderMismatchError):
        make()


def test_the_cache_stays_within_its_bytes_as_scopes_come_and_go(make):
    memory = make(policy=Policy(cache_bytes=100_000))
    for number in range(30):
        say(memory.scope(number), *(f"note {n} of {number}" for n in range(10 + 100 * (number == 7))))
        assert texts(memory.scope(number).recall("note 3", k=1, **EPISODES)) == [f"note 3 of {number}"]
    assert 0 < memory._use_cases.upkeep.tables._cache.get().bytes <= 100_000


@pytest.mark.parametrize(
    ("phrase", "days_ago"),
    [("since Monday", {0, 1, 2}), ("over the weekend", {3}), ("between 20 December and 29 December", {3, 9})],
)
def test_a_span_of_time(ada, clock, phrase, days_ago):
    for days in (0, 1, 2, 3, 9, 40):  # The clock shows a Wednesday.
        say(ada, "The harbour needs lanterns.", session=str(days), at=clock() - timedelta(days=days, hours=1))
    assert {int(hit.record.session) for hit in ada.recall(f"what did we discuss {phrase}?", k=20)} == days_ago


def test_an_allergy_is_not_buried_under_talk_of_food_nor_raised_by_code(ada):
    say(ada, "I'm allergic to sesame.")
    for minutes in range(30):
        say(ada, f"Can I plan a dinner that cooks in {minutes} minutes?")
    assert "User is allergic to sesame." in texts(ada.context("Plan my dinner.").hits)
    assert "sesame" not in ada.context("Add a health check to my Docker service").text


@pytest.mark.parametrize(
    ("text", "rival", "query"),
    [
        ("Staging runs 2.10.1.", "Production runs 2.1.10.", "2.10.1"),
        ("The NAS is at 192.168.1.20.", "The printer is at 192.168.20.1.", "What is at 192.168.1.20?"),
        ("Write to a.b@x.org.", "Write to b.a@x.org.", "a.b@x.org"),
    ],
)
def test_an_identifier_finds_its_own_record(searched, text, rival, query):
    searched().remember(text, attribute="first")
    searched().remember(rival, attribute="second")
    assert texts(searched().recall(query, k=1)) == [text]


@pytest.mark.parametrize(
    ("text", "query"),
    [
        ("Mieszkam w Warszawie.", "Warszawa"),
        ("Я живу в Москве.", "Москвой"),
        ("أعيش في القاهرة", "قاهرة"),
        ("The function getInvoiceTotal rounds down.", "invoice total"),
        ("She reacts to penicillin.", "pennicillin"),
        ("Will is the brother.", "Who is Will?"),
    ],
)
def test_keywords_alone_find_a_nearby_form(make, text, query):
    ada = make(embeddings=None).scope("ada")
    say(ada, text)
    say(ada, "Rain again.")
    assert texts(ada.recall(query, **EPISODES)) == [text]
