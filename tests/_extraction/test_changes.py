"""What a model's proposal does to the facts that are known already."""

import json
from datetime import UTC, datetime

import pytest
from helpers import extraction, texts

from langmem_plus.testing import ScriptedModel

BRAGA = {"quote": "Moro em Braga", "attribute": "location", "value": "Braga"}
ACME = {"quote": "Trabalho na Acme", "attribute": "employer", "value": "Acme", "single": True}
REPLACES = {"action": "replace", "known": 1}


class Story:
    """One session for each proposal, a day apart from 1 March 2025. The user says just what is quoted."""

    def __init__(self, make, proposals):
        self.now = datetime(2025, 3, 1, 12, tzinfo=UTC)
        labelled = [{"text": each["quote"], "said": "own", "order": "no"} | each for each in proposals]
        self.model = ScriptedModel([extraction(each) for each in labelled])
        memory = make(model=self.model, clock=lambda: self.now, worker=False)
        self.ada = memory.scope("ada")
        for day, proposal in enumerate(proposals, 1):
            self.now = self.now.replace(day=day)
            self.ada.record(proposal["quote"], session=day)
            memory.flush()

    def live_on(self, month, day):
        self.now = self.now.replace(month=month, day=day)
        return sorted(texts(self.ada.facts()))


@pytest.fixture
def story(make):
    return lambda *proposals: Story(make, proposals)


@pytest.mark.parametrize(
    ("value", "before", "after"),
    [
        ("metformina", "Prendo metformina 500 mg", "Prendo metformina 850 mg"),
        ("statins", "I take statins", "I don't take statins"),
    ],
)
def test_the_same_value_with_another_figure_or_sense_is_no_repeat(story, value, before, after):
    told = story(*({"quote": quote, "attribute": "medication", "value": value} for quote in (before, after)))
    assert told.live_on(3, 5) == [after]


def test_a_repeat_in_other_words_is_logged(story):
    told = story(BRAGA, BRAGA | {"quote": "A minha casa fica em Braga"})
    assert told.live_on(3, 5) == ["Moro em Braga"]
    assert [event.action for event in told.ada.events()] == ["merged"]


def test_a_second_allergy_is_kept_though_it_is_called_a_repeat(story):
    nuts = {"quote": "Allergic to walnuts", "attribute": "allergy", "value": "walnuts"}
    told = story(nuts, nuts | {"quote": "Allergic to sesame", "value": "sesame", "action": "confirm", "known": 1})
    assert told.live_on(3, 5) == ["Allergic to sesame", "Allergic to walnuts"]


def test_someone_else_s_move_leaves_the_user_where_they_are(story):
    sister = {"quote": "A Ana agora mora em Faro", "value": "Faro", "entity": "Ana", "said": "other_person"}
    told = story(BRAGA | {"text": "O usuário mora em Braga"}, BRAGA | sister | REPLACES)
    assert told.live_on(3, 5) == ["A Ana agora mora em Faro", "O usuário mora em Braga"]


@pytest.mark.parametrize(("single", "jobs"), [(False, 2), (True, 1)])
def test_a_second_job_joins_the_first_if_the_model_says_so(story, single, jobs):
    told = story(ACME, ACME | {"quote": "Dou aulas na Nova", "value": "Nova", "single": single})
    assert len(told.live_on(3, 5)) == jobs


def test_a_month_begins_on_its_first_day_and_ends_on_its_last(story):
    stay = {"quote": "Em junho estou em Roma", "value": "Roma", "since": "2025-06", "until": "2025-06"}
    told = story(BRAGA, BRAGA | stay)
    live = [told.live_on(*day) for day in ((5, 30), (6, 2), (6, 30), (7, 2))]
    assert live == [[BRAGA["quote"]], [stay["quote"]], [stay["quote"]], [BRAGA["quote"]]]


def test_an_end_is_shown_to_the_model_and_can_be_called_off(story):
    leaving = ACME | {"quote": "Saio da Acme em abril", "action": "retract", "known": 1, "since": "2025-04-01"}
    told = story(ACME, leaving, ACME | REPLACES)
    [shown] = json.loads(told.model.requests[-1][-1].text)["known_facts"]
    assert shown["until"] == "2025-03-31"
    assert told.live_on(5, 1) == ["Trabalho na Acme"]


def test_lifting_a_check_waits_for_approval(story):
    rule = {"quote": "Pergunta antes de apagar", "attribute": "working_rule", "order": "rule", "category": "style"}
    lifted = rule | {"quote": "Já não precisas de perguntar", "order": "risky", "action": "retract", "known": 1}
    told = story(rule, lifted)
    assert told.live_on(3, 5) == [rule["quote"]]
    told.ada.approve(told.ada.pending()[0].id)
    assert told.live_on(3, 6) == []


@pytest.mark.parametrize("action", [{}, REPLACES, {"action": "replace"}])
@pytest.mark.parametrize(
    ("invented", "kept"),
    [
        ({"value": "Lisbon", "text": "User lives in Lisbon"}, []),
        ({"value": "inland", "text": "User lives inland"}, ["I live near the sea"]),
        ({"value": "32", "text": "User is at number 32"}, ["I live near the sea"]),
        ({"text": "User lives in Lisbon"}, ["I live near the sea"]),
    ],
)
def test_a_value_that_was_not_said_ends_no_fact(story, action, invented, kept):
    porto = {"quote": "I live in Porto", "attribute": "location", "value": "Porto"}
    vague = {"quote": "I live near the sea", "attribute": "location"}
    assert story(porto, vague | invented | action).live_on(3, 9) == ["I live in Porto", *kept]
