"""The status page of trainers on a real Kafka, in a real browser."""

import os
from contextlib import ExitStack

from playwright.sync_api import expect

from tests.broker.events import events
from tests.broker.team import Team
from tests.monitor.test_page import tile
from tests.support.cli import Service


def test_the_page_shows_a_lag_and_an_outage_while_predictions_go_on(broker, visit, tmp_path):
    topic = broker.create_topic()
    broker.produce(topic, events(200))
    os.mkfifo(pipe := tmp_path / "predictions")  # the loop waits until the pipe has a reader
    options = ["--label", "y", "--rule", "auto", "--predictions", pipe]
    with Service("learn", broker.url(topic), *options) as trainer, ExitStack() as stack:
        trainer.wait_for("events_total", 200)
        broker.produce(topic, events(150, seed=1))
        page = visit(trainer.port)
        expect(tile(page, "Lag").locator("strong")).to_have_text("150")
        stack.enter_context(open(pipe))
        expect(tile(page, "Lag").locator("strong")).to_have_text("0")
        expect(page.locator("#state")).to_have_text("Running")
        broker.suspend()
        try:
            expect(page.locator("#state")).to_have_text("Source unreachable", timeout=60_000)
            expect(page.locator("#notices")).to_contain_text("The model still answers")
            asked = [("/readyz", None), ("/readyz/predict", None), ("/predict", b"{}")]
            assert [trainer.request(*request)[0] for request in asked] == [503, 200, 200]
        finally:
            broker.wake()
        expect(page.locator("#state")).to_have_text("Running", timeout=60_000)


def test_the_page_of_a_groups_worker_shows_the_whole_groups_figures(broker, visit):
    with Team(broker) as team:
        worker, _ = team.assemble("--rule", "auto", size=2)
        for partition in range(6):
            broker.produce(team.topic, events(200, seed=partition), partition=partition)
        page = visit(worker.port)
        expect(page.locator("#totals")).to_contain_text("1,200 events")
        expect(tile(page, "Partitions").locator("strong")).to_have_text("3")
        expect(tile(page, "Error")).to_contain_text("in the last 600")
        expect(page.locator("#state")).to_have_text("Running")
