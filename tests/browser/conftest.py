"""A live site in real Chromium. A test fails if any of its pages logs an error or breaks the CSP."""

import os
import shutil
import threading
import time
from pathlib import Path

import pytest
from django.core.handlers.wsgi import WSGIHandler
from django.core.servers.basehttp import ThreadedWSGIServer
from django.db import connections
from django.test.testcases import QuietWSGIRequestHandler
from playwright.sync_api import expect, sync_playwright

from tests.site_fixtures import *  # noqa: F403
from tests.site_fixtures import signed_in, work_off_jobs

AXE = Path(__file__).parent / "vendor/axe-core/axe.min.js"
COLOUR_RULES = ["color-contrast", "link-in-text-block"]  # the schemes differ in nothing else
BROWSERS = [
    "chromium",
    "chromium-browser",
    "google-chrome",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
]
DESKTOP = {"width": 1280, "height": 900}

# Playwright keeps an event loop running in this thread, which Django takes for async code.
os.environ["DJANGO_ALLOW_ASYNC_UNSAFE"] = "1"
expect.set_options(timeout=15_000)


@pytest.fixture(scope="package")
def browser():
    """The system's Chromium, or failing that the one from `playwright install chromium`."""
    program = next(filter(None, map(shutil.which, BROWSERS)), None)
    with sync_playwright() as playwright:
        if firefox := os.environ.get("FIREFOX"):  # a stock build, driven over WebDriver BiDi
            yield playwright.firefox.launch(
                channel="moz-firefox",
                executable_path=firefox,
                firefox_user_prefs={"network.http.keep-alive.timeout": 1},  # or the site waits to close
            )
            return
        yield playwright.chromium.launch(executable_path=program, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def live_site(site):
    """Its address. Requests and jobs have all ended before the test's database is emptied."""
    server = ThreadedWSGIServer(("127.0.0.1", 0), QuietWSGIRequestHandler)
    server.daemon_threads = False
    server.set_app(WSGIHandler())
    over = threading.Event()
    worker = threading.Thread(target=work_until, args=[over])
    worker.start()
    threading.Thread(target=server.serve_forever, args=[0.02]).start()
    yield f"http://127.0.0.1:{server.server_port}"
    over.set()
    server.shutdown()
    server.server_close()
    worker.join()


def work_until(over):
    while not over.wait(0.05):
        work_off_jobs()
    connections.close_all()


@pytest.fixture
def open_page(browser, live_site):
    contexts, errors = [], []

    def open_as(user, **options):
        context = browser.new_context(**{"base_url": live_site, "viewport": DESKTOP} | options)
        contexts.append(context)
        if user:
            session = signed_in(user).cookies["sessionid"].value
            context.add_cookies([{"name": "sessionid", "value": session, "url": live_site}])
        page = context.new_page()
        # htmx logs these whenever a newer request replaces an older one.
        page.expected_errors = ["htmx:sendAbort", "htmx:afterRequest"]
        page.on("console", lambda line: line.type == "error" and errors.append((page, line.text)))
        page.on("pageerror", lambda error: errors.append((page, str(error))))
        return page

    yield open_as
    for context in contexts:
        context.close()
    assert [text for page, text in errors if not any(part in text for part in page.expected_errors)] == []


@pytest.fixture
def page(open_page, admin):
    return open_page(admin)


@pytest.fixture
def check_accessibility():
    def violations(page, rules):
        options = {"resultTypes": ["violations"]} | rules
        found = page.evaluate("options => axe.run(options).then(r => r.violations)", options)
        return [(v["id"], n["html"], n["failureSummary"]) for v in found for n in v["nodes"]]

    def check(page):
        page.evaluate(AXE.read_text())
        for scheme, rules in (("dark", {"runOnly": COLOUR_RULES}), ("light", {})):
            page.emulate_media(color_scheme=scheme, reduced_motion="reduce")
            deadline = time.monotonic() + 10  # what awaits a reply is dimmed until it comes
            while (found := violations(page, rules)) and time.monotonic() < deadline:
                page.wait_for_timeout(200)
            assert not found, f"{page.url} in {scheme}: {found}"

    return check


@pytest.fixture
def screenshots():
    def take(page, prefix):
        for name, scheme, width in [
            ("phone", "light", 390),
            ("dark", "dark", 1280),
            ("light", "light", 1280),
        ]:
            page.emulate_media(color_scheme=scheme, reduced_motion="reduce")
            page.set_viewport_size(DESKTOP | {"width": width})
            page.screenshot(path=f"{prefix}-{name}.png", full_page=True)

    return take
