"""Turns declared options into click's, groups them in `--help`, and spells them in messages."""

import difflib
import inspect
import os
import re
import shlex
from collections.abc import Callable, Mapping
from typing import Any

import click

from stream_perceptron._option import FIELD, SWITCH, Form, Option
from stream_perceptron.cli import _log

Decorator = Callable[[Callable[..., None]], Callable[..., None]]
Options = dict[str, Any]  # by name, and only those that were given

PREFIX = "STREAM_PERCEPTRON_"
TOKEN = f"{PREFIX}TOKEN"  # a secret, so it has no flag
# The flags whose name is not their Python argument's.
FLAGS = {"c": "--C", "C": "--C", "max_passes": "--passes", "fit_bias": "--no-bias"}
FLAGS["entities"] = "--entity"
# A value with one of these is quoted, so that users can paste the option from a message.
# shlex alone would also quote every name that is not ASCII.
SPECIAL_IN_A_SHELL = re.compile(r"""[\s$`'"\\|;&<>(){}\[\]*?!#~]""")


class FormType(click.ParamType):  # type: ignore[type-arg]
    def __init__(self, form: Form) -> None:
        self.form, self.name = form, form.metavar

    def split_envvar_value(self, text: str) -> list[str]:
        """click would split at spaces, which names may have."""
        return text.split(self.form.repeats_with) if self.form.repeats_with else [text]

    def convert(self, value: Any, param: Any, ctx: Any) -> Any:
        try:
            return self.form.read(value)
        except ValueError as error:
            self.fail(str(error), param, ctx)


class SectionOption(click.Option):
    section = "Options"


class Command(click.Command):
    """Sets up logging before it runs, and lists its options under their sections' titles."""

    def invoke(self, ctx: click.Context) -> Any:
        _log.set_up_logging(bool(ctx.params.get("quiet")))
        _warn_of_unknown_variables(ctx.find_root().command)
        return super().invoke(ctx)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[tuple[str, str]]] = {}
        for parameter in self.get_params(ctx):
            if (row := parameter.get_help_record(ctx)) is not None:
                title = getattr(parameter, "section", SectionOption.section)
                sections.setdefault(title, []).append(row)
        for title, rows in sections.items():
            with formatter.section(title):
                formatter.write_dl(rows)


def _warn_of_unknown_variables(main: click.Command) -> None:
    commands = main.commands.values() if isinstance(main, click.Group) else [main]
    known = {str(each.envvar) for command in commands for each in command.params} | {TOKEN}
    for name in sorted(os.environ.keys() - known):
        # The Kafka clients check the names of their own settings.
        if name.startswith(PREFIX) and not name.startswith(f"{PREFIX}KAFKA_"):
            (nearest,) = difflib.get_close_matches(name, known, n=1, cutoff=0)
            _log.log.warning("nothing reads the variable %s; the nearest is %s", name, nearest)


def spelled(name: str, value: object = None) -> str:
    """The flag for an option's Python name, with its value if it takes one."""
    flag = FLAGS.get(name, "--" + name.replace("_", "-"))
    if value is None or isinstance(value, bool):
        return flag
    text = ",".join(map(str, value)) if isinstance(value, list) else str(value)
    return f"{flag} {shlex.quote(text) if SPECIAL_IN_A_SHELL.search(text) else text}"


def option(
    flag: str, help: str, form: Form | None = None, *name: str, **settings: Any
) -> Decorator:
    """Has no default, so that what was left out can be taken from a saved state."""
    if form is SWITCH:
        settings["is_flag"] = True
    elif form is not None:
        settings |= {"type": FormType(form), "metavar": form.metavar}
        if form.repeats_with:
            settings |= {"multiple": True, "callback": _joined}
        elif form is FIELD:
            settings |= {"multiple": True, "callback": _only_one}
    if not settings.get("multiple") and not settings.get("required"):
        settings["default"] = None
    variable = PREFIX + flag.split("/")[0][2:].upper().replace("-", "_")
    return click.option(flag, *name, cls=SectionOption, help=help, envvar=variable, **settings)


def _joined(context: click.Context, parameter: click.Parameter, repeats: Any) -> list[Any] | None:
    return [item for repeat in repeats for item in repeat] if repeats else None


def _only_one(context: click.Context, parameter: click.Parameter, fields: Any) -> str | None:
    """click would take the last, and the field before it would silently become a feature."""
    if len(set(fields)) > 1:
        raise click.BadParameter(
            f"it takes one field, and was given {', '.join(map(repr, fields))}"
        )
    return fields[0] if fields else None


def flag(name: str, help: str) -> Decorator:
    return option(name, help, SWITCH)


def options_for(declarations: Mapping[str, Option], *names: str) -> Decorator:
    """The options with these names, or else all."""
    options = []
    for name in names or declarations:
        declared = declarations[name]
        if declared.flag is None:
            options.append(option(spelled(name), declared.help, declared.form, name))
        else:
            options.append(option(declared.flag, declared.help, declared.form))
    return together(*options)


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


def arguments_of(function: Callable[..., Any], options: Options) -> Options:
    """The options that the function takes under the same names."""
    return pick(options, *inspect.signature(function).parameters)
