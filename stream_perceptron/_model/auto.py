"""The perceptron with nothing to tune."""

from collections.abc import Sequence
from typing import Any

from . import members
from .linear import ClassWeight, Fields, LinearModel
from .settings import DEFAULT_MAX_FEATURES


class AutoPerceptron(LinearModel):
    """A perceptron with nothing to tune.

    It scales each event once, shows it to several members that follow different rules, and
    answers with the one whose recent error is lowest. The parameters are those of `Perceptron`.

    Examples
    --------
    >>> model = AutoPerceptron(text="body")
    >>> model.learn_one({"body": "Win $$$ now", "links": 4}, "spam")
    >>> model.learn_one({"body": "Lunch at noon?", "links": 0}, "ham")
    >>> model.predict_one({"body": "win a prize now", "links": 3})
    'spam'

    """

    def __init__(
        self,
        *,
        classes: Sequence[Any] | None = None,
        class_weight: ClassWeight = None,
        threshold: float | None = None,
        max_features: int = DEFAULT_MAX_FEATURES,
        text: Fields = None,
        categorical: Fields = None,
        ignore: Fields = None,
    ) -> None:
        self.classes = classes
        self.class_weight = class_weight
        self.threshold = threshold
        self.max_features = max_features
        self.text = text
        self.categorical = categorical
        self.ignore = ignore
        self._set_up(members.auto(linear=False), fit_bias=True, uniform=False, seed=0, scale=True)

    @property
    def leader(self) -> str:
        """The name of the member that answers now."""
        return str(self._facts()["leader"])


MEMBERS = [spec["name"] for spec in members.auto(linear=False)["members"]]
