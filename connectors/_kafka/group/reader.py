"""Reads a group's state, without joining the group."""

import contextlib
from collections import Counter

from stream_perceptron._state.checkpoint import Checkpoint, GroupState
from stream_perceptron.connectors._kafka.cluster import RETRY_FOR_AT_WORK, Cluster, NotAllowed
from stream_perceptron.connectors._kafka.settings import KafkaOptions, parse_address

from .ledger import Ledger, is_of_rounds, is_of_state, ranking_of, totals_of
from .topics import TopicReader


class GroupReader:
    """The first `read` includes rounds that are not yet mixed. Later ones give the latest mix.

    A group's entities are in its rounds topic, so for a group that has any, that is followed too.
    """

    def __init__(self, url: str, options: KafkaOptions) -> None:
        address, self._options = parse_address(url), options
        with contextlib.ExitStack() as resources:
            cluster = resources.enter_context(contextlib.closing(Cluster(address.servers, options)))
            self._state = TopicReader(cluster, address.topic, options, is_of_state)
            resources.callback(self._state.close)
            self._state.read_all()
            self._rounds: TopicReader | None = None
            resources.callback(self._close_rounds)
            self._open_rounds()
            cluster.retry_for = RETRY_FOR_AT_WORK
            self._resources = resources.pop_all()
        self._is_first_read = True

    def _open_rounds(self) -> None:
        cluster, ledger = self._state.cluster, Ledger(self._state.values)
        if (summary := ledger.summary()) is None:
            return
        try:
            if cluster.describe([summary.rounds_topic]):
                self._rounds = TopicReader(
                    cluster, summary.rounds_topic, self._options, is_of_rounds
                )
                self._rounds.read_all()
        except NotAllowed:  # a server may have rights to the state topic alone
            if ledger.settings().input.entities:
                raise

    def _close_rounds(self) -> None:
        if self._rounds is not None:
            self._rounds.close()
            self._rounds = None

    def version(self) -> object:
        while self._state.poll(0):
            pass
        return self._state.values.changes

    def read(self) -> Checkpoint:
        inputs = Ledger(self._state.values).settings().input
        if inputs.entities:
            if self._rounds is None:  # the group had not begun when this reader did
                self._open_rounds()
            while self._rounds is not None and self._rounds.poll(0):
                pass
        ledger = Ledger(self._state.values, self._rounds.values if self._rounds else None)
        summary, versions = ledger.summary(), ledger.common_versions()
        if summary is None or (self._is_first_read and ledger.rounds.names(ledger.prefix)):
            totals, ranking = totals_of(ledger.shards()), ranking_of(ledger.shards())
            versions += ledger.workers_versions().values()
        else:
            totals, ranking = Counter(summary.totals), summary.ranking
        self._is_first_read = False
        if not inputs.entities:
            self._close_rounds()
        return Checkpoint(
            name=ledger.name,
            model=ledger.model(ledger.mixed(versions)),
            input=inputs,
            entities=ledger.entities(ledger.shards()) if inputs.entities else None,
            group=GroupState(totals=totals, rankings=[ranking], budget=ledger.budget()),
        )

    def close(self) -> None:
        self._resources.close()
