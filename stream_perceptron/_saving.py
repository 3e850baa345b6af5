"""`save` and `load`, for a model on its own."""

import logging
from pathlib import Path

from ._model import LinearModel
from ._state.checkpoint import Checkpoint, pack_checkpoint
from ._state.file import StatePath, WriterLock, write_atomically
from ._state.model import dump_model, restore_model

log = logging.getLogger("stream_perceptron")


def save(model: LinearModel, path: StatePath) -> None:
    """Writes the model to a file, which is replaced atomically.

    Examples
    --------
    >>> from stream_perceptron import Perceptron
    >>> model = Perceptron()
    >>> model.learn_one({"amount": 900}, "fraud")
    >>> save(model, "model.state")

    """
    with WriterLock(Path(path)):
        write_atomically(Path(path), pack_checkpoint(Checkpoint(model=dump_model(model))))


def load(path: StatePath) -> LinearModel:
    """The model in a state file, even while a trainer writes it, or in a group's state topic.

    Examples
    --------
    >>> from stream_perceptron import Perceptron, save
    >>> save(Perceptron(classes=("ok", "fraud")), "model.state")
    >>> load("model.state").labels
    ['ok', 'fraud']

    """
    # Imported here, so that a program that only learns does not load the connectors.
    from .connectors._places import read_checkpoint

    checkpoint = read_checkpoint(path)
    if (transform := checkpoint.input.transform) is not None:
        log.warning("%s learned from what %.200r gives: apply it to each event", path, transform)
    if entities := checkpoint.input.entities:
        log.warning(
            "%s learned from the past of each %.200s, which `load` leaves behind, so the model "
            "will answer worse: use `serve`, `predict` or feed(…, state=…, learn=False)",
            *(path, " and ".join(entities)),
        )
    return restore_model(checkpoint.model, checkpoint.name)
