"""Which members a new model gets. A saved model keeps those that it was made with."""

from stream_perceptron import rules
from stream_perceptron._core.learning import format_1
from stream_perceptron._core.learning.assembly import Design, linear_spec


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


def auto(linear: bool) -> Design:
    return format_1.AUTO
