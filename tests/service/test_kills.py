"""SIGKILL at random moments. KILLS=200 in the environment makes it a longer run."""

import os
import random
import shutil
import signal
import subprocess
import sys
import time
from collections import Counter
from functools import partial

import pytest

from stream_perceptron import load
from stream_perceptron._state.file import read_file
from tests.service.events import late, learned, lines, plain, saved_events, write, write_stamp
from tests.support.cli import learn

KILLS = int(os.environ.get("KILLS", "20"))
# The runs that are killed keep their waiting events on disk, and the whole run in memory.
# Their batches are small, so that the kills fall at many places.
SPILLING_EARLY = """
from stream_perceptron.cli import main
from stream_perceptron.connectors._waiting import store
from stream_perceptron.connectors._sources import chunks
store.LIMITS = (1000, 2**20)
chunks.CHUNK = 2**16
main()
"""


def spoiled(records):
    return [record | {"a": 1e200} if i % 97 == 50 else record for i, record in enumerate(records)]


def one_pass(folder):
    return [write(folder / "events.jsonl", spoiled(plain(60_000))), "--rule", "auto"]


def shuffled_passes(folder):
    source = write(folder / "events.jsonl", spoiled(plain(5000)))
    return [source, "--rule", "arow", "--scale", "--averaged", "--shuffle", "--passes", 5]


def labels_in_the_stream(folder):
    events, labels = late(20_000, 300)
    merged = sorted(spoiled(events) + labels, key=lambda record: record["t"])
    return [write(folder / "events.jsonl", merged), "--id", "id", "--ignore", "t", "--scale"]


def label_source_and_default(folder):
    events, labels = late(12_000, 300)
    spam = write(folder / "labels.jsonl", [label for label in labels if label["y"] == "spam"])
    return [
        write(folder / "events.jsonl", spoiled(events)),
        *("--id", "id", "--time", "t", "--rule", "auto", "--label-source", spam),
        *("--label-timeout", "250s", "--default-label", "ham"),
    ]


def corrections_on_disk_with_entities(folder):
    events, labels = late(12_000, 3500)
    spam = [label for label in labels[::3] if label["y"] == "spam"]
    second_thoughts = [label | {"t": label["t"] + 500, "y": "ham"} for label in spam[::5]]
    merged = sorted(spoiled(events) + spam + second_thoughts, key=lambda record: record["t"])
    return [
        write(folder / "events.jsonl", merged),
        *("--id", "id", "--time", "t", "--rule", "arow", "--scale", "--entity", "city"),
        *("--label-timeout", "3000s", "--default-label", "ham", "--assume-after", "100s"),
        "--relabel",
    ]


def outputs(folder):
    folder.mkdir()
    names = ("state", "predictions", "dead-letters")
    return ["--label", "y", *(word for name in names for word in (f"--{name}", folder / name))]


def killed_at_work(arguments, folder, rng):
    """Runs the command and kills it soon after an output or a checkpoint, unless it ends first."""
    # A restart first saves what it had, so only the count of events shows progress.
    progress = partial(saved_events, folder / "state")
    sign = rng.choice([progress, progress, partial(write_stamp, folder / "predictions")])
    before, delay = sign(), rng.uniform(0, 0.02)
    command = [sys.executable, "-c", SPILLING_EARLY, "learn", *map(str, arguments), "--quiet"]
    command += ["--checkpoint-every", "0.005"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None and sign() == before:
            time.sleep(0.001)
        time.sleep(delay)
        process.kill()
    assert process.returncode in (0, -signal.SIGKILL)
    return process.returncode != 0


def distinct(path):
    return set(path.read_text().splitlines())


@pytest.mark.parametrize(
    "scenario",
    [
        one_pass,
        shuffled_passes,
        labels_in_the_stream,
        label_source_and_default,
        corrections_on_disk_with_entities,
    ],
)
def test_a_run_killed_again_and_again_ends_as_an_uninterrupted_one(scenario, tmp_path):
    rng, arguments = random.Random(1), scenario(tmp_path)
    whole, broken = tmp_path / "whole", tmp_path / "broken"
    expected = learn(*arguments, *outputs(whole))
    reasons = Counter(letter["reason"] for letter in lines(whole / "dead-letters"))
    for outcome in ("unmatched", "duplicate", "evicted"):
        assert reasons.pop(outcome, 0) == (expected["late_labels"] or {}).get(outcome, 0)
    assert reasons.total() == expected["rejected"] > 0
    landed = []  # the events in the checkpoint that each kill left
    has_spilled = False
    # A kill counts only in mid-run. If the input runs out first, it all starts again.
    while len(landed) < KILLS:
        command = [*arguments, *outputs(broken)]
        while len(landed) < KILLS and killed_at_work(command, broken, rng):
            if (saved := saved_events(broken / "state")) == expected["events"]:
                break
            landed += [saved] * (saved > 0)
            has_spilled |= (broken / "state.waiting").exists()
        assert learn(*command) == expected
        assert learned(load(broken / "state")) == learned(load(whole / "state"))
        assert read_file(broken / "state").entities == read_file(whole / "state").entities
        for name in ("predictions", "dead-letters"):
            assert distinct(broken / name) == distinct(whole / name)
        shutil.rmtree(broken)
    assert len(set(landed)) >= min(KILLS // 4, 10)
    assert has_spilled or scenario is not corrections_on_disk_with_entities
