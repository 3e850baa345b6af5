"""Builds members from their specs."""

from typing import Any

from .committee import Committee
from .ensemble import Ensemble
from .linear import Linear

# A spec for the "ensemble" and one for each of the "members", in plain values, as they are saved.
Design = dict[str, Any]

ENSEMBLES = {"leader": Committee}
MEMBERS = {"linear": Linear}


def assemble(design: Design, features: Any, memory: Any, settings: Any) -> Ensemble:
    members = [_kind(MEMBERS, spec)(spec, features, memory, settings) for spec in design["members"]]
    ensemble: Ensemble = _kind(ENSEMBLES, design["ensemble"])(design["ensemble"], members, features)
    return ensemble


def _kind(kinds: dict[str, Any], spec: dict[str, Any]) -> Any:
    if str(spec.get("kind")) not in kinds:
        raise ValueError(f"this release has no part of kind {spec.get('kind')!r:.40}")
    return kinds[spec["kind"]]


def needs_bands(design: Design) -> bool:
    return any(spec.get("bands") for spec in design["members"])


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
