"""When to stop."""

from typing import Any

import click

from stream_perceptron._budget import Budget
from stream_perceptron._option import COUNT, choice, whole

from .declaring import (
    Options,
    arguments_of,
    flag,
    option,
    pick,
    section,
    spelled,
)

budget_options = section(
    "When to stop",
    option("--passes", "At most this many passes. Default: 1.", COUNT),
    option(
        "--tolerance",
        "Stop after a pass with at most this many mistakes. Default: 0.",
        whole(0),
    ),
    option("--max-mistakes", "The mistake budget.", COUNT),
    option("--per", "Count those mistakes within the last N labelled events.", COUNT),
    option("--on-budget", "Default: stop.", choice("stop", "freeze")),
    flag("--shuffle", "Take each pass in a random order."),
)


def budget_from(options: Options, saved: dict[str, Any]) -> Budget:
    settings = saved | arguments_of(Budget, options)
    if "passes" in options:
        settings["max_passes"] = options["passes"]
    for name in pick(options, "per", "on_budget"):
        if settings.get("max_mistakes") is None:
            raise click.UsageError(f"{spelled(name)} needs --max-mistakes")
    if settings.get("per") and settings["per"] < settings["max_mistakes"]:
        raise click.UsageError("--per is below --max-mistakes, so the budget could never be spent")
    if options.get("tolerance") and settings.get("max_passes", 1) == 1:
        raise click.UsageError("--tolerance needs --passes above 1")
    return Budget(**settings)
