import json

import pytest
from helpers import texts, user
from typer.testing import CliRunner

from langmem_plus._cli import app


@pytest.fixture
def run(location):
    def invoke(*args, code=0):
        result = CliRunner().invoke(app, ["import", *map(str, args)], env={"LANGMEM_PLUS_MEMORY": str(location)})
        assert result.exit_code == code, result.output
        return " ".join(result.output.split())

    return invoke


def test_a_folder_of_chats_shows_what_was_skipped(run, ada, tmp_path):
    (tmp_path / "chats").mkdir()
    for n in range(2):
        chat = [{"role": "system", "content": "Be kind."}, user(f"Note {n}.")]
        (tmp_path / f"chats/{n}.json").write_text(json.dumps(chat))
    assert "skipped: system prompt or other text of the program's 2" in run(tmp_path / "chats", "--scope", "ada")
    assert texts(ada.episodes()) == ["Note 0.", "Note 1."]


def test_mem0_s_users_go_to_their_own_scopes(run, memory, tmp_path):
    path = tmp_path / "mem0.json"
    path.write_text(json.dumps({"results": [{"memory": "Likes tea", "user_id": name} for name in ("ada", "bob")]}))
    assert "--each-user" in run(path, code=2)
    assert "several users" in run(path, "--scope", "ada", code=2)
    run(path, "--each-user", "--scope", "acme")
    run(path, "--user", "bob", "--scope", "robert")
    assert {scope.labels for scope in memory.scopes()} == {("acme", "ada"), ("acme", "bob"), ("robert",)}


def test_markdown_is_facts_and_an_unknown_file_is_told_the_formats(run, ada, tmp_path):
    for name in ("MEMORY.md", "notes.txt"):
        (tmp_path / name).write_text("- Likes tea\n")
    assert "ShareGPT" in run(tmp_path / "notes.txt", "--scope", "ada", code=2)
    run(tmp_path / "MEMORY.md", "--scope", "ada")
    assert texts(ada.facts()) == ["Likes tea"]


def test_an_option_that_has_no_bearing_is_not_ignored_in_silence(run, tmp_path):
    (tmp_path / "facts.csv").write_text("text\nLikes tea\n")
    assert "--use-model is ignored" in run(tmp_path / "facts.csv", "--scope", "ada", "--use-model")


def test_one_user_s_chats_are_chosen_from_a_log_of_several(run, ada, tmp_path):
    path = tmp_path / "log.json"
    path.write_text(json.dumps([user("One.", user_id=1), user("Two.", user_id=2)]))
    assert "several user_ids: '1', '2'" in run(path, "--scope", "ada", code=2)
    run(path, "--scope", "ada", "--user", "2")
    assert texts(ada.episodes()) == ["Two."]


def test_an_export_says_how_much_it_wrote(ada, location, tmp_path):
    ada.remember("Likes tea.")
    command = ["export", str(tmp_path / "out"), "--format", "chat", "-s", "ada", "-m", str(location)]
    assert "Wrote 0 line(s)" in CliRunner().invoke(app, command).stderr
