"""Where a group lives: its cluster and its two topics."""

from collections.abc import Callable
from dataclasses import dataclass

from stream_perceptron.connectors._kafka.cluster import Cluster
from stream_perceptron.connectors._kafka.settings import KafkaOptions
from stream_perceptron.connectors._kafka.sink import Limits

from .ledger import is_of_rounds, is_of_state
from .records import Writer
from .topics import Followed
from .transactions import Transactions


@dataclass(frozen=True)
class Site:
    cluster: Cluster
    options: KafkaOptions
    group: str
    state_topic: str
    rounds_topic: str  # the state topic itself, if no other could be made
    limits: Limits  # the lowest of all topics that the group writes

    def follow_state(self) -> Followed:
        return Followed(self.cluster, self.state_topic, self.options, is_of_state)

    def follow_rounds(self) -> Followed:
        return Followed(self.cluster, self.rounds_topic, self.options, is_of_rounds)

    def writer(self, followed: Followed) -> Writer:
        return Writer(followed.topic, followed.values.widths, self.limits.record)

    def transactions(self, role: str, keep_waiting: Callable[[], bool]) -> Transactions:
        servers, name = self.cluster.servers, f"{self.group}-{role}"
        return Transactions(servers, self.options, name, self.limits.batch, keep_waiting)
