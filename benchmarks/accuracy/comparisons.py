"""`AutoPerceptron` on real sets, beside the best peer and beside an earlier release."""

from collections.abc import Sequence
from statistics import geometric_mean, median

from stream_perceptron import AutoPerceptron

from ..datasets import CLASSIC, STREAMS, UNTUNED, Dataset
from .peers import LINEAR, peers_for
from .rivals import settings_for
from .scores import record
from .study import Study
from .tables import print_table


def compare_errors(
    study: Study, title: str, datasets: Sequence[Dataset], only_linear_peers: bool = False
) -> None:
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


def compare_probabilities(study: Study, datasets: Sequence[Dataset]) -> None:
    rows = []
    for dataset in datasets:
        peers = [study.rivals.peer(name, dataset) for name in peers_for(dataset)]
        ours = study.ours(dataset)
        loss, area = min(peer.log_loss for peer in peers), max(peer.auc for peer in peers)
        rows.append([dataset.name, *(f"{v:.3f}" for v in (loss, ours.log_loss, area, ours.auc))])
    print_table("Two classes", ["set", "best log loss", "ours", "best AUC", "ours"], rows)


def with_all_peers(study: Study) -> None:
    if datasets := study.datasets(*STREAMS):
        compare_errors(study, "Beside all peers", datasets)
        compare_probabilities(study, [dataset for dataset in datasets if len(dataset.labels) == 2])


def with_linear_peers(study: Study) -> None:
    datasets = study.datasets(*CLASSIC)
    compare_errors(study, "Beside the linear peers", datasets, only_linear_peers=True)


def on_untuned_sets(study: Study) -> None:
    compare_errors(study, "Sets that chose no setting", study.datasets(*UNTUNED))


def with_release(study: Study) -> None:
    """For developers: shows whether a change has made any set worse, or much slower."""
    if not study.rivals.released_python:
        print("Skipped the comparison with a release, for want of --released.\n")
        return
    rows, costs = [], []
    for dataset in study.datasets(*STREAMS, *CLASSIC, *UNTUNED):
        released = study.rivals.released(dataset)
        ours = record(AutoPerceptron(**settings_for(dataset)), dataset.samples)
        costs.append(ours.cpu / released.cpu)
        figures = released.error(), ours.error(), ours.error() / released.error(), costs[-1]
        rows.append([dataset.name, *(f"{figure:.2f}" for figure in figures)])
    rows.append(["median", "", "", "", f"{median(costs):.2f}"])
    header = ["set", "released error", "ours", "ratio", "CPU over the release's"]
    print_table("Beside the release, with errors in percent", header, rows)
