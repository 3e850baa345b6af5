"""The status page, in a real browser."""

import json

import pytest
from playwright.sync_api import expect, sync_playwright

from stream_perceptron import AutoPerceptron, Budget, Monitor, Perceptron
from stream_perceptron.connectors import feed, open_source
from tests.monitor.streams import payments
from tests.service.events import write
from tests.support.cli import Service
from tests.support.programs import require

# Chromium is to talk to nothing but the page.
FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
MARKUP = "<img src=x onerror=alert(1)>"

expect.set_options(timeout=30_000)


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


@pytest.fixture
def monitor():
    with Monitor() as monitor:
        yield monitor


@pytest.fixture
def report(monitor, tmp_path):
    """Of a run at whose end ages come in days, and the country is gone."""
    events = payments(9000, share=0.05)
    for event in events[7500:]:
        event |= {"age": event["age"] * 365, "country": None}
    return feed(
        AutoPerceptron(classes=(False, True), threshold=0.2),
        open_source(write(tmp_path / "events.jsonl", events), label="fraud"),
        budget=Budget(max_mistakes=5000),
        state=tmp_path / "state",
        monitor=monitor,
    )


def test_the_page_shows_the_run(visit, monitor, report):
    page = visit(monitor.serve(0))
    expect(page.locator("#totals")).to_contain_text("9,000 events")
    tiles = page.locator("#tiles")
    for text in (f"{report.auc:.3f}", f"{report.error_rate:.2%}", "Checkpoint age"):
        expect(tiles).to_contain_text(text)
    expect(tiles).to_contain_text(f"{5000 - report.mistakes:,}")
    assert [page.locator(f"#{chart} path").count() for chart in ("error", "auc")] == [3, 2]
    assert page.locator("#auc path.model").get_attribute("d").count("L") > 50
    flagged = page.locator("#fields td:has(.pill)").all_text_contents()
    assert sorted(flagged) == ["ageshifted", "countryvanished"]
    expect(page.locator("#thresholds tr.current td").first).to_have_text("0.2")
    expect(page.locator("#weights")).to_contain_text("risk")


def test_an_event_is_explained_and_a_bad_one_is_told_why_not(visit, monitor, report):
    page = visit(monitor.serve(0))
    answer = page.locator("#answer")
    page.get_by_role("button", name="Explain").click()  # the event that the page suggests
    expect(answer).to_contain_text("Predicts false")
    page.get_by_label("Try an event").fill('{"risk": 4.5, "Amount": 5000}')
    page.get_by_role("button", name="Explain").click()
    expect(answer.locator(".notice")).to_contain_text("Amount")
    expect(answer.locator("tr", has_text="risk").first).to_contain_text("4.5")
    page.get_by_label("Try an event").fill("{")
    page.get_by_role("button", name="Explain").click()
    expect(answer).to_contain_text("the body is a JSON object")


def test_it_fits_a_phone_and_follows_the_dark(visit, monitor, report):
    port, backgrounds = monitor.serve(0), []
    for scheme in ("light", "dark"):
        page = visit(port, viewport={"width": 360, "height": 740}, color_scheme=scheme)
        expect(page.locator("#auc svg")).to_be_visible()
        assert page.locator("html").evaluate("html => html.scrollWidth") <= 360
        colour = page.locator("body").evaluate("body => getComputedStyle(body).backgroundColor")
        backgrounds.append(sum(map(int, colour[4:-1].split(","))) / 3)
    assert backgrounds[0] > 200 > 50 > backgrounds[1]


@pytest.mark.parametrize("classes", [2, 3])
def test_names_labels_and_values_stay_text(visit, monitor, classes):
    samples = [({MARKUP: f"{MARKUP}{n % classes}"}, f"{MARKUP}{n % classes}") for n in range(200)]
    feed(Perceptron(), samples, monitor=monitor)
    page = visit(monitor.serve(0))
    page.get_by_label("Try an event").fill(json.dumps(samples[0][0] | {f"new {MARKUP}": 1}))
    page.get_by_role("button", name="Explain").click()
    for section in ("#fields", "#weights", "#answer strong", "#answer .notice", "#answer table"):
        expect(page.locator(section)).to_contain_text(MARKUP)
    assert page.locator("img").count() == 0


def test_with_a_token_nothing_shows_until_it_is_given(visit, monitor, report):
    page = visit(monitor.serve(0, token="rïght"))
    for token, says in [("wrong", "not the right one"), ("rïght", "9,000 events")]:
        expect(page.get_by_label("Token")).to_be_visible()
        assert "risk" not in page.content()
        page.get_by_label("Token").fill(token)
        page.get_by_role("button", name="Show the status").click()
        expect(page.locator("body")).to_contain_text(says)
    page.get_by_role("button", name="Explain").click()
    expect(page.locator("#answer")).to_contain_text("Predicts")


def test_it_follows_a_live_trainer_and_says_when_that_is_gone(visit):
    with Service("learn", "--label", "fraud") as trainer:
        trainer.wait_for("source_up", 1)
        page = visit(trainer.port)
        expect(page.locator("#state")).to_have_text("Running")
        trainer.send(payments(300, share=0.2))
        expect(page.locator("#totals")).to_contain_text("300 events")
    expect(page.locator("#trouble")).to_have_text("The server does not answer.")
