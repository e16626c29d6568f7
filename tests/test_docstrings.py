"""Every public function, method and constructor documents each of its parameters, in an Args: section."""

import dataclasses
import inspect
import re

import pytest

import langmem_plus
from langmem_plus import testing
from langmem_plus._langgraph.checkpoint.saver import Checkpointer
from langmem_plus._langgraph.store.store import Store


def methods_of(owner):
    """The public methods that the class itself defines."""
    ours = [base for base in owner.__mro__ if base.__module__.startswith("langmem_plus")]
    for name, member in (item for base in ours for item in vars(base).items()):
        function = getattr(member, "__func__", member)
        if inspect.isfunction(function) and not name.startswith("_"):
            yield name, function


def public_callables():
    """Each one's name, its function, and the docstring that should describe it."""
    for module in (langmem_plus, testing):
        for name in module.__all__:
            value = getattr(module, name)
            if inspect.isfunction(value):
                yield name, value, value.__doc__
                continue
            # Only the library makes results and scopes.
            is_made_by_users = not dataclasses.is_dataclass(value) and name != "Scope"
            if is_made_by_users and "__init__" in vars(value):
                yield name, value.__init__, value.__doc__
            for method, function in methods_of(value):
                yield f"{name}.{method}", function, function.__doc__
    for owner in (Checkpointer, Store):
        for method, function in methods_of(owner):
            if not hasattr(owner.__base__, method):  # LangGraph documents its own interface.
                yield f"{owner.__name__}.{method}", function, function.__doc__


def parameters(function):
    return set(inspect.signature(function).parameters) - {"self", "cls"}


def documented(docstring):
    section = inspect.cleandoc(docstring or "").partition("Args:\n")[2].partition("\n\n")[0]
    return set(re.findall(r"^    \*{0,2}(\w+): \S", section, re.MULTILINE))


CALLABLES = {name: (function, docstring) for name, function, docstring in public_callables()}


@pytest.mark.parametrize("name", sorted(CALLABLES.keys()))
def test_the_documented_arguments_are_the_parameters(name):
    function, docstring = CALLABLES[name]
    assert documented(docstring) == parameters(function)
