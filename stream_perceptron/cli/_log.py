"""Everything that a command writes to stderr, as text or as JSON lines."""

import contextlib
import json
import logging
import os
import sys
import traceback
import warnings
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

import click

from stream_perceptron._text import printable

log = logging.getLogger("stream_perceptron")

is_json = False


def say(text: str, level: str = "info", **details: Any) -> None:
    """Writes the text, which may have several lines. Only JSON shows the level and the details."""
    if is_json:
        time = datetime.now(UTC).isoformat(timespec="milliseconds")
        text = json.dumps({"time": time, "level": level, "message": text, **details}, default=str)
    try:
        # sys.stderr is looked up each time, since the live display stands in for it.
        if sys.stderr is not None:
            sys.stderr.write(f"{text}\n")
    except OSError:
        # Learning goes on when nobody reads stderr. What is left in the buffer would fail again at
        # exit, and change the exit status.
        with open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), 2)


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        level, message = record.levelname.lower(), record.getMessage()
        if is_json:
            say(message, level, logger=record.name)
        elif record.levelno >= logging.WARNING:
            say(f"{level}: {printable(message)}")
        else:
            say(printable(message))


def set_up_logging(quiet: bool) -> None:
    log.handlers = [_Handler()]
    log.setLevel(logging.WARNING if quiet else logging.INFO)


@contextlib.contextmanager
def in_format(name: str | None) -> Iterator[None]:
    """Around a whole command, so that its last error is JSON too. `choose_format` may change it."""
    global is_json
    last_resort, show_warning = logging.lastResort, warnings.showwarning
    choose_format(name)
    try:
        yield
    except (click.exceptions.Exit, click.Abort, BrokenPipeError):
        raise
    except Exception as error:
        if not is_json:
            raise
        if isinstance(error, click.ClickException):
            say(error.format_message(), "error")
            raise click.exceptions.Exit(error.exit_code) from None
        say(repr(error), "error", traceback=traceback.format_exc())
        raise click.exceptions.Exit(1) from None
    finally:
        is_json, logging.lastResort, warnings.showwarning = False, last_resort, show_warning


def choose_format(name: str | None) -> None:
    global is_json
    is_json = name == "json"
    if is_json:
        # Python's warnings, and those of libraries, would otherwise be written as plain text.
        logging.lastResort = _Handler(logging.WARNING)
        warnings.showwarning = lambda message, *where: say(str(message), "warning")
