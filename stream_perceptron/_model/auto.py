"""The perceptron with nothing to tune."""

from collections.abc import Sequence
from typing import Any

from stream_perceptron._core.learning.layout import Design
from stream_perceptron._events.times import Datetimes

from . import members
from .linear import LinearModel
from .settings import (
    DEFAULT_MAX_FEATURES,
    DEFAULT_MAX_MEMORY,
    AutoArguments,
    ClassWeight,
    Crosses,
    Fields,
    Settings,
    arguments_among,
)


class AutoPerceptron(LinearModel, AutoArguments):
    """A perceptron with nothing to tune.

    Several members learn each event: perceptrons and their relatives, naive Bayes, the recent
    labels, Rosenblatt's association units and the nearest recent events. Their scores are added
    with weights that are learned too, and small trees are grown where that sum still errs. Each
    `vector` field has members of its own.

    Parameters
    ----------
    linear
        Whether to keep only the members in which each named feature has its own effect. That is
        faster and smaller, and cannot learn what depends on a combination of fields.

    The other parameters are those of `Perceptron`.

    Examples
    --------
    >>> model = AutoPerceptron(text="body")
    >>> model.learn_one({"body": "Win $$$ now", "links": 4}, "spam")
    >>> model.learn_one({"body": "Lunch at noon?", "links": 0}, "ham")
    >>> model.predict_one({"body": "win a prize now", "links": 3})
    'spam'

    No line separates the two classes of XOR:

    >>> model = AutoPerceptron()
    >>> corners = [{"a": a, "b": b} for a in (0, 1) for b in (0, 1)]
    >>> for x in corners * 20:
    ...     model.learn_one(x, x["a"] != x["b"])
    >>> [model.predict_one(x) for x in corners]
    [False, True, True, False]

    """

    def __init__(
        self,
        *,
        linear: bool = False,
        classes: Sequence[Any] | None = None,
        class_weight: ClassWeight = None,
        threshold: float | None = None,
        max_features: int = DEFAULT_MAX_FEATURES,
        max_memory: int = DEFAULT_MAX_MEMORY,
        forget_after: int | None = None,
        text: Fields = None,
        categorical: Fields = None,
        numeric: Fields = None,
        ignore: Fields = None,
        cross: Crosses = None,
        datetime: Datetimes = None,
        vector: Fields = None,
    ) -> None:
        self._set_up(**arguments_among(locals()))

    def _choose_members(self, settings: Settings) -> Design:
        return members.auto(settings)

    def mutate(self, new_attrs: dict[str, Any]) -> None:
        budget = self.max_memory
        super().mutate(new_attrs)
        # The budget decides the size of the members' tables, until they hold something.
        if self.max_memory != budget and not self._facts()["events"]:
            self._restore(self.clone()._dump())

    def _is_outdated(self) -> bool:
        """Whether a new model with these settings would get members that this one lacks."""
        fresh = self._choose_members(self._running)["members"]
        return not {spec["name"] for spec in fresh} <= set(self._facts()["members"])

    @property
    def leader(self) -> str:
        """The name of the member that has lately made the fewest mistakes by itself."""
        return str(self._facts()["leader"])
