import shutil
import threading
from contextlib import closing

import pytest
from playwright.sync_api import expect, sync_playwright

from langmem_plus._inspector.server import Inspector


@pytest.fixture
def server(memory):
    with Inspector(memory) as inspector:
        threading.Thread(target=inspector.serve_forever, args=[0.01], daemon=True).start()
        yield inspector
        inspector.shutdown()


@pytest.fixture(scope="module")  # Playwright runs an event loop, which must be gone before any async test begins.
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs Chromium")
    expect.set_options(timeout=15_000)
    with sync_playwright() as playwright, closing(playwright.chromium.launch(executable_path=chromium)) as launched:
        yield launched


@pytest.fixture(params=[1280, 390], ids=["wide", "narrow"])
def page(browser, server, request):
    viewport = {"width": request.param, "height": 800}
    with closing(browser.new_context(viewport=viewport, timezone_id="Europe/Berlin")) as context:
        page, errors = context.new_page(), []
        page.set_default_timeout(15_000)
        page.on("pageerror", lambda error: errors.append(error))
        yield page
        assert errors == []
