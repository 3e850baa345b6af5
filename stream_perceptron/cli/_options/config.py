"""`--config`: a command's options in a TOML file, and a state's settings in that form."""

import datetime
import difflib
import json
import os
import re
import tomllib
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from stream_perceptron._budget import Budget
from stream_perceptron._model import LinearModel, settings
from stream_perceptron._option import DURATION, SECONDS
from stream_perceptron._state import input
from stream_perceptron._state.checkpoint import Checkpoint
from stream_perceptron._state.settings import dump_settings
from stream_perceptron._text import printable
from stream_perceptron.cli import _log
from stream_perceptron.connectors._inbox.source import LOCATION as INBOX

from .declaring import PREFIX, SectionOption, option, spelled

SECRET = re.compile(r"token|password|secret|credential|jaas|sasl|user.info", re.IGNORECASE)


def _take_defaults_from(context: click.Context, _: click.Parameter, path: Path | None) -> Any:
    """The file's settings become the command's defaults, so flags and variables override them."""
    if path is None:
        return None
    parameters = {_key(each): each for each in context.command.params if each.name != "config"}
    try:
        table = tomllib.loads(path.read_text("utf-8-sig"))
        if "log_format" not in context.params:  # chosen now, for errors in the rest of the file
            _log.choose_format(os.environ.get(f"{PREFIX}LOG_FORMAT", table.get("log-format")))
        defaults = {}
        for key, value in table.items():
            if key in parameters:
                parameter = parameters[key]
                defaults[str(parameter.name)] = _as_typed(key, value, parameter, context)
            elif key not in _keys_passed_over(context):
                raise ValueError(_why_unknown(key, context, list(parameters)))
    except (OSError, ValueError) as error:
        raise click.UsageError(printable(f"{path}: {error}")) from None
    context.default_map = defaults
    return path


config_option = option(
    "--config",
    "A TOML file whose keys are these options. What it leaves out has its default, "
    "and is not taken from the state.",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    is_eager=True,
    callback=_take_defaults_from,
)


def _key(parameter: click.Parameter) -> str:
    return parameter.opts[0].removeprefix("--")


def _keys_passed_over(context: click.Context) -> set[str]:
    """`check` takes the file that is meant for `learn`, and has no use for some of its keys."""
    main = context.find_root().command
    if context.command.name != "check" or not isinstance(main, click.Group):
        return set()
    return set(map(_key, main.commands["learn"].params))


def _why_unknown(key: str, context: click.Context, keys: list[str]) -> str:
    if SECRET.search(key):
        return (
            f"{key!r:.80} looks like a secret, and the file holds none: use {PREFIX}TOKEN, "
            f"a {PREFIX}KAFKA_ variable or --kafka-config"
        )
    (nearest,) = difflib.get_close_matches(key, keys, n=1, cutoff=0)
    return f"{context.command.name} has no option {key!r:.80}; the nearest is {nearest!r}"


def _as_typed(key: str, value: Any, parameter: click.Parameter, context: click.Context) -> Any:
    """The value as it would stand on the command line, so that both are read by the same code."""
    if isinstance(parameter, SectionOption) and parameter.is_flag:
        if not isinstance(value, bool):
            raise ValueError(f"{key} is true or false")
        return value
    typed: str | list[str]
    if parameter.multiple or parameter.nargs == -1:
        typed = [_word(key, each) for each in (value if isinstance(value, list) else [value])]
    elif isinstance(value, list | dict) and "," not in parameter.make_metavar(context):
        raise ValueError(f"{key} takes one value")
    else:
        typed = _word(key, value)
    try:
        parameter.process_value(context, typed)
    except click.BadParameter as error:
        raise ValueError(f"{key}: {error.message}") from None
    return typed


def _word(key: str, value: Any) -> str:
    if isinstance(value, dict):
        value = [f"{name}={_word(key, each)}" for name, each in value.items()]
    if isinstance(value, list):
        words = [_word(key, each) for each in value]
        if any("," in word for word in words):
            raise ValueError(f"{key}: an item of this list cannot have a comma in it")
        return ",".join(words)
    if isinstance(value, datetime.date):
        return value.isoformat()
    return json.dumps(value) if isinstance(value, bool) else str(value)


def as_config(checkpoint: Checkpoint, model: LinearModel) -> str:
    """A file for `learn --config` that goes on with the state's settings, where not the default."""
    values = _model_values(model) | _input_values(checkpoint.input)
    if checkpoint.run is not None:
        values |= _unless_default(asdict(checkpoint.run.budget), asdict(Budget()))
    lines = ["# Add what a state does not keep: sources, label-source, state, outputs and listen."]
    for name, value in values.items():
        # JSON's strings, numbers and lists are also TOML's. The escapes are for the terminal.
        text = json.dumps(value, ensure_ascii=False)
        text = "".join(c if c.isprintable() else f"\\U{ord(c):08x}" for c in text)
        lines.append(f"{spelled(name).removeprefix('--')} = {text}")
    return "\n".join(lines)


def _unless_default(values: dict[str, Any], defaults: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value != defaults.get(name)}


def _model_values(model: LinearModel) -> dict[str, Any]:
    saved = dump_settings(model)
    rule = saved.get("rule", {"name": "auto"})
    values = {"rule": rule.pop("name"), **rule}
    for name, value in _unless_default(saved, dump_settings(type(model)())).items():
        if isinstance(value, dict) and name == "class_weight":
            values[name] = [f"{label}={weight}" for label, weight in value.items()]
        elif name == "fit_bias":
            values[name] = True  # its flag is --no-bias
        elif name == "seed" or (name in settings.OPTIONS and not isinstance(value, dict)):
            values[name] = value
    return values


def _input_values(saved: input.InputSettings) -> dict[str, Any]:
    values = _unless_default(saved.as_dict(), input.InputSettings().as_dict())
    shown = {name: values[name] for name in input.OPTIONS if name in values}
    shown.pop("label_source", None)  # a group keeps only its topics, and not their address
    for name, value in shown.items():
        if input.OPTIONS[name].form is DURATION or name == "label_delay":
            shown[name] = _duration(value) if isinstance(value, float) else value
    if saved.source == INBOX:
        shown["inbox"] = True
    if saved.entity_spans:
        shown["entity_spans"] = [_duration(span) for span in saved.entity_spans]
    if saved.skip:
        shown["skip"] = ["..".join(map(_time, ends)) for ends in saved.skip]
    if saved.shuffle is not None:
        shown |= {"shuffle": True, "seed": saved.shuffle}
    return shown


def _duration(seconds: float) -> str | float:
    for unit in "dhms":
        if seconds % SECONDS[unit] == 0:
            return f"{seconds // SECONDS[unit]:.0f}{unit}"
    return seconds


def _time(seconds: float) -> str:
    return datetime.datetime.fromtimestamp(seconds, datetime.UTC).isoformat()
