"""`--inbox`: HTTP as the source, and the defaults that suit it."""

import click

from stream_perceptron.connectors._inbox.source import INBOX_TIMEOUT, LOCATION

from .declaring import Options, flag

DEFAULTS = {"id": "id", "label": "label", "label_timeout": INBOX_TIMEOUT}

inbox_option = flag(
    "--inbox",
    "Instead of SOURCE, take events and labels over HTTP and in the page. "
    "Needs --state and --listen.",
)


def inbox_location(sources: tuple[str, ...], options: Options) -> str:
    """What `open_source` calls the inbox."""
    if sources:
        raise click.UsageError("--inbox is the source: give no SOURCE with it")
    if "group" in options:
        raise click.UsageError("--inbox is for a single trainer, and takes no --group")
    if "state" not in options:
        raise click.UsageError("--inbox needs --state, beside which it keeps what it is sent")
    if "listen" not in options:
        raise click.UsageError("--inbox needs --listen, such as --listen 9464")
    return LOCATION
