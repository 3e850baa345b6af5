"""The perceptron with nothing to tune."""

from collections.abc import Sequence
from typing import Any

from stream_perceptron._core.learning.assembly import Design

from . import members
from .linear import Argument, LinearModel
from .settings import (
    DEFAULT_MAX_FEATURES,
    DEFAULT_MAX_MEMORY,
    ClassWeight,
    Crosses,
    Fields,
    Settings,
)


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

    linear = Argument[bool]()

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
    ) -> None:
        self._set_up(
            linear=linear,
            classes=classes,
            class_weight=class_weight,
            threshold=threshold,
            max_features=max_features,
            max_memory=max_memory,
            forget_after=forget_after,
            text=text,
            categorical=categorical,
            numeric=numeric,
            ignore=ignore,
            cross=cross,
        )

    def _choose_members(self, settings: Settings) -> Design:
        return members.auto(settings.linear)

    @property
    def leader(self) -> str:
        """The name of the member that answers now."""
        return str(self._facts()["leader"])


MEMBERS = [spec["name"] for spec in members.auto(linear=False)["members"]]
