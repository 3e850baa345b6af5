"""Topics as a source. The checkpoint owns the offsets; the broker is told nothing."""

import bisect
import contextlib
import datetime
import logging
import time
from collections import deque
from collections.abc import Collection, Mapping
from dataclasses import replace

from stream_perceptron._errors import ConnectorError
from stream_perceptron._state.positions import Position, Positions
from stream_perceptron._text import option
from stream_perceptron.connectors._batch import MAX_RECORD, Decoder, EventBatch, Oversized, Records
from stream_perceptron.connectors._sources.source import NewDecoder, NewFormat, Plan, Source

from .clients import open_reader
from .clients.interface import Fetched, OffsetGone, Partition, Reader, Unreachable
from .cluster import RETRY_FOR_AT_WORK, Cluster, Probe, Survey, is_same_topic
from .positions import EARLIEST, LogPosition, Start, check, look_up
from .settings import KafkaOptions, parse_address

log = logging.getLogger("stream_perceptron")

BATCH = 1000  # records


def stream_of(partition: Partition) -> str:
    return f"kafka:{partition[0]}:{partition[1]}"


def topic_of(stream: str) -> str:
    return stream.split(":")[1]


class KafkaSource(Source):
    """Reads all partitions of its topics, and checks each position against the broker's log."""

    can_rewind = True

    def __init__(
        self,
        url: str,
        new_format: NewFormat,
        new_decoder: NewDecoder,
        options: KafkaOptions,
        until_end: bool,
        start: str | float | datetime.datetime | None,
        accept_gaps: bool,
    ) -> None:
        self.name, self.kafka = url, options
        self.new_format, self.new_decoder = new_format, new_decoder
        self.servers, self.topics = parse_address(url)
        self.until_end, self.start, self.accept_gaps = until_end, Start(start), accept_gaps
        self.label_topics: Collection[str] = ()
        self.batch_size = BATCH
        self.resources = contextlib.ExitStack()
        self.positions: dict[Partition, LogPosition] = {}  # after the last batch handed out
        self.pass_starts: dict[Partition, int] = {}  # where a pass starts, if there are several
        self.end_offsets: dict[Partition, int] | None = None  # where reading ends
        self.fetched: deque[Fetched] = deque()  # not yet handed out in full
        # Positions that moved without a record. An empty batch tells the loop of each.
        self.unreported: set[Partition] = set()
        self.checked_epochs: dict[Partition, int] = {}  # under which a position was verified
        self.held: Collection[str] = ()  # streams that the loop does not want for now
        self.paused: set[Partition] = set()
        self.lost_offsets = 0  # not yet reported to the loop
        self.can_decode = True  # False while the Schema Registry is down

    # Starting

    def connect(self) -> None:
        self.cluster = Cluster(self.servers, self.kafka)
        self.resources.callback(self.cluster.close)
        self.probe = Probe(self.cluster, self.topics)
        self.resources.callback(self.probe.close)
        self.last_survey = self.probe.latest

    def open(self, plan: Plan) -> bool:
        self.connect()
        self.reader: Reader = open_reader(self.servers, self.kafka)
        self.resources.callback(self.reader.close)
        ends = self.last_survey.ends
        saved = {p: plan.positions[stream_of(p)] for p in ends if stream_of(p) in plan.positions}
        known_topics = {topic for topic, _ in saved}
        self.start.say_it_has_no_effect(known_topics)
        new = [(topic, number) for topic, number in ends if topic not in known_topics]
        starts = self.start.positions(self.cluster, self.last_survey, new)
        self.set_positions(
            ends, starts | {p: LogPosition.from_saved(at) for p, at in saved.items()}
        )
        self.end_offsets = dict(ends) if self.until_end or plan.replays else None
        if plan.replays:
            self._pin_passes(saved)
        self.follow_plan(plan)
        self.assign()
        plan.positions.update(self.saved_positions())
        return bool(saved)

    def _pin_passes(self, saved: Mapping[Partition, Position]) -> None:
        """Every pass covers the same records, across restarts too."""
        assert self.end_offsets is not None
        starts = self.cluster.starts(self.positions)
        for p, position in self.positions.items():
            if p in saved and is_same_topic(saved[p]["topic_id"], position.topic_id):
                self.pass_starts[p] = saved[p].get("first", starts[p])
                self.end_offsets[p] = min(
                    saved[p].get("end", self.end_offsets[p]), self.end_offsets[p]
                )
            else:
                self.pass_starts[p] = position.offset

    def follow_plan(self, plan: Plan) -> None:
        self.decoders = self.decoders_for(plan)
        self.with_times, self.ended = plan.needs_times, False
        self.with_keys = any(decoder.needs_keys for decoder in self.decoders.values())
        self.cluster.retry_for = RETRY_FOR_AT_WORK

    def decoders_for(self, plan: Plan) -> dict[str, Decoder]:
        """One for each topic, because a schema's id may mean another schema in another topic."""
        plans = {topic: replace(plan, topic=topic) for topic in self.topics}
        return {topic: self.new_decoder(self.new_format(p), p) for topic, p in plans.items()}

    def set_positions(
        self, partitions: Collection[Partition], saved: Mapping[Partition, LogPosition]
    ) -> None:
        """Sets where each partition is read from. One with no saved position is read whole."""
        added = [partition for partition in partitions if partition not in saved]
        positions = {**saved, **EARLIEST.positions(self.cluster, self.last_survey, added)}
        self.positions = {partition: positions[partition] for partition in partitions}
        self._verify(self.last_survey, partitions, {})

    def assign(self) -> None:
        self.fetched.clear()
        self.paused, self.can_decode = set(), True
        self.seek({partition: at.offset for partition, at in self.positions.items()})

    def seek(self, offsets: Mapping[Partition, int]) -> None:
        self.reader.assign(offsets)

    def saved_positions(self) -> Positions:
        return {stream_of(p): at.saved() | self._pass_limits(p) for p, at in self.positions.items()}

    def _pass_limits(self, partition: Partition) -> Position:
        if self.end_offsets is None or partition not in self.pass_starts:
            return {}
        return {"first": self.pass_starts[partition], "end": self.end_offsets[partition]}

    def rewind(self, positions: Positions, pass_number: int) -> None:
        self.positions = {
            p: LogPosition.unread(p, at, self.last_survey) for p, at in self.pass_starts.items()
        }
        self.ended = False
        self.assign()
        positions.update(self.saved_positions())

    # Keeping the positions true

    def _verify(
        self,
        survey: Survey,
        partitions: Collection[Partition],
        newest_epochs: Mapping[Partition, int],
    ) -> bool:
        """Raises if the broker has lost a position, unless gaps are accepted. True if one moved."""
        positions = {partition: self.positions[partition] for partition in partitions}
        logs = look_up(self.cluster, survey, positions, newest_epochs)
        findings = {
            partition: check(partition, positions[partition], logs[partition]) for partition in logs
        }
        for gap in dict.fromkeys(finding.gap for finding in findings.values() if finding.gap):
            if not self.accept_gaps:
                accept = option("accept_gaps", True)
                raise ConnectorError(f"{gap}; {accept} goes on from what is there")
            log.warning("%s", gap)
        for partition, (position, _, skipped) in findings.items():
            if position != positions[partition]:
                self.unreported.add(partition)
            if partition in self.pass_starts and not is_same_topic(
                position.topic_id, positions[partition].topic_id
            ):
                self.pass_starts[partition] = position.offset
            self.positions[partition] = position
            self.lost_offsets += skipped
        for partition in positions.keys() - logs.keys():  # its topic was created again, with fewer
            del self.positions[partition]
            self.pass_starts.pop(partition, None)
            self.unreported.discard(partition)
        if self.end_offsets is not None:  # a log that has shrunk may never reach its old end
            self.end_offsets = {
                p: min(end, survey.ends.get(p, 0)) for p, end in self.end_offsets.items()
            }
        return any(self.positions.get(partition) != at for partition, at in positions.items())

    def _recover(
        self, partitions: Collection[Partition], newest_epochs: Mapping[Partition, int]
    ) -> None:
        """Verifies these positions, and reads on from wherever that leaves them."""
        try:
            has_moved = self._verify(self.cluster.survey(self.topics), partitions, newest_epochs)
        except Unreachable:  # the probe reports the outage, and the next fetch comes here again
            time.sleep(0.1)
            self.assign()
            return
        self.checked_epochs |= newest_epochs
        if has_moved:
            self.assign()

    def _follow_survey(self) -> None:
        """Acts on what the probe has found: a new leader, a recreated topic or new partitions."""
        before, survey = self.last_survey, self.probe.latest
        if survey is before:
            return
        self.last_survey = survey
        has_new_id = any(
            position.topic_id != survey.ids[topic]
            for (topic, _), position in self.positions.items()
        )
        if has_new_id or survey.epochs != before.epochs:
            self._recover(self.positions, {})
        if added := self.new_partitions(survey):
            with contextlib.suppress(Unreachable):
                self.positions |= EARLIEST.positions(self.cluster, survey, added)
                self.assign()

    def new_partitions(self, survey: Survey) -> list[Partition]:
        if self.end_offsets is not None:  # they hold nothing from before the ends were taken
            return []
        return [partition for partition in survey.ends if partition not in self.positions]

    # Reading

    def read(self, timeout: float) -> EventBatch | None:
        if not self.fetched and not self.unreported:
            self._follow_survey()
            if self.end_offsets is not None and not self.unreported and not self._unread():
                self.ended = True
                return None
            self._fetch(timeout)
        while self.fetched and not self.unreported:
            if (batch := self._cut_batch()) is not None:
                return batch
            if not self.can_decode:
                self.stand_by(timeout)
                return None
        if self.unreported:
            partition = self.unreported.pop()
            return self._batch(Fetched(partition, [], [], None), self.positions[partition].offset)
        return None

    def stand_by(self, timeout: float) -> None:
        time.sleep(timeout)

    def _fetch(self, timeout: float) -> None:
        wanted = self.positions if self.end_offsets is None else self._unread()
        self.pause_only({p for p in self.positions if p not in wanted or stream_of(p) in self.held})
        try:
            self.fetched.extend(self.reader.poll(timeout, self.with_times, self.with_keys))
        except OffsetGone:
            self._recover(self.positions, {})
            self.assign()
            return
        if not self.fetched:
            # Transaction markers and aborted records take up offsets too.
            for partition in self._unread():
                self._skip_to(partition, self.reader.position(partition) or 0)

    def pause_only(self, partitions: set[Partition]) -> None:
        if partitions != self.paused:
            self.reader.pause(partitions - self.paused)
            self.reader.resume(self.paused - partitions)
            self.paused = partitions

    def _skip_to(self, partition: Partition, offset: int) -> None:
        """Moves a position past offsets that hold no record for us."""
        position, offset = self.positions[partition], self._bounded(partition, offset)
        if offset > position.offset:
            self.positions[partition] = position._replace(offset=offset)
            self.unreported.add(partition)

    def _bounded(self, partition: Partition, offset: int) -> int:
        return offset if self.end_offsets is None else min(offset, self.end_offsets[partition])

    def _cut_batch(self) -> EventBatch | None:
        """The next records of the oldest fetch, or None if none of them can be handed out."""
        fetched = self.fetched[0]
        partition, offsets, epoch = fetched.partition, fetched.offsets, fetched.epoch
        position = self.positions[partition]
        has_other_leader = epoch not in (position.epoch, self.checked_epochs.get(partition))
        if has_other_leader and epoch is not None and position.epoch is not None:
            # The log may have been cut short, and have grown past our position since.
            self._recover([partition], {partition: epoch})
            return None
        end = self._bounded(partition, offsets[-1] + 1)
        first, last = bisect.bisect_left(offsets, position.offset), bisect.bisect_left(offsets, end)
        stop = min(first + self.batch_size, last)
        if first >= stop:
            self.fetched.popleft()
            self._skip_to(partition, end)
            return None
        batch = self._batch(fetched.part(first, stop), end if stop == last else offsets[stop])
        if batch is not None and stop == last:
            self.fetched.popleft()
        return batch

    def _batch(self, fetched: Fetched, end: int) -> EventBatch | None:
        """Decodes the records and moves the position to `end`. None while a schema is awaited."""
        (topic, number), offsets, values = fetched.partition, fetched.offsets, fetched.values
        before, limits = self.positions[topic, number], self._pass_limits((topic, number))
        if max(map(len, filter(None, values)), default=0) > MAX_RECORD:
            values = [Oversized.start_of(v) if v and len(v) > MAX_RECORD else v for v in values]

        def place(index: int) -> str:
            return f"{topic}:{number}:{offsets[index]}"

        def after(taken: int) -> LogPosition:
            if not taken:
                return before
            offset = offsets[taken] if taken < len(offsets) else end
            return LogPosition(offset, before.topic_id, fetched.epoch, offsets[taken - 1])

        records = Records(
            stream=stream_of((topic, number)),
            values=values,
            id=place,
            place=place,
            position_after=lambda taken: after(taken).saved() | limits,
            keys=fetched.keys,
            headers=fetched.headers,
            times=fetched.times,
            partition=number,
        )
        if values:
            self.can_decode = self.decoders[topic].is_ready(records)
            if not self.can_decode:
                return None
        batch = EventBatch.decode(records, self.decoders[topic])
        batch.holds_labels = topic in self.label_topics
        self.positions[topic, number] = after(len(offsets))
        return batch

    def _unread(self) -> list[Partition]:
        """The partitions whose end is not yet reached."""
        ends = self.last_survey.ends if self.end_offsets is None else self.end_offsets
        return [p for p, position in self.positions.items() if position.offset < ends.get(p, 0)]

    def behind(self) -> Collection[str]:
        # During an outage, no other source should wait for records that cannot be fetched.
        if self.end_offsets is None and not self.probe.reachable() and not self.fetched:
            return ()
        at_hand = [fetched.partition for fetched in self.fetched]
        return set(map(stream_of, [*self._unread(), *at_hand, *self.unreported]))

    def hold(self, streams: Collection[str]) -> None:
        self.held = streams

    def streams(self) -> Collection[str]:
        return [stream_of(partition) for partition in self.positions]

    def skipped(self) -> int:
        lost_offsets, self.lost_offsets = self.lost_offsets, 0
        return lost_offsets

    def close(self) -> None:
        self.resources.close()

    # For watchers, from any thread

    def lag(self) -> dict[Partition, int]:
        ends = self.probe.latest.ends
        return {p: max(ends.get(p, 0) - at.offset, 0) for p, at in self.positions.copy().items()}

    def share_read(self) -> float | None:
        total = sum(self.end_offsets.values()) if self.end_offsets else 0
        reached = sum(position.offset for position in self.positions.copy().values())
        return min(reached / total, 1.0) if total else None

    def ready(self) -> bool:
        return self.probe.reachable() and self.can_decode
