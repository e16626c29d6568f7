"""Facts from mem0 and from Markdown, and files that hold several users' facts."""

import asyncio
import json

import pytest
from helpers import texts

from langmem_plus import InputError

MEMORIES = [
    {"id": "1", "memory": "Likes tea", "user_id": "ada", "created_at": "2024-07-20T01:30:36-07:00", "updated_at": None},
    {"id": "2", "memory": "Plays the oboe", "user_id": 7, "metadata": None},
    {"id": "3", "memory": "Is on leave", "user_id": "ada", "expiration_date": "2020-01-01"},
    {"id": "4", "memory": "Answers briefly", "agent_id": "helper"},
]
SEVERAL = {
    "get_all.json": json.dumps({"results": MEMORIES}, indent=2),
    "notes.md.json": json.dumps(MEMORIES),
    "lines": "\r\n".join(map(json.dumps, MEMORIES)),
    "table.csv": "User ID,text\nada,Likes tea\n7,Plays the oboe\n,Answers briefly\n",
}


@pytest.fixture(params=SEVERAL)
def several(request, tmp_path):
    path = tmp_path / request.param
    path.write_bytes(SEVERAL[request.param].encode("utf-8-sig"))
    return path


def test_each_user_gets_their_own_scope(memory, several):
    imported = memory.import_facts(several, "acme")
    assert (imported.scope, imported.added, imported.skipped["no user_id"]) == (("acme",), 2, 1)
    held = {scope.labels: texts(scope.facts()) for scope in memory.scopes()}
    assert held == {("acme", "ada"): ["Likes tea"], ("acme", "7"): ["Plays the oboe"]}
    assert asyncio.run(memory.aimport_facts(several, "acme")).added == 0


def test_several_users_are_never_poured_into_one_scope(memory, ada, several):
    with pytest.raises(InputError, match="several users: '7', 'ada'"):
        ada.import_facts(several)
    with pytest.raises(InputError, match="no user_id 'bob'"):
        ada.import_facts(several, user="bob")
    assert memory.scopes() == []
    assert ada.import_facts(several, user="ada").skipped["another user's"] == 1
    assert texts(ada.facts()) == ["Likes tea"]


def test_mem0_s_times_hold(ada, tmp_path):
    lasting = {"memory": "Rents a boat", "user_id": "ada", "expiration_date": "2200-01-01"}
    page = {"results": [MEMORIES[0], MEMORIES[2], lasting], "relations": [{"source": "ada"}]}
    (tmp_path / "mem0.json").write_text(json.dumps(page))
    assert ada.import_facts(tmp_path / "mem0.json").skipped == {"expired": 1, "relation of mem0's graph": 1}
    facts = {fact.text: fact for fact in ada.facts()}
    assert facts["Likes tea"].at.isoformat() == "2024-07-20T08:30:36+00:00"
    assert facts["Rents a boat"].expires_at.year == 2200


def test_mem0_s_metadata_is_kept(ada, tmp_path):
    memories = [
        {
            "memory": "Likes tea",
            "created_at": "2024-01-02",
            "metadata": {"Topic": "food", "password": "hunter2hunter2"},
        },
        {"memory": "Likes tea", "metadata": {"Topic": "drinks"}},
        {"memory": "Plays the oboe", "metadata": {"page": "x " * 5000}},
    ]
    (tmp_path / "mem0.json").write_text(json.dumps(memories))
    imported = ada.import_facts(tmp_path / "mem0.json")
    assert imported.skipped == {"metadata that is too large or not an object": 1}
    held = {fact.text: fact.metadata for fact in ada.facts()}
    assert held == {"Likes tea": {"Topic": "drinks"}, "Plays the oboe": {}}
    assert texts(ada.facts(where={"Topic": "food"})) == ["Likes tea"]
    assert "hunter2" not in json.dumps(ada.export())
    assert ada.import_facts(tmp_path / "mem0.json").added == 0


def test_facts_that_name_no_user_need_a_scope(memory, tmp_path):
    (tmp_path / "facts.csv").write_text("text\nLikes tea\n")
    with pytest.raises(InputError, match="gives no user_id"):
        memory.import_facts(tmp_path / "facts.csv")


def test_json_of_another_kind_is_told_the_known_formats(ada, tmp_path):
    (tmp_path / "log.json").write_text('[{"role": "user", "content": "Hi."}]')
    with pytest.raises(InputError, match=r"not a memory as mem0.*ChatGPT"):
        ada.import_facts(tmp_path / "log.json")


NOTES = """\
---
name: notes
---
# Project memory
<!-- Keep this short. -->
The shop is written in Go,
and deployed on Fridays.

## Never
- push to `main`
- touch these:
  - vendor/

## Commands
Run the tests with:

```sh
# not a heading
make test
```

| Task | Command |
|---|---|
| Lint | `make lint` |
"""


@pytest.mark.parametrize(("encoding", "line_end"), [("utf-8", "\n"), ("utf-8-sig", "\r\n")])
def test_markdown_notes_keep_what_they_stand_under(ada, tmp_path, encoding, line_end):
    (tmp_path / "AGENTS.md").write_text(NOTES, encoding=encoding, newline=line_end)
    assert ada.import_facts(tmp_path / "AGENTS.md").skipped == {"front matter or comment": 2}
    assert set(texts(ada.facts())) == {
        "The shop is written in Go, and deployed on Fridays.",
        "Never: push to `main`",
        "Never: touch these: vendor/",
        "Commands: Run the tests with: # not a heading\nmake test",
        "Commands: Task: Lint; Command: `make lint`",
    }
    assert ada.import_facts(tmp_path / "AGENTS.md").added == 0


def test_notes_under_one_heading_do_not_replace_each_other(ada, tmp_path):
    notes = "# Memory\n## Preferences\n- Tabs\n- Dark mode\n## Dana\n- Lives in Rome\n## Tom\n- Lives in Oslo\n"
    (tmp_path / "MEMORY.md").write_text(notes)
    assert ada.import_facts(tmp_path / "MEMORY.md").added == len(ada.facts()) == 4


@pytest.mark.parametrize(
    ("notes", "facts", "skipped"),
    [
        ("## Always\n- lint\n\n# Avoid\n- eval\n", {"Always: lint", "Avoid: eval"}, {}),
        ("# Never\n- push to main\n", {"Never: push to main"}, {}),
        ("# Rules\n**Never**\n- push to main\n", {"**Never**: push to main"}, {}),
        (
            "# Notes\n## Later\n## Deploys\n- on Fridays\n",
            {"Deploys: on Fridays"},
            {"heading with nothing under it": 1},
        ),
        (
            "- Run make <!-- or not -->\n- Keep `<!-- x -->`\n",
            {"Run make", "Keep `<!-- x -->`"},
            {"front matter or comment": 1},
        ),
    ],
)
def test_a_note_keeps_its_label_and_what_is_left_out_is_counted(ada, tmp_path, notes, facts, skipped):
    (tmp_path / "AGENTS.md").write_text(notes)
    assert ada.import_facts(tmp_path / "AGENTS.md").skipped == skipped
    assert set(texts(ada.facts())) == facts
