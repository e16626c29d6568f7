"""A fact is given on the occasions on which it matters, also where keywords have to decide."""

import pytest
from helpers import extracting, say, texts

from langmem_plus._core.search_terms import query_keys
from langmem_plus._loop.recall.occasions import named_share

pytestmark = pytest.mark.folder


@pytest.mark.parametrize(
    ("line", "request_", "share"),
    [
        ("еда, ужин", "Составь план ужинов", 1),
        ("uçak, koltuk", "Uçakta ne yapmalı?", 1),
        ("点菜、晚餐", "晚餐吃什么", 1),
        ("bases de datos", "Lista de la compra", pytest.approx(0.2, abs=0.05)),
        ("Untersuchung", "Was ist der Unterschied?", 0),
        ("меню", "У меня вопрос", 0),
        ("", "Anything", 0),
    ],
)
def test_an_item_is_named_in_any_form_but_not_by_a_word_that_only_starts_alike(line, request_, share):
    assert named_share(line, query_keys(request_)) == share


@pytest.mark.parametrize(
    ("fact", "matters", "related", "unrelated"),
    [
        ("Я не ем мясо.", "еда, ужин, рецепт", "Составь мне, пожалуйста, план ужинов на неделю", "У меня сломан кран"),
        ("Je facture 490 € par jour.", "devis, tarif", "Fais-moi un devis pour la semaine", "Qui a écrit Germinal ?"),
        (
            "私はそばが食べられない。",
            "昼食、外食、レシピ",
            "駅の近くで昼食をとりたいです",
            "ペルーの首都はどこですか？",
        ),
    ],
)
def test_one_word_of_a_long_request_is_enough(make, minilm, fact, matters, related, unrelated):
    model = extracting({"message": 1, "quote": fact, "text": fact, "matters": matters})
    memory = make(embeddings=minilm, model=model, worker=False)
    ada = memory.scope("ada")
    say(ada, fact)
    memory.flush()
    assert texts(ada.context(related).hits) == [fact]
    assert ada.context(unrelated).hits == []


def test_nothing_is_given_only_for_being_from_the_time_that_a_request_names(make, minilm, clock):
    ada = make(embeddings=minilm, worker=False).scope("ada")
    clock.advance(days=10)
    ada.remember("The user takes warfarin every day.", importance=0.9)
    say(ada, "The washing machine is leaking again.")
    assert "warfarin" not in ada.context("How much was my Spotify bill this month?").text
    assert ada.context("I was charged twice for Spotify this month. How do I get a refund?").hits == []
