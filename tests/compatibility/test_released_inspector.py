"""Every HTTP route of release 0.1.0's inspector still takes its request, on a folder that the release wrote."""

import http.client
import json
import subprocess
import sys
from contextlib import closing
from urllib.parse import parse_qs, urlsplit

import pytest
from released_data import install, load

COMMAND_LINE = "import importlib.metadata as m; m.entry_points(group='console_scripts')['langmem-plus'].load()()"
STORED = load("expected-folder.json")


def fact_id(word):
    return next(fact["id"] for fact in STORED["ada facts"] if word in fact["text"])


# The requests share a server, so each one that changes something has a record to itself.
REQUESTS = {
    "/api/scopes": {"filter": "a", "offset": 0},
    "/api/facts": {"state": "live", "filter": "a", "offset": 0},
    "/api/record": {"id": fact_id("Zephyrine")},
    "/api/sessions": {},
    "/api/episodes": {"session": "trip"},
    "/api/conflicts": {},
    "/api/injections": {},
    "/api/injection": {"id": STORED["ada injections"][0]["id"]},
    "/api/search": {"query": "canoe"},
    "/api/stats": {},
    "/api/sample": {},
    "/api/correct": {"id": fact_id("Blue"), "text": "Her favourite colour is green."},
    "/api/pin": {"id": fact_id("Zephyrine"), "pinned": True},
    "/api/rollback": {"id": fact_id("Rome")},
    "/api/resolve": {"scope": ["bob"], "id": STORED["bob conflicts"][0]["challenger"]["id"]},
    "/api/forget": {"id": fact_id("rooibos")},
    "/api/forget_session": {"session": "diet"},
    "/api/rate": {"injection": STORED["ada injections"][0]["id"], "id": fact_id("Zephyrine"), "good": True},
    "/api/review": {"id": fact_id("Zephyrine"), "good": True},
}


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inspected") / "memory"
    install("folder", folder)
    command = [sys.executable, "-c", COMMAND_LINE, "inspect", "--memory", folder, "--port", "0", "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield urlsplit(next(word for line in process.stdout for word in line.split() if word.startswith("http://")))
        finally:
            process.kill()


def status(address, method, path, body=None):
    [token] = parse_qs(address.query)["token"]
    with closing(http.client.HTTPConnection(address.hostname, address.port, timeout=60)) as connection:
        connection.request(method, path, body, {"X-Token": token})
        return connection.getresponse().status


def test_the_page_is_served(address):
    assert status(address, "GET", f"/?{address.query}") == 200


@pytest.mark.parametrize("route", load("routes.json")["POST"])
def test_a_released_route_answers(address, route):
    assert status(address, "POST", route, json.dumps({"scope": ["ada"]} | REQUESTS[route])) == 200
