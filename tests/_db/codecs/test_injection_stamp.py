from langmem_plus._db.codecs.injection_stamp import STAMP, SharedBrief, Stamp

VALUE = Stamp(max_tokens=600, shared=(SharedBrief(token="ab12", version=3),), history="m1")


def test_the_stored_form():
    assert STAMP.encode(VALUE) == '[600,[["ab12",3]],"m1"]'


def test_a_released_stamp_reads():
    assert STAMP.decode('[600, [["ab12", 3]], "m1"]') == VALUE


def test_a_stamp_with_no_shared_scope_and_no_history():
    assert STAMP.decode("[600, [], null]") == Stamp(max_tokens=600, shared=(), history=None)
