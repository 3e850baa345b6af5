"""The `plot` command."""

import click


@click.group()
def plot() -> None:
    """Draw pictures."""
