"""What `/predict`, `/explain`, `inspect` and the summary say about a model and an event."""

import json

import pytest
from click.testing import CliRunner
from river import naive_bayes

from stream_perceptron import AutoPerceptron, Perceptron, load, save
from stream_perceptron.cli import main
from stream_perceptron.cli._terminal import describe
from stream_perceptron.connectors import feed, open_source
from tests.monitor.streams import TOPICS, payments, samples_of, tickets
from tests.monitor.test_http import ask
from tests.service.events import learned, lines, write

EVENT = {"amount": 5000, "risk": 2.5, "country": "XX"}
THREE_CLASSES = [({name: 1}, name.upper()) for name in "abc" * 20]


@pytest.fixture
def state(monitor, tmp_path):
    source = open_source(write(tmp_path / "in.jsonl", payments(5000, share=0.05)), label="fraud")
    path = tmp_path / "state"
    feed(AutoPerceptron(), source, state=path, predictions=tmp_path / "out", monitor=monitor)
    return path


def inspect(state, *arguments, status=0):
    done = CliRunner().invoke(main, ["inspect", "--state", str(state), *arguments])
    assert done.exit_code == status, done.output
    return json.loads(done.stdout) if "--json" in arguments else done.output


def test_predict_names_the_fields_that_the_model_has_never_seen(monitor, state):
    events = [{"Amount": 5000, "card": {"kind": "visa"}}, {"country": "new", "age": None}]
    _, answers = ask(monitor.serve(0), "/predict", json.dumps(events))
    assert [answer["unseen_fields"] for answer in answers] == [["Amount", "card.kind"], []]


@pytest.mark.parametrize("model", [Perceptron(scale=True), AutoPerceptron()], ids=str)
def test_explain_gives_values_as_they_came_and_effects_that_add_up_to_the_score(monitor, model):
    feed(
        model, [(event, event.pop("fraud")) for event in payments(2000, share=0.2)], monitor=monitor
    )
    before, port = learned(model), monitor.serve(0)
    _, answer = ask(port, "/explain", json.dumps(EVENT))
    assert ask(port, "/predict", json.dumps(EVENT))[1].items() <= answer.items()
    assert EVENT.items() <= {of["field"]: of["value"] for of in answer["contributions"]}.items()
    effects = [of["effect"] for of in answer["contributions"]]
    assert effects == sorted(effects, key=abs, reverse=True)
    assert sum(effects) + answer["bias"] == pytest.approx(model.score_one(EVENT))
    assert (answer["score"], answer["towards"]) == (pytest.approx(model.score_one(EVENT)), True)
    assert learned(model) == before


def test_with_more_classes_the_effects_are_towards_the_prediction(monitor):
    feed(Perceptron(), THREE_CLASSES, monitor=monitor)
    _, answer = ask(monitor.serve(0), "/explain", '{"c": 1}')
    assert (answer["prediction"], answer["towards"]) == ("C", "C")
    assert answer["contributions"][0]["effect"] > 0


def test_a_model_that_has_only_been_told_its_classes_explains_nothing(monitor):
    feed(AutoPerceptron(classes=("a", "b", "c")), [], monitor=monitor)
    status, answer = ask(monitor.serve(0), "/explain", '{"x": 1}')
    assert (status, answer["prediction"], answer["score"]) == (200, None, 0)


def test_another_classifier_has_a_status_and_no_explanation(monitor):
    feed(naive_bayes.BernoulliNB(), THREE_CLASSES, monitor=monitor)
    port = monitor.serve(0)
    assert ask(port, "/explain", "{}")[0] == 501
    _, status = ask(port, "/status")
    assert (status["labelled"], status["weights"], status["can_explain"]) == (60, [], False)


def test_whatever_shows_the_model_needs_the_token(monitor, state):
    port, asked = monitor.serve(0, token="right"), [("/status", None), ("/explain", "{}")]
    assert [ask(port, *request)[0] for request in [*asked, ("/", None)]] == [401, 401, 200]
    assert [ask(port, *request, Authorization="Bearer right")[0] for request in asked] == [200, 200]


def test_top_k_keeps_the_likeliest_classes_and_changes_no_score(monitor, tmp_path):
    whole = feed(Perceptron(), THREE_CLASSES, predictions=tmp_path / "whole")
    cut = feed(Perceptron(), THREE_CLASSES, predictions=tmp_path / "cut", top_k=2, monitor=monitor)
    assert cut == whole
    for of_whole, of_cut in zip(lines(tmp_path / "whole"), lines(tmp_path / "cut"), strict=True):
        likeliest = sorted(of_whole["probabilities"].items(), key=lambda item: -item[1])
        assert list(of_cut["probabilities"].items()) == likeliest[:2]
    probabilities = ask(monitor.serve(0), "/predict", '{"c": 1}')[1]["probabilities"]
    assert (len(probabilities), next(iter(probabilities))) == (2, "C")


def test_inspect_explains_an_event_as_the_route_does(monitor, state):
    event = json.dumps(EVENT | {"Age": 40})
    assert inspect(state, "--event", event, "--json") == ask(monitor.serve(0), "/explain", event)[1]
    shown = inspect(state, "--event", event)
    assert ["amount", "5000"] in [line.split()[:2] for line in shown.splitlines()]
    assert "never seen these fields: Age" in shown


def test_nan_and_half_an_emoji_are_taken_as_in_a_file(monitor, state):
    lax = r'{"amount": NaN, "country": "NO\ud83d"}'
    port, clean = monitor.serve(0), json.dumps({"amount": None, "country": "NO\ufffd"})
    status, explanation = ask(port, "/explain", clean)
    assert ask(port, "/explain", f"[{lax}]") == (200, [explanation])
    assert ask(port, "/predict", lax) == ask(port, "/predict", clean)
    assert (status, inspect(state, "--event", lax, "--json")) == (200, explanation)


def test_the_threshold_table_is_what_the_served_predictions_give(state):
    served = [line for line in lines(state.with_name("out")) if line["probabilities"]]
    table = inspect(state, "--thresholds", "--json")
    assert (table["positive"], len(table["thresholds"]) > 8) == (True, True)
    for row in table["thresholds"]:
        # The bin that a threshold falls in is flagged whole, and is at most 0.4% wide.
        flagged = [
            [s["label"] for s in served if s["probabilities"].get("true", 0) >= threshold]
            for threshold in (row["threshold"], row["threshold"] * 0.996)
        ]
        events = round(row["flagged"] * len(served))
        caught = round(row["recall"] * sum(line["label"] for line in served))
        assert len(flagged[0]) <= events <= len(flagged[1])
        assert sum(flagged[0]) <= caught <= sum(flagged[1])
        assert row["precision"] == caught / events
    assert "threshold  flagged  precision" in inspect(state, "--thresholds")


def test_an_exported_model_shows_no_figure_that_it_does_not_have(state):
    save(load(state), exported := state.with_name("exported"))
    facts, shown = inspect(exported, "--json"), inspect(exported)
    assert facts["baselines"] == {"majority": None, "last_label": None}
    assert [facts[key] for key in ("auc", "log_loss", "baseline_log_loss")] == [None] * 3
    assert [word for word in ("majority", "AUC", "recall") if word in shown] == []
    assert "an exported model keeps none" in inspect(exported, "--thresholds", status=1)


def test_the_confidence_table_is_what_that_minimum_would_have_served(monitor, tmp_path):
    samples, state, out = samples_of(tickets(600), "team"), tmp_path / "state", tmp_path / "out"
    feed(AutoPerceptron(text="body"), samples, state=state)
    model = AutoPerceptron(text="body")
    feed(model, samples, min_confidence=0.8, predictions=out, monitor=monitor)
    answered = [line for line in lines(out) if not line.get("abstained")]
    right = sum(line["prediction"] == line["label"] for line in answered)
    expected = {"answered": len(answered) / 600, "accuracy": right / len(answered)}
    port = monitor.serve(0)
    for facts in (inspect(state, "--thresholds", "--json"), ask(port, "/status")[1]):
        (row,) = [row for row in facts["confidences"] if row["min_confidence"] == 0.8]
        assert row == pytest.approx(expected | {"min_confidence": 0.8}, abs=0.005)
    assert "min-confidence  answered  accuracy" in inspect(state, "--thresholds")
    billing, login = (TOPICS[team].split() for team in ("billing", "login"))
    mixed = [{"body": f"{one} {other}"} for one in billing for other in login]
    answer = next(a for a in ask(port, "/explain", json.dumps(mixed))[1] if "abstained" in a)
    likeliest = max(answer["probabilities"], key=answer["probabilities"].get)
    assert (answer["prediction"], answer["abstained"], answer["towards"]) == (None, True, likeliest)


def test_an_entitys_past_is_explained_in_words_and_asking_changes_nothing(monitor, tmp_path):
    events = [
        {"at": 1.7e9 + 3600 * n, "customer": n % 9, "amount": 50 + n % 2, "city": "Oslo"}
        | {"fraud": n % 5 == 0}
        for n in range(400)
    ]
    source = open_source(write(tmp_path / "in.jsonl", events), label="fraud", time="at")
    state = tmp_path / "state"
    feed(AutoPerceptron(), source, entities="customer", state=state, monitor=monitor)
    event = json.dumps({"at": 1.7e9 + 3600 * 401, "customer": 3, "amount": 303, "city": "Rome"})
    port = monitor.serve(0)
    _, answer = ask(port, "/explain", event)
    assert ask(port, "/explain", event)[1] == answer == inspect(state, "--event", event, "--json")
    assert answer["unseen_fields"] == []
    of_the_past = [one for one in answer["contributions"] if "customer" in one["field"]]
    meanings = [one["meaning"] for one in of_the_past if " × " not in one["field"]]
    assert {
        "amount is 6 times this customer's usual",
        "this customer's last event was 2 hours earlier",
        "this customer's usual amount is 50.5",
    } <= set(meanings)
    assert "amount is 6 times this customer's usual" in inspect(state, "--event", event)


@pytest.mark.parametrize(("share", "first"), [(0.02, "AUC"), (0.4, "Error")])
def test_the_summary_leads_with_auc_when_a_class_is_rare(share, first):
    samples = [(event, event.pop("fraud")) for event in payments(1000, share=share)]
    shown = describe(report := feed(Perceptron(), samples))
    assert shown.splitlines()[1].startswith(first)
    assert f"AUC {report.auc:.3f}" in shown
