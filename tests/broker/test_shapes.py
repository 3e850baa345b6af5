"""One data set in each shape that companies' topics have gives the summary of plain JSON."""

import base64
import datetime
import doctest
import json
import os
import random
import re
import subprocess
import sys
import time
from contextlib import ExitStack
from decimal import Decimal
from pathlib import Path
from typing import Any, NamedTuple

import pytest
from confluent_kafka import Producer
from confluent_kafka.serialization import MessageField

from stream_perceptron import load
from tests.service.events import saved_events
from tests.support.cli import Service, learn, run
from tests.support.programs import free_port, skip_if_missing, wait_until
from tests.support.registry import Gateway, SchemaRegistry
from tests.support.registry_writers import (
    avro_record,
    avro_writer,
    json_writer,
    message_class,
    protobuf_writer,
)
from tests.test_docs import FLAGS, ROOT, blocks, commands

COUNT, CHANGE = 3000, 1500  # records; from the second on they have a new field
START = datetime.datetime(2026, 3, 1, tzinfo=datetime.UTC)
CITIES = ["OSLO", "LIMA", "PUNE"]


@pytest.fixture(scope="module")
def registry(tmp_path_factory):
    with skip_if_missing(), SchemaRegistry(tmp_path_factory.mktemp("registry")) as registry:
        yield registry


def true_score(payment):
    return payment["amount"] / 50 - payment["items"] + (payment["city"] == "OSLO") - 2.5


def assert_has_learned(summary):
    """It is nearer to the rule that made the labels, which errs too, than to the majority class."""
    least = sum((true_score(payment) > 0) != payment["y"] for payment in PAYMENTS) / COUNT
    assert summary["error_rate"] < (least + summary["baselines"]["majority"]) / 2


def payments():
    """With a decimal, a time, an enum, an optional number, a map, a record and many zeros."""
    rng = random.Random(0)
    for n in range(COUNT):
        amount, items, city = rng.randrange(20000) / 100, rng.randrange(3), rng.choice(CITIES)
        payment = {
            "id": f"p{n}",
            "at": (START + datetime.timedelta(seconds=n)).isoformat().replace("+00:00", "Z"),
            "amount": amount,
            "items": items,
            "city": city,
            "age": rng.choice([None, 0, 30, 60]),
            "tries": {rng.choice(["pin", "sms"]): rng.randrange(3)},
            "card": {"is_new": rng.random() < 0.5},
        }
        payment["y"] = true_score(payment) + rng.gauss(0, 0.5) > 0
        yield payment | ({"risk": rng.random()} if n >= CHANGE else {})


PAYMENTS = list(payments())
NAMES = ("--label", "y", "--id", "id", "--time", "at")


class Record(NamedTuple):
    value: Any
    key: bytes | None = None
    headers: dict[str, str] | None = None


def by_version(first, second):
    return lambda payment: Record((second if "risk" in payment else first)(payment))


def as_avro(registry, topic):
    fields = {
        "id": "string",
        "at": {"type": "long", "logicalType": "timestamp-millis"},
        "amount": {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2},
        "items": "int",
        "city": {"type": "enum", "name": "City", "symbols": CITIES},
        "age": ["null", "int"],
        "tries": {"type": "map", "values": "int"},
        "card": avro_record("Card", is_new="boolean"),
        "y": ["null", "boolean"],
    }

    def writer(**more):
        write = avro_writer(registry, avro_record("Payment", **fields, **more), topic)
        at = datetime.datetime.fromisoformat
        return lambda p: write(p | {"at": at(p["at"]), "amount": Decimal(str(p["amount"]))})

    return by_version(writer(), writer(risk=["null", "double"]))


def as_protobuf(registry, topic):
    def writer(more):
        source = f"""
            syntax = "proto3";
            import "google/protobuf/timestamp.proto";
            enum City {{ OSLO = 0; LIMA = 1; PUNE = 2; }}
            message Card {{ bool is_new = 1; }}
            message Payment {{
              string id = 1; google.protobuf.Timestamp at = 2; double amount = 3; int64 items = 4;
              City city = 5; optional int32 age = 6; map<string, int32> tries = 7; Card card = 8;
              bool y = 9; {more}
            }}"""
        message = message_class("Payment", {"payment.proto": source})
        write = protobuf_writer(registry, topic)
        return lambda p: write(message(**p | {"at": datetime.datetime.fromisoformat(p["at"])}))

    return by_version(writer(""), writer("double risk = 10;"))


def as_json_schema(registry, topic):
    def writer(*numbers):
        properties = {name: {"type": "number"} for name in numbers}
        schema = {"title": "Payment", "type": "object", "properties": properties}
        return json_writer(registry, schema, topic)

    return by_version(writer("amount"), writer("amount", "risk"))


def connect_row(payment):
    """Its schema and its value, as Connect's JSON converter writes them."""
    decimal = {"name": "org.apache.kafka.connect.data.Decimal", "parameters": {"scale": "2"}}
    kinds = {str: "string", int: "int32", float: "double", bool: "boolean", dict: "struct"}
    fields = [
        {"field": name, "type": kinds.get(type(value), "int32"), "optional": True}
        | ({"type": "bytes", **decimal} if name == "amount" else {})
        for name, value in payment.items()
    ]
    cents = round(payment["amount"] * 100).to_bytes(3, signed=True)
    row = payment | {"amount": base64.b64encode(cents).decode()}
    return {"type": "struct", "fields": fields}, row


def in_connect(payment):
    schema, row = connect_row(payment)
    return Record({"schema": schema, "payload": row})


def in_debezium(payment):
    of_row, row = connect_row(payment)
    fields = [of_row | {"field": "before"}, of_row | {"field": "after"}]
    change = {"before": None, "after": row, "source": {"table": "payments"}, "op": "c", "ts_ms": 1}
    key = {"schema": {"type": "struct"}, "payload": {"id": payment["id"]}}
    value = {"schema": {"type": "struct", "fields": fields}, "payload": change}
    return Record(value, json.dumps(key).encode())


def without(payment, *names):
    return {name: value for name, value in payment.items() if name not in names}


def in_cloud_event(payment):
    head = {"specversion": "1.0", "type": "paid", "id": payment["id"], "time": payment["at"]}
    return Record(head | {"data": without(payment, "id", "at")})


def in_key_and_headers(payment):
    headers = {"y": json.dumps(payment["y"]), "at": payment["at"]}
    return Record(without(payment, "id", "y", "at"), payment["id"].encode(), headers)


WITH_SCHEMAS = {"avro": as_avro, "protobuf": as_protobuf, "json-schema": as_json_schema}
WITH_FLAGS = {
    "connect": (in_connect, "--unwrap payload --label y --id id --time at"),
    "debezium": (in_debezium, "--unwrap payload.after --label y --id id --time at"),
    "cloudevents": (in_cloud_event, "--unwrap data --label y --id @value.id --time @value.time"),
    "key-and-headers": (in_key_and_headers, "--label @header.y --id @key --time @header.at"),
}


def produce(broker, topic, records):
    producer = Producer({"bootstrap.servers": broker.address, "partitioner": "murmur2"})
    for value, key, headers in records:
        encoded = json.dumps(value).encode() if isinstance(value, dict) else value
        producer.produce(topic, encoded, key, headers=headers)
    assert producer.flush(60) == 0


@pytest.fixture(scope="module")
def plain(broker, tmp_path_factory):
    """The summary and the weights."""
    topic, state = broker.create_topic(), tmp_path_factory.mktemp("plain") / "state"
    broker.produce(topic, PAYMENTS)
    summary = learn(broker.url(topic), *NAMES, "--rule", "arow", "--state", state, "--until-end")
    assert summary["labelled"] == COUNT
    assert_has_learned(summary)
    return summary, load(state).weights


def kill_once_saved(service, state, events):
    wait_until(lambda: saved_events(state) >= events, 60, f"{events} events to be saved")
    service.kill()


@pytest.mark.parametrize("shape", WITH_SCHEMAS)
def test_a_registrys_format_gives_the_plain_summary(broker, registry, plain, tmp_path, shape):
    """Through a kill, and a schema change that comes while the registry is down."""
    topic, state = broker.create_topic(), tmp_path / "state"
    records = list(map(WITH_SCHEMAS[shape](registry, topic), PAYMENTS))
    assert records[0].value[:5] != records[-1].value[:5]
    again = (broker.url(topic), "--state", state, "--checkpoint-every", "20ms")
    with Gateway(registry) as gateway:
        produce(broker, topic, records[:1000])
        first = (*NAMES, "--rule", "arow", "--schema-registry", gateway.url)
        with Service("learn", *again, *first) as service:
            service.wait_for("events_total", 1000)
            gateway.failure = 0
            produce(broker, topic, records[1000:CHANGE])
            service.wait_for("events_total", CHANGE)
            produce(broker, topic, records[CHANGE:2000])
            wait_until(lambda: "waiting for the Schema Registry" in service.stderr)
            wait_until(lambda: service.request("/readyz")[0] == 503)
            assert service.request("/predict", b'{"amount": 5}')[0] == 200
            gateway.failure = None
            service.wait_for("events_total", 2000)
            assert service.request("/readyz")[0] == 200
            produce(broker, topic, records[2000:])
            kill_once_saved(service, state, 1)
        assert (learn(*again, "--until-end"), load(state).weights) == plain


@pytest.mark.parametrize("shape", WITH_FLAGS)
def test_an_envelope_gives_the_plain_summary_through_a_kill(broker, plain, tmp_path, shape):
    topic, state = broker.create_topic(), tmp_path / "state"
    wrap, flags = WITH_FLAGS[shape]
    records = list(map(wrap, PAYMENTS))
    again = (broker.url(topic), "--state", state, "--checkpoint-every", "20ms")
    produce(broker, topic, records[:2000])
    with Service("learn", *again, "--rule", "arow", *flags.split()) as service:
        kill_once_saved(service, state, 1)
    produce(broker, topic, records[2000:])
    assert (learn(*again, "--until-end"), load(state).weights) == plain


def test_a_frozen_registry_holds_up_no_signal_and_rejects_nothing(broker, registry, tmp_path):
    topic, state = broker.create_topic(), tmp_path / "state"
    produce(broker, topic, map(as_avro(registry, topic), PAYMENTS[:10]))
    options = (broker.url(topic), *NAMES, "--state", state, "--schema-registry", registry.url)
    registry.suspend()
    try:
        with Service("learn", *options, "--summary", "-") as service:
            wait_until(lambda: "waiting for the Schema Registry" in service.stderr, 60)
            assert service.stop() == 0
            assert json.loads(service.stdout)["rejected"] == 0
    finally:
        registry.wake()
    assert learn(*options, "--until-end")["labelled"] == 10


def test_bad_records_are_dead_letters_and_the_flag_is_named(client, broker, registry, tmp_path):
    topic, dead = broker.create_topic(), tmp_path / "dead"
    good = [record.value for record in map(as_avro(registry, topic), PAYMENTS[:10])]
    unknown, cut = b"\0\x7f\0\0\0" + good[0][5:], good[0][:-3]
    broker.produce(topic, [*good, unknown, cut, None, PAYMENTS[10]], keys=map(str, range(14)))
    options = (broker.url(topic), "--label", "y", "--id", "@key", "--until-end")
    assert "give --schema-registry URL" in run("learn", *options).stderr
    environment = os.environ | {"STREAM_PERCEPTRON_KAFKA_SCHEMA_REGISTRY_URL": registry.url}
    summary = learn(*options, "--dead-letters", dead, env=environment)
    assert (summary["labelled"], summary["rejected"], summary["skipped"]) == (11, 2, 1)
    letters = [json.loads(line) for line in dead.read_text().splitlines()]
    assert "does not know this id" in letters[0]["cause"]
    assert "does not fit schema" in letters[1]["cause"]


def test_a_topic_carries_csv_as_its_hint_says(broker):
    topic = broker.create_topic()
    broker.produce(topic, ["1,spam", '-1,"ham"\n'])
    options = (broker.url(topic), "--label", "y", "--until-end")
    assert re.search("--format csv.*--columns", run("learn", *options).stderr)
    assert learn(*options, "--format", "csv", "--columns", "a,y")["classes"] == ["spam", "ham"]


def test_a_group_joins_avro_payments_to_json_chargebacks(broker, registry):
    """Each topic has its own format and names, and the id is in a structured key."""
    topic, chargebacks = broker.create_topic(partitions=2), broker.create_topic(partitions=2)
    write = as_avro(registry, topic)
    key_of = avro_writer(registry, avro_record("Key", id="string"), topic, field=MessageField.KEY)
    frauds = [payment for payment in PAYMENTS if payment["y"]]
    for partition in (0, 1):
        own = [payment for payment in PAYMENTS if int(payment["id"][1:]) % 2 == partition]
        values = [write(payment | {"y": None}).value for payment in own]
        broker.produce(topic, values, keys=map(key_of, own), partition=partition)
        reports = [{"data": {"ref": p["id"], "when": p["at"]}} for p in own if p["y"]]
        broker.produce(chargebacks, reports, partition=partition)
    options = [
        *(broker.url(topic), "--group", topic, "--schema-registry", registry.url, "--rule", "arow"),
        *("--id", "@key.id", "--time", "at", "--ignore", "id", "--label-timeout", "1s"),
        *("--label-source", broker.url(chargebacks), "--label-unwrap", "data", "--label-id", "ref"),
        *("--label-time", "when", "--label-value", "fraud", "--default-label", "ok"),
    ]

    def totals():
        done = run("inspect", "--state", broker.url(f"{topic}-state"), "--json")
        return done.returncode == 0 and json.loads(done.stdout)

    with Service("learn", *options) as one, Service("learn", *options) as other:
        wait_until(lambda: (now := totals()) and now["labelled"] == COUNT, 120)
        assert (one.stop(), other.stop()) == (0, 0)
    summary = totals()
    assert (summary["events"], summary["rejected"]) == (COUNT, 0)
    assert summary["per_class"]["fraud"]["labelled"] == len(frauds)
    assert_has_learned(summary)


def test_the_guide_from_topics_to_a_watched_model(broker, registry, tmp_path):
    """Runs the guide's commands, on topics like those that it describes."""
    page = ROOT / "docs/guides/payments-and-chargebacks.md"
    columns = {"id": "long", "amount": {"type": "bytes", "logicalType": "decimal"}}
    columns["amount"] |= {"precision": 9, "scale": 2}
    row = avro_record("Value", **columns, country="string", created_at="long")
    envelope = avro_record("Envelope", before=["null", row], after=["null", "Value"], op="string")
    write = avro_writer(registry, envelope, "shop.payments")
    rng, payments, chargebacks = random.Random(0), [], []
    for n in range(3000):
        at, is_fraud = START + datetime.timedelta(minutes=30 * n), n % 20 == 7
        amount = Decimal(rng.randrange(40000, 90000) if is_fraud else rng.randrange(30000)) / 100
        after = {"id": n, "amount": amount, "country": rng.choice(["NO", "PE"])}
        after["created_at"] = int(at.timestamp()) * 10**6
        payments.append(write({"before": None, "after": after, "op": "c"}))
        if is_fraud:
            opened_at = (at + datetime.timedelta(days=rng.uniform(1, 21))).isoformat()
            chargebacks.append({"payment_id": n, "opened_at": opened_at, "reason": "stolen card"})
    payments += [write({"before": after, "after": None, "op": "d"}), None]
    broker.produce(broker.create_topic("shop.payments"), payments)
    chargebacks.sort(key=lambda chargeback: chargeback["opened_at"])
    broker.produce(broker.create_topic("chargebacks"), chargebacks)

    places = {"localhost:9092": broker.address, "http://localhost:8081": registry.url}
    places["9464"] = str(free_port())
    script = "\n".join(blocks(page, "console kafka"))
    script = re.sub("|".join(places), lambda found: places[found[0]], script)
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    here = {"cwd": tmp_path, "env": os.environ | {"PATH": path, "no_proxy": "*"}, "text": True}
    with ExitStack() as running:
        for command, expected in commands(script):
            if command.endswith("&\n"):
                trainer = subprocess.Popen(["bash", "-c", f"exec {command[:-2]}"], **here)
                running.callback(trainer.wait)
                running.callback(trainer.kill)
                continue
            deadline = time.monotonic() + (60 if command.startswith("curl") else 0)
            while True:
                done = subprocess.run(["bash", "-c", command], capture_output=True, **here)
                shown = done.stdout + done.stderr
                if doctest.OutputChecker().check_output(expected, shown, FLAGS):
                    break
                assert time.monotonic() < deadline, (command, shown)
                time.sleep(0.3)
