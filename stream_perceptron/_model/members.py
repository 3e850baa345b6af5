"""Which members a new model gets. A saved model keeps those that it was made with."""

from dataclasses import dataclass
from typing import Any

from stream_perceptron import rules
from stream_perceptron._core.learning.layout import Design
from stream_perceptron._core.learning.members import linear_spec, member_class

from .settings import Settings

FULL_SIZE_BUDGET = 128 * 2**20


def single(rule: rules.Rule, averaged: bool) -> Design:
    if isinstance(rule, rules.Rosenblatt):
        name, setting = "rosenblatt", rule.learning_rate
    elif isinstance(rule, rules.Reflection):
        name, setting = "reflection", rule.relaxation
    elif isinstance(rule, rules.PassiveAggressive):
        name, setting = "pa", rule.C
    elif isinstance(rule, rules.AROW):
        name, setting = "arow", rule.r
    else:
        raise TypeError(f"rule must be like rules.Rosenblatt() or rules.AROW(), not {rule!r}")
    member = linear_spec(name, name, setting, averaged=averaged)
    return {"ensemble": {"kind": "leader"}, "members": [member]}


@dataclass
class Seat:
    """A member, and how the mix treats it."""

    spec: dict[str, Any]
    weight: float = 0  # to start from
    may_reset: bool = False
    may_sleep: bool = False
    short_memory: bool = False  # whether it counts only as far as an event follows on


def auto(settings: Settings) -> Design:
    seats = _seats(settings)
    mix = {
        "kind": "mix",
        "weights": {seat.spec["name"]: seat.weight for seat in seats if seat.weight},
        "variance": 0.1,
        "drift": 3e-6,
        "reach": 8.0,
        "may_reset": [seat.spec["name"] for seat in seats if seat.may_reset],
        "stale": 0.1,
        "may_sleep": [seat.spec["name"] for seat in seats if seat.may_sleep],
        "trial": 2048,
    }
    if not settings.linear:
        mix["short_memory"] = [seat.spec["name"] for seat in seats if seat.short_memory]
        mix["second_stage"] = {
            "base_weight": 0.4,
            "variance": 0.02,
            "drift": 1e-6,
            "scale_variance": 1.0,
            "noise_speed": 10.0,
            "late_noise_speed": 0.5,
            "late_importance": 0.3,
            "reset_with": ["logistic", "associations"],
        }
    return {"ensemble": mix, "members": [seat.spec for seat in seats]}


def _seats(settings: Settings) -> list[Seat]:
    # Some members have tables of a fixed size, which must leave most of a small budget free.
    halvings = max(FULL_SIZE_BUDGET.bit_length() - settings.max_memory.bit_length(), 0)
    seats = [
        Seat(_spec("logistic"), weight=0.3, may_reset=True),
        Seat(linear_spec("arow", "arow", 20), weight=0.3, may_reset=True),
        Seat(linear_spec("slow_pa", "pa", 0.01), may_reset=True, may_sleep=True),
        Seat(linear_spec("fast_pa", "pa", 2), may_sleep=True, short_memory=True),
        Seat(_spec("bayes"), weight=0.15, may_reset=True),
        Seat(_spec("recent", name="last_label", rate=1.0, floor=0.1), short_memory=True),
        Seat(_spec("recent", name="recent_labels"), short_memory=True),
    ]
    for means in _for_each_vector("class_means", halvings, settings):
        seats.append(Seat(means, weight=0.5, may_reset=True))
    if settings.linear:
        return seats
    for similar in _for_each_vector("similar", halvings, settings):
        seats.append(Seat(similar, weight=0.5, may_reset=True, may_sleep=True))
    return [
        *seats,
        Seat(_spec("associations", halvings), weight=0.25, may_reset=True),
        Seat(_spec("neighbours", halvings), weight=0.3, may_sleep=True),
        Seat(_spec("trees", halvings), weight=0.6),
    ]


def _for_each_vector(kind: str, halvings: int, settings: Settings) -> list[dict[str, Any]]:
    return [_spec(kind, halvings, f"{kind}:{field}", vector=field) for field in settings.vector]


def _spec(kind: str, halvings: int = 0, name: str = "", **changes: Any) -> dict[str, Any]:
    return member_class(kind).spec(name or kind, halvings, **changes)
