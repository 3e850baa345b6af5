"""The model's options, and the model that they describe."""

from typing import Any

import click

from stream_perceptron._model import AutoPerceptron, LinearModel, Perceptron
from stream_perceptron._state.settings import RULES, dump_settings
from stream_perceptron.connectors._formats.cells import label_value

from .declaring import (
    COUNT,
    Names,
    Options,
    flag,
    option,
    pick,
    section,
    spelled,
)

RULE_OPTIONS = {"rosenblatt": "learning_rate", "reflection": "relaxation", "pa": "c", "arow": "r"}
NOT_FOR_AUTO = ("no_bias", "scale", "averaged", "init")
FIELD_LISTS = ("text", "categorical", "ignore")
FIELDS: Any = {"type": Names(), "multiple": True, "metavar": "FIELD"}

model_options = section(
    "The model",
    option(
        "--rule",
        "Default: rosenblatt. auto needs no tuning and is the most accurate.",
        type=click.Choice([*RULE_OPTIONS, "auto"]),
    ),
    option("--learning-rate", "η, for rosenblatt. Default: 1.", type=float),
    option("--relaxation", "λ, for reflection. Default: 2.", type=float),
    option("--C", "The largest step, for pa. Default: 1.", type=float),
    option("--r", "The regularisation, for arow. Default: 10.", type=float),
    option("--classes", "The only labels allowed.", type=Names(), metavar="NEG,POS"),
    flag("--no-bias", "Leave out the bias."),
    flag("--scale", "Scale numbers online."),
    flag("--averaged", "Predict with the average of all weights so far."),
    option("--init", "The starting weights.", type=click.Choice(["zeros", "uniform"])),
    option("--seed", "For --shuffle and uniform weights. Default: 0.", type=int, metavar="N"),
    option("--class-weight", "Weights by class.", metavar="balanced|LABEL=W,…"),
    option("--threshold", "The probability from which POS is predicted.", type=float),
    option("--text", "A field to split into words. Repeatable.", **FIELDS),
    option("--categorical", "A field whose numbers are categories. Repeatable.", **FIELDS),
    option("--ignore", "A field to leave out. Repeatable.", **FIELDS),
    option("--max-features", "How many features get a name. Default: 1048576.", **COUNT),
)


def model_settings(options: Options, rule: str) -> dict[str, Any]:
    """The settings that the options give, as `dump_settings` spells them."""
    foreign = [name for other, name in RULE_OPTIONS.items() if other != rule]
    for name in foreign + list(NOT_FOR_AUTO if rule == "auto" else ()):
        if options.get(name, False) is not False:
            raise click.UsageError(f"{spelled(name)} does not apply to --rule {rule}")
    settings = pick(options, "threshold", "max_features")
    for name in FIELD_LISTS:
        if name in options:
            settings[name] = sorted({field for fields in options[name] for field in fields})
    if "classes" in options:
        settings["classes"] = [label_value(label) for label in options["classes"]]
    if "class_weight" in options:
        settings["class_weight"] = _class_weight(options["class_weight"])
    if rule != "auto":
        settings |= pick(options, "scale", "averaged", "init")
        if "no_bias" in options:
            settings["fit_bias"] = not options["no_bias"]
        if "seed" in options and (rule == "reflection" or options.get("init") == "uniform"):
            settings["seed"] = options["seed"]
    return settings


def model_from(options: Options, saved: LinearModel | None = None) -> LinearModel:
    """With a saved model, options left out are its own, and those given must agree with it."""
    held = dump_settings(saved) if saved else {}
    saved_rule = held.get("rule", {"name": "auto"})["name"] if saved else "rosenblatt"
    rule = options.get("rule", saved_rule)
    if saved and rule != saved_rule:
        raise click.UsageError(f"--rule {rule} conflicts with the state's --rule {saved_rule}")
    settings = model_settings(options, rule)
    value = options.get(RULE_OPTIONS.get(rule, ""))
    if saved is None:
        if rule == "auto":
            return AutoPerceptron(**settings)
        return Perceptron(RULES[rule](*[] if value is None else [value]), **settings)
    if value is not None:
        name = RULE_OPTIONS[rule]
        settings[name], held[name] = value, held["rule"]["C" if name == "c" else name]
    held["seed"] = held.get("seed") or 0
    for name, wanted in settings.items():
        if held[name] != wanted:
            shown = spelled(name)
            raise click.UsageError(
                f"{shown} conflicts with the state, where {name} is {held[name]!r}"
            )
    return saved


def _class_weight(text: str) -> Any:
    if text == "balanced":
        return text
    try:
        pairs = [pair.rpartition("=") for pair in text.split(",")]
        if all(label for label, _, _ in pairs):
            return {label_value(label.strip()): float(weight) for label, _, weight in pairs}
    except ValueError:
        pass
    raise click.UsageError(f"--class-weight is balanced or like spam=5,ham=1, not {text!r}")
