from langmem_plus._db.codecs.open_calls import OPEN_CALLS, ToolCall

VALUE = {"c1": ToolCall(name="book", arguments={"city": "Tromsø"})}


def test_the_stored_form():
    assert OPEN_CALLS.encode(VALUE) == '{"c1":{"action":"book","arguments":{"city":"Tromsø"}}}'


def test_released_calls_read():
    assert OPEN_CALLS.decode('{"c1": {"action": "book", "arguments": {"city": "Tromsø"}}}') == VALUE
