"""Builds members from their specs."""

from typing import Any

from .committee import Committee
from .ensemble import Ensemble
from .members.associations import Associations
from .members.bayes import Bayes
from .members.linear import Linear
from .members.logistic import Logistic
from .members.neighbours import Neighbours
from .members.recent import Recent
from .mix import Mix

# A spec for the "ensemble" and one for each of the "members", in plain values, as they are saved.
Design = dict[str, Any]

ENSEMBLES = {"leader": Committee, "mix": Mix}
MEMBERS = {
    "linear": Linear,
    "logistic": Logistic,
    "bayes": Bayes,
    "recent": Recent,
    "associations": Associations,
    "neighbours": Neighbours,
}


def assemble(design: Design, features: Any, memory: Any, settings: Any) -> Ensemble:
    members = [_kind(MEMBERS, spec)(spec, features, memory, settings) for spec in design["members"]]
    ensemble: Ensemble = _kind(ENSEMBLES, design["ensemble"])(design["ensemble"], members, features)
    return ensemble


def _kind(kinds: dict[str, Any], spec: dict[str, Any]) -> Any:
    if str(spec.get("kind")) not in kinds:
        raise ValueError(f"this release has no part of kind {spec.get('kind')!r:.40}")
    return kinds[spec["kind"]]


def needs_bands(design: Design) -> bool:
    return len(design["members"]) > 1


def linear_spec(
    name: str, rule: str, setting: float, *, averaged: bool = False, bands: bool = False
) -> dict[str, Any]:
    return {
        "kind": "linear",
        "name": name,
        "rule": rule,
        "setting": float(setting),
        "averaged": bool(averaged),
        "bands": bands,
    }
