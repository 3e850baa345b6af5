"""When to stop."""

from typing import Any

import click

from stream_perceptron._budget import Budget

from .declaring import (
    COUNT,
    Options,
    flag,
    option,
    pick,
    section,
    spelled,
)

BUDGET_OPTIONS = ("passes", "tolerance", "max_mistakes", "per", "on_budget")

budget_options = section(
    "When to stop",
    option("--passes", "At most this many passes. Default: 1.", **COUNT),
    option(
        "--tolerance",
        "Stop after a pass with at most this many mistakes. Default: 0.",
        type=click.IntRange(min=0),
        metavar="N",
    ),
    option("--max-mistakes", "The mistake budget.", **COUNT),
    option("--per", "Count those mistakes within the last N labelled events.", **COUNT),
    option("--on-budget", "Default: stop.", type=click.Choice(["stop", "freeze"])),
    flag("--shuffle", "Take each pass in a random order."),
)


def budget_from(options: Options, saved: dict[str, Any]) -> Budget:
    settings = saved | {
        "max_passes" if name == "passes" else name: value
        for name, value in pick(options, *BUDGET_OPTIONS).items()
    }
    for name in pick(options, "per", "on_budget"):
        if settings.get("max_mistakes") is None:
            raise click.UsageError(f"{spelled(name)} needs --max-mistakes")
    if settings.get("per") and settings["per"] < settings["max_mistakes"]:
        raise click.UsageError("--per is below --max-mistakes, so the budget could never be spent")
    if options.get("tolerance") and settings.get("max_passes", 1) == 1:
        raise click.UsageError("--tolerance needs --passes above 1")
    return Budget(**settings)
