"""Which of a group's models to mix, and how much each one counts."""

from collections import Counter
from collections.abc import Callable
from typing import Any, NamedTuple

from stream_perceptron._state.model import SavedModel, blank_model, dump_model, restore_model
from stream_perceptron._state.settings import adopt_settings


class ModelVersion(NamedTuple):
    """A model, and the events that went into it."""

    learned_from: Counter[str]  # labelled events, by the shard that counted them
    load: Callable[[], SavedModel]  # lazy, because most versions are left out of a mix


def newest(versions: list[ModelVersion]) -> list[ModelVersion]:
    """Leaves out each version whose events another has too, such as an idle partition's.

    Of two that are equal, the earlier in the list is kept.
    """
    kept: list[ModelVersion] = []
    for version in sorted(versions, key=lambda version: -version.learned_from.total()):
        if not any(version.learned_from <= other.learned_from for other in kept):
            kept.append(version)
    return kept


def weights_of(versions: list[ModelVersion]) -> list[int]:
    """For each version, the number of its events that not all the others have."""
    common = versions[0].learned_from
    for version in versions:
        common = common & version.learned_from
    return [(version.learned_from - common).total() for version in versions]


def with_settings(saved: SavedModel, settings: dict[str, Any] | None, name: str) -> SavedModel:
    """A model from before the group's settings changed takes the change here."""
    if settings is None or saved.settings == settings:
        return saved
    model = restore_model(saved, name)
    adopt_settings(model, blank_model(SavedModel(settings, {}), name), name)
    return dump_model(model, with_local=False)


def mixed(versions: list[ModelVersion], settings: dict[str, Any] | None, name: str) -> ModelVersion:
    """The mix of the newest versions. If only one is left, that same object is returned."""
    from stream_perceptron._model.merge import mix

    versions = newest(versions)
    if len(versions) == 1:
        return versions[0]
    united: Counter[str] = Counter()
    for version in versions:
        united |= version.learned_from
    models = [restore_model(with_settings(v.load(), settings, name), name) for v in versions]
    # A worker keeps its window of events only if the mix has none, not even an empty one.
    model = dump_model(mix(models, weights_of(versions)), with_local=False)
    # Mixing averages the models' counts of events, but the model's version is the group's count.
    events_before = [
        each._facts()["events"] - version.learned_from.total()
        for each, version in zip(models, versions, strict=True)
    ]
    model.learned["events"] = max(0, *events_before) + united.total()
    return ModelVersion(united, lambda: model)
