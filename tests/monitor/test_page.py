"""The status page, in a real browser."""

import json
import random
import re
import time

import pytest
from playwright.sync_api import expect

from stream_perceptron import AutoPerceptron, Budget, Perceptron
from stream_perceptron.connectors import LateLabels, feed, open_source
from tests.monitor.streams import payments, samples_of, tickets
from tests.service.events import write
from tests.support.cli import Service

MARKUP = "<img src=x onerror=alert(1)>"
PHONE = {"viewport": {"width": 360, "height": 740}, "has_touch": True, "is_mobile": True}


def try_event(page, text):
    page.get_by_label("Try an event").fill(text)
    page.get_by_role("button", name="Explain").click()
    return page.locator("#answer")


def tile(page, title):
    return page.locator(".tile", has=page.locator("span", has_text=re.compile(f"^{title}")))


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
    expect(page.locator("#thresholds tr.current td").first).to_have_text("0.2in force")
    expect(page.locator("#weights")).to_contain_text("risk")
    expect(page.locator("#state")).to_have_text("Needs attention")
    expect(page.locator("#notices p")).to_contain_text(["have “country”", "“age” (median"])


def test_an_event_is_explained_and_a_bad_one_is_told_why_not(visit, monitor, report):
    page = visit(monitor.serve(0))
    answer = page.locator("#answer")
    page.get_by_role("button", name="Explain").click()  # the event that the page suggests
    expect(answer).to_contain_text("Predicts false")
    page.get_by_label("Try an event").fill('{"risk": 4.5, "Amount": 5000}')
    page.get_by_role("button", name="Explain").click()
    expect(answer.locator(".notice")).to_contain_text("Amount")
    expect(answer.locator("tr", has_text="risk").first).to_contain_text("4.5")
    expect(answer).to_contain_text("The threshold is 0.2.")
    for text, says in [
        ("{", "not valid JSON"),
        (" ", "Type an event first"),
        ("[]", "The list is empty"),
        ('{"amount": 1e200}', "beyond"),
    ]:
        expect(try_event(page, text).locator(".notice")).to_contain_text(says)
    try_event(page, '[{"risk": -3}, {"risk": 9, "amount": NaN}]')
    expect(answer.locator("p strong")).to_have_text(["false", "true"])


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
    for section in ("#fields", "#weights", "#answer p strong", "#answer .notice", "#answer table"):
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
        expect(page.locator("#notices")).to_be_empty()
    expect(page.locator("#trouble")).to_contain_text("does not answer. The figures below are from")
    expect(page.locator("#state")).to_have_text("No answer")
    expect(page.locator("#totals")).to_be_empty()
    expect(page.locator("main")).to_have_css("filter", "grayscale(1)")


def test_after_a_restart_it_has_the_history_and_the_true_age(visit, monitor, tmp_path, monkeypatch):
    path, state = write(tmp_path / "events.jsonl", payments(3000, share=0.2)), tmp_path / "state"
    with monkeypatch.context() as patch:
        patch.setattr(time, "time", lambda now=time.time: now() - 3 * 3600)
        feed(Perceptron(), open_source(path, label="fraud"), state=state)
    feed(Perceptron(), open_source(path, label="fraud"), state=state, monitor=monitor)
    page = visit(monitor.serve(0))
    expect(page.locator("#totals")).to_contain_text("3,000 events · last one 3 h ago")
    assert page.locator("#error path.model").get_attribute("d").count("L") > 20


def test_the_recent_figure_comes_first_and_each_is_named(visit, monitor):
    for number in range(20_570):
        monitor.update("ok", "ok" if number < 20_000 else "fraud")
    error = tile(visit(monitor.serve(0)), "Error").locator("> *")
    expect(error).to_contain_text(["57.00%", "in the last 1,000", "all time 2.77%"])


def test_many_classes_show_worst_first_with_their_confusions_and_their_words(visit, monitor):
    topics = {f"team {n}": f"word{n}a word{n}b word{n}c" for n in range(76)}
    topics["twin"] = topics["team 0"]
    samples = samples_of(tickets(4000, topics=topics), "team")
    report = feed(AutoPerceptron(text="body"), samples, monitor=monitor)
    page = visit(monitor.serve(0))
    rows = page.locator("#classes tbody tr")
    expect(rows).to_have_count(77)
    worst = {rows.nth(n).locator(".name").first.text_content() for n in (0, 1)}
    assert worst == {"twin", "team 0"}
    twin = rows.filter(has_text=re.compile("^twin"))
    expect(twin).to_contain_text(re.compile(r"Taken for: team 0 \(\d\d\).*Speaks for it: word0"))
    expect(twin.locator("td").last).to_have_text(f"{report.per_class['twin']['recall']:.1%}")
    expect(page.locator("#confidence tr", has_text="0.8")).to_be_visible()
    words = try_event(page, '{"body": "word5a again word5b"}').locator(".words .for")
    expect(words.first).to_contain_text("word5")


@pytest.mark.parametrize(
    ("threshold", "row", "says"),
    [(0.15, "0.15", "The threshold is 0.15"), (None, "0.5", "No threshold")],
)
def test_the_threshold_in_force_is_marked(visit, monitor, threshold, row, says):
    feed(AutoPerceptron(threshold=threshold), samples_of(payments(2000), "fraud"), monitor=monitor)
    page = visit(monitor.serve(0))
    expect(page.locator("#thresholds tr.current td").first).to_have_text(f"{row}in force")
    expect(try_event(page, "{}")).to_contain_text(says)


def test_figures_name_their_class_and_a_restart_can_choose_it(visit, monitor, tmp_path):
    events = [e | {"fraud": "fraud" if e["fraud"] else "ok"} for e in payments(3000, share=0.05)]
    events[0]["fraud"] = "fraud"
    path, state = write(tmp_path / "events.jsonl", events), tmp_path / "state"
    first = feed(AutoPerceptron(), open_source(path, label="fraud"), state=state, monitor=monitor)
    page = visit(monitor.serve(0))
    expect(tile(page, "Average precision")).to_contain_text(re.compile(r"of ok,.*all time 0\.9"))
    expect(page.locator("#notices")).to_contain_text("restart with --classes ok,fraud")
    chosen = AutoPerceptron(classes=("ok", "fraud"))
    second = feed(chosen, open_source(path, label="fraud"), state=state, monitor=monitor)
    page.reload()
    assert (second.labelled, second.auc) == (3000, pytest.approx(first.auc))
    expect(tile(page, "Average precision")).to_contain_text(
        re.compile(r"of fraud,.*all time 0\.[1-5]")
    )
    expect(page.locator("#state")).to_have_text("Running")


LONG_NAMES = [f"customer.billing_address_verification.check_number_{n}" for n in range(20)]


@pytest.fixture
def wide_event(monitor):
    rng = random.Random(0)
    events = [{name: rng.gauss(5000, 2000) for name in LONG_NAMES} for _ in range(1500)]
    samples = [
        (x, "accepted_at_once" if sum(x.values()) > 1e5 else "sent_for_review") for x in events
    ]
    feed(AutoPerceptron(linear=True), samples, monitor=monitor)
    return json.dumps(dict.fromkeys(LONG_NAMES, 6000))


def test_the_effects_of_a_wide_event_add_up_to_the_total(visit, monitor, wide_event):
    rows = try_event(visit(monitor.serve(0)), wide_event).locator("tbody tr")
    expect(rows).to_contain_text(["the other 5", "bias", "total"])
    *effects, total = map(float, rows.locator("td:last-child").all_text_contents())
    assert sum(effects) == pytest.approx(total, rel=0.01)


@pytest.mark.parametrize(
    "screen", [PHONE, {"viewport": {"width": 1280, "height": 800}}], ids=["phone", "desk"]
)
def test_long_names_are_shown_whole(visit, monitor, wide_event, screen):
    page = visit(monitor.serve(0), **screen)
    expect(try_event(page, wide_event)).to_contain_text("total")
    assert page.locator("#fields .name").all_text_contents() == LONG_NAMES
    is_cut = (
        "all => all.filter(one => one.scrollWidth > one.clientWidth + 1).map(one => one.outerHTML)"
    )
    assert page.locator("html, .card, .scroll, th, td").evaluate_all(is_cut) == []


def test_a_band_is_shown_as_its_range(visit, monitor):
    rng = random.Random(0)
    ages = [rng.uniform(20, 80) for _ in range(3000)]
    feed(AutoPerceptron(linear=True), [({"age": a}, 50 < a < 58) for a in ages], monitor=monitor)
    weights = visit(monitor.serve(0)).locator("#weights")
    expect(weights.locator("tr:has(.for)").first).to_contain_text(
        re.compile(r"age (49|50)\S* to 5[89]")
    )
    expect(weights).not_to_contain_text("@")


def test_a_replica_shows_its_model_and_its_requests(visit, tmp_path):
    state, samples = tmp_path / "state", samples_of(payments(500, share=0.2), "fraud")
    feed(AutoPerceptron(threshold=0.3), samples, state=state)
    with Service("serve", "--state", state, "--threshold", "0.15") as replica:
        replica.wait_for("following", 1)
        assert [replica.request("/predict", b"{}")[0] for _ in range(3)] == [200] * 3
        page = visit(replica.port)
        expect(page.locator("#state")).to_have_text("Serving")
        expect(page.locator(".tile strong")).to_have_text(
            [re.compile(r"\d+ s"), "500", "0.15", "3"]
        )


def test_corrections_blocked_events_and_the_compared_model_are_shown(visit, monitor, tmp_path):
    records = []
    for number, event in enumerate(payments(2000, share=0.2)):
        is_fraud, time = event.pop("fraud"), 1.7e9 + 10 * number
        records.append(event | {"id": number, "t": time, "old": 0.7 if event["risk"] > 1 else 0.1})
        if is_fraud:
            records.append({"id": number, "t": time + 100, "fraud": True})
    path = write(tmp_path / "events.jsonl", sorted(records, key=lambda record: record["t"]))
    report = feed(
        AutoPerceptron(classes=(False, True)),
        open_source(path, label="fraud", id="id", time="t", compare="old"),
        late_labels=LateLabels(default=False, assume_after=30, blocks=True, let_through=0.5),
        monitor=monitor,
    )
    page = visit(monitor.serve(0))
    for outcome in ("corrected", "blocked"):
        assert report.late_labels[outcome] > 0
        shown = tile(page, outcome.title()).locator("strong")
        expect(shown).to_have_text(f"{report.late_labels[outcome]:,}")
    aucs = page.locator("#compared tr", has_text="AUC").locator("td")
    expect(aucs).to_have_text(["AUC", f"{report.auc:.3f}", f"{report.compared['auc']:.3f}"])
