"""The one worker that mixes: it reads all rounds, and publishes one model for the others to read.

The mixer has no state of its own. Rounds stay in their topic, so the next mixer can take over.
"""

import contextlib
import logging
import threading
import time
from collections.abc import Collection

from stream_perceptron._errors import ConnectorError
from stream_perceptron._state.envelope import pack
from stream_perceptron._state.group import PublishedModel, Shard, Summary
from stream_perceptron.connectors._kafka.clients.interface import Unreachable

from .ledger import MIX, SUMMARY, Ledger, positions_of, ranking_of, shard_of, totals_of
from .membership import Grant, Listener
from .records import Record, ValueWriter
from .rounds import EndedRounds
from .topics import GroupTopics, TopicReader

log = logging.getLogger("stream_perceptron")

LAST_COMMIT_WAIT = 10  # seconds


def mix_records(ledger: Ledger, writer: ValueWriter, rounds_topic: str) -> list[Record]:
    """The new mix, if there is one, and then the summary that announces it."""
    began, shards, common = time.monotonic(), ledger.shards(), ledger.common_versions()
    mix = ledger.mixed([*common, *ledger.workers_versions().values()])
    records = []
    if MIX not in ledger.state or mix is not common[0]:
        packed = pack(PublishedModel(dict(mix.learned_from), ledger.model(mix)))
        records += writer.patched(MIX, packed, mix.learned_from)
    for name in ledger.state.names("model/"):
        if name != MIX:  # of format 1
            records += writer.delete(name)
    summary = Summary(
        rounds_topic,
        dict(totals_of(shards)),
        positions_of(shards),
        {name: shard.commits for name, shard in shards.items()},
        time.monotonic() - began,
        ranking_of(shards),
    )
    return records + writer.compressed(SUMMARY, pack(summary))


class Mixer:
    """A thread that mixes until the next rebalance, after which the broker refuses its commits."""

    def __init__(
        self,
        topics: GroupTopics,
        inputs: Collection[str],
        grant: Grant,
        listener: Listener,
    ) -> None:
        self.grant, self._topics, self._inputs, self._listener = grant, topics, inputs, listener
        self.failure: Exception | None = None  # which the worker raises, since no retry can mend it
        self.bytes_moved = 0
        self._stopped_at: float | None = None
        # All mixers share one id, so a new mixer aborts the open transaction of the last.
        self._transactions = topics.transactions("mixer", self._keep_waiting)
        self._thread = threading.Thread(target=self._run, name="mixer", daemon=True)
        self._thread.start()

    def _is_wanted(self) -> bool:
        return self._stopped_at is None and self._listener.grant is self.grant

    def _keep_waiting(self) -> bool:
        return self._stopped_at is None or time.monotonic() < self._stopped_at + LAST_COMMIT_WAIT

    def _run(self) -> None:
        with contextlib.closing(self._transactions):
            while self._is_wanted():
                try:
                    self._serve()
                except Unreachable as error:
                    self._recover(error)
                except Exception as error:
                    self.failure = error
                    return

    def _recover(self, error: Unreachable) -> None:
        if self._is_wanted():
            log.warning("the mixer starts again: %s", error)
            time.sleep(0.5)
        elif self._stopped_at is not None:  # there may be no successor to abort the commit
            with contextlib.suppress(ConnectorError):
                self._transactions.prepare()

    def _serve(self) -> None:
        """Mixes round after round, until the next rebalance or a failed commit."""
        self._transactions.prepare()
        with (
            contextlib.closing(self._topics.read_state()) as state,
            contextlib.closing(self._topics.read_rounds()) as rounds,
        ):
            ledger, bytes_before = Ledger(state.values, rounds.values), self.bytes_moved
            writer: ValueWriter | None = None
            while self._read_to_the_end(state) and self._read_to_the_end(rounds):
                is_first, summary = writer is None, ledger.summary()
                ledger.refuse_lost_rounds(summary)
                writer = writer or self._topics.writer(state)
                commits = {name: shard.commits for name, shard in ledger.shards().items()}
                # A new mixer has nothing to do if the last one covered every commit.
                if not is_first or summary is None or summary.commits != commits:
                    records = mix_records(ledger, writer, rounds.topic)
                    # The broker fences an old generation only if the commit has an offset in it.
                    offsets = {rounds.partition: rounds.position}
                    self._transactions.commit(records, offsets, self.grant.metadata)
                read = state.values.bytes_read + rounds.values.bytes_read
                self.bytes_moved = bytes_before + read + writer.bytes_written
                self._gather(rounds, ledger, EndedRounds(commits))

    def _read_to_the_end(self, reader: TopicReader) -> bool:
        end = reader.end() if self._is_wanted() else 0
        while self._is_wanted():
            if reader.read_to(end, 0.2):
                return True
        return False

    def _gather(self, rounds: TopicReader, ledger: Ledger, ended: EndedRounds) -> None:
        """Reads the workers' commits until it is time to mix."""
        busy: set[str] | None = None
        while self._is_wanted():
            if rounds.poll(0.02 if ended.deadlines else 0.5):
                ended.note(ledger.shards(), time.monotonic())
            if busy is None and ended.deadlines:
                busy = self._busy(ledger, ledger.shards())
            if ended.is_complete(busy or (), time.monotonic()):
                return

    def _busy(self, ledger: Ledger, shards: dict[str, Shard]) -> set[str]:
        """The shards with records that no commit covers yet."""
        try:
            ends = self._topics.cluster.survey(self._inputs).ends
        except Unreachable:  # the other partitions can go on meanwhile
            return set()
        reached = {p: at["offset"] for p, at in ledger.positions(positions_of(shards)).items()}
        inputs = ledger.settings().input
        return {shard_of(p, inputs) for p, end in ends.items() if reached.get(p, 0) < end}

    def close(self) -> None:
        self._stopped_at = time.monotonic()
        self._thread.join(LAST_COMMIT_WAIT)
