"""What a restart takes over from a saved run, and what it refuses. The one policy for both."""

import logging
import os
from collections.abc import Iterable
from dataclasses import asdict, replace
from typing import Any

import msgspec

from stream_perceptron._budget import Budget
from stream_perceptron._core.scoring import Trainer
from stream_perceptron._errors import StateError
from stream_perceptron._events.fields import ROLES, Fields
from stream_perceptron._model import AutoPerceptron
from stream_perceptron._state.checkpoint import Checkpoint, SavedRun, unpack_checkpoint
from stream_perceptron._state.envelope import refusing_damage
from stream_perceptron._state.input import (
    CHANGEABLE,
    FOR_ANY_SOURCE,
    FOR_THE_SAME_SOURCE,
    LATE_SECTION,
    OPTIONS,
    InputSettings,
)
from stream_perceptron._state.model import dump_model, restore_model
from stream_perceptron._state.positions import Positions
from stream_perceptron._state.settings import adopt_settings, check_same
from stream_perceptron._state.tally import labelled_events
from stream_perceptron._text import option
from stream_perceptron.connectors._labels.ordered import LABELS
from stream_perceptron.connectors._labels.settings import LateLabels
from stream_perceptron.connectors._sources.source import Plan, Source

log = logging.getLogger("stream_perceptron")

BUDGET = ("max_mistakes", "per", "on_budget")
JOIN = ("default_label", *(name for name in CHANGEABLE if OPTIONS[name].section == LATE_SECTION))
OUTDATED = (
    "%s keeps the members that an earlier release gave it, and a new state would get a better "
    "model. To compare the two, run one in shadow: docs/guides/try-a-setting-in-shadow.md"
)


def inherited_input(checkpoint: Checkpoint, source: str) -> dict[str, Any]:
    """The input settings that a run over `source` has, unless it is given others."""
    if checkpoint.run is None:
        return {}
    names = list(FOR_ANY_SOURCE)
    if _is_same_source(checkpoint.input, source):
        names += FOR_THE_SAME_SOURCE
    saved = checkpoint.input.as_dict()
    return {name: saved[name] for name in names if saved[name] is not None}


def inherited_budget(checkpoint: Checkpoint, source: str) -> dict[str, Any]:
    if checkpoint.run is None:
        return {}
    budget = asdict(checkpoint.run.budget)
    if not _is_same_source(checkpoint.input, source):
        del budget["max_passes"], budget["tolerance"]  # they were about the other source
    return budget


def with_saved(inputs: InputSettings, checkpoint: Checkpoint, names: list[str]) -> InputSettings:
    """The inputs, with the checkpoint's values for these settings."""
    saved = {name: getattr(checkpoint.input, name) for name in names}
    return msgspec.structs.replace(inputs, **saved)


def check_fields(checkpoint: Checkpoint, fields: Fields, source: object) -> None:
    """Refuses fields under which the saved run would mean something else."""
    if _run_worth_continuing(checkpoint, fields) is None:
        return
    is_same = _is_same_source(checkpoint.input, source)
    for role in ROLES:
        saved, given = getattr(checkpoint.input, role), getattr(fields, role)
        # Another source may lack a field, or have its id and time elsewhere, as a topic has.
        # In the same one, the field would become a feature.
        if saved and (is_same or (given and role in ("label", "weight"))):
            check_same({role: saved}, {role: given}, checkpoint.name)


def back_to_a_whole_line(
    checkpoint: Checkpoint, events: Source, labels: Source | None, plan: Plan
) -> Checkpoint:
    """The checkpoint from before a file's last line, if that line has changed since.

    Going back undoes all that came after the line, so it is done only if this run's sources can
    give all of that again. Otherwise the line's own source makes the best of it.
    """
    saved = checkpoint.run
    if saved is None or saved.before_last_line is None:
        return checkpoint
    sources = {"": (events, plan)}
    if labels is not None:
        sources[LABELS] = labels, replace(plan, needs_label=True)
    if not any(
        source.must_take_again(_without_prefix(saved.positions, prefix), its_plan)
        for prefix, (source, its_plan) in sources.items()
    ):
        return checkpoint
    earlier = unpack_checkpoint(saved.before_last_line, checkpoint.name)
    if earlier.run is None:
        return checkpoint
    for stream, position in saved.positions.items():
        prefix = LABELS if stream.startswith(LABELS) else ""
        if position == earlier.run.positions.get(stream):
            continue
        if prefix not in sources:
            return checkpoint
        source, its_plan = sources[prefix]
        if not source.can_give_again(stream.removeprefix(prefix), position, its_plan):
            return checkpoint
    # The budget may have been raised meanwhile.
    return replace(earlier, run=msgspec.structs.replace(earlier.run, budget=saved.budget))


def _without_prefix(positions: Positions, prefix: str) -> Positions:
    return {
        stream.removeprefix(prefix): position
        for stream, position in positions.items()
        if stream.startswith(prefix)
    }


def has_new_settings(saved: Checkpoint, resumed: Checkpoint, inputs: InputSettings) -> bool:
    """Whether the run was told something that the next one would otherwise not inherit."""

    def settings(checkpoint: Checkpoint, given: InputSettings) -> list[Any]:
        known = given.as_dict() | (asdict(checkpoint.run.budget) if checkpoint.run else {})
        return [checkpoint.model.settings, *map(known.get, (*BUDGET, *JOIN, *CHANGEABLE))]

    return resumed.run is not None and settings(saved, saved.input) != settings(resumed, inputs)


def resume(
    checkpoint: Checkpoint,
    model: Any,
    inputs: InputSettings,
    budget: Budget | None,
    late_labels: LateLabels | None,
    window: int,
) -> Checkpoint:
    """The checkpoint as a run with these settings takes it. Raises StateError at a conflict."""
    name, before = checkpoint.name, checkpoint.input
    # Tried on a spare, so that a damaged state leaves the caller's model alone.
    spare = restore_model(checkpoint.model, name, heir=model)
    saved = _run_worth_continuing(checkpoint, inputs.fields)
    if saved is not None and _was_misread(checkpoint, saved, inputs):
        saved = None
    if spare.labels or saved is not None:
        before.check_transform(inputs.transform, name)
        _check_entities(before, inputs, name)
    else:  # nothing was learned, so the run's own entities can begin
        own = {"entities": inputs.entities, "entity_spans": inputs.entity_spans}
        own_input = msgspec.structs.replace(before, **own)
        checkpoint = replace(checkpoint, input=own_input, entities=None)
    trainer, old_labels = Trainer(spare, window), spare._labels()
    if saved is not None:
        with refusing_damage(name):
            trainer.tally.restore(saved.tally)
    changes = adopt_settings(spare, model, name)
    if saved is not None:
        check_fields(checkpoint, inputs.fields, inputs.source)
        _check_late_labels(saved, late_labels, name)
        if before.label_delay is not None and inputs.label_delay is None:
            message = "%s was a backtest with %s, and this run has none"
            log.warning(message, name, option("label_delay"))
        budget = budget or saved.budget
        changes += _changes(BUDGET, saved.budget, budget)
        if saved.waiting is not None and late_labels is not None:
            changes += _changes(JOIN, before, inputs)
        if _is_same_source(before, inputs.source):
            check_same(before.as_dict(), {"shuffle": inputs.shuffle, "unwrap": inputs.unwrap}, name)
            changes += _changes(["where"], before, inputs)
        trainer.switch_to(spare, old_labels)  # a class may have been added
        saved = msgspec.structs.replace(saved, budget=budget, tally=trainer.tally.dump())
    for change in changes:
        log.info("%s: %s", name, change)
    if isinstance(spare, AutoPerceptron) and spare._is_outdated():
        log.info(OUTDATED, name)
    return replace(checkpoint, model=dump_model(spare), run=saved)


def _changes(names: Iterable[str], saved: object, given: object) -> list[str]:
    """A line to log for each of these attributes that differs."""
    lines = []
    for name in names:
        old, new = getattr(saved, name), getattr(given, name)
        if old != new:
            old, new = ("none" if value is None else value for value in (old, new))
            lines.append(f"{option(name)} changes from {old} to {new}")
    return lines


def _run_worth_continuing(checkpoint: Checkpoint, fields: Fields) -> SavedRun | None:
    """The saved run, unless it learned nothing and the label's field has now been corrected."""
    saved = checkpoint.run
    if saved is None:
        return None
    if not labelled_events(saved.tally) and checkpoint.input.label != fields.label:
        return None
    return saved


def _was_misread(checkpoint: Checkpoint, saved: SavedRun, inputs: InputSettings) -> bool:
    """Whether the run learned nothing for lack of an --unwrap or a registry that is now given."""
    before = checkpoint.input
    has_new_registry = before.schema_registry is None and inputs.schema_registry is not None
    is_mended = has_new_registry or before.unwrap != inputs.unwrap
    is_same = _is_same_source(before, inputs.source)
    return is_mended and is_same and not labelled_events(saved.tally)


def _check_entities(saved: InputSettings, inputs: InputSettings, name: str) -> None:
    """Other entities or spans would give other features than the model has learned from."""
    if saved.source is None:  # a model that was saved alone says nothing of its input
        return
    for key in ("entities", "entity_spans"):
        before, now = getattr(saved, key) or [], getattr(inputs, key) or []
        if set(before) != set(now):
            made = f"with {option(key, before)}" if before else f"without {option(key)}"
            raise StateError(f"{name} was made {made}, which cannot change: start a new state")


def _check_late_labels(saved: SavedRun, late_labels: LateLabels | None, name: str) -> None:
    if late_labels is None:
        if saved.waiting is not None and saved.waiting.count:
            remedy = option("label_delay") if saved.waiting.held_back else "their id field"
            raise StateError(f"{name} has events that wait for labels: give {remedy}")
    elif late_labels.source is None and any(s.startswith(LABELS) for s in saved.positions):
        log.warning("%s took labels from a %s, and this run has none", name, option("label_source"))


def _is_same_source(saved: InputSettings, given: object) -> bool:
    """Whether the names are equal, or spell one path."""
    if saved.source == given:
        return True
    if not (isinstance(saved.source, str) and isinstance(given, str)):
        return False
    exists = os.path.exists(saved.source)
    return exists and os.path.realpath(saved.source) == os.path.realpath(given)
