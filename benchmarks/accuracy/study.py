"""What the parts of one run share, so that nothing is read or measured twice."""

from pathlib import Path

from stream_perceptron import AutoPerceptron

from ..datasets import Dataset, load
from .rivals import Rivals, settings_for
from .scores import Score, score


class Study:
    def __init__(self, data: Path | None, rivals: Rivals) -> None:
        self.rivals = rivals
        self._data = data
        self._datasets: dict[str, Dataset | None] = {}
        self._scores: dict[tuple[str, bool], Score] = {}

    def datasets(self, *names: str) -> list[Dataset]:
        """Those of the named sets whose files are there."""
        for name in names:
            if name not in self._datasets:
                self._datasets[name] = load(name, self._data)
                if self._datasets[name] is None:
                    print(f"Skipped {name}, for want of its file under --data.\n")
        return [dataset for name in names if (dataset := self._datasets[name])]

    def ours(self, dataset: Dataset, *, linear: bool = False) -> Score:
        key = dataset.name, linear
        if key not in self._scores:
            model = AutoPerceptron(linear=linear, **settings_for(dataset))
            self._scores[key] = score(model, dataset.samples)
        return self._scores[key]
