"""Options for Kafka."""

from pathlib import Path

import click

from stream_perceptron.connectors._kafka.properties import read_properties
from stream_perceptron.connectors._kafka.settings import CLIENTS, KafkaOptions

from .declaring import (
    Options,
    flag,
    option,
    pick,
    section,
)

kafka_config = option(
    "--kafka-config",
    "A properties file of client settings, such as TLS and SASL.",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
)
kafka_options = section(
    "Kafka",
    flag("--until-end", "Stop at the end that the topics have now."),
    option(
        "--start",
        "Where a topic is first read from. A TIME is written as in records. Default: earliest.",
        metavar="earliest|latest|TIME",
    ),
    flag("--accept-gaps", "Go on past expired or truncated offsets, or a recreated topic."),
    option("--kafka-client", "Default: kafka-python.", type=click.Choice(CLIENTS)),
    kafka_config,
)
group_options = section(
    "Kafka",
    option("--group", "Be one worker of this Kafka group.", metavar="NAME"),
    option("--start-from", "The state file that a new group starts from.", metavar="FILE"),
)


def kafka_from(options: Options) -> KafkaOptions:
    config = read_properties(options["kafka_config"]) if "kafka_config" in options else {}
    return KafkaOptions(options.get("kafka_client", "kafka-python"), config)


def kafka_arguments(options: Options) -> Options:
    """For `open_source`."""
    arguments = pick(options, "until_end", "start", "accept_gaps", "kafka_client")
    return arguments | {"kafka_config": kafka_from(options).given}
