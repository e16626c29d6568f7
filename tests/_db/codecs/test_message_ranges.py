from langmem_plus._db.codecs import message_ranges

STORED = "[[0, 2], [5, 6]]"


def test_ranges_are_written_as_released():
    assert message_ranges.encode([[0, 2], [5, 6]]) == STORED


def test_released_ranges_are_read():
    assert message_ranges.decode(STORED) == [[0, 2], [5, 6]]
