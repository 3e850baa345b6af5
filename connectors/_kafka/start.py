"""Where a topic is first read from."""

import datetime
import logging
from collections.abc import Collection

from stream_perceptron._events.times import to_seconds
from stream_perceptron._text import option

from .clients.interface import Partition
from .cluster import Cluster, Survey
from .positions import LogPosition

log = logging.getLogger("stream_perceptron")


class Start:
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
