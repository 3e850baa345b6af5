"""Which models are mixed and what they count for, with no broker."""

from collections import Counter

import msgspec
import pytest

from stream_perceptron import AutoPerceptron, Perceptron
from stream_perceptron._state.model import dump_model
from stream_perceptron.connectors._kafka.group.mixing import ModelVersion, newest, weights_of
from tests.broker.events import error_on, events, without_labels
from tests.kafka.paper_group import PaperGroup, PaperWorker


def versions(*counts):
    return [ModelVersion(Counter(each), pytest.fail) for each in counts]


def tagged(prefix, count):
    return [({f"{prefix}{i}": 1}, i % 2) for i in range(count)]


def samples(records):
    return list(zip(without_labels(records), [record["y"] for record in records], strict=True))


def trained(records, **settings):
    model = AutoPerceptron(**settings)
    for x, y in samples(records):
        model.learn_one(x, y)
    return model


def test_model_that_has_nothing_new_is_left_out():
    mix, same, idle, a, b = versions(
        {"a": 5, "b": 5}, {"a": 5, "b": 5}, {"a": 2}, {"a": 9, "b": 5}, {"a": 5, "b": 6}
    )
    assert newest([mix, same, idle])[0] is mix
    assert newest([mix, idle, b, a]) == [a, b]
    assert weights_of([a, b]) == [4, 1]


def test_straggler_counts_for_its_own_events_against_all_that_it_missed():
    assert weights_of(versions({"a": 90, "b": 50, "c": 10}, {"a": 10, "b": 10, "c": 25})) == [
        120,
        15,
    ]


def test_mix_is_the_mean_by_new_events_and_every_worker_takes_it_as_it_is():
    group = PaperGroup(Perceptron(classes=(False, True)))
    one, other, idle = (PaperWorker(group, number) for number in range(3))
    one.learn([({"x": 1}, True)] * 3)
    other.learn([({"x": 5}, True)])
    mean = (3 * one.model.weights["x"] + other.model.weights["x"]) / 4
    group.mix()
    for worker in (one, other, idle):
        worker.follow()
        assert worker.model.weights == group.model().weights == {"x": mean}
        assert worker.owned.totals()["labelled"] == 4


def test_mix_that_comes_late_loses_neither_the_workers_round_nor_the_others():
    group = PaperGroup(Perceptron())
    one, other = PaperWorker(group, 0), PaperWorker(group, 1)
    other.learn(tagged("other", 4))
    group.mix()
    one.learn(tagged("one", 6))
    one.follow()
    assert not one.owned.is_covered_by(group.ledger.summary())
    assert (len(one.model.weights), one.owned.totals()["labelled"]) == (10, 10)
    group.mix()
    one.follow()
    assert one.owned.is_covered_by(group.ledger.summary())
    assert (len(group.model().weights), one.owned.totals()["labelled"]) == (10, 10)


def test_heir_keeps_the_unmixed_rounds_that_it_writes_over():
    group = PaperGroup(Perceptron())
    PaperWorker(group, 0).learn(tagged("a", 4))
    PaperWorker(group, 1).learn(tagged("b", 4))
    PaperWorker(group, 0, 1).learn(tagged("c", 4))
    assert list(group.ledger.workers_versions()) == ["t:0"]
    group.replace_mixer()
    group.mix()
    assert (len(group.model().weights), group.ledger.summary().totals["labelled"]) == (12, 12)


def test_round_that_changes_little_sends_little():
    group = PaperGroup(AutoPerceptron())
    PaperWorker(group, 0).learn(tagged("known", 20_000))
    group.mix()
    workers, sent = [PaperWorker(group, number) for number in (0, 1)], []
    for number in range(3):
        group_bytes = [worker.learn(tagged(f"new{number}{id(worker)}", 20)) for worker in workers]
        sent.append([*group_bytes, group.mix()])
        for worker in workers:
            worker.follow()
    assert max(sent[2]) < sent[0][0] / 3
    assert workers[0].model.weights == group.model().weights


def test_the_trees_window_is_not_sent_and_a_worker_keeps_its_own_through_a_mix():
    def window(saved):
        *_, trees = saved.learned["ensemble"]["members"]
        return msgspec.msgpack.encode(trees["window"])

    group = PaperGroup(AutoPerceptron())
    workers = [PaperWorker(group, number) for number in (0, 1)]
    for seed, worker in enumerate(workers):
        worker.learn(samples(events(500, seed)))
    own = window(dump_model(workers[0].model))
    group.mix()
    workers[0].follow()
    sent = [*group.ledger.workers_versions().values(), group.ledger.common_versions()[0]]
    assert [window(version.load()) for version in sent] == [msgspec.msgpack.encode(None)] * 3
    assert len(window(dump_model(workers[0].model))) == len(own) > 500 * 3


@pytest.mark.parametrize("first_rounds", [(0, 0, 0), (0, 2, 4), (0, 8, 16)])
def test_backlogs_of_one_city_each_are_learned_as_well_as_a_mixed_stream(first_rounds):
    records, held_out = events(12_000), events(3000, seed=1)
    cities = [samples([r for r in records if r["city"] == c]) for c in ("Oslo", "Lima", "Pune")]
    mixed = PaperGroup(AutoPerceptron()).learn_backlogs(cities, first_rounds)
    assert error_on(mixed, held_out) < error_on(trained(records), held_out) + 0.02


def test_cities_that_never_overlap_give_exactly_a_single_trainer_in_that_order():
    """Linear, because each worker grows its trees from its own window."""
    records = sorted(events(1500), key=lambda record: record["city"])
    cities = [samples([r for r in records if r["city"] == c]) for c in ("Lima", "Oslo", "Pune")]
    mixed = PaperGroup(AutoPerceptron(linear=True)).learn_backlogs(cities, (0, 8, 16))
    questions = without_labels(events(20, seed=1))
    single = trained(records, linear=True)
    assert [*map(mixed.predict_proba_one, questions)] == [*map(single.predict_proba_one, questions)]


def test_the_mixs_version_counts_the_events_of_all_workers_and_those_before_the_group():
    samples = [({"a": n % 5}, n % 2) for n in range(1000)]
    first = Perceptron()
    for x, y in samples[:70]:
        first.learn_one(x, y)
    mix = PaperGroup(first).learn_backlogs([samples, samples[:500], samples[:200]])
    assert mix._facts()["events"] == 70 + 1700
