"""A group's own topics, on clusters that do not let it have its way."""

import json

import pytest
from confluent_kafka.admin import (
    AclBinding,
    AclOperation,
    AclPermissionType,
    ResourcePatternType,
    ResourceType,
)

from stream_perceptron import load
from tests.broker.events import events, written
from tests.broker.team import Team
from tests.support.cli import learn, run

COMPACTED = {"cleanup.policy": "compact"}


def allow(broker, kind, name, *operations):
    """A name that ends in a dash is a prefix."""
    pattern = ResourcePatternType.PREFIXED if name.endswith("-") else ResourcePatternType.LITERAL
    user, admin = "User:limited", broker.admin()
    rules = [
        AclBinding(
            ResourceType[kind],
            name,
            pattern,
            user,
            "*",
            AclOperation[each],
            AclPermissionType.ALLOW,
        )
        for each in operations
    ]
    for future in admin.create_acls(rules).values():
        future.result(60)


@pytest.fixture
def limited(broker, tmp_path):
    """A new topic of events, and the command of a user who may only read it."""
    topic, config = broker.create_topic(partitions=2), tmp_path / "client.properties"
    broker.produce(topic, events(300))
    allow(broker, "TOPIC", topic, "READ")
    config.write_text(
        "security.protocol=SASL_SSL\nsasl.mechanism=PLAIN\nsasl.username=limited\n"
        f"sasl.password={broker.password}\nssl.ca.location={broker.ca_file}\n"
    )
    url = f"kafka://{broker.secure_address}/{topic}"
    return topic, (url, "--label", "y", "--until-end", "--kafka-config", config)


def test_the_documented_acls_are_enough(broker, limited):
    topic, command = limited
    assert learn(*command)["events"] == 300
    allow(broker, "TOPIC", f"{topic}-state-", "CREATE", "READ", "WRITE", "DESCRIBE_CONFIGS")
    allow(broker, "TOPIC", f"{topic}-state", "CREATE", "READ", "WRITE", "DESCRIBE_CONFIGS")
    allow(broker, "TOPIC", f"{topic}-out", "CREATE", "WRITE")
    allow(broker, "GROUP", topic, "READ")
    allow(broker, "TRANSACTIONAL_ID", f"{topic}-", "WRITE")
    done = run("learn", *command, "--group", topic, "--predictions", f"{command[0]}-out", "--quiet")
    assert (done.returncode, done.stderr) == (0, "")
    assert len(written(broker, f"{topic}-out")) == 300


def test_a_reader_needs_only_to_read_the_state_topic(broker, limited):
    topic, command = limited
    learn(broker.url(topic), "--label", "y", "--group", topic, "--until-end")
    allow(broker, "TOPIC", f"{topic}-state", "READ")
    done = run("inspect", "--state", f"{command[0]}-state", "--json", *command[-2:])
    assert json.loads(done.stdout)["events"] == 300


def test_missing_rights_are_named_and_one_topic_made_beforehand_is_enough(broker, limited):
    topic, command = limited
    command = ("learn", *command, "--group", topic, "--summary", "-")
    assert f"may not use the topic '{topic}-state'" in run(*command).stderr
    allow(broker, "TOPIC", f"{topic}-state", "READ", "WRITE")
    assert "have it made beforehand" in run(*command).stderr
    broker.create_topic(f"{topic}-state", config=COMPACTED)
    assert "TransactionalIdAuthorizationFailed" in run(*command).stderr
    allow(broker, "TRANSACTIONAL_ID", f"{topic}-", "WRITE")
    allow(broker, "GROUP", topic, "READ")
    done = run(*command)
    assert json.loads(done.stdout)["events"] == 300
    assert "lacks DescribeConfigs" in done.stderr
    assert "every worker reads all" in done.stderr
    # With more rights later, the group stays where it is.
    broker.produce(topic, events(30))
    assert (
        learn(broker.url(topic), "--label", "y", "--group", topic, "--until-end")["events"] == 330
    )


def test_service_that_refuses_our_settings_still_gets_compacted_topics(broker):
    team = Team(broker, "managed-events")
    broker.produce(team.topic, events(60))
    done = run("learn", *team.options, "--until-end", "--summary", "-")
    assert json.loads(done.stdout)["events"] == 60
    assert "with fewer of our settings: min.insync.replicas cannot be set" in done.stderr
    assert broker.config(f"{team.topic}-state-rounds")["cleanup.policy"] == "compact"


def test_topics_that_take_only_small_messages_work(broker, team):
    small = {"max.message.bytes": 3000}
    broker.create_topic(f"{team.topic}-state", config=COMPACTED | small)
    out = broker.create_topic(config=small)
    broker.produce(team.topic, [{"tag": f"tag-{i * 7919}", "y": i % 2} for i in range(900)])
    assert learn(*team.options, "--until-end", "--predictions", broker.url(out))["events"] == 900
    assert (len(load(team.state).weights), len(written(broker, out))) == (900, 900)


def test_deleting_the_state_topic_starts_afresh_but_losing_the_rounds_is_refused(broker, team):
    broker.produce(team.topic, events(60))
    learn(*team.options, "--until-end")
    broker.delete_topic(f"{team.topic}-state")
    broker.produce(team.topic, events(6))
    assert learn(*team.options, "--until-end", "--start", "latest")["events"] == 0
    broker.produce(team.topic, events(12))
    assert learn(*team.options, "--until-end")["events"] == 12
    broker.delete_topic(f"{team.topic}-state-rounds")
    done = run("learn", *team.options, "--until-end")
    assert (done.returncode, "has lost the group's positions" in done.stderr) == (1, True)
    assert load(team.state).weights
