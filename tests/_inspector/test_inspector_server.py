import http.client
import json
from contextlib import closing

import pytest
from helpers import say
from invented import answer, fail_and_be_reminded

from langmem_plus._attached import Operator
from langmem_plus._core.labels import encode


def send(server, method, path, body=None, **headers):
    with closing(http.client.HTTPConnection("127.0.0.1", server.server_port)) as connection:
        connection.request(method, path, body, {name.replace("_", "-"): value for name, value in headers.items()})
        reply = connection.getresponse()
        return reply.status, reply.read()


def status(*request, **headers):
    return send(*request, **headers)[0]


def call(server, name, **fields):
    code, body = send(server, "POST", f"/api/{name}", json.dumps({"scope": ["ada"]} | fields), X_Token=server.token)
    assert code == 200, body
    return json.loads(body)


def test_it_needs_the_token_and_its_own_host_and_origin(server, ada):
    fact = ada.remember("Her bike is red.")
    forget = "POST", "/api/forget", json.dumps({"scope": ["ada"], "id": fact.id})
    assert server.server_address[0] == "127.0.0.1"
    pages = {"/": 403, "/?token=%C3%A9": 403, f"/?token={server.token}": 200, "/page/wrong/main.js": 403}
    pages |= {f"/page/{server.token}/main.js": 200, f"/page/{server.token}/../server.py": 404}
    assert {path: status(server, "GET", path) for path in pages} == pages
    assert status(server, *forget) == 403
    assert status(server, *forget, X_Token=server.token, Host="other.example") == 403
    assert status(server, *forget, X_Token=server.token, Origin="http://other.example") == 403
    for body in ("{", "[]", "{}"):
        assert status(server, "POST", "/api/forget", body, X_Token=server.token) == 400
    assert ada.facts() == [fact]


def test_an_answer_is_found_from_any_of_its_words(server, memory):
    answer(memory, "Plan my day", "Some filler. " * 400 + "Don’t miss the **“Élevador”** at 100%, or Москва 🙂")
    answer(memory, "And then?", "Rest.", thread="other")
    for typed in ('miss "élevador" don\'t', "МОСКВА plan", "_filler_ 100%", "🙂", "%", "**"):
        assert [row["injection"]["query"] for row in call(server, "injections", filter=typed)["items"]] == [
            "Plan my day"
        ]
    assert "Élevador" in call(server, "injections", filter="ÉLEVADOR")["items"][0]["excerpt"]
    for typed in ("miss rest", "[", "\\", "_"):
        assert call(server, "injections", filter=typed)["total"] == 0


@pytest.mark.parametrize("typed", ["acme / Zoë", "ZOË", "zoë acme"])
def test_a_scope_is_found_by_the_name_shown(server, memory, typed):
    for labels in (("acme", "Zoë"), ("acme", "Zoé"), ("acme", "zoe")):
        memory.scope(*labels).remember("It is here.")
    assert call(server, "scopes", filter=typed)["items"] == [["acme", "Zoë"]]


def test_a_turn_in_which_a_tool_failed_is_one_answer(server, memory, ada):
    fail_and_be_reminded(memory, "Hello", "Ship it")
    _, first_entry, _ = ada.injections()
    [row] = call(server, "injections", filter="green ship")["items"]
    assert (row["injection"]["id"], row["answer"]) == (first_entry.id, "All green.")
    assert call(server, "overview")["injections"] == call(server, "injections")["total"] == 2
    seen = call(server, "conversation", session="work")["messages"]["items"][-1]["seen"]
    assert seen["injection"] == first_entry.id
    assert ada.lessons()[0].id in seen["news"]


def test_a_turn_without_an_answer_shows_what_was_given_beside_its_request(server, memory, ada):
    fact = ada.remember("Her violin is in the attic.")
    answer(memory, "Where is my violin?", "")
    [request] = call(server, "conversation", session="chat")["messages"]["items"]
    assert request["seen"]["news"] == [fact.id]


def test_a_message_shows_what_a_personal_scope_learned_from_it(server, memory):
    answer(memory, "I live in Ghent.", "Nice.", scope=("ada", "atlas"), personal="user_id")
    said = call(server, "conversation", scope=["ada", "atlas"], session="chat")["messages"]["items"][0]
    assert [(fact["scope"], fact["text"]) for fact in said["learned"]] == [(["ada"], "User lives in Ghent.")]
    assert call(server, "scopes")["items"] == [["ada"], ["ada", "atlas"]]


def test_a_search_counts_facts_in_every_state_and_a_session_shows_its_opening(server, ada):
    say(ada, "I live in Lisbon.", "I love jazz.", session="first")
    ada.facts()
    say(ada, "Actually, I moved to Porto.", session="second")
    assert call(server, "facts", filter="lisbon")["states"] == {"superseded": 1}
    sessions = [(each["name"], each["messages"], each["opening"]) for each in call(server, "sessions")["items"]]
    assert sessions == [("second", 1, "Actually, I moved to Porto."), ("first", 2, "I live in Lisbon.")]


def test_the_log_is_searched_in_the_words_that_it_shows(server, ada):
    say(ada, "I live in Lisbon.", "I love jazz.", session="first")
    ada.facts()
    say(ada, "Actually, I moved to Porto.", session="second")
    [event] = call(server, "events", filter="porto lisbon")["items"]
    assert event["action"] == "superseded"
    assert call(server, "events", filter="oslo")["total"] == 0


def test_a_challenged_fact_is_marked_wherever_it_is_shown(server, ada):
    say(ada, "I work at Acme. I work at Initech. I love jazz.", session="forms")
    [conflict] = ada.conflicts()
    entity = ada.entities()[0]
    shown = {
        "facts": call(server, "facts")["items"],
        "conversation": call(server, "conversation", session="forms")["messages"]["items"][0]["learned"],
        "search": [hit["record"] for hit in call(server, "search", query="work Acme jazz")],
        "entity": call(server, "entity", id=entity.id)["facts"]["items"],
    }
    marked = {name: [each["id"] for each in records if each["is_disputed"]] for name, records in shown.items()}
    assert marked == {name: [conflict.current.id] for name in shown}


def test_the_revision_follows_what_is_shown_and_not_the_embedder(make):
    memory = make(worker=False)
    ada, revision = memory.scope("ada"), Operator(memory).use_cases.lists.revision
    seen = [revision(("ada",))]
    fact = ada.remember("Her bike is red.")
    seen.append(revision(("ada",)))
    assert ada.stats().unembedded
    memory.flush()
    assert revision(("ada",)) == seen[-1]
    say(ada, "Hello there.")
    seen.append(revision(("ada",)))
    ada.forget(fact.id)
    seen.append(revision(("ada",)))
    assert len(set(seen)) == 4


def test_an_unexpected_failure_gets_a_reply(server, monkeypatch):
    monkeypatch.setattr("langmem_plus._inspector.server.answer", lambda *_: 1 / 0)
    code, body = send(server, "POST", "/api/scopes", "{}", X_Token=server.token)
    assert (code, b"ZeroDivisionError" in body) == (500, True)


def test_a_session_opens_at_the_page_of_a_message(server, ada):
    last = say(ada, *(f"Note {number}" for number in range(503)), session="long")[-1]
    messages = call(server, "conversation", session="long", message=last.id)["messages"]
    assert (messages["total"], messages["offset"], messages["items"][-1]["record"]["id"]) == (503, 500, last.id)


def test_a_large_memory_is_paged_and_searched(server, memory, ada):
    ada.remember("Her bike is red.")
    numbers = "WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < 100000)"
    with memory._use_cases.lists.db.write() as tx:
        scope_id = tx.value("SELECT id FROM scopes")
        labels = [(encode(("shop", f"user-{number}")), f"t{number}") for number in range(9_999)]
        tx.many("INSERT INTO scopes (labels, token) VALUES (?, ?)", labels)
        tx.run(
            f"""{numbers} INSERT INTO records (id, scope, changed, kind, state, source, at, session, importance, single,
            pinned, text) SELECT 'r' || n, {scope_id}, 1, 'episode', 'live', 'user', n, 's' || (n / 20), 0.5, 0, 0,
            'Crate ' || n || ' is full' FROM numbers"""
        )
    assert call(server, "scopes")["total"] == 10_000
    assert call(server, "scopes", filter="shop / user-77")["items"][0] == ["shop", "user-77"]
    assert call(server, "overview")["sessions"] == call(server, "sessions")["total"] == 5_001
    assert [row["text"] for row in call(server, "episodes", filter="FULL 99999")["items"]] == ["Crate 99999 is full"]
    past_the_end = call(server, "episodes", offset=200_000)
    assert (past_the_end["offset"], len(past_the_end["items"])) == (99_950, 50)
