"""Progress and the readable summary, both on stderr."""

import contextlib
import os
import threading
import time
from collections.abc import Callable, Iterator

from stream_perceptron._core.scoring import estimated_counts
from stream_perceptron._monitor.monitor import Monitor, watched_by
from stream_perceptron._monitor.status import Status
from stream_perceptron._text import printable
from stream_perceptron.connectors import Report

from ._log import log

FIRST_ROW = 1024  # labelled events; rows follow at each doubling, and once a minute
ROW_EVERY, LOOK_EVERY = 60, 0.2  # seconds
SHOWN_CLASSES = 30
RARE = 0.1  # the share of the labels below which the error says little about a class
ENDINGS = {
    "end_of_input": "Reached the end of the input",
    "pass_limit": "Reached the pass limit",
    "converged": "Converged",
    "budget": "Spent the mistake budget",
    "signal": "Stopped by a signal",
}


def percent(rate: float | None) -> str:
    return "-" if rate is None else f"{rate:.2%}"


def _line(status: Status) -> str:
    counts, recent = estimated_counts(status.lifetime), estimated_counts(status.recent)
    line = f"{counts['events']:,} events"
    if counts["labelled"]:
        line += f", error {percent(counts['mistakes'] / counts['labelled'])}"
    if recent["labelled"]:
        line += f", recent {percent(recent['mistakes'] / recent['labelled'])}"
    return line if status.pass_number is None else f"pass {status.pass_number}: {line}"


@contextlib.contextmanager
def progress(monitor: Monitor, may_redraw: bool) -> Iterator[None]:
    done = threading.Event()
    display = _live_line if may_redraw and os.isatty(2) else _rows

    def watch() -> None:
        with display() as show:
            while not done.wait(LOOK_EVERY):
                loop = watched_by(monitor).loop
                if loop is not None and loop.health().ready:
                    show(loop.status(with_model=False))

    thread = threading.Thread(target=watch, name="progress", daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


@contextlib.contextmanager
def _rows() -> Iterator[Callable[[Status], None]]:
    shown, shown_at = FIRST_ROW // 2, time.monotonic()

    def show(status: Status) -> None:
        nonlocal shown, shown_at
        events = status.lifetime["events"]
        if events >= 2 * shown or (events != shown and time.monotonic() - shown_at > ROW_EVERY):
            shown, shown_at = max(events, 1), time.monotonic()
            log.info("%s", _line(status))

    yield show


@contextlib.contextmanager
def _live_line() -> Iterator[Callable[[Status], None]]:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

    columns = BarColumn(20), TaskProgressColumn(), TextColumn("{task.description}")
    console = Console(stderr=True)
    with Progress(
        *columns, console=console, transient=True, auto_refresh=False, redirect_stdout=False
    ) as bar:
        task = bar.add_task("starting", total=None)

        def show(status: Status) -> None:
            share = status.share_read
            total = None if share is None else 1
            bar.update(task, description=_line(status), completed=share, total=total, refresh=True)

        yield show


def describe(report: Report) -> str:
    counts = [_counted(report.events, "event"), f"{report.labelled:,} labelled"]
    counts += [_counted(report.mistakes, "mistake"), _counted(report.updates or 0, "update")]
    counts.append(f"{report.rejected:,} rejected")
    if report.skipped:
        counts.append(f"{report.skipped:,} skipped")
    lines = [f"{ENDINGS.get(report.stopped or '', 'So far')}: {', '.join(counts)}."]
    if report.labelled:
        lines += _quality(report) + _compared(report) + _class_table(report)
    if report.passes > 1:
        mistakes = [f"{count:,}" for count in report.mistakes_per_pass]
        shown = mistakes if len(mistakes) <= 20 else [*mistakes[:10], "…", *mistakes[-5:]]
        lines.append(f"Mistakes in each of {report.passes:,} passes: {'  '.join(shown)}")
        if report.margin_at_most is not None:
            lines.append(f"No separator has a margin above {report.margin_at_most:.3g}.")
    if report.late_labels and any(report.late_labels.values()):
        outcomes = [f"{n:,} {outcome}" for outcome, n in report.late_labels.items() if n]
        lines.append(f"Late labels: {', '.join(outcomes)}.")
    if report.skipped_offsets:
        lines.append(f"{report.skipped_offsets:,} offsets expired unread.")
    if report.frozen:
        lines.append("The mistake budget is spent, and the weights are frozen.")
    remarks = [report.suggestion, *report.doubts]
    return "\n".join([*lines, *(printable(remark) for remark in remarks if remark)])


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def _quality(report: Report) -> list[str]:
    error = f"Error {percent(report.error_rate)}."
    if report.baselines["majority"] is not None:
        majority, last = map(percent, report.baselines.values())
        error += f" Always answering the majority class: {majority}; "
        error += f"repeating the last label: {last}."
    measures = []
    shares = {
        name: of.get("share", of["labelled"] / report.labelled)
        for name, of in report.per_class.items()
    }
    if report.auc is not None:
        positive, share = list(shares.items())[1]
        measures.append(
            f"AUC {report.auc:.3f}; by chance: 0.500. Average precision for "
            f"{printable(positive):.40} {report.average_precision:.3f}; by chance: {share:.3f}."
        )
    if report.log_loss is not None and report.baseline_log_loss is not None:
        measures.append(
            f"Log loss {report.log_loss:.4f}; "
            f"answering the class shares: {report.baseline_log_loss:.4f}."
        )
    has_rare_class = len(shares) > 1 and max(shares.values()) > 1 - RARE
    return [*measures, error] if has_rare_class else [error, *measures]


def _compared(report: Report) -> list[str]:
    if report.compared is None:
        return []
    measures = [f"error {percent(report.compared['error_rate'])}"]
    for key, name, digits in (
        ("auc", "AUC", 3),
        ("average_precision", "average precision", 3),
        ("log_loss", "log loss", 4),
    ):
        if (value := report.compared[key]) is not None:
            measures.append(f"{name} {value:.{digits}f}")
    return [f"The compared model: {', '.join(measures)}."]


def _class_table(report: Report) -> list[str]:
    if not any(of["labelled"] for of in report.per_class.values()):
        return []  # a model saved alone has no counts by class
    classes = sorted(report.per_class.items(), key=lambda item: -item[1]["labelled"])
    names = [printable(name)[:40] for name, _ in classes[:SHOWN_CLASSES]]
    width = max(map(len, ["class", *names]))
    rows = [f"  {'class':{width}}  {'labelled':>11}  {'precision':>9}  {'recall':>7}"]
    for name, (_, of) in zip(names, classes, strict=False):
        precision, recall = percent(of["precision"]), percent(of["recall"])
        rows.append(f"  {name:{width}}  {of['labelled']:>11,}  {precision:>9}  {recall:>7}")
    if len(classes) > len(names):
        rows.append(f"  and {len(classes) - len(names):,} more")
    return rows
