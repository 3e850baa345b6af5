"""The checkpoint: all that passes between a run and the place where it is kept."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Annotated, Any, NamedTuple

import msgspec

from stream_perceptron._budget import Budget
from stream_perceptron._entities import SavedEntities

from . import envelope
from .input import InputSettings
from .model import SavedModel
from .positions import Count, Positions, check_positions
from .tally import PackedRanking, SavedTally
from .waiting import SavedWaiting


class Totals(NamedTuple):
    records: Count
    labelled: Count
    mistakes: Count


class SavedRun(msgspec.Struct, frozen=True, kw_only=True):
    budget: Budget
    tally: SavedTally
    positions: Positions
    pass_starts: list[Totals]  # the totals before each pass
    pass_number: Annotated[int, msgspec.Meta(ge=0, lt=2**32)]  # within the present source
    stopped: str | None
    waiting: SavedWaiting | None
    # A packed checkpoint from before a last line that may have been half written.
    before_last_line: bytes | None = None


class WallTimes(msgspec.Struct, frozen=True):
    """For the monitor. Kept apart from the run, which a replay makes again bit for bit."""

    last_record: float | None = None  # seconds since 1970
    moments: list[Any] = []  # the points of the status page's charts


@dataclass(frozen=True)
class Assignment:
    """Where a worker goes on from. It replaces whatever the worker has not committed."""

    positions: Positions = field(default_factory=dict)
    waiting: list[SavedWaiting] = field(default_factory=list)
    shards: int = 1
    entities: SavedEntities | None = None


@dataclass(frozen=True, kw_only=True)
class GroupState:
    """What a group has in place of one run."""

    totals: Counter[str]  # of all workers, as committed
    budget: Budget
    committed: Counter[str] = field(default_factory=Counter)  # by this process
    rankings: list[PackedRanking] = field(default_factory=list)  # of all workers, as committed
    has_new_model: bool = True  # or the worker's own is still the newest
    allowed_mistakes: int | None = None  # before this worker must commit and look again
    assignment: Assignment | None = None


@dataclass(frozen=True, kw_only=True)
class Checkpoint:
    name: str = "the state"  # where it came from, for messages
    saved_at: float | None = None  # seconds since 1970, if its place knows
    model: SavedModel
    input: InputSettings = field(default_factory=InputSettings)
    entities: SavedEntities | None = None
    run: SavedRun | None = None
    group: GroupState | None = None
    new_ranking: PackedRanking = field(default_factory=dict)  # a worker's, since its last snapshot
    # By output, the JSON lines that it did not take before the exit. The next run writes them.
    unsent: dict[str, bytes] = field(default_factory=dict)
    times: WallTimes | None = None


class _FileBody(msgspec.Struct, omit_defaults=True):
    model: SavedModel
    input: InputSettings = InputSettings()
    entities: SavedEntities | None = None
    run: SavedRun | None = None
    unsent: dict[str, bytes] = {}
    times: WallTimes | None = None


def pack_checkpoint(checkpoint: Checkpoint) -> bytearray:
    parts = {part: getattr(checkpoint, part) for part in _FileBody.__struct_fields__}
    return envelope.pack(_FileBody(**parts))


def unpack_checkpoint(packed: bytes | bytearray, name: str) -> Checkpoint:
    body = envelope.unpack(packed, name, _FileBody)
    if body.run is not None:
        with envelope.refusing_damage(name):
            check_positions(body.run.positions)
    return Checkpoint(name=name, **msgspec.structs.asdict(body))
