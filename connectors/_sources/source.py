"""What every source gives the loop: batches, and a position after any record."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from stream_perceptron.connectors._kafka.settings import KafkaOptions

MAX_RECORD = 8 * 2**20

# A cursor for each lane. A lane is one ordered run of records: a file, or a partition.
Positions = dict[str, Any]


@dataclass(frozen=True)
class Fields:
    """The fields of a record that are not features."""

    label: str | None = None
    id: str | None = None
    weight: str | None = None
    time: str | None = None


@dataclass(frozen=True)
class Plan:
    """What the loop wants of a source."""

    positions: Positions = field(default_factory=dict)
    replays: bool = False  # whether it will be rewound
    needs_label: bool = False
    needs_times: bool = False
    verbatim: Collection[str] = ()  # fields that stay text even if they look like numbers


class Events(Protocol):
    """For each record a dict or an (x, y, w), or else its BadEvent."""

    def __getitem__(self, index: int, /) -> Any: ...


@dataclass(slots=True)
class Batch:
    """Records from one lane, of which those from `start` to `stop` are to be taken now."""

    lane: str
    records: Sequence[Any]  # as they came
    decode: Callable[[Sequence[Any]], Events]
    id: Callable[[int], int | str]
    place: Callable[[int], str]
    cursor: Callable[[int], Any] | None = None  # the position after that many records
    times: Sequence[float | None] | None = None  # in seconds
    partition: int = 0
    holds_labels: bool = False
    start: int = 0
    stop: int = -1
    _events: Events | None = None

    def __post_init__(self) -> None:
        self.stop = len(self.records)

    @property
    def events(self) -> Events:
        if self._events is None:
            self._events = self.decode(self.records)
        return self._events


class Source(ABC):
    """A stream of records, for `feed`. Made by `open_source`; its methods are not public."""

    name: str
    fields = Fields()
    layout: Mapping[str, Any] = {}  # how a file is read, to be saved with the state
    kafka = KafkaOptions()  # also for the sinks
    ended = False
    can_rewind = False

    @abstractmethod
    def open(self, plan: Plan) -> bool:
        """Starts just after the plan's positions, and returns whether any of them applied."""

    @abstractmethod
    def read(self, timeout: float) -> Batch | None:
        """The next batch; None if there was none in time, or if `ended` is now set."""

    def rewind(self, positions: Positions, pass_number: int) -> None:
        """Goes back for another pass, and sets the positions to match."""
        raise NotImplementedError

    def close(self) -> None:  # noqa: B027 - not every source holds something
        pass

    def ready(self) -> bool:
        return True

    def progress(self) -> float | None:
        """The share of this pass that has been read, if the length is known."""
        return None

    def behind(self) -> Collection[str]:
        """The lanes that surely have more to give at once."""
        return ()

    def hold(self, lanes: Collection[str]) -> None:  # noqa: B027 - one lane is held by not reading
        """Asks for no more batches from these lanes, until the next call."""

    def lanes(self) -> Collection[str]:
        return (self.name,)

    def lag(self) -> dict[tuple[str, int], int]:
        return {}

    def skipped(self) -> int:
        """Offsets that were lost and passed over since the last call."""
        return 0
