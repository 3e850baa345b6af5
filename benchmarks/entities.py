"""`--entity` beside a hand-built pipeline, on bursts of logins, and with ten million entities."""

import datetime
import json
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.metrics import average_precision_score, roc_auc_score

from stream_perceptron import AutoPerceptron
from stream_perceptron._entities import Entities
from stream_perceptron._state.file import read_file
from stream_perceptron.connectors import feed, open_source
from tests.entities.streams import START, logins
from tests.support.cli import jsonl

from . import processes
from .accuracy import print_table
from .bench import Bench
from .race import figure

SCORED_FROM = "2018-06-22"
CARD_OPTIONS = (
    *("--id", "id", "--time", "at", "--rule", "auto"),
    *("--entity", "customer", "--entity", "terminal"),
    *("--label-id", "payment_id", "--label-value", "fraud", "--default-label", "ok"),
    *("--assume-after", "1h", "--label-timeout", "45d"),
)


def run(bench: Bench) -> None:
    if bench.data is not None and (bench.data / "cards").is_dir() and not bench.quick:
        cards(bench, bench.data / "cards/payments.parquet", bench.data / "cards/chargebacks.csv")
    else:
        print("Skipped the card payments, which need the folder cards under --data.\n")
    login_bursts(bench)
    many_entities(bench)


def served(predictions: Path, label: str) -> NDArray[np.float64]:
    """In the order of the events."""
    with predictions.open() as lines:
        return np.array([json.loads(line)["probabilities"].get(label, 0) for line in lines])


def cards(bench: Bench, payments: Path, chargebacks: Path) -> None:
    ours, theirs = bench.new_path(".jsonl"), bench.new_path(".npy")
    command = ("learn", payments, "--label-source", chargebacks, *CARD_OPTIONS)
    our_lap, _ = processes.timed("-m", "stream_perceptron", *command, "--predictions", ours)
    their_lap, _ = processes.timed(
        processes.PEERS / "card_pipeline.py", payments, chargebacks, theirs
    )
    table = pd.read_parquet(payments)
    is_scored = (table["at"] >= SCORED_FROM).to_numpy()
    is_fraud = table["id"].isin(pd.read_csv(chargebacks)["payment_id"]).to_numpy()[is_scored]
    rows = []
    for name, probabilities, lap in (
        ("--entity", served(ours, "fraud"), our_lap),
        ("windows and weekly boosting", np.load(theirs), their_lap),
    ):
        scored = probabilities[is_scored]
        auc, precision = roc_auc_score(is_fraud, scored), average_precision_score(is_fraud, scored)
        ratio = scored.mean() / is_fraud.mean()
        rows.append([name, f"{auc:.3f}", f"{precision:.3f}", f"{ratio:.2f}", figure(lap.cpu)])
    header = ("", "AUC", "average precision", "mean probability ÷ true rate", "CPU, s")
    print_table(f"Card payments, scored from {SCORED_FROM}", header, rows)


def login_bursts(bench: Bench) -> None:
    path = bench.new_path(".jsonl")
    path.write_text(jsonl(logins(bench.size(100_000))))
    rows, delay = [], datetime.timedelta(minutes=10)
    for name, entities in (("--entity address", ["address"]), ("the address as a category", None)):
        source = open_source(path, label="y", time="at")
        report = feed(AutoPerceptron(), source, entities=entities, label_delay=delay)
        rows.append([name, f"{report.auc:.3f}"])
    print_table("Bursts of logins, labelled 10 minutes late", ("", "AUC"), rows)


def many_entities(bench: Bench) -> None:
    """Rosenblatt's rule, since a slower one would hide what the entities cost."""
    rows, rng = [], np.random.default_rng(0)
    for count, size in ((10_000, 2_000_000), (10_000_000, 10_000_000)):
        numbers = np.arange(bench.size(size))
        events = pd.DataFrame({"at": START + numbers / 10, "card": numbers % bench.size(count)})
        events["amount"] = rng.integers(1, 100, len(events))
        events["y"] = rng.random(len(events)) < 0.01
        source, state = bench.new_path(".parquet"), bench.new_path(".state")
        events.to_parquet(source)
        command = ("learn", source, "--label", "y", "--time", "at", "--entity", "card")
        lap, _ = processes.timed("-m", "stream_perceptron", *command, "--state", state)
        kept = Entities("card", None, None)
        kept.restore(read_file(state).entities)
        times = [figure(seconds / len(events) * 1e6) for seconds in (lap.seconds, lap.cpu)]
        sizes = [f"{bench.size(count):,}", f"{len(kept):,}", figure(kept.nbytes / 2**20)]
        rows.append([*sizes, *times])
    header = ("entities", "kept", "MiB", "µs an event", "of CPU")
    print_table("The whole command with a state, under the default 1 GiB", header, rows)
