"""Which members a new model gets. A saved model keeps those that it was made with."""

from stream_perceptron import rules
from stream_perceptron._core.learning.layout import Design
from stream_perceptron._core.learning.members import automatic_members, linear_spec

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


def auto(settings: Settings) -> Design:
    # Some members have tables of a fixed size, which must leave most of a small budget free.
    halvings = max(FULL_SIZE_BUDGET.bit_length() - settings.max_memory.bit_length(), 0)
    members = automatic_members(halvings, len(settings.vector))
    if settings.linear:
        members = [(spec, role) for spec, role in members if "combines_fields" not in role]
    roles = {spec["name"]: role for spec, role in members}
    mix = {
        "kind": "mix",
        "weights": {name: role["weight"] for name, role in roles.items() if "weight" in role},
        "variance": 0.1,
        "drift": 3e-6,
        "reach": 8.0,
        "may_reset": [name for name, role in roles.items() if "may_reset" in role],
        "stale": 0.1,
        "may_sleep": [name for name, role in roles.items() if "may_sleep" in role],
        "trial": 2048,
    }
    if not settings.linear:
        mix["short_memory"] = [name for name, role in roles.items() if "short_memory" in role]
        mix["second_stage"] = {
            "base_weight": 0.4,
            "variance": 0.02,
            "drift": 1e-6,
            "scale_variance": 1.0,
            "noise_speed": 10.0,
            "reset_with": ["logistic", "associations"],
        }
    return {"ensemble": mix, "members": [spec for spec, _ in members]}
