"""A checkpoint from before a file's last line, in case that line was only half written.

A finished file may lack its last line feed, so such a line is learned. If the file then grows, the
next run starts from the checkpoint kept here, and takes the line again, whole.
"""

from stream_perceptron._state.positions import FILE
from stream_perceptron.connectors._batch import EventBatch
from stream_perceptron.connectors._labels.ordered import LABELS


class LastLine:
    def __init__(self, checkpoint: bytes | None = None) -> None:
        self.checkpoint = checkpoint  # packed
        self.was_kept_in_this_run = False

    def keep(self, checkpoint: bytearray) -> None:
        self.checkpoint, self.was_kept_in_this_run = bytes(checkpoint), True

    def note(self, batch: EventBatch) -> None:
        """Drops the checkpoint if the batch could not be read a second time after going back.

        The files of the run that kept the checkpoint can be: a file of labels may end while the
        file of events goes on. A pipe, a topic or a later run's input may not.
        """
        if self.checkpoint is None or batch.start == batch.stop:
            return
        is_from_file = batch.records.stream.removeprefix(LABELS).startswith(FILE)
        if not (self.was_kept_in_this_run and is_from_file):
            self.checkpoint, self.was_kept_in_this_run = None, False
