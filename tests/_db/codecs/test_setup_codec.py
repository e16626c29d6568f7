import json

from langmem_plus._db.codecs.setup import SETUP, Setup

STORED = '{"embedder": "HashEmbeddings(size=2)", "embedded": true}'
VALUE = Setup(embedder="HashEmbeddings(size=2)", embedded_chroma=True)


def test_a_released_setup_is_read():
    assert SETUP.decode(STORED) == VALUE


def test_a_setup_is_written_as_released():
    assert json.dumps(SETUP.to_json(VALUE)) == STORED
