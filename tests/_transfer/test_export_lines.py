from typing import NamedTuple

import pytest

from langmem_plus import InputError
from langmem_plus._transfer.export_lines import RowCodec, ThreadLine


class Renamed(NamedTuple):
    said_at: int
    size: int


NOTE = RowCodec(line_type="note", row=Renamed, fields={"at": "said_at", "length": "size"}, times=["at"])
LINE = {"type": "note", "at": "1970-01-01T00:00:01+00:00", "length": 3}


def test_a_line_keeps_its_keys_whatever_the_fields_are_called():
    assert NOTE.write(Renamed(said_at=1_000_000, size=3)) == LINE
    assert NOTE.read(LINE) == Renamed(said_at=1_000_000, size=3)


def test_an_error_names_the_line_s_key():
    with pytest.raises(InputError, match=r"^length: "):
        NOTE.read(LINE | {"length": "long"})


def test_a_thread_s_row_is_listed_in_the_format_s_order():
    row = {"body": b"hi", "type": "msgpack", "message_id": "m", "number": 4}
    line = {"type": "thread", "name": "t", "table": "messages", "row": [4, "m", "msgpack", {"base64": "aGk="}]}
    assert ThreadLine(name="t", table="messages", row=row).write() == line
    assert ThreadLine.read(line).row == row
