"""Times at and beyond the ends of the calendar."""

import json
from datetime import UTC, datetime, timedelta, timezone

import pytest
from helpers import extracting, say, texts, user

from langmem_plus import InputError
from langmem_plus._core.times import bound

BEYOND = ["0001-01-01T00:00:00+01:00", "9999-12-31T23:59:59-01:00"]


def import_chat(scope, at, folder):
    (folder / "chat.json").write_text(json.dumps([user("Hello.", timestamp=at)]))
    scope.import_chats(folder / "chat.json")


def import_fact(scope, at, folder):
    (folder / "facts.csv").write_text(f"text,at\nLikes tea.,{at}\n")
    scope.import_facts(folder / "facts.csv")


WAYS_IN = {
    "record": lambda scope, at, _: say(scope, "Hello.", at=at),
    "a datetime": lambda scope, at, _: say(scope, "Hello.", at=datetime.fromisoformat(at)),
    "a message's own": lambda scope, at, _: scope.record([user("Hello.", at=at)], session="s"),
    "remember": lambda scope, at, _: scope.remember("Likes tea.", at=at),
    "import_chats": import_chat,
    "import_facts": import_fact,
}


@pytest.mark.parametrize("at", BEYOND)
@pytest.mark.parametrize("way", WAYS_IN)
def test_a_time_beyond_the_calendar_is_refused(ada, tmp_path, way, at):
    with pytest.raises(InputError):
        WAYS_IN[way](ada, at, tmp_path)
    assert ada.episodes() == ada.facts() == []


def test_such_a_time_still_serves_as_a_bound(ada):
    say(ada, "The violin is in the attic.")
    assert len(ada.recall("violin", kinds=["episode"], since=BEYOND[0], until=BEYOND[1])) == 1


@pytest.mark.parametrize("hours", [-8, 9])
@pytest.mark.parametrize("at", BEYOND)
@pytest.mark.parametrize("with_model", [False, True])
def test_a_scope_that_holds_one_opens(make, fresh, tmp_path, at, hours, with_model):
    said = "I moved to Oslo 3 hours ago."
    model = extracting({"quote": said, "attribute": "city", "value": "Oslo", "text": "The user lives in Oslo."})
    now = datetime(2025, 3, 1, tzinfo=timezone(timedelta(hours=hours)))
    memory = make(clock=lambda: now, model=model if with_model else None, worker=False)
    ada = memory.scope("ada")
    say(ada, said)
    with memory._worker.db.write() as tx:  # As the first release stored it.
        tx.run("UPDATE records SET at = ?", bound(at))
    memory.flush()

    [episode] = ada.episodes()
    assert episode.at in (datetime.min.replace(tzinfo=UTC), datetime.max.replace(tzinfo=UTC))
    assert said in texts(ada.recall("moved to Oslo"))
    assert "Oslo" in ada.context("When did I say that I moved to Oslo?").text
    assert len(ada.sessions()) == 1
    assert ada.why(episode.id)
    assert ada.export("readable")
    (tmp_path / "ada.jsonl").write_text("\n".join(map(json.dumps, ada.export())))
    with fresh() as other:
        other.restore(tmp_path / "ada.jsonl")
        assert texts(other.scope("ada").episodes()) == [said]
    memory.maintain()
    assert ada.erase().purged
