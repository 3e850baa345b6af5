"""Options that several commands share, and how all options are declared."""

import math
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from stream_perceptron.connectors._kafka.settings import CLIENTS, KafkaOptions, read_properties
from stream_perceptron.connectors._open import FORMATS

Decorator = Callable[[Callable[..., None]], Callable[..., None]]
Options = dict[str, Any]  # by name, and only those that were given

UNITS = {"ms": 0.001, "": 1, "s": 1, "m": 60, "h": 3600, "d": 86400}


class Duration(click.ParamType):  # type: ignore[type-arg]
    name = "duration"

    def convert(self, value: Any, param: Any, ctx: Any) -> float:
        found = re.fullmatch(r"(\d*\.?\d+) ?(ms|s|m|h|d|)", str(value).strip())
        if not found or not 0 < float(found[1]) < math.inf:
            self.fail(f"{value!r} is not a time such as 30s, 10m, 2h or 1d", param, ctx)
        return float(found[1]) * UNITS[found[2]]


class Names(click.ParamType):  # type: ignore[type-arg]
    """A list with commas. A variable is not split at spaces, which names may have."""

    name = "names"
    envvar_list_splitter = ","

    def convert(self, value: Any, param: Any, ctx: Any) -> list[str]:
        return [name.strip() for name in value.split(",")]


def option(flag: str, help: str, **settings: Any) -> Decorator:
    """Has no default, so that what was left out can be taken from a saved state."""
    variable = "STREAM_PERCEPTRON_" + flag.split("/")[0][2:].upper().replace("-", "_")
    if not settings.get("multiple") and not settings.get("required"):
        settings["default"] = None
    return click.option(flag, help=help, envvar=variable, **settings)


def flag(name: str, help: str) -> Decorator:
    return option(name, help, is_flag=True)


def together(*decorators: Decorator) -> Decorator:
    def apply(command: Callable[..., None]) -> Callable[..., None]:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


def given(options: Options) -> Options:
    return {name: value for name, value in options.items() if value is not None and value != ()}


def pick(options: Options, *names: str) -> Options:
    return {name: options[name] for name in names if name in options}


def kafka_from(options: Options) -> KafkaOptions:
    config = read_properties(options["kafka_config"]) if "kafka_config" in options else {}
    return KafkaOptions(options.get("kafka_client", "kafka-python"), config)


source_argument: Decorator = click.argument(
    "source", default="-", envvar="STREAM_PERCEPTRON_SOURCE"
)
saved_state = option(
    "--state", "A state file, or kafka://HOST:PORT/STATE_TOPIC.", metavar="STATE", required=True
)
kafka_config = option(
    "--kafka-config",
    "A file of NAME=VALUE client settings, such as TLS and SASL.",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
)
file_options = together(
    option("--format", "Default: by extension, else jsonl.", type=click.Choice(FORMATS)),
    option("--columns", "The columns of a CSV file with no header.", type=Names(), metavar="A,B,…"),
    option("--decimal-comma/--no-decimal-comma", "Whether CSV numbers are written as 1.234,5."),
)
source_options = together(
    file_options,
    flag("--strict", "Stop at a bad record instead of skipping it."),
    flag("--until-end", "Stop at the end that the topics have now."),
    option(
        "--start",
        "Where a topic is first read from. Default: earliest.",
        type=click.Choice(["earliest", "latest"]),
    ),
    flag("--accept-gaps", "Go on past expired offsets or a recreated topic."),
    option("--kafka-client", "Default: kafka-python.", type=click.Choice(CLIENTS)),
    kafka_config,
)
listen_options = together(
    option("--listen", "Serve /metrics, /healthz, /readyz and /predict.", metavar="[HOST:]PORT"),
    option(
        "--window",
        "How many labelled events count as recent. Default: 1000.",
        type=click.IntRange(1, 1_000_000),
        metavar="N",
    ),
)
output_options = together(
    option("--predictions", "Where to write predictions.", metavar="SINK"),
    option("--dead-letters", "Where to write rejected records.", metavar="SINK"),
    option("--summary", "Where to write the summary as JSON.", metavar="FILE|-"),
    listen_options,
    flag("--quiet", "Show only warnings and errors."),
)
