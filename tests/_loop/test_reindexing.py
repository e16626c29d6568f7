from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from helpers import Watched, eventually, fail, python, texts

from langmem_plus import JobError, Policy
from langmem_plus._db.location import open_location
from langmem_plus._index import analyser
from langmem_plus._index import pieces as cutting
from langmem_plus._loop.reindexing import Pass
from langmem_plus._runtime.doctor import Doctor

SHORT = "The kettle is copper."
FIRST, SECOND = "The violin hangs above the old harbour door.", "A glacier feeds the lantern maker's stream."
LONG = f"{FIRST} {SECOND}"


@pytest.fixture(autouse=True)
def count_from_one(monkeypatch):
    monkeypatch.setattr(analyser, "ANALYSER_VERSION", 1)


@pytest.fixture
def upgrade(monkeypatch):
    """Moves to an analyser that cuts LONG in two, and leaves SHORT whole."""

    def raise_version():
        monkeypatch.setattr(analyser, "ANALYSER_VERSION", analyser.ANALYSER_VERSION + 1)
        monkeypatch.setattr(cutting, "PIECE_CHARS", 60)

    return raise_version


@pytest.fixture
def fill(make):
    def write(*notes, **options):
        with make(worker=False, **options) as memory:
            for note in notes:
                memory.scope("ada").remember(note)
            memory.flush()

    return write


@pytest.fixture
def stored(location):
    """Reads one value from each row of `pieces`."""

    def read(expression):
        with closing(open_location(location)) as opened, opened.records.read() as tx:
            return tx.column(f"SELECT {expression} FROM pieces ORDER BY record, start")

    return read


def reindexer(memory):
    return memory._worker.reindexer


def outdated(memory):
    db, chroma_sync = memory._worker.db, memory._worker.chroma_sync
    checks = {check.name: check for check in Doctor(db=db, threads_db=db, chroma_sync=chroma_sync).examine()}
    return checks["analyser"].detail


def many(count):
    return [f"Note {number}: {LONG}" for number in range(count)]


def test_flush_reindexes_and_embeds_only_what_changed(fill, upgrade, make, stored):
    fill(SHORT, LONG)
    upgrade()
    embeddings = Watched()
    make(embeddings=embeddings, worker=False).flush()
    assert stored("analyser") == [2, 2, 2]
    assert all(stored("vector"))
    assert [text.strip() for text in embeddings.documents if text in LONG or text in SHORT] == [FIRST, SECOND]


def test_an_unchanged_piece_keeps_its_id(fill, upgrade, make, stored):
    fill(SHORT)
    before = stored("id")
    upgrade()
    make(worker=False).flush()
    assert stored("id") == before


def test_new_terms_need_no_embedder(fill, upgrade, make, stored, monkeypatch):
    fill(SHORT)
    vectors, terms = stored("vector"), cutting.index_keys
    upgrade()
    monkeypatch.setattr(cutting, "index_keys", lambda text: terms(f"{text} samovar"))
    memory = make(embeddings=None, worker=False)
    memory.flush()
    assert texts(memory.scope("ada").recall("samovar")) == [SHORT]
    assert stored("vector") == vectors


def test_a_new_wording_is_embedded_though_the_span_is_the_same(fill, upgrade, make, monkeypatch):
    fill(SHORT)
    upgrade()
    worded = lambda record, span, version: f"{record.kind}: " * (version - 1) + record.text  # noqa: E731
    monkeypatch.setattr(analyser, "embedded_text", worded)
    embeddings = Watched()
    make(embeddings=embeddings, worker=False).flush()
    assert f"fact: {SHORT}" in embeddings.documents


def test_the_worker_does_it_unasked(fill, upgrade, make, stored):
    fill(*many(70))
    upgrade()
    make().scope("ada").recall("violin")
    assert eventually(lambda: set(stored("analyser")) == {2}, 30)


@pytest.mark.parametrize("options", [{}, {"chroma": "embedded", "policy": Policy(exact_search_limit=0)}])
def test_search_has_no_gap(fill, upgrade, make, stored, options):
    fill(SHORT, LONG, **options)
    memory = make(worker=False, **options)
    ada = memory.scope("ada")
    assert texts(ada.recall("glacier stream", k=1)) == [LONG]
    upgrade()
    reindexer(memory).advance(Pass())
    assert all(stored("vector"))
    assert ada.recall("glacier stream")[0].parts["semantic"] > 0.5
    memory.flush()
    [hit] = ada.recall("glacier stream", k=1)
    assert hit.record.text == LONG
    assert hit.parts["semantic"] > 0.5


def test_without_an_embedder_old_vectors_stay_and_doctor_says_so(fill, upgrade, make, stored):
    fill(LONG, SHORT)
    vectors = stored("vector")
    upgrade()
    memory = make(embeddings=None, worker=False)
    assert "2 records to re-index" in outdated(memory)
    memory.flush()
    assert stored("vector") == vectors
    assert "1 records to re-index" in outdated(memory)


def test_a_memory_that_never_had_vectors_is_reindexed_whole(fill, upgrade, make, stored):
    fill(LONG, embeddings=None)
    upgrade()
    make(embeddings=None, worker=False).flush()
    assert stored("analyser") == [2, 2]


def test_an_outage_loses_no_vector_and_is_caught_up(fill, upgrade, make, stored):
    fill(LONG)
    vectors, embeddings = stored("vector"), Watched()
    upgrade()
    memory = make(embeddings=embeddings, worker=False)
    embeddings.trouble = fail
    with pytest.raises(JobError, match="ConnectionError"):
        memory.flush()
    assert stored("vector") == vectors
    embeddings.trouble = None
    memory.flush()
    assert stored("analyser") == [2, 2]


def test_a_refused_text_holds_up_no_other_record(fill, upgrade, make, stored):
    fill(f"{FIRST} The poison is under the third stair.", LONG)
    upgrade()
    embeddings = Watched()
    embeddings.trouble = lambda text: "poison" in text and fail()
    with pytest.raises(JobError, match="parts of 1 records"):
        make(embeddings=embeddings, worker=False).flush()
    assert stored("analyser") == [1, 2, 2]
    assert all(stored("vector"))


def test_what_is_forgotten_during_the_embedding_stays_gone(fill, upgrade, make, stored):
    fill(LONG)
    upgrade()
    ada, embeddings = make(worker=False).scope("ada"), Watched()
    embeddings.trouble = lambda text: SECOND in text and ada.forget(ada.facts()[0].id)
    reindexer(make(embeddings=embeddings, worker=False)).advance(Pass())
    assert stored("id") == []


def test_an_older_analyser_leaves_newer_pieces_alone(fill, upgrade, make, stored, monkeypatch):
    upgrade()
    fill(LONG)
    monkeypatch.setattr(analyser, "ANALYSER_VERSION", 1)
    make(worker=False).flush()
    assert stored("analyser") == [2, 2]


def test_two_memories_at_once_double_nothing(fill, upgrade, make, stored):
    fill(*many(70))
    upgrade()
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda memory: memory.flush(), [make(), make()]))
    assert stored("analyser") == [2] * 140


def test_it_resumes_after_a_kill(fill, upgrade, make, stored, location):
    fill(*many(70))
    code = """
        import os, sys
        from langmem_plus import Memory
        from langmem_plus._db import pieces
        from langmem_plus._index import analyser, pieces as cutting
        from langmem_plus.testing import HashEmbeddings
        analyser.ANALYSER_VERSION, cutting.PIECE_CHARS = 2, 60
        insert, inserted = pieces.insert, []

        def insert_or_die(*args, **options):
            if len(inserted) == 66:
                os._exit(0)
            inserted.append(insert(*args, **options))

        pieces.insert = insert_or_die
        Memory(sys.argv[1], embeddings=HashEmbeddings(), chroma=None, worker=False).flush()
    """
    python(code, location)
    assert stored("analyser") == [2] * 128 + [1] * 6
    upgrade()
    make(worker=False).flush()
    assert stored("analyser") == [2] * 140


@pytest.mark.folder
def test_finding_nothing_to_do_reads_no_table(fill, make):
    fill(*many(70))
    memory, steps = make(worker=False), []
    with memory._worker.db.read() as tx:
        tx.value("SELECT 1 FROM pieces")
        tx._connection.set_progress_handler(lambda: steps.append(1), 1)
    assert not reindexer(memory).is_needed()
    assert 0 < len(steps) < 70
