"""How a run reads its source: in what order, and what it asks of each record."""

import os
from dataclasses import replace
from typing import Any

from stream_perceptron._events.times import patterns_of
from stream_perceptron._model import LinearModel, field_names
from stream_perceptron._text import option
from stream_perceptron.connectors._kafka.settings import is_kafka
from stream_perceptron.connectors._labels.ordered import Ordered
from stream_perceptron.connectors._labels.settings import LateLabels
from stream_perceptron.connectors._sources.source import Plan, Source
from stream_perceptron.connectors._sources.spool import Spool

from .run import Run

SLACK = 0.01  # of the time for which an event waits


def arranged(
    events: Source, labels: Source | None, run: Run, seed: int | None, late: LateLabels | None
) -> Source:
    """The source, in the order that the run wants its records."""
    replays = run.budget.max_passes > 1
    if labels is not None and (replays or seed is not None):
        raise ValueError(
            f"{option('label_source')} goes with neither {option('max_passes')} "
            f"nor {option('shuffle')}"
        )
    if seed is not None or (replays and not events.can_rewind):
        events = Spool(events, seed, lambda: run.pass_number)
    if late is None:
        # Entities need a topic's partitions in the order of time, as a join does.
        needs_order = run.inputs.entities and is_kafka(run.inputs.source)
        return Ordered(events, None, slack=0) if needs_order else events
    # How far one stream may run ahead in time. Without a label source, longer batches win.
    slack = 0 if late.source or run.inputs.entities else late.patience * SLACK
    return Ordered(events, labels, slack)


def plan_for(
    model: Any, own_files: list[str | os.PathLike[str]], *, learns: bool, joins_by_id: bool
) -> Plan:
    """The part of the plan that is known before the state is read."""
    plan = Plan(needs_label=learns and not joins_by_id, needs_id=joins_by_id, own_files=own_files)
    if not isinstance(model, LinearModel):
        return plan
    patterns = patterns_of(model.datetime)
    roles = model.text, model.categorical, model.ignore, model.vector, list(patterns)
    return replace(
        plan,
        verbatim=[name for role in roles for name in field_names(role)],
        numeric=field_names(model.numeric),
        patterns=patterns,
        classes=model.classes or (),
        is_legacy=model._vectorizer.is_legacy,
    )


def plan_for_run(plan: Plan, run: Run, *, joins_labels: bool) -> Plan:
    """The plan, with what the run may have taken from its state."""
    inputs = run.inputs
    return replace(
        plan,
        replays=run.budget.max_passes > 1,
        needs_times=joins_labels or bool(inputs.skip or inputs.entities),
        entities=inputs.entities or (),
    )
