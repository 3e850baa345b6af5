import pytest
from playwright.sync_api import expect, sync_playwright

from stream_perceptron import Monitor
from tests.support.programs import require

# Chromium is to talk to nothing but our own servers. Names under .test lead to loopback.
FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-proxy-server",
    "--host-resolver-rules=MAP *.test 127.0.0.1",
]

expect.set_options(timeout=30_000)


@pytest.fixture
def monitor():
    with Monitor() as monitor:
        yield monitor


@pytest.fixture(scope="module")
def browser():
    program = require("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=FLAGS)


@pytest.fixture
def visit(browser):
    """Opens the page. It must raise no error, open no dialog and ask nothing of another server."""
    faults, contexts = [], []

    def visit(port, **options):
        contexts.append(browser.new_context(**options))
        page, home = contexts[-1].new_page(), f"http://127.0.0.1:{port}/"
        page.on("pageerror", faults.append)
        page.on("dialog", faults.append)
        page.on("console", lambda line: "Content Security" in line.text and faults.append(line))
        page.on("request", lambda asked: asked.url.startswith(home) or faults.append(asked.url))
        page.goto(home)
        return page

    yield visit
    for context in contexts:
        context.close()
    assert faults == []
