"""`open_source`: a source and its format, from what users call them."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, Literal

from stream_perceptron._events.fields import Fields, checked_where
from stream_perceptron._events.transform import Function, Transform, name_of
from stream_perceptron._state.input import FormatName, InputSettings
from stream_perceptron._text import option

from ._batch import Decoder
from ._formats import libsvm
from ._formats.choice import Reading, check_for_topics, topic_format
from ._formats.decoder import Decode, Decoding, FormatDecoder
from ._formats.format import Format
from ._formats.registry import Registry
from ._inbox.source import Inbox
from ._kafka.settings import KafkaOptions, is_kafka
from ._sources import listing
from ._sources.files import open_files
from ._sources.source import Plan, Source

Location = str | os.PathLike[str]


class _Default(str):
    """A default that can be told from the same word given by the caller."""


_START_NOT_GIVEN = _Default("earliest")


@dataclass(frozen=True)
class Input:
    """What `open_source` gives, for `feed` and `LateLabels`. Nothing in it is public."""

    source: Source
    settings: InputSettings
    kafka: KafkaOptions  # also for the sinks
    transform: Transform | None = None
    own_files: tuple[str, ...] = ()  # what the caller writes, besides what `feed` does


def format_of(location: str | Sequence[str]) -> str | None:
    """The format that the extension of a file names, or those of several files."""
    locations = _as_list(location)
    return "jsonl" if any(map(is_kafka, locations)) else listing.format_of(locations)


def _as_list(location: Location | Iterable[Location]) -> list[str]:
    several = [location] if isinstance(location, str | os.PathLike) else location
    return [os.fspath(one) for one in several]


def open_source(
    location: Location | Iterable[Location] = "-",
    *,
    label: str | None = None,
    id: str | None = None,
    weight: str | None = None,
    time: str | None = None,
    compare: str | None = None,
    where: str | Sequence[str] | Mapping[str, Any] | None = None,
    unwrap: str | None = None,
    transform: Function | str | None = None,
    decode: Decode | None = None,
    schema_registry: str | None = None,
    format: FormatName | None = None,
    columns: Sequence[str] | None = None,
    decimal_comma: bool = False,
    delimiter: str | None = None,
    encoding: str | None = None,
    until_end: bool = False,
    start: str | float | datetime = _START_NOT_GIVEN,
    accept_gaps: bool = False,
    kafka_client: Literal["kafka-python", "librdkafka"] = "kafka-python",
    kafka_config: Mapping[str, Any] | None = None,
) -> Input:
    r"""A source for `feed`: "-" for stdin, a path, or "kafka://HOST:PORT/TOPIC[,TOPIC…]".

    A path may be a folder or a glob, and several may be given in a list. Their files are read in
    name order. "inbox:" is what is posted to the `/events` and `/labels` of `feed`'s monitor. It
    needs a state, and its fields are by default "label" and "id".

    Parameters
    ----------
    label, id, weight, time
        The fields that hold these, and so are not features. Each is a name, a path such as
        "outcome.fraud", or "@key", "@key.id", "@header.NAME" or "@value.id".
    compare
        The field that holds another model's label, or its probability of the positive class. That
        model is scored beside this one, and the field is no feature.
    where
        Only records that meet these conditions are events, and the rest are skipped. Each is
        "FIELD=A,B"; or give a dict from a field to its wanted values.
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
    columns, decimal_comma, delimiter
        For CSV: names for a file with no header, whether 1.234,5 is a number, and the character
        between cells, or "space" for any run of spaces and tabs.
    encoding
        That of the text in files and pipes, such as "cp1252". By default it is UTF-8.
    until_end
        For Kafka: stop at the end offsets taken at the start.
    start
        For Kafka: where a topic is first read from: "earliest", the default; "latest"; or a time.
    accept_gaps
        Go on, and count them, when Kafka's offsets have expired, a topic was recreated, or the
        inbox's log lacks records.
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
    paths = _as_list(location)
    topics = paths[0] if len(paths) == 1 and is_kafka(paths[0]) else None
    reading = Reading.checked(format, columns, decimal_comma, encoding, delimiter)
    is_inbox = paths == [Inbox.name]
    if is_inbox:
        label, id = label or "label", id or "id"
    if not label and (reading.format or format_of(paths)) == "libsvm":
        label = libsvm.LABEL
    named = [name for name in (label, id, weight, time, compare) if name is not None]
    if len(set(named)) < len(named):
        raise ValueError("the label, id, weight and time must be different fields, as must compare")
    fields = Fields(label or None, id, weight, time, compare)
    options = KafkaOptions(kafka_client, dict(kafka_config or {}))
    if schema_registry is not None and topics is None:
        raise ValueError(f"{option('schema_registry')} applies only to Kafka")
    decoding = Decoding(
        fields,
        unwrap=(unwrap or "").removeprefix(".") or None,
        transform=None if transform is None else Transform.of(transform),
        decode=decode,
        where=checked_where(where),
        registry=Registry(schema_registry, options.registry_settings()) if topics else None,
    )

    def new_format(plan: Plan) -> Format:
        return topic_format(reading, source.name, plan.expected(fields))

    def new_decoder(format: Format, plan: Plan) -> Decoder:
        planned = replace(
            decoding,
            needs_id=plan.needs_id,
            needs_time=plan.needs_times,
            patterns=plan.patterns,
            entities=plan.entities,
            topic=plan.topic,
            is_legacy=plan.is_legacy,
        )
        return FormatDecoder(format, planned)

    source: Source
    if topics is not None:
        from ._kafka.source import KafkaSource

        check_for_topics(reading)
        given_start = None if start is _START_NOT_GIVEN else start
        source = KafkaSource(
            topics, new_format, new_decoder, options, until_end, given_start, accept_gaps
        )
        chosen: str | None = reading.format or "jsonl"
    elif is_inbox:
        if reading not in (Reading(), Reading("jsonl")):
            raise ValueError("the inbox takes JSON, so the options for other formats do not apply")
        source, chosen = Inbox(decoding, new_decoder, accept_gaps), "jsonl"
    else:
        files = open_files(paths, reading, fields, new_decoder)
        source, chosen = files, files.format
    settings = InputSettings(
        source=source.name,
        **vars(fields),
        format=chosen,
        columns=reading.columns,
        decimal_comma=decimal_comma,
        encoding=reading.encoding,
        delimiter=reading.delimiter,
        where=decoding.where,
        unwrap=decoding.unwrap,
        schema_registry=schema_registry,
        transform=name_of(decoding.transform),
    )
    return Input(source, settings, options, decoding.transform)
