"""All that a source and a sink need of a client library."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple, Protocol

from stream_perceptron._errors import ConnectorError

Partition = tuple[str, int]


class Fetched(NamedTuple):
    """Consecutive records of one partition, as columns."""

    partition: Partition
    offsets: Sequence[int]
    values: Sequence[bytes | None]
    times: Sequence[float | None] | None  # in seconds, if asked for
    keys: Sequence[bytes | None] | None = None  # if asked for
    headers: Sequence[Sequence[tuple[str, bytes | None]]] | None = None  # along with the keys
    epoch: int | None = None  # of the leader that took all these records

    def part(self, start: int, stop: int) -> "Fetched":
        return self._replace(
            offsets=self.offsets[start:stop],
            values=self.values[start:stop],
            times=self.times and self.times[start:stop],
            keys=self.keys and self.keys[start:stop],
            headers=self.headers and self.headers[start:stop],
        )


class OffsetGone(Exception):
    """A position may no longer be in its partition."""


class Unreachable(ConnectorError):
    """The broker or a topic does not answer, which may pass."""


class Reader(Protocol):
    """Reads committed records from where it is told to, and commits nothing."""

    def assign(self, offsets: Mapping[Partition, int]) -> None:
        """Replaces the partitions, their positions, and any pause."""

    def poll(self, timeout: float, with_times: bool, with_keys: bool = False) -> list[Fetched]: ...

    def position(self, partition: Partition) -> int | None:
        """May lie past the last record polled, where transaction markers follow it."""

    def pause(self, partitions: Collection[Partition]) -> None: ...

    def resume(self, partitions: Collection[Partition]) -> None: ...

    def close(self) -> None: ...


class Writer(Protocol):
    """Retries through an outage, for as long as it lasts."""

    def look_up(self, topic: str) -> None:
        """Learns the topic's partitions now, so that a first record need not wait for them."""

    def send(self, topic: str, key: bytes, value: bytes | None) -> None: ...

    def flush(self, timeout: float) -> bool:
        """Whether everything is acknowledged. Raises ConnectorError if a record was refused."""

    def close(self) -> None: ...
