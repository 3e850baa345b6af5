"""Topics as a source. The checkpoint owns the offsets; the broker is told nothing."""

import bisect
import contextlib
import logging
import time
from collections import deque
from collections.abc import Collection
from typing import Any

from stream_perceptron._errors import ConnectorError
from stream_perceptron._state.positions import Position, Positions
from stream_perceptron._text import option
from stream_perceptron.connectors._batch import MAX_RECORD, EventBatch, Oversized, Records
from stream_perceptron.connectors._sources.source import NewDecoder, NewFormat, Plan, Source

from .clients.interface import Fetched, OffsetGone, Partition, Reader, open_reader
from .cluster import Cluster, Probe, Survey, Unreachable
from .settings import KafkaOptions, parse_address

log = logging.getLogger("stream_perceptron")


def stream_of(partition: Partition) -> str:
    return f"kafka:{partition[0]}:{partition[1]}"


class KafkaSource(Source):
    can_rewind = True

    def __init__(
        self,
        url: str,
        new_format: NewFormat,
        new_decoder: NewDecoder,
        options: KafkaOptions,
        until_end: bool,
        start: str,
        accept_gaps: bool,
    ) -> None:
        if start not in ("earliest", "latest"):
            raise ValueError(f'start is "earliest" or "latest", not {start!r}')
        self.name, self.kafka = url, options
        self.new_format, self.new_decoder = new_format, new_decoder
        self.servers, self.topics = parse_address(url)
        self.until_end, self.start, self.accept_gaps = until_end, start, accept_gaps
        self.label_topics: Collection[str] = ()
        self.resources = contextlib.ExitStack()
        self.ids: dict[str, str] = {}
        self.next: dict[Partition, int] = {}  # the offset after the last batch made
        self.firsts: dict[Partition, int] = {}  # where a pass starts, if there are several
        self.bounds: dict[Partition, int] | None = None  # where reading ends
        self.pending: deque[EventBatch] = deque()
        self.held: Collection[str] = ()
        self.paused: set[Partition] = set()
        self.lost = 0

    def connect(self) -> None:
        self.cluster = Cluster(self.servers, self.kafka)
        self.resources.callback(self.cluster.close)
        self.probe = Probe(self.cluster, self.topics)
        self.resources.callback(self.probe.close)
        self.surveyed = self.probe.latest

    def open(self, plan: Plan) -> bool:
        self.connect()
        self.reader: Reader = open_reader(self.servers, self.kafka)
        self.resources.callback(self.reader.close)
        self.follow_plan(plan)
        ends = self.surveyed.ends
        saved = {p: plan.positions[stream_of(p)] for p in ends if stream_of(p) in plan.positions}
        self.place(saved, ends, ends if self.start == "latest" else {})
        self.bounds = dict(ends) if self.until_end or plan.replays else None
        if self.bounds is not None and plan.replays:
            # Every pass covers the same records, across restarts too.
            starts = self.cluster.starts(ends)
            for p, offset in self.next.items():
                position = saved[p] if p in saved and saved[p]["topic_id"] == self.ids[p[0]] else {}
                self.firsts[p] = position.get("first", starts[p] if position else offset)
                self.bounds[p] = min(position.get("end", ends[p]), ends[p])
        self.assign()
        plan.positions.update({stream_of(p): self.position(p, self.next[p]) for p in self.next})
        return bool(saved)

    def follow_plan(self, plan: Plan) -> None:
        self.decoder = self.new_decoder(self.new_format(plan), plan)
        self.with_times, self.ended = plan.needs_times, False

    def place(
        self,
        saved: dict[Partition, dict[str, Any]],
        partitions: Collection[Partition],
        defaults: dict[Partition, int],
    ) -> None:
        """Sets where each partition is read from. One added to a known topic is read whole."""
        starts = self.cluster.starts(partitions)
        known = {topic for topic, _ in saved}
        offsets = starts | {p: at for p, at in defaults.items() if p[0] not in known}
        self.next = {p: saved[p]["offset"] if p in saved else offsets[p] for p in partitions}
        self.verify(self.surveyed, {p: position["topic_id"] for p, position in saved.items()})

    def verify(self, survey: Survey, topic_ids: dict[Partition, str]) -> bool:
        """Stops at, or accepts, any position that the broker no longer has. True if it had one."""
        # By partition: in a group, some may have moved on to the new topic already.
        void = {p for p, topic_id in topic_ids.items() if topic_id != survey.ids[p[0]]}
        for topic in sorted({topic for topic, _ in void}):
            self._gap(f"the topic {topic!r} was deleted and created again, so its offsets are void")
        offsets = {p: offset for p, offset in self.next.items() if p in survey.ends}
        starts, ends = self.cluster.starts(offsets), self.cluster.high_watermarks(offsets)
        lost = 0
        for partition, offset in offsets.items():
            name, start, end = "{}:{}".format(*partition), starts[partition], ends[partition]
            if partition in void:
                offsets[partition] = start
            elif offset < start:
                self._gap(
                    f"{name} now starts at offset {start}, past our position {offset}: offsets "
                    f"{offset} to {start - 1} expired unread"
                )
                lost += start - offset
                offsets[partition] = start
            elif offset > end:
                self._gap(f"{name} now ends at offset {end}, before our position {offset}")
                offsets[partition] = end
        moved = [p for p in offsets if offsets[p] != self.next[p] or p in void]
        self.ids, self.next, self.lost = survey.ids, offsets, self.lost + lost
        if self.bounds is not None:  # an end that is gone would be waited for for ever
            self.bounds = {p: min(end, survey.ends.get(p, 0)) for p, end in self.bounds.items()}
        self.firsts = {
            p: starts[p] if p in void else self.firsts[p] for p in offsets if self.firsts
        }
        self.announce(moved)
        return bool(moved)

    def announce(self, partitions: Collection[Partition]) -> None:
        """Gives the loop these positions to save, though no record led to them."""
        self.pending.extend(self._batch(Fetched(p, [], [], None), self.next[p]) for p in partitions)

    def _gap(self, message: str) -> None:
        if not self.accept_gaps:
            raise ConnectorError(
                f"{message}; {option('accept_gaps', True)} goes on from what is there"
            )
        log.warning("%s", message)

    def assign(self) -> None:
        self.reader.assign(self.next)
        self.paused = set()

    def position(self, partition: Partition, offset: int) -> dict[str, Any]:
        position = {"offset": offset, "topic_id": self.ids[partition[0]]}
        if self.bounds is not None and partition in self.firsts:
            position |= {"first": self.firsts[partition], "end": self.bounds[partition]}
        return position

    def rewind(self, positions: Positions, pass_number: int) -> None:
        self.next, self.ended = dict(self.firsts), False
        self.pending.clear()
        self.assign()
        positions.update({stream_of(p): self.position(p, self.next[p]) for p in self.next})

    def read(self, timeout: float) -> EventBatch | None:
        if not self.pending:
            self._follow_survey()
            if self.at_end():
                self.ended = True
                return None
            self._fetch(timeout)
        return self.pending.popleft() if self.pending else None

    def at_end(self) -> bool:
        return self.bounds is not None and not self.pending and not self._unread(self.bounds)

    def _follow_survey(self) -> None:
        survey = self.probe.latest
        if survey is self.surveyed:
            return
        self.surveyed = survey
        if survey.ids != self.ids:
            self._recover()
        elif added := self.added(survey):
            with contextlib.suppress(Unreachable):
                self.next |= self.cluster.starts(added)
                self.assign()

    def added(self, survey: Survey) -> list[Partition]:
        return [] if self.bounds is not None else [p for p in survey.ends if p not in self.next]

    def _recover(self, truncated: bool = False) -> None:
        try:
            topic_ids = {partition: self.ids[partition[0]] for partition in self.next}
            if not self.verify(self.cluster.survey(self.topics), topic_ids) and truncated:
                self._gap(f"{self.name} lost records that were read, and has others in their place")
        except Unreachable:  # the probe reports it, and this is tried again
            time.sleep(0.1)
        self.assign()

    def _fetch(self, timeout: float) -> None:
        unread = self.next if self.bounds is None else self._unread(self.bounds)
        paused = {p for p in self.next if p not in unread or stream_of(p) in self.held}
        if paused != self.paused:
            self.reader.pause(paused - self.paused)
            self.reader.resume(self.paused - paused)
            self.paused = paused
        try:
            polled = self.reader.poll(timeout, self.with_times)
        except OffsetGone as gone:
            self._recover(gone.truncated)
            return
        for fetched in polled:
            self._advance(fetched, fetched.offsets[-1] + 1)
        if not polled:
            # Transaction markers and aborted records take up offsets too.
            for partition in self._unread(self.bounds or self.surveyed.ends):
                self._advance(Fetched(partition, [], [], None), self.reader.position(partition))

    def _advance(self, fetched: Fetched, end: int | None) -> None:
        partition = fetched.partition
        if end is None or partition not in self.next:
            return
        end = min(end, self.bounds[partition]) if self.bounds else end
        if end > self.next[partition]:
            self.pending.append(self._batch(fetched, end))
            self.next[partition] = end

    def _batch(self, fetched: Fetched, end: int) -> EventBatch:
        (topic, number), offsets, values, times = fetched[:4]
        first = bisect.bisect_left(offsets, self.next[topic, number])
        kept = slice(first, bisect.bisect_left(offsets, end))
        offsets, values, template = offsets[kept], values[kept], self.position((topic, number), end)
        if max(map(len, filter(None, values)), default=0) > MAX_RECORD:
            values = [Oversized(v[:1000]) if v and len(v) > MAX_RECORD else v for v in values]

        def place(index: int) -> str:
            return f"{topic}:{number}:{offsets[index]}"

        def position_after(taken: int) -> Position:
            return template | {"offset": offsets[taken] if taken < len(offsets) else end}

        records = Records(
            stream=stream_of((topic, number)),
            values=values,
            id=place,
            place=place,
            position_after=position_after,
            times=times and times[kept],
            partition=number,
        )
        batch = EventBatch.decode(records, self.decoder)
        batch.holds_labels = topic in self.label_topics
        return batch

    def _unread(self, ends: dict[Partition, int]) -> list[Partition]:
        return [p for p, offset in self.next.items() if offset < ends.get(p, 0)]

    def behind(self) -> Collection[str]:
        if self.bounds is None and not self.ready():
            return ()
        unread = self._unread(self.bounds or self.surveyed.ends)
        return {*map(stream_of, unread), *(batch.records.stream for batch in self.pending)}

    def hold(self, streams: Collection[str]) -> None:
        self.held = streams

    def streams(self) -> Collection[str]:
        return [stream_of(partition) for partition in self.next]

    def lag(self) -> dict[Partition, int]:
        ends = self.probe.latest.ends
        return {p: max(ends.get(p, 0) - offset, 0) for p, offset in self.next.copy().items()}

    def share_read(self) -> float | None:
        total = sum(self.bounds.values()) if self.bounds else 0
        return min(sum(self.next.copy().values()) / total, 1.0) if total else None

    def skipped(self) -> int:
        lost, self.lost = self.lost, 0
        return lost

    def ready(self) -> bool:
        return self.probe.reachable()

    def close(self) -> None:
        self.resources.close()
