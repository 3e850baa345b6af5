"""What deploy/ holds, as its own tools read it."""

import json
import os
import subprocess
import tomllib
from pathlib import Path, PurePosixPath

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


def variables(lines):
    return dict(line.split("=", 1) for line in lines if line and not line.startswith("#"))


def compose_trainer():
    """Its command and environment, read without docker-compose."""
    service = yaml.safe_load((DEPLOY / "compose.yaml").read_text())["services"]["trainer"]
    return service["command"], variables((DEPLOY / service["env_file"]).read_text().splitlines())


def pod_settings(variant, command):
    return (DEPLOY / "kubernetes" / variant / f"{command}.toml").read_text()


def _output(*command):
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def compose_services():
    options = ["-f", DEPLOY / "compose.yaml", "--profile", "scaled"]
    return yaml.safe_load(_output(require("docker-compose"), *options, "config"))["services"]


def kubernetes(variant):
    """The objects of a folder in deploy/kubernetes, or of an overlay at that path."""
    built = _output(require("kustomize"), "build", DEPLOY / "kubernetes" / variant)
    return list(yaml.safe_load_all(built))


def overlay(folder, variant, prefix):
    """A user's own kustomization, which gives one of ours other names."""
    folder.mkdir()
    ours = os.path.relpath(DEPLOY / "kubernetes" / variant, folder)
    (folder / "kustomization.yaml").write_text(f"resources: [{ours}]\nnamePrefix: {prefix}\n")
    return folder


def workloads(variant):
    """Each workload by name, with its one container and the settings that its --config names."""
    objects = kubernetes(variant)
    maps = {o["metadata"]["name"]: o["data"] for o in objects if o["kind"] == "ConfigMap"}
    found = {}
    for workload in (o for o in objects if "template" in o.get("spec", ())):
        pod = workload["spec"]["template"]["spec"]
        (container,) = pod["containers"]
        path = PurePosixPath(container["args"][container["args"].index("--config") + 1])
        (mount,) = [m for m in container["volumeMounts"] if m["mountPath"] == str(path.parent)]
        (volume,) = [v for v in pod["volumes"] if v["name"] == mount["name"]]
        settings = tomllib.loads(maps[volume["configMap"]["name"]][path.name])
        found[workload["metadata"]["name"]] = workload["spec"], container, settings
    return found
