import uuid
from datetime import UTC, datetime, timedelta

import pytest
from helpers import assistant, calls, say, texts, user, values
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st
from langchain_core.messages import HumanMessage, SystemMessage, ToolMessage

from langmem_plus import InputError
from langmem_plus._loop.recall.query import Query


def test_an_episode_has_its_provenance(ada):
    at = datetime(2024, 3, 1, tzinfo=UTC)
    ada.record([SystemMessage("Be kind."), HumanMessage("Hello.", id="m1", name="Ada")], session="mon", at=at)
    [episode] = ada.episodes()
    assert episode.kind == "episode"
    assert episode.text == "Hello."
    assert episode.source == "user"
    assert episode.speaker == "Ada"
    assert episode.session == "mon"
    assert episode.at == at
    assert episode.message_ids == ("m1",)
    assert episode.scope == ("ada",)


def test_recording_again_changes_nothing(ada):
    messages = [user("Hi.", id=1), assistant("Hello.", id=2)]
    assert len(ada.record(messages, session="a")) == 2
    assert ada.record(messages, session="a") == []
    assert len(ada.record(messages, session="b")) == 2


def test_new_text_under_an_old_id_is_a_new_version_and_takes_its_facts_along(ada):
    ada.record([user("I love jazz.", id="1")], session="a")
    assert values(ada) == ["jazz"]
    ada.record([user("I love opera.", id="1")], session="a")
    assert texts(ada.episodes()) == ["I love opera."]
    assert values(ada) == ["opera"]
    assert not any("jazz" in text for text in texts(ada.recall("jazz")))


def test_messages_without_ids_are_known_by_their_place(ada):
    history = [user("Ready?"), assistant("yes"), user("Sure?"), assistant("yes")]
    for batch in (history[:2], history[:2], history, history[2:], [*history[2:], user("Go.")]):
        ada.record(batch, session="a")
    assert texts(ada.episodes()) == ["Ready?", "yes", "Sure?", "yes", "Go."]


def test_saying_something_again_later_is_not_a_repeat(ada):
    for city in ("Paris", "Rome", "Paris"):
        ada.record(user(f"I live in {city}."), session="a")
    assert values(ada) == ["Paris"]


def test_blocks_images_and_empty_messages(ada):
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    messages = [user([{"type": "text", "text": "Look."}, image]), user([image]), user(""), assistant(None), user(" ")]
    ada.record(messages, session="a")
    assert texts(ada.episodes()) == ["Look."]


def test_a_tool_result_is_paired_with_a_call_from_an_earlier_batch(ada):
    ada.record([calls("book", "c1", city="Oslo")], session="a")
    ada.record([ToolMessage("Error: no seats", tool_call_id="c1")], session="a")
    [episode] = ada.episodes()
    assert episode.outcome == "failure"
    assert episode.data == {"action": "book", "arguments": {"city": "Oslo"}}


def test_a_bad_message_stops_the_whole_batch(ada):
    with pytest.raises(InputError, match="Message 1"):
        ada.record([user("Fine."), {"role": "wizard", "content": "x"}], session="a")
    with pytest.raises(InputError, match="session"):
        ada.record([user("Fine.")], session=None)
    assert ada.episodes() == []


def test_integers_and_uuids_are_labels(memory):
    key = uuid.uuid4()
    say(memory.scope(42, key), "Hello.")
    assert texts(memory.scope("42", str(key)).episodes()) == ["Hello."]
    assert memory.scope("42").episodes() == []


def test_recalled_text_pasted_into_a_message_is_not_captured(ada):
    ada.remember("I live in Lisbon.")
    say(ada, f"{ada.context('hi').text}\n\nWhat now?")
    assert texts(ada.episodes()) == ["What now?"]


@settings(max_examples=60, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.text(st.characters(exclude_categories=["Cs"]) | st.just("\0"), min_size=1).filter(str.strip))
def test_any_text_is_kept_verbatim_and_is_a_valid_query(memory, text):
    scope = memory.scope(text, uuid.uuid4())
    say(scope, text, session=text)
    assert texts(scope.episodes(text)) == [text]
    found = texts(scope.recall(text, kinds=["episode"]))
    assume(not Query.read(text, datetime.now(UTC)).by_time)  # "Yesterday" asks for what was said then.
    assert found == [text]


def test_a_lone_surrogate_is_replaced(ada):
    say(ada, "caf\ud800 crème")
    assert texts(ada.recall("creme \udfff", kinds=["episode"])) == ["caf\ufffd crème"]


async def test_the_async_twins(memory, ada):
    await ada.arecord([user("I live in Lisbon.")], session="a")
    fact = await ada.aremember("Her bike is red.")
    await memory.aflush()
    assert texts(await ada.arecall("bike", k=1)) == ["Her bike is red."]
    assert "Lisbon" in (await ada.acontext("hi")).text
    assert len(await ada.afacts()) == 2
    assert len(await ada.aepisodes()) == 1
    assert (await ada.awhy(fact.id)).evidence[0].source == "application"


def test_a_user_s_text_blocks_are_kept_apart_and_a_model_s_joined(ada):
    blocks = [{"type": "input_text", "text": "I live in Oslo"}, {"type": "text", "text": "Thanks"}]
    reply = [{"type": "output_text", "text": "Oslo is"}, {"type": "text", "text": ", I hear, cold."}]
    said = ada.record([user(blocks), assistant(reply)], session="s")
    assert texts(said) == ["I live in Oslo\nThanks", "Oslo is, I hear, cold."]


def test_new_words_are_not_mistaken_for_deleted_ones(memory, ada, clock):
    ada.record(user("I'm vegan.", id="1"), session="s")
    ada.erase(purge=False)
    assert ada.record(user("I'm vegan.", id="1"), session="s") == []
    assert ada.record(user("I love jazz.", id="1"), session="s")
    ada.record("At the office.", session="status", ttl=timedelta(hours=1))
    clock.advance(days=1)
    memory.maintain()
    assert texts(ada.record(["At the office.", "Home."], session="status")) == ["Home."]  # A history, sent again.
    assert ada.record("At the office.", session="status")
