import pytest
from helpers import say, texts
from typer.testing import CliRunner

from langmem_plus._cli import app

MOVE = "I live in Lisbon. My booking is ZX81."


@pytest.fixture
def forget(location, ada):
    say(ada, MOVE)
    city = next(fact.id for fact in ada.facts() if fact.value == "Lisbon")

    def invoke(*options, target=(city,), input=None):
        arguments = ["forget", *target, "--scope", "ada", *options]
        return CliRunner().invoke(app, arguments, input, {"LANGMEM_PLUS_MEMORY": str(location)})

    return invoke


def test_a_dry_run_shows_what_would_go_and_asks_nothing(forget, ada):
    shown = forget("--dry-run").output
    assert "would remove episode" in shown and MOVE in shown
    assert texts(ada.episodes()) == [MOVE]


def test_without_the_exchange_the_rest_of_the_message_stays(forget, ada):
    assert forget("--no-exchange", "--yes").exit_code == 0
    assert texts(ada.episodes()) == ["[forgotten] My booking is ZX81."]


def test_a_dry_run_of_a_session_shows_what_would_go(forget, ada):
    assert MOVE in forget("--dry-run", target=("--session", ada.episodes()[0].session)).output
    assert texts(ada.episodes()) == [MOVE]


def test_a_dry_run_of_a_source_is_refused_and_deletes_nothing(forget, ada):
    refused = forget("--dry-run", "--yes", target=("--source", "user"))
    assert "goes with a record's id" in refused.output
    assert texts(ada.episodes()) == [MOVE]
