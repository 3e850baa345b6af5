"""The `history` and `rollback` commands."""

import contextlib
import datetime
from pathlib import Path
from typing import Any

import click

from stream_perceptron._errors import StateError
from stream_perceptron._events.times import to_seconds
from stream_perceptron._state.companions import needs_of
from stream_perceptron._state.file import WriterLock, read_file
from stream_perceptron._state.model import restore_model
from stream_perceptron._state.versions import KeptVersion, Versions
from stream_perceptron._text import printable
from stream_perceptron.connectors._kafka.settings import is_kafka
from stream_perceptron.connectors._loop.report import saved_report
from stream_perceptron.connectors._sinks.sink import ENCODER
from stream_perceptron.connectors._waiting.store import WaitingStore

from . import _log, _running, _terminal
from ._options.declaring import Command, flag, option

state_file = option(
    "--state", "A state file that was learned with --keep.", metavar="FILE", required=True
)
LARGEST_NUMBER = 10**9  # of a version; a larger one is a time in seconds since 1970


@click.command(cls=Command)
@state_file
@flag("--json", "Write a JSON line for each version.")
def history(state: str, json: bool | None) -> None:
    """List the versions that --keep has kept of a state, oldest first."""
    with _running.one_line_errors():
        versions = _versions_of(state).oldest_first()
        if not versions:
            read_file(state)
            _log.log.info("%s has no versions: `learn --keep N` keeps them", state)
        elif not json:
            click.echo(_row("version", "saved at", "events", "error", "model version"))
        for version in versions:
            try:
                facts = _facts(version)
            except StateError as error:  # damaged, or just dropped by the trainer
                _log.log.warning("leaving out version %d: %s", version.number, error)
                continue
            click.echo(ENCODER.encode(facts) if json else _readable(facts))


@click.command(cls=Command)
@state_file
@option(
    "--to",
    "A version from `history`, or a time, for the last version saved by then.",
    metavar="VERSION|TIME",
    required=True,
)
def rollback(state: str, to: str) -> None:
    """Make an earlier version of a state the present one, positions included.

    What it replaces is kept as the newest version, so a rollback can itself be undone.
    """
    with _running.one_line_errors():
        versions = _versions_of(state)
        with WriterLock(Path(state)):
            chosen = _choose(versions.oldest_first(), to.strip(), state)
            facts = _facts(chosen)  # a damaged version is refused here
            _check_waiting_events(chosen, Path(state))
            replaced = versions.make_present(chosen)
        told = f"{state} is now version {chosen.number}, of {facts['events']:,} events."
        if replaced is not None:
            told += f" To undo this, roll back to version {replaced.number}."
        _log.say(printable(told))


def _check_waiting_events(version: KeptVersion, state: Path) -> None:
    """Refuses a version that could not go on, for lack of its waiting events."""
    with contextlib.closing(WaitingStore(state)) as store:
        for needs in needs_of(version.path.read_bytes()):
            store.check(needs.mark)


def _versions_of(state: str) -> Versions:
    if is_kafka(state):
        raise click.UsageError("a group keeps no versions: `export` it, and use --start-from")
    return Versions(Path(state))


def _choose(versions: list[KeptVersion], wanted: str, state: str) -> KeptVersion:
    if not versions:
        raise StateError(f"{state} has no versions: `learn --keep N` keeps them")
    if wanted.isdecimal() and int(wanted) < LARGEST_NUMBER:
        for version in versions:
            if version.number == int(wanted):
                return version
        first, last = versions[0].number, versions[-1].number
        raise StateError(f"{state} has no version {wanted}, only {first} to {last}")
    try:
        moment = to_seconds(wanted)
    except (ValueError, OverflowError):
        raise click.UsageError("--to is a version or a time such as 2026-03-01T14:00Z") from None
    earlier = [version for version in versions if version.saved_at.timestamp() <= moment]
    if not earlier:
        oldest = _spelled(min(version.saved_at for version in versions))
        raise StateError(f"{state} has no version from before {wanted}: the oldest is of {oldest}")
    return max(earlier, key=lambda version: version.saved_at)


def _facts(version: KeptVersion) -> dict[str, Any]:
    checkpoint = read_file(version.path)
    model = restore_model(checkpoint.model, checkpoint.name)
    report = saved_report(checkpoint, model)
    return {
        "version": version.number,
        "saved_at": _spelled(version.saved_at),
        "events": report.events,
        "error_rate": report.error_rate,
        "model_version": model._facts()["events"],
        "path": str(version.path),
    }


def _spelled(moment: datetime.datetime) -> str:
    """To the microsecond, so that `--to` with this very text picks this very version."""
    return f"{moment:%Y-%m-%dT%H:%M:%S.%fZ}"


def _readable(facts: dict[str, Any]) -> str:
    events, model_version = f"{facts['events']:,}", f"{facts['model_version']:,}"
    error = _terminal.percent(facts["error_rate"])
    return _row(facts["version"], facts["saved_at"], events, error, model_version)


def _row(version: object, saved_at: str, events: str, error: str, model_version: str) -> str:
    return f"{version:>7}  {saved_at:27}  {events:>13}  {error:>7}  {model_version:>13}"
