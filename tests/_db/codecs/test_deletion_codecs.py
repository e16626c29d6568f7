import pytest

from langmem_plus._core.deleted_text import DeletedText
from langmem_plus._core.records import Considered
from langmem_plus._core.thread_work import ThreadWork
from langmem_plus._db.codecs.considered import CONSIDERED
from langmem_plus._db.codecs.thread_work import THREAD_WORK

WORK = ThreadWork(
    delete=["old"],
    scrub={"t": ["m1"]},
    deleted_text=DeletedText(texts=["I live in Oslo."], values=["Oslo"], summaries=True),
    exchanges=False,
    speaker="crm",
)
WEIGHED = [Considered(id="r1", verdict="kept", score=0.5, parts={"words": 1.0})]

pytestmark = pytest.mark.parametrize(
    ("codec", "value", "stored"),
    [
        (THREAD_WORK, WORK, '[["old"],{"t":["m1"]},[["I live in Oslo."],["Oslo"],true],false,"crm"]'),
        (CONSIDERED, WEIGHED, '[["r1","kept",0.5,{"words":1.0}]]'),
    ],
)


def test_version_1_is_written(codec, value, stored):
    assert codec.encode(value) == stored


def test_version_1_is_read(codec, value, stored):
    assert codec.decode(stored) == value
