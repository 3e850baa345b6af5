"""`AutoPerceptron` on real sets, beside the best peer and beside an earlier release."""

from collections.abc import Iterator, Sequence
from statistics import geometric_mean

from stream_perceptron import AutoPerceptron

from ..datasets import EARLIER, STREAMS, UNTUNED, Dataset
from .peers import LINEAR, peers_for
from .rivals import settings_for
from .scores import score
from .study import Study
from .tables import Target, print_table

# river's delay=100 hands a label over just before the hundredth event after its own.
RIVER_DELAY = 99


def compare_errors(
    study: Study, title: str, datasets: Sequence[Dataset], only_linear_peers: bool = False
) -> list[float]:
    """Prints the errors, and returns ours over the best peer's."""
    rows, ratios, linear_ratios = [], [], []
    for dataset in datasets:
        names = LINEAR if only_linear_peers else peers_for(dataset)
        errors = {name: study.rivals.peer(name, dataset).error for name in names}
        best = min(errors, key=errors.__getitem__)
        ours, linear = study.ours(dataset).error, study.ours(dataset, linear=True).error
        ratios.append(ours / errors[best])
        linear_ratios.append(linear / errors[best])
        sizes = [f"{len(dataset.samples):,}", str(len(dataset.labels))]
        figures = [f"{figure:.2f}" for figure in (errors[best], linear, ours, ratios[-1])]
        rows.append([dataset.name, *sizes, best, *figures])
    means = [f"{geometric_mean(values):.2f}" for values in (linear_ratios, ratios)]
    rows.append(["÷ best, geometric mean", "", "", "", "", *means, ""])
    header = [
        "set",
        "events",
        "classes",
        "best peer",
        "its error",
        "`linear=True`",
        "ours",
        "÷ best",
    ]
    print_table(f"{title}: error, in percent", header, rows)
    return ratios


def compare_probabilities(study: Study, datasets: Sequence[Dataset]) -> Iterator[Target]:
    rows, loss_ratios, shortfalls = [], [], []
    for dataset in datasets:
        peers = [study.rivals.peer(name, dataset) for name in peers_for(dataset)]
        ours = study.ours(dataset)
        loss, area = min(peer.log_loss for peer in peers), max(peer.auc for peer in peers)
        loss_ratios.append(ours.log_loss / loss)
        shortfalls.append(area - ours.auc)
        rows.append([dataset.name, *(f"{v:.3f}" for v in (loss, ours.log_loss, area, ours.auc))])
    print_table("Two classes", ["set", "best log loss", "ours", "best AUC", "ours"], rows)
    yield Target("log loss ÷ best peer's, geometric mean", geometric_mean(loss_ratios), 0.9, 0.85)
    yield Target("AUC below the best peer's, worst set", max(shortfalls), 0.015, 0)


def with_all_peers(study: Study) -> Iterator[Target]:
    if not (datasets := study.datasets(*STREAMS)):
        return
    ratios = compare_errors(study, "Beside all peers", datasets)
    yield Target("error ÷ best peer's, geometric mean", geometric_mean(ratios), 0.9, 0.8)
    yield Target("error ÷ best peer's, worst set", max(ratios), 1.1, 1)
    if binary := [dataset for dataset in datasets if len(dataset.labels) == 2]:
        yield from compare_probabilities(study, binary)


def on_untuned_sets(study: Study) -> list[Target]:
    compare_errors(study, "Sets kept out of the design", study.datasets(*UNTUNED))
    return []


def on_earlier_sets(study: Study) -> Iterator[Target]:
    datasets = study.datasets(*EARLIER)
    compare_errors(study, "Beside the linear peers", datasets, only_linear_peers=True)
    if study.rivals.released_python:
        ratios = [study.ours(d).error / study.rivals.released(d).error for d in datasets]
        yield Target("error ÷ the release's, geometric mean", geometric_mean(ratios), 0.9, 0.8)
        yield Target("error ÷ the release's, worst set", max(ratios), 1.05, 1)


def under_delay(study: Study) -> Iterator[Target]:
    """Labels come late, and the model is not told what it answered."""
    if not study.rivals.released_python:
        print("Skipped the comparison under river's delay, for want of --released.\n")
        return
    rows, ratios = [], []
    for dataset in study.datasets(*STREAMS, *EARLIER):
        ours = score(AutoPerceptron(**settings_for(dataset)), dataset.samples, RIVER_DELAY).error
        released = study.rivals.released(dataset, RIVER_DELAY).error
        ratios.append(ours / released)
        rows.append([dataset.name, *(f"{v:.2f}" for v in (released, ours, ratios[-1]))])
    print_table("Error under river's delay=100", ["set", "released", "ours", "ratio"], rows)
    yield Target(
        "under `delay=100`, error ÷ the release's, geometric mean", geometric_mean(ratios), 1
    )
