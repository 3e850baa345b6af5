"""`promtool test rules` on made-up histories, with a sample each minute."""

import json

import pytest

from tests.deploy.files import ALERTS, ROOT, alert_rules
from tests.support.programs import require, run

MINUTES = 30
HEALTHY = {
    "up": "1x30",
    "process_start_time_seconds": "1x30",
    "events_total": "0+6000x30",
    "labelled_total": "0+6000x30",
    "mistakes_total": "0+500x30",
    'baseline_mistakes_total{baseline="majority"}': "0+2500x30",
    'baseline_mistakes_total{baseline="last_label"}': "0+3000x30",
    'rejected_total{reason="malformed"}': "0+6x30",
    "budget_limit": "1000x30",
    "budget_left": "900x30",
    "frozen": "0x30",
    "last_event_age_seconds": "0x30",
    "checkpoint_age_seconds": "5x30",
    "checkpoint_interval_seconds": "10x30",
    'consumer_lag{topic="t",partition="0"}': "50x30",
}
MAJORITY, LAST_LABEL, REJECTED, LAG = (name for name in HEALTHY if "{" in name)
COUNTERS = [name for name in HEALTHY if "_total" in name]
IDLE = dict.fromkeys(COUNTERS, "0x30") | {"last_event_age_seconds": "0+60x30"}
SERVER = {name: (HEALTHY | IDLE)[name] for name in ["up", "frozen", *IDLE]}
DEAD = {"up": "0x30"}
AUC, FRAUDS = 'auc{window="recent"}', 'class_labelled_total{class="fraud"}'
LOSS, BASELINE_LOSS = 'log_loss{window="recent"}', 'baseline_log_loss{window="recent"}'
PRESENT, USUAL, SHIFT = (
    f'field_{name}{{field="age"}}' for name in ("present_ratio", "usual_present_ratio", "shift")
)
EVICTED = 'late_labels_total{outcome="evicted"}'
JOINED, UNMATCHED, DUPLICATE = (
    f'late_labels_total{{outcome="{outcome}"}}' for outcome in ("joined", "unmatched", "duplicate")
)
JOINING = {JOINED: "0+600x30", UNMATCHED: "0+6x30", DUPLICATE: "0+6x30", "waiting_labels": "90x30"}
ANSWERED, REFUSED, FAILED = (
    f'requests_total{{route="/predict",status="{status}"}}' for status in (200, 400, 500)
)
# It errs more often than "never fraud" does, and ranks well.
RARE = {
    "mistakes_total": "0+70x30",
    MAJORITY: "0+60x30",
    FRAUDS: "0+60x30",
    'class_labelled_total{class="ok"}': "0+5940x30",
    AUC: "0.8x30",
    'auc{window="all"}': "0.8x30",
}
FULL = {"memory_bytes": "99x30", "memory_limit_bytes": "100x30", "memory_short_events": "7x30"}


def trainer(changes=(), **more):
    return HEALTHY | dict(changes) | more


def crashed(**changes):
    """Down from minute 10 to 12. Counters then start again, and a backlog drains."""
    history = {}
    for name, values in trainer(**changes).items():
        pattern = values.removesuffix("x30")
        history[name] = f"{pattern}x9 stale _ _ {pattern}x17"
    return history | {
        "up": "1x9 0x2 1x17",
        "process_start_time_seconds": "1x9 stale _ _ 780x17",
        LAG: "50x9 stale _ _ 90000-6000x14 50x2",
    }


# The processes of one job, and the alerts that are firing at the end. No other may ever fire.
SCENARIOS = {
    "healthy": ([trainer()], []),
    "a crash and a restart": ([crashed()], []),
    "one worker of two is dead": ([trainer(), DEAD], []),
    "one worker of two has no partition": ([trainer(), trainer(IDLE)], []),
    "a serving replica takes no events": ([SERVER], []),
    "as bad as the majority": ([trainer(mistakes_total="0+2500x30")], ["NoBetterThanBaseline"]),
    "worse than the last label": ([trainer({LAST_LABEL: "0+100x30"})], ["NoBetterThanBaseline"]),
    "one bad worker in a good group": ([trainer(), trainer(mistakes_total="0+3000x30")], []),
    "a bad minute": ([trainer(mistakes_total="0+500x9 15000+500x20")], []),
    "too few labels to judge": (
        [trainer({MAJORITY: "0+2x30"}, labelled_total="0+5x30", mistakes_total="0+3x30")],
        [],
    ),
    "no mistakes on one class": ([trainer({MAJORITY: "0x30"}, mistakes_total="0x30")], []),
    "a rare class, ranked well": ([trainer(RARE)], []),
    "a rare class, ranked by chance": (
        [trainer(RARE | {AUC: "0.8x9 0.5x20"})],
        ["NoBetterThanBaseline"],
    ),
    "a slow stream, ranked by chance": (
        [trainer(RARE | {AUC: "0.5x30", FRAUDS: "0+2x30"})],
        ["NoBetterThanBaseline"],
    ),
    "too few of the rare class to judge": ([trainer(RARE | {AUC: "0.4x30", FRAUDS: "3x30"})], []),
    "many classes, and a good log loss": (
        [trainer({LOSS: "0.1x30", BASELINE_LOSS: "0.2x30"}, mistakes_total="0+2500x30")],
        [],
    ),
    "many classes, and a bad log loss": (
        [trainer({LOSS: "0.2x30", BASELINE_LOSS: "0.2x30"}, mistakes_total="0+2500x30")],
        ["NoBetterThanBaseline"],
    ),
    "a field vanishes": ([trainer({PRESENT: "1x9 0x20", USUAL: "1x30"})], ["FieldVanished"]),
    "a field was always rare": ([trainer({PRESENT: "0x30", USUAL: "0.05x30"})], []),
    "a field shifts": ([trainer({SHIFT: "0.1x9 0.9x20"})], ["FieldShifted"]),
    "a field shifts for a moment": ([trainer({SHIFT: "0.1x9 0.9 0.1x19"})], []),
    "no labels": ([trainer(labels_missing="1x30")], ["NoLabels"]),
    "labels start a little late": ([trainer(labels_missing="1x2 0x27")], []),
    "waiting events are evicted": ([trainer({EVICTED: "0x9 0+5x20"})], ["LosingLabels"]),
    "no waiting event is evicted": ([trainer({EVICTED: "0x30"})], []),
    "a few labels are lost": ([trainer(JOINING)], []),
    "labels come too late": ([trainer(JOINING | {UNMATCHED: "0+200x30"})], ["LabelsUnmatched"]),
    "labels come twice": ([trainer(JOINING | {DUPLICATE: "0+600x30"})], ["LabelsUnmatched"]),
    "labels stop matching, and wait for weeks": (
        [trainer(JOINING | {JOINED: "0+600x9 5400x20"}, waiting_labels="90x9 90+600x20")],
        ["LabelsUnmatched"],
    ),
    "one label a minute is lost, of few": (
        [trainer(JOINING | {JOINED: "0+1x30", UNMATCHED: "0+1x30", DUPLICATE: "0x30"})],
        [],
    ),
    "the inbox's disk is full": (
        [trainer({'requests_total{route="/events",status="503"}': "0+90x30"})],
        ["RequestsFailing"],
    ),
    "the inbox is behind": (
        [trainer({'requests_total{route="/labels",status="429"}': "0+90x30"})],
        ["RequestsFailing"],
    ),
    "the memory is full": ([trainer(FULL)], ["MemoryFull"]),
    "what is new does not fit": (
        [trainer(FULL, memory_bytes="60x30", memory_short_events="0+9x30")],
        ["MemoryFull"],
    ),
    "the memory limit was raised": ([trainer(FULL, memory_limit_bytes="400x30")], []),
    "a replica of a full model": ([SERVER | FULL | {"following": "1x30"}], []),
    "a replica cannot follow": ([SERVER | {"following": "1x9 0x20"}], ["NotFollowing"]),
    "predictions fail": ([SERVER | {ANSWERED: "0+90x30", FAILED: "0+9x30"}], ["RequestsFailing"]),
    "callers send bad events": ([SERVER | {REFUSED: "0+90x30", FAILED: "0x30"}], []),
    "the budget drains fast": ([trainer(budget_left="900-20x30")], ["BudgetBurning"]),
    "the budget is nearly gone": ([trainer(budget_left="50x30")], ["BudgetBurning"]),
    "the budget drains slowly": ([trainer(budget_left="400-1x30")], []),
    "the budget is spent": ([trainer(budget_left="0x30", frozen="1x30")], ["BudgetSpent"]),
    "no events": ([trainer(IDLE), trainer(IDLE)], ["Stalled"]),
    "no more events, and no state": ([SERVER | {"events_total": "9x30"}], ["Stalled"]),
    "the backlog grows": ([trainer({LAG: "0+5000x30"})], ["Lagging"]),
    "the backlog stays": ([trainer({LAG: "50000x30"})], ["Lagging"]),
    "two workers report one partition": ([trainer({LAG: "6000x30"})] * 2, []),
    "many bad records": ([trainer({REJECTED: "0+100x30"})], ["Rejecting"]),
    "only bad records": ([trainer(events_total="0x30")], ["Rejecting"]),
    "a burst of bad records": ([trainer({REJECTED: "0x9 6000x20"})], []),
    "checkpoints fail": ([trainer(checkpoint_age_seconds="0+60x30")], ["CheckpointStale"]),
    "checkpoints are hourly": (
        [trainer(checkpoint_age_seconds="0+60x30", checkpoint_interval_seconds="3600x30")],
        [],
    ),
    "every worker is dead": ([DEAD, DEAD], ["Down"]),
    "the workers vanish and the replicas stay": (
        [{"up": "1x9 stale"}, SERVER | {"job": "stream-perceptron-servers"}],
        ["Down"],
    ),
    "a pod is replaced by another": ([{"up": "1x9 stale"}, {"up": "_x11 1x19"}], []),
    "there is no target": ([], ["Down"]),
    "a crash loop": ([trainer(process_start_time_seconds="0+60x30")], ["Restarting"]),
}


def series(name, instance, job):
    name, _, labels = name.removesuffix("}").partition("{")
    prefix = "" if name in ("up", "process_start_time_seconds") else "stream_perceptron_"
    return f'{prefix}{name}{{job="{job}",instance="{instance}",{labels}}}'


def check(folder, processes, expectations):
    """Each expectation is an expression, and the labels of its series at the end."""
    test = {
        "interval": "1m",
        "input_series": [
            {
                "series": series(name, instance, process.get("job", "stream-perceptron")),
                "values": values,
            }
            for instance, process in enumerate(processes)
            for name, values in process.items()
            if name != "job"
        ],
        "promql_expr_test": [
            {
                "expr": f"group by (alertname) ({expr})",
                "eval_time": f"{MINUTES}m",
                "exp_samples": [
                    {"labels": f'{{alertname="Perceptron{name}"}}', "value": 1} for name in names
                ],
            }
            for expr, names in expectations.items()
        ],
    }
    path = folder / "test.yml"
    path.write_text(json.dumps({"rule_files": [str(ALERTS)], "tests": [test]}))
    return run(require("promtool"), "test", "rules", path)


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_exactly_the_right_alerts_fire(tmp_path, scenario):
    processes, alerts = SCENARIOS[scenario]
    now = 'ALERTS{alertstate="firing"}'
    ever = f"last_over_time({now}[1h])"
    assert "SUCCESS" in check(tmp_path, processes, {now: alerts, ever: alerts})


def test_a_spent_budget_keeps_firing_through_a_crash(tmp_path):
    process = crashed(budget_left="0x30", frozen="1x30")
    unbroken = f'count_over_time(ALERTS{{alertstate="firing"}}[1h]) > {MINUTES}'
    assert "SUCCESS" in check(tmp_path, [process], {unbroken: ["BudgetSpent"]})


def test_every_alert_fires_in_some_scenario():
    fired = {f"Perceptron{name}" for _, alerts in SCENARIOS.values() for name in alerts}
    assert fired == set(alert_rules())


def test_the_manual_has_each_alert_with_its_runbook():
    lines = (ROOT / "docs/reference/monitoring.md").read_text().replace("`", "").splitlines()
    for name, rule in alert_rules().items():
        rows = [line for line in lines if line.startswith(f"| {name} |")]
        assert rule["annotations"]["runbook"] in "".join(rows)
