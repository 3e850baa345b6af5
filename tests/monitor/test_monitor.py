"""What a scrape says."""

import math
import pickle
import random

import pytest
from prometheus_client import generate_latest
from prometheus_client.parser import text_string_to_metric_families
from river import evaluate, linear_model, metrics, naive_bayes, preprocessing, tree

from stream_perceptron import AutoPerceptron, Budget, Monitor, Perceptron
from stream_perceptron.connectors import feed, open_source
from tests.service.events import plain, write


def value(monitor, name, **labels):
    return monitor.registry.get_sample_value(f"stream_perceptron_{name}", labels)


def series(monitor, name, label):
    """By that label, as Prometheus would parse the text."""
    families = text_string_to_metric_families(generate_latest(monitor.registry).decode())
    samples = [s for f in families for s in f.samples if s.name == f"stream_perceptron_{name}"]
    assert len({sample.labels[label] for sample in samples}) == len(samples)
    return {sample.labels[label]: sample.value for sample in samples}


def samples(count, seed=0):
    return [({"a": e["a"], "b": e["b"]}, e["y"] == "spam") for e in plain(count, seed=seed)]


def test_update_gives_the_error_its_baselines_and_the_loss():
    monitor = Monitor(window=2)
    for truth, answer in ["ab", "aa", "ba", "bb", "bb"]:
        monitor.update(truth, answer, {"a": 0.75, "b": 0.25})
    assert series(monitor, "error_rate", "window") == {"all": 0.4, "recent": 0}
    assert series(monitor, "baseline_mistakes_total", "baseline") == {
        "majority": 4,
        "last_label": 2,
    }
    loss = -(2 * math.log(0.75) + 3 * math.log(0.25)) / 5
    expected = {"all": loss, "recent": -math.log(0.25)}
    assert series(monitor, "log_loss", "window") == pytest.approx(expected)
    assert value(monitor, "updates_total") is None


def test_one_missed_spam_among_much_ham_shows_in_its_class():
    monitor = Monitor()
    for truth in ["ham"] * 99 + ["spam"]:
        monitor.update(truth, "ham")
    assert series(monitor, "class_labelled_total", "class") == {"ham": 99, "spam": 1}
    assert series(monitor, "class_correct_total", "class") == {"ham": 99, "spam": 0}
    assert series(monitor, "class_predicted_total", "class") == {"ham": 100, "spam": 0}


@pytest.mark.parametrize(
    "model",
    [
        Perceptron(),
        AutoPerceptron(),
        preprocessing.StandardScaler() | linear_model.LogisticRegression(),
        naive_bayes.GaussianNB(),
        tree.HoeffdingTreeClassifier(),
    ],
    ids=str,
)
def test_a_watched_classifier_learns_as_it_would_alone_and_its_mistakes_show(model):
    data, alone, mistakes = samples(400), model.clone(), 0
    for x, y in data:
        mistakes += alone.predict_one(x) != y
        alone.learn_one(x, y)
    monitor = Monitor()
    watched = monitor.watch(model.clone())
    evaluate.progressive_val_score(data, watched, metrics.Accuracy())
    assert (value(monitor, "events_total"), value(monitor, "mistakes_total")) == (400, mistakes)
    assert watched.predict_proba_one(data[0][0]) == alone.predict_proba_one(data[0][0])


def test_a_clone_or_a_pickle_of_a_watched_model_is_the_model_without_the_monitor():
    watched = Monitor().watch(Perceptron())
    watched.learn_one({"a": 1}, "ham")
    assert pickle.loads(pickle.dumps(watched)).weights == watched.model.weights != {}
    assert watched.clone().weights == {}
    assert repr(watched) == repr(watched.model)


def test_a_weight_that_a_classifier_cannot_take_is_rejected_and_not_an_event():
    report = feed(naive_bayes.GaussianNB(), [({"a": 1}, True, 2), ({"a": 1}, True)])
    assert (report.events, report.rejected) == (1, 1)


def test_two_monitors_in_one_process_count_apart():
    first, second = Monitor(), Monitor()
    feed(Perceptron(), samples(30), monitor=first)
    feed(Perceptron(), samples(5), monitor=second)
    assert (value(first, "events_total"), value(second, "events_total")) == (30, 5)


def test_counters_keep_rising_when_a_monitor_is_used_again():
    monitor, model = Monitor(), Perceptron()
    mistakes = sum(feed(model, samples(50, seed), monitor=monitor).mistakes for seed in (1, 2))
    monitor.update("a", "b")
    monitor.watch(Perceptron()).learn_one({"a": 1}, True)
    assert value(monitor, "events_total") == 102
    assert value(monitor, "mistakes_total") == mistakes + 2
    assert sum(series(monitor, "class_labelled_total", "class").values()) == 102


def test_before_its_loop_starts_a_monitor_claims_no_lifetime_figures():
    assert (value(Monitor(), "events_total"), value(Monitor(), "lifetime_events")) == (0, None)


def test_class_names_are_escaped():
    monitor, names = Monitor(), ['say "hi"', "two\nlines", "back\\slash", "a/b", "垃圾", "} 1 #"]
    for name in [*names, "lone \ud800"]:
        monitor.update(name, name)
    assert set(series(monitor, "class_correct_total", "class")) == {*names, "lone \\ud800"}


def test_classes_past_a_hundred_share_one_series_and_the_named_stay_named():
    monitor, scrapes = Monitor(), []
    for numbers in (range(60), range(300, 0, -1)):
        for number in numbers:
            monitor.update(f"class {number}", None)
        scrapes.append(series(monitor, "class_labelled_total", "class"))
    assert scrapes[0].keys() <= scrapes[1].keys()
    assert (len(scrapes[1]), scrapes[1]["(other)"], sum(scrapes[1].values())) == (101, 201, 360)


@pytest.mark.parametrize(
    ("before", "after", "drifts"), [(0.05, 0.5, True), (0.5, 0.05, False), (0.2, 0.2, False)]
)
def test_drift_is_a_rise_in_the_error(before, after, drifts):
    monitor, rng = Monitor(), random.Random(0)
    for rate in [before] * 5 + [after] * 5:
        for _ in range(500):
            monitor.update(True, rng.random() > rate)
        count = value(monitor, "drifts_total")
    assert (count > 0) == drifts


@pytest.mark.parametrize("model", [Perceptron(), AutoPerceptron()], ids=str)
def test_a_scrape_agrees_with_the_summary(model, tmp_path):
    records = [*plain(900), {"a": 1}, {"a": 1e200, "y": "ham"}, {"a": 1, "y": []}]
    source = open_source(write(tmp_path / "events.jsonl", records), label="y")
    budget = Budget(max_passes=2, max_mistakes=80, on_budget="freeze")
    report = feed(model.clone(), source, budget=budget, monitor=(monitor := Monitor()))
    for name in ("events", "labelled", "mistakes", "updates"):
        scraped = value(monitor, f"{name}_total"), value(monitor, f"lifetime_{name}")
        assert scraped == (getattr(report, name),) * 2
    for name in ("features", "passes", "frozen", "margin_at_most"):
        assert value(monitor, name) == getattr(report, name)
    for name in ("error_rate", "log_loss"):
        assert value(monitor, name, window="all") == getattr(report, name)
    for name, rate in report.baselines.items():
        assert value(monitor, "baseline_error_rate", baseline=name, window="all") == rate
    for kind in ("labelled", "predicted", "correct"):
        expected = {name: figures[kind] for name, figures in report.per_class.items()}
        assert series(monitor, f"class_{kind}_total", "class") == expected
    assert sum(series(monitor, "rejected_total", "reason").values()) == report.rejected == 4
    assert (value(monitor, "budget_limit"), value(monitor, "budget_left")) == (80, 0)


def test_the_models_own_gauges_show_its_norm_its_overflow_and_its_leader():
    monitor, model = Monitor(), Perceptron(max_features=2)
    feed(model, [({"a": 1, "b": 2}, True), ({"a": 2, "c": 1}, False)], monitor=monitor)
    assert value(monitor, "weight_norm") == pytest.approx(
        math.hypot(*model.weights.values(), model.bias)
    )
    assert (value(monitor, "features"), value(monitor, "hashed_features")) == (2, 1)
    feed(auto := AutoPerceptron(), samples(500), monitor=monitor)
    leaders = series(monitor, "leader", "member")
    assert [member for member, leads in leaders.items() if leads] == [auto.leader]
