"""Which runs of calls teach a lesson with no model: those that do the same job in another way."""

import json

import pytest
from helpers import calls, user
from langchain_core.messages import ToolMessage

from langmem_plus.testing import ScriptedModel

NO_MODULE = "ModuleNotFoundError: No module named 'shop'"
FOUND_A_BUG = "E   AssertionError: 1 != 2\n1 failed in 0.1s"
LONG = "cd " + "/deep" * 50


def did(name, output="ok", **arguments):
    call = calls(name, **arguments)
    return [call, ToolMessage(output, tool_call_id=call.tool_calls[0]["id"])]


def ran(command, output="ok"):
    return did("shell", output, command=command)


def lessons_from(scope, steps):
    messages = [message for step in steps for message in ([user(step)] if isinstance(step, str) else step)]
    scope.record(messages, session="s")
    return [held.text for held in scope.pending() if held.kind == "lesson"]


TEACH = {
    "ruff format": [ran("black ."), "We don't use black here, use ruff format.", ran("ruff format .")],
    "just check": [ran("make test"), "No, use just instead of make.", ran("just check")],
    "gift_2": [did("pay", "Error: card not found", order="A1", card="visa_1"), did("pay", order="A1", card="gift_2")],
    "python3 app.py": [ran("python app.py", "sh: python: not found"), ran("python3 app.py")],
    "uv run pytest": [ran("pytest", NO_MODULE), ran("which pytest"), ran("pip show pytest"), ran("uv run pytest")],
    "test:unit": [ran("npm test", 'npm error Missing script: "test"'), ran("npm run"), ran("npm run test:unit")],
    "-m pytest": [ran("pytest", NO_MODULE), ran("python -m pytest"), ran("pip install -e ."), ran("pytest")],
    '"-m", "pytest"': [ran(["pytest"], NO_MODULE), ran(["python", "-m", "pytest"])],
    "TZ=UTC": [ran("pytest", FOUND_A_BUG), ran("TZ=UTC pytest")],
    "tox pytest": [ran(f"{LONG} && pytest", NO_MODULE), ran(f"{LONG} && tox pytest")],
    '"pytest", cwd="api"': [ran("pytest", NO_MODULE), did("shell", command="pytest", cwd="api")],
    "#W1234": [did("get_order", "Order not found", id="1234"), did("get_order", id="#W1234")],
    "2025-05-03": [did("book", "Invalid date", day="3 May"), did("search", q="a"), did("book", day="2025-05-03")],
    "return_order": [did("cancel_order", "Error: it was delivered", id="W7"), did("return_order", id="W7")],
    "uv add rich": [ran("pip install rich"), "No, use uv instead.", ran("uv add rich")],
    "poetry add": [ran("pip install rich"), ran("pip freeze"), "Wir nehmen poetry statt pip.", ran("poetry add rich")],
    "uv pip": [ran("pip install rich"), "Bitte mit uv.", ran("uv pip install rich")],
}
TEACH_NOTHING = {
    "the code was mended": [ran("pytest a.py", NO_MODULE), did("edit_file", path="a.py"), ran("pytest a.py -q")],
    "fewer tests": [ran("pytest", FOUND_A_BUG), ran("pytest tests/test_b.py")],
    "a look": [ran("git push origin main", "error: failed to push"), ran("git log origin main")],
    "another file": [ran("cat src/a.py", "cat: src/a.py: No such file or directory"), ran("cat src/b.py")],
    "another search": [ran("grep -rn foo src", "exit code 1"), ran("grep -rn bar src")],
    "another order": [did("get_order", "Order not found", id="A1"), did("get_order", id="B2")],
    "an outage": [did("weather", "HTTP 503", city="Paris"), did("weather", city="Rome")],
    "two jobs": ["Paris and Rome?", did("weather", "Error: no data", city="Paris"), did("weather", city="Rome")],
    "another task": [ran("cat a.py"), "No, I meant b.py", ran("cat b.py")],
    "the next step": [ran("black a.py"), "Now lint it with ruff", ran("ruff a.py")],
}


@pytest.mark.parametrize("remedy", TEACH)
def test_the_same_job_done_in_another_way_is_a_lesson(ada, remedy):
    (lesson,) = lessons_from(ada, TEACH[remedy])
    assert remedy in lesson.partition("What worked")[2]


@pytest.mark.parametrize("case", TEACH_NOTHING)
def test_other_work_is_none(ada, case):
    assert lessons_from(ada, TEACH_NOTHING[case]) == []


def test_a_lesson_is_for_the_request_and_not_for_the_yes_that_followed(ada):
    steps = ["Ship billing", "Yes", ran("ship billing", "error: --env is required"), ran("ship billing --env qa")]
    assert lessons_from(ada, steps)[0].startswith('For "Ship billing"')


@pytest.mark.parametrize("advice", [[], [{"attempt": 1, "when": "refunds", "advice": "Refund to the card."}]])
def test_a_model_decides_whether_a_correction_holds_beyond_its_task(make, advice):
    memory = make(model=ScriptedModel(json.dumps({"facts": [], "summary": "A refund.", "lessons": advice})))
    steps = [did("refund", id="7", to="voucher"), "Bitte immer auf die Karte.", did("refund", id="7", to="card")]
    lessons_from(memory.scope("ada"), steps)
    memory.flush()
    assert len(memory.scope("ada").pending()) == len(advice)
