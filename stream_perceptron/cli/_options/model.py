"""The model's options, and the model that they describe."""

from typing import Any

import click

from stream_perceptron._model import AutoPerceptron, LinearModel, Perceptron, internals
from stream_perceptron._model.settings import OPTIONS
from stream_perceptron._option import NUMBER, choice
from stream_perceptron._state.settings import RULES, dump_settings
from stream_perceptron.connectors._formats.labels import label_values
from stream_perceptron.connectors._formats.text import label_value

from .declaring import Options, arguments_of, option, options_for, pick, section, spelled

RULE_OPTIONS = {"rosenblatt": "learning_rate", "reflection": "relaxation", "pa": "c", "arow": "r"}

model_options = section(
    "The model",
    option(
        "--rule",
        "Default: rosenblatt. auto needs no tuning and is the most accurate.",
        choice(*RULE_OPTIONS, "auto"),
    ),
    option("--learning-rate", "η, for rosenblatt. Default: 1.", NUMBER),
    option("--relaxation", "λ, for reflection. Default: 2.", NUMBER),
    option("--C", "The largest step, for pa. Default: 1.", NUMBER),
    option("--r", "The regularisation, for arow. Default: 10.", NUMBER),
    option("--seed", "For --shuffle and uniform weights. Default: 0.", type=int, metavar="N"),
    options_for(OPTIONS),
)


def model_settings(options: Options, rule: str) -> dict[str, Any]:
    """The constructor's arguments that the options give, but for the rule."""
    given = pick(options, *RULE_OPTIONS.values(), "no_bias", *OPTIONS)
    settings = arguments_of(AutoPerceptron if rule == "auto" else Perceptron, given)
    if rule != "auto" and "no_bias" in given:
        settings["fit_bias"] = not given.pop("no_bias")
    for name, value in given.items():
        if name not in settings and name != RULE_OPTIONS.get(rule) and value is not False:
            raise click.UsageError(f"{spelled(name)} does not apply to --rule {rule}")
    if "classes" in settings:
        settings["classes"] = label_values(settings["classes"])
    if "class_weight" in settings:
        settings["class_weight"] = _class_weight(settings["class_weight"])
    if "seed" in options and (rule == "reflection" or options.get("init") == "uniform"):
        settings["seed"] = options["seed"]
    return settings


def model_from(options: Options, saved: LinearModel | None = None) -> LinearModel:
    """The options change a saved model if they can. Without `--config`, the rest are its own."""
    if saved is not None:
        return _changed(saved, options)
    rule = options.get("rule", "rosenblatt")
    settings = model_settings(options, rule)
    if rule == "auto":
        return AutoPerceptron(**settings)
    return Perceptron(_rule(rule, options), **settings)


def _changed(saved: LinearModel, options: Options) -> LinearModel:
    rule = dump_settings(saved).get("rule", {"name": "auto"})["name"]
    has_config = "config" in options
    wanted = options.get("rule", "rosenblatt" if has_config else rule)
    if wanted != rule:
        raise click.UsageError(f"--rule {wanted} conflicts with the state's --rule {rule}")
    settings = model_settings(options, rule)
    if has_config:
        defaults = type(saved)()._settings()
        settings = pick(defaults, *OPTIONS) | settings
    if isinstance(saved, Perceptron) and (has_config or RULE_OPTIONS[rule] in options):
        held = saved.rule or RULES[rule]()
        if _rule(rule, options) != held:
            raise click.UsageError(
                f"{spelled(RULE_OPTIONS[rule])} conflicts with the state, whose rule is {held!r}"
            )
    try:
        internals.change_settings(saved, settings)  # the run logs them, once it has the state
    except ValueError as error:
        raise click.UsageError(str(error)) from None
    return saved


def _rule(rule: str, options: Options) -> Any:
    name = RULE_OPTIONS[rule]
    return RULES[rule](options[name]) if name in options else RULES[rule]()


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
