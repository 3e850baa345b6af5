"""The deployments' own commands and settings, on a real Kafka, scraped by a real Prometheus."""

import contextlib
import json
import os
import re
import sys
from types import SimpleNamespace
from urllib.request import ProxyHandler, build_opener

import pytest

from deploy.producer import sites
from stream_perceptron._monitor.help import HELP
from stream_perceptron._monitor.metrics import PREFIX
from tests.deploy.files import (
    ALERTS,
    DEPLOY,
    ROOT,
    alert_rules,
    compose_trainer,
    dashboard,
    pod_settings,
)
from tests.support import cli
from tests.support.programs import Server, require, run, wait_until
from tests.support.prometheus import Prometheus, write_config

TRAINER, WORKERS, SERVERS, INBOX = (
    f"stream-perceptron{suffix}" for suffix in ("", "-workers", "-servers", "-inbox")
)
PATIENCE = 120
GROUP_PANELS = {"Partitions by worker", "Mixes by worker", "State written and read"}
INBOX_PANELS = {
    *("Waiting", "Outcomes", "Waiting events on disk"),
    *("Entities", "Memory of the entities", "Entities forgotten"),
    *("Posts and syncs", "Posts refused", "Log on disk"),
}
SERVING_PANELS = {"Replicas that follow the state"}


@pytest.fixture(scope="module")
def stack(broker, tmp_path_factory):
    """Compose's producer and trainer, Kubernetes' group, and an inbox with entities."""
    require("prometheus")
    folder, topic = tmp_path_factory.mktemp("stack"), broker.create_topic(partitions=2)
    running = contextlib.ExitStack()

    def here(text):
        text = re.sub(r"kafka://kafka:\d+/(sites|events)", broker.url(topic), text)
        return text.replace("kafka:9092", broker.address).replace("/state/", f"{folder}/")

    def start(arguments, environment):
        environment = os.environ | {name: here(value) for name, value in environment.items()}
        return running.enter_context(cli.Service(*map(here, arguments), env=environment))

    def start_pod(command, *more):
        config = folder / f"{command}.toml"
        if not config.exists():
            config.write_text(here(pod_settings("scaled", command)))
        return start([command, "--config", str(config), *more], {})

    with running:
        flip = folder / "flip"
        producer = [f"{DEPLOY}/producer.py", broker.address, topic, f"--flip-file={flip}"]
        running.callback(Server([sys.executable, *producer], folder / "producer.log").kill)
        trainer = start(*compose_trainer())
        settings = ["--label", "is_phishing", "--max-mistakes", "1000000", "--on-budget", "freeze"]
        workers = [start_pod("learn", *settings) for _ in range(2)]
        roles = ["--label", "is_phishing", "--entity", "shop"]
        inbox = start(["learn", "--inbox", "--state", "/state/inbox", *roles], {})
        inbox.wait_for("source_up", 1, PATIENCE)
        posted = [site | {"shop": number % 7} for number, site in enumerate(sites())][:1000]
        assert inbox.request("/events", json.dumps(posted).encode())[0] == 200
        for service in (trainer, inbox, *workers):
            service.wait_for("labelled_total", 1, PATIENCE)
        server = start_pod("serve")
        server.wait_for("source_up", 1, PATIENCE)
        for service in (trainer, server):
            service.request("/predict", b"{}")
        jobs = {TRAINER: [trainer], WORKERS: workers, SERVERS: [server], INBOX: [inbox]}
        targets = {job: [f"127.0.0.1:{s.port}" for s in of] for job, of in jobs.items()}
        config = write_config(folder, targets, ALERTS, every="1s")
        prometheus = running.enter_context(Prometheus(config))
        wait_until(lambda: len(prometheus.query("count_over_time(up[1m]) > 3")) == 5, PATIENCE)
        yield SimpleNamespace(prometheus=prometheus, jobs=jobs, flip=flip, url=broker.url(topic))


def queries():
    panels = dashboard()["panels"]
    return [(panel["title"], t["expr"]) for panel in panels for t in panel.get("targets", ())]


def exported(stack):
    return set(stack.prometheus.api("label/__name__/values"))


def test_promtool_finds_no_fault_in_the_metrics(stack):
    for service, *_ in stack.jobs.values():
        status, text = service.request("/metrics")
        assert status == 200
        assert run(require("promtool"), "check", "metrics", input=text.encode()) == ""


def test_the_manual_lists_exactly_the_metrics_that_exist(stack):
    section = (
        (ROOT / "docs/reference/monitoring.md")
        .read_text()
        .split("\n## Metrics\n")[1]
        .split("\n## ")[0]
    )
    cells = " ".join(re.findall(r"^\| (.+?) \|", section, re.MULTILINE))
    ours = [name.removeprefix(PREFIX) for name in exported(stack) if name.startswith(PREFIX)]
    live = {re.sub(r"_(bucket|count|sum)$", "", name) for name in ours}
    assert set(re.findall(r"`(\w+)", cells)) == live | set(HELP)


def test_queries_and_alerts_name_only_metrics_that_exist(stack):
    expressions = [expr for _, expr in queries()] + [r["expr"] for r in alert_rules().values()]
    expressions += [variable["query"] for variable in dashboard()["templating"]["list"]]
    named = set(re.findall(r"\b(?:stream_perceptron|process)_\w+", " ".join(expressions)))
    assert len(named) > 20
    assert named - exported(stack) == set()


@pytest.mark.parametrize("job", [TRAINER, WORKERS, SERVERS, INBOX])
def test_every_panel_that_applies_has_data(stack, job):
    titles = {title for title, _ in queries()}
    empty = {
        TRAINER: GROUP_PANELS | INBOX_PANELS | SERVING_PANELS,
        WORKERS: INBOX_PANELS | SERVING_PANELS,
        SERVERS: titles - SERVING_PANELS,
        INBOX: titles - INBOX_PANELS,
    }

    def without_data():
        return [
            title
            for title, expr in queries()
            if title not in empty[job]
            and not any(
                value == value  # not NaN
                for _, value in stack.prometheus.query(
                    expr.replace("$job", job).replace("$__rate_interval", "1m")
                )
            )
        ]

    with contextlib.suppress(TimeoutError):
        wait_until(lambda: not without_data(), 30)
    assert without_data() == []


def test_the_alerts_evaluate_and_are_quiet(stack):
    def evaluated():
        rules = stack.prometheus.api("rules")["groups"][0]["rules"]
        return all(rule["health"] != "unknown" for rule in rules) and rules

    assert {rule["name"]: rule["health"] for rule in wait_until(evaluated)} == dict.fromkeys(
        alert_rules(), "ok"
    )
    assert stack.prometheus.query('ALERTS{job!="stream-perceptron-inbox"}') == []


def test_the_page_of_alerts_is_served(stack):
    with build_opener(ProxyHandler({})).open(stack.prometheus.alerts_page(), timeout=30) as page:
        assert b"Prometheus" in page.read()


def test_plot_draws_a_live_topic_and_a_groups_state(stack, broker, tmp_path):
    topic, state = (
        [stack.url, "--label", "is_phishing"],
        ["--state", broker.url("perceptron-state")],
    )
    for arguments, has_curve in ((topic, True), (state, False)):
        done = cli.run("plot", *arguments, "--out", tmp_path / "run.svg")
        assert done.returncode == 0, done.stderr
        picture = (tmp_path / "run.svg").read_text()
        assert "popup_window" in picture
        assert ("Error so far" in picture) == has_curve


def test_flipped_labels_freeze_the_trainer_and_fire_an_alert(stack):
    (trainer,) = stack.jobs[TRAINER]
    trainer.wait_for("labelled_total", 1000)
    assert trainer.metric("frozen") == 0
    stack.flip.touch()

    def firing():
        return [a for a in stack.prometheus.api("alerts")["alerts"] if a["state"] == "firing"]

    (alert,) = wait_until(firing, PATIENCE)
    assert alert["labels"]["alertname"] == "PerceptronBudgetSpent"
    assert alert["annotations"]["summary"].startswith(f"{TRAINER} has spent")
    updates = trainer.metric("updates_total")
    trainer.wait_for("labelled_total", trainer.metric("labelled_total") + 50)
    assert trainer.metric("updates_total") == updates
    assert trainer.request("/readyz")[0] == 200
