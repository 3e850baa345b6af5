"""The records of a group's topics."""

from typing import Any

import msgspec

from stream_perceptron._budget import Budget

from .input import InputSettings
from .model import SavedModel
from .positions import Position
from .tally import PackedRanking
from .waiting import SavedWaiting

PartitionPosition = tuple[str, int, Position]  # after the topic and the partition's number


class GroupSettings(msgspec.Struct, frozen=True):
    """What the first worker founded the group with."""

    model: SavedModel
    input: InputSettings
    budget: Budget
    starts: list[PartitionPosition]
    has_mixer: bool = False  # format 1 had none


class Shard(msgspec.Struct, frozen=True):
    """A partition or, if labels are joined, the partitions of one number in all topics."""

    counts: dict[str, Any] = {}
    positions: list[PartitionPosition] = msgspec.field(default_factory=list, name="cursors")
    waiting: SavedWaiting | None = None
    commits: int = 0
    # Seconds that the mixer may wait for other workers. None if this worker's round goes on.
    mix_within: float | None = msgspec.field(default=None, name="patience")
    ranking: PackedRanking = {}


class PublishedModel(msgspec.Struct, frozen=True):
    # How many labelled events the model has in it, by the shard that counted them.
    learned_from: dict[str, int] = msgspec.field(name="clock")
    model: SavedModel


class Summary(msgspec.Struct, frozen=True):
    """All shards, as the mixer saw them when it made the latest mix."""

    rounds_topic: str  # where workers write their shards and models
    totals: dict[str, Any]
    positions: list[PartitionPosition]
    commits: dict[str, int]  # by shard
    seconds: float  # that mixing took
    ranking: PackedRanking
