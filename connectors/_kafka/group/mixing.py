"""Which of a group's published models to mix, and how much each one counts."""

import contextlib
from collections import Counter
from typing import Any, NamedTuple

from stream_perceptron import _state
from stream_perceptron._errors import StateError
from stream_perceptron._model import LinearModel
from stream_perceptron.connectors._kafka.cluster import Cluster
from stream_perceptron.connectors._kafka.settings import KafkaOptions, parse_address

from .state_topic import StateTopic

# A vector clock: how many labelled events, by the shard that counted them, a model has in it.
Clock = Counter[str]


class Version(NamedTuple):
    clock: Clock
    source: LinearModel | dict[str, Any]  # at hand, or as published


def group_settings(topic: StateTopic) -> dict[str, Any]:
    """Those of the worker that came first."""
    names = topic.names("settings/")
    if not names:
        raise StateError(f"{topic.name} holds no model yet")
    return topic.get(names[0])


def group_totals(topic: StateTopic, held: dict[str, Any] | None = None) -> Counter[str]:
    """`held` are the caller's own shards, which may be newer than what it has read back."""
    shards = {name.removeprefix("shard/"): topic.get(name) for name in topic.names("shard/")}
    shards |= held or {}
    totals: Counter[str] = Counter()
    for _, shard in sorted(shards.items()):
        totals.update(shard["counts"])
        totals["waiting"] += len(shard["waiting"]["events"]) if shard["waiting"] else 0
    return totals


def mixed(topic: StateTopic, own: Version | None = None) -> tuple[Clock, LinearModel]:
    """The mix of all models that have something the others lack.

    So an idle partition's old model is left out, and each of the rest counts for the events
    that it has beyond their common past.
    """
    from stream_perceptron._model.merge import mix

    published = [topic.get(name) for name in sorted(topic.names("model/"))]
    versions = [own] if own else []
    versions += [Version(Counter(state["clock"]), state) for state in published]
    versions.append(Version(Counter(), group_settings(topic)))
    newest: list[Version] = []
    for version in sorted(versions, key=lambda version: -version.clock.total()):
        if not any(version.clock <= kept.clock for kept in newest):
            newest.append(version)
    models = [
        _state.restore_model(source, topic.name) if isinstance(source, dict) else source
        for _, source in newest
    ]
    common = united = newest[0].clock
    for clock, _ in newest:
        common, united = common & clock, united | clock
    if len(models) == 1:
        return united, models[0]
    return united, mix(models, [(clock - common).total() for clock, _ in newest])


class GroupModel:
    """Reads a group's model, without joining the group."""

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

    def read(self) -> dict[str, Any]:
        """As a state file would hold it, but with the group's totals in place of a run."""
        with _state.reading(self.topic.name):
            model = _state.dump_model(mixed(self.topic)[1])
            totals = dict(group_totals(self.topic))
            return {"model": model, "input": group_settings(self.topic)["input"], "totals": totals}

    def close(self) -> None:
        self.resources.close()
