"""Teaching a model in a real browser, and other sites that would like to."""

import functools
import http.server
import json
import threading

import pytest
from playwright.sync_api import expect

from tests.monitor.streams import tickets
from tests.monitor.test_http import ask
from tests.monitor.test_inbox_routes import inbox, post, teach
from tests.monitor.test_page import MARKUP, PHONE


@pytest.fixture
def trainer(tmp_path):
    with inbox(tmp_path) as trainer:
        trainer.wait_for("source_up", 1)
        yield trainer


def labels_by_class(trainer):
    return {one["name"]: one["labelled"] for one in ask(trainer.port, "/status")[1]["classes"]}


def on_show(page):
    expect(page.locator("#review")).to_have_attribute("aria-busy", "false")
    return page.locator("#waiting dd").text_content()


def test_a_model_is_taught_from_nothing_with_the_keys(visit, trainer):
    page, made = visit(trainer.port), tickets(60)
    expect(page.locator("#review")).to_contain_text("Nothing waits for a label")
    expect(page.locator("#first-event")).to_contain_text(f"curl {trainer.url}/events")
    teams = {ticket["body"]: ticket["team"] for ticket in made}
    post(trainer, "/events", [{"body": body} for body in teams])
    expect(page.locator("#review")).to_contain_text("Type its class")
    for _ in range(24):
        team = teams.pop(on_show(page))
        offered = page.locator(".choice .name").all_text_contents()
        if team in offered:
            page.keyboard.press(str(offered.index(team) + 1))
        else:
            page.keyboard.type(f"n{team}\n")
    on_show(page)
    assert trainer.metric("labelled_total") == 24
    expect(page.locator("#progress")).to_contain_text("of your last 20")
    answers = post(trainer, "/predict", [{"body": body} for body in teams])
    right = [a["prediction"] == team for a, team in zip(answers, teams.values(), strict=True)]
    assert sum(right) / len(right) > 0.7


def test_on_a_phone_a_slip_is_put_right_and_an_event_is_skipped(visit, trainer):
    teach(trainer, 90)
    before, long_id = labels_by_class(trainer), 2**62 + 1
    post(trainer, "/events", {"id": long_id, "body": f"refund the invoice {MARKUP}"})
    page = visit(trainer.port, **PHONE)
    first = page.locator(".choice").first
    expect(first.locator(".name")).to_have_text("billing")
    expect(first.locator("small")).to_contain_text("refund")
    assert (on_show(page).endswith(MARKUP), page.locator("img").count()) == (True, 0)
    assert page.locator("html").evaluate("html => html.scrollWidth") <= 360
    page.locator(".choice", has_text="shipping").tap()
    expect(page.locator("#labelled strong")).to_have_text(["shipping"])
    on_show_next = {"id": "next", "body": "hello"}
    page.get_by_role("button", name="Change").tap()
    expect(page.locator("#review")).to_contain_text(f"You labelled {long_id} as shipping")
    post(trainer, "/events", on_show_next)
    page.get_by_label("Another class").fill("biling")
    expect(page.get_by_role("button", name="Add class")).to_be_visible()
    page.get_by_label("Another class").fill(" Billing")  # a phone's capital makes no new class
    page.get_by_role("button", name="Label").tap()
    expect(page.locator("#labelled strong")).to_have_text(["billing"])
    assert labels_by_class(trainer) == before | {"billing": before["billing"] + 1}
    assert on_show(page) == "hello"
    page.get_by_role("button", name="Skip").tap()
    expect(page.locator("#review")).to_contain_text("You skipped 1")


def test_a_label_that_replaces_a_colleagues_or_is_not_saved_says_so(visit, trainer):
    post(trainer, "/events", [{"id": 1, "body": "hi"}, {"body": "hello"}])
    page = visit(trainer.port)
    assert on_show(page) == "hi"
    post(trainer, "/labels", {"id": 1, "label": "spam"})
    page.keyboard.type("ngreeting\n")
    expect(page.locator("#review .notice")).to_contain_text("which yours has replaced")
    page.get_by_label("Another class").fill("greeting")
    trainer.kill()
    page.keyboard.press("Enter")
    expect(page.locator("#review .notice")).to_have_text("The server does not answer.")
    assert (on_show(page), page.locator("#labelled li").count()) == ("hello", 1)


@pytest.fixture
def other_site(tmp_path):
    (tmp_path / "index.html").write_text("<form method=post enctype=text/plain><input></form>")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever).start()
        yield server.server_port
        server.shutdown()


def test_another_sites_page_can_neither_post_nor_read(browser, trainer, other_site):
    post(trainer, "/events", {"id": 1, "body": "private"})
    label = json.dumps({"id": 1, "label": "planted"})
    by_script = "([url, body]) => fetch(url, {method: 'POST', mode: 'no-cors', body}).catch(String)"
    by_form = """url => {
        Object.assign(document.querySelector('input'), {name: '{"body": "', value: '"}'});
        Object.assign(document.forms[0], {action: url}).submit();
    }"""
    with browser.new_context() as context:
        page = context.new_page()
        for host in ("other.test", "127.0.0.1"):
            page.goto(f"http://{host}:{other_site}/")
            page.evaluate(by_script, [f"{trainer.url}/labels", label])
            with page.expect_navigation():
                page.evaluate(by_form, f"{trainer.url}/events")
        # To the browser, a site whose name now points at the trainer is the same site as before.
        page.goto(f"http://other.test:{trainer.port}/healthz")
        page.evaluate(by_script, ["/labels", label])
        for path in ("/review", "/status"):
            assert page.evaluate("path => fetch(path).then(answer => answer.status)", path) == 403
    refused = [
        trainer.metric("requests_total", route=r, status="403") for r in ("/labels", "/events")
    ]
    assert refused == [3, 2]
    assert (trainer.metric("events_total"), trainer.metric("labelled_total")) == (1, 0)
