"""A single trainer on a real broker: throughput, and the delay at a light load."""

import json
import time
from contextlib import closing
from functools import partial

from confluent_kafka import Consumer, Producer, TopicPartition

from . import processes, workloads
from .accuracy import print_table
from .bench import Bench
from .race import HEADER, percentiles, race, row
from .workloads import LABEL

CLIENTS = ("kafka-python", "librdkafka")
PER_SECOND = 100
WARM_UP = 20  # records, which find the connections not yet made


def throughput(bench: Bench) -> None:
    broker, size = bench.broker, bench.size(1_000_000)
    topic = broker.create_topic()
    broker.produce(topic, workloads.json_lines(workloads.dense(size)), **{"batch.size": 2**14})
    options = [broker.url(topic), "--label", LABEL, "--until-end", "--kafka-client"]
    sides = {name: partial(processes.learn, bench, size, *options, name) for name in CLIENTS}
    for script in ("bare_poll.py", "river_topic.py"):
        sides[script] = partial(processes.peer, script, size, broker.address, topic, size)
    laps = race(sides, bench.rounds(3))
    hand_written = "a loop of kafka-python, json, river and prometheus-client"
    rows = [
        row(f"dense, {client}", peer, size, laps[client], laps[script])
        for client, peer, script in (
            ("kafka-python", "a loop that only polls", "bare_poll.py"),
            ("kafka-python", hand_written, "river_topic.py"),
            ("librdkafka", hand_written, "river_topic.py"),
        )
    ]
    print_table("The whole process on a topic of 16 KB batches, per event", HEADER, rows)


def delays(bench: Bench, client: str) -> list[float]:
    """Seconds from handing each record to a producer until a consumer has its prediction."""
    broker = bench.broker
    events, predictions = broker.create_topic(), broker.create_topic()
    options = ["--label", LABEL, "--kafka-client", client, "--state", bench.new_path(".state")]
    lines = workloads.json_lines(workloads.dense(WARM_UP + bench.size(1500)))
    settings = {"bootstrap.servers": broker.address, "socket.nagle.disable": True}
    producer, waits = Producer(settings | {"linger.ms": 0}), []
    with (
        processes.serving(broker.url(events), *options, "--predictions", broker.url(predictions)),
        closing(Consumer(settings | {"group.id": "unused"})) as consumer,
    ):
        consumer.assign([TopicPartition(predictions, 0, 0)])
        for offset, line in enumerate(lines):
            started = time.perf_counter()
            producer.produce(events, line)
            answer = consumer.poll(30)
            waits.append(time.perf_counter() - started)
            assert json.loads(answer.value())["id"] == f"{events}:0:{offset}"
            time.sleep(max(1 / PER_SECOND - waits[-1], 0))
    producer.flush()
    return waits[WARM_UP:]


def run(bench: Bench) -> None:
    throughput(bench)
    waits = {client: delays(bench, client) for client in CLIENTS}
    print_table(
        "From a produced record to its consumed prediction (must: p99 under 50 ms)",
        ["client", "records", "median, ms", "p99, ms", "longest, ms"],
        [[client, f"{len(waits[client]):,}", *percentiles(waits[client])] for client in CLIENTS],
    )
