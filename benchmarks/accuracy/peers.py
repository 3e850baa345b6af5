"""river's and Vowpal Wabbit's learners, at their defaults, each with the encoding it needs."""

import math
import re
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from river import forest, linear_model, multiclass, naive_bayes, neighbors, tree

from ..datasets import Dataset
from .encoding import count_words, encode, encode_densely, scaled_densely, typed_events
from .scores import Score, score

Peer = Callable[[Dataset, int], Score]  # from a set and the delay of its labels


class VowpalWabbit:
    """Vowpal Wabbit with logistic loss, behind river's methods. An event is a line of its text."""

    def __init__(self, labels: list[Any], options: str) -> None:
        from vowpalwabbit import Workspace

        self.labels = labels
        if len(labels) > 2:
            options += f" --oaa {len(labels)} --probabilities"
        self.workspace = Workspace(f"--quiet --loss_function logistic {options}")

    def predict_proba_one(self, line: str) -> dict[Any, float]:
        answer = self.workspace.predict(line)
        if len(self.labels) == 2:
            chance = 1 / (1 + math.exp(-answer))
            answer = [1 - chance, chance]
        return dict(zip(self.labels, answer, strict=True))

    def learn_one(self, line: str, y: Any) -> None:
        index = self.labels.index(y)
        target = 2 * index - 1 if len(self.labels) == 2 else index + 1
        self.workspace.learn(f"{target} {line}")


def vowpal_wabbit(options: str, dataset: Dataset, delay: int) -> Score:
    lines = [
        "| " + " ".join(f"f{re.sub(r'[ :|]', '_', k)}:{v}" for k, v in x.items())
        for x in encode(dataset, scale=False)
    ]
    model = VowpalWabbit(dataset.labels, options)
    try:
        return score(model, labelled(lines, dataset), delay)
    finally:
        model.workspace.finish()


def labelled(events: Iterable[Any], dataset: Dataset) -> list[tuple[Any, Any]]:
    return [(x, y) for x, (_, y) in zip(events, dataset.samples, strict=True)]


def linear(new_model: Callable[[], Any], dataset: Dataset, delay: int) -> Score:
    """One of river's two-class models, or one for each class."""
    samples = labelled(encode(dataset, scale=True), dataset)
    labels = dataset.labels
    if len(labels) > 2:
        return score(multiclass.OneVsRestClassifier(new_model()), samples, delay)
    return score(new_model(), [(x, y == labels[1]) for x, y in samples], delay)


def encoded_by(encoding: Callable[[Dataset], Iterable[Any]], new_model: Callable[[], Any]) -> Peer:
    def run(dataset: Dataset, delay: int) -> Score:
        return score(new_model(), labelled(encoding(dataset), dataset), delay)

    return run


def nearest_neighbours() -> Any:
    return neighbors.KNNClassifier(5, engine=neighbors.LazySearch(window_size=1000))


scaled = partial(encode, scale=True)
LINEAR: dict[str, Peer] = {
    "Perceptron": partial(linear, linear_model.Perceptron),
    "logistic": partial(linear, linear_model.LogisticRegression),
    "PA": partial(linear, partial(linear_model.PAClassifier, C=0.01, mode=1)),
    "ALMA": partial(linear, linear_model.ALMAClassifier),
    "softmax": encoded_by(scaled, linear_model.SoftmaxRegression),
    "VW": partial(vowpal_wabbit, ""),
}
TREES: dict[str, Peer] = {
    "Hoeffding tree": encoded_by(encode_densely, tree.HoeffdingTreeClassifier),
    "adaptive tree": encoded_by(
        encode_densely, partial(tree.HoeffdingAdaptiveTreeClassifier, seed=0)
    ),
    "ARF": encoded_by(encode_densely, partial(forest.ARFClassifier, seed=0)),
    "AMF": encoded_by(encode_densely, partial(forest.AMFClassifier, seed=0)),
    "AMF, scaled": encoded_by(scaled_densely, partial(forest.AMFClassifier, seed=0)),
}
PEERS: dict[str, Peer] = {
    **LINEAR,
    **TREES,
    # The pairs would crowd its default table, of 18 bits.
    "VW -q -b 22": partial(vowpal_wabbit, "-q :: -b 22"),
    "naive Bayes": encoded_by(count_words, naive_bayes.MultinomialNB),
    "kNN": encoded_by(scaled, nearest_neighbours),
}


def peers_for(dataset: Dataset) -> list[str]:
    """Trees take no text, naive Bayes only text, and nearest neighbours only numbers."""
    names = [*LINEAR, "VW -q -b 22"]
    if dataset.text_fields:
        return [*names, "naive Bayes"]
    if any(isinstance(value, str) for x in typed_events(dataset) for value in x.values()):
        return [*names, *TREES]
    return [*names, *TREES, "kNN"]
