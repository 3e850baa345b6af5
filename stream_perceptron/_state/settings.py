"""A model's settings, as a state spells them."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from stream_perceptron import rules
from stream_perceptron._errors import StateError
from stream_perceptron._model import AutoPerceptron, LinearModel, Perceptron, field_names, internals
from stream_perceptron._model.settings import ARGUMENTS, ROLES

KINDS: dict[str, type[LinearModel]] = {"perceptron": Perceptron, "auto": AutoPerceptron}
RULES: dict[str, Any] = {
    "rosenblatt": rules.Rosenblatt,
    "reflection": rules.Reflection,
    "pa": rules.PassiveAggressive,
    "arow": rules.AROW,
}


def dump_settings(model: LinearModel) -> dict[str, Any]:
    """The model's settings, in one spelling, so that equal settings compare equal."""
    if not isinstance(model, Perceptron | AutoPerceptron):
        raise StateError(f"only our own models can be saved, not a {type(model).__name__}")
    settings = model._settings()
    settings["kind"] = "auto" if isinstance(model, AutoPerceptron) else "perceptron"
    if isinstance(model, Perceptron):
        rule = model.rule or rules.Rosenblatt()
        name = next(name for name, kind in RULES.items() if isinstance(rule, kind))
        settings["rule"] = {"name": name, **dataclasses.asdict(rule)}
    if model.classes is not None:
        settings["classes"] = list(model.classes)
    for role in settings.keys() & ROLES:
        settings[role] = list(ARGUMENTS[role].check(settings[role])) or None
    crosses = {tuple(sorted(field_names(cross))) for cross in model.cross or ()}
    settings["cross"] = [list(cross) for cross in sorted(crosses)] or None
    return settings


def build_model(settings: Mapping[str, Any]) -> LinearModel:
    """A fresh model, from what `dump_settings` gave. Raises ValueError for anything else."""
    arguments: dict[str, Any] = {
        name: tuple(value) if isinstance(value, list) else value for name, value in settings.items()
    }
    try:
        if "rule" in arguments:
            rule = dict(arguments["rule"])
            arguments["rule"] = RULES[rule.pop("name")](**rule)
        if arguments.get("cross"):
            arguments["cross"] = [tuple(cross) for cross in arguments["cross"]]
        return internals.build(KINDS[arguments.pop("kind")], arguments)
    except (KeyError, TypeError, OverflowError) as error:  # an unknown name, or a wrong type
        raise ValueError(f"the settings make no model: {error}") from None


def adopt_settings(saved: LinearModel, given: LinearModel, name: str) -> list[str]:
    """Gives a saved model the settings of another, and returns a line to log for each change.

    Raises StateError, naming the setting, if it is one that cannot change.
    """
    check_same(dump_settings(saved), {"kind": dump_settings(given)["kind"]}, name)
    try:
        return internals.change_settings(saved, given._settings())
    except ValueError as error:
        raise StateError(f"{name}: {error}") from None


def check_same(saved: Mapping[str, Any], given: Mapping[str, Any], name: str) -> None:
    for key in sorted(given, key=lambda key: key != "kind"):
        if saved.get(key) != given[key]:
            raise StateError(
                f"{name} was made with {key} = {saved.get(key)!r}, which conflicts with "
                f"{given[key]!r}"
            )
