"""Writes river's Phishing data set to a topic, round and round, with labels that can be spoilt."""

import csv
import gzip
import importlib.resources
import itertools
import json
import random
import signal
import time
from pathlib import Path

import click
from kafka import KafkaProducer

LABEL = "is_phishing"
TICKS_PER_SECOND = 10


def sites() -> list[dict[str, float]]:
    # By path: importing river.datasets takes seconds.
    path = importlib.resources.files("river") / "datasets" / "phishing.csv.gz"
    with gzip.open(str(path), "rt") as file:
        return [
            {name: json.loads(cell) for name, cell in row.items()} for row in csv.DictReader(file)
        ]


def with_label_flipped_by_coin(site: dict[str, float], coin: random.Random) -> dict[str, float]:
    """A model soon learns labels that are all flipped, but none can learn a coin's."""
    return site | {LABEL: int(site[LABEL]) ^ coin.getrandbits(1)}


@click.command(help=__doc__)
@click.argument("servers")
@click.argument("topic")
@click.option(
    "--flip-file",
    type=click.Path(path_type=Path),
    required=True,
    help="Half of the labels, at random, are flipped while this file exists.",
)
@click.option("--rate", type=click.IntRange(TICKS_PER_SECOND), default=100, help="Events a second.")
def main(servers: str, topic: str, flip_file: Path, rate: int) -> None:
    # A container's first process ignores a signal for which it has no handler.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    producer = KafkaProducer(bootstrap_servers=servers)
    events, due, coin = itertools.cycle(sites()), time.monotonic(), random.Random()
    while True:
        batch = list(itertools.islice(events, rate // TICKS_PER_SECOND))
        if flip_file.exists():
            batch = [with_label_flipped_by_coin(event, coin) for event in batch]
        sent = [producer.send(topic, json.dumps(event).encode()) for event in batch]
        for future in sent:
            future.get(timeout=60)
        due = max(due + 1 / TICKS_PER_SECOND, time.monotonic())
        time.sleep(max(due - time.monotonic(), 0))


if __name__ == "__main__":
    main()
