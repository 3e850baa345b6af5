"""The members, each in a file of its own, and the list of those that a new model gets."""

include "members/member.pxi"
include "members/field_values.pxi"

include "members/associations.pxi"
include "members/bayes.pxi"
include "members/linear.pxi"
include "members/logistic.pxi"
include "members/neighbours.pxi"
include "members/recent.pxi"
include "members/trees.pxi"

__all__ = ["Member", "automatic_members", "linear_spec"]


def automatic_members(int halvings, int n_vectors):
    """Each member of a new `AutoPerceptron`: its spec, and its role in the mix.

    A role has the member's starting `weight`, whether it `may_reset` or `may_sleep`, whether it has
    a `short_memory`, and whether it `combines_fields`, which keeps it out of a linear model. See
    `Member.sized` for `halvings`.
    """
    resets, sleeps = {"may_reset": True}, {"may_sleep": True}
    combines, forgets = {"combines_fields": True}, {"short_memory": True}
    return [
        (Logistic.spec("logistic"), {"weight": 0.3} | resets),
        (linear_spec("arow", "arow", 20), {"weight": 0.3} | resets),
        (linear_spec("slow_pa", "pa", 0.01), resets | sleeps),
        (linear_spec("fast_pa", "pa", 2), sleeps | forgets),
        (Bayes.spec("bayes"), {"weight": 0.15} | resets),
        (Recent.spec("last_label", rate=1.0, floor=0.1), forgets),
        (Recent.spec("recent_labels"), forgets),
        (Associations.spec("associations", halvings), {"weight": 0.25} | resets | combines),
        (Neighbours.spec("neighbours", halvings), {"weight": 0.3} | sleeps | combines),
        (Trees.spec("trees", halvings), {"weight": 0.6} | combines),
    ]
