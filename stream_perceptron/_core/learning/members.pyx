"""The members, each in a file of its own."""

include "members/member.pxi"
include "members/examples.pxi"
include "members/field_values.pxi"

include "members/associations.pxi"
include "members/bayes.pxi"
include "members/class_means.pxi"
include "members/linear.pxi"
include "members/logistic.pxi"
include "members/neighbours.pxi"
include "members/recent.pxi"
include "members/similar.pxi"
include "members/trees.pxi"

__all__ = ["Member", "linear_spec", "member_class"]


def member_class(kind):
    """The subclass of `Member` that a spec names."""
    for subclass in Member.__subclasses__():
        if subclass.kind == kind:
            return subclass
    raise ValueError(f"this release has no member of kind {kind!r:.40}")
