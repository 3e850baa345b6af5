"""Our place in a partition, and whether the broker's log still agrees with it."""

from collections.abc import Mapping
from typing import NamedTuple, Self

from stream_perceptron._state.positions import Position

from .clients.interface import Partition
from .cluster import NO_TOPIC_ID, Cluster, Survey, is_same_topic


class LogPosition(NamedTuple):
    """Transaction markers may lie between the last record and the offset, under any leader."""

    offset: int  # the next to read
    topic_id: str
    epoch: int | None = None  # of the leader that took the last record
    last: int = -1  # that record's offset

    @classmethod
    def from_saved(cls, saved: Position) -> Self:
        return cls(**{name: saved[name] for name in cls._fields if name in saved})

    @classmethod
    def unread(cls, partition: Partition, offset: int, survey: Survey) -> Self:
        """Where reading begins. What lies before it is vouched for by the present leader."""
        return cls(offset, survey.ids[partition[0]], survey.epochs.get(partition), offset - 1)

    def saved(self) -> Position:
        return self._asdict()


class Log(NamedTuple):
    """A partition as its leader has it now."""

    topic_id: str
    start: int
    end: int
    epoch_end: int | None  # where the epoch of our position ends, if another has followed it


class Finding(NamedTuple):
    position: LogPosition  # from which to go on
    gap: str | None = None
    skipped: int = 0  # offsets that will never be read


def look_up(
    cluster: Cluster,
    survey: Survey,
    positions: Mapping[Partition, LogPosition],
    seen_epochs: Mapping[Partition, int],
) -> dict[Partition, Log]:
    present = [partition for partition in positions if partition in survey.ends]
    epochs = {p: epoch for p in present if (epoch := positions[p].epoch) is not None}
    epoch_ends = cluster.epoch_ends(epochs, seen_epochs)
    starts, ends = cluster.starts(present), cluster.high_watermarks(present)
    return {p: Log(survey.ids[p[0]], starts[p], ends[p], epoch_ends.get(p)) for p in present}


def check(partition: Partition, position: LogPosition, log: Log) -> Finding:
    name, offset = "{}:{}".format(*partition), position.offset
    if not is_same_topic(position.topic_id, log.topic_id):
        gap = f"the topic {partition[0]!r} was deleted and created again, so its offsets are void"
        return Finding(LogPosition(log.start, log.topic_id), gap)
    if offset < log.start:
        gap = (
            f"{name} now starts at offset {log.start}, past our position {offset}: offsets "
            f"{offset} to {log.start - 1} expired unread"
        )
        return Finding(LogPosition(log.start, log.topic_id), gap, log.start - offset)
    if log.epoch_end is not None and log.epoch_end <= position.last:
        gap = (
            f"{name} was truncated by a new leader: it lost the {offset - log.epoch_end:,} offsets "
            f"from {log.epoch_end} to {offset - 1}, which we had passed, and now reuses them"
        )
        offset = max(log.epoch_end, log.start)
        return Finding(LogPosition(offset, log.topic_id), gap, offset - log.epoch_end)
    if offset > log.end:
        gap = f"{name} now ends at offset {log.end}, before our position {offset}"
        return Finding(LogPosition(log.end, log.topic_id), gap)
    if log.epoch_end is not None and log.epoch_end < offset:
        # Only markers were passed since, and they may have been replaced. Reading again is safe.
        offset = max(log.epoch_end, log.start)
    topic_id = position.topic_id if log.topic_id in NO_TOPIC_ID else log.topic_id
    return Finding(position._replace(offset=offset, topic_id=topic_id))
