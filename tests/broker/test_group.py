"""Several workers, one model."""

import contextlib
import json
import signal
import time
from collections import Counter

import pytest
from confluent_kafka import Producer
from sklearn.metrics import roc_auc_score

from stream_perceptron import load
from stream_perceptron.connectors._kafka.group import topics
from stream_perceptron.connectors._kafka.group.reader import GroupReader
from stream_perceptron.connectors._kafka.settings import KafkaOptions
from tests.broker.events import (
    error_on,
    events,
    ids_of,
    labels_of,
    with_bad_records,
    with_ids,
    without_labels,
    written,
)
from tests.broker.team import total, trickling
from tests.support.cli import Service, jsonl, learn, run
from tests.support.programs import free_port, wait_until


def upset(team, workers, *options):
    """Kills one worker, adds one, and freezes one until the others have taken over from it."""
    for worker in workers:
        worker.wait_for("events_total", 1)
    workers[0].kill()
    added = team.hire(*options)
    added.wait_for("events_total", 1)
    held = total([added, *workers[1:]], "assigned_partitions")
    workers[1].process.send_signal(signal.SIGSTOP)
    wait_until(lambda: total([added, workers[2]], "assigned_partitions") >= max(held, 6), 60)
    added.wait_for("events_total", added.metric("events_total") + 1)
    workers[1].process.send_signal(signal.SIGCONT)
    workers[1].wait_for("events_total", workers[1].metric("events_total") + 300)
    workers[2].kill()
    return [added, workers[1]]


def test_each_event_is_counted_and_predicted_once_through_kills_and_freezes(broker, team):
    records = with_bad_records(events(150_000))
    options = ("--rule", "auto", "--predictions", broker.url(f"{team.topic}-out"))
    options += ("--dead-letters", broker.url(f"{team.topic}-dead"))
    workers = team.assemble(*options)
    with trickling(lambda part: broker.produce(team.topic, records[part])) as sent:
        survivors = upset(team, workers, *options)
    bad = sum(isinstance(record, bytes) for record in records[: sent[0]])
    good = sent[0] - bad
    for worker in survivors:
        worker.wait_for("lifetime_events", good)
        assert worker.stop() == 0
    summary = learn(*team.options, *options, "--until-end")
    assert (summary["events"], summary["labelled"], summary["rejected"]) == (good, good, bad)
    for name, count in (("out", good), ("dead", bad)):
        ids = Counter(ids_of(written(broker, f"{team.topic}-{name}")))
        assert (len(ids), ids.total()) == (count, count)


def test_waiting_events_move_with_their_partition(broker, team):
    labels, records = broker.create_topic(partitions=6), with_ids(events(150_000))

    def produce(part):
        broker.produce(team.topic, without_labels(records[part]), keys=ids_of(records[part]))
        late = records[max(part.start - 600, 0) : max(part.stop - 600, 0)]
        broker.produce(labels, labels_of(late), keys=ids_of(late))

    options = ("--id", "id", "--label-source", broker.url(labels), "--label-timeout", "1d")
    options += ("--predictions", broker.url(f"{team.topic}-out"))
    workers = team.assemble(*options)
    with trickling(produce) as sent:
        survivors = upset(team, workers, *options)
    for worker in survivors:
        assert worker.stop() == 0
    last = records[sent[0] - 600 : sent[0]]
    broker.produce(labels, labels_of(last), keys=ids_of(last))
    summary = learn(*team.options, *options, "--until-end")
    assert (summary["events"], summary["labelled"]) == (sent[0], sent[0])
    assert {k: n for k, n in summary["late_labels"].items() if n} == {"joined": sent[0]}
    predicted = ids_of(written(broker, f"{team.topic}-out"))
    assert sorted(predicted) == sorted(ids_of(records[: sent[0]]))


def test_zombie_that_commits_after_losing_its_partitions_is_fenced(broker, team):
    """Frozen with a round learned but not committed, and woken when the round is overdue."""
    out = ("--predictions", broker.url(f"{team.topic}-out"))
    slow = ("--checkpoint-every", "4", "--summary", "-")
    zombie = team.enter_context(Service("learn", *team.options, *out, *slow))
    zombie.wait_for("assigned_partitions", 6)
    broker.produce(team.topic, events(60))
    zombie.wait_for("batch_seconds_count", 6)
    zombie.process.send_signal(signal.SIGSTOP)
    heir = team.hire(*out)
    heir.wait_for("lifetime_events", 60)
    time.sleep(2)
    zombie.process.send_signal(signal.SIGCONT)
    zombie.wait_for("lifetime_events", 60)
    wait_until(lambda: zombie.metric("assigned_partitions") == 3)
    assert total([zombie, heir], "events_total") == 60
    assert (zombie.stop(), json.loads(zombie.stdout)["events"]) == (0, 60)
    assert len(written(broker, f"{team.topic}-out")) == 60


def test_workers_that_each_see_one_city_share_one_model(broker, team, tmp_path):
    records, held_out = events(12_000), events(3000, seed=1)
    workers = team.assemble("--rule", "auto")
    for first, city in ((0, "Oslo"), (2, "Lima"), (4, "Pune")):
        broker.produce(team.topic, [r for r in records if r["city"] == city], partition=first)
    for worker in workers:
        worker.wait_for("lifetime_events", len(records))
    assert total(workers, "events_total") == len(records)
    assert all(worker.metric("events_total") and worker.metric("mixes_total") for worker in workers)
    learn("--label", "y", "--rule", "auto", "--state", tmp_path / "one", stdin=jsonl(records))
    mixed = load(team.state)
    assert error_on(mixed, held_out) < error_on(load(tmp_path / "one"), held_out) + 0.02
    assert {"city=Oslo", "city=Lima", "city=Pune"} <= set(mixed.weights)


def test_idle_workers_do_not_drag_the_model_back(broker, team, tmp_path):
    workers, records = team.assemble(), events(3000)
    for start in range(0, len(records), 1000):
        broker.produce(team.topic, records[start : start + 1000], partition=3)
        for worker in workers:
            worker.wait_for("lifetime_events", start + 1000)
    learn("--label", "y", "--state", tmp_path / "one", stdin=jsonl(records))
    assert load(team.state).weights == load(tmp_path / "one").weights


def test_until_end_ends_every_worker_with_the_groups_totals(broker, team):
    records, out = events(20_000), f"{team.topic}-out"
    broker.produce(team.topic, records)
    broker.produce_with_java(team.topic, events(10), abort=True)
    options = ("--until-end", "--classes", "ham,spam", "--predictions", broker.url(out))
    workers = [team.hire(*options) for _ in range(3)]
    assert [worker.wait() for worker in workers] == [0, 0, 0]
    summaries = [json.loads(worker.stdout) for worker in workers]
    assert {(s["events"], s["stopped"]) for s in summaries} == {(20_000, "end_of_input")}
    assert len({(s["mistakes"], s["auc"]) for s in summaries}) == 1
    labels, scores = [], []
    for prediction in written(broker, out):
        partition, offset = map(int, prediction["id"].split(":")[1:])
        labels.append(records[6 * offset + partition]["y"] == "spam")
        scores.append(prediction["probabilities"].get("spam", 0.5))
    assert summaries[0]["auc"] == pytest.approx(roc_auc_score(labels, scores), abs=0.005)


def test_budget_is_shared_with_a_bounded_overshoot_until_it_is_raised(broker, team):
    workers = team.assemble("--max-mistakes", 30)
    broker.produce(team.topic, events(3000, noise=2))
    assert [worker.wait() for worker in workers] == [3, 3, 3]
    spent = learn(*team.options, status=3)["mistakes"]
    assert 30 <= spent <= 32
    lowered = run("learn", *team.options, "--max-mistakes", 20)
    assert (lowered.returncode, "can only be raised" in lowered.stderr) == (1, True)
    assert learn(*team.options, "--max-mistakes", 40, status=3)["mistakes"] == 40

    frozen = learn(*team.options, "--max-mistakes", 41, "--on-budget", "freeze", "--until-end")
    assert (frozen["events"], frozen["frozen"]) == (3000, True)
    assert frozen["updates"] <= 41 < frozen["mistakes"]


def test_state_larger_than_a_message_is_restored_and_exported(broker, team, tmp_path):
    records = [{"tags": [f"tag-{i}-{j}" for j in range(100)], "y": i % 2} for i in range(1200)]
    for part in (records[:600], records[600:]):
        broker.produce(team.topic, part)
        summary = learn(*team.options, "--until-end")
    assert (summary["events"], summary["features"]) == (1200, 120_000)
    assert run("export", tmp_path / "state", "--state", team.state).returncode == 0
    assert (tmp_path / "state").stat().st_size > 2_000_000
    assert load(tmp_path / "state").weights == load(team.state).weights
    assert json.loads(run("inspect", "--state", team.state, "--json").stdout)["events"] == 1200


def test_compacted_state_topic_stays_small_and_whole(broker, team):
    eager = {"cleanup.policy": "compact", "segment.ms": 200, "min.cleanable.dirty.ratio": 0.01}
    compacted = broker.create_topic(f"{team.topic}-state", config=eager)
    compacted_rounds = broker.create_topic(f"{compacted}-rounds", config=eager)
    (worker,) = team.assemble(size=1)
    for round_ in range(1, 13):
        broker.produce(team.topic, events(12, seed=round_))
        worker.wait_for("lifetime_events", 12 * round_)
    assert worker.stop() == 0
    # A round writes up to 8 records to a topic; the last segment is never compacted.
    wait_until(lambda: len(broker.consume(compacted)) <= 3 * 8)
    wait_until(lambda: len(broker.consume(compacted_rounds)) <= 3 * 8)
    assert learn(*team.options, "--until-end")["events"] == 144


def test_group_starts_from_a_file_and_a_replica_follows_it(broker, team, tmp_path):
    state, question = tmp_path / "state", json.dumps({"a": 1.0}).encode()
    old = [{"a": 1, "y": "spam"}, {"a": -1, "y": "ham"}] * 5
    learn("--label", "y", "--rule", "pa", "--state", state, stdin=jsonl(old))
    team.assemble("--start-from", state, size=1)
    assert load(team.state).weights == load(state).weights
    replica = team.enter_context(Service("serve", "--state", team.state))

    def answer():
        status, body = replica.request("/predict", question)
        return status == 200 and json.loads(body)["prediction"]

    assert wait_until(answer) == "spam"
    broker.produce(team.topic, [{"a": 1, "y": "ham"}, {"a": -1, "y": "spam"}] * 60)
    wait_until(lambda: answer() == "ham")
    done = run("predict", "--state", team.state, stdin='{"a": 1.0}\n')
    assert json.loads(done.stdout)["prediction"] == "ham"


@pytest.mark.slow
def test_group_rides_out_a_frozen_and_then_a_crashed_broker(broker, team):
    workers = team.assemble("--predictions", broker.url(f"{team.topic}-out"), size=2)
    broker.produce(team.topic, events(6000))
    broker.freeze(12)  # in mid-round, and past the watchdog
    for worker in workers:
        worker.wait_for("lifetime_events", 6000, timeout=120)
    # Not in mid-round: a lone Kafka 4.4 node killed then can lose the transaction's end marker.
    team.callback(broker.start)
    broker.kill()
    broker.start()
    broker.produce(team.topic, events(600))
    for worker in workers:
        worker.wait_for("lifetime_events", 6600, timeout=120)
    assert [worker.metric("lifetime_events") for worker in workers] == [6600, 6600]
    ids = ids_of(written(broker, f"{team.topic}-out"))
    assert len(ids) == len(set(ids)) == 6600


def test_transaction_that_never_ends_is_named(broker, team, monkeypatch, caplog):
    learn(*team.options, "--until-end")
    with contextlib.closing(GroupReader(team.state, KafkaOptions())) as reader:
        producer = Producer({"bootstrap.servers": broker.address, "transactional.id": team.topic})
        producer.init_transactions()
        producer.begin_transaction()
        producer.produce(f"{team.topic}-state", None, b"budget#0")
        producer.flush()
        monkeypatch.setattr(topics, "HANGING_AFTER", 0.2)
        wait_until(lambda: reader.version() and "find-hanging" in caplog.text)
        producer.abort_transaction()
    assert f"{team.topic}-state" in caplog.text


def test_worker_with_other_settings_is_refused(broker, team):
    learn(*team.options, "--until-end")
    for options, word in (
        (("--scale",), "scale"),
        (("--weight", "w"), "weight"),
        (("--classes", "a,b"), "classes"),
    ):
        done = run("learn", *team.options, *options)
        assert (done.returncode, word in done.stderr) == (1, True), done.stderr


def test_changed_setting_reaches_a_running_worker_and_keeps_the_model(broker, team):
    (running,) = team.assemble("--rule", "arow", size=1)
    broker.produce(team.topic, events(90))
    running.wait_for("lifetime_events", 90)
    before = load(team.state).weights
    changing = team.hire("--rule", "arow", "--ignore", "city", "--threshold", 0.9)
    changing.wait_for("assigned_partitions", 3)
    assert "for the whole group" in changing.stderr
    assert (load(team.state).threshold, load(team.state).weights["a"]) == (0.9, before["a"])
    broker.produce(team.topic, [event | {"city": "Bern"} for event in events(60)])
    running.wait_for("lifetime_events", 150)
    assert running.metric("events_total") == 120
    assert "city=Bern" not in load(team.state).weights


def test_worker_with_another_state_topic_is_refused(broker, team):
    team.assemble(size=1)
    done = run("learn", *team.options, "--state", broker.url(f"{team.topic}-other"))
    assert (done.returncode, "another --state" in done.stderr) == (1, True), done.stderr


def test_takeover_evicts_no_waiting_event(broker, team):
    options = ("--id", "id", "--max-waiting", 60)
    leaving, staying = team.assemble(*options, size=2)
    broker.produce(team.topic, without_labels(with_ids(events(300))))
    staying.wait_for("lifetime_events", 300)
    assert leaving.stop() == 0
    broker.produce(team.topic, [{"id": "last", "a": 1}])
    staying.wait_for("waiting_events", 301)
    assert staying.metric("late_labels_total", outcome="evicted") == 0


def test_limit_on_waiting_bytes_is_named_when_it_is_hit(broker, team):
    records = [{"id": n, "note": "x" * 10_000} for n in range(700)]  # over 6 × 1 MiB
    broker.produce(team.topic, records)
    options = ("--id", "id", "--max-waiting-bytes", "1MiB", "--until-end", "--summary", "-")
    done = run("learn", *team.options, *options)
    assert "raise --max-waiting-bytes" in done.stderr
    assert json.loads(done.stdout)["late_labels"]["evicted"] > 0


def test_recreated_topic_is_read_whole_where_only_some_partitions_had_moved_on(broker, team):
    broker.produce(team.topic, events(60))
    dying, living = team.assemble("--accept-gaps", size=2)
    living.wait_for("lifetime_events", 60)
    dying.process.send_signal(signal.SIGSTOP)
    broker.delete_topic(team.topic)
    broker.create_topic(team.topic, partitions=6)
    broker.produce(team.topic, events(120))
    living.wait_for("lifetime_events", 180)
    assert living.stop() == 0
    assert learn(*team.options, "--until-end", "--accept-gaps")["events"] == 180


def test_added_partition_whose_records_expired_does_not_hold_up_the_end(broker, team):
    learn(*team.options, "--until-end")
    broker.add_partitions(team.topic, 7)
    broker.produce(team.topic, events(5), partition=6)
    broker.delete_records(team.topic, 6, 5)
    assert learn(*team.options, "--until-end")["stopped"] == "end_of_input"


def test_label_topic_with_other_partitions_is_refused(broker, team):
    labels = broker.url(broker.create_topic(partitions=4))
    done = run("learn", *team.options, "--id", "id", "--label-source", labels)
    assert (done.returncode, "co-partitioned" in done.stderr) == (1, True)


def test_topic_that_would_lose_the_state_is_refused(broker, team):
    done = run("learn", *team.options, "--state", broker.url(broker.create_topic()))
    assert (done.returncode, "cleanup.policy=compact" in done.stderr) == (1, True)


@pytest.mark.parametrize(
    "options",
    [
        ("--passes", 2),
        ("--per", 100, "--max-mistakes", 5),
        ("--shuffle",),
        ("--state", "file"),
        ("--predictions", "-"),
        ("--dead-letters", "file"),
        ("--kafka-client", "librdkafka"),
    ],
    ids=lambda options: options[0],
)
def test_option_that_cannot_work_in_a_group_is_refused_by_name(options, tmp_path):
    url = f"kafka://127.0.0.1:{free_port()}/events"
    done = run("learn", url, "--label", "y", "--group", "g", *options, cwd=tmp_path)
    assert done.returncode == 2
    assert f"Error: {options[0]} " in done.stderr


def test_start_from_a_state_that_had_a_transform_needs_it_again(broker, team, tmp_path):
    state = tmp_path / "state"
    learn("--label", "y", "--transform", "builtins:dict", "--state", state, stdin=jsonl(events(9)))
    done = run("learn", *team.options, "--start-from", state, "--until-end")
    assert done.returncode == 1
    assert "was made with --transform builtins:dict: give it again" in done.stderr
