"""Runs docs/guides/group.md, whose commands need a broker."""

import doctest
import os
import subprocess
import sys
from pathlib import Path

from stream_perceptron import load
from tests.broker.events import events
from tests.support.cli import jsonl, learn
from tests.test_docs import FLAGS, ROOT, blocks, commands

NOON, MINUTE = 1_772_366_400_000, 60_000  # 2026-03-01


def test_rolled_back_group_has_the_model_of_a_stream_without_the_bad_hour(broker, tmp_path):
    def run_block(block):
        path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        surroundings = os.environ | {"PATH": path, "KAFKA": f"kafka://{broker.address}"}
        for command, expected in commands(block):
            shell = ["bash", "-o", "pipefail", "-c", command]
            done = subprocess.run(
                shell, cwd=tmp_path, env=surroundings, capture_output=True, text=True, timeout=180
            )
            assert done.returncode == 0, (command, done.stdout, done.stderr)
            assert doctest.OutputChecker().check_output(expected, done.stdout, FLAGS), done.stdout

    minutes = range(-300, 180)
    records, good = events(len(minutes)), []
    for minute, record in zip(minutes, records, strict=True):
        is_bad = 30 <= minute < 90
        record["fraud"] = (record.pop("y") == "spam") != is_bad
        if not is_bad:
            good.append(record)
    times = [NOON + minute * MINUTE + 1 for minute in minutes]
    start, export, change, roll_back = blocks(ROOT / "docs/guides/group.md", "shell-session")

    topic = broker.create_topic("orders")
    broker.produce(topic, records[:300], timestamps=times[:300])
    run_block(start)
    run_block(export)
    broker.produce(topic, records[300:], timestamps=times[300:])
    run_block(change)
    run_block(roll_back)

    learn("--label", "fraud", "--rule", "arow", "--state", tmp_path / "good", stdin=jsonl(good))
    assert load(broker.url("fraud-2-state")).weights == load(tmp_path / "good").weights
    assert load(broker.url("fraud-state")).weights != load(tmp_path / "good").weights
