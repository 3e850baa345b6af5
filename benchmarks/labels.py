"""What late, prevented and chosen labels cost `AutoPerceptron`, and how true its figures stay."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from stream_perceptron import AutoPerceptron
from stream_perceptron.connectors import LateLabels, Report, feed, open_source
from tests.labels.joining import payments

from .accuracy import print_table
from .bench import Bench

HOUR, DAY = 3600, 86400
CARD_DAYS = 40


@dataclass
class Stream:
    name: str
    events: pd.DataFrame  # with `id`, `t` in seconds, and the label `y`
    entities: tuple[str, ...] = ()


def streams(bench: Bench) -> Iterator[Stream]:
    yield Stream("simulated", pd.DataFrame(payments(bench.size(60_000), gap=60)))
    if bench.data is None or bench.quick or not (folder := bench.data / "cards").is_dir():
        print("Skipped the card payments, which need the folder cards under --data.\n")
        return
    events = pd.read_parquet(folder / "payments.parquet")
    events["t"] = (events.pop("at") - pd.Timestamp(0)).dt.total_seconds()
    frauds = pd.read_csv(folder / "chargebacks.csv")["payment_id"]
    events["y"] = np.where(events["id"].isin(frauds), "fraud", "ok")
    events = events[events["t"] < events["t"].min() + CARD_DAYS * DAY]
    yield Stream("cards", events, ("customer", "terminal"))


def learn(
    bench: Bench,
    stream: Stream,
    chargebacks: pd.DataFrame | None = None,
    delay: int | None = None,
    **late: Any,
) -> tuple[Report, pd.DataFrame]:
    """Gives the predictions too. With `chargebacks`, the events' own labels are left out."""
    path, predictions = bench.new_path(".parquet"), bench.new_path(".jsonl")
    if chargebacks is None:
        stream.events.to_parquet(path)
    else:
        stream.events.drop(columns="y").to_parquet(path)
        chargebacks.to_parquet(labels := bench.new_path(".parquet"))
        late["source"] = open_source(labels, label="y", id="id", time="t")
    report = feed(
        AutoPerceptron(),
        open_source(path, label="y", id="id", time="t"),
        late_labels=LateLabels(max_waiting=None, **late),
        label_delay=delay,
        entities=stream.entities,
        predictions=predictions,
    )
    return report, pd.read_json(predictions, lines=True, dtype=False, precise_float=True)


def late_chargebacks(bench: Bench, stream: Stream) -> list[str]:
    events = stream.events
    is_fraud = (events["y"] == "fraud").to_numpy()
    chargebacks = events.loc[is_fraud, ["id", "t", "y"]]
    chargebacks["t"] += np.random.default_rng(0).uniform(0, 3 * DAY, len(chargebacks))
    options = {"default": "ok", "assume_after": HOUR, "timeout": 90 * DAY}
    runs = learn(bench, stream), learn(bench, stream, chargebacks.sort_values("t"), **options)
    at_once, late = (
        np.array([given.get("fraud", 0) for given in served["probabilities"]]) for _, served in runs
    )
    row = [stream.name]
    for part in (slice(None), slice(len(events) // 2, None)):
        row += [f"{roc_auc_score(is_fraud[part], scores[part]):.3f}" for scores in (at_once, late)]
        row.append(f"{late[part].mean() / is_fraud[part].mean():.2f}")
    return row


def blocking(bench: Bench, stream: Stream) -> list[str]:
    is_fraud, row = (stream.events["y"] == "fraud").to_numpy(), [stream.name]
    for options in ({}, {"blocks": "fraud", "let_through": 0.1}):
        report, served = learn(bench, stream, delay=10, default="ok", timeout=DAY, **options)
        row.append(f"{(served['prediction'][is_fraud] == 'fraud').mean():.3f}")
    return [*row, f"{report.per_class['fraud']['recall'] or 0:.3f}"]


def asking(bench: Bench, stream: Stream) -> list[str]:
    report, served = learn(bench, stream, delay=10, ask=0.05)
    true = (served["prediction"].to_numpy() != stream.events["y"].to_numpy()).mean()
    shares = report.labelled / report.events, true, report.error_rate
    return [stream.name, *(f"{s:.2%}" for s in (*shares, report.mistakes / report.labelled))]


def run(bench: Bench) -> None:
    all_streams = list(streams(bench))
    measures = ("AUC, labels at once", "late", "mean probability ÷ true rate")
    print_table(
        "Chargebacks up to three days late: the whole stream, and then its second half",
        ("stream", *measures, *measures),
        [late_chargebacks(bench, stream) for stream in all_streams],
    )
    print_table(
        "Recall when what is flagged is blocked, and a tenth let through",
        ("stream", "with no blocking", "true", "reported"),
        [blocking(bench, stream) for stream in all_streams],
    )
    for dataset in bench.datasets("adult", "elec"):
        events = pd.DataFrame([x | {"y": str(y)} for x, y in dataset.samples])
        all_streams.append(Stream(dataset.name, events.assign(id=events.index, t=events.index)))
    print_table(
        "The error when a twentieth of the labels is asked for",
        ("stream", "asked", "true", "reported", "on the asked alone"),
        [asking(bench, stream) for stream in all_streams],
    )
