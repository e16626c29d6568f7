"""The ranking's signals, one at a time, on records that differ in nothing else."""

from datetime import timedelta

import pytest
from helpers import assistant, say, user

from langmem_plus._loop.recall import rank


@pytest.fixture
def signal(ada, monkeypatch):
    """The values that one signal takes in a search, by the order in which the records were captured."""
    seen, real = [], rank.signals

    def spy(pool):
        seen.append(real(pool))
        return seen[-1]

    monkeypatch.setattr(rank, "signals", spy)

    def values(name, query):
        ada.recall(query, kinds=["episode"])
        return seen[-1][name].tolist()

    return values


def test_every_signal_has_a_weight(ada, signal):
    say(ada, "The kiln is hot.")
    assert all(len(signal(name, "kiln")) == 1 for name in rank.WEIGHTS)


def test_a_reply_to_a_matching_question_gets_the_answer_signal(ada, signal):
    ada.record([assistant("Which glaze was it?"), user("Celadon.")], session="asked")
    ada.record([assistant("Which glaze was it."), user("Celadon.")], session="told")
    _, after_question, _, after_statement = signal("answer", "glaze")
    assert after_question > after_statement


def test_only_the_named_speaker_gets_the_speaker_signal(ada, signal):
    for name in ("Noor", "Tomas"):
        ada.record([user("Pottery is fun.", name=name)], session=name)
    assert [value > 0 for value in signal("speaker", "Does Tomas like pottery?")] == [False, True]


def test_only_a_message_from_the_named_time_gets_the_period_signal(ada, signal, clock):
    say(ada, "The kiln broke.", at=clock() - timedelta(days=60))
    say(ada, "The kiln broke.", at=clock() - timedelta(days=1))
    assert [value > 0 for value in signal("period", "What broke yesterday?")] == [False, True]


def test_a_trait_makes_nothing_of_a_message_that_does_not_match(ada, signal):
    say(ada, "I went yesterday.")
    assert signal("dated", "When is the zebra due?")[0] < 0.5
