"""The model's options, and the model that they describe."""

import re
from typing import Any

import click

from stream_perceptron._model import AutoPerceptron, LinearModel, Perceptron, internals
from stream_perceptron._model.settings import LEAST_MEMORY, MOST_CROSSED
from stream_perceptron._state.settings import FIELD_LISTS as FIELD_LISTS
from stream_perceptron._state.settings import RULES, dump_settings
from stream_perceptron.connectors._formats.cells import label_value
from stream_perceptron.connectors._formats.labels import label_values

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
FIELDS: Any = {"type": Names(), "multiple": True, "metavar": "FIELD"}
BYTES = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9, "t": 10**12}
BYTES |= {"ki": 2**10, "mi": 2**20, "gi": 2**30, "ti": 2**40}


class Size(click.ParamType):  # type: ignore[type-arg]
    name = "size"

    def convert(self, value: Any, param: Any, ctx: Any) -> int:
        found = re.fullmatch(r"(\d{0,15}\.?\d{1,15}) ?([kmgt]i?|)b?", str(value).strip().lower())
        size = round(float(found[1]) * BYTES[found[2]]) if found else 0
        if size < LEAST_MEMORY:
            self.fail(f"{value!r} is not a size of 1MiB or more, such as 500MB or 2GiB", param, ctx)
        return size


class Cross(click.ParamType):  # type: ignore[type-arg]
    """Fields with commas between them, or nothing. A variable has semicolons between crosses."""

    name = "cross"
    envvar_list_splitter = ";"

    def convert(self, value: Any, param: Any, ctx: Any) -> tuple[str, ...]:
        fields = tuple(name.strip() for name in value.split(",")) if value else ()
        if fields and not (all(fields) and 2 <= len(fields) <= MOST_CROSSED):
            self.fail(f"{value!r} is not 2 to {MOST_CROSSED} fields, such as city,plan", param, ctx)
        return fields


model_options = section(
    "The model",
    option(
        "--rule",
        "Default: rosenblatt. auto needs no tuning and is the most accurate.",
        type=click.Choice([*RULE_OPTIONS, "auto"]),
    ),
    flag("--linear", "For auto: only its linear members, which is faster and smaller."),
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
    option("--numeric", "A field whose text, such as $1,200, is a number. Repeatable.", **FIELDS),
    option("--ignore", "A field to leave out. Repeatable.", **FIELDS),
    option(
        "--cross",
        "Fields whose product gives features. Repeatable.",
        type=Cross(),
        multiple=True,
        metavar="A,B",
    ),
    option("--max-features", "How many features get a name. Default: 1048576.", **COUNT),
    option("--max-memory", "The most that the model's tables take. Default: 1GiB.", type=Size()),
    option("--forget-after", "Forget a feature not seen in N learned events.", **COUNT),
)


def model_settings(options: Options, rule: str) -> dict[str, Any]:
    """The constructor's arguments that the options give, but for the rule."""
    foreign = [name for other, name in RULE_OPTIONS.items() if other != rule]
    foreign += NOT_FOR_AUTO if rule == "auto" else ["linear"]
    for name in foreign:
        if options.get(name, False) is not False:
            raise click.UsageError(f"{spelled(name)} does not apply to --rule {rule}")
    settings = pick(options, "threshold", "max_features", "max_memory", "forget_after")
    for name in FIELD_LISTS:
        if name in options:
            settings[name] = sorted({field for fields in options[name] for field in fields})
    if "cross" in options:
        settings["cross"] = [cross for cross in options["cross"] if cross]
    if "classes" in options:
        settings["classes"] = label_values(options["classes"])
    if "class_weight" in options:
        settings["class_weight"] = _class_weight(options["class_weight"])
    if rule == "auto":
        return settings | pick(options, "linear")
    settings |= pick(options, "scale", "averaged", "init")
    if "no_bias" in options:
        settings["fit_bias"] = not options["no_bias"]
    if "seed" in options and (rule == "reflection" or options.get("init") == "uniform"):
        settings["seed"] = options["seed"]
    return settings


def model_from(options: Options, saved: LinearModel | None = None) -> LinearModel:
    """With a saved model, options left out are its own, and those given change it if they can."""
    if saved is not None:
        return _changed(saved, options)
    rule = options.get("rule", "rosenblatt")
    settings = model_settings(options, rule)
    if rule == "auto":
        return AutoPerceptron(**settings)
    return Perceptron(_rule(rule, options), **settings)


def _changed(saved: LinearModel, options: Options) -> LinearModel:
    rule = dump_settings(saved).get("rule", {"name": "auto"})["name"]
    if options.get("rule", rule) != rule:
        raise click.UsageError(f"--rule {options['rule']} conflicts with the state's --rule {rule}")
    settings = model_settings(options, rule)
    if isinstance(saved, Perceptron) and RULE_OPTIONS[rule] in options:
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
