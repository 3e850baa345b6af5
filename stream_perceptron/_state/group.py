"""The records of a group's state topic."""

from typing import Any

import msgspec

from stream_perceptron._budget import Budget

from .input import InputSettings
from .model import SavedModel
from .positions import Position
from .waiting import SavedWaiting

PartitionPosition = tuple[str, int, Position]  # after the topic and the partition's number


class GroupSettings(msgspec.Struct, frozen=True):
    """What the first worker founded the group with."""

    model: SavedModel
    input: InputSettings
    budget: Budget
    starts: list[PartitionPosition]


class Shard(msgspec.Struct, frozen=True):
    """A partition or, if labels are joined, the partitions of one number in all topics."""

    counts: dict[str, Any] = {}
    positions: list[PartitionPosition] = msgspec.field(default_factory=list, name="cursors")
    waiting: SavedWaiting | None = None


class PublishedModel(msgspec.Struct, frozen=True):
    # How many labelled events the model has in it, by the shard that counted them.
    learned_from: dict[str, int] = msgspec.field(name="clock")
    model: SavedModel
