import itertools
import json
import random
import threading

import pandas
import pytest
from river import datasets, feature_extraction, linear_model, naive_bayes, preprocessing

from stream_perceptron import AutoPerceptron, Budget, Perceptron
from stream_perceptron._errors import BadEvent, ConnectorError
from stream_perceptron.connectors import feed, open_source

AND = [({"a": a, "b": b}, a & b) for a in (0, 1) for b in (0, 1)]
XOR = [({"a": a, "b": b}, a ^ b) for a in (0, 1) for b in (0, 1)]


def noisy(count, noise=0.2):
    rng = random.Random(0)
    events = [{"a": rng.gauss(0, 1), "b": rng.gauss(0, 1)} for _ in range(count)]
    return [(x, int((x["a"] > x["b"]) != (rng.random() < noise))) for x in events]


def one_by_one(model, samples):
    """Whether each sample was a mistake."""
    mistakes = []
    for x, y in samples:
        mistakes.append(model.predict_one(x) != y)
        model.learn_one(x, y)
    return mistakes


def as_file(samples, tmp_path):
    path = tmp_path / "events.jsonl"
    path.write_text("".join(json.dumps(x | {"y": y}) + "\n" for x, y in samples))
    return open_source(path, label="y")


@pytest.fixture(params=["list", "iterator", "file"])
def source_of(request, tmp_path):
    kinds = {"list": list, "iterator": iter, "file": lambda samples: as_file(samples, tmp_path)}
    return kinds[request.param]


def test_passes_end_at_the_first_one_without_a_mistake(source_of):
    model = Perceptron(classes=(0, 1))
    report = feed(model, source_of(AND), budget=Budget(max_passes=20))
    assert (report.stopped, report.mistakes_per_pass) == ("converged", [2, 3, 3, 2, 1, 0])
    assert (report.passes, report.events, report.mistakes) == (6, 24, 11)
    assert (model.weights, model.bias) == ({"a": 4, "b": 2}, -6)


def test_inseparable_data_stops_at_the_pass_limit_with_a_small_margin(source_of):
    report = feed(Perceptron(classes=(0, 1)), source_of(XOR), budget=Budget(max_passes=50))
    assert (report.stopped, report.passes) == ("pass_limit", 50)
    assert report.margin_at_most < 0.02


def test_tolerance_accepts_a_pass_with_that_many_mistakes():
    report = feed(Perceptron(classes=(0, 1)), AND, budget=Budget(max_passes=20, tolerance=1))
    assert (report.stopped, report.mistakes_per_pass) == ("converged", [2, 3, 3, 2, 1])


@pytest.mark.parametrize("shuffle", [False, True])
def test_empty_input_never_converges(source_of, shuffle):
    report = feed(Perceptron(), source_of([]), budget=Budget(max_passes=5), shuffle=shuffle)
    assert (report.stopped, report.events, report.error_rate) == ("pass_limit", 0, None)


def test_an_iterable_that_is_empty_the_second_time_is_refused():
    class Wrapper:
        samples = iter(XOR)

        def __iter__(self):
            yield from self.samples

    with pytest.raises(ConnectorError, match=r"pass iter\(samples\)"):
        feed(Perceptron(), Wrapper(), budget=Budget(max_passes=5))


@pytest.mark.parametrize("limit", [1, 37, 150])
def test_the_budget_is_spent_at_exactly_that_mistake_inside_a_batch(source_of, limit):
    samples, model, expected = noisy(1000), Perceptron(), Perceptron()
    last = list(itertools.accumulate(one_by_one(Perceptron(), samples))).index(limit) + 1
    one_by_one(expected, samples[:last])
    report = feed(model, source_of(samples), budget=Budget(max_mistakes=limit))
    assert (report.stopped, report.events, report.mistakes) == ("budget", last, limit)
    assert model.weights == expected.weights


def test_the_budget_takes_no_more_from_an_iterator_than_it_uses():
    samples = iter(noisy(1000))
    report = feed(Perceptron(), samples, budget=Budget(max_mistakes=5))
    assert len(list(samples)) == 1000 - report.events


def test_the_mistake_budget_runs_on_across_passes():
    report = feed(Perceptron(classes=(0, 1)), AND, budget=Budget(max_passes=20, max_mistakes=6))
    assert (report.stopped, report.mistakes_per_pass) == ("budget", [2, 3, 1])


@pytest.mark.parametrize(("limit", "per"), [(3, 3), (6, 10), (22, 50)])
def test_per_counts_only_the_mistakes_among_the_latest_events(limit, per):
    samples = noisy(3000)
    mistakes = one_by_one(Perceptron(), samples)
    last = next(n for n in range(3000) if sum(mistakes[max(n - per, 0) : n]) == limit)
    report = feed(Perceptron(), samples, budget=Budget(max_mistakes=limit, per=per))
    assert (report.stopped, report.events) == ("budget", last)


def test_freeze_goes_on_scoring_with_the_weights_fixed(source_of):
    samples, frozen, stopped = noisy(600), Perceptron(), Perceptron()
    learned = feed(stopped, samples, budget=Budget(max_mistakes=10)).events
    report = feed(frozen, source_of(samples), budget=Budget(max_mistakes=10, on_budget="freeze"))
    assert (report.stopped, report.frozen, report.events) == ("end_of_input", True, 600)
    assert frozen.weights == stopped.weights
    assert report.mistakes == 10 + sum(stopped.predict_one(x) != y for x, y in samples[learned:])


@pytest.mark.parametrize(
    "settings",
    [
        {"max_passes": 0},
        {"max_passes": 2.5},
        {"tolerance": -1},
        {"max_mistakes": 0},
        {"per": 10},
        {"max_mistakes": 11, "per": 10},
        {"on_budget": "pause"},
    ],
)
def test_a_budget_that_makes_no_sense_is_refused_by_name(settings):
    with pytest.raises(ValueError, match=next(iter(settings))):
        Budget(**settings)


def test_each_shuffled_pass_is_a_new_order_that_only_the_seed_decides(source_of, tmp_path):
    def orders(source, seed):
        path, budget = tmp_path / "predictions", Budget(max_passes=2)
        feed(Perceptron(), source, budget=budget, shuffle=True, seed=seed, predictions=path)
        ids = [json.loads(line)["id"] for line in path.read_text().splitlines()]
        return ids[:300], ids[300:]

    samples = noisy(300)
    first, second = orders(source_of(samples), 1)
    assert sorted(first) == sorted(second) == list(range(1, 301))
    assert sorted(first) != first != second
    assert orders(samples, 1) == (first, second) != orders(samples, 2)


def test_weights_and_unlabelled_samples_are_honoured_and_bad_ones_counted():
    model = Perceptron(classes=(0, 1))
    samples = [({"a": 1}, 0, 5), ({"b": 1}, None), ({"c": 1}, 1, -1), "junk", ({"d": 1}, 2)]
    report = feed(model, samples)
    assert (report.events, report.labelled, report.rejected) == (2, 1, 3)
    assert model.weights == {"a": -10}


def test_strict_raises_at_the_bad_sample_and_keeps_what_came_before():
    model = Perceptron(classes=(0, 1))
    with pytest.raises(BadEvent, match="sample 2: 'b' is inf"):
        feed(model, [({"a": 1}, 0), ({"b": float("inf")}, 1), ({"c": 1}, 1)], strict=True)
    assert model.weights == {"a": -2}


def test_the_callers_samples_are_left_as_they_were():
    samples = noisy(20)
    feed(Perceptron(), samples, budget=Budget(max_passes=2))
    assert samples == noisy(20)


def test_without_learning_the_model_only_scores():
    model = Perceptron(init={"a": 1, "b": -1}, classes=(0, 1))
    report = feed(model, noisy(50, noise=0) + XOR, learn=False)
    assert (report.labelled, report.mistakes, report.updates) == (54, 3, 0)
    assert model.weights == {"a": 1, "b": -1}


def test_setting_stop_ends_an_endless_stream():
    stop = threading.Event()

    def endless():
        for number, sample in enumerate(itertools.cycle(XOR), 1):
            if number == 100:
                stop.set()
            yield sample

    report = feed(Perceptron(), endless(), stop=stop)
    assert (report.stopped, report.events) == ("signal", 100)


def test_a_path_in_place_of_a_source_is_refused():
    with pytest.raises(TypeError, match="open_source"):
        feed(Perceptron(), "events.csv")


def test_a_river_pipeline_on_a_river_dataset_matches_a_plain_loop():
    def pipeline():
        return preprocessing.StandardScaler() | linear_model.LogisticRegression()

    mistakes = sum(one_by_one(pipeline(), datasets.Phishing()))
    report = feed(pipeline(), datasets.Phishing())
    assert (report.events, report.mistakes, report.classes) == (1250, mistakes, [False, True])
    assert (report.updates, report.features, report.margin_at_most) == (None, None, None)


def test_a_river_dataset_is_read_again_for_each_pass():
    budget = Budget(max_passes=2)
    report = feed(Perceptron(), datasets.Phishing(), budget=budget)
    assert report == feed(Perceptron(), list(datasets.Phishing()), budget=budget)


def test_ours_inside_a_pipeline_obeys_the_budget():
    pipeline = preprocessing.StandardScaler() | Perceptron()
    report = feed(pipeline, noisy(500), budget=Budget(max_mistakes=7))
    assert (report.stopped, report.mistakes, report.updates) == ("budget", 7, None)


def test_a_pipeline_may_take_events_that_are_not_dicts():
    pipeline = feature_extraction.BagOfWords() | naive_bayes.MultinomialNB()
    report = feed(pipeline, [("win money", "spam"), ("lunch today", "ham")] * 10)
    assert (report.labelled, report.mistakes) == (20, 2)


@pytest.mark.parametrize("kind", [Perceptron, naive_bayes.GaussianNB])
@pytest.mark.parametrize("labels", [("spam", " spam", "ham", "ham "), (1, "1", 0, 0.0)])
def test_spellings_of_a_label_are_one_class(kind, labels):
    model = kind()
    report = feed(model, [(x, y) for (x, _), y in zip(noisy(40), itertools.cycle(labels))])
    assert set(report.classes) == set(model.predict_proba_one({"a": 1})) == set(labels[::2])


def test_a_missed_rare_class_shows_beside_the_baseline():
    report = feed(Perceptron(), [({}, "ham")] * 99 + [({}, "spam")])
    assert report.per_class["spam"]["recall"] == 0
    assert report.error_rate == report.baselines["majority"] == 0.02
    assert report.suggestion is None


def test_auto_is_suggested_only_where_a_plain_perceptron_fails():
    easy = noisy(2000, noise=0)
    badly_scaled = [(x | {"time": 1.7e9 + i}, y) for i, (x, y) in enumerate(easy)]
    assert "--rule auto" in feed(Perceptron(), badly_scaled).suggestion
    assert feed(Perceptron(), easy).suggestion is None
    assert feed(Perceptron(class_weight="balanced"), badly_scaled).suggestion is None
    assert feed(AutoPerceptron(), noisy(2000, noise=0.5)).suggestion is None


def test_shuffle_is_suggested_for_events_sorted_by_label():
    samples = sorted(noisy(500, noise=0), key=lambda sample: sample[1])
    assert "--shuffle" in feed(Perceptron(), samples).suggestion
    assert feed(Perceptron(), samples, shuffle=True).suggestion is None


def test_a_table_is_refused_with_what_to_pass():
    frame = pandas.DataFrame({"a": [1, 2], "y": [0, 1]})
    for table in (frame, frame.to_numpy()):
        with pytest.raises(TypeError, match="learn_many"):
            feed(Perceptron(), table)
