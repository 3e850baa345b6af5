"""The scores of the peers and of an earlier release. They take long, so they are kept on disk."""

import hashlib
import json
import pickle
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

from ..datasets import Dataset
from . import scores
from .boosting import refitted
from .peers import PEERS
from .scores import Record, Score

DEFAULT_CACHE = Path(__file__).parents[2] / "build" / "accuracy"


def settings_for(dataset: Dataset) -> dict[str, Any]:
    """All that `AutoPerceptron` is told about a set."""
    return {"text": dataset.text_fields, "categorical": dataset.categorical}


@dataclass(frozen=True)
class Rivals:
    cache: Path = DEFAULT_CACHE
    released_python: Path | None = None

    def peer(self, name: str, dataset: Dataset, delay: int = 0) -> Score:
        package = "vowpalwabbit" if name.startswith("VW") else "river"
        learner = f"{name} {package} {version(package)}"
        return Score(*self._cached(learner, dataset, delay, lambda: PEERS[name](dataset, delay)))

    def boosting(self, variant: str, dataset: Dataset, delay: int = 0) -> Record:
        learner = f"LightGBM {version('lightgbm')} {variant}"
        measure = partial(refitted, dataset, delay, variant)
        return Record(*self._cached(learner, dataset, delay, measure))

    def released(self, dataset: Dataset) -> Record:
        """The `AutoPerceptron` that is installed for `released_python`."""
        job = pickle.dumps((settings_for(dataset), dataset.samples, 0))
        command = [str(self.released_python), "-I", scores.__file__]
        answer = subprocess.run(command, input=job, stdout=subprocess.PIPE, check=True)
        return Record(*json.loads(answer.stdout))

    def _cached(
        self, learner: str, dataset: Dataset, delay: int, measure: Callable[[], Any]
    ) -> Any:
        key = hashlib.sha256(f"{learner} {delay} {dataset.digest}".encode()).hexdigest()
        path = self.cache / f"{dataset.name}-{key[:16]}.json"
        if not path.exists():
            saved = {"learner": learner, "delay": delay, "score": measure()}
            self.cache.mkdir(parents=True, exist_ok=True)
            path.write_text(json.dumps(saved))
        return json.loads(path.read_text())["score"]
