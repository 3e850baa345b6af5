"""Paths, envelopes, keys and headers, and the advice that leads to them."""

import base64
import json
import struct
from pathlib import Path

import polars
import pytest

from stream_perceptron import BadEvent, load
from stream_perceptron._events.envelopes import UNAVAILABLE, Envelope
from stream_perceptron._events.event import Extractor
from stream_perceptron._events.fields import Fields
from stream_perceptron.connectors._batch import SKIPPED, Records
from stream_perceptron.connectors._formats.decoder import Decoding, FormatDecoder
from stream_perceptron.connectors._formats.jsonl import JsonLines
from stream_perceptron.connectors._formats.registry import Registry
from tests.support.cli import Service, jsonl

EVENTS = [{"a": n % 7 - 3, "y": int(n % 7 > 3)} for n in range(50)]
ENVELOPES = {
    "payload": lambda event: {"schema": {"type": "struct"}, "payload": event},
    "after": lambda event: {"before": None, "after": event, "op": "c"},
    "payload.after": lambda event: {"schema": {}, "payload": {"after": event, "op": "c"}},
    "data": lambda event: {"specversion": "1.0", "type": "paid", "data": event},
}


def write(records, name="e.jsonl"):
    Path(name).write_text(jsonl(records))


def parts(document, unwrap=None, **fields):
    event = Extractor(Fields(**fields), unwrap).extract(document)
    return event.features, event.label, event.id


@pytest.mark.parametrize(
    ("document", "label", "features"),
    [
        ({"a": 1, "out": {"y": "x", "b": 2}}, "out.y", {"a": 1, "out": {"b": 2}}),
        ({"a": 1, "out": {"in": {"y": "x"}}}, "out.in.y", {"a": 1}),
        ({"out.y": "x", "out": {"y": "other"}}, "out.y", {"out": {"y": "other"}}),
        ({"a.b": {"c.d": "x"}, "a": {"b": 1}}, "a.b.c.d", {"a": {"b": 1}}),
        ({"@timestamp": "x"}, "@timestamp", {}),
        ({"@value.y": "x", "y": 1}, "@value.y", {"y": 1}),
        ({"y": "x", "a": 1}, "@value.y", {"a": 1}),
    ],
)
def test_a_label_is_taken_from_its_path_and_an_exact_name_wins(document, label, features):
    assert parts(document, label=label) == (features, "x", None)


def test_a_path_that_leads_nowhere_is_no_label():
    for inner in (None, 5, "text", [{"y": 1}], {}):
        assert parts({"out": inner}, label="out.y") == ({"out": inner}, None, None)


def test_a_field_outside_the_envelope_is_found_and_one_inside_is_no_feature():
    document = {"id": 7, "data": {"a": 1, "y": 0}}
    assert parts(document, "data", label="@value.data.y", id="@value.id") == ({"a": 1}, 0, 7)


@pytest.mark.parametrize("path", ENVELOPES)
def test_an_envelope_is_suggested_and_then_gives_the_plain_summary(cli, learn, path):
    write(EVENTS, "plain.jsonl")
    write(map(ENVELOPES[path], EVENTS))
    assert f"try --unwrap {path}." in cli("learn e.jsonl --label y", status=1).stderr
    assert learn(f"e.jsonl --unwrap {path}") == learn("plain.jsonl")
    by_path = cli(f"learn e.jsonl --label {path}.y --summary -")
    assert by_path.lines[0]["labelled"] == len(EVENTS)
    assert f"taken as features: try --unwrap {path}\n" in by_path.stderr


def test_a_null_is_skipped_and_a_record_without_the_envelope_is_a_dead_letter(learn):
    deleted = {"payload": {"before": EVENTS[0], "after": None}}
    write([{"payload": {"after": EVENTS[0]}}, deleted, {"payload": None}, {"a": 1, "y": 0}])
    summary = learn("e.jsonl --unwrap payload.after --dead-letters dead")
    assert (summary["events"], summary["skipped"], summary["rejected"]) == (1, 2, 1)
    assert "--unwrap payload.after finds nothing" in Path("dead").read_text()


def test_a_trainer_that_lacked_the_envelope_reads_its_records_again(cli, learn):
    write(ENVELOPES["data"](event | {"id": n}) | {"id": n} for n, event in enumerate(EVENTS))
    assert learn("e.jsonl --id id --state s")["labelled"] == 0
    assert learn("e.jsonl --state s --unwrap data")["labelled"] == len(EVENTS)
    assert "unwrap" in cli("learn e.jsonl --state s --unwrap other", status=1).stderr


def test_every_command_takes_an_event_with_or_without_its_envelope(cli, learn):
    wrapped = [ENVELOPES["data"](event) | {"id": f"e{n}"} for n, event in enumerate(EVENTS)]
    write(wrapped)
    write(EVENTS, "bare.jsonl")
    learn("e.jsonl --unwrap data --id @value.id --state s")
    assert learn("e.jsonl --state s")["events"] == len(EVENTS)
    predicted = cli("predict e.jsonl --state s").lines
    assert [line["id"] for line in predicted] == [record["id"] for record in wrapped]
    chances = [line["probabilities"] for line in predicted]
    assert chances[0] != chances[6]
    assert [line["probabilities"] for line in cli("predict bare.jsonl --state s").lines] == chances
    shown = [
        cli("inspect --state s --event", json.dumps(e)).stdout for e in (wrapped[0], EVENTS[0])
    ]
    assert shown[0] == shown[1]
    with Service("serve", "--state", "s") as service:
        service.wait_for("source_up", 1)
        _, text = service.request("/predict", json.dumps([wrapped[6], EVENTS[6]]).encode())
    answers = [(answer["id"], answer["probabilities"]) for answer in json.loads(text)]
    assert answers == [("e6", chances[6]), (2, chances[6])]


def test_a_late_label_is_found_by_its_path_and_a_misspelt_one_is_named(cli):
    write({"id": n, "data": {"a": n, "y": ["ok", "bad"][n % 2]}} for n in range(20))
    line = "learn e.jsonl --id id --default-label ok --summary - --label"
    assert cli(f"{line} data.y --state s").lines[0]["per_class"]["bad"]["labelled"] == 10
    assert list(load("s").weights) == ["data.a"]
    stderr = cli(f"{line} data.yy").stderr
    assert "no field 'data.yy'" in stderr
    assert "Did you mean 'data.y'?" in stderr


def test_predict_names_the_labels_that_the_model_does_not_know(cli, learn):
    Path("train.csv").write_text("u,y\n3,high.\n-3,low.\n")
    Path("test.csv").write_text("u,y\n1,high\n-1,low\n")
    learn("train.csv --state s")
    assert "does not know the labels ['high', 'low']" in cli("predict test.csv --state s").stderr
    assert "does not know" not in cli("predict train.csv --state s").stderr


def test_a_live_trainer_says_in_a_metric_that_it_has_found_no_label():
    with Service("learn", "--label", "y") as service:
        service.send([{"a": 1}] * 999)
        service.wait_for("events_total", 999)
        assert service.metric("labels_missing") == 0
        service.send([{"a": 1}])
        service.wait_for("labels_missing", 1)
        service.send([{"a": 1, "y": 0}])
        service.wait_for("events_total", 1001)
        assert service.metric("labels_missing") == 0


def decimal(scale, **more):
    name = "org.apache.kafka.connect.data.Decimal"
    return {"type": "bytes", "name": name, "parameters": {"scale": str(scale)}, **more}


def unscaled(number):
    return base64.b64encode(number.to_bytes(3, signed=True)).decode()


def test_connects_decimals_are_numbers_where_the_schema_says_so():
    fields = [
        *(decimal(2, field=name) for name in ("amount", "absent", "numeric")),
        {"type": "bytes", "field": "raw"},
        {"type": "array", "items": decimal(1), "field": "fees"},
        {"type": "struct", "name": "io.debezium.data.VariableScaleDecimal", "field": "rate"},
    ]
    schema = {"type": "struct", "fields": [{"type": "struct", "fields": fields, "field": "after"}]}
    row = {"amount": unscaled(-1234), "absent": None, "numeric": 1.5, "raw": unscaled(1)}
    row |= {"fees": [unscaled(5), None], "rate": {"scale": 3, "value": unscaled(125)}}
    wanted = row | {"amount": -12.34, "fees": [0.5, None], "rate": 0.125}
    assert parts({"schema": schema, "payload": {"after": row}}, "payload.after")[0] == wanted
    with pytest.raises(BadEvent, match="does not fit the envelope's schema"):
        parts({"schema": schema, "payload": {"after": {"amount": "12.34"}}}, "payload.after")


def from_a_topic(value=b'{"a":1}', key=None, headers=(), unwrap=None, **named):
    fields = Fields(**named)
    decoding = Decoding(fields, unwrap, registry=Registry(None, {}))
    records = Records(stream="", values=[value], keys=[key], headers=[headers], id=int, place=str)
    return FormatDecoder(JsonLines("", fields), decoding).events(records)[0]


@pytest.mark.parametrize(
    ("field", "key", "id_"),
    [
        ("@key", b"007", "007"),
        ("@key", b'"p1"', "p1"),
        ("@key", b"{p1}", "{p1}"),
        ("@key", b'{"id":7}', 7),
        ("@key", struct.pack(">q", 7), 7),
        ("@key", struct.pack(">q", 2**40), 2**40),
        ("@key", struct.pack(">i", 7), 7),
        ("@key", b"\xff" * 16, "ff" * 16),
        ("@key", None, None),
        ("@key.id", b'{"shop":1,"id":7}', 7),
        ("@key.id", b'{"schema":{},"payload":{"id":7}}', 7),
        ("@key.payload.id", b'{"schema":{},"payload":{"id":7}}', 7),
        ("@key.id", b"p1", None),
    ],
)
def test_an_id_is_taken_from_the_key(field, key, id_):
    assert from_a_topic(key=key, id=field).id == id_


def test_headers_are_typed_as_csv_is_and_the_last_of_a_name_counts():
    headers = [("y", b"0"), ("y", b"1"), ("w", b"2.5"), ("id", b"007"), ("empty", None)]
    event = from_a_topic(headers=headers, label="@header.y", weight="@header.w", id="@header.id")
    assert (event.features, event.label, event.weight, event.id) == ({"a": 1}, 1, 2.5, "007")
    assert from_a_topic(b'{"@header.y":"own"}', headers=headers, label="@header.y").label == "own"


def test_a_tombstone_is_skipped_under_an_envelope():
    assert from_a_topic(None, unwrap="after") is SKIPPED
    assert "tombstone" in str(from_a_topic(None))


def test_a_framed_record_names_the_registrys_option():
    framed = b"\0\0\0\0\7\2"
    for error in (from_a_topic(framed), from_a_topic(key=framed, id="@key")):
        assert "schema 7 of a Schema Registry: give schema_registry=" in str(error)


def opened(document, unwrap=None, **more):
    return Envelope(unwrap, **more).open(document)


def connects(row, **types):
    fields = [{"type": "int64", "name": name, "field": field} for field, name in types.items()]
    schema = {"type": "struct", "fields": [{"type": "struct", "fields": fields, "field": "after"}]}
    return {"schema": schema, "payload": {"op": "c", "after": row}}


@pytest.mark.parametrize(
    ("name", "count", "time"),
    [
        ("org.apache.kafka.connect.data.Timestamp", 1710064800500, "2024-03-10T10:00:00.500000Z"),
        ("org.apache.kafka.connect.data.Date", 19792, "2024-03-10"),
        ("org.apache.kafka.connect.data.Time", 34_200_000, "09:30:00"),
        ("io.debezium.time.Timestamp", 1710064800000, "2024-03-10T10:00:00"),
        ("io.debezium.time.MicroTimestamp", 1710064800000000, "2024-03-10T10:00:00"),
        ("io.debezium.time.NanoTimestamp", 1710064800000000000, "2024-03-10T10:00:00"),
        ("io.debezium.time.Date", -1, "1969-12-31"),
        ("io.debezium.time.MicroTime", 34_200_000_000, "09:30:00"),
        ("io.debezium.time.MicroTimestamp", 9223372036825200000, None),
    ],
)
def test_connects_times_are_times_unless_the_model_learned_them_as_numbers(name, count, time):
    assert opened(connects({"at": count}, at=name), "payload.after")[0] == {"at": time}
    old = opened(connects({"at": count}, at=name), "payload.after", old_reading=True)
    assert old[0] == {"at": count}


@pytest.mark.parametrize("placeholder", [UNAVAILABLE, [UNAVAILABLE]])
def test_an_update_is_marked_and_its_unavailable_values_are_missing(placeholder):
    row = {"body": placeholder, "n": 1}
    assert opened({"op": "u", "after": dict(row)}, "after") == ({"body": None, "n": 1}, True)
    assert opened(row | {"__op": "u", "__deleted": "false"}) == ({"body": None, "n": 1}, True)
    assert opened({"op": "u", "after": dict(row)}, "after", old_reading=True) == (row, True)
    assert opened({"op": "r", "after": {"op": "u"}}, "after") == ({"op": "u"}, False)


def test_a_truncation_is_skipped(learn):
    write([{"op": "c", "after": EVENTS[0]}, {"op": "t", "source": {}}, {"op": "m", "message": {}}])
    summary = learn("e.jsonl --unwrap after")
    assert (summary["events"], summary["skipped"], summary["rejected"]) == (1, 2, 0)


@pytest.mark.parametrize("name", ["e.jsonl", "e.csv", "e.parquet"])
def test_a_flattened_deletion_is_skipped_and_its_mark_is_no_feature(learn, name):
    rows = [event | {"__deleted": str(n % 5 == 4).lower()} for n, event in enumerate(EVENTS)]
    table = polars.DataFrame(rows)
    write_table = {"e.jsonl": table.write_ndjson, "e.csv": table.write_csv}
    write_table.get(name, table.write_parquet)(name)
    summary = learn(f"{name} --state s")
    assert (summary["events"], summary["skipped"], list(load("s").weights)) == (40, 10, ["a"])


def test_updates_without_an_id_draw_one_warning_whose_advice_works(cli):
    write({"op": "cu"[n % 2], "after": event} for n, event in enumerate(EVENTS))
    line = "learn e.jsonl --unwrap after --label y --summary -"
    assert cli(line).stderr.count("leave them out with --where @value.op=c,r") == 1
    advised = cli(f"{line} --where @value.op=c,r")
    assert (advised.lines[0]["events"], "updates" in advised.stderr) == (25, False)


def test_a_document_of_mongodb_is_read_with_its_types(learn):
    document = {
        "_id": {"$oid": "65ed"},
        "amount": {"$numberDecimal": "9.5"},
        "items": [{"count": {"$numberLong": "3"}}],
        "at": {"$date": 1710064800000},
    }
    plain = {"_id": "65ed", "amount": 9.5, "items": [{"count": 3}], "at": "2024-03-10T10:00:00Z"}
    assert opened({"op": "c", "after": json.dumps(document)}, "after") == (plain, False)
    write({"op": "c", "after": text} for text in [*map(json.dumps, EVENTS), "{broken", "[1]"])
    summary = learn("e.jsonl --unwrap after")
    assert (summary["labelled"], summary["rejected"]) == (len(EVENTS), 2)
