"""The way back to before a file's last line, which may have been half written.

A finished file may lack its last line feed, so that line is learned. If the file then grows, the
next run starts from the checkpoint that was kept here, and takes the line again, whole.
"""

from stream_perceptron.connectors._batch import EventBatch


class LastLine:
    def __init__(self, checkpoint: bytes | None = None) -> None:
        self.checkpoint = checkpoint  # packed
        self.was_kept_in_this_run = False

    def keep(self, checkpoint: bytearray) -> None:
        self.checkpoint, self.was_kept_in_this_run = bytes(checkpoint), True

    def note(self, batch: EventBatch) -> None:
        """Gives up the way back once it would undo events that might not come again."""
        if self.checkpoint is None or batch.start == batch.stop:
            return
        # Within one run, a file of labels can end while the file of events goes on.
        is_from_file = batch.records.stream.startswith(("file:", "labels:file:"))
        if not (self.was_kept_in_this_run and is_from_file):
            self.checkpoint, self.was_kept_in_this_run = None, False
