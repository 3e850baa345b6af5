"""The textbook rules beside the mistake rates that others have published for them."""

from stream_perceptron import Perceptron, rules

from ..datasets import shuffled
from .scores import mean_and_deviation, mistakes, percent
from .study import Study
from .tables import print_table

# One pass without bias or scaling: the set, random orders, source, and mistake rates in percent.
PUBLISHED = (
    ("svmguide3", 20, "LIBOL manual, table 3", "33.2 ± 1.2", "31.8 ± 1.3"),
    ("a1a", 10, "SOL README", "22.87 ± 0.54", "22.41 ± 0.97"),
)


def mistake_rates(study: Study) -> None:
    rows = []
    for name, count, source, perceptron, passive_aggressive in PUBLISHED:
        for dataset in study.datasets(name):
            orders = [shuffled(dataset.samples, seed) for seed in range(count)]
            # The published PA is the one without a cap on its step.
            for title, rule, figure in (
                ("perceptron", rules.Rosenblatt(), perceptron),
                ("PA", rules.PassiveAggressive(C=1e12), passive_aggressive),
            ):
                rates = [
                    percent(mistakes(Perceptron(rule, classes=(-1, 1), fit_bias=False), samples))
                    for samples in orders
                ]
                rows.append([name, title, str(count), source, figure, mean_and_deviation(rates, 2)])
    if rows:
        header = ["set", "rule", "orders", "source", "published", "ours"]
        print_table("Published mistake rates, in percent", header, rows)
