"""What deploy/ holds, as its own tools read it."""

import json
import subprocess
from pathlib import Path

import yaml

from tests.support.programs import require

ROOT = Path(__file__).resolve().parents[2]
DEPLOY = ROOT / "deploy"
ALERTS = DEPLOY / "prometheus/alerts.yml"


def alert_rules():
    (group,) = yaml.safe_load(ALERTS.read_text())["groups"]
    return {rule["alert"]: rule for rule in group["rules"]}


def dashboard():
    return json.loads((DEPLOY / "grafana/dashboard.json").read_text())


def _variables(lines):
    return dict(line.split("=", 1) for line in lines if line and not line.startswith("#"))


def compose_trainer():
    """Its command and environment, read without docker-compose."""
    service = yaml.safe_load((DEPLOY / "compose.yaml").read_text())["services"]["trainer"]
    return service["command"], _variables((DEPLOY / service["env_file"]).read_text().splitlines())


def scaled_pod(name):
    """The arguments and environment of a workload in kubernetes/scaled, read without kustomize."""
    folder = DEPLOY / "kubernetes/scaled"
    kustomization = yaml.safe_load((folder / "kustomization.yaml").read_text())
    for resource in kustomization["resources"]:
        workload = next(yaml.safe_load_all((folder / resource).read_text()))
        if workload["metadata"]["name"] == name:
            (container,) = workload["spec"]["template"]["spec"]["containers"]
            return container["args"], _variables(kustomization["configMapGenerator"][0]["literals"])
    raise LookupError(name)


def _output(*command):
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def compose_services():
    options = ["-f", DEPLOY / "compose.yaml", "--profile", "scaled"]
    return yaml.safe_load(_output(require("docker-compose"), *options, "config"))["services"]


def kubernetes(variant):
    built = _output(require("kustomize"), "build", DEPLOY / "kubernetes" / variant)
    return list(yaml.safe_load_all(built))


def workloads(variant):
    """Each workload by name, with its one container and that container's environment."""
    objects = kubernetes(variant)
    maps = {o["metadata"]["name"]: o["data"] for o in objects if o["kind"] == "ConfigMap"}
    found = {}
    for workload in (o for o in objects if "template" in o.get("spec", ())):
        (container,) = workload["spec"]["template"]["spec"]["containers"]
        environment = maps[container["envFrom"][0]["configMapRef"]["name"]]
        found[workload["metadata"]["name"]] = workload["spec"], container, environment
    return found
