"""Runs examples/service on a loopback port."""

import json
import runpy
import socket
import threading
from pathlib import Path

import httpx
import pytest
import uvicorn
from helpers import calls, eventually, files, texts

from langmem_plus import Memory
from langmem_plus.testing import HashEmbeddings, ScriptedModel

APP = Path(__file__).parent.parent / "examples" / "service" / "app.py"
TOKENS = {"acme": ["acme", "ada"], "globex": ["globex", "ada"]}


def reply(request):
    if request[-1].type == "tool":
        return request[-1].text
    return calls("refund", order="A-17") if request[-1].text.endswith("Refund it.") else "Noted."


class Service:
    def __init__(self, client, memory, model):
        self.client, self.memory, self.model = client, memory, model

    def send(self, method, path, token="acme", **options):
        return self.client.request(method, path, headers={"Authorization": f"Bearer {token}"}, **options)

    def stream(self, path, token="acme", **body):
        response = self.send("POST", path, token, json=body).raise_for_status()
        assert response.headers["content-type"].startswith("text/event-stream")
        return [json.loads(line.removeprefix("data: ")) for line in response.text.splitlines() if line]

    def facts(self, token="acme", **params):
        return self.send("GET", "/memory", token, params=params).json()["facts"]


@pytest.fixture
def service(tmp_path):
    model = ScriptedModel(reply)
    memory = Memory(tmp_path, embeddings=HashEmbeddings(), chroma=None, strict=True)
    app = runpy.run_path(str(APP))["make_app"](model, memory, TOKENS)
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, ws="none"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        eventually(lambda: server.started)
        with httpx.Client(base_url=url, trust_env=False, timeout=30) as client:
            yield Service(client, memory, model)
        server.should_exit = True
        thread.join()


def test_each_tenant_s_user_has_a_memory_and_threads_of_their_own(service):
    assert service.stream("/chats/1", text="I'm vegetarian.") == [{"text": "Noted."}]
    service.stream("/chats/2", text="What should I cook?")
    assert "vegetarian" in service.model.last_prompt
    service.stream("/chats/3", "globex", text="What should I cook?")
    assert "vegetarian" not in service.model.last_prompt
    assert service.send("POST", "/chats/1", "globex", json={"text": "Hello."}).status_code == 404
    assert service.send("GET", "/memory", "nobody").status_code == 401


@pytest.mark.parametrize("incognito", [False, True])
def test_a_refund_waits_for_approval_and_resumes_in_the_same_mode(service, incognito):
    [event] = service.stream("/chats/1", text="I live in Zanzibar. Refund it.", incognito=incognito)
    assert event["approve"][0]["args"] == {"order": "A-17"}
    assert service.send("POST", "/chats/1", json={"text": "Well?"}).status_code == 409
    assert service.stream("/chats/1/approval", approve=True) == [{"text": "Refunded order A-17."}]
    assert service.send("POST", "/chats/1/approval", json={"approve": True}).status_code == 409
    ada = service.memory.scope("acme", "ada")
    assert texts(ada.actions()) == ([] if incognito else ["Refunded order A-17."])
    assert len(service.facts()) == (0 if incognito else 1)


def test_an_incognito_chat_that_is_deleted_leaves_nothing(service):
    service.stream("/chats/1", text="I keep wombats.", incognito=True)
    assert service.send("DELETE", "/chats/1", "globex").status_code == 404
    service.send("DELETE", "/chats/1").raise_for_status()
    assert "wombats" not in service.send("GET", "/memory/export").text


def test_bad_input_is_refused_before_a_stream_begins(service):
    assert service.send("POST", "/chats/1", json={"text": "Hello.", "product": ""}).status_code == 422
    assert service.send("POST", "/chats/" + "x" * 5000, json={"text": "Hello."}).status_code == 422


def test_the_memory_page_lists_forgets_exports_and_erases(service, tmp_path):
    service.stream("/chats/1", text="I live in Zanzibar.", product="maps")
    service.stream("/chats/2", text="I'm vegetarian.", product="recipes")
    service.stream("/chats/3", text="I keep wombats.", incognito=True)
    service.stream("/chats/4", "globex", text="I like tea.")
    home, diet = service.facts()
    assert service.facts(product="recipes") == service.facts(limit=1, offset=1) == [diet]
    assert [chat["name"] for chat in service.send("GET", "/memory").json()["chats"]] == ["2", "1"]

    assert service.send("DELETE", f"/memory/{diet['id']}", "globex").status_code == 404
    service.send("DELETE", f"/memory/{diet['id']}").raise_for_status()
    assert service.facts() == [home]
    held = service.send("GET", "/memory/export").text
    assert ("Zanzibar" in held, "wombats" in held, "vegetarian" in held) == (True, True, False)

    assert service.send("DELETE", "/memory").json()["purged"]
    assert not any(word in data for data in files(tmp_path).values() for word in (b"Zanzibar", b"wombats"))
    assert len(service.facts("globex")) == 1
