"""The worker that mixes, and its loss."""

import signal

from stream_perceptron import load
from tests.broker.events import events
from tests.broker.team import mixer_of, total
from tests.support.programs import wait_until


def own_features(partition, count=20):
    return [{f"p{partition}-{i}": 1, "y": i % 2} for i in range(count)]


def test_rounds_that_a_frozen_mixer_left_are_mixed_by_its_successor(broker, team):
    workers = team.assemble()
    mixer = mixer_of(workers)
    others = [worker for worker in workers if worker is not mixer]
    mixer.process.send_signal(signal.SIGSTOP)
    for partition in range(6):
        broker.produce(team.topic, own_features(partition), partition=partition)
    wait_until(lambda: total(others, "events_total") >= 80)
    for worker in others:
        worker.wait_for("lifetime_events", 120)
    assert mixer_of(others)
    mixer.process.send_signal(signal.SIGCONT)
    broker.produce(team.topic, own_features(6, 6))
    for worker in workers:
        worker.wait_for("lifetime_events", 126)
        worker.wait_for("features", 126)  # after a takeover, totals can be a mix ahead of the model
        assert (worker.metric("lifetime_events"), worker.metric("features")) == (126, 126)
    wait_until(lambda: total(workers, "mixer") == 1)
    assert len(load(team.state).weights) == 126


def test_what_was_committed_and_never_mixed_can_still_be_loaded(broker, team):
    workers = team.assemble(size=2)
    mixer = mixer_of(workers)
    (other,) = (worker for worker in workers if worker is not mixer)
    mixer.kill()
    broker.produce(team.topic, own_features(5), partition=5)
    other.wait_for("events_total", 20)
    other.kill()
    assert len(load(team.state).weights) == 20


def test_worker_reads_one_mix_however_many_others_there_are(broker, team):
    """Dense weights all change, so that no patch hides a model that is read."""
    workers = team.assemble("--rule", "arow", size=6)
    wide = {f"x{i}": 1 / (i + 3) for i in range(3000)}
    records = [
        event | {name: x * event["a"] ** 2 + i for i, (name, x) in enumerate(wide.items())}
        for event in events(12)
    ]

    def learn_and_count_bytes(records):
        wanted = workers[0].metric("lifetime_events") + len(records)
        broker.produce(team.topic, records)
        for worker in workers:
            worker.wait_for("lifetime_events", wanted)
        return [w.metric("mixed_bytes_total") for w in workers if not w.metric("mixer")]

    state = f"{team.topic}-state"
    before, written_before = (
        learn_and_count_bytes(records[:6]),
        len(b"".join(filter(None, broker.consume(state)))),
    )
    after, written = (
        learn_and_count_bytes(records[6:]),
        len(b"".join(filter(None, broker.consume(state)))),
    )
    one_mix = max(map(len, filter(None, broker.consume(state))))
    assert one_mix > 30_000
    for moved in map(float.__sub__, after, before):
        assert moved < (written - written_before) + 1.2 * one_mix
    assert written - written_before < 3 * one_mix
