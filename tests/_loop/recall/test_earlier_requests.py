"""An earlier request is worth giving if it tells something, or if the past is asked about."""

import pytest
from helpers import say, texts


@pytest.mark.parametrize(
    ("earlier", "request_", "is_given"),
    [
        ("Find me a cheap restaurant for Friday", "Find me a cheap restaurant", False),
        ("Find me a cheap restaurant for Friday", "Did I ask for a cheap restaurant?", True),
        ("Find me a cheap restaurant in Bergen", "Find me a cheap restaurant", True),
    ],
)
def test_a_bare_request(memory, earlier, request_, is_given):
    ada = memory.scope("ada")
    say(ada, earlier)
    messages = [hit for hit in ada.context(request_).hits if hit.record.kind == "episode"]
    assert texts(messages) == [earlier] * is_given
