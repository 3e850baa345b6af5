import contextlib
import datetime
import json
import signal
import time

import pytest

from stream_perceptron import Budget, Perceptron, load
from stream_perceptron._state.file import read_file
from stream_perceptron.connectors import feed, open_source
from stream_perceptron.connectors._kafka.clients import open_reader
from stream_perceptron.connectors._kafka.cluster import NO_TOPIC_ID
from stream_perceptron.connectors._kafka.settings import KafkaOptions
from tests.broker.events import events, written
from tests.support.cli import Service, jsonl, learn, run
from tests.support.programs import free_port, wait_until

TO_END = ("--label", "y", "--until-end")


@pytest.fixture(scope="module")
def from_java(broker):
    """A topic with a transaction in each codec, and two aborted ones."""
    topic, committed = broker.create_topic(), []
    for seed, codec in enumerate(["none", "gzip", "snappy", "lz4", "zstd"]):
        committed += events(300, seed)
        broker.produce_with_java(topic, committed[-300:], codec=codec)
        if codec in ("gzip", "zstd"):
            broker.produce_with_java(topic, [{"a": 1, "y": "aborted"}] * 50, abort=True)
    return broker.url(topic), committed


def test_java_records_in_every_codec_give_the_summary_of_stdin(client, from_java):
    url, committed = from_java
    assert learn(url, *TO_END) == learn("--label", "y", stdin=jsonl(committed))


def test_passes_over_a_topic_equal_passes_over_stdin(client, from_java):
    url, committed = from_java
    for options in (("--passes", 3), ("--passes", 2, "--shuffle", "--seed", 4)):
        summary = learn(url, "--label", "y", *options)
        assert summary == learn("--label", "y", *options, stdin=jsonl(committed))
        assert summary["events"] == 1500 * options[1]


def test_check_reads_the_first_records_of_a_topic(client, from_java):
    findings = json.loads(run("check", from_java[0], "--label", "y", "--json").stdout)
    assert (findings["records"], findings["doubts"]) == (1000, [])


def test_scrape_agrees_with_the_summary(client, from_java):
    with Service("learn", from_java[0], "--label", "y", "--summary", "-") as service:
        service.wait_for("events_total", 1500)
        names = ("events", "labelled", "mistakes", "updates", "rejected")
        scraped = {name: service.metric(f"{name}_total") for name in names}
        scraped["error_rate"] = service.metric("error_rate", window="all")
        assert service.request("/readyz")[0] == 200
        assert service.stop() == 0
        summary = json.loads(service.stdout)
    assert scraped == {name: summary[name] for name in scraped}
    assert summary["stopped"] == "signal"


def test_library_reads_a_topic_and_stops_inside_a_batch(client, from_java):
    url, committed = from_java
    samples = [({k: v for k, v in e.items() if k != "y"}, e["y"]) for e in committed]
    source, budget = open_source(url, label="y", kafka_client=client), Budget(max_mistakes=40)
    assert feed(Perceptron(), source, budget=budget) == feed(Perceptron(), samples, budget=budget)


def test_all_partitions_of_all_topics_are_read_and_those_added_later(client, broker):
    one, other = broker.create_topic(partitions=3), broker.create_topic(partitions=2)
    broker.produce(one, events(90))
    broker.produce(other, events(10))
    with Service("learn", broker.url(f"{one},{other}"), "--label", "y") as service:
        service.wait_for("events_total", 100)
        broker.add_partitions(other, 3)
        broker.produce(other, events(7), partition=2)
        service.wait_for("events_total", 107)
        assert service.metric("events_total") == 107
        assert service.metric("consumer_lag", topic=other, partition="2") == 0


def test_latest_skips_the_backlog_and_a_crash_does_not_move_it(client, broker, tmp_path):
    topic, state = broker.create_topic(partitions=2), tmp_path / "state"
    broker.produce(topic, events(50))
    options = (broker.url(topic), "--label", "y", "--start", "latest", "--state", state)
    with Service("learn", *options) as service:
        wait_until(state.exists)
    broker.produce(topic, events(9))
    assert learn(*options, "--until-end")["events"] == 9
    assert service.process.returncode == -9


def test_restart_continues_after_the_event_that_spent_the_budget(client, from_java, tmp_path):
    url, state, whole = from_java[0], tmp_path / "state", tmp_path / "whole"
    assert learn(url, *TO_END, "--state", state, "--max-mistakes", 9, status=3)["mistakes"] == 9
    resumed = learn(url, *TO_END, "--state", state, "--max-mistakes", 9999)
    assert resumed == learn(url, *TO_END, "--state", whole)
    assert load(state).weights == load(whole).weights


def test_outputs_reach_topics_under_the_records_places(client, broker):
    topic = broker.create_topic(config={"max.message.bytes": 20_000_000})
    huge = {"a": "x" * 9_000_000, "y": 1}
    broker.produce(topic, [{"a": 1, "y": 1}, b"\xff{", None, huge, b"z" * 2_000_000, {"a": 2}])
    outputs = [broker.url(f"{topic}-{name}") for name in ("predictions", "dead")]
    summary = learn(
        broker.url(topic), *TO_END, "--predictions", outputs[0], "--dead-letters", outputs[1]
    )
    assert (summary["events"], summary["rejected"]) == (2, 4)
    predictions, letters = written(broker, f"{topic}-predictions"), written(broker, f"{topic}-dead")
    assert sorted(p["id"] for p in predictions) == [f"{topic}:0:0", f"{topic}:0:5"]
    letters.sort(key=lambda letter: letter["place"])
    assert [letter["place"] for letter in letters] == [f"{topic}:0:{n}" for n in (1, 2, 3, 4)]
    assert letters[0]["original_base64"] == "/3s="
    assert "tombstone" in letters[1]["cause"]
    assert letters[2]["reason"] == "limit"
    assert letters[3]["truncated"]


def test_refused_output_fails_and_no_checkpoint_covers_it(client, broker, tmp_path):
    topic, tiny = broker.create_topic(), broker.create_topic(config={"max.message.bytes": 80})
    broker.produce(topic, events(1))
    options = (broker.url(topic), *TO_END, "--state", tmp_path / "state")
    done = run("learn", *options, "--predictions", broker.url(tiny))
    assert (done.returncode, "Kafka refused a record" in done.stderr) == (1, True)
    assert len(run("learn", *options, "--predictions", "-").stdout.splitlines()) == 1


def test_expired_offsets_are_named_and_counted_once_accepted(client, broker, tmp_path):
    topic, state = broker.create_topic(), tmp_path / "state"
    options = (broker.url(topic), *TO_END, "--state", state)
    broker.produce(topic, events(5))
    learn(*options)
    broker.produce(topic, events(55))
    broker.delete_records(topic, 0, 50)
    before, done = state.read_bytes(), run("learn", *options)
    assert (done.returncode, state.read_bytes()) == (1, before)
    assert "offsets 5 to 49 expired" in done.stderr
    for _ in range(2):
        summary = learn(*options, "--accept-gaps")
        assert (summary["events"], summary["skipped_offsets"]) == (15, 45)


def test_offsets_that_expire_under_a_running_trainer_stop_it(client, broker):
    topic = broker.create_topic()
    broker.produce(topic, events(5))
    with Service("learn", broker.url(topic), "--label", "y") as service:
        service.wait_for("events_total", 5)
        service.process.send_signal(signal.SIGSTOP)
        time.sleep(0.5)  # for the fetch in flight to come back empty
        broker.produce(topic, events(55))
        broker.delete_records(topic, 0, 50)
        service.process.send_signal(signal.SIGCONT)
        assert service.wait() == 1
        assert "offsets 5 to 49 expired" in service.stderr


def test_recreated_topic_is_named_while_running_and_at_a_restart(client, broker, tmp_path):
    topic = broker.create_topic()
    options = (broker.url(topic), "--label", "y", "--state", tmp_path / "state")
    broker.produce(topic, events(20))
    with Service("learn", *options) as service:
        service.wait_for("events_total", 20)
        broker.delete_topic(topic)
        broker.create_topic(topic)
        assert service.wait() == 1
        assert "deleted and created again" in service.stderr
    broker.produce(topic, events(30))
    assert "deleted and created again" in run("learn", *options, "--until-end").stderr
    assert learn(*options, "--until-end", "--accept-gaps")["events"] == 50


def test_empty_topic_ends_at_once(client, broker):
    summary = learn(broker.url(broker.create_topic(partitions=2)), *TO_END)
    assert (summary["events"], summary["stopped"]) == (0, "end_of_input")


def test_missing_topic_gets_one_line(client, broker):
    done = run("learn", broker.url("misspelt"), "--label", "y")
    assert done.returncode == 1
    assert done.stderr == f"Error: the topic 'misspelt' does not exist at {broker.address}\n"


def test_missing_broker_gets_one_line(monkeypatch):
    monkeypatch.setenv("STREAM_PERCEPTRON_KAFKA_BOOTSTRAP_TIMEOUT_MS", "500")
    address = f"127.0.0.1:{free_port()}"
    done = run("learn", f"kafka://{address}/events", "--label", "y")
    assert (done.returncode, done.stderr) == (1, f"Error: cannot reach Kafka at {address}\n")


def test_tls_with_scram_works_and_the_password_is_never_shown(
    client, broker, tmp_path, monkeypatch
):
    topic, config, state = broker.create_topic(), tmp_path / "kafka.properties", tmp_path / "state"
    broker.produce(topic, events(40))
    config.write_text(
        "# the password comes from the environment\nsecurity.protocol=SASL_SSL\n"
        f"sasl.mechanism=SCRAM-SHA-256\nsasl.username={broker.username}\n"
        f"ssl.ca.location={broker.ca_file}\n"
    )
    url = f"kafka://{broker.secure_address}/{topic}"
    command = ("learn", url, *TO_END, "--kafka-config", config, "--state", state)
    monkeypatch.setenv("STREAM_PERCEPTRON_KAFKA_SASL_PASSWORD", broker.password)
    done = run(*command, "--predictions", f"{url}-out")
    assert (done.returncode, len(written(broker, f"{topic}-out"))) == (0, 40)
    assert broker.password.encode() not in state.read_bytes() + done.stderr.encode()

    monkeypatch.setenv("STREAM_PERCEPTRON_KAFKA_SASL_PASSWORD", "wrong-secret")
    done = run(*command)
    assert (done.returncode, len(done.stderr.splitlines())) == (1, 1)
    assert "credentials" in done.stderr
    assert "wrong-secret" not in done.stderr


@pytest.mark.parametrize(
    ("url", "setting", "message"),
    [
        ("kafka://user:hidden@127.0.0.1:{}/t", "", "takes no credentials"),
        ("kafka://127.0.0.1:{}", "", "kafka://HOST:PORT/TOPIC"),
        ("kafka://127.0.0.1:{}/t", "sasl_plain_pasword=hidden", "try sasl_plain_password"),
        ("kafka://127.0.0.1:{}/t", "auto.offset.reset=hidden", "cannot be changed"),
        ("kafka://127.0.0.1:{}/t", "password hidden", "line 1 is not NAME=VALUE"),
        ("kafka://127.0.0.1:{}/t", "request.timeout.ms=hidden", "whole number"),
    ],
)
def test_bad_address_or_setting_is_named_without_its_value(tmp_path, url, setting, message):
    config = tmp_path / "kafka.properties"
    config.write_text(setting)
    done = run("learn", url.format(free_port()), "--label", "y", "--kafka-config", config)
    assert done.returncode == 2
    assert message in done.stderr
    assert "hidden" not in done.stderr


def test_keys_headers_and_times_are_read_from_the_middle_of_a_batch(client, broker):
    topic, keys = broker.create_topic(), [b"a", None, b"c", b"d"]
    more = {"timestamps": [1000, 2000, 3500, 1], "headers": {"h": b"1", "empty": None}}
    broker.produce(topic, [b"0", b"1", None, b"3"], keys=keys, **more, **{"linger.ms": 200})
    with contextlib.closing(open_reader(broker.address, KafkaOptions(client))) as reader:
        reader.assign({(topic, 0): 1})
        rows = []
        while len(rows) < 3:
            for fetched in reader.poll(1, with_times=True, with_keys=True):
                rows += zip(*fetched[1:6], strict=True)
                assert fetched.epoch == 0
    headers = [("h", b"1"), ("empty", None)]
    assert rows == [
        (1, b"1", 2, None, headers),
        (2, None, 3.5, b"c", headers),
        (3, b"3", 0.001, b"d", headers),
    ]


def test_topic_that_takes_only_small_messages_gets_all_outputs(client, broker):
    topic, small = broker.create_topic(), {"max.message.bytes": 2000}
    broker.produce(topic, [*events(3000), b"{" * 5000])
    out, dead = broker.create_topic(config=small), broker.create_topic(config=small)
    outputs = ("--predictions", broker.url(out), "--dead-letters", broker.url(dead))
    learn(broker.url(topic), *TO_END, *outputs)
    assert len(written(broker, out)) == 3000
    assert [letter["truncated"] for letter in written(broker, dead)] == [True]


def test_broker_that_gains_topic_ids_is_not_taken_for_a_recreated_topic(broker, tmp_path):
    topic, state = broker.create_topic(), tmp_path / "state"
    options = (broker.url(topic), *TO_END, "--state", state)
    (old := tmp_path / "old.properties").write_text("api.version=2.7")
    broker.produce(topic, events(20))
    learn(*options, "--kafka-config", old)
    assert read_file(state).run.positions[f"kafka:{topic}:0"]["topic_id"] in NO_TOPIC_ID
    broker.produce(topic, events(5))
    assert learn(*options)["events"] == 25
    assert read_file(state).run.positions[f"kafka:{topic}:0"]["topic_id"] not in NO_TOPIC_ID


def test_start_at_a_time_and_then_it_has_no_effect(broker, tmp_path):
    topic, noon = broker.create_topic(partitions=3), 1_772_366_400_000  # 2026-03-01
    broker.produce(topic, events(10), partition=0, timestamps=[noon - 5 + i for i in range(10)])
    broker.produce(topic, events(3), partition=1, timestamps=[noon - 1] * 3)
    broker.produce(topic, events(2), partition=2, timestamps=[noon + 1] * 2)
    options = (broker.url(topic), *TO_END, "--state", tmp_path / "state", "--summary", "-")
    first = run("learn", *options, "--start", "2026-03-01T13:00:00+01:00")
    assert (json.loads(first.stdout)["events"], "no effect" in first.stderr) == (7, False)
    again = run("learn", *options, "--start", "earliest")
    assert json.loads(again.stdout)["events"] == 7
    assert f"--start earliest has no effect on '{topic}'" in again.stderr
    assert "no effect" not in run("learn", *options).stderr
    for start in (noon, noon / 1000, datetime.datetime(2026, 3, 1, 12, tzinfo=datetime.UTC)):
        source = open_source(broker.url(topic), label="y", until_end=True, start=start)
        assert feed(Perceptron(), source).events == 7
    with pytest.raises(ValueError, match="earliest, latest or a time"):
        open_source(broker.url(topic), label="y", start="yesterday")
