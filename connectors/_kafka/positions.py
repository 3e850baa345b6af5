"""Our place in a partition, and whether the broker's log still agrees with it."""

import datetime
import logging
from collections.abc import Collection, Mapping
from typing import NamedTuple, Self

from stream_perceptron._events.times import to_seconds
from stream_perceptron._state.positions import Position
from stream_perceptron._text import option

from .clients.interface import Partition
from .cluster import NO_TOPIC_ID, Cluster, Survey, is_same_topic

log = logging.getLogger("stream_perceptron")


class LogPosition(NamedTuple):
    """`offset` may be past `last + 1`, because transaction markers take up offsets too."""

    offset: int  # the next to read
    topic_id: str
    epoch: int | None = None  # of the leader that took the last record
    last: int = -1  # that record's offset

    @classmethod
    def from_saved(cls, saved: Position) -> Self:
        return cls(**{name: saved[name] for name in cls._fields if name in saved})

    @classmethod
    def unread(cls, partition: Partition, offset: int, survey: Survey) -> Self:
        """A position from which nothing was read yet. It takes the present leader's epoch."""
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
    """The result of checking a position."""

    position: LogPosition  # from which to go on
    gap: str | None = None  # the message that says what was lost
    skipped: int = 0  # offsets that the log has lost


def look_up(
    cluster: Cluster,
    survey: Survey,
    positions: Mapping[Partition, LogPosition],
    newest_epochs: Mapping[Partition, int],
) -> dict[Partition, Log]:
    existing = [partition for partition in positions if partition in survey.ends]
    epochs = {p: epoch for p in existing if (epoch := positions[p].epoch) is not None}
    epoch_ends = cluster.epoch_ends(epochs, newest_epochs)
    starts, ends = cluster.starts(existing), cluster.high_watermarks(existing)
    return {p: Log(survey.ids[p[0]], starts[p], ends[p], epoch_ends.get(p)) for p in existing}


def check(partition: Partition, position: LogPosition, broker_log: Log) -> Finding:
    """Compares a position with the log that the broker has now."""
    name, offset = "{}:{}".format(*partition), position.offset
    if not is_same_topic(position.topic_id, broker_log.topic_id):
        gap = f"the topic {partition[0]!r} was deleted and created again, so its offsets are void"
        return Finding(LogPosition(broker_log.start, broker_log.topic_id), gap)
    if offset < broker_log.start:
        gap = (
            f"{name} now starts at offset {broker_log.start}, past our position {offset}: offsets "
            f"{offset} to {broker_log.start - 1} expired unread"
        )
        return Finding(
            LogPosition(broker_log.start, broker_log.topic_id), gap, broker_log.start - offset
        )
    if broker_log.epoch_end is not None and broker_log.epoch_end <= position.last:
        lost = offset - broker_log.epoch_end
        gap = (
            f"{name} was truncated by a new leader: it lost the {lost:,} offsets "
            f"from {broker_log.epoch_end} to {offset - 1}, which we had passed, and now reuses them"
        )
        offset = max(broker_log.epoch_end, broker_log.start)
        expired = offset - broker_log.epoch_end  # of the records that replaced them
        return Finding(LogPosition(offset, broker_log.topic_id), gap, lost + expired)
    if offset > broker_log.end:
        gap = f"{name} now ends at offset {broker_log.end}, before our position {offset}"
        return Finding(
            LogPosition(broker_log.end, broker_log.topic_id), gap, offset - broker_log.end
        )
    if broker_log.epoch_end is not None and broker_log.epoch_end < offset:
        # Only markers were passed since, and they may have been replaced. Reading again is safe.
        offset = max(broker_log.epoch_end, broker_log.start)
    topic_id = position.topic_id if broker_log.topic_id in NO_TOPIC_ID else broker_log.topic_id
    return Finding(position._replace(offset=offset, topic_id=topic_id))


class Start:
    """Where a topic is first read from."""

    def __init__(self, given: str | float | datetime.datetime | None) -> None:
        self.given = given.isoformat() if isinstance(given, datetime.datetime) else given
        self.time = None
        if self.given is not None and self.given not in ("earliest", "latest"):
            try:
                self.time = to_seconds(self.given)
            except (ValueError, TypeError):
                raise ValueError(
                    f"{option('start')} is earliest, latest or a time such as "
                    f"2026-03-01T12:00:00Z, not {given!r}"
                ) from None

    def positions(
        self, cluster: Cluster, survey: Survey, partitions: Collection[Partition]
    ) -> dict[Partition, LogPosition]:
        offsets = {partition: survey.ends[partition] for partition in partitions}
        if self.time is not None:
            for partition, offset in cluster.offsets_at(partitions, self.time).items():
                offsets[partition] = min(offset, offsets[partition])
        elif self.given != "latest":
            offsets = cluster.starts(partitions)
        return {p: LogPosition.unread(p, offset, survey) for p, offset in offsets.items()}

    def say_it_has_no_effect(self, topics: Collection[str]) -> None:
        if topics and self.given is not None:
            log.warning(
                "%s has no effect on %s, which goes on from its saved position",
                option("start", self.given),
                ", ".join(map(repr, sorted(topics))),
            )


EARLIEST = Start(None)
