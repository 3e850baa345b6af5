"""What a group's two topics say. docs/reference/groups.md lists their records.

Every worker follows the state topic, which the mixer writes. Workers write their own rounds to the
rounds topic, which only the mixer follows. Format 1 had shards and models in the state topic, and
they count until newer ones replace them.
"""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from stream_perceptron._budget import Budget
from stream_perceptron._core.scoring import sum_rankings
from stream_perceptron._entities import SavedEntities, unite
from stream_perceptron._errors import StateError
from stream_perceptron._state.group import (
    GroupSettings,
    PartitionPosition,
    PublishedModel,
    Shard,
    Summary,
)
from stream_perceptron._state.input import InputSettings
from stream_perceptron._state.model import SavedModel
from stream_perceptron._state.positions import Position
from stream_perceptron._state.tally import PackedRanking
from stream_perceptron.connectors._kafka.clients.interface import Partition

from .mixing import ModelVersion, mixed, with_settings
from .records import NamedValues

MIX, SUMMARY, BUDGET, CHANGED = "model/mix", "summary", "budget", "changed-settings"
ROUNDS = "rounds/"


def is_of_rounds(name: str) -> bool:
    return name.startswith(ROUNDS)


def is_of_state(name: str) -> bool:
    return not is_of_rounds(name)


class Ledger:
    """Finds a group's settings, models and shards among the values that were read so far."""

    def __init__(self, state: NamedValues, rounds: NamedValues | None = None) -> None:
        self.state, self.name = state, state.name
        self.rounds = NamedValues(state.name) if rounds is None else rounds

    @property
    def is_founded(self) -> bool:
        return bool(self.state.names("settings/"))

    @property
    def founding(self) -> str:
        """The name of the first worker's settings, which are the group's."""
        if not self.is_founded:
            raise StateError(f"{self.name} holds no model yet")
        return self.state.names("settings/")[0]

    @property
    def prefix(self) -> str:
        """Starts our names in the rounds topic, which may hold those of a deleted group too."""
        return f"{ROUNDS}{self.founding.removeprefix('settings/')[:8]}/"

    def settings(self) -> GroupSettings:
        return self.state.get(self.founding, GroupSettings)

    def budget(self) -> Budget:
        if BUDGET in self.state:  # it was raised
            return self.state.get(BUDGET, Budget)
        return self.settings().budget

    def changed_settings(self) -> dict[str, Any] | None:
        """The model's settings, if they were changed. One object is returned for each change."""
        return self.state.get(CHANGED, dict[str, Any]) if CHANGED in self.state else None

    def mixed(self, versions: list[ModelVersion]) -> ModelVersion:
        return mixed(versions, self.changed_settings(), self.name)

    def model(self, version: ModelVersion) -> SavedModel:
        return with_settings(version.load(), self.changed_settings(), self.name)

    def summary(self) -> Summary | None:
        return self.state.get(SUMMARY, Summary) if SUMMARY in self.state else None

    def shards(self) -> dict[str, Shard]:
        """Needs the rounds topic."""
        shards = {}
        for values, prefix in (self.state, "shard/"), (self.rounds, f"{self.prefix}shard/"):
            for name in values.names(prefix):
                shards[name.removeprefix(prefix)] = values.get(name, Shard)
        return shards

    def entities(self, shards: Iterable[str]) -> SavedEntities | None:
        """Those of these shards, united. Needs the rounds topic."""
        names = [f"{self.prefix}entities/{shard}" for shard in shards]
        return unite([self.rounds.value(n).read(SavedEntities) for n in names if n in self.rounds])

    def refuse_lost_rounds(self, summary: Summary | None) -> None:
        """Raises if the rounds topic lacks the commits of `summary`, which it was read past."""
        if summary and any(summary.commits.values()) and not self.rounds.names(self.prefix):
            raise StateError(
                f"the topic {summary.rounds_topic!r} has lost the group's positions: export the "
                "model, and start a new group from it"
            )

    def positions(self, listed: list[PartitionPosition]) -> dict[Partition, Position]:
        """With the group's first positions for the partitions that are not listed."""
        return {(topic, number): at for topic, number, at in [*self.settings().starts, *listed]}

    def common_versions(self) -> list[ModelVersion]:
        """The mix, any models of format 1, and the model that the group was founded with."""
        names = sorted(self.state.names("model/"), key=lambda name: (name != MIX, name))
        first = self.settings().model
        return [
            *(_version(self.state, name) for name in names),
            ModelVersion(Counter(), lambda: first),
        ]

    def workers_versions(self) -> dict[str, ModelVersion]:
        """By the shard under which each is filed."""
        prefix = f"{self.prefix}model/"
        names = sorted(self.rounds.names(prefix))
        return {name.removeprefix(prefix): _version(self.rounds, name) for name in names}


def _version(values: NamedValues, name: str) -> ModelVersion:
    value = values.value(name)
    learned_from = value.learned_from()
    if learned_from is None:
        learned_from = value.read(PublishedModel).learned_from
    return ModelVersion(Counter(learned_from), lambda: value.read(PublishedModel).model)


def totals_of(shards: Mapping[str, Shard]) -> Counter[str]:
    totals: Counter[str] = Counter()
    for name in sorted(shards):
        shard = shards[name]
        totals.update(shard.counts)
        totals["waiting"] += len(shard.waiting.events) if shard.waiting else 0
    return totals


def ranking_of(shards: Mapping[str, Shard]) -> PackedRanking:
    return sum_rankings([shard.ranking for shard in shards.values()])


def positions_of(shards: Mapping[str, Shard]) -> list[PartitionPosition]:
    return [position for shard in shards.values() for position in shard.positions]


def is_copartitioned(inputs: InputSettings) -> bool:
    """Whether one key's records, in whichever topic, have to reach one worker."""
    return inputs.id is not None or bool(inputs.entities)


def shard_of(partition: Partition, inputs: InputSettings) -> str:
    topic, number = partition
    return str(number) if is_copartitioned(inputs) else f"{topic}:{number}"
