import logging
import os
import shutil
import threading

import numpy as np
import pytest
from helpers import Watched, eventually, fail, files, python, say, texts

from langmem_plus import InputError, JobError, LocalEmbeddings, ModelError, Policy
from langmem_plus._index.keywords import Keywords, Term
from langmem_plus._models.download import Download
from langmem_plus._models.minilm import REPOSITORY, REVISION

NOTES = [f"Note {n} is about the {thing}." for n, thing in enumerate(["harbour", "violin", "glacier", "lantern"] * 30)]
THROUGH_CHROMA = {"chroma": "embedded", "policy": Policy(exact_search_limit=0)}


def collections(location):
    code = """
        import sys, chromadb
        for each in sorted(chromadb.PersistentClient(sys.argv[1]).list_collections(), key=lambda each: each.name):
            print(each.name, each.count())
    """
    return python(code, location / "chroma").stdout.split()


@pytest.mark.folder
def test_chroma_holds_two_collections_and_no_text(make, location):
    with make(chroma="embedded") as memory:
        say(memory.scope("ada@example.com"), "I love xylophones.", "Hello there.")
        memory.flush()
    assert collections(location) == ["episodic", "3", "semantic", "2"]  # The fact, and when it matters.
    assert not any(b"xylophone" in data or b"example.com" in data for data in files(location / "chroma").values())


def test_chroma_and_exact_search_agree(make):
    exact, indexed = make(), make(**THROUGH_CHROMA)
    say(exact.scope("ada"), *NOTES)
    say(exact.scope("bob"), "Note 7 is about the lantern, says Bob.")
    indexed.flush()
    for query in ("note 7 lantern", "violin 41", "glacier 2"):
        assert texts(indexed.scope("ada").recall(query, k=3)) == texts(exact.scope("ada").recall(query, k=3))


def test_chroma_search_sees_what_is_still_in_the_outbox(make):
    memory = make(**THROUGH_CHROMA)
    say(memory.scope("ada"), *NOTES)
    memory.flush()
    memory.scope("ada").remember("The zeppelin is moored.")
    assert memory.scope("ada").recall("zeppelin moored")[0].parts["semantic"] > 0.5


@pytest.mark.parametrize("damage", ["deleted", "killed", "garbage"])
@pytest.mark.folder
def test_a_damaged_chroma_is_rebuilt_without_embedding_again(make, location, damage):
    with make(**THROUGH_CHROMA) as memory:
        say(memory.scope("ada"), *NOTES)
        memory.flush()
    if damage == "deleted":
        shutil.rmtree(location / "chroma")
    elif damage == "killed":
        (location / "chroma" / "state").unlink()
    else:
        (location / "chroma" / "chroma.sqlite3").write_bytes(os.urandom(50_000))
    embeddings = Watched()
    with make(**THROUGH_CHROMA, embeddings=embeddings, strict=False) as memory:
        assert texts(memory.scope("ada").recall("note 7 lantern", k=1)) == [NOTES[7]]
        memory.flush()
    assert collections(location)[1] == str(len(NOTES) + 1)
    assert not set(embeddings.documents) & set(NOTES)


def test_a_second_memory_on_the_location_sees_each_write_at_once(make):
    writer, reader = make().scope("ada"), make().scope("ada")
    for note in NOTES[:5]:
        say(writer, note)
        assert texts(reader.recall(note, k=1, kinds=["episode"])) == [note]


def test_a_failing_embedder_warns_once_loses_nothing_and_catches_up(make, caplog):
    embeddings = Watched()
    embeddings.trouble = fail
    memory = make(embeddings=embeddings, strict=False)
    ada = memory.scope("ada")
    ada.remember("Her bike is red.")
    with caplog.at_level(logging.WARNING):
        assert texts(ada.recall("bike")) == texts(ada.recall("red")) == ["Her bike is red."]
    assert len([record for record in caplog.records if "keyword" in record.message]) == 1
    with pytest.raises(JobError, match="ConnectionError"):
        memory.flush()
    embeddings.trouble = None
    eventually(lambda: ada.recall("bike")[0].parts["semantic"] > 0.5)


def test_strict_raises_instead(make):
    embeddings = Watched()
    ada = make(embeddings=embeddings).scope("ada")
    say(ada, "Hello.")
    embeddings.trouble = fail
    with pytest.raises(ModelError):
        ada.recall("hello")


def test_a_hung_embedder_is_waited_for_once(make):
    embeddings, release = Watched(), threading.Event()
    ada = make(embeddings=embeddings, strict=False, policy=Policy(embedder_timeout=0.2)).scope("ada")
    ada.remember("Her bike is red.")
    embeddings.trouble = lambda _: release.wait()
    assert texts(ada.recall("bike")) == texts(ada.recall("red")) == ["Her bike is red."]
    assert "red" not in embeddings.queries
    release.set()


def test_a_text_that_the_embedder_refuses_holds_up_no_other(make):
    embeddings = Watched()
    embeddings.trouble = lambda text: "poison" in text and fail()
    memory = make(embeddings=embeddings, strict=False)
    memory.scope("ada").remember("The poison one.")
    memory.scope("ada").remember("The harmless one.")
    with pytest.raises(JobError, match="refuses 1 "):
        memory.flush()
    assert memory.scope("ada").recall("harmless")[0].parts["semantic"] > 0.5


def test_without_the_hub_the_default_embedder_warns_once_and_keywords_serve(tmp_path):
    code = """
        import sys
        from langmem_plus import Memory
        with Memory(sys.argv[1]) as memory:
            ada = memory.scope("ada")
            ada.remember("Her bike is red.")
            memory.flush()
            print(ada.recall("bike")[0].record.text, len(ada.recall("red")))
    """
    done = python(code, tmp_path / "m", env=os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path / "hub")})
    assert done.stdout == "Her bike is red. 1\n"
    assert done.stderr.count("Searching by keyword") == 1


def test_the_local_model_knows_meaning_and_reads_past_128_tokens(minilm):
    dog, puppy, tax = np.array(minilm.embed_documents(["I have a dog.", "My puppy barks.", "File the tax return."]))
    assert dog @ puppy > dog @ tax + 0.2
    filler = "word " * 150
    assert minilm.embed_query(filler + "violin concert") != minilm.embed_query(filler + "glacier hike")


def test_the_local_model_loads_from_a_folder(minilm, tmp_path):
    with pytest.raises(InputError, match=r"tokenizer\.json"):
        LocalEmbeddings(tmp_path)
    (tmp_path / "onnx").mkdir()
    for name in ("tokenizer.json", "onnx/model_quantized.onnx"):
        shutil.copy(Download(REPOSITORY, REVISION, [name]).paths()[0], tmp_path / name)
    assert LocalEmbeddings(tmp_path).embed_query("hello") == minilm.embed_query("hello")


def test_keyword_scores_do_not_depend_on_how_the_pieces_arrived():
    chance = np.random.default_rng(0)
    pieces = [chance.integers(1, 300, chance.integers(0, 30), np.uint32).tobytes() for _ in range(700)]
    at_once, one_by_one = Keywords(), Keywords()
    at_once.extend(pieces)
    for piece in pieces:
        one_by_one.extend([piece])
    for hashes in chance.integers(1, 320, (20, 4)).tolist():
        query = list(map(Term, hashes))
        assert at_once.score(query).bm25.any()
        for expected, found in zip(at_once.score(query), one_by_one.score(query), strict=True):
            np.testing.assert_array_equal(found, expected)


def test_a_message_that_was_a_query_is_not_embedded_again(make, minilm, monkeypatch):
    memory = make(embeddings=minilm, worker=False)
    ada = memory.scope("ada")
    ada.record("Something else.", session="s")
    ada.recall("Where is the kettle?")
    embedded, real = [], minilm._vector
    monkeypatch.setattr(minilm, "_vector", lambda text: embedded.append(text) or real(text))
    ada.record(["The cups are here.", "Where is the kettle?", "The tea is there."], session="s")
    [hit] = ada.recall("Kettle, where?", k=1, kinds=["episode"])
    assert sorted(embedded) == ["Kettle, where?", "The cups are here.", "The tea is there."]
    assert hit.record.text == "Where is the kettle?"
    assert hit.parts["semantic"] > 1
