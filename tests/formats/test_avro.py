"""Avro container files, as Kafka Connect's S3 sink and Spark write them."""

import datetime as dt
import io
import math
from decimal import Decimal

import fastavro
import pytest

from stream_perceptron import ConnectorError, Perceptron
from stream_perceptron.connectors import feed, open_source
from tests.formats.reading import read
from tests.service.events import learned, plain, write

PLAIN = {"a": "double", "b": "double", "city": "string", "y": "string"}


def container(types, records, **options):
    fields = [{"name": name, "type": kind} for name, kind in types.items()]
    schema = {"type": "record", "name": "Event", "fields": fields}
    fastavro.writer(file := io.BytesIO(), schema, records, **options)
    return file.getvalue()


@pytest.mark.parametrize("codec", ["null", "deflate", "snappy"])
def test_a_folder_that_grows_gives_the_model_of_the_same_events_as_json(codec, tmp_path):
    events, model, expected = plain(600), Perceptron(), Perceptron()
    (folder := tmp_path / "topic").mkdir()
    for start in (0, 300):
        data = container(PLAIN, events[start : start + 300], codec=codec, sync_interval=500)
        (folder / f"topic+0+{start:010}.avro").write_bytes(data)
        feed(model, open_source(folder, label="y"), state=tmp_path / "state")
    feed(expected, open_source(write(tmp_path / "all.jsonl", events), label="y"))
    assert learned(model) == learned(expected)


def test_declared_types_are_believed_and_a_bad_value_costs_only_its_record():
    types = {
        "at": {"type": "long", "logicalType": "timestamp-millis"},
        "price": {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2},
        "a": ["null", "double"],
    }
    record = {"at": dt.datetime(2024, 1, 5, 12, tzinfo=dt.UTC), "price": Decimal("12.50")}
    records = [record | {"a": a} for a in (math.inf, math.nan)]
    assert read(container(types, records), ".avro") == [
        "line 1: 'a' is Infinity, which is beyond ±1e100",
        {"at": "2024-01-05T12:00:00Z", "price": 12.5, "a": None},
    ]


@pytest.mark.parametrize("damage", [lambda d: d[:-30], lambda d: d[:-1], lambda d: b"a,y\n"])
def test_a_damaged_container_is_a_failure_and_not_a_shorter_one(damage):
    with pytest.raises(ConnectorError, match=r"cannot read .* as Avro"):
        read(damage(container(PLAIN, plain(100), sync_interval=500)), ".avro")
