"""The `export` command."""

from pathlib import Path
from typing import Any

import click

from stream_perceptron._state.checkpoint import Checkpoint, pack_checkpoint
from stream_perceptron._state.file import WriterLock, read_file, write_atomically
from stream_perceptron._state.model import dump_model, restore_model
from stream_perceptron.connectors._places import read_checkpoint

from . import _running
from ._options.declaring import Command, given
from ._options.kafka import kafka_config, kafka_from
from ._options.outputs import saved_state


@click.command(cls=Command)
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@saved_state
@kafka_config
def export(file: Path, **raw: Any) -> None:
    """Save a state's model, such as a group's, to a new state FILE."""
    with _running.one_line_errors():
        options = given(raw)
        checkpoint = read_checkpoint(options["state"], kafka_from(options))
        model = restore_model(checkpoint.model, checkpoint.name)
        with WriterLock(file):
            if file.exists() and read_file(file).run is not None:
                raise click.UsageError(f"{file} holds a trainer's run, which this would replace")
            exported = Checkpoint(model=dump_model(model), input=checkpoint.input)
            write_atomically(file, pack_checkpoint(exported))
