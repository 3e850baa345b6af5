"""The summary of a run."""

import dataclasses
import itertools
from collections import Counter
from dataclasses import dataclass
from typing import Any

from stream_perceptron._core.scoring import (
    Ranking,
    Tally,
    Trainer,
    class_name,
    lifetime_quality,
    share,
    sum_rankings,
)
from stream_perceptron._errors import LABEL_OUTCOMES
from stream_perceptron._model import LinearModel, Perceptron
from stream_perceptron._state.checkpoint import Checkpoint, GroupState, Totals
from stream_perceptron._state.envelope import refusing_damage
from stream_perceptron._text import option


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

    def to_dict(self) -> dict[str, Any]:
        """The summary, as `--summary` writes it."""
        return dataclasses.asdict(self)


def mistakes_per_pass(pass_starts: list[Totals], counts: Counter[str]) -> list[int]:
    marks = [mistakes for _, _, mistakes in pass_starts] + [counts["mistakes"]]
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
) -> Report:
    is_ours, labelled = isinstance(model, LinearModel), counts["labelled"]
    quality = lifetime_quality(counts, ranking or Ranking())
    has_baselines = "baseline/majority" in counts  # a model saved alone has none
    late = {outcome: counts[f"late/{outcome}"] for outcome in LABEL_OUTCOMES}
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
        per_class={name: _of_class(counts, name) for name in map(class_name, labels)},
        late_labels=None if waiting is None else late | {"waiting": waiting},
        skipped_offsets=counts["skipped_offsets"],
        suggestion=_suggestion(model, counts, stopped) if has_baselines else None,
        auc=quality.auc,
        average_precision=quality.average_precision,
        baseline_log_loss=quality.baseline_log_loss,
        skipped=counts["skipped"],
    )


def saved_report(checkpoint: Checkpoint, model: LinearModel) -> Report:
    """The summary as it stood when the checkpoint, which holds that model, was saved."""
    run, frozen = checkpoint.run, False
    if run is not None:
        tally = saved_tally(checkpoint, model)
        counts, frozen = tally.counts(), tally.spent and run.budget.on_budget == "freeze"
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
        waiting=len(run.waiting.events) if run and run.waiting else None,
        ranking=saved_ranking(checkpoint, model),
    )


def lifetime_ranking(tally: Tally, group: GroupState | None) -> Ranking:
    if group is None:
        return tally.ranking()
    return Ranking.unpack(sum_rankings(group.rankings), tally.class_names())


def saved_ranking(checkpoint: Checkpoint, model: LinearModel) -> Ranking:
    return lifetime_ranking(saved_tally(checkpoint, model), checkpoint.group)


def saved_tally(checkpoint: Checkpoint, model: LinearModel) -> Tally:
    """Empty for a group's state or a model saved alone, which have no history."""
    tally = Trainer(model, 1).tally
    if (run := checkpoint.run) is not None:
        with refusing_damage(checkpoint.name):
            tally.restore(run.tally)
        tally.set_budget(run.budget.max_mistakes, run.budget.per)
    return tally


def _count_features(model: LinearModel) -> int:
    facts = model._facts()
    return int(facts["named"] + facts["hashed"])


def _of_class(counts: Counter[str], name: str) -> dict[str, Any]:
    labelled, predicted, correct = (
        counts[f"class_{kind}/{name}"] for kind in ("labelled", "predicted", "correct")
    )
    return {
        "labelled": labelled,
        "predicted": predicted,
        "correct": correct,
        "precision": share(correct, predicted),
        "recall": share(correct, labelled),
    }


def _suggestion(model: Any, counts: Counter[str], stopped: str | None) -> str | None:
    if unread := counts["not_text"]:
        records = "1 record was" if unread == 1 else f"{unread:,} records were"
        return (
            f"{records} not UTF-8 text: give the encoding, such as {option('encoding', 'cp1252')}."
        )
    mistakes, majority = counts["mistakes"], counts["baseline/majority"]
    if not isinstance(model, LinearModel) or stopped == "converged" or counts["labelled"] < 100:
        return None
    if counts["updates"] and majority > 10 * counts["baseline/last_label"]:
        return "Labels come in long runs, which flatters the error: if sorted, try --shuffle."
    # Class weights and a threshold give up plain error on purpose.
    is_plain = isinstance(model, Perceptron) and not (model.class_weight or model.threshold)
    if is_plain and mistakes > max(0.8 * majority, 10):
        gain = "little" if mistakes < majority else "no"
        return f"This is {gain} better than always answering the majority class: try --rule auto."
    return None
