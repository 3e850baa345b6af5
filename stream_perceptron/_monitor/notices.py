"""What is wrong now, for the status page.

A notice is named after the alert in deploy/prometheus/alerts.yml that fires on the same trouble,
if there is one. A test holds the thresholds here equal to the alerts'. An alert waits some minutes
before it wakes someone, and a notice shows at once.
"""

import shlex
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from stream_perceptron._core.scoring import FieldHealth

from .status import Health, Status
from .watched import Watched

LOWEST_AUC = 0.55
LABELS_OF_EACH_CLASS = 30  # for an AUC to mean something
LOG_LOSS_OF_BASELINE = 0.9  # a model must stay under this share of the baseline's log loss
USUALLY_PRESENT = 0.2  # a rarer field cannot be said to vanish
VANISHED = 0.1  # of its usual presence
SHIFTED = 0.5  # of `field_shift`
LOST_LABELS = 0.1  # of those that are joined
FEWEST_LOST_LABELS = 20
MEMORY_FULL = 0.9  # of --max-memory
LOW_BUDGET = 0.1  # the share that is left
STALLED_AFTER = 600  # seconds
HIGH_LAG = 10_000  # records
LAG_KEPT = 0.9  # a lag that shrinks below this share in five minutes is catching up
REJECTED = 0.01  # of the records
FAILED_REQUESTS = 0.01  # of the requests
STALE_INTERVALS, STALE_GRACE = 3, 60  # a checkpoint is stale after so many intervals and seconds

# The alerts look back over minutes. Half a minute shows a new trouble before it fills those.
HALF_A_MINUTE, FIVE_MINUTES, TEN_MINUTES = 30, 300, 600
FEWEST_REJECTIONS = 10  # in half a minute, where fewer could be chance
WARM_UP = 500  # labels that a new model gets before it is judged
ANSWERED = 0.9  # the share of the recent labels that need a real prediction to judge
LABELS_TO_JUDGE_CLASSES = 100
STRAY_LABELS = 0.02  # the most that all but two classes have, of the labels
COMMON_CLASS = 0.8  # of the labels
MAX_NAMES, LONGEST_NAME = 5, 200  # in one message


class Notice(NamedTuple):
    name: str
    message: str


def notices(
    watched: Watched, status: Status, health: Health, classes_are_declared: bool
) -> list[Notice]:
    """The most serious first."""
    now = watched.counts_in(status)
    found = [
        *_about_running(health, now),
        *_about_records(watched, now),
        *_about_load(watched, now),
        *_about_fields(status.fields),
        *_about_quality(status),
    ]
    if not classes_are_declared:
        found += _about_classes(status.labelled_by_class())
    return found


def _about_running(health: Health, now: Counter[str]) -> Iterator[Notice]:
    if not health.alive:
        yield Notice("Stuck", "The loop has stood still for two minutes. Read the log.")
    if not health.ready:
        yield Notice(
            "SourceUnreachable",
            "The source cannot be reached, so nothing is learned. The model still answers. "
            "Check Kafka and the network.",
        )
    if now["frozen"]:
        yield Notice(
            "BudgetSpent",
            "The mistake budget is spent: the model still answers, and has stopped learning. "
            "Mend the data, then restart with a higher --max-mistakes.",
        )
    elif now["budget_left"] < LOW_BUDGET * now["budget_limit"]:
        yield Notice(
            "BudgetBurning",
            f"The budget has {now['budget_left']:,} of its {now['budget_limit']:,} mistakes left. "
            "Find what raised the error, or restart with a higher --max-mistakes.",
        )
    if "following" in now and not now["following"]:
        yield Notice(
            "NotFollowing",
            "The state cannot be read, so the answers come from an older model. The log says why.",
        )
    stale_after = STALE_INTERVALS * now["checkpoint_interval_seconds"] + STALE_GRACE
    if now["checkpoint_failing"] or now["checkpoint_age_seconds"] > stale_after:
        yield Notice(
            "CheckpointStale",
            "Checkpoints are not being saved, so a restart would repeat the work since the last "
            "one. Read the log, and check the state's disk, or for a group Kafka.",
        )
    # A replica neither saves checkpoints nor takes events.
    expects_events = "checkpoint_interval_seconds" in now or now["events"] > 0
    is_spare_worker = "assigned_partitions" in now and not now["assigned_partitions"]
    if expects_events and not is_spare_worker and now["last_event_age_seconds"] > STALLED_AFTER:
        yield Notice(
            "Stalled",
            f"No record has come for {now['last_event_age_seconds'] // 60:,} minutes. Check "
            "the producer. If there is a lag, an output is blocked: read the log.",
        )
    if now["labels_missing"]:
        yield Notice(
            "NoLabels",
            "Events come and no label has, so nothing is learned. If labels are being sent, "
            "check --label, --unwrap and --label-source.",
        )


def _about_records(watched: Watched, now: Counter[str]) -> Iterator[Notice]:
    lately = now - watched.counts_before(HALF_A_MINUTE)
    in_5_minutes = now - watched.counts_before(FIVE_MINUTES)
    in_10_minutes = now - watched.counts_before(TEN_MINUTES)

    is_a_burst = _rejections(lately).total() >= FEWEST_REJECTIONS
    for change in (lately, in_5_minutes) if is_a_burst else (in_5_minutes,):
        rejections = _rejections(change)
        rejected, records = rejections.total(), rejections.total() + change["events"]
        if rejected > REJECTED * records:
            [(reason, _)] = rejections.most_common(1)
            yield Notice(
                "Rejecting",
                f"{rejected:,} of the last {records:,} records were rejected, mostly for the "
                f'reason "{reason}". The log and --dead-letters have them.',
            )
            break

    for change in (lately, in_10_minutes):
        # A label counts as unmatched only after --label-timeout. Until then it piles up as waiting.
        lost = change["late/unmatched"] + change["late/duplicate"] + change["waiting_labels"]
        joined = change["late/joined"]
        if lost >= FEWEST_LOST_LABELS and lost > LOST_LABELS * joined:
            yield Notice(
                "LabelsUnmatched",
                f"{lost:,} of the last {lost + joined:,} labels found no waiting event, or came "
                "twice. Check that both sides spell the id alike, and that --label-timeout is "
                "long enough. --dead-letters has the lost labels.",
            )
            break

    if evicted := in_10_minutes["late/evicted"]:
        yield Notice(
            "LosingLabels",
            f"{evicted:,} events stopped waiting for their label early, for lack of room. "
            "The log names the limit to raise. A shorter --label-timeout also makes room.",
        )


def _about_load(watched: Watched, now: Counter[str]) -> Iterator[Notice]:
    earlier = watched.counts_before(FIVE_MINUTES)
    is_full = now["memory_bytes"] > MEMORY_FULL * now["memory_limit_bytes"]
    is_replica = "following" in now  # which only repeats its trainer's figures
    if now["memory_short_events"] and is_full and not is_replica:
        yield Notice(
            "MemoryFull",
            f"The model is at --max-memory, and learned {now['memory_short_events']:,} events only "
            "in part. Look for a field that is really an id, or raise the limit.",
        )
    lag, earlier_lag = now["consumer_lag"], earlier["consumer_lag"]
    if min(lag, earlier_lag) > HIGH_LAG and lag > LAG_KEPT * earlier_lag:
        yield Notice(
            "Lagging",
            f"The trainer is {lag:,} records behind, and is not catching up. Add workers, or "
            "use --kafka-client librdkafka.",
        )
    failed, requests = (now[name] - earlier[name] for name in ("failed_requests", "requests"))
    if failed > FAILED_REQUESTS * requests:
        yield Notice(
            "RequestsFailing",
            f"{failed:,} of the last {requests:,} requests failed. Their answers say why.",
        )


def _rejections(counts: Counter[str]) -> Counter[str]:
    """By reason."""
    prefix = "rejected/"
    return Counter({k.removeprefix(prefix): n for k, n in counts.items() if k.startswith(prefix)})


def trouble_of(field: FieldHealth) -> str | None:
    usually = field.usually_present or 0
    if usually >= USUALLY_PRESENT and field.present < VANISHED * usually:
        return "vanished"
    if field.shift is not None and field.shift > SHIFTED:
        return "shifted"
    return None


def _about_fields(fields: list[FieldHealth]) -> Iterator[Notice]:
    if vanished := [_quoted(field.name) for field in fields if trouble_of(field) == "vanished"]:
        yield Notice(
            "FieldVanished",
            f"Events no longer have {_listed(vanished)}. Ask the producer what was renamed or "
            "dropped. Add a field that is gone for good to --ignore.",
        )
    if shifted := [_with_medians(field) for field in fields if trouble_of(field) == "shifted"]:
        yield Notice(
            "FieldShifted",
            f"The values have changed in {_listed(shifted)}. If a unit or a spelling changed by "
            "mistake, mend the producer and roll the model back.",
        )


def _with_medians(field: FieldHealth) -> str:
    if field.median is None or field.usual_median is None:
        return _quoted(field.name)
    now, usual = (float(f"{median:.4g}") for median in (field.median, field.usual_median))
    return f"{_quoted(field.name)} (median {now:,.12g}, usually {usual:,.12g})"


def _quoted(name: str) -> str:
    return f"“{name[:LONGEST_NAME]}”"


def _listed(names: Sequence[str]) -> str:
    listed = ", ".join(names[:MAX_NAMES])
    return listed if len(names) <= MAX_NAMES else f"{listed} and {len(names) - MAX_NAMES} more"


def _about_quality(status: Status) -> Iterator[Notice]:
    recent = status.recent_quality
    if recent is None or status.scored < WARM_UP:
        return
    gauges = status.summed_gauges()
    # Our models answer without probabilities only before their first label, as with a backlog.
    if "features" in gauges and status.recent["with_loss"] < ANSWERED * status.recent["labelled"]:
        return
    advice = "Check the labels and the fields upstream."
    if "leader" not in gauges:
        advice += " If the data is right, try --rule auto."
    if "inbox_log_bytes" in gauges:
        advice += " If only unsure events get labels, --ask makes the figures describe all events."
    if status.ranking.auc() is not None:
        auc = _recent_auc(status)
        if auc is not None and auc < LOWEST_AUC:
            message = f"The recent AUC is {auc:.2f}, and guessing gives 0.50. {advice}"
            yield Notice("NoBetterThanBaseline", message)
        return
    error, baseline = recent.error_rate or 0, min(recent.majority or 0, recent.last_label or 0)
    has_good_log_loss = (
        recent.log_loss is not None
        and recent.baseline_log_loss is not None
        and recent.log_loss < LOG_LOSS_OF_BASELINE * recent.baseline_log_loss
    )
    if error > 0 and error >= baseline and not has_good_log_loss:
        yield Notice(
            "NoBetterThanBaseline",
            f"The recent error is {error:.1%}, and a guess that looks at no field has "
            f"{baseline:.1%}. {advice}",
        )


def _recent_auc(status: Status) -> float | None:
    """The window's AUC, averaged with earlier windows if one holds too few of the rarer class."""
    by_class = status.labelled_by_class()
    if (rarer := min(by_class.values())) == 0:
        return None
    labels_needed = LABELS_OF_EACH_CLASS * by_class.total() / rarer
    if labels_needed > status.scored:
        return None
    since = status.scored - (labels_needed - status.recent["labelled"])
    windows = [moment.quality for moment in status.moments if moment.labelled > since]
    aucs = [q.auc for q in (*windows, status.recent_quality) if q and q.auc is not None]
    return sum(aucs) / len(aucs) if aucs else None


def _about_classes(by_class: Counter[str]) -> Iterator[Notice]:
    """`by_class` is in the model's order, in which the positive class is the second."""
    labelled = by_class.total()
    if len(by_class) < 2 or labelled < LABELS_TO_JUDGE_CLASSES:
        return
    (common, _), (rare, _), *others = by_class.most_common()
    if others and sum(count for _, count in others) < STRAY_LABELS * labelled:
        yield Notice(
            "StrayLabel",
            f"Nearly every label is {_quoted(common)} or {_quoted(rare)}, but the model has also "
            f"learned {_listed([_quoted(name) for name, _ in others])}. With more than two classes "
            "it has no AUC and no threshold. If that was a slip, roll the model back and name the "
            "two classes in --classes. Otherwise name them all there.",
        )
    _, positive, *_ = by_class
    if not others and common == positive and by_class[common] > COMMON_CLASS * labelled:
        swapped = shlex.quote(f"{common[:LONGEST_NAME]},{rare[:LONGEST_NAME]}")
        yield Notice(
            "PositiveClassIsCommon",
            f"The positive class is {_quoted(common)}, with {by_class[common] / labelled:.0%} of "
            f"the labels. Average precision and the threshold are about that class. To make them "
            f"about {_quoted(rare)}, restart with --classes {swapped}. To keep it so, name them "
            "in the other order.",
        )
