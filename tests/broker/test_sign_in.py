"""Sign-in from the files that services hand out, and what is said when it fails."""

import base64
import json
import os
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qs

import pytest

from stream_perceptron import ConnectorError, Perceptron
from stream_perceptron.connectors import feed, open_source
from stream_perceptron.connectors._kafka.properties import read_properties
from stream_perceptron.connectors._kafka.tokens import OAuth, token_supply
from tests.broker.events import events, written
from tests.support.cli import run

# Only the credentials and the addresses are ours to fill in.
CONFLUENT_JAVA = """
bootstrap.servers={address}
security.protocol=SASL_SSL
sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule   required \
username='learner'   password='{password}';
sasl.mechanism=PLAIN
client.dns.lookup=use_all_dns_ips
session.timeout.ms=45000
acks=all
ssl.endpoint.identification.algorithm=https
compression.type=none
schema.registry.url=https://{dead}
basic.auth.credentials.source=USER_INFO
basic.auth.user.info=key:secret
"""
CONFLUENT_LIBRDKAFKA = """
bootstrap.servers={address}
security.protocol=SASL_SSL
sasl.mechanisms=PLAIN
sasl.username=learner
sasl.password={password}
session.timeout.ms=45000
client.id=ccloud-python-client
"""
MSK_SCRAM = """
security.protocol=SASL_SSL
sasl.mechanism=SCRAM-SHA-256
sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required \\
    username="learner" \\
    password="{password}";
ssl.truststore.location=/tmp/kafka.client.truststore.jks
"""
MSK_IAM = """
security.protocol = SASL_SSL
sasl.mechanism = AWS_MSK_IAM
sasl.jaas.config = software.amazon.msk.auth.iam.IAMLoginModule required;
sasl.client.callback.handler.class = software.amazon.msk.auth.iam.IAMClientCallbackHandler
"""
MSK_IAM_AS_OAUTH = """
security.protocol=SASL_SSL
sasl.mechanism=OAUTHBEARER
sasl.jaas.config=org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required \
awsProfileName="learning";
sasl.login.callback.handler.class=software.amazon.msk.auth.iam.IAMOAuthBearerLoginCallbackHandler
sasl.client.callback.handler.class=software.amazon.msk.auth.iam.IAMOAuthBearerLoginCallbackHandler
"""
OAUTH = """
security.protocol=SASL_SSL
sasl.mechanism=OAUTHBEARER
sasl.oauthbearer.token.endpoint.url={endpoint}
sasl.login.callback.handler.class=\
org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginCallbackHandler
sasl.jaas.config=org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required \
clientId='learner' clientSecret='{password}' scope='kafka' extension_logicalCluster='lkc-1';
"""
AWKWARD = r"""
security.protocol: SASL_SSL
sasl.mechanism: PLAIN
sasl.jaas.config: PlainLoginModule required username=awkward password="a\\"b\\\\c d;";
"""


@pytest.fixture(autouse=True)
def _made_up_surroundings(broker, tmp_path, monkeypatch):
    """The broker's certificate is trusted as a public one is, and AWS's libraries stay at home."""
    monkeypatch.setenv("SSL_CERT_FILE", str(broker.ca_file))
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    keys = "aws_access_key_id=MADEUPKEY\naws_secret_access_key=made-up\n"
    (tmp_path / "aws").write_text(f"[default]\n{keys}[learning]\n{keys}")
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(tmp_path / "aws"))
    monkeypatch.setenv("AWS_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("BOTO_CONFIG", os.devnull)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("AWS_REGION", "eu-north-1")
    monkeypatch.setenv("no_proxy", "*")
    token_supply.cache_clear()


@pytest.fixture
def endpoint(broker):
    class Issuer(BaseHTTPRequestHandler):
        def do_POST(self):
            form = parse_qs(self.rfile.read(int(self.headers["Content-Length"])).decode())
            login = base64.b64decode(self.headers["Authorization"].removeprefix("Basic ")).decode()
            is_right = form == {"grant_type": ["client_credentials"], "scope": ["kafka"]}
            self.send_response(200 if is_right and login == f"learner:{broker.password}" else 401)
            self.end_headers()
            server.issued += 1
            token = {"access_token": f"issued-{server.issued}", "expires_in": server.lifetime}
            self.wfile.write(json.dumps(token).encode())

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Issuer) as server:
        server.issued, server.lifetime = 0, 3600
        server.url = f"http://127.0.0.1:{server.server_port}/token"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="module")
def topic(broker):
    topic = broker.create_topic()
    broker.produce(topic, events(40))
    return topic


@pytest.fixture
def write(broker, endpoint, tmp_path):
    def write(text, password=broker.password):
        names = {"address": broker.secure_address, "dead": broker.dead_address}
        filled = text.format(**names, endpoint=endpoint.url, password=password)
        (tmp_path / "client.properties").write_text(filled)
        return tmp_path / "client.properties"

    return write


def learned(address, topic, config, client="kafka-python"):
    settings = read_properties(config)
    if client == "librdkafka":  # which does not read SSL_CERT_FILE
        settings["ssl.ca.location"] = os.environ["SSL_CERT_FILE"]
    url = f"kafka://{address}/{topic}"
    source = open_source(url, label="y", until_end=True, kafka_config=settings, kafka_client=client)
    return feed(Perceptron(), source, predictions=f"{url}-out").events


@pytest.mark.parametrize(
    "text",
    [CONFLUENT_JAVA, CONFLUENT_LIBRDKAFKA, MSK_SCRAM, MSK_IAM, MSK_IAM_AS_OAUTH, OAUTH, AWKWARD],
    ids=["confluent", "confluent-c", "msk-scram", "msk-iam", "msk-oauth", "oauth", "awkward"],
)
def test_a_file_as_it_is_handed_out_signs_in(client, broker, topic, write, text):
    assert learned(broker.secure_address, topic, write(text), client) == 40


def test_a_group_signs_in_with_one_token_from_the_command_line(broker, topic, write, endpoint):
    url, state = (f"kafka://{broker.secure_address}/{name}" for name in (topic, "by-oauth-state"))
    options = ("--label", "y", "--until-end", "--kafka-config", write(OAUTH), "--group", "by-oauth")
    done = run("learn", url, *options, "--state", state, "--predictions", f"{url}-oauth")
    assert (done.returncode, endpoint.issued) == (0, 1), done.stderr
    assert len(written(broker, f"{topic}-oauth")) == 40
    shown = done.stderr.encode() + b"".join(filter(None, broker.consume("by-oauth-state")))
    assert broker.password.encode() not in shown
    assert b"issued-" not in shown


def test_a_token_is_renewed_before_it_expires(broker, endpoint):
    endpoint.lifetime = 0.2
    supply = token_supply(OAuth(endpoint.url, "learner", broker.password, "kafka"), "")
    first = supply().text
    time.sleep(0.11)
    assert (first, supply().text) == ("issued-1", "issued-2")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CONFLUENT_JAVA, "the user name or the password is wrong for PLAIN"),
        (MSK_SCRAM, "the user name or the password is wrong for SCRAM-SHA-256"),
        (MSK_SCRAM.replace("256", "512"), "does not offer the sasl.mechanism SCRAM-SHA-512"),
        (OAUTH, "from 127.0.0.1: it refused the client id, the secret or the scope"),
        (OAUTH.replace("{endpoint}", "http://{dead}/"), "cannot get a token .* refused"),
        (OAUTH.replace("{password}", "loopback-only").replace("lkc-1", "lkc-2"), "token is wrong"),
    ],
    ids=["plain", "scram", "mechanism", "secret", "endpoint", "extension"],
)
def test_a_refused_sign_in_is_named_without_the_secret(broker, topic, write, text, cause):
    with pytest.raises(ConnectorError, match=cause) as refusal:
        learned(broker.secure_address, topic, write(text, password="hunter2"))
    assert "hunter2" not in str(refusal.value)


def test_missing_aws_credentials_are_named(broker, topic, write, tmp_path):
    (tmp_path / "aws").write_text("")
    with pytest.raises(ConnectorError, match="found no AWS credentials"):
        learned(broker.secure_address, topic, write(MSK_IAM))


def test_an_untrusted_certificate_is_named(broker, topic, write, monkeypatch):
    monkeypatch.delenv("SSL_CERT_FILE")
    with pytest.raises(ConnectorError, match=r"certificate .* is not trusted \(self.signed"):
        learned(broker.secure_address, topic, write(MSK_SCRAM + "bootstrap.timeout.ms=1500"))


def test_a_wrong_advertised_listener_is_named(broker, topic):
    done = run("learn", f"kafka://{broker.misadvertised_address}/{topic}", "--label", "y")
    assert (done.returncode, len(done.stderr.splitlines())) == (1, 1)
    assert f"sends its clients on to {broker.dead_address}" in done.stderr
    assert "advertised.listeners" in done.stderr
