"""A single trainer on an Avro topic, with a real broker and a real registry."""

from functools import partial

from tests.support.registry import SchemaRegistry
from tests.support.registry_writers import avro_record, avro_writer

from . import processes, workloads
from .accuracy import print_table
from .bench import Bench
from .race import HEADER, race, row
from .workloads import KEYS, LABEL

DIFFERENT = 50_000  # records, which are repeated, since writing them takes longer than the race
PEERS = {
    "confluent": "a loop of Confluent's AvroDeserializer and river",
    "fastavro": "a loop of bare fastavro and river",
}


def run(bench: Bench) -> None:
    broker, size = bench.broker, bench.size(500_000)
    registry = bench.resources.enter_context(SchemaRegistry(bench.folder))
    topic = broker.create_topic()
    schema = avro_record("Dense", **dict.fromkeys(KEYS, "double"), **{LABEL: "int"})
    write = avro_writer(registry, schema, topic)
    records = [write(x | {LABEL: y}) for x, y in workloads.dense(bench.size(DIFFERENT))]
    broker.produce(topic, records * (size // len(records)))
    options = [broker.url(topic), "--label", LABEL, "--until-end"]
    sides = {
        "ours": partial(processes.learn, bench, size, *options, "--schema-registry", registry.url)
    }
    for reader in PEERS:
        arguments = (broker.address, topic, size, registry.url, reader)
        sides[reader] = partial(processes.peer, "river_avro.py", size, *arguments)
    laps = race(sides, bench.rounds(3))
    rows = [
        row("dense, Avro", peer, size, laps["ours"], laps[reader]) for reader, peer in PEERS.items()
    ]
    print_table("The whole process on an Avro topic, per event", HEADER, rows)
