"""A script that names no policy uses the application's."""

from datetime import timedelta

from helpers import extracting, say, texts

from langmem_plus import Policy
from langmem_plus._db.codecs.stored_policy import STORED_POLICY


def test_a_script_keeps_what_the_application_keeps_for_ever(make, clock):
    policy = Policy.forgetful(message_lifetime=None, model_timeout=7, decay_by_category={"plan": 0.5})
    with make(policy=policy) as application:
        say(application.scope("ada"), "The kettle is copper.")
    clock.advance(days=400)
    for _ in range(2):
        with make() as script:
            script.maintain()
            assert script.policy == policy
            assert texts(script.scope("ada").episodes()) == ["The kettle is copper."]


def test_a_policy_that_is_given_replaces_the_stored_one(make):
    make(policy=Policy(max_hits=3)).close()
    make(policy=Policy()).close()
    assert make().policy == Policy()


def test_only_the_fields_that_were_set_are_stored():
    stored = STORED_POLICY.to_json(Policy(max_hits=6, gate=Policy().gate, tool_succeeded=bool))
    assert STORED_POLICY.from_json(stored).model_fields_set == {"max_hits", "gate"}


def test_a_default_of_the_release_counts_as_unset():
    stored = Policy().model_dump(mode="json") | {"max_hits": 6, "max_excerpts": 0, "idle_after": "PT30S"}
    read = STORED_POLICY.from_json(stored)
    assert read.model_dump(exclude_unset=True) == {"max_excerpts": 0, "idle_after": timedelta(seconds=30)}


def test_the_longest_timedelta_means_never(make):
    durations = [name for name, value in Policy() if isinstance(value, timedelta)]
    policy = Policy(**dict.fromkeys([*durations, "checkpoint_lifetime"], timedelta.max))
    memory = make(policy=policy, model=extracting())
    say(memory.scope("ada"), "The kettle is copper.")
    memory.flush()
    memory.maintain()
    assert "The kettle is copper." in texts(memory.scope("ada").recall("kettle"))
