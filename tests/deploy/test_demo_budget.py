"""The demo's budget lies between what its data costs and what flipped labels cost."""

import itertools
import os

import pytest

from deploy.producer import LABEL, sites
from tests.deploy.files import compose_trainer
from tests.support.cli import jsonl, learn


def freezes(tmp_path, events):
    _, settings = compose_trainer()
    state = tmp_path / "model.state"
    return learn("-", "--state", state, stdin=jsonl(events), env=os.environ | settings)["frozen"]


def produced(count):
    return list(itertools.islice(itertools.cycle(sites()), count))


def test_healthy_data_keeps_within_the_budget(tmp_path):
    assert not freezes(tmp_path, produced(20_000))


# A young model follows a flip soonest, so the flips at 520 to 850 cost the fewest mistakes.
@pytest.mark.parametrize("flip_at", [520, 560, 850, 1800, 10_000])
def test_flipped_labels_spend_the_budget(tmp_path, flip_at):
    events = produced(flip_at + 400)
    flipped = [event | {LABEL: 1 - event[LABEL]} for event in events[flip_at:]]
    assert freezes(tmp_path, events[:flip_at] + flipped)
