"""Makes sources and sinks from what users call them."""

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import PurePath
from typing import Any, Literal

from ._formats import Format, libsvm
from ._formats.delimited import Delimited
from ._formats.jsonl import JsonLines
from ._kafka.settings import KafkaOptions, is_kafka
from ._sinks.file import FileSink, Sink
from ._sources.files import FileSource
from ._sources.source import Fields, Plan, Source

FORMATS = ("jsonl", "csv", "libsvm")
EXTENSIONS = {
    **dict.fromkeys((".csv", ".tsv", ".tab", ".data"), "csv"),
    **dict.fromkeys((".libsvm", ".svm", ".svmlight"), "libsvm"),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), "jsonl"),
}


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
    format: Literal["jsonl", "csv", "libsvm"] | None = None,
    columns: Sequence[str] | None = None,
    decimal_comma: bool = False,
    until_end: bool = False,
    start: Literal["earliest", "latest"] = "earliest",
    accept_gaps: bool = False,
    kafka_client: Literal["kafka-python", "librdkafka"] = "kafka-python",
    kafka_config: Mapping[str, Any] | None = None,
) -> Source:
    """A source for `feed`: "-" for stdin, a path, or "kafka://HOST:PORT/TOPIC[,TOPIC…]".

    Parameters
    ----------
    label, id, weight, time
        The fields that hold these, and so are not features.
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

    """
    path = os.fspath(location)
    chosen = format or ("csv" if columns is not None else format_of(path)) or "jsonl"
    if chosen not in FORMATS:
        raise ValueError(f"the format is one of {', '.join(FORMATS)}, not {format!r}")
    if chosen != "csv" and (columns is not None or decimal_comma):
        raise ValueError("--columns and --decimal-comma apply only to CSV")
    if columns is not None:
        listed = columns.split(",") if isinstance(columns, str) else columns
        columns = [name.strip() for name in listed]
    named = [name for name in (label, id, weight, time) if name is not None]
    if len(set(named)) < len(named):
        raise ValueError("the label, id, weight and time must be different fields")
    fields = Fields(label or (libsvm.LABEL if chosen == "libsvm" else None), id, weight, time)
    options = KafkaOptions(kafka_client, dict(kafka_config or {}))

    def new_format(plan: Plan) -> Format:
        if chosen == "csv":
            return Delimited(source.name, fields, plan, columns, decimal_comma)
        if chosen == "libsvm":
            return libsvm.Libsvm(source.name, fields)
        return JsonLines(source.name, fields)

    source: Source
    if is_kafka(path):
        if chosen != "jsonl":
            raise ValueError("records from Kafka are JSON")
        from ._kafka.source import KafkaSource

        source = KafkaSource(path, fields, options, until_end, start, accept_gaps)
    else:
        source = FileSource(path, fields, new_format)
    source.kafka = options
    source.layout = {"format": chosen, "columns": columns, "decimal_comma": decimal_comma}
    return source


def open_sink(
    location: str | os.PathLike[str],
    append: bool,
    kafka: KafkaOptions,
    keep_waiting: Callable[[], bool],
) -> Sink:
    path = os.fspath(location)
    if is_kafka(path):
        from ._kafka.sink import KafkaSink

        return KafkaSink(path, kafka, keep_waiting)
    return FileSink(path, append)
