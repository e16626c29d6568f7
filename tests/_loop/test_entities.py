"""One entity has several names, one name may mean two, and a request that names one gets its facts."""

import pytest
from helpers import assistant, extracting, files, say, texts, user, values

from langmem_plus import NotFoundError


def named(scope):
    return {entity.name: entity for entity in scope.entities()}


@pytest.fixture
def ada(memory):
    return memory.scope("ada")


@pytest.fixture
def family(ada):
    say(ada, "My sister Maya lives in Leeds.", "Maya's son is called Leo.")
    say(ada, "Leo loves dinosaurs.")
    say(ada, "My daughter Noor is allergic to peanuts.", "My kid Noor loves horses.")
    return ada


def test_names_are_one_entity_once_the_user_has_said_so(family):
    noor = named(family)["Noor"]
    assert noor.other_names == ("my daughter", "my kid")
    assert "Noor loves horses." in texts(noor.facts)
    assert values(family, entity="my kid", attribute="allergy") == ["peanuts"]
    assert family.facts(entity="user") == []


@pytest.mark.parametrize("request_", ["Plan a party for Noor", "A treat for my kid?", "my little daughter is bored"])
def test_a_request_that_names_an_entity_gets_its_facts(family, request_):
    given = texts(family.context(request_).hits)
    assert {"Noor is allergic to peanuts.", "Noor loves horses."} <= set(given[:4])
    assert "Leo loves dinosaurs." not in given


@pytest.mark.parametrize("request_", ["Write a poem about a daughter", "What would my friend's sister like?"])
def test_somebody_else_s_relative_is_not_the_user_s(family, request_):
    assert not [hit for hit in family.context(request_).hits if "named" in hit.parts]


def test_facts_one_link_away_are_given(family):
    assert named(family)["Maya"].links == ("Leo",)
    assert "Leo loves dinosaurs." in family.context("A gift for my sister's son").text


def pointed_at(scope, request):
    return {hit.record.entity for hit in scope.context(request).hits if {"named", "linked"} & set(hit.parts)}


def test_one_who_is_named_through_another_counts_as_named(ada):
    say(ada, "My brother Tom lives in Porto.", "Tom's wife is called Ines. She collects old jazz records on vinyl.")
    say(ada, "What time is it?")  # Or the last session's summary would give it.
    hits = ada.context("A present for my brother's wife?").hits
    assert [hit.record.text for hit in hits if "named" in hit.parts and hit.record.entity == "ines"]
    assert any("vinyl" in hit.record.text for hit in hits)


@pytest.mark.parametrize("name", ["DeShawn", "Frau Weiß", "İpek", "iOS app", ".NET"])
def test_a_name_is_spelt_as_it_was_written(ada, name):
    ada.remember(f"On Monday, {name} came up.", entity=name)
    assert list(named(ada)) == [name]
    assert f"about {name}]" in ada.context(f"What came up on Monday about {name}?").text


def test_two_people_with_one_role_are_not_linked(ada):
    say(ada, "My friend Sam lives in Oslo.", "My friend Tia loves jazz.")
    assert pointed_at(ada, "Is Tia free tonight?") == {"tia"}


def test_a_wider_role_finds_a_person_without_becoming_their_name(ada):
    say(ada, "My daughter Noor loves horses.", "My wife Ana works at Siemens.", "My brother Sam lives in Oslo.")
    assert pointed_at(ada, "A day out for my kids?") == {"noor"}
    assert pointed_at(ada, "Draft a note to my partner") == {"ana"}
    assert pointed_at(ada, "Draft a note to my son") == set()
    assert named(ada)["Noor"].other_names == ("my daughter",)


def test_a_first_name_finds_those_who_have_it_unless_the_surname_is_given(ada):
    for name in ("Sam Patel", "Sam Jones"):
        ada.remember(f"{name} is a colleague.", entity=name, attribute="relationship", value="colleague")
    assert pointed_at(ada, "Draft a note to Sam") == {"sam patel", "sam jones"}
    assert pointed_at(ada, "Draft a note to Sam Jones") == {"sam jones"}


def test_a_verb_or_a_month_is_not_a_person(ada):
    say(ada, "My boss Mark hates email.", "My sister May lives in York.")
    for request in ("Mark this ticket as done", "May I rebase here?", "Plan the release for May 2026"):
        assert pointed_at(ada, request) == set()
    assert pointed_at(ada, "Send Mark the report") == pointed_at(ada, "send mark the report") == {"mark"}


def test_the_message_behind_an_entity_s_fact_is_given_if_it_says_more(ada):
    say(ada, "My daughter Noor turns 7 on 3 May. She loves horses.")
    assert "She loves horses." in ada.context("What should I get Noor?").text


def test_two_people_with_one_name_stay_two(ada):
    say(ada, "My brother Sam lives in Oslo.")
    say(ada, "My colleague Sam lives in Lima.")
    say(ada, "Sam loves jazz.")  # There is no telling which.

    assert set(named(ada)) == {"Sam", "Sam (colleague)"}
    assert values(ada, attribute="location") == ["Lima", "Oslo"]
    assert values(ada, attribute="likes") == []
    pointed_at = [hit for hit in ada.context("Visiting my brother Sam").hits if "named" in hit.parts]
    assert {hit.record.entity for hit in pointed_at} == {"sam"}


def test_what_was_said_before_the_name_was_known_is_superseded_under_it(ada):
    ada.remember("Lives in Cork.", entity="my daughter", attribute="location", value="Cork")
    say(ada, "My daughter is called Noor.")
    ada.remember("Lives in Bern.", entity="Noor", attribute="location", value="Bern")
    assert values(ada, attribute="location") == ["Bern"]
    assert list(named(ada)) == ["Noor"]


def test_a_model_gives_names_in_any_language_but_only_those_that_were_said(make):
    fact = {"quote": "Meine Tochter Noor reitet gern", "entity": "Noor", "text": "Noor reitet gern.", "value": "reitet"}
    memory = make(model=extracting(fact | {"also_called": "meine Tochter, Nunu"}))
    ada = memory.scope("ada")
    say(ada, "Meine Tochter Noor reitet gern.")
    memory.flush()
    assert named(ada)["Noor"].other_names == ("meine Tochter",)
    assert "named" in ada.context("Was schenke ich meiner Tochter?").hits[0].parts


def test_a_shared_scope_s_relatives_are_not_the_user_s(memory, family):
    hits = memory.scope("bob").context("A treat for my kid?", shared=["ada"]).hits
    assert not [hit for hit in hits if "named" in hit.parts]


def test_forgetting_an_entity_reaches_all_its_names(memory, family, location, database):
    family.record([user("My kid has a recital on Friday."), assistant("Good luck to Noor!")], session="recital")
    noor = named(family)["Noor"]

    family.forget(noor.id)
    memory.flush()

    assert set(named(family)) == {"Maya", "Leo"}
    assert "recital on" not in " ".join(texts([*family.episodes(), *family.summaries()]))
    if database == "sqlite":
        assert b"noor" not in b"".join(files(location).values()).lower()
    with pytest.raises(NotFoundError):
        family.forget(noor.id)


def test_forgetting_one_namesake_leaves_the_other(ada):
    say(ada, "My brother Sam lives in Oslo.")
    say(ada, "My colleague Sam lives in Lima.")
    ada.forget(named(ada)["Sam"].id)
    assert values(ada, attribute="location") == ["Lima"]
    assert texts(ada.episodes()) == ["My colleague Sam lives in Lima."]


def test_forgetting_a_fact_takes_it_under_the_other_name_too(ada):
    ada.remember("Has asthma.", entity="my daughter", attribute="condition", value="asthma")
    fact = ada.remember("Noor has asthma.", entity="Noor", attribute="condition", value="asthma")
    say(ada, "My daughter is called Noor.")
    ada.forget(fact.id)
    assert values(ada, attribute="condition") == []


def test_forgetting_who_someone_is_takes_that_name_from_their_other_facts(ada):
    say(ada, "My daughter Noor loves horses.")
    [relation] = ada.facts(attribute="relationship")
    ada.forget(relation.id)
    assert named(ada)["Noor"].other_names == ()
