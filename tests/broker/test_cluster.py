"""Three brokers, and what they do: die, freeze, restart, and elect a leader that is behind.

`make test` has the unclean election, which no single broker can stage. The rest are slow.
"""

import contextlib
import json
import signal
import time
from collections import Counter

import pytest

from tests.broker.events import events, ids_of, with_ids, written
from tests.broker.team import Team, trickling
from tests.support.cli import Service, learn, run
from tests.support.cluster import ThreeBrokers
from tests.support.programs import skip_if_missing

# As docs/reference/groups.md states them, in seconds, with a group's default timeouts.
DELAY_AFTER_A_KILL, DELAY_AFTER_A_FREEZE = 20, 30
CLIENTS = ("kafka-python", "librdkafka")


@pytest.fixture(scope="module")
def three_brokers(tmp_path_factory):
    with skip_if_missing(), ThreeBrokers(tmp_path_factory.mktemp("cluster")) as cluster:
        yield cluster


@pytest.fixture
def cluster(three_brokers):
    three_brokers.heal()
    return three_brokers


@contextlib.contextmanager
def busy_group(cluster):
    """Two workers and two single trainers on a stream. At the end, each has counted it once."""
    records = events(150_000)
    with Team(cluster) as team:
        out = cluster.create_topic(f"{team.topic}-out")
        workers = team.assemble("--predictions", cluster.url(out), size=2)
        singles = [
            team.enter_context(Service("learn", *team.options[:3], "--kafka-client", client))
            for client in CLIENTS
        ]
        with trickling(lambda part: cluster.produce(team.topic, records[part])) as sent:
            for trainer in workers + singles:
                trainer.wait_for("lifetime_events", 300)
            yield team, workers
        for trainer in workers + singles:
            trainer.wait_for("lifetime_events", sent[0], timeout=120)
            assert trainer.metric("lifetime_events") == sent[0]
            assert trainer.stop() == 0
        assert json.loads(workers[0].stdout)["events"] == sent[0]
        ids = Counter(ids_of(written(cluster, out)))
        assert (len(ids), ids.total()) == (sent[0], sent[0])


def seconds_until_all_go_on(workers):
    """Past anything that was produced, or even begun, before now."""
    began, wanted = time.monotonic(), max(w.metric("lifetime_events") for w in workers) + 1500
    for worker in workers:
        worker.wait_for("lifetime_events", wanted, timeout=120)
    return time.monotonic() - began


@pytest.mark.slow
def test_leader_killed_in_mid_round_delays_a_group_and_a_worker_can_start(cluster):
    with busy_group(cluster) as (team, workers):
        assert len(cluster.partitions(f"{team.topic}-state")[0].replicas) == 3
        cluster.leader(f"{team.topic}-state-rounds").kill()
        starting = team.hire("--predictions", cluster.url(f"{team.topic}-out"))
        delay = seconds_until_all_go_on(workers)
        print(f"delayed by {delay:.1f} s")
        starting.wait_for("events_total", 1)
        assert starting.stop() == 0
    assert delay < DELAY_AFTER_A_KILL


@pytest.mark.slow
@pytest.mark.parametrize("number", [1, 2, 3])
@pytest.mark.parametrize("fault", ["kill", "suspend"])
def test_any_lost_broker_delays_a_group_by_the_stated_time(cluster, fault, number):
    with busy_group(cluster) as (_, workers):
        getattr(cluster.brokers[number], fault)()
        delay = seconds_until_all_go_on(workers)
        print(f"delayed by {delay:.1f} s")
        cluster.heal()
    assert delay < (DELAY_AFTER_A_KILL if fault == "kill" else DELAY_AFTER_A_FREEZE)


@pytest.mark.slow
def test_trainer_starts_beside_a_frozen_broker(cluster):
    topic = cluster.create_topic(partitions=3)
    cluster.produce(topic, events(30))
    cluster.leader(topic).suspend()
    assert learn(cluster.url(topic), "--label", "y", "--until-end")["events"] == 30


@pytest.mark.slow
def test_rolling_restart_loses_and_repeats_nothing(cluster):
    with busy_group(cluster) as (_, workers):
        for broker in cluster.brokers.values():
            broker.stop()
            cluster.heal()
            seconds_until_all_go_on(workers)


def test_unclean_election_is_found_while_running_and_at_every_restart(cluster, tmp_path):
    """The new leader lacks 100 records that were learned, and has taken 300 others since."""
    topic, records = cluster.create_topic(on=[1, 2]), with_ids(events(500))
    out = ("--predictions", cluster.url(cluster.create_topic(f"{topic}-out", on=[3])))
    for name in ("state", "state-rounds"):
        cluster.create_topic(f"{topic}-{name}", config={"cleanup.policy": "compact"}, on=[3])
    base = (cluster.url(topic), "--label", "y", "--checkpoint-every", "0.2")
    commands = [(*base, "--kafka-client", c, "--state", tmp_path / c) for c in CLIENTS]
    commands.append((*base, "--group", topic, *out))
    cluster.produce(topic, records[:100])
    with contextlib.ExitStack() as stack:
        trainers = [stack.enter_context(Service("learn", *command)) for command in commands]
        for trainer in trainers:
            trainer.wait_for("lifetime_events", 100)
        cluster.brokers[2].stop()
        cluster.produce(topic, records[100:200])
        for trainer in trainers:
            trainer.wait_for("lifetime_events", 200)
        # Held still, so that the log has grown past their position when they next look.
        for trainer in trainers:
            trainer.process.send_signal(signal.SIGSTOP)
        cluster.brokers[1].stop()
        cluster.brokers[2].launch()
        cluster.brokers[2].wait_until_started()
        cluster.elect_uncleanly(topic, 2)
        cluster.produce(topic, records[200:])
        for trainer in trainers:
            trainer.process.send_signal(signal.SIGCONT)
        named = "lost the 100 offsets from 100 to 199"
        for trainer in trainers:
            assert (trainer.wait(), named in trainer.stderr) == (1, True), trainer.stderr
    for command in commands:
        again = run("learn", *command, "--until-end")
        assert (again.returncode, named in again.stderr) == (1, True), again.stderr
        summary = learn(*command, "--until-end", "--accept-gaps")
        assert (summary["events"], summary["skipped_offsets"]) == (500, 100)
    assert learn(*commands[0], "--until-end")["events"] == 500
    assert len(written(cluster, f"{topic}-out")) == 500


@pytest.mark.slow
def test_state_topic_with_fewer_replicas_than_the_input_is_named(cluster):
    topic = cluster.create_topic()
    cluster.create_topic(f"{topic}-state", config={"cleanup.policy": "compact"}, on=[3])
    done = run("learn", cluster.url(topic), "--label", "y", "--group", topic, "--until-end")
    assert f"'{topic}-state' has 1 of the 3 replicas" in done.stderr
    assert done.returncode == 0
    config = cluster.config(f"{topic}-state-rounds")
    assert len(cluster.partitions(f"{topic}-state-rounds")[0].replicas) == 3
    assert (config["min.insync.replicas"], config["unclean.leader.election.enable"]) == (
        "2",
        "false",
    )
