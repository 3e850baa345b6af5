"""Reads a group's state, without joining the group."""

import contextlib
from collections import Counter

from stream_perceptron._state.checkpoint import Checkpoint, GroupState
from stream_perceptron.connectors._kafka.cluster import RETRY_FOR_AT_WORK, Cluster, NotAllowed
from stream_perceptron.connectors._kafka.settings import KafkaOptions, parse_address

from .ledger import Ledger, is_of_rounds, is_of_state, ranking_of, totals_of
from .records import NamedValues
from .topics import TopicReader


class GroupReader:
    """The first `read` includes rounds that are not yet mixed. Later ones give the latest mix."""

    def __init__(self, url: str, options: KafkaOptions) -> None:
        address = parse_address(url)
        with contextlib.ExitStack() as resources:
            cluster = resources.enter_context(contextlib.closing(Cluster(address.servers, options)))
            self._state = TopicReader(cluster, address.topic, options, is_of_state)
            resources.callback(self._state.close)
            self._state.read_all()
            self._rounds = self._read_rounds(cluster, options)
            cluster.retry_for = RETRY_FOR_AT_WORK
            self._resources = resources.pop_all()

    def _read_rounds(self, cluster: Cluster, options: KafkaOptions) -> NamedValues | None:
        summary = Ledger(self._state.values).summary()
        with contextlib.suppress(NotAllowed):  # a server may have rights to the state topic alone
            if summary is not None and cluster.describe([summary.rounds_topic]):
                rounds = TopicReader(cluster, summary.rounds_topic, options, is_of_rounds)
                with contextlib.closing(rounds):
                    rounds.read_all()
                return rounds.values if rounds.values.names("") else None
        return None

    def version(self) -> object:
        while self._state.poll(0):
            pass
        return self._state.values.changes

    def read(self) -> Checkpoint:
        ledger = Ledger(self._state.values, self._rounds)
        summary = ledger.summary()
        if summary is not None and not ledger.rounds.names(ledger.prefix):
            totals, ranking = Counter(summary.totals), summary.ranking
        else:
            totals, ranking = totals_of(ledger.shards()), ranking_of(ledger.shards())
        mix = ledger.mixed([*ledger.common_versions(), *ledger.workers_versions().values()])
        self._rounds = None
        return Checkpoint(
            name=ledger.name,
            model=ledger.model(mix),
            input=ledger.settings().input,
            group=GroupState(totals=totals, rankings=[ranking], budget=ledger.budget()),
        )

    def close(self) -> None:
        self._resources.close()
