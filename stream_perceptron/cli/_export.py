"""The `export` command."""

from pathlib import Path
from typing import Any

import click

from stream_perceptron._state.checkpoint import Checkpoint, pack_checkpoint
from stream_perceptron._state.file import WriterLock, read_file, write_atomically
from stream_perceptron._state.model import dump_model, restore_model
from stream_perceptron.connectors._places import read_checkpoint

from . import _log, _running
from ._options.declaring import Command, given
from ._options.kafka import kafka_config, kafka_from
from ._options.outputs import saved_state

# What people hope for when they give these extensions.
OTHER_FORMATS = {
    **{".onnx": "ONNX", ".pmml": "PMML", ".xml": "XML", ".json": "JSON", ".csv": "CSV"},
    **{".pkl": "a pickle", ".pickle": "a pickle", ".joblib": "a pickle", ".txt": "text"},
    **{".pt": "PyTorch", ".h5": "HDF5", ".npz": "NumPy", ".safetensors": "safetensors"},
}


@click.command(cls=Command)
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@saved_state
@kafka_config
def export(file: Path, **raw: Any) -> None:
    """Save a state's model, such as a group's, to a new state FILE.

    FILE is in stream-perceptron's own format, for `load`, `serve` and `--start-from`.
    """
    with _running.one_line_errors():
        options = given(raw)
        checkpoint = read_checkpoint(options["state"], kafka_from(options))
        model = restore_model(checkpoint.model, checkpoint.name)
        with WriterLock(file):
            if file.exists() and read_file(file).run is not None:
                raise click.UsageError(f"{file} holds a trainer's run, which this would replace")
            exported = Checkpoint(
                model=dump_model(model), input=checkpoint.input, entities=checkpoint.entities
            )
            write_atomically(file, pack_checkpoint(exported))
        if entities := checkpoint.input.entities:
            _log.log.warning(
                "the model needs the past of each %.200s, %s",
                " and ".join(entities),
                "which stays with the group, so the export will answer worse"
                if checkpoint.entities is None
                else "which the export holds as it is now: only `learn` keeps that up to date",
            )
        if (other := OTHER_FORMATS.get(file.suffix.lower())) is not None:
            _log.log.warning(
                "%s is a stream-perceptron state, not %s, which export cannot write. `load`, "
                "`predict` and `serve` read it, and `inspect --json` gives the weights as JSON",
                *(file, other),
            )
