"""How options are declared, grouped in `--help`, and spelled in messages."""

import math
import re
from collections.abc import Callable
from typing import Any

import click

Decorator = Callable[[Callable[..., None]], Callable[..., None]]
Options = dict[str, Any]  # by name, and only those that were given

UNITS = {"ms": 0.001, "": 1, "s": 1, "m": 60, "h": 3600, "d": 86400}
COUNT: Any = {"type": click.IntRange(min=1), "metavar": "N"}
# The flags whose name is not their Python argument's.
FLAGS = {"c": "--C", "C": "--C", "max_passes": "--passes", "fit_bias": "--no-bias"}


class Duration(click.ParamType):  # type: ignore[type-arg]
    name = "duration"

    def convert(self, value: Any, param: Any, ctx: Any) -> float:
        found = re.fullmatch(r"(\d*\.?\d+) ?(ms|s|m|h|d|)", str(value).strip())
        if not found or not 0 < float(found[1]) < math.inf:
            self.fail(f"{value!r} is not a time such as 30s, 10m, 2h or 1d", param, ctx)
        return float(found[1]) * UNITS[found[2]]


class Names(click.ParamType):  # type: ignore[type-arg]
    """A list with commas. A variable is not split at spaces, which names may have."""

    name = "names"
    envvar_list_splitter = ","

    def convert(self, value: Any, param: Any, ctx: Any) -> list[str]:
        return [name.strip() for name in value.split(",")]


class Option(click.Option):
    section = "Options"


class Command(click.Command):
    """Lists its options under their sections' titles."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[tuple[str, str]]] = {}
        for parameter in self.get_params(ctx):
            if (row := parameter.get_help_record(ctx)) is not None:
                title = getattr(parameter, "section", Option.section)
                sections.setdefault(title, []).append(row)
        for title, rows in sections.items():
            with formatter.section(title):
                formatter.write_dl(rows)


def spelled(name: str, value: object = None) -> str:
    """The flag for an option's Python name, with its value if it takes one."""
    flag = FLAGS.get(name, "--" + name.replace("_", "-"))
    return flag if value is None or isinstance(value, bool) else f"{flag} {value}"


def option(flag: str, help: str, **settings: Any) -> Decorator:
    """Has no default, so that what was left out can be taken from a saved state."""
    variable = "STREAM_PERCEPTRON_" + flag.split("/")[0][2:].upper().replace("-", "_")
    if not settings.get("multiple") and not settings.get("required"):
        settings["default"] = None
    return click.option(flag, cls=Option, help=help, envvar=variable, **settings)


def flag(name: str, help: str) -> Decorator:
    return option(name, help, is_flag=True)


def together(*decorators: Decorator) -> Decorator:
    def apply(command: Callable[..., None]) -> Callable[..., None]:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


def section(title: str, *decorators: Decorator) -> Decorator:
    """These options, under a title of their own in `--help`."""

    def apply(command: Callable[..., None]) -> Callable[..., None]:
        declared = vars(command).setdefault("__click_params__", [])
        before = len(declared)
        together(*decorators)(command)
        for parameter in declared[before:]:
            parameter.section = title
        return command

    return apply


def given(options: Options) -> Options:
    return {name: value for name, value in options.items() if value is not None and value != ()}


def pick(options: Options, *names: str) -> Options:
    return {name: options[name] for name in names if name in options}
