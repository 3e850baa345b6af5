import copy
import pickle
import random

import pytest
from river import (
    checks,
    compose,
    datasets,
    ensemble,
    evaluate,
    feature_extraction,
    metrics,
    model_selection,
    multiclass,
    preprocessing,
    utils,
)

from stream_perceptron import AutoPerceptron, Perceptron, rules
from tests.model.streams import MODELS, RULES, blobs, mistakes, rule_name, sparse, state, trained

OPTIONS = {
    "plain": {},
    "no_bias": {"fit_bias": False},
    "uniform": {"init": "uniform", "seed": 1},
    "given_start": {"init": {"https": 0.3}, "init_bias": -0.2},
    "scale": {"scale": True},
    "averaged": {"averaged": True},
    "balanced": {"class_weight": "balanced"},
    "class_weight": {"class_weight": {True: 3}},
    "threshold": {"threshold": 0.3},
    "roles": {"text": "https", "categorical": ["is_popular"], "ignore": ("long_url",)},
    # The one name is taken, or the order of the fields would decide which feature gets it.
    "hashed": {"max_features": 1, "init": {"named": 0.0}},
}
CHECKED = {
    **{f"{rule_name(r)}-{name}": Perceptron(r, **OPTIONS[name]) for r in RULES for name in OPTIONS},
    "auto": AutoPerceptron(),
    "auto_balanced": AutoPerceptron(class_weight="balanced", threshold=0.4),
}
every_model = pytest.mark.parametrize("make", MODELS.values(), ids=MODELS)


@pytest.mark.parametrize("model", CHECKED.values(), ids=CHECKED)
def test_rivers_checks_pass_with_none_skipped(model, monkeypatch):
    monkeypatch.setattr("gc.collect", int)  # most of the checks' time, and our size ignores it
    random.seed(0)
    assert not model._unit_test_skips()
    checks.check_estimator(model)


@every_model
def test_pipeline_learns_as_the_model_does_on_transformed_events(make):
    pipeline = compose.Pipeline(compose.Select("a"), make())
    events = blobs(200)
    trained(pipeline, events)
    alone = trained(make(), [({"a": x["a"]}, y) for x, y in events])
    assert pipeline.predict_proba_one({"a": 0.3, "b": 9}) == alone.predict_proba_one({"a": 0.3})


def test_pipeline_passes_weights_on_and_explains_itself():
    pipeline = feature_extraction.BagOfWords() | Perceptron(classes=("ham", "spam"))
    pipeline.learn_one("lunch today", "ham", w=3)
    assert pipeline["Perceptron"].weights == {"lunch": -6, "today": -6}
    assert "predicts 'ham'" in pipeline.debug_one("lunch")


@pytest.mark.parametrize("delay", [None, 30])
@every_model
def test_progressive_validation_scores_labels_and_probabilities(make, delay):
    both = metrics.Accuracy() + metrics.LogLoss()
    model = preprocessing.StandardScaler() | make()
    accuracy, loss = evaluate.progressive_val_score(datasets.Phishing(), model, both, delay=delay)
    assert accuracy.get() > 0.75
    assert loss.get() < 0.6


def test_progressive_validation_counts_the_models_own_mistakes():
    model = Perceptron(classes=(False, True))
    accuracy = evaluate.progressive_val_score(datasets.Phishing(), model, metrics.Accuracy())
    assert accuracy.get() == pytest.approx(1 - model.n_mistakes / 1250)


def test_model_selection_finds_the_settings_that_see_the_signal():
    grid = {"rule": RULES, "ignore": [["a", "b"], None]}
    models = utils.expand_param_grid(Perceptron(), grid)
    search = model_selection.SuccessiveHalvingClassifier(models, metrics.Accuracy(), budget=2000)
    trained(search, blobs(1000))
    assert len(models) == 8
    assert search.best_model.ignore is None


def test_parameter_grid_may_range_over_a_rules_own_setting():
    models = utils.expand_param_grid(Perceptron(), {"rule": [(rules.AROW, {"r": [1, 10]})]})
    assert [model.rule for model in models] == [rules.AROW(1), rules.AROW(10)]


WRAPPERS = {
    "bagging": lambda model: ensemble.BaggingClassifier(model, n_models=3, seed=1),
    "boosting": lambda model: ensemble.AdaBoostClassifier(model, n_models=3, seed=1),
    "adwin": lambda model: ensemble.ADWINBaggingClassifier(model, n_models=3, seed=1),
    "voting": lambda model: ensemble.VotingClassifier([model, Perceptron(rules.AROW())]),
    "one_vs_rest": multiclass.OneVsRestClassifier,
    "one_vs_one": multiclass.OneVsOneClassifier,
    "output_code": lambda model: multiclass.OutputCodeClassifier(model, code_size=8, seed=1),
}


@pytest.mark.parametrize("wrap", WRAPPERS.values(), ids=WRAPPERS)
@pytest.mark.parametrize("make", [Perceptron, AutoPerceptron])
def test_wrapped_model_learns_three_classes(make, wrap):
    assert mistakes(wrap(make()), blobs(500, classes=3, distance=4)) < 50


@pytest.mark.parametrize(
    "duplicate",
    [
        copy.deepcopy,
        lambda model: pickle.loads(pickle.dumps(model)),
        lambda model: model.clone(include_attributes=True),
    ],
    ids=["deepcopy", "pickle", "clone"],
)
@pytest.mark.parametrize("classes", [2, 6])
@pytest.mark.parametrize("cut", [0, 1, 4, 200])
@every_model
def test_copy_goes_on_exactly_as_the_original(make, cut, classes, duplicate):
    events = [(x | {7: 1.0, "id": f"u{i}"}, y) for i, (x, y) in enumerate(sparse(300, classes))]
    model = trained(make(max_features=100, class_weight="balanced"), events[:cut])
    twin = duplicate(model)
    for x, y in events[cut:]:
        assert twin.predict_proba_one(x) == model.predict_proba_one(x)
        model.learn_one(x, y)
        twin.learn_one(x, y)
    assert twin.weights == model.weights
    assert state(twin) == state(model)


@every_model
def test_clone_keeps_the_settings_and_nothing_learned(make):
    model = trained(make(ignore=["b"]), blobs(50))
    assert state(model.clone()) == state(make(ignore=["b"]))
    assert model.clone({"threshold": 0.2}).threshold == 0.2


def test_constructor_arguments_are_stored_unchanged():
    given = {"classes": ["a", "b"], "init": {"x": 1}, "text": ["t"], "class_weight": {"a": 2}}
    model = Perceptron(**given)
    assert all(getattr(model, name) == value for name, value in given.items())
    assert model.rule is None
