"""Options for watching a run."""

import click

from .declaring import option, section

listen_options = section(
    "Watching",
    option("--listen", "Serve the status page, /metrics and /predict.", metavar="[HOST:]PORT"),
    option(
        "--window",
        "How many labelled events count as recent. Default: 1000.",
        type=click.IntRange(1, 1_000_000),
        metavar="N",
    ),
)
