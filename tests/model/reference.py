"""The four rules as the papers give them, on dicts, sharing no code with the package.

With many classes, Kesler's construction makes the binary rule do: the event becomes +x̂ in the
true class's block of one long weight vector, and −x̂ in its best rival's.
"""

from collections import defaultdict

from stream_perceptron import rules

BIAS = object()


class Reference:
    def __init__(self, rule, classes, fit_bias):
        self.rule, self.classes, self.fit_bias = rule, classes, fit_bias
        self.w = defaultdict(float)  # by (class, feature); two classes use only class 1
        self.variance = defaultdict(lambda: 1.0)
        self.total, self.steps, self.updates = defaultdict(float), 0, 0

    def augmented(self, x):
        return x | {BIAS: 1.0} if self.fit_bias else x

    def score(self, x, label, w):
        return sum(w.get((label, name), 0) * value for name, value in self.augmented(x).items())

    def predict(self, x, w):
        if self.classes == 2:
            return int(self.score(x, 1, w) >= 0)
        return max(range(self.classes), key=lambda label: self.score(x, label, w))

    def average(self):
        return {key: total / self.steps for key, total in self.total.items()} or self.w

    def learn(self, x, y, weight):
        if self.classes == 2:
            signs = {1: 1 if y else -1}
        else:
            others = [label for label in range(self.classes) if label != y]
            signs = {y: 1, max(others, key=lambda label: self.score(x, label, self.w)): -1}
        v = {(c, k): s * value for c, s in signs.items() for k, value in self.augmented(x).items()}
        change = self.change(v, self.predict(x, self.w) != y, weight) if weight else {}
        self.updates += bool(change)
        for key, step in change.items():
            self.w[key] += step
        self.steps += 1
        for key, value in self.w.items():
            self.total[key] += value

    def change(self, v, wrong, weight):
        margin = sum(self.w[key] * value for key, value in v.items())
        norm = sum(value**2 for value in v.values())
        match self.rule:
            case rules.Rosenblatt(learning_rate) if wrong:
                step = 2 * learning_rate * weight
            case rules.Reflection(relaxation) if wrong:
                step = -relaxation * min(weight, 1) * margin / norm
            case rules.PassiveAggressive(C) if margin < 1:
                step = min(C * weight, (1 - margin) / norm)
            case rules.AROW(r) if margin < 1:
                direction = {key: self.variance[key] * value for key, value in v.items()}
                beta = 1 / (sum(direction[key] * v[key] for key in v) + r / weight)
                for key in v:
                    self.variance[key] -= beta * direction[key] ** 2
                return {key: (1 - margin) * beta * direction[key] for key in v}
            case _:
                return {}
        return {key: step * value for key, value in v.items()}
