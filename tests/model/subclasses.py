"""Subclasses such as users write. A fixture's pickle names this module."""

from stream_perceptron import Perceptron, rules


class Squared(Perceptron):
    """Adds a feature, and has arguments of its own."""

    def __init__(self, field="a"):
        self.field = field
        super().__init__(rules.AROW(), scale=True)

    def widened(self, x):
        return x | {"square": x[self.field] ** 2}

    def learn_one(self, x, y):
        super().learn_one(self.widened(x), y)

    def predict_one(self, x):
        return super().predict_one(self.widened(x))

    def predict_proba_one(self, x):
        return super().predict_proba_one(self.widened(x))


class Preset(Perceptron):
    """Only fixes some arguments."""

    def __init__(self, threshold=None):
        self.threshold = threshold
        super().__init__(rules.AROW(), threshold=threshold, ignore="id")
