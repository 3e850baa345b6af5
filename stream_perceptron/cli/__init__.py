"""The command line. Only this package wires the model, the connectors and the monitor."""

import os

import click

from stream_perceptron._text import spelling_options_with

from ._check import check
from ._demo import demo
from ._export import export
from ._history import history, rollback
from ._inspect import inspect
from ._learn import learn
from ._log import in_format
from ._options.declaring import PREFIX, spelled
from ._plot import plot
from ._predict import predict, serve

__all__ = ["main"]


@click.group(
    commands=[check, learn, predict, serve, inspect, export, history, rollback, plot, demo],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="stream-perceptron")
@click.pass_context
def main(context: click.Context) -> None:
    """An online perceptron that learns from Kafka, HTTP, stdin or files.

    Every option can also be set by a variable: --max-mistakes is STREAM_PERCEPTRON_MAX_MISTAKES.
    """
    _occupy_closed_streams()
    context.with_resource(in_format(os.environ.get(f"{PREFIX}LOG_FORMAT")))
    context.with_resource(spelling_options_with(spelled))


def _occupy_closed_streams() -> None:
    """Else the next file opened would become stdin or stdout. Using one of these fails cleanly."""
    for number, mode in enumerate((os.O_WRONLY, os.O_RDONLY, os.O_WRONLY)):
        try:
            os.fstat(number)
        except OSError:
            os.open(os.devnull, mode)
