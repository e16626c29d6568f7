from langmem_plus._core.records import Considered
from langmem_plus._db.codecs.injection_stamp import Stamp
from langmem_plus._db.codecs.stored_brief import STORED_BRIEF, StoredBrief

VALUE = StoredBrief(
    stamp=Stamp(max_tokens=600, shared=(), history=None),
    text="Lives in Tromsø.",
    considered=[Considered(id="r1", verdict="brief", score=None, parts={})],
    until=1700,
)


def test_the_stored_form():
    assert STORED_BRIEF.encode(VALUE) == r'["[600,[],null]","Lives in Tromsø.","[[\"r1\",\"brief\",null,{}]]",1700]'


def test_a_released_brief_reads():
    stored = r'["[600, [], null]", "Lives in Tromsø.", "[[\"r1\",\"brief\",null,{}]]", 1700]'
    assert STORED_BRIEF.decode(stored) == VALUE
