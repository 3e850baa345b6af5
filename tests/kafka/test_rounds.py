"""When rounds end, and what the mixer waits for."""

import pytest

from stream_perceptron._state.group import Shard
from stream_perceptron.connectors._kafka.group.rounds import (
    EndedRounds,
    Round,
    allowed_mistakes,
    round_size,
)
from stream_perceptron.connectors._stores.store import Progress


def progress(labelled=0, **flags):
    return Progress(True, labelled, False, False, False)._replace(**flags)


@pytest.mark.parametrize(
    ("state", "now", "mix_within"),
    [
        (progress(99), 11.9, None),
        (progress(1), 12, 2),
        (progress(100), 10.1, 0.5),
        (progress(100), 10.75, 1.5),
        (progress(has_ended=True), 10, 2),
        (progress(is_halted=True), 10, 0),
        (progress(is_final=True, has_ended=True), 10, 0),
    ],
)
def test_round_ends_by_time_or_size_and_says_how_long_it_can_wait(state, now, mix_within):
    assert Round(began=10, every=2, learned=0).mix_within(state, now) == mix_within


def test_early_commits_count_toward_the_round():
    current = Round(began=0, every=2, learned=16_000)
    current.labelled = round_size(16_000) - 1
    assert (current.mix_within(progress(0), 0), current.mix_within(progress(1), 0)) == (None, 0.5)


def test_budget_is_spent_in_hundredths():
    cases = [(1000, 0), (1000, 996), (1000, 1020), (30, 0)]
    assert [allowed_mistakes(*case) for case in cases] == [10, 4, 0, 1]


def test_mixer_waits_for_busy_shards_and_not_for_idle_ones():
    ended = EndedRounds({"a": 4, "b": 4, "c": 4})
    shards = {name: Shard(commits=4, mix_within=2) for name in "abc"}
    ended.note(shards, now=0)
    assert not ended.is_complete([], now=99)
    ended.note(shards | {"a": Shard(commits=5, mix_within=2)}, now=100)
    assert ended.is_complete(["a"], now=100)
    assert not ended.is_complete(["a", "b"], now=101.9)
    assert ended.is_complete(["a", "b"], now=102)


def test_early_commit_ends_no_round_and_the_least_patient_worker_decides():
    ended = EndedRounds({})
    ended.note({"a": Shard(commits=1, mix_within=None)}, now=0)
    assert not ended.is_complete([], now=99)
    ended.note({"b": Shard(commits=1, mix_within=9), "c": Shard(commits=1, mix_within=1)}, now=100)
    ended.note({"c": Shard(commits=1, mix_within=1)}, now=100.5)
    assert [ended.is_complete("abc", now) for now in (100.9, 101)] == [False, True]
