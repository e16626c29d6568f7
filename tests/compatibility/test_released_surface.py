"""Every public name, parameter, field, tool, command and flag of release 0.1.0 is still there. Additions are free."""

import pytest
from released_data import load
from released_surface import breaks, describe, describe_function

from langmem_plus import BudgetError, Memory
from langmem_plus.testing import Clock, HashEmbeddings

RELEASED = load("surface.json")


@pytest.fixture(scope="module")
def current():
    return describe(inherited=True)


@pytest.fixture(scope="module")
def scope():
    with Memory.temporary(embeddings=None, chroma=None, worker=False) as memory:
        yield memory.scope("ada")


@pytest.mark.parametrize("name", RELEASED)
def test_a_released_name_can_be_used_as_before(name, current):
    assert breaks(RELEASED[name], current.get(name)) == []


@pytest.mark.parametrize(
    ("instance", "attribute"), [(BudgetError("Too long."), "needed"), (Clock(), "now"), (HashEmbeddings(), "size")]
)
def test_an_attribute_that_a_constructor_sets_is_still_there(instance, attribute):
    assert hasattr(instance, attribute)


@pytest.mark.parametrize("state", ["live", "archived", "dormant", "disputed", "superseded", "retracted"])
def test_a_state_can_be_given_as_text(scope, state):
    assert scope.facts(state=state) == []


@pytest.mark.parametrize("kind", ["episode", "summary", "fact"])
def test_a_kind_can_be_given_as_text(scope, kind):
    assert scope.recall("anything", kinds=[kind]) == []


@pytest.mark.parametrize("outcome", ["success", "failure"])
def test_an_outcome_can_be_given_as_text(scope, outcome):
    assert scope.actions(outcome=outcome) == []


@pytest.mark.parametrize(
    ("changed", "expected"),
    [
        (lambda a, b=2, new=0, *, c=1, newer=0: None, []),
        (lambda a=0, b=1, c=1: None, []),
        (lambda a, b=1: None, ["c: gone"]),
        (lambda a, new=0, b=1, *, c=1: None, ["b: moved"]),
        (lambda a, *, b=1, c=1: None, ["b: now keyword_only"]),
        (lambda a, /, b=1, *, c=1: None, ["a: now positional_only"]),
        (lambda a, b, *, c=1: None, ["b: now required"]),
        (lambda a, b=1, *, c=1, new: None, ["new: new and required"]),
    ],
)
def test_the_comparison_tells_a_break_from_an_addition(changed, expected):
    released = describe_function(lambda a, b=1, *, c=1: None)
    assert breaks(released, describe_function(changed)) == expected
