"""What surrounds the loop in a command: errors, signals, the server, progress and the summary."""

import contextlib
import gc
import os
import signal
import sys
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from stream_perceptron._errors import BadEvent, ConnectorError, StateError
from stream_perceptron._monitor.monitor import Monitor
from stream_perceptron._text import printable
from stream_perceptron.connectors import Report, feed, open_source
from stream_perceptron.connectors._kafka.settings import is_kafka
from stream_perceptron.connectors._sinks.file import FileSink, OutputClosed
from stream_perceptron.connectors._sources.source import Source

from . import _terminal
from ._options import Options, kafka_from, pick

# The loop gives up the interpreter this soon, in seconds, to a thread that has a request.
SWITCH_INTERVAL = 0.0002
# More than a batch holds, so that the collector does not walk records that are about to be freed.
YOUNG_OBJECTS = 20_000


@contextlib.contextmanager
def one_line_errors() -> Iterator[None]:
    try:
        yield
    except (BadEvent, ConnectorError, StateError, OSError) as error:
        if isinstance(error, BrokenPipeError):
            raise  # click ends quietly on it
        raise click.ClickException(printable(str(error))) from None
    except ValueError as error:
        raise click.UsageError(printable(str(error))) from None


def source_from(location: str, options: Options) -> Source:
    kafka = kafka_from(options)
    return open_source(
        location,
        **pick(options, "label", "id", "weight", "time", "format", "columns", "decimal_comma"),
        **pick(options, "until_end", "start", "accept_gaps", "kafka_client"),
        kafka_config=kafka.given,
    )


def refuse_overwriting(source: str, options: Options) -> None:
    inputs = {"SOURCE": source, "--label-source": options.get("label_source")}
    outputs = {
        f"--{name.replace('_', '-')}": options.get(name)
        for name in ("state", "predictions", "dead_letters", "summary")
    }
    users: dict[str, str] = {}
    for name, location in (inputs | outputs).items():
        if location is None or (location == "-" and name in outputs):
            continue
        if is_kafka(location):
            servers, _, topics = location.rpartition("/")
            places = [f"{servers}/{topic}" for topic in topics.split(",")]
        else:
            is_device = os.path.exists(location) and not os.path.isfile(location)
            places = [] if is_device else [os.path.realpath(location)]
        for place in places:
            if users.setdefault(place, name) != name:
                raise click.UsageError(f"{users[place]} and {name} are the same place")
    summary = options.get("summary", "-")
    if summary != "-" and (
        is_kafka(summary) or os.path.isdir(summary) or not Path(summary).parent.is_dir()
    ):
        raise click.UsageError("--summary is - or a file in a folder that exists")


def run(model: Any, source: Source, options: Options, **arguments: Any) -> Report:
    """Runs `feed` to its end, or to a signal, and gives the summary."""
    quiet = options.get("quiet", False)
    _terminal.set_up_logging(quiet)
    with _stop_on_signals() as stop:
        with _monitor(options) as monitor, _progress(monitor, source, options):
            gc.freeze()  # full collections need not walk what the imports made
            gc.set_threshold(YOUNG_OBJECTS)
            outputs = pick(options, "strict", "predictions", "dead_letters")
            report = feed(model, source, monitor=monitor, stop=stop, **outputs, **arguments)
        if not quiet:
            _terminal.say(_terminal.describe(report))
        if "summary" in options:
            sink = FileSink(options["summary"], append=False)
            with contextlib.suppress(OutputClosed), contextlib.closing(sink):
                sink.write([report.to_dict()])
    return report


@contextlib.contextmanager
def _monitor(options: Options) -> Iterator[Monitor]:
    with Monitor(options.get("window", 1000)) as monitor:
        if "listen" in options:
            token = os.environ.get("STREAM_PERCEPTRON_TOKEN", "").strip()
            port = monitor.serve(options["listen"], token=token)
            host = options["listen"].rpartition(":")[0] or "127.0.0.1"
            _terminal.log.info("listening on http://%s:%d", host, port)
            sys.setswitchinterval(SWITCH_INTERVAL)
        yield monitor


def _progress(
    monitor: Monitor, source: Source, options: Options
) -> contextlib.AbstractContextManager[None]:
    if options.get("quiet"):
        return contextlib.nullcontext()
    is_typed = source.name == "stdin" and os.isatty(0)
    if is_typed:
        _terminal.log.info("reading events from the terminal; Ctrl-D ends them")
    is_shown = os.isatty(1) and "-" in pick(options, "predictions", "dead_letters").values()
    # A line that redraws itself would garble what is typed or shown there.
    return _terminal.progress(monitor, may_redraw=not (is_typed or is_shown))


@contextlib.contextmanager
def _stop_on_signals() -> Iterator[threading.Event]:
    stop = threading.Event()

    def handle(number: int, frame: object) -> None:
        stop.set()
        signal.signal(number, signal.SIG_DFL)  # a second one ends the process at once

    before = {number: signal.signal(number, handle) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield stop
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
