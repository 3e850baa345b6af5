"""The summary of a run."""

import dataclasses
import itertools
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from stream_perceptron._core.scoring import (
    COMPARED,
    Quality,
    Ranking,
    Tally,
    Trainer,
    class_name,
    compared_quality,
    estimated_counts,
    final_counts,
    lifetime_quality,
    share,
    sum_rankings,
)
from stream_perceptron._errors import LABEL_OUTCOMES
from stream_perceptron._model import LinearModel, Perceptron
from stream_perceptron._state.checkpoint import Checkpoint, GroupState, Totals
from stream_perceptron._state.envelope import refusing_damage
from stream_perceptron._text import option
from stream_perceptron.connectors._labels.settings import outcome_names

COMPARED_MEASURES = ("error_rate", "log_loss", "auc", "average_precision")
ENOUGH_LABELS = 100  # to give advice on
FEWEST_LOST_LABELS, LOST_SHARE = 10, 0.1  # past both, lost labels are worth a remark
FEWEST_MISTAKES = 10  # below which any rule has done well
WORTHWHILE_ERROR = 0.8  # of the majority class's
RUNS_RATIO, RUNS_DEVIATIONS = 1.5, 4  # by which the last label must beat the majority class
REVERSED_AUC = 0.45  # below which a compared model seems to mean the other class
UNKNOWN_SHARE = 0.05  # of its answers, that may name a class before any label has
UNCOMPARED_SHARE = 0.01  # of the labelled events, that may lack that model's answer unremarked


@dataclass(frozen=True, kw_only=True)
class Report:
    """What `feed` did, cumulative over restarts. The attributes are the summary's keys.

    Examples
    --------
    >>> from stream_perceptron import Perceptron
    >>> from stream_perceptron.connectors import feed
    >>> report = feed(Perceptron(), [({"a": 1}, "ham"), ({"a": -1}, "spam"), ({"a": 2}, "ham")])
    >>> report.events, report.mistakes, report.to_dict()["stopped"]
    (3, 2, 'end_of_input')

    """

    events: int
    labelled: int
    mistakes: int
    updates: int | None
    rejected: int
    error_rate: float | None
    passes: int
    mistakes_per_pass: list[int]
    stopped: str | None
    classes: list[Any]
    features: int | None
    margin_at_most: float | None
    frozen: bool
    log_loss: float | None
    baselines: dict[str, float | None]
    per_class: dict[str, dict[str, Any]]
    late_labels: dict[str, int] | None
    skipped_offsets: int
    suggestion: str | None
    auc: float | None = None
    average_precision: float | None = None
    baseline_log_loss: float | None = None
    skipped: int = 0
    compared: dict[str, float | None] | None = None
    doubts: list[str] = field(default_factory=list, compare=False)  # of this process's records

    def to_dict(self) -> dict[str, Any]:
        """The summary, as `--summary` writes it."""
        return dataclasses.asdict(self)


def mistakes_per_pass(pass_starts: list[Totals], counts: Counter[str]) -> list[int]:
    marks = [mistakes for _, _, mistakes in pass_starts] + [final_counts(counts)["mistakes"]]
    return [end - start for start, end in itertools.pairwise(marks)]


def summarize(
    model: Any,
    counts: Counter[str],
    labels: list[Any],
    *,
    counts_updates: bool,
    mistakes_per_pass: list[int],
    stopped: str | None,
    frozen: bool,
    waiting: int | None,
    ranking: Ranking | None = None,
    compared_ranking: Ranking | None = None,
    outcomes: Sequence[str] = LABEL_OUTCOMES,
    doubts: Sequence[str] = (),
    is_label_in_doubt: bool = False,
) -> Report:
    counts = final_counts(counts)
    estimated = estimated_counts(counts)
    is_ours, labelled = isinstance(model, LinearModel), counts["labelled"]
    quality = lifetime_quality(counts, ranking or Ranking())
    compared = compared_quality(counts, compared_ranking or Ranking())
    has_baselines = "baseline/majority" in counts  # a model saved alone has none
    late = {outcome: counts[f"late/{outcome}"] for outcome in outcomes}
    judges_the_rule = has_baselines and not is_label_in_doubt  # no rule mends a misread label
    advice = [
        _on_encoding(counts),
        _on_runs(counts, stopped) if has_baselines else None,
        _on_the_rule(model, estimated, stopped) if judges_the_rule else None,
        _on_lost_labels(counts),
        _on_blocking(counts),
        _on_the_compared(counts, compared, labels),
    ]
    return Report(
        events=counts["events"],
        labelled=labelled,
        mistakes=counts["mistakes"],
        updates=counts["updates"] if counts_updates else None,
        rejected=sum(count for key, count in counts.items() if key.startswith("rejected/")),
        error_rate=quality.error_rate,
        passes=len(mistakes_per_pass),
        mistakes_per_pass=mistakes_per_pass,
        stopped=stopped,
        classes=labels,
        features=_count_features(model) if is_ours else None,
        margin_at_most=model.margin_at_most if is_ours else None,
        frozen=frozen,
        log_loss=quality.log_loss,
        baselines={
            "majority": quality.majority if has_baselines else None,
            "last_label": quality.last_label if has_baselines else None,
        },
        per_class={name: _of_class(counts, estimated, name) for name in map(class_name, labels)},
        late_labels=None if waiting is None else late | {"waiting": waiting},
        skipped_offsets=counts["skipped_offsets"],
        suggestion=" ".join(filter(None, advice)) or None,
        auc=quality.auc,
        average_precision=quality.average_precision,
        baseline_log_loss=quality.baseline_log_loss,
        skipped=counts["skipped"],
        compared=compared and {name: getattr(compared, name) for name in COMPARED_MEASURES},
        doubts=list(doubts),
    )


def saved_report(checkpoint: Checkpoint, model: LinearModel) -> Report:
    """The summary as it stood when the checkpoint, which holds that model, was saved."""
    run, frozen = checkpoint.run, False
    tally = saved_tally(checkpoint, model)
    if run is not None:
        counts, frozen = tally.counts(), tally.budget.spent and run.budget.on_budget == "freeze"
    elif checkpoint.group is not None:
        counts = checkpoint.group.totals
    else:
        events = model._facts()["events"]
        counts = Counter(
            events=events, labelled=events, mistakes=model.n_mistakes, updates=model.n_updates
        )
    return summarize(
        model,
        counts,
        model.labels,
        counts_updates=True,
        mistakes_per_pass=mistakes_per_pass(run.pass_starts if run else [Totals(0, 0, 0)], counts),
        stopped=run.stopped if run else None,
        frozen=frozen,
        waiting=run.waiting.count if run and run.waiting else None,
        ranking=lifetime_ranking(tally, checkpoint.group),
        compared_ranking=lifetime_ranking(tally, checkpoint.group, COMPARED),
        outcomes=outcome_names(checkpoint.input),
    )


def lifetime_ranking(tally: Tally, group: GroupState | None, prefix: str = "") -> Ranking:
    """Ours, or with the prefix COMPARED that of the compared model."""
    if group is not None:
        return Ranking.unpack(sum_rankings(group.rankings), tally.class_names(), prefix)
    whose = tally.compared if prefix else tally
    return Ranking() if whose is None else whose.ranking()


def saved_ranking(checkpoint: Checkpoint, model: LinearModel) -> Ranking:
    return lifetime_ranking(saved_tally(checkpoint, model), checkpoint.group)


def saved_tally(checkpoint: Checkpoint, model: LinearModel) -> Tally:
    """Empty for a group's state or a model saved alone, which have no history."""
    tally = Trainer(model, 1).tally
    if (run := checkpoint.run) is not None:
        with refusing_damage(checkpoint.name):
            tally.restore(run.tally)
        tally.budget.set(run.budget.max_mistakes, run.budget.per)
    return tally


def _count_features(model: LinearModel) -> int:
    facts = model._facts()
    return int(facts["named"] + facts["hashed"])


def _of_class(counts: Counter[str], estimated: Counter[str], name: str) -> dict[str, Any]:
    keys = {kind: f"class_{kind}/{name}" for kind in ("labelled", "predicted", "correct")}
    labelled, predicted, correct = (estimated[key] for key in keys.values())
    rates = {"precision": share(correct, predicted), "recall": share(correct, labelled)}
    if estimated["labelled"] != counts["labelled"]:  # the labels are no fair sample
        rates["share"] = share(labelled, estimated["labelled"])
    return {kind: counts[key] for kind, key in keys.items()} | rates


# Each of these gives a sentence of the summary's suggestion, or None.


def _on_encoding(counts: Counter[str]) -> str | None:
    if not (unread := counts["not_text"]):
        return None
    records = "1 record was" if unread == 1 else f"{unread:,} records were"
    return f"{records} not UTF-8 text: give the encoding, such as {option('encoding', 'cp1252')}."


def _on_runs(counts: Counter[str], stopped: str | None) -> str | None:
    """Where labels are independent, repeating the last one never beats the majority class."""
    majority, last_label = counts["baseline/majority"], counts["baseline/last_label"]
    is_beyond_chance = majority - last_label > RUNS_DEVIATIONS * math.sqrt(majority)
    has_runs = is_beyond_chance and majority > RUNS_RATIO * last_label
    came_late = counts["late/joined"] or counts["late/expired"] or counts["late/assumed"]
    if not has_runs or came_late or stopped == "converged" or counts["labelled"] < ENOUGH_LABELS:
        return None
    if not counts["updates"] and not counts["charged"]:  # nothing was learned from them
        return None
    return (
        "Labels come in runs, which flatters these figures, since each was known before the next "
        f"event. If yours come later, give {option('label_delay')}; if the input is sorted by "
        "label, try --shuffle."
    )


def _on_the_rule(model: Any, counts: Counter[str], stopped: str | None) -> str | None:
    mistakes, majority = counts["mistakes"], counts["baseline/majority"]
    # Class weights and a threshold give up plain error on purpose.
    is_plain = isinstance(model, Perceptron) and not (model.class_weight or model.threshold)
    if not is_plain or stopped == "converged" or counts["not_text"]:
        return None
    has_done_well = mistakes <= max(WORTHWHILE_ERROR * majority, FEWEST_MISTAKES)
    if has_done_well or counts["labelled"] < ENOUGH_LABELS:
        return None
    gain = "little" if mistakes < majority else "no"
    return f"This is {gain} better than always answering the majority class: try --rule auto."


def _on_lost_labels(counts: Counter[str]) -> str | None:
    unmatched = counts["late/unmatched"]
    if unmatched < max(FEWEST_LOST_LABELS, LOST_SHARE * counts["late/joined"]):
        return None
    return (
        f"{unmatched:,} labels found no waiting event, and were lost: if their ids are right, "
        f"raise {option('label_timeout')}. {option('dead_letters')} lists them."
    )


def _on_blocking(counts: Counter[str]) -> str | None:
    if not counts["late/blocked"] or counts["let_through"]:
        return None
    return (
        "No flagged event was let through, so these figures leave out all that the model blocks: "
        f"see {option('let_through')}."
    )


def _on_the_compared(
    counts: Counter[str], compared: Quality | None, labels: list[Any]
) -> str | None:
    if compared is None:
        return None
    name = option("compare")
    if unreadable := counts[f"{COMPARED}unreadable"]:
        return f"{unreadable:,} values of {name} are neither a class nor a probability from 0 to 1."
    unknown = counts[f"{COMPARED}unknown_classes"]
    if unknown > max(FEWEST_MISTAKES, UNKNOWN_SHARE * counts["labelled"]):
        return (
            f"{unknown:,} values of {name} are none of the classes {labels!r:.200}, and count as "
            "its mistakes: check their spelling."
        )
    if compared.auc is not None and compared.auc < REVERSED_AUC:
        return (
            f"The field of {name} was read as the probability of {class_name(labels[1])!r:.40}. "
            f"If it is that of the other class, name that one last in {option('classes')}."
        )
    missing = counts["labelled"] - counts[f"{COMPARED}labelled"]
    if missing > UNCOMPARED_SHARE * counts["labelled"]:
        return f"{missing:,} labelled events had no value for {name}, whose figures leave them out."
    return None
