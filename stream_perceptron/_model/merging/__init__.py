"""How each part of several models is merged."""

from collections.abc import Sequence
from typing import Any

from stream_perceptron._core.learning.declared import ADD
from stream_perceptron._core.learning.model import Model

from .cells import merge_cells
from .classes import unite_classes
from .ensembles import merge_committees, merge_mixes
from .features import unite_features
from .parts import Merging, Part


def merge_into(
    blank: Model, models: Sequence[Model], shares: list[float], *, shared_past: bool
) -> None:
    """Gives `blank` what the models learned. They all have its settings."""
    pairs = zip(models, shares, strict=True)
    parts = [Part(model, model._dump(), share) for model, share in pairs if share]
    labels = unite_classes(parts, may_drop=shared_past)
    _fill(blank, Merging(parts, len(labels), shared_past), labels)


def turned(model: Model, blank: Model) -> dict[str, Any]:
    """What a model of two classes would save if they had been on each other's sides."""
    part = Part(model, model._dump(), 1.0)
    part.classes = [1, 0]
    _fill(blank, Merging([part], 2, shared_past=True), model._labels()[::-1])
    return blank._dump() | {"merged": part.saved["merged"]}


def _fill(result: Model, merging: Merging, labels: list[Any]) -> None:
    """Gives a new model all that the parts learned."""
    parts = merging.parts
    result._restore(_all_but_cells(merging, labels))
    # Models that were over the budget already lose nothing by being merged.
    budget = result._facts()["max_memory"]
    result._set_memory_limit(max(budget, *(part.model._facts()["memory"] for part in parts)))
    merge_cells(result._members, merging)
    result._set_memory_limit(budget)


def _all_but_cells(merging: Merging, labels: list[Any]) -> dict[str, Any]:
    """What the merged model would save, if its members' cells were blank."""
    saved = [part.saved for part in merging.parts]
    features = unite_features(merging)
    largest = _largest([part.model for part in merging.parts])
    by_member = zip(*(part.model._members for part in merging.parts), strict=True)
    members = [
        member.merge(list(own), merging)
        for member, own in zip(largest._members, by_member, strict=True)
    ]
    is_mix = largest._design["ensemble"]["kind"] == "mix"
    ensemble = merge_mixes(merging) if is_mix else merge_committees(merging)
    counters = ("events", "mistakes", "updates", "short_events", "total_count")
    return {
        **{key: merging.combine(ADD, [one[key] for one in saved]) for key in counters},
        "merged": True,
        "weighted": any(one["weighted"] for one in saved),
        "labels": labels,
        "counts": merging.combine_by_class(ADD, [one["counts"] for one in saved]),
        "design": None if saved[0]["design"] is None else largest._design,
        "features": features,
        "ensemble": {"members": members, **ensemble},
    }


def _largest(models: list[Model]) -> Model:
    """The model with the largest tables: its members were made under the largest budget."""
    sizes = []
    for model in models:
        if _unsized_specs(model) != _unsized_specs(models[0]):
            raise ValueError("the models differ in their members: different releases began them")
        pairs = zip(model._members, model._design["members"], strict=True)
        sizes.append([spec[key] for member, spec in pairs for key in member.sized(0)])
    return models[sizes.index(max(sizes))]


def _unsized_specs(model: Model) -> list[dict[str, Any]]:
    pairs = zip(model._members, model._design["members"], strict=True)
    return [spec | member.sized(0) for member, spec in pairs]
