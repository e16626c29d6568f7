"""Everyday tasks in a real browser, by clicks and key presses."""

import re

from helpers import say, texts, values
from invented import answer, fail_and_be_reminded, learn_a_lesson, populate
from playwright.sync_api import expect

MARKUP = '<img src=x onerror="document.title=1"><script>document.title=1</script>'


def tab(page, name):
    page.locator(".tabs").get_by_role("link", name=name).click()


def press(page, name):
    page.get_by_role("button", name=name, exact=True).first.click()


def test_from_an_odd_answer_to_its_message_and_a_fix(page, server, memory, ada):
    say(ada, *(f"Small talk {number}." for number in range(20)), "Hello there. I live in Lisbon.", session="monday")
    memory.scope("team").remember("The office tram pass is free.", pinned=True)
    answer(memory, "How do I get to the office by tram?", "Try the **tram** in Lisbon.", shared=["team"])
    page.goto(f"{server.url}&scope=ada")
    tab(page, "Answers")
    expect(page.locator("#list .row")).to_contain_text("CET")
    page.keyboard.press("/")
    page.keyboard.type("lisbon try")
    expect(page.locator("#list mark")).to_have_count(2)
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    detail = page.locator("#detail")
    detail.locator(".row", has_text="lives in Lisbon").get_by_role("button", name="Not useful").click()
    expect(detail.locator("[aria-pressed=true]")).to_have_text("Not useful")
    detail.locator(".row", has_text="tram pass").get_by_role("button", name="Useful", exact=True).click()
    expect(detail.locator("[aria-pressed=true]")).to_have_count(2)
    page.reload()
    expect(detail.locator(".row", has_text="in Lisbon").locator("[aria-pressed=true]")).to_have_text("Not useful")
    expect(detail.locator(".row", has_text="tram pass").locator("[aria-pressed=true]")).to_have_text("Useful")
    detail.get_by_role("link", name="The office tram pass").click()
    expect(page.locator("h1")).to_have_text("team")
    expect(detail.locator("h2")).to_have_text("The office tram pass is free.")
    page.go_back()

    detail.get_by_role("link", name="User lives in Lisbon.").click()
    detail.locator("blockquote").get_by_role("link", name="Open the session").click()
    expect(page.locator(".target")).to_contain_text("Hello there.")
    expect(page.locator(".target")).to_be_in_viewport()
    page.go_back()
    press(page, "Correct")
    page.keyboard.type(" \n")
    expect(page.locator("#toast")).to_contain_text("use Forget")
    page.keyboard.press("Backspace")
    page.keyboard.type("User lives in Porto.\n")
    expect(page.locator(".version")).to_have_count(2)
    assert texts(ada.facts()) == ["User lives in Porto."]
    press(page, "Roll back to this")
    expect(page.locator(".version")).to_have_count(3)
    press(page, "Forget…")
    expect(page.locator("dialog")).to_contain_text("Hello there. I live in Lisbon.")
    assert values(ada) == ["Lisbon"]
    press(page, "Forget for good")
    expect(page.locator("dialog")).to_contain_text("Removed")
    assert ada.facts() == []


def test_a_double_click_acts_once_and_a_lesson_is_approved(page, server, ada):
    say(ada, "I live in Paris. I live in Rome.", "I work at Acme. I work at Initech.")
    learn_a_lesson(ada)
    page.goto(server.url)
    expect(page.locator("#list .row .tag", has_text="disputed")).to_have_count(2)
    tab(page, "Conflicts 2")
    page.get_by_role("button", name="Keep this").first.click()
    expect(page.locator("#list .row")).to_have_count(1)
    page.mouse.down(click_count=2)  # The second half of a slow double click, on the button that has moved up.
    page.mouse.up(click_count=2)
    tab(page, "Pending 1")
    press(page, "Approve")
    tab(page, "Lessons 1")
    expect(page.locator("#list .row")).to_contain_text("PYTHONPATH")
    assert len(ada.conflicts()) == 1
    tab(page, "Sessions")
    page.get_by_role("link", name="deploy").click()
    press(page, "Forget the session…")
    expect(page.locator("dialog")).to_contain_text("3 messages will go")
    press(page, "Forget for good")
    press(page, "Done")
    expect(page.locator("#list")).to_be_focused()
    assert ada.episodes("deploy") == []


def test_the_search_the_page_and_the_scroll_position_survive(page, server, ada):
    for number in range(80):
        ada.remember(f"Crate {number} is full.")
    page.goto(f"{server.url}&q=crate")
    page.get_by_role("link", name="Next").click()
    row = page.locator("#list .row", has_text="Crate 3 is")
    row.click()
    expect(page.locator("#detail h2")).to_be_in_viewport()
    press(page, "Pin")
    expect(row).to_contain_text("pinned")
    page.reload()
    expect(page.get_by_role("button", name="Unpin")).to_be_visible()
    page.keyboard.press("Escape")
    expect(row).to_be_in_viewport()
    expect(page.locator("#list .pager")).to_contain_text("51–80 of 80")
    expect(page.get_by_label("Search facts")).to_have_value("crate")


def test_every_screen_shows_stored_text_as_text(page, server, memory):
    scope = memory.scope(MARKUP)
    scope.remember(MARKUP, attribute="note", entity=f"{MARKUP} Ltd")
    answer(memory, MARKUP, MARKUP, thread=MARKUP, user=MARKUP)
    page.goto(server.url)
    for name in ("Facts", "Timeline", "Entities", "Sessions", "Answers", "Quality", "Ask"):
        tab(page, name)
        if name == "Ask":
            page.get_by_label("Type a request").press_sequentially("onerror\n")
            expect(page.locator("#list")).to_contain_text("shares “onerror” with the request")
        page.locator("#list a", has_text=MARKUP).first.click()
        expect(page.locator("h2", has_text=MARKUP)).to_be_visible()
        assert page.locator("img").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        page.keyboard.press("Escape")


def test_what_is_empty_unknown_slow_or_stopped_says_so(page, server, memory, ada):
    page.goto(server.url)
    expect(page.get_by_text("This memory is empty.")).to_be_visible()
    ada.remember("Ada rows.")
    memory.scope("bob").remember("Bob sails.")
    page.goto(f"{server.url}&scope=nobody")
    expect(page.get_by_text("no scope named nobody")).to_be_visible()

    def choose(name):
        if page.locator("header .choose").is_visible():
            page.locator("header .choose").click()
            expect(page.get_by_label("Find a scope")).to_be_focused()
        page.locator("#scopes").get_by_role("link", name=name).click()

    held = []
    page.route(
        "**/api/facts", lambda route: route.continue_() if "bob" in route.request.post_data else held.append(route)
    )
    choose("ada")
    choose("bob")
    expect(page.locator("#list .row")).to_contain_text("Bob sails.")
    with page.expect_request_finished():
        held[0].continue_()
    page.locator("#list .row").click()
    expect(page.locator("#detail h2")).to_have_text("Bob sails.")
    expect(page.locator("#list")).not_to_contain_text("Ada")
    server.shutdown()
    server.server_close()
    tab(page, "Sessions")
    expect(page.get_by_role("alert")).to_have_text(re.compile("server has stopped"))


def test_a_conversation_says_what_was_given_and_dropped_and_entities_are_linked(page, server, memory, clock):
    populate(memory, clock)
    page.goto(f"{server.url}&scope=ada&view=sessions&session=friday-dinner")
    first_answer = page.locator(".turn", has_text="francesinha").first
    expect(first_answer.locator(".beside")).to_contain_text("User is vegetarian.")
    first_answer.get_by_role("link", name="Why").click()
    expect(page.locator("#detail .row", has_text="User is vegetarian.")).to_contain_text("shares “vegetarian”")
    expect(page.locator("#detail")).to_contain_text("too little to do with the request")
    tab(page, "Entities")
    page.locator("#list .graph").get_by_role("link", name="Lena").click()
    expect(page.locator("#detail .graph a")).to_have_text(["Maya", "Atlas"])
    tab(page, "Facts")
    page.get_by_label("Search facts").press_sequentially("lisbon")
    expect(page.locator("#list .empty")).to_contain_text("1 superseded")
    tab(page, "Log")
    expect(page.locator("#list .row", has_text="superseded")).to_contain_text("replaced by “User lives in Porto.”")


def test_an_answer_shows_all_that_its_model_had_and_the_page_notices_changes(page, server, memory, ada):
    ada.remember("Her violin is in the attic.")
    ada.remember("Her violin case is green.")
    fail_and_be_reminded(memory, "Where is my violin?", "Ship it")
    page.goto(f"{server.url}&view=answers")
    expect(page.locator("#list .row")).to_have_count(2)
    page.locator("#list .row", has_text="Ship it", has=page.get_by_text("All green.")).click()
    expect(page.locator("#detail h3:text('a tool failed') + .rows")).to_contain_text("PYTHONPATH")
    expect(page.locator("#detail h3:text('earlier turns') + .rows")).to_contain_text("attic")
    page.keyboard.press("Escape")

    page.locator("#list .row", has_text="violin").click()
    page.get_by_text("The exact text").click()
    held = []
    page.route("**/api/rate", lambda route: held.append(route), times=1)
    for button in page.get_by_role("button", name="Useful", exact=True).all()[:2]:
        button.click()
    expect(page.locator("[aria-pressed=true]")).to_have_count(1)  # A slow rating does not swallow the next.
    held[0].continue_()
    expect(page.locator("[aria-pressed=true]")).to_have_count(2)
    expect(page.locator("#detail pre")).to_be_visible()

    ada.remember("Her bow is new.")
    expect(page.get_by_text("Memory has changed")).to_be_visible()
    expect(page.locator(".tabs")).to_contain_text("Facts 2")  # Nothing moves under its reader.
    page.evaluate("() => { document.hasFocus = () => false }")  # A headless browser always has the focus.
    page.mouse.move(-1, -1)
    expect(page.locator(".tabs")).to_contain_text("Facts 3")
