"""Sinks and saved states, from what users call them."""

import contextlib
import os
from collections.abc import Callable

from stream_perceptron._state.checkpoint import Checkpoint
from stream_perceptron._state.file import StatePath

from ._kafka.settings import KafkaOptions, is_kafka
from ._sinks.file import open_file_sink
from ._sinks.sink import Sink
from ._stores.follower import FileReader, StateReader


def open_sink(
    location: str | os.PathLike[str],
    append: bool,
    kafka: KafkaOptions,
    keep_waiting: Callable[[], bool],
) -> Sink:
    path = os.fspath(location)
    if is_kafka(path):
        from ._kafka.sink import KafkaSink

        return KafkaSink(path, kafka, keep_waiting)
    return open_file_sink(path, append, keep_waiting)


def open_state(location: StatePath, kafka: KafkaOptions) -> StateReader:
    if is_kafka(location):
        from ._kafka.group.reader import GroupReader

        return GroupReader(str(location), kafka)
    return FileReader(location)


def read_checkpoint(location: StatePath, kafka: KafkaOptions | None = None) -> Checkpoint:
    with contextlib.closing(open_state(location, kafka or KafkaOptions())) as reader:
        return reader.read()
