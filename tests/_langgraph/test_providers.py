"""The real OpenAI and Anthropic clients against a mock on loopback, which checks each API's rules on the body."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from helpers import config, extraction, say, values
from langchain.agents import create_agent
from langchain_anthropic import ChatAnthropic
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver


@tool
def fetch(what: str) -> str:
    """Fetch something."""
    return "data " * 300


@pytest.fixture
def server():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            served.bodies.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            status, reply = served.reply(served.bodies[-1], len(served.bodies))
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(reply).encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as served:
        served.bodies, served.url = [], f"http://127.0.0.1:{served.server_port}"
        threading.Thread(target=served.serve_forever, args=[0.01], daemon=True).start()
        yield served
        served.shutdown()


def completion(text, *calls):
    made = [{"id": id, "type": "function", "function": {"name": name, "arguments": args}} for id, name, args in calls]
    choice = {
        "index": 0,
        "finish_reason": "stop",
        "message": {"role": "assistant", "content": text, "tool_calls": made},
    }
    return 200, {"choices": [choice], "usage": {"prompt_tokens": 7, "completion_tokens": 3, "total_tokens": 10}}


def converse(memory, model, budget):
    memory.scope("ada").remember("My name is Ada.")
    memory.scope("ada").remember("The violin is in the attic.")
    middleware = [memory.middleware(max_tokens=budget)]
    agent = create_agent(model, [fetch], system_prompt="Be kind.", middleware=middleware, checkpointer=InMemorySaver())
    for turn in range(4):
        agent.invoke({"messages": f"Where is the violin, take {turn}?"}, config("t"))


def openai(server):
    return ChatOpenAI(base_url=server.url, api_key="none", model="mock", max_retries=0)


@pytest.mark.parametrize("budget", [None, 400, 1500])
def test_openai_s_rules(memory, server, budget):
    server.reply = lambda _, n: completion(
        "Done.", *[(f"c{n}{i}", "fetch", '{"what": "x"}') for i in range(2) if n % 4]
    )
    converse(memory, openai(server), budget)
    assert len(server.bodies) == 16
    for body in server.bodies:
        messages, waiting = body["messages"], set()
        assert [message["role"] == "system" for message in messages] == [True] + [False] * (len(messages) - 1)
        for message in messages:
            assert set(message) <= {"role", "content", "name", "tool_calls", "tool_call_id"}
            if message["role"] == "tool":
                waiting.remove(message["tool_call_id"])
            else:
                assert not waiting
                waiting = {call["id"] for call in message.get("tool_calls", [])}
        assert not waiting


@pytest.mark.parametrize("budget", [None, 400, 1500])
def test_anthropic_s_rules(memory, server, budget):
    def reply(_, n):
        uses = [
            {"type": "tool_use", "id": f"c{n}{i}", "name": "fetch", "input": {"what": "x"}} for i in range(2) if n % 4
        ]
        message = {"id": f"m{n}", "type": "message", "role": "assistant", "model": "mock", "stop_reason": "end_turn"}
        return 200, message | {
            "content": [{"type": "text", "text": "Done."}, *uses],
            "usage": {"input_tokens": 1, "output_tokens": 1},
        }

    server.reply = reply
    converse(memory, ChatAnthropic(base_url=server.url, api_key="none", model="mock", max_retries=0), budget)
    assert len(server.bodies) == 16
    for body in server.bodies:
        messages, uses = body["messages"], []
        assert body["system"] == "Be kind."
        assert [message["role"] for message in messages] == ["user", "assistant"] * (len(messages) // 2) + ["user"]
        for message in messages:
            content = message["content"]
            blocks = content if isinstance(content, list) else [{"type": "text", "text": content}]
            assert all(block["text"].strip() for block in blocks if block["type"] == "text")
            assert [block["tool_use_id"] for block in blocks[: len(uses)]] == uses
            assert sum(block["type"] == "tool_result" for block in blocks) == len(uses)
            uses = [block["id"] for block in blocks if block["type"] == "tool_use"]


@pytest.mark.parametrize("has", ["response_format", "tools", None])
def test_extraction_works_with_json_schema_or_tools_or_neither(make, server, has):
    found = extraction({"quote": "I live in Oslo", "attribute": "city", "value": "Oslo"})

    def reply(body, _):
        if {"response_format", "tools"} & set(body) - {has}:
            return 400, {"error": {"message": "not supported"}}
        return (
            completion(None, ("c", "memory_update", found))
            if has == "tools"
            else completion(found if has else f"Here:\n```json\n{found}\n```")
        )

    server.reply = reply
    memory = make(model=openai(server))
    say(memory.scope("ada"), "I live in Oslo.")
    memory.flush()
    assert values(memory.scope("ada")) == ["Oslo"]
    assert has is None or has in server.bodies[-1]
    probes = len(server.bodies)
    say(memory.scope("ada"), "Hello.")
    memory.flush()
    assert len(server.bodies) == probes + 1
