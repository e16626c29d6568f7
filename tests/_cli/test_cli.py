import json
import shutil
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest
from helpers import config, python, say, texts, values
from langchain.agents import create_agent
from typer.testing import CliRunner

from langmem_plus import JobError, Memory, Policy
from langmem_plus._cli import app
from langmem_plus.testing import ScriptedModel


@pytest.fixture
def run(location):
    def invoke(*args, code=0, input=None, memory=location):
        result = CliRunner().invoke(app, list(map(str, args)), input, {"LANGMEM_PLUS_MEMORY": str(memory)}, False)
        assert result.exit_code == code, result.output
        return json.loads(result.stdout) if "--json" in args and not code else result.output

    return invoke


ADA = "--scope", "ada"


def test_from_an_answer_to_its_memory_to_its_message_and_a_fix(run, memory, ada):
    say(ada, "I live in Lisbon.", session="monday")
    answer = create_agent(ScriptedModel(), middleware=[memory.middleware()]).invoke({"messages": "Hi."}, config("t"))
    assert "User lives in Lisbon." in run("injections", answer["messages"][-1].id, *ADA)
    [fact] = run("facts", *ADA, "--json")
    assert "monday" in run("why", fact["id"][:8], *ADA)
    new = run("remember", "Porto", "--attribute", "city", *ADA, "--json")
    assert [each["value"] for each in run("history", new["id"], *ADA, "--json")] == ["Lisbon", "Porto"]
    run("rollback", new["id"], *ADA)
    assert values(ada) == ["Lisbon"]


@pytest.mark.parametrize("command", [["scopes"], ["facts"], ["episodes"], ["recall", "violin"], ["stats"]])
def test_tables_show_text_as_text_and_json_parses(run, memory, command):
    say(memory.scope("acme", "[red]x"), "Remember that the violin is [bold]\x1b[2J here.")
    arguments = *command, "--scope", "acme", "--scope", "[red]x"
    table = run(*arguments)
    assert "\x1b" not in table
    assert {"scopes": "[red]x", "stats": "stale rate"}.get(command[0], "[bold]\\x1b[2J") in table
    assert run(*arguments, "--json")


def test_conflicts_are_listed_and_resolved(run, ada):
    say(ada, "I live in Paris. I live in Rome.")
    [conflict] = run("conflicts", *ADA, "--json")
    run("conflicts", *ADA, "--resolve", conflict["challenger"]["id"])
    assert values(ada) == ["Rome"]


@pytest.mark.parametrize(
    "command", [["facts", *ADA], ["scopes"], ["doctor"], ["erase", *ADA, "-y"], ["export", *ADA], ["inspect"]]
)
def test_a_mistyped_path_makes_no_memory(run, tmp_path, command):
    assert "There is no memory" in run(*command, memory=tmp_path / "typo", code=1)
    assert not (tmp_path / "typo").exists()


@pytest.mark.parametrize(
    ("command", "code", "message"),
    [
        (["facts"], 2, "--scope"),
        (["facts", "--scope", "adda"], 1, "Nothing is held"),
        (["why", "nonsense", *ADA], 1, "no record"),
        (["facts", *ADA, "--as-of", "soon"], 2, "as_of"),
        (["forget", *ADA, "--session", "none", "-y"], 1, "holds nothing"),
        (["facts", *ADA, "--app", "nowhere:memory"], 2, "Can't load"),
        (["import", "missing.json", *ADA], 2, "Can't read"),
        (["chat", *ADA, "--model", "nonsense"], 2, "Can't make"),
    ],
)
def test_a_mistake_gets_one_line_and_an_honest_code(run, ada, command, code, message):
    ada.remember("Hello.")
    assert message in run(*command, code=code)


def test_destroying_asks_first(run, memory, ada):
    first, second = ada.remember("One."), ada.remember("Two.")
    run("forget", first.id, *ADA, input="n\n", code=1)
    run("erase", *ADA, code=1)
    assert len(ada.facts()) == 2
    assert run("forget", first.id, *ADA, "--yes", "--json")["purged"]
    assert ada.facts() == [second]
    run("erase", *ADA, input="y\n")
    assert memory.scopes() == []


def test_the_application_s_policy_and_embedder_stand(run, make):
    ada = make(policy=Policy(message_lifetime=timedelta(days=400))).scope("ada")
    say(ada, "Hello.", at=datetime.now(UTC) - timedelta(days=60))
    assert [run("maintain", "--json")["changes"] for _ in range(2)] == [{}, {}]
    run("remember", "The violin is red.", *ADA)
    assert ada.recall("violin red")[0].parts["semantic"] > 1


def test_reading_starts_without_chroma_or_agents(make, location):
    make(chroma=None if "://" in str(location) else "embedded").scope("ada").remember("Hello.")
    code = """
        import sys
        from langmem_plus._cli import app
        for command in (["facts"], ["recall", "hello"], ["stats"]):
            app([*command, "-m", sys.argv[1], "-s", "ada"], standalone_mode=False)
        print([name for name in ("chromadb", "langchain.agents", "langgraph.graph") if name in sys.modules])
    """
    assert python(code, location).stdout.endswith("[]\n")


def test_export_and_import(run, ada, tmp_path):
    say(ada, "I live in Zürich.")
    (tmp_path / "piped.jsonl").write_text(run("export", *ADA))
    run("export", tmp_path / "ada.jsonl", *ADA)
    added = [
        run("import", tmp_path / name, "--json", memory=tmp_path / "new")["added"]
        for name in ("piped.jsonl", "ada.jsonl")
    ]
    assert added == [3, 0]
    assert run("facts", *ADA, "--json", memory=tmp_path / "new") == run("facts", *ADA, "--json")
    (tmp_path / "bad.csv").write_text("nothing,here\n")
    run("import", tmp_path / "bad.csv", *ADA, memory=tmp_path / "never", code=2)
    assert not (tmp_path / "never").exists()


def test_an_export_to_standard_output_has_no_raw_control_characters(run, ada):
    ada.remember("Her motto is \x9b31m \u202eolleh.")
    assert run("export", "-", *ADA).isascii()


@pytest.mark.folder
def test_an_export_does_not_replace_the_database(run, ada, location):
    ada.remember("Hello.")
    assert "own files" in run("export", location / "memory.sqlite3", "--yes", *ADA, code=2)
    assert "Hello." in run("facts", *ADA)


@pytest.mark.folder
def test_a_backup_opens_as_a_memory(run, ada, location, tmp_path):
    ada.remember("Hello.")
    run("backup", tmp_path / "copy")
    with Memory(tmp_path / "copy", embeddings=None) as copy:
        assert copy.scope("ada").facts() == ada.facts()
    assert "not empty" in run("backup", tmp_path / "copy", code=2)
    assert "inside" in run("backup", location / "copy", code=2)


@pytest.mark.folder
def test_doctor_finds_and_repairs_drift_and_reports_damage(run, make, location):
    with make(chroma="embedded") as memory:
        say(memory.scope("ada"), "Hello there.")
        memory.flush()
    assert "2 of 2 vectors" in run("doctor")
    shutil.rmtree(location / "chroma")
    assert "missing" in run("doctor", code=1)
    assert "2 of 2 vectors" in run("doctor", "--repair")
    run("reindex")
    with closing(sqlite3.connect(location / "memory.sqlite3")) as connection, connection:
        connection.execute("DELETE FROM records")
    assert "lost its owner" in run("doctor", code=1)


def test_the_application_s_own_memory_repairs_jobs_and_imports_with_its_model(run, make, location, tmp_path):
    memory = make(model=ScriptedModel([RuntimeError("down")]))
    say(memory.scope("ada"), "Hello.")
    with pytest.raises(JobError):
        memory.flush()
    memory.close()
    assert "1 failed" in run("doctor", code=1)
    (tmp_path / "log.json").write_text('[{"role": "user", "content": "Hi."}]')
    (tmp_path / "myapp.py").write_text(
        "from langmem_plus import Memory\nfrom langmem_plus.testing import ScriptedModel\n"
        f"memory = Memory({str(location)!r}, embeddings=None, chroma=None, model=ScriptedModel('{{\"facts\": []}}'))\n"
    )
    main = "from langmem_plus._cli import main; main()"
    done = python(main, "import", "log.json", *ADA, "--app", "myapp:memory", "--use-model", cwd=tmp_path, input="y\n")
    assert "about 1 model calls" in done.stderr
    assert "0 failed" in run("doctor")


def test_chat(run, ada, monkeypatch):
    ada.remember("My name is Ada.")
    model = ScriptedModel(
        lambda request: '{"facts": []}' if request[0].type == "system" else f"I know: {request[0].text}"
    )
    monkeypatch.setattr("langchain.chat_models.init_chat_model", lambda _: model)
    assert "My name is Ada." in run("chat", *ADA, "--model", "some:model", input="Who am I?\n")
    assert texts(ada.episodes())[0] == "Who am I?"


def test_a_lesson_is_approved_into_a_shared_scope_and_exported(run, ada, tmp_path):
    ada.record_action("weather", session="s", success=False, result="Unknown city", arguments={"city": "NYC"})
    ada.record_action("weather", session="s", success=True, arguments={"city": "New York"})
    [held] = run("pending", *ADA, "--json")
    run("approve", held["id"][:8], *ADA, "--into", "team", "--text", "Spell cities out.")
    assert "Spell cities out." in run("lessons", "--scope", "team")
    run("lessons", "--scope", "team", "--export", tmp_path)
    [path] = tmp_path.glob("*/SKILL.md")
    assert "Spell cities out." in path.read_text()
