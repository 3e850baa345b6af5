"""Compose, Kubernetes and systemd files, checked by their own tools and against the command."""

import os
import re
import sys
import tomllib

import pytest
import yaml

from stream_perceptron._option import size
from stream_perceptron.cli import main
from tests.deploy.files import (
    DEPLOY,
    compose_services,
    compose_trainer,
    kubernetes,
    overlay,
    pod_settings,
    variables,
    workloads,
)
from tests.support.cli import learn
from tests.support.programs import require, run

VARIANTS = ["single", "scaled"]
UNIT = DEPLOY / "systemd/stream-perceptron.service"
bytes_in = size(1).read


def test_every_variable_that_a_deployment_sets_is_read():
    known = {parameter.envvar for parameter in main.commands["learn"].params}
    files = [path for path in DEPLOY.rglob("*") if path.is_file() and path.suffix != ".pyc"]
    text = "\n".join(path.read_text() for path in files)
    used = set(re.findall(r"(STREAM_PERCEPTRON_\w+)[=:]", text))
    assert used - known == {"STREAM_PERCEPTRON_TOKEN"}


def test_the_live_tests_read_the_files_as_their_own_tools_do():
    trainer = compose_services()["trainer"]
    given = {name: value for name, value in trainer["environment"].items() if value}
    assert compose_trainer() == (trainer["command"], given)
    for _, container, settings in workloads("scaled").values():
        assert tomllib.loads(pod_settings("scaled", container["args"][0])) == settings


@pytest.mark.parametrize("variant", VARIANTS)
def test_every_pod_is_promised_the_memory_that_its_model_may_take(variant):
    budget = bytes_in(tomllib.loads(pod_settings(variant, "learn"))["max-memory"])
    for _, container, settings in workloads(variant).values():
        asked, limit = (container["resources"][key]["memory"] for key in ("requests", "limits"))
        multiple = 16 if "group" in settings else 4
        assert bytes_in(limit) >= bytes_in(asked) > multiple * budget


def test_the_volume_holds_the_largest_state_and_all_its_versions():
    ((spec, _, settings),) = workloads("single").values()
    storage = spec["volumeClaimTemplates"][0]["spec"]["resources"]["requests"]["storage"]
    assert bytes_in(storage) > (settings["keep"] + 2) * bytes_in(settings["max-memory"])


def test_the_single_trainer_starts_with_its_settings_as_they_are_shipped(tmp_path):
    (tmp_path / "learn.toml").write_text(pod_settings("single", "learn"))
    arguments = ["-", "--config", "learn.toml", "--state", "m.state"]
    assert learn(*arguments, stdin='{"label": 1}\n', cwd=tmp_path)["labelled"] == 1


def test_the_unit_starts_with_its_settings_as_they_are_shipped(tmp_path):
    lines = re.findall(r"^Environment=(.*)", UNIT.read_text(), re.MULTILINE)
    shipped = variables([*lines, *UNIT.with_suffix(".env").read_text().splitlines()])
    arguments = ["-", "--state", tmp_path / "m.state", "--listen", "0"]
    assert learn(*arguments, stdin='{"label": 1}\n', env=os.environ | shipped)["labelled"] == 1


def test_every_single_trainer_keeps_versions():
    ((*_, pod),) = workloads("single").values()
    assert pod["keep"] > 1
    assert int(compose_trainer()[1]["STREAM_PERCEPTRON_KEEP"]) > 1
    assert "\nEnvironment=STREAM_PERCEPTRON_KEEP=24\n" in UNIT.read_text()


def test_compose_publishes_on_loopback_only():
    ports = [port for service in compose_services().values() for port in service.get("ports", ())]
    assert {port["host_ip"] for port in ports} == {"127.0.0.1"}


def test_compose_mounts_files_that_exist():
    volumes = [v for service in compose_services().values() for v in service.get("volumes", ())]
    mounted = [DEPLOY / volume["source"] for volume in volumes if volume["type"] == "bind"]
    assert mounted
    assert [path for path in mounted if not path.exists()] == []


def test_prometheus_scrapes_every_service_of_compose():
    config = DEPLOY / "prometheus/compose.yml"
    run(require("promtool"), "check", "config", config)
    scraped = re.findall(r'(?:targets|names): \["?(\w+)', config.read_text())
    services = compose_services().items()
    ours = [name for name, s in services if (s.get("command") or [""])[0] in main.commands]
    assert sorted(scraped) == sorted(ours)


def test_no_trainer_exits_on_a_spent_budget():
    services = compose_services()
    environments = [services[name]["environment"] for name in ("trainer", "worker")]
    assert {env["STREAM_PERCEPTRON_ON_BUDGET"] for env in environments} == {"freeze"}
    # The others offer a budget in comments.
    for variant in VARIANTS:
        offered = re.sub(r"^# (?=[a-z-]+ = )", "", pod_settings(variant, "learn"), flags=re.M)
        assert tomllib.loads(offered)["on-budget"] == "freeze"
    assert "\n#STREAM_PERCEPTRON_ON_BUDGET=freeze\n" in UNIT.with_suffix(".env").read_text()


@pytest.mark.parametrize("variant", VARIANTS)
def test_every_pod_gets_the_common_settings(variant):
    found = workloads(variant)
    assert len(found) == {"single": 1, "scaled": 2}[variant]
    for spec, container, settings in found.values():
        pod = spec["template"]["spec"]
        assert pod["enableServiceLinks"] is False
        assert pod["securityContext"]["runAsNonRoot"]
        assert pod["terminationGracePeriodSeconds"] == 60
        assert container["livenessProbe"]["httpGet"]["path"] == "/healthz"
        ready = "/readyz" if "group" in settings else "/readyz/predict"
        assert container["readinessProbe"]["httpGet"]["path"] == ready
        assert container["envFrom"] == [{"secretRef": {"name": "stream-perceptron"}}]
        assert {"name": "tmp", "mountPath": "/tmp"} in container["volumeMounts"]


def test_the_single_trainer_keeps_its_state_on_its_volume():
    ((spec, container, settings),) = workloads("single").values()
    (claim,) = spec["volumeClaimTemplates"]
    (mount,) = [m for m in container["volumeMounts"] if m["name"] == claim["metadata"]["name"]]
    assert settings["state"] == mount["mountPath"] + "/model.state"


@pytest.mark.parametrize("variant", VARIANTS)
def test_two_overlays_never_select_each_others_pods(variant, tmp_path):
    ours, theirs = (kubernetes(overlay(tmp_path / name, variant, name)) for name in ("a-", "b-"))

    def selected(selector, objects):
        pods = [o["spec"]["template"] for o in objects if "template" in o.get("spec", ())]
        return [pod for pod in pods if selector.items() <= pod["metadata"]["labels"].items()]

    for spec in (o["spec"] for o in ours if "spec" in o):
        selector = spec["selector"].get("matchLabels", spec["selector"])
        assert (len(selected(selector, ours)), selected(selector, theirs)) == (1, [])


@pytest.mark.parametrize(
    ("variant", "name"), [("single", "stream-perceptron"), ("scaled", "stream-perceptron-servers")]
)
def test_the_service_selects_the_pods_that_serve(variant, name):
    (selector,) = [o["spec"]["selector"] for o in kubernetes(variant) if o["kind"] == "Service"]
    selected = [
        workload
        for workload, (spec, *_) in workloads(variant).items()
        if selector.items() <= spec["template"]["metadata"]["labels"].items()
    ]
    assert selected == [name]


def test_the_kubernetes_scrape_job_reads_labels_that_the_pods_have():
    # Debian's promtool is built without Kubernetes discovery, and cannot check this file.
    (job,) = yaml.safe_load((DEPLOY / "prometheus/kubernetes.yml").read_text())["scrape_configs"]
    key, value = job["kubernetes_sd_configs"][0]["selectors"][0]["label"].split("=")
    (job_source,) = job["relabel_configs"][0]["source_labels"]
    for name, (spec, *_) in (workloads("single") | workloads("scaled")).items():
        labels = spec["template"]["metadata"]["labels"]
        meta = {"__meta_kubernetes_pod_label_" + re.sub(r"\W", "_", k): labels[k] for k in labels}
        assert (labels[key], meta[job_source]) == (value, name)


def test_systemd_accepts_the_unit(tmp_path):
    unit = tmp_path / UNIT.name
    program = "/opt/stream-perceptron/bin/stream-perceptron"  # which has to exist
    unit.write_text(UNIT.read_text().replace(program, f'"{sys.executable}"'))
    # An unknown key or a bad value is only a warning.
    assert UNIT.name not in run(require("systemd-analyze"), "verify", unit)
