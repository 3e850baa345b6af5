"""Which of a group's published models to mix, and how much each one counts."""

import contextlib
from collections import Counter
from typing import NamedTuple

from stream_perceptron._budget import Budget
from stream_perceptron._errors import StateError
from stream_perceptron._state.checkpoint import Checkpoint, GroupState
from stream_perceptron._state.group import GroupSettings, PublishedModel, Shard
from stream_perceptron._state.model import SavedModel, dump_model, restore_model
from stream_perceptron.connectors._kafka.cluster import Cluster
from stream_perceptron.connectors._kafka.settings import KafkaOptions, parse_address

from .state_topic import StateTopic


class Version(NamedTuple):
    learned_from: Counter[str]  # labelled events, by the shard that counted them
    model: SavedModel


def group_settings(topic: StateTopic) -> GroupSettings:
    """Those of the worker that came first."""
    names = topic.names("settings/")
    if not names:
        raise StateError(f"{topic.name} holds no model yet")
    return topic.get(names[0], GroupSettings)


def group_budget(topic: StateTopic) -> Budget:
    if "budget" in topic.values:  # it was raised
        return topic.get("budget", Budget)
    return group_settings(topic).budget


def group_shards(topic: StateTopic) -> dict[str, Shard]:
    return {name.removeprefix("shard/"): topic.get(name, Shard) for name in topic.names("shard/")}


def group_totals(shards: dict[str, Shard]) -> Counter[str]:
    totals: Counter[str] = Counter()
    for name in sorted(shards):
        shard = shards[name]
        totals.update(shard.counts)
        totals["waiting"] += len(shard.waiting.events) if shard.waiting else 0
    return totals


def published_versions(topic: StateTopic) -> list[Version]:
    """With the model that the group was founded with, last."""
    published = [topic.get(name, PublishedModel) for name in sorted(topic.names("model/"))]
    versions = [Version(Counter(each.learned_from), each.model) for each in published]
    return [*versions, Version(Counter(), group_settings(topic).model)]


def newest(versions: list[Version]) -> list[Version]:
    """Those that have something the others lack, so an idle partition's old model is left out."""
    kept: list[Version] = []
    for version in sorted(versions, key=lambda version: -version.learned_from.total()):
        if not any(version.learned_from <= other.learned_from for other in kept):
            kept.append(version)
    return kept


def mixed(versions: list[Version], name: str) -> Version:
    """The mix of the newest. Each counts for the events that it has beyond their common past."""
    from stream_perceptron._model.merge import mix

    versions = newest(versions)
    models = [restore_model(version.model, name) for version in versions]
    if len(versions) == 1:
        return versions[0]
    common = united = versions[0].learned_from
    for learned_from, _ in versions:
        common, united = common & learned_from, united | learned_from
    weights = [(learned_from - common).total() for learned_from, _ in versions]
    return Version(united, dump_model(mix(models, weights)))


class GroupReader:
    """Reads a group's state, without joining the group."""

    def __init__(self, url: str, options: KafkaOptions) -> None:
        address = parse_address(url)
        with contextlib.ExitStack() as resources:
            cluster = resources.enter_context(contextlib.closing(Cluster(address.servers, options)))
            self.topic = StateTopic(cluster, address.topic, options)
            resources.callback(self.topic.close)
            self.topic.read_all()
            self.resources = resources.pop_all()

    def version(self) -> object:
        while self.topic.poll(0):
            pass
        return self.topic.changes

    def read(self) -> Checkpoint:
        topic = self.topic
        return Checkpoint(
            name=topic.name,
            model=mixed(published_versions(topic), topic.name).model,
            input=group_settings(topic).input,
            group=GroupState(totals=group_totals(group_shards(topic)), budget=group_budget(topic)),
        )

    def close(self) -> None:
        self.resources.close()
