"""Two client libraries behind one interface. Neither is imported until it is used."""

from typing import Any

from stream_perceptron._errors import ConnectorError
from stream_perceptron._text import missing_extra
from stream_perceptron.connectors._kafka.settings import KafkaOptions

from .interface import Reader, Writer


def open_reader(servers: str, options: KafkaOptions) -> Reader:
    reader: Reader = _library(options).Consumer(servers, options)
    return reader


def open_writer(servers: str, options: KafkaOptions, batch_bytes: int = 2**18) -> Writer:
    writer: Writer = _library(options).Producer(servers, options, batch_bytes)
    return writer


def _library(options: KafkaOptions) -> Any:
    if options.client == "kafka-python":
        from . import kafka_python

        return kafka_python
    try:
        from . import librdkafka
    except ModuleNotFoundError:
        raise ConnectorError(missing_extra("librdkafka", "librdkafka", "confluent-kafka")) from None
    return librdkafka
