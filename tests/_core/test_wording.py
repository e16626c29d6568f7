"""When two values are one."""

import random

import pytest

from langmem_plus._core.text import digest
from langmem_plus._core.wording import includes, says_the_same, wording_digest

DIFFERENT = [
    ("A+", "A-"),
    ("UTC+5", "UTC-5"),
    ("$100", "€100"),
    ("he/him", "she/her"),
    ("vitamin A", "vitamin D"),
    ("Jose", "José"),
    ("William", "Williams"),
    ("1.5 mg", "15 mg"),
    ("-5", "5"),
    (".5", "5"),
    ("C", "C#"),
    ("< 3", "> 3"),
    ("to Rome", "from Rome"),
    ("tea or milk", "tea and milk"),
    ("university", "universe"),
    ("9 am", "9 pm"),
    ("काम", "कम"),
]


@pytest.mark.parametrize(("old", "new"), DIFFERENT)
def test_a_value_that_differs_replaces_the_old_one(ada, old, new):
    ada.remember(old, attribute="detail", value=old)
    fact = ada.remember(new, attribute="detail", value=new)
    assert [(version.value, version.state) for version in ada.history(fact.id)] == [(old, "superseded"), (new, "live")]


@pytest.mark.parametrize(
    ("first", "second"),
    [("Lisbon", "lisbon."), ("peanuts", "peanut"), ("I like the sea", "User likes the sea."), ("é", "e\u0301")],
)
def test_mere_form_does_not_count(first, second):
    assert says_the_same(first, second)


def test_any_change_of_a_word_sign_or_order_tells_two_values_apart():
    parts = [
        *"+-$€%<>/#&=AD57",
        "he",
        "she",
        "to",
        "from",
        "and",
        "or",
        "not",
        "all",
        "tea",
        "Jose",
        "José",
        "猫",
        "犬",
    ]
    chance = random.Random(15)
    for _ in range(2000):
        first = chance.choices(parts, k=chance.randint(1, 5))
        second = list(first)
        at = chance.randrange(len(first))
        second[at : at + chance.randint(0, 1)] = chance.choices(parts, k=chance.randint(0, 1))
        if chance.random() < 0.2:
            chance.shuffle(second)
        assert says_the_same(" ".join(first), " ".join(second)) == (first == second), (first, second)
        assert says_the_same(" ".join(first), "  ".join(first).upper() + ".")


def test_part_of_a_value_must_have_its_letters_and_signs():
    assert includes("a cat named Tom", "cat")
    assert not includes("vitamin D", "vitamin A")


def test_digests_are_those_that_the_first_release_stored():
    assert wording_digest("User doesn't work on Fridays.") == digest(("work", "friday", "on", "not"))
