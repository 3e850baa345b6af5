"""Records of a real Schema Registry: their values, their limits, and a registry that fails."""

import base64
import datetime
import json
import random
import uuid
from decimal import Decimal

import pytest
from confluent_kafka.serialization import MessageField

from stream_perceptron import BadEvent, ConnectorError
from stream_perceptron._events.fields import Fields
from stream_perceptron.connectors._batch import Records
from stream_perceptron.connectors._formats.keys import KeyFields
from stream_perceptron.connectors._formats.registry import Registry, is_framed, with_header_ids
from stream_perceptron.connectors._formats.registry import registry as _registry
from tests.support.programs import skip_if_missing
from tests.support.registry import Gateway, MockRegistry, SchemaRegistry
from tests.support.registry_writers import (
    avro_record,
    avro_writer,
    json_writer,
    message_class,
    protobuf_writer,
    reference,
    register,
)

NOON = datetime.datetime(2026, 3, 1, 12, 0, 0, 250_000, datetime.UTC)
HUGE = b"\xfe\xff\xff\xff\xff\xff\xff\xff\x0f"  # 2**59 - 1, as Avro writes a count


@pytest.fixture(scope="module")
def registry(tmp_path_factory):
    with skip_if_missing(), SchemaRegistry(tmp_path_factory.mktemp("registry")) as registry:
        yield registry


@pytest.fixture(scope="module")
def decode(registry):
    ours = Registry(registry.url, {"timeout": 60})

    def decode(record):
        assert ours.fetch_schemas([record])
        return ours.decode(record)

    return decode


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(_registry, "RETRY_AFTER", 0)


def logical(kind, name, /, **more):
    return {"type": kind, "logicalType": name, **more}


def array(items):
    return {"type": "array", "items": items}


def test_avro_values_are_those_that_json_would_have(registry, decode):
    card = avro_record("Card", brand="string")
    cases = {
        "absent": (["null", "double"], None, None),
        "either": (["null", "string", "long"], 7, 7),
        "card": (["null", card], {"brand": "visa"}, {"brand": "visa"}),
        "cards": (array(["null", "Card"]), [{"brand": "a"}, None], [{"brand": "a"}, None]),
        "kind": ({"type": "enum", "name": "Kind", "symbols": ["WEB", "POS"]}, "POS", "POS"),
        "counts": ({"type": "map", "values": "int"}, {"a": 1}, {"a": 1}),
        "amount": (logical("bytes", "decimal", precision=9, scale=2), Decimal("-12.34"), -12.34),
        "fee": (
            logical("fixed", "decimal", name="Fee", size=8, precision=9, scale=3),
            *(Decimal("0.105"), 0.105),
        ),
        "other_fee": ("Fee", Decimal("2.5"), 2.5),
        "account": (logical("bytes", "decimal", precision=30), Decimal(10**25 + 1), 10**25 + 1),
        "at": (logical("long", "timestamp-millis"), NOON, "2026-03-01T12:00:00.250000Z"),
        "exactly": (logical("long", "timestamp-micros"), NOON, "2026-03-01T12:00:00.250000Z"),
        "day": (logical("int", "date"), NOON.date(), "2026-03-01"),
        "hour": (logical("int", "time-millis"), datetime.time(9, 30), "09:30:00"),
        "token": (logical("string", "uuid"), uuid.UUID(int=1), str(uuid.UUID(int=1))),
        "raw": ("bytes", b"\xff", "/w=="),
        "any_size": (logical("bytes", "big-decimal"), b"\4\xfb\x2e\4", -12.34),
        "infinity": (logical("long", "timestamp-micros"), 9223372036825200000, None),
        "last_day": (logical("int", "date"), 2**31 - 1, None),
        "changed": (
            {"type": "long", "connect.name": "io.debezium.time.MicroTimestamp"},
            *(1710064800000000, "2024-03-10T10:00:00"),
        ),
    }
    schema = avro_record("shop.Payment", **{name: case[0] for name, case in cases.items()})
    record = avro_writer(registry, schema)({name: case[1] for name, case in cases.items()})
    assert list(decode(record).items()) == [(name, case[2]) for name, case in cases.items()]


def test_avro_references_are_followed(registry, decode):
    place = reference(registry, "geo.Place", json.dumps(avro_record("geo.Place", city="string")))
    text = json.dumps(avro_record("shop.Buyer", home="geo.Place"))
    buyer = reference(registry, "shop.Buyer", text, references=[place])
    schema = avro_record("shop.Order", buyer="Buyer", to="geo.Place")
    order = {"buyer": {"home": {"city": "Oslo"}}, "to": {"city": "Lima"}}
    assert decode(avro_writer(registry, schema, references=[place, buyer])(order)) == order


def test_a_union_of_references_gives_each_of_its_types(registry, decode):
    kinds = {"shop.Paid": {"amount": "int"}, "shop.Sent": {"to": "string"}}
    parts = [reference(registry, n, json.dumps(avro_record(n, **f))) for n, f in kinds.items()]
    prefix, _ = register(registry, json.dumps(list(kinds)), references=parts)
    assert [decode(prefix + b"\0\6"), decode(prefix + b"\2\2x")] == [{"amount": 3}, {"to": "x"}]


def test_an_old_model_keeps_its_reading_of_types_that_were_not_known(registry):
    at = {"type": "long", "connect.name": "io.debezium.time.Timestamp"}
    schema = avro_record("Old", at=at, n=logical("bytes", "big-decimal"))
    record = register(registry, json.dumps(schema))[0] + b"\2\6\2\1\0"
    ours = Registry(registry.url, {"timeout": 60}).for_subject("other-value", old_reading=True)
    assert ours.fetch_schemas([record])
    assert ours.decode(record) == {"at": 1, "n": "AgEA"}


def test_a_tree_is_read_and_an_endless_one_is_refused(registry, decode):
    prefix, _ = register(registry, json.dumps(avro_record("Link", next=["null", "Link"])))
    assert decode(prefix + b"\2\2\0") == {"next": {"next": {"next": None}}}
    with pytest.raises(BadEvent, match="nests too deep") as refusal:
        decode(prefix + b"\2" * 1_000_000 + b"\0")
    assert refusal.value.reason == "limit"


@pytest.mark.parametrize(
    ("kind", "cause"),
    [
        (array("null"), "over 100,000 nested values"),
        (array(avro_record("Empty")), "over 100,000 nested values"),
        (array({"type": "fixed", "name": "None", "size": 0}), "over 100,000 nested values"),
        (array("double"), "does not fit schema"),
        (array("boolean"), "does not fit schema"),
        ({"type": "map", "values": "null"}, "does not fit schema"),
        ("string", "does not fit schema"),
        ("bytes", "does not fit schema"),
    ],
    ids=str,
)
def test_a_small_avro_record_that_declares_a_huge_value_is_refused(registry, decode, kind, cause):
    prefix, _ = register(registry, json.dumps(avro_record("Small", value=kind)))
    with pytest.raises(BadEvent, match=cause):
        decode(prefix + HUGE)


def test_an_avro_schema_that_expands_without_bytes_is_refused(registry, decode):
    schema = avro_record("Level0", a="null")
    for level in range(1, 20):
        schema = avro_record(f"Level{level}", a=schema, b=f"Level{level - 1}")
    prefix, _ = register(registry, json.dumps(schema))
    with pytest.raises(BadEvent, match="expands to over 100,000 values"):
        decode(prefix)


PLACE = 'syntax = "proto3"; package geo; message Place { string city = 1; }'
PAYMENT = """
syntax = "proto3";
package shop;
import "google/protobuf/timestamp.proto";
import "google/protobuf/wrappers.proto";
import "place.proto";
message Unused { int32 a = 1; }
message Outer {
  message Payment {
    enum Kind { WEB = 0; POS = 1; }
    double amount = 1;
    int64 user_id = 2;
    bool is_fraud = 3;
    Kind kind = 4;
    optional int32 age = 5;
    oneof method { string card = 6; string iban = 7; }
    map<string, int32> counts = 8;
    repeated geo.Place places = 9;
    google.protobuf.Timestamp at = 10;
    google.protobuf.DoubleValue score = 11;
    bytes raw = 12;
  }
}
"""
ZEROS = {"amount": 0.0, "user_id": 0, "is_fraud": False, "kind": "WEB"}
EMPTY = {"counts": {}, "places": [], "raw": ""}
FULL = {
    **{"amount": 2.5, "user_id": 2**60, "is_fraud": True, "kind": "POS", "age": 0, "iban": "NO1"},
    **{"counts": {"a": 1, "b": 0}, "places": [{"city": "Oslo"}]},
}


@pytest.fixture(scope="module")
def payment():
    return message_class("shop.Outer.Payment", {"place.proto": PLACE, "payment.proto": PAYMENT})


def test_protobuf_values_are_those_that_json_would_have(registry, decode, payment):
    write = protobuf_writer(registry)
    assert decode(write(payment())) == ZEROS | EMPTY
    full = payment(**FULL, at=NOON, score={"value": 0.0}, raw=b"\xff")
    rest = {"at": "2026-03-01T12:00:00.250000Z", "score": 0.0, "raw": "/w=="}
    assert decode(write(full)) == FULL | rest


def test_a_protobuf_schema_that_was_registered_as_source_is_compiled(registry, decode, payment):
    place = reference(registry, "place.proto", PLACE, "PROTOBUF")
    prefix, _ = register(registry, PAYMENT, "PROTOBUF", [place])
    second_then_first = b"\4\2\0"
    record = prefix + second_then_first + payment(**FULL).SerializeToString()
    assert decode(record) == FULL | {"raw": ""}
    assert decode(prefix + b"\0") == {"a": 0}


AFTER_A_MAP = """syntax = "proto3"; message Outer { map<string, int32> counts = 1;
message First { int32 a = 1; } message Second { int32 b = 1; } message Third { string c = 2; } }"""


def test_message_indexes_after_a_map_are_counted_as_their_writer_does(registry, decode):
    second = message_class("Outer.Second", {"outer.proto": AFTER_A_MAP})
    assert decode(protobuf_writer(registry)(second(b=5))) == {"b": 5}
    as_java_registers_it, _ = register(registry, AFTER_A_MAP, "PROTOBUF")
    nested = lambda index, body: decode(as_java_registers_it + bytes([4, 0, 2 * index]) + body)  # noqa: E731
    assert [nested(0, b"\x08\5"), nested(1, b"\x08\5")] == [{"a": 5}, {"b": 5}]
    # Python's writer, where the registry has turned its descriptor into source.
    assert [nested(2, b"\x08\5"), nested(3, b"\x12\1x")] == [{"b": 5}, {"c": "x"}]


def test_times_of_googles_types_are_times():
    source = """syntax = "proto3"; import "google/type/timeofday.proto";
    import "google/type/datetime.proto";
    message Shop { google.type.TimeOfDay opens = 1; google.type.DateTime since = 2; }"""
    with MockRegistry({"schemas/ids/1": protobuf(source)}) as mock:
        record = b"\0\0\0\0\1\0" + b"\n\4\x08\x09\x10\x1e" + b"\x12\7\x08\xea\x0f\x10\3\x18\1"
        assert read(mock, record) == {"opens": "09:30:00", "since": "2026-03-01T00:00:00"}


def protobuf(source):
    return {"schemaType": "PROTOBUF", "schema": source}


def read(mock, record, subject="t-value"):
    ours = Registry(mock.url, {}).for_subject(subject)
    assert ours.fetch_schemas([record])
    return ours.decode(record)


SPELLED_OUT_MAP = """syntax = "proto3"; message Cart { repeated .Cart.CountsEntry counts = 1;
message CountsEntry { option map_entry = true; string key = 1; int32 value = 2; } }"""


def test_a_map_as_older_registries_spell_it_is_a_map():
    with MockRegistry({"schemas/ids/1": protobuf(SPELLED_OUT_MAP)}) as mock:
        assert read(mock, b"\0\0\0\0\1\0\n\5\n\1a\x10\2") == {"counts": {"a": 2}}


def test_protobuf_source_without_a_temporary_folder_names_the_variable(monkeypatch, tmp_path):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "absent"))
    with (
        MockRegistry({"schemas/ids/1": protobuf(SPELLED_OUT_MAP)}) as mock,
        pytest.raises(ConnectorError, match="set TMPDIR"),
    ):
        read(mock, b"\0\0\0\0\1\0")


def test_an_id_and_its_references_are_looked_up_in_the_context_of_the_topic():
    def avro(name, references=(), **fields):
        return {"schema": json.dumps(avro_record(name, **fields)), "references": list(references)}

    part = {"name": "Part", "subject": "part", "version": 1}
    answers = {
        "schemas/ids/1": avro("Default", default="int"),
        "schemas/ids/1?subject=linked-value": avro("Linked", [part], part="Part"),
        "schemas/ids/1/versions?subject=linked-value": [
            {"subject": ":.east:linked-value", "version": 1}
        ],
        "subjects/part/versions/1": avro("Part", default="int"),
        "subjects/:.east:part/versions/1": avro("Part", east="int"),
    }
    with MockRegistry(answers) as mock:
        assert read(mock, b"\0\0\0\0\1\2", "linked-value") == {"part": {"east": 1}}
        assert read(mock, b"\0\0\0\0\1\2", "named-otherwise-value") == {"default": 1}


def test_a_schema_id_in_a_header_is_read():
    guid = uuid.UUID(int=7)
    answers = {f"schemas/guids/{guid}": {"schema": json.dumps(avro_record("One", a="int"))}}
    headers = [[("trace", b"1"), ("__value_schema_id", b"\1" + guid.bytes)], []]
    records = Records(stream="", values=[b"\2", b"{}"], headers=headers, id=int, place=str)
    framed, plain = with_header_ids(records).values
    with MockRegistry(answers) as mock:
        assert (read(mock, framed), plain) == ({"a": 1}, b"{}")


def test_a_record_of_aws_glue_is_refused_by_name():
    record = b"\3\0" + uuid.UUID(int=7).bytes + b"\2"
    assert is_framed(record)
    with MockRegistry({}) as mock, pytest.raises(BadEvent, match="AWS Glue's registry"):
        read(mock, record)


def test_a_protobuf_record_beyond_the_limits_is_refused(registry, decode, payment):
    write = protobuf_writer(registry)
    with pytest.raises(BadEvent, match="over 100,000 nested values"):
        decode(write(payment(places=[{}] * 60_000)))
    with pytest.raises(BadEvent, match="larger than 1 MiB"):
        decode(write(payment(raw=bytes(2**20))))


def test_a_damaged_record_is_a_value_or_a_bad_event(registry, decode, payment):
    schema = avro_record(
        "Mixed", a=array(["null", "string"]), at=logical("long", "timestamp-millis")
    )
    records = [
        avro_writer(registry, schema)({"a": ["x", None], "at": NOON}),
        protobuf_writer(registry)(payment(**FULL, at=NOON)),
        json_writer(registry, {"title": "Any", "type": "object"})({"a": [1, 2.5]}),
    ]
    rng, refused = random.Random(0), 0
    for record in records * 1000:
        damaged = bytearray(record[: rng.randrange(6, len(record) + 10)])
        damaged[rng.randrange(5, len(damaged))] = rng.randrange(256)
        try:
            json.dumps(decode(bytes(damaged)))
        except BadEvent:
            refused += 1
    assert 1000 < refused < 3000


def test_a_structured_key_gives_its_fields_and_itself(registry):
    ours = Registry(registry.url, {"timeout": 60})
    one, two = avro_record("Key", id="long"), avro_record("Key", shop="string", id="long")
    keys = [
        avro_writer(registry, schema, field=MessageField.KEY)(value)
        for schema, value in (
            (one, {"id": 7}),
            (two, {"shop": "a", "id": 8}),
            ({"type": "string"}, "p9"),
        )
    ]
    assert ours.fetch_schemas(keys)
    records = Records(stream="", values=keys, keys=keys, id=int, place=str)
    fields = KeyFields(Fields(id="@key", time="@key.id"), ours)
    assert [fields.read(records, index) for index in range(3)] == [
        {"@key": 7, "@key.id": 7},
        {"@key": '{"id":8,"shop":"a"}', "@key.id": 8},
        {"@key": "p9"},
    ]


@pytest.mark.parametrize("schema_id", [10**6, -1])
def test_an_unknown_id_is_a_bad_event(decode, schema_id):
    with pytest.raises(BadEvent, match=f"schema {schema_id}: the registry does not know this id"):
        decode(b"\0" + schema_id.to_bytes(4, signed=True) + b"\2")


def test_an_unknown_id_is_asked_for_again(registry, monkeypatch):
    prefix, _ = register(registry, json.dumps(avro_record("Before", a="int")))
    early = (int.from_bytes(prefix) + 1).to_bytes(5) + b"\2"
    ours = Registry(registry.url, {"timeout": 60})
    assert ours.fetch_schemas([early])
    register(registry, json.dumps(avro_record("After", b="int")))
    assert ours.fetch_schemas([early])
    with pytest.raises(BadEvent, match="does not know this id"):
        ours.decode(early)
    monkeypatch.setattr(_registry, "ASK_AGAIN_AFTER", 0)
    assert ours.fetch_schemas([early])
    assert ours.decode(early) == {"b": 1}


@pytest.mark.parametrize("failure", [0, 404, 429, 500, 503, 200])
def test_a_failing_registry_is_waited_for(registry, impatient, caplog, failure):
    record = avro_writer(registry, avro_record("One", a="int"))({"a": 1})
    with Gateway(registry) as gateway:
        ours = Registry(gateway.url, {})
        gateway.failure = failure
        assert not ours.fetch_schemas([record])
        assert not ours.fetch_schemas([record])
        gateway.failure = None
        assert ours.fetch_schemas([record])
        gateway.failure = failure
        assert ours.fetch_schemas([record])
    assert ours.decode(record) == {"a": 1}
    assert caplog.text.count("waiting for the Schema Registry") == 1


def test_a_url_without_the_path_of_the_api_rejects_nothing(registry, caplog):
    record = avro_writer(registry, avro_record("One", a="int"))({"a": 1})
    assert not Registry(f"http://127.0.0.1:{registry.port}", {}).fetch_schemas([record])
    assert "the whole URL" in caplog.text


@pytest.mark.parametrize(
    ("header", "name"),
    [
        (f"Basic {base64.b64encode(b'me:secret').decode()}", "basic.auth.user.info"),
        ("Bearer me:secret", "bearer.auth.token"),
    ],
)
def test_credentials_are_sent_and_wrong_ones_are_named_and_never_shown(registry, header, name):
    record = avro_writer(registry, avro_record("One", a="int"))({"a": 1})
    with Gateway(registry, header) as gateway:
        stock = {"url": gateway.url, "basic.auth.credentials.source": "USER_INFO"}
        assert Registry(None, stock | {name: "me:secret"}).fetch_schemas([record])
        with pytest.raises(ConnectorError, match="refuses the credentials") as refusal:
            Registry(None, stock | {name: "me:wrong"}).fetch_schemas([record])
    assert "wrong" not in str(refusal.value)


def test_credentials_in_the_url_are_refused_unprinted():
    with pytest.raises(ValueError, match="takes no credentials") as refusal:
        Registry("http://me:secret@127.0.0.1:1", {})
    assert "secret" not in str(refusal.value)


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setattr(_registry, "MODULES", ("absent.package",))
    with pytest.raises(ConnectorError, match=r"\.\[registry\]"):
        Registry("http://127.0.0.1:1", {})
