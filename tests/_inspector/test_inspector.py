import http.client
import json
import shutil
import threading
from contextlib import closing

import pytest
from helpers import config, say, values
from langchain.agents import create_agent
from playwright.sync_api import expect, sync_playwright

from langmem_plus._inspector.server import Inspector
from langmem_plus.testing import ScriptedModel

MARKUP = '<img src=x onerror="document.title=1"><script>document.title=1</script>'


@pytest.fixture
def server(memory):
    with Inspector(memory) as inspector:
        threading.Thread(target=inspector.serve_forever, args=[0.01], daemon=True).start()
        yield inspector
        inspector.shutdown()


@pytest.fixture
def page(server):
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs Chromium")
    with sync_playwright() as playwright, closing(playwright.chromium.launch(executable_path=chromium)) as browser:
        page, errors = browser.new_page(), []
        page.on("pageerror", lambda error: errors.append(error))
        page.on("dialog", lambda dialog: dialog.accept())
        yield page
        assert errors == []


def status(server, method, path, body=None, **headers):
    with closing(http.client.HTTPConnection("127.0.0.1", server.server_port)) as connection:
        connection.request(method, path, body, {name.replace("_", "-"): value for name, value in headers.items()})
        return connection.getresponse().status


def test_it_needs_the_token_and_its_own_host_and_origin(server, ada):
    fact = ada.remember("Her bike is red.")
    forget = "POST", "/api/forget", json.dumps({"scope": ["ada"], "id": fact.id})
    assert server.server_address[0] == "127.0.0.1"
    assert [status(server, "GET", path) for path in ("/", "/?token=%C3%A9", f"/?token={server.token}")] == [
        403,
        403,
        200,
    ]
    assert status(server, *forget) == 403
    assert status(server, *forget, X_Token=server.token, Host="other.example") == 403
    assert status(server, *forget, X_Token=server.token, Origin="http://other.example") == 403
    assert [status(server, "POST", "/api/forget", body, X_Token=server.token) for body in ("{", "[]", "{}")] == [
        400
    ] * 3
    assert ada.facts() == [fact]


def test_from_an_odd_answer_to_its_message_and_a_fix(page, server, memory, ada):
    agent = create_agent(ScriptedModel("Try the tram in Lisbon."), middleware=[memory.middleware()])
    say(ada, "Hello there. I live in Lisbon.", session="monday")
    agent.invoke({"messages": "How do I get to work?"}, config("tuesday"))
    page.goto(server.url)
    page.get_by_role("button", name="Injections").click()
    page.get_by_label("Find a question or an answer").fill("tram")
    page.get_by_text("Try the tram").click()
    page.get_by_role("button", name="Not useful").first.click()
    page.locator("#detail .row .text", has_text="User lives in Lisbon.").click()
    expect(page.locator("blockquote")).to_contain_text("Hello there. I live in Lisbon.")
    page.get_by_role("button", name="Correct").click()
    page.get_by_label("The corrected fact").fill("User lives in Porto.")
    page.get_by_role("button", name="Save").click()
    expect(page.locator(".version")).to_have_count(2)
    assert values(ada) == ["Porto"]
    assert ada.stats().retrieval_precision == 0
    page.get_by_role("button", name="Roll back to this").click()
    expect(page.locator(".version")).to_have_count(3)
    page.get_by_role("button", name="Pin", exact=True).click()
    expect(page.get_by_role("button", name="Unpin")).to_be_visible()
    assert [(fact.value, fact.pinned) for fact in ada.facts()] == [("Lisbon", True)]
    page.get_by_role("button", name="Forget").click()
    expect(page.locator("#toast")).to_have_text("Forgotten.")
    assert ada.facts() == []


def test_every_view_shows_stored_text_as_text(page, server, memory):
    scope = memory.scope(MARKUP)
    scope.remember(MARKUP, attribute="note")
    say(scope, MARKUP, "I live in Paris. I live in Rome.", session=MARKUP)
    page.goto(server.url)
    for tab in ("Facts", "Sessions", "Search", "Quality"):
        page.get_by_role("button", name=tab, exact=True).first.click()
        if tab == "Search":
            page.get_by_label("Query").fill("onerror")
            page.keyboard.press("Enter")
            expect(page.locator(".parts").first).to_contain_text("relevance")
        page.locator("#list .text", has_text=MARKUP).first.click()
        assert page.locator("img").count() == 0
        assert page.title() == "langmem_plus inspector"
    page.get_by_role("button", name="Wrong").first.click()
    expect(page.locator(".card", has_text="Fact accuracy")).to_contain_text("0%")
    page.get_by_role("button", name="Conflicts").click()
    page.get_by_role("button", name="Keep this").last.click()
    expect(page.get_by_text("No open conflicts.")).to_be_visible()
    assert values(scope, attribute="location") == ["Rome"]


def test_with_no_records_and_with_many(page, server, ada):
    page.goto(server.url)
    expect(page.get_by_text("No memories yet")).to_be_visible()
    for number in range(120):
        ada.remember(f"Crate {number} is full.")
    page.reload()
    page.get_by_role("button", name="›").click()
    expect(page.get_by_text("51–100 of 120")).to_be_visible()
    expect(page.locator("#list .row")).to_have_count(50)
