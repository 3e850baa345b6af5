"""Runs that a release stopped halfway, and what that release did when it went on with them.

Run as a script by the release's own Python, this file writes the fixtures to the archive named.
It uses only the public surface, so that the tests can take the same steps with today's code.
"""

import csv
import hashlib
import json
import pickle
import random
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pyarrow
import pyarrow.parquet

from stream_perceptron import AutoPerceptron, Perceptron, load, rules

MADE_IN = Path("/tmp/format-2")  # a saved position names its file by its real path
HALF, WHOLE = 300, 600
TWO, MANY = "--label y --ignore topic --ignore t", "--label topic --ignore y --ignore t"
LATE = "--id id --time t --label y --ignore topic --label-source labels.jsonl --label-timeout 40s"

# By name: the source, and the options of the first half. The second half is given none.
RUNS = {
    "rosenblatt": ("events.jsonl", f"{TWO} --keep 3"),
    "averaged": ("events.csv", f"{TWO} --id id --scale --averaged --rule pa --cross a,city"),
    "arow": ("events.parquet", f"{MANY} --id id --rule arow --scale --class-weight balanced"),
    "forgetting": ("events.jsonl", f"{TWO} --scale --max-features 40 --forget-after 50"),
    "auto": ("events.jsonl", f"{TWO} --id id --rule auto --threshold 0.4"),
    "auto-linear": ("events.csv", f"{TWO} --id id --rule auto --linear"),
    "auto-text": ("events.jsonl", f"{MANY} --id id --rule auto --text note"),
    "late": ("unlabelled.jsonl", f"{LATE} --rule auto --linear"),
    "late-default": ("unlabelled.jsonl", f"{LATE} --scale --default-label ham"),
    "half-a-line": ("cut.jsonl", f"{TWO} --id id --scale"),
}
MODELS = {
    "reflection": (lambda: Perceptron(rules.Reflection(), init="uniform", seed=3), "y"),
    "averaged": (lambda: Perceptron(scale=True, averaged=True, text="note"), "topic"),
    "auto": (AutoPerceptron, "y"),
    "auto-text": (lambda: AutoPerceptron(text="note"), "topic"),
}


def events():
    draw = random.Random(2).random  # the one method whose stream Python promises to keep
    for number in range(WHOLE):
        a, b, topic = round(4 * draw() - 2, 2), int(100 * draw()), int(6 * draw())
        note = " ".join(f"word{topic * 2 + int(4 * draw())}" for _ in range(3))
        is_spam = (a * (b - 40) > 0) != (draw() < 0.05)
        yield {
            **{"id": f"e{number}", "t": 1_700_000_000 + number, "a": a, "b": b},
            **{"city": f"c{int(12 * draw())}", "note": note},
            **{"topic": f"topic{topic}", "y": "spam" if is_spam else "ham"},
        }


EVENTS = list(events())


def features(event):
    return {name: event[name] for name in ("a", "b", "city", "note")}


def write_sources(folder, count):
    """Every source, as it was when `count` events had happened."""

    def lines(records):
        return "".join(json.dumps(record) + "\n" for record in records)

    records = EVENTS[:count]
    labels = [{"id": e["id"], "t": e["t"] + e["b"] // 2, "y": e["y"]} for e in records]
    labels = [label for label in labels if label["t"] <= records[-1]["t"]]
    unlabelled = [{name: e[name] for name in e if name != "y"} for e in records]
    (folder / "events.jsonl").write_text(lines(records))
    (folder / "cut.jsonl").write_text(lines(records)[:-20])
    (folder / "unlabelled.jsonl").write_text(lines(unlabelled))
    (folder / "labels.jsonl").write_text(lines(sorted(labels, key=lambda label: label["t"])))
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(records), folder / "events.parquet")
    with (folder / "events.csv").open("w", newline="") as file:
        csv.writer(file).writerows([records[0].keys(), *(e.values() for e in records)])


def command(folder, *arguments):
    done = subprocess.run(
        [sys.executable, "-m", "stream_perceptron", *arguments], cwd=folder, capture_output=True
    )
    assert done.returncode == 0, done.stderr.decode()
    return [json.loads(line) for line in done.stdout.splitlines()]


def digest(values):
    """JSON writes a float with all its bits."""
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:16]


def bits_of(model):
    return {
        "answers": digest([model.predict_proba_one(features(e)) for e in EVENTS[::10]]),
        "weights": digest([model.weights, model.bias]),
        "mistakes": model.n_mistakes,
        "updates": model.n_updates,
    }


def go_on_with_run(name, folder):
    """Learns the second half into the state `name` in the folder."""
    source, options = RUNS[name]
    write_sources(folder, WHOLE)
    arguments = ["--state", f"{name}.state", "--predictions", "-", "--summary", "-"]
    if "--label-source" in options:
        arguments += ["--label-source", "labels.jsonl"]
    *predictions, summary = command(folder, "learn", source, *arguments)
    served = [(p["id"], p["prediction"], p["probabilities"]) for p in predictions]
    counts = ("events", "labelled", "mistakes", "updates", "rejected", "features", "log_loss")
    return {
        "predictions": digest(served),
        "summary": {key: summary[key] for key in (*counts, "late_labels")},
        "model": bits_of(load(folder / f"{name}.state")),
    }


def teach(model, label, records):
    for event in records:
        model.learn_one(features(event), event[label])
    return model


def history(folder):
    versions = command(folder, "history", "--state", "rosenblatt.state", "--json")
    return [{key: v[key] for key in ("version", "saved_at", "events")} for v in versions]


def make_fixtures(out):
    recorded = {"runs": {}, "pickles": {}}
    MADE_IN.mkdir()
    for name, (source, options) in RUNS.items():
        state = MADE_IN / f"{name}.state"
        for count in (HALF // 2, HALF) if "--keep" in options else (HALF,):
            write_sources(MADE_IN, count)
            command(MADE_IN, "learn", source, *options.split(), "--state", state.name)
        shutil.copy(state, out)
        opened = bits_of(load(state))
        recorded["runs"][name] = {"opened": opened, "continued": go_on_with_run(name, MADE_IN)}
    shutil.copytree(MADE_IN / "rosenblatt.state.versions", out / "rosenblatt.state.versions")
    recorded["history"] = history(MADE_IN)
    for name, (make, label) in MODELS.items():
        model = teach(make(), label, EVENTS[:HALF])
        (out / f"{name}.pickle").write_bytes(pickle.dumps(model))
        opened = bits_of(model)
        continued = bits_of(teach(model, label, EVENTS[HALF:]))
        recorded["pickles"][name] = {"opened": opened, "continued": continued}
    (out / "recorded.json").write_text(json.dumps(recorded, indent=1) + "\n")
    shutil.rmtree(MADE_IN)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as fixtures:
        make_fixtures(Path(fixtures))
        shutil.make_archive(sys.argv[1].removesuffix(".tar.xz"), "xztar", fixtures)
