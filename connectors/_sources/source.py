"""What every source gives the loop: batches, and a position after any record."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from stream_perceptron._events.fields import Fields
from stream_perceptron._state.positions import Position, Positions
from stream_perceptron.connectors._batch import Decoder, EventBatch
from stream_perceptron.connectors._formats.format import Expected, Format


@dataclass(frozen=True)
class Plan:
    """What the loop wants of a source."""

    positions: Positions = field(default_factory=dict)
    replays: bool = False  # whether it will be rewound
    is_spooled: bool = False  # whether each record's bytes will be kept
    needs_label: bool = False
    needs_id: bool = False
    needs_times: bool = False
    verbatim: Collection[str] = ()  # fields that stay text even if they look like numbers
    numeric: Collection[str] = ()
    classes: Collection[Any] = ()  # those that the model declares
    # The files and folders that the run writes, and must not read.
    own_files: Collection[str | os.PathLike[str]] = ()
    is_legacy: bool = False  # the model is from before version 1.2, and keeps that reading
    patterns: Mapping[str, str | None] = field(default_factory=dict)  # of times, by field
    entities: Sequence[str] = ()
    topic: str | None = None  # the one that a decoder is for

    def expected(self, fields: Fields) -> Expected:
        needs_label = self.needs_label and fields.label is not None
        return Expected(
            fields, needs_label, self.verbatim, self.numeric, self.classes, self.is_legacy
        )


NewDecoder = Callable[[Format, Plan], Decoder]
NewFormat = Callable[[Plan], Format]


class Source(ABC):
    """Gives the records of one or more streams, each in its order, and each record once."""

    name: str
    ended = False
    can_rewind = False

    @abstractmethod
    def open(self, plan: Plan) -> bool:
        """Starts just after the plan's positions, and returns whether any of them applied."""

    @abstractmethod
    def read(self, timeout: float) -> EventBatch | None:
        """The next batch; None if there was none in time, or if `ended` is now set."""

    def identity(self) -> str:
        """The same for each way of naming this source."""
        return self.name

    def must_take_again(self, positions: Positions, plan: Plan | None = None) -> bool:
        """Whether a position ends in a provisional record that has changed. Asked before `open`."""
        return False

    def can_give_again(self, stream: str, position: Position, plan: Plan) -> bool:
        """Whether it still has the records that the position covers. Asked before `open`."""
        return False

    def rewind(self, positions: Positions, pass_number: int) -> None:
        """Goes back for another pass, and sets the positions to match."""
        raise NotImplementedError

    def drop_read_ahead(self) -> None:  # noqa: B027 - most sources read nothing ahead
        """Forgets what it has read and not yet given."""

    def close(self) -> None:  # noqa: B027 - not every source holds something
        pass

    def ready(self) -> bool:
        return True

    def share_read(self) -> float | None:
        """The share of this pass that has been read, if the length is known."""
        return None

    def behind(self) -> Collection[str]:
        """The streams that surely have more to give at once."""
        return ()

    def hold(self, streams: Collection[str]) -> None:  # noqa: B027 - one stream is held by not reading
        """Asks for no more batches from these streams, until the next call."""

    def streams(self) -> Collection[str]:
        return (self.name,)

    def lag(self) -> dict[tuple[str, int], int]:
        return {}

    def skipped(self) -> int:
        """Offsets that were lost and passed over since the last call."""
        return 0
