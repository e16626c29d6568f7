"""Standing orders that the user calls off."""

import pytest
from helpers import say, texts, values


@pytest.mark.parametrize("session", ["first", "later"])
@pytest.mark.parametrize(
    ("order", "later", "left"),
    [
        ("Always answer in French.", "Stop answering in French.", []),
        ("Always use bullet points.", "Please don't use bullet points anymore.", []),
        ("Always run the linter before you commit.", "You don't need to run the linter any more.", []),
        ("Always cite your sources.", "You no longer have to cite sources.", []),
        ("Always use emojis.", "Never use emojis.", ["Never use emojis"]),
        ("Never use emojis.", "From now on, always use emojis.", ["From now on, always use emojis"]),
        ("Always use tabs.", "Always use spaces instead of tabs.", ["Always use spaces instead of tabs"]),
    ],
)
def test_an_order_ends(ada, order, later, left, session):
    say(ada, order, session="first")
    say(ada, later, session=session)
    assert values(ada) == left


@pytest.mark.parametrize(
    ("order", "later"),
    [
        ("Always use emojis.", "Stop using emojis in commit messages."),
        ("Always use bullet points.", "Don't use bullet points."),
        ("Always use bullet points.", "Should you stop using bullet points?"),
        ("Always use bullet points.", "Translate this: Stop using bullet points."),
        ("Always use tabs.", "Stop using spaces."),
        ("Never use emojis.", "Stop using emojis."),
        ("Never use emojis in commits.", "Always use emojis."),
    ],
)
def test_an_order_stays(ada, order, later):
    say(ada, order, session="first")
    [standing] = texts(ada.facts())
    say(ada, later, session="later")
    assert standing in texts(ada.facts())


def test_lifting_a_check_waits_for_approval(ada):
    say(ada, "Always run the tests before you commit.", session="first")
    say(ada, "Stop running the tests.", session="later")
    assert len(ada.facts()) == 1
    [lifted] = ada.pending()
    ada.approve(lifted.id)
    assert ada.facts() == []
