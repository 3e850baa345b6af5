"""The demo's budget lies between what its data costs, in any order, and what noise costs."""

import itertools
import os
import random

import pytest

from deploy.producer import LABEL, sites, with_label_flipped_by_coin
from stream_perceptron import AutoPerceptron, Budget
from stream_perceptron.connectors import feed
from tests.deploy.files import compose_trainer
from tests.support.cli import jsonl, learn


def freezes(tmp_path, events):
    _, settings = compose_trainer()
    state = tmp_path / "model.state"
    return learn("-", "--state", state, stdin=jsonl(events), env=os.environ | settings)["frozen"]


def produced(count):
    return list(itertools.islice(itertools.cycle(sites()), count))


def as_partitions_give_them(events, seed):
    """Dealt to a few partitions, which are then read in turns of any length."""
    rng = random.Random(seed)
    partitions = [[] for _ in range(rng.choice([2, 6]))]
    for event in events:
        rng.choice(partitions).append(event)
    while partitions := [partition for partition in partitions if partition]:
        partition, turn = rng.choice(partitions), rng.randint(1, 500)
        yield from partition[:turn]
        del partition[:turn]


def test_healthy_data_keeps_within_the_budget(tmp_path):
    assert not freezes(tmp_path, produced(20_000))


def test_no_order_of_healthy_data_comes_near_the_budget():
    _, settings = compose_trainer()
    allowed, per = (int(settings[f"STREAM_PERCEPTRON_{name}"]) for name in ("MAX_MISTAKES", "PER"))
    budget = Budget(max_mistakes=allowed * 3 // 4, per=per)
    events = [(site, site.pop(LABEL)) for site in sites()]
    for seed in range(40):
        ordered = as_partitions_give_them(events, seed)
        report = feed(AutoPerceptron(classes=(0, 1)), ordered, budget=budget)
        assert report.stopped == "end_of_input", seed


@pytest.mark.parametrize("flip_at", [0, 520, 1800, 10_000])
def test_labels_flipped_by_a_coin_spend_the_budget(tmp_path, flip_at):
    events, coin = produced(flip_at + 400), random.Random(flip_at)
    spoilt = [with_label_flipped_by_coin(event, coin) for event in events[flip_at:]]
    assert freezes(tmp_path, events[:flip_at] + spoilt)
