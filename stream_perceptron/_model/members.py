"""Which members a new model gets. A saved model keeps those that it was made with."""

import copy
from typing import Any

from stream_perceptron import rules
from stream_perceptron._core.learning.assembly import Design, linear_spec

# Each field's meaning is in _core/learning/specs.py.
MIX: dict[str, Any] = {
    "kind": "mix",
    "weights": {
        "logistic": 0.3,
        "arow": 0.3,
        "bayes": 0.15,
        "associations": 0.25,
        "neighbours": 0.3,
    },
    "variance": 0.1,
    "drift": 3e-6,
    "reach": 8.0,
    "may_reset": ["logistic", "arow", "slow_pa", "bayes", "associations"],
    "stale": 0.1,
    "may_sleep": ["slow_pa", "fast_pa", "neighbours"],
    "trial": 2048,
}
LOGISTIC: dict[str, Any] = {
    "kind": "logistic",
    "name": "logistic",
    "number_variance": 1.0,
    "category_variance": 0.2,
    "token_variance": 1.0,
    "band_variance": 0.05,
    "bias_variance": 4.0,
    "most_precision": 2000.0,
    "least_error": 0.005,
    "caution": 0.1,
}
AROW = linear_spec("arow", "arow", 20)
SLOW_PA = linear_spec("slow_pa", "pa", 0.01)
FAST_PA = linear_spec("fast_pa", "pa", 2)
BAYES = {"kind": "bayes", "name": "bayes", "smoothing": 0.05}
LAST_LABEL = {"kind": "recent", "name": "last_label", "rate": 1.0, "floor": 0.1}
RECENT_LABELS = {"kind": "recent", "name": "recent_labels", "rate": 0.02, "floor": 0.01}
ASSOCIATIONS: dict[str, Any] = {
    "kind": "associations",
    "name": "associations",
    "bits": 18,
    "singles": 64,
    "category_pairs": 96,
    "pairs": 48,
    "deep": 32,
    "shallowest": 4,
    "deepest": 8,
    "narrowest": 0.5,
    "widest": 1.5,
    "variance": 0.07,
    "most_precision": 200.0,
    "least_error": 0.005,
    "caution": 0.1,
    "gain_rate": 0.2,
    "gain_fading": 1e-4,
    "least_gain": 0.55,
    "most_gain": 6.0,
    "prune_after": 1024,
}
NEIGHBOURS: dict[str, Any] = {
    "kind": "neighbours",
    "name": "neighbours",
    "examples": 4096,
    "neighbours": 8,
    "floor": 0.1,
    "rate": 0.2,
    "interval": 1024,
}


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


def auto(linear: bool, max_memory: int) -> Design:
    members = [LOGISTIC, AROW, SLOW_PA, FAST_PA, BAYES, LAST_LABEL, RECENT_LABELS]
    if not linear:
        # Their tables have a fixed size, about 20 MB, which must leave most of a small budget free.
        halvings = max(28 - max_memory.bit_length(), 0)
        members += [
            ASSOCIATIONS | {"bits": ASSOCIATIONS["bits"] - halvings},
            NEIGHBOURS | {"examples": NEIGHBOURS["examples"] >> max(halvings - 3, 0)},
        ]
    return copy.deepcopy({"ensemble": MIX, "members": members})
