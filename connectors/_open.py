"""`open_source`: a source and its format, from what users call them."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any, Literal

from stream_perceptron._events.fields import Fields
from stream_perceptron._events.transform import Function, Transform, name_of
from stream_perceptron._state.input import InputSettings
from stream_perceptron._text import option

from ._batch import Decoder
from ._formats import libsvm
from ._formats.decoder import Decode, Decoding, FormatDecoder
from ._formats.delimited import Delimited
from ._formats.format import Format
from ._formats.jsonl import JsonLines
from ._formats.registry import Registry
from ._kafka.settings import KafkaOptions, is_kafka
from ._sources.files import FileSource
from ._sources.source import Plan, Source

FORMATS = ("jsonl", "csv", "libsvm")
EXTENSIONS = {
    **dict.fromkeys((".csv", ".tsv", ".tab", ".data"), "csv"),
    **dict.fromkeys((".libsvm", ".svm", ".svmlight"), "libsvm"),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), "jsonl"),
}


@dataclass(frozen=True)
class Input:
    """What `open_source` gives, for `feed` and `LateLabels`. Nothing in it is public."""

    source: Source
    settings: InputSettings
    kafka: KafkaOptions  # also for the sinks
    transform: Transform | None = None


def format_of(location: str) -> str | None:
    """The format that a file's extension names."""
    if is_kafka(location):
        return "jsonl"
    return EXTENSIONS.get(PurePath(location.lower().removesuffix(".gz")).suffix)


def open_source(
    location: str | os.PathLike[str] = "-",
    *,
    label: str | None = None,
    id: str | None = None,
    weight: str | None = None,
    time: str | None = None,
    unwrap: str | None = None,
    transform: Function | str | None = None,
    decode: Decode | None = None,
    schema_registry: str | None = None,
    format: Literal["jsonl", "csv", "libsvm"] | None = None,
    columns: Sequence[str] | None = None,
    decimal_comma: bool = False,
    until_end: bool = False,
    start: Literal["earliest", "latest"] = "earliest",
    accept_gaps: bool = False,
    kafka_client: Literal["kafka-python", "librdkafka"] = "kafka-python",
    kafka_config: Mapping[str, Any] | None = None,
) -> Input:
    r"""A source for `feed`: "-" for stdin, a path, or "kafka://HOST:PORT/TOPIC[,TOPIC…]".

    Parameters
    ----------
    label, id, weight, time
        The fields that hold these, and so are not features. Each is a name, a path such as
        "outcome.fraud", or "@key", "@key.id", "@header.NAME" or "@value.id".
    unwrap
        The path of the event within a record, such as "payload.after". A null there is skipped.
    transform
        A function from an event's features to features, or to None to skip it; or its name, as
        "MODULE:FUNCTION". A state that was made with one needs the same one again.
    decode
        A function from a record's bytes to a dict, in place of a format.
    schema_registry
        For Kafka: the URL from which Avro, Protobuf and JSON Schema records get their schemas.
    format
        By default it follows the file's extension, and is otherwise JSON lines.
    columns, decimal_comma
        For CSV: names for a file with no header, and whether 1.234,5 is a number.
    until_end
        For Kafka: stop at the end offsets taken at the start.
    start
        For Kafka: where a topic is first read from.
    accept_gaps
        For Kafka: go on, and count them, when offsets have expired or a topic was recreated.
    kafka_client, kafka_config
        The client library, and its settings, such as those for TLS and SASL.

    Examples
    --------
    >>> from pathlib import Path
    >>> from stream_perceptron import Perceptron
    >>> from stream_perceptron.connectors import feed
    >>> _ = Path("orders.csv").write_text("amount,y\n3.5,ok\n900,fraud\n")
    >>> feed(Perceptron(), open_source("orders.csv", label="y")).classes
    ['ok', 'fraud']

    """
    path = os.fspath(location)
    chosen = format or ("csv" if columns is not None else format_of(path)) or "jsonl"
    if chosen not in FORMATS:
        raise ValueError(f"the format is one of {', '.join(FORMATS)}, not {format!r}")
    if chosen != "csv" and (columns is not None or decimal_comma):
        raise ValueError(f"{option('columns')} and {option('decimal_comma')} apply only to CSV")
    if columns is not None:
        listed = columns.split(",") if isinstance(columns, str) else columns
        columns = [name.strip() for name in listed]
    named = [name for name in (label, id, weight, time) if name is not None]
    if len(set(named)) < len(named):
        raise ValueError("the label, id, weight and time must be different fields")
    fields = Fields(label or (libsvm.LABEL if chosen == "libsvm" else None), id, weight, time)
    options = KafkaOptions(kafka_client, dict(kafka_config or {}))
    if schema_registry is not None and not is_kafka(path):
        raise ValueError(f"{option('schema_registry')} applies only to Kafka")
    decoding = Decoding(
        fields,
        unwrap=(unwrap or "").removeprefix(".") or None,
        transform=None if transform is None else Transform.of(transform),
        decode=decode,
        registry=Registry(schema_registry, options.registry_settings()) if is_kafka(path) else None,
    )

    def new_format(plan: Plan) -> Format:
        if chosen == "csv":
            needs_label = plan.needs_label and fields.label is not None
            return Delimited(
                source.name, fields, needs_label, plan.verbatim, columns, decimal_comma
            )
        if chosen == "libsvm":
            return libsvm.Libsvm(source.name, label or libsvm.LABEL)
        return JsonLines(source.name, fields)

    def new_decoder(format: Format, plan: Plan) -> Decoder:
        return FormatDecoder(format, decoding, plan.needs_id, plan.needs_times)

    source: Source
    if is_kafka(path):
        if chosen != "jsonl":
            raise ValueError("records from Kafka are JSON")
        from ._kafka.source import KafkaSource

        source = KafkaSource(path, new_format, new_decoder, options, until_end, start, accept_gaps)
    else:
        source = FileSource(path, new_format, new_decoder)
    settings = InputSettings(
        source=source.name,
        **vars(fields),
        format=chosen,
        columns=None if columns is None else list(columns),
        decimal_comma=decimal_comma,
        unwrap=decoding.unwrap,
        schema_registry=schema_registry,
        transform=name_of(decoding.transform),
    )
    return Input(source, settings, options, decoding.transform)
