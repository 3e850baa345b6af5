"""What surrounds the loop in a command: errors, the server, progress and the summary."""

import contextlib
import gc
import os
import sys
import threading
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from stream_perceptron._errors import BadEvent, ConnectorError, StateError
from stream_perceptron._monitor.monitor import Monitor
from stream_perceptron._text import printable
from stream_perceptron.connectors import Report, feed
from stream_perceptron.connectors._kafka.settings import is_kafka
from stream_perceptron.connectors._loop.heartbeat import Heartbeat
from stream_perceptron.connectors._open import Input
from stream_perceptron.connectors._sinks.file import open_file_sink
from stream_perceptron.connectors._sinks.sink import OutputClosed

from . import _log, _terminal
from ._options.declaring import TOKEN, Options, arguments_of, pick, spelled
from ._signals import stop_on_signals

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
    except MemoryError:
        raise click.ClickException("out of memory: allow more, or lower --max-memory") from None
    except ValueError as error:
        raise click.UsageError(printable(str(error))) from None


def refuse_overwriting(source: str | list[str], options: Options) -> None:
    inputs = [("SOURCE", one) for one in ([source] if isinstance(source, str) else source)]
    inputs.append(("--label-source", options.get("label_source", "")))
    outputs = {
        spelled(name): options.get(name)
        for name in ("state", "predictions", "dead_letters", "summary")
    }
    users: dict[str, str] = {}
    for name, location in [*inputs, *outputs.items()]:
        if not location or (location == "-" and name in outputs):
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


def run(model: Any, source: Input, options: Options, **arguments: Any) -> Report:
    """Runs `feed` to its end, or to a signal, and gives the summary.

    `feed` gets the options that it has a parameter for, unless `arguments` has them too.
    """
    if "summary" in options:
        source = replace(source, own_files=(options["summary"],))
    with surroundings(options) as (monitor, stop):
        with _progress(monitor, source, options):
            arguments = arguments_of(feed, options) | arguments
            report = feed(model, source, monitor=monitor, stop=stop, **arguments)
        if not options.get("quiet"):
            _log.say(_terminal.describe(report), summary=report.to_dict())
        if "summary" in options:
            sink = open_file_sink(options["summary"], False, Heartbeat(stop).keep_waiting)
            with contextlib.suppress(OutputClosed), contextlib.closing(sink):
                sink.write([report.to_dict()])
    return report


@contextlib.contextmanager
def surroundings(options: Options) -> Iterator[tuple[Monitor, threading.Event]]:
    """A monitor that listens if asked to, and the event that a signal sets."""
    with stop_on_signals() as stop, _monitor(options) as monitor:
        gc.freeze()  # full collections need not walk what the imports made
        gc.set_threshold(YOUNG_OBJECTS)
        yield monitor, stop


@contextlib.contextmanager
def _monitor(options: Options) -> Iterator[Monitor]:
    with Monitor(options.get("window", 1000)) as monitor:
        if "listen" in options:
            token = os.environ.get(TOKEN, "").strip()
            port = monitor.serve(options["listen"], token=token)
            host = options["listen"].rpartition(":")[0] or "127.0.0.1"
            _log.log.info("listening on http://%s:%d", host, port)
            sys.setswitchinterval(SWITCH_INTERVAL)
        yield monitor


def _progress(
    monitor: Monitor, source: Input, options: Options
) -> contextlib.AbstractContextManager[None]:
    if options.get("quiet"):
        return contextlib.nullcontext()
    is_typed = source.source.name == "stdin" and os.isatty(0)
    if is_typed:
        _log.log.info("reading events from the terminal; Ctrl-D ends them")
    is_shown = os.isatty(1) and "-" in pick(options, "predictions", "dead_letters").values()
    # A line that redraws itself would garble what is typed or shown there.
    return _terminal.progress(monitor, may_redraw=not (is_typed or is_shown or _log.is_json))
